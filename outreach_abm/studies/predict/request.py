"""The options of `predict`, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import get_args

from outreach_abm.analysis.prediction.fitting import Learner
from outreach_abm.analysis.prediction.windows import Question
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario import times, values
from outreach_abm.scenario.cells import DateOrder
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.fitted import read_model
from outreach_abm.scenario.nodes import Scalar
from outreach_abm.scenario.schema.surveys import MAX_AHEAD_DAYS


@dataclass(frozen=True)
class Request:
    """The command's own options, as `predict` describes them."""

    window: str = "24 h"
    lead: str = "0 h"
    drop_near: str | None = None
    model: Learner = "boosted"
    threshold: float | None = None
    by: Sequence[str] = ()
    explain: str | int | None = None
    at: str | None = None
    variant: str | None = None
    id: str | None = None
    time: str | None = None
    onset: str | None = None
    items: Sequence[str] | None = None
    timezone: str | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, valid in ("model", get_args(Learner)), ("date_order", get_args(DateOrder)):
            if (given := getattr(self, name)) not in (*valid, getattr(Request, name)):
                raise InputError(f'is "{given}"; {suggest(str(given), valid)}', option(name))
        if self.threshold is not None and not 0 < self.threshold < 1:
            problem = f"is {self.threshold:g}; give a chance between 0 and 1"
            raise InputError(problem, option("threshold"))
        if self.at is not None and self.explain is None:
            raise InputError("needs a patient; add --explain PATIENT", option("at"))

    @property
    def question(self) -> Question:
        lengths_ms = {}
        for name in "window", "lead", "drop_near":
            if (text := getattr(self, name)) is not None:
                read = values.positive_duration if name == "window" else values.duration
                lengths_ms[f"{name}_ms"] = read(Scalar(str(text), option(name)), Context())
                if lengths_ms[f"{name}_ms"] > MAX_AHEAD_DAYS * DAY_MS:
                    raise InputError(f"is {text}; give at most {MAX_AHEAD_DAYS} days", option(name))
        return Question(**lengths_ms)

    def at_ms(self, start: date) -> int | None:
        if self.at is None:
            return None
        return times.moment(Scalar(self.at, option("at")), Context(start=start))


def option(name: str) -> Place:
    return Place(f"--{name.replace('_', '-')}")


def free_path(save: str | Path | None) -> Path | None:
    """A model may replace an earlier model, and no other file."""
    if save is None:
        return None
    path = Path(save).expanduser()
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}; make it first", option("save"))
    if path.exists():
        try:
            read_model(path)
        except InputError, IsADirectoryError:
            problem = f"{path} exists and is not a model; choose another name"
            raise InputError(problem, option("save")) from None
    return path
