"""A sequential trial's outcome, arms and responses, checked, with the design that they show."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import count, pairwise, takewhile
from typing import Any, Unpack

import numpy as np
import pandas as pd

from outreach_abm.analysis.smart_design import Group, find_design, split
from outreach_abm.core.arrays import Categories, Flags, Floats, Ints, as_labels
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.tabular import Tabular
from outreach_abm.studies.frames import records
from outreach_abm.studies.trial_data import (
    Data,
    Exclusion,
    RunOptions,
    TrialData,
    is_missing,
    load_trial,
)

type Names = str | Sequence[str]

MAX_STAGES = 12
MAX_LEVELS = 20
NO_RESPONDER = "none"
_PEOPLE = ("patient", "subject", "participant")
_IDS = ("id", *(who + end for end in ("_id", "id", "") for who in _PEOPLE), "record_id", "mrn")
_RUN_STAGE = re.compile(r"(.*\.|)stage(\d+)", re.IGNORECASE)


def listed(names: Names | None) -> list[str]:
    """From "a, b" or ["a", "b"]."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return [name for part in parts if (name := str(part).strip())]


def run_column(stage: str, kind: str) -> str | None:
    """The column that a run keeps beside this stage's, such as probability2 for stage2."""
    found = _RUN_STAGE.fullmatch(stage)
    return found and f"{found[1]}{kind}{found[2]}"


@dataclass(frozen=True, kw_only=True)
class SmartResult(Tabular):
    """What both analyses say of their data. `design` has a row for each history and arm."""

    source: str
    outcome: str
    minimize: bool
    patients: int
    exclusions: list[Exclusion]
    design: pd.DataFrame
    notices: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "outcome": self.outcome,
            "minimize": self.minimize,
            "patients": self.patients,
            "excluded": sum(each.count for each in self.exclusions),
            "exclusions": [asdict(each) for each in self.exclusions],
            "design": records(self.design),
            "notices": self.notices,
        }


class Smart:
    """`responders[k]` names the column read between stages k and k + 1, or is ""."""

    outcome: Floats
    arms: list[Categories]
    responses: list[Categories]
    design: Group

    def __init__(
        self,
        data: Data,
        outcome: str,
        stages: Names | None,
        responder: Names | None,
        id: str | None,
        others: Sequence[str] = (),
        **run: Unpack[RunOptions],
    ) -> None:
        self.outcome_name, self.stages, given = outcome, listed(stages), listed(responder)
        ids = [id] if id else _IDS
        self.data: TrialData = load_trial(
            data, [outcome, *self.stages, *given, *others, *ids], **run
        )
        self.place = Place(self.data.source)
        self.notices: list[str] = []
        if not self.stages and self.data.is_run:
            self.stages = list(takewhile(self.data.has, (f"stage{n}" for n in count(1))))
        if not 0 < len(self.stages) <= MAX_STAGES:
            fix = "such as A1,A2" if not self.data.is_run else "or choose a smart with --policy"
            raise InputError(f"give --stages 1 to {MAX_STAGES} columns of arms, {fix}", self.place)
        self.responders = self._responders(given)
        named = [name.casefold() for name in (outcome, *self.stages, *self.responders) if name]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InputError(f'"{twice[0]}" is named twice; give each role its own column')
        # A simulation may draw a roster's row twice, as two patients.
        if id or (not self.data.is_run and (id := next(filter(self.data.has, ids), None))):
            self.data.require_distinct(id)
        self.data.exclude(is_missing(self.data.labels(self.stages[0])), f"no {self.stages[0]}")
        self._read()
        self.exclude(np.isnan(self.outcome), f"no {outcome}")

    def _responders(self, given: list[str]) -> list[str]:
        gaps = len(self.stages) - 1
        if len(given) > gaps:
            raise InputError(f"--responder takes one column between each two stages: {gaps} here")
        names = ["" if name.lower() == NO_RESPONDER else name for name in given]
        for before, after in pairwise(self.stages[len(given) :]):
            own = run_column(before, "responded")
            if own and self.data.has(own):
                names.append(own)
            elif is_missing(self.data.labels(after)).any():
                names.append("")
                self.notices.append(
                    f"no --responder comes before {after}, so all who have an arm there are "
                    "taken to have been randomized alike, given their earlier arms"
                )
            else:
                raise InputError(
                    f"every patient has an arm in {after}; add the column of responses before it "
                    f'to --responder, or "{NO_RESPONDER}" if the design used none',
                    self.place,
                )
        return names

    def _read(self) -> None:
        data = self.data
        self.outcome = data.numbers(self.outcome_name)
        self.arms = [data.labels(name) for name in self.stages]
        nothing = Categories(np.zeros(len(data), np.int64), ("",))
        self.responses = [as_labels(data.column(n)) if n else nothing for n in self.responders]
        names = [*self.stages, *self.responders]
        for name, column in zip(names, [*self.arms, *self.responses], strict=True):
            if (levels := len(np.unique(column.codes))) > MAX_LEVELS:
                problem = f"{name} has {levels:,} different values"
                raise InputError(f"{problem}; name a column of at most {MAX_LEVELS}", self.place)
        self.design = find_design(self.arms, self.responses)

    def exclude(self, which: Flags, reason: str) -> None:
        """Leave patients out, unless that would take a whole kind of response from an arm."""
        if not which.any():
            return
        for group in self.design.walk():
            for arm, rows in group.arms.items():
                if which[rows].all():
                    if arm and not which[group.rows].all():
                        self.notices.append(
                            f"{self.where(group)}all {len(rows):,} who got "
                            f"{self.stages[group.stage]}={arm} have {reason}; that arm is left out"
                        )
                elif arm in group.after:
                    for response, same in split(self.responses[group.stage], rows).items():
                        if response and which[same].all():
                            self.data.refuse(
                                self.mask(same),
                                f"everybody with {self.stages[group.stage]}={arm} and "
                                f"{self.responders[group.stage]}={response} has {reason}",
                                "fill some in, or the arm would be judged by its other patients",
                            )
        self.data.exclude(which, reason)
        self._read()

    def check(self) -> None:
        """Refuse what cannot be analyzed, and note what is odd. Call after every exclusion."""
        if np.ptp(self.outcome) == 0:
            problem = f"{self.outcome_name} is {self.outcome[0]:g} in every row"
            raise InputError(f"{problem}; name an outcome that varies", self.place)
        for name, response, arms in zip(
            self.responders, self.responses, self.arms[1:], strict=True
        ):
            # In a run, a patient who skipped a stage has no response to it.
            if name and not self.data.is_run:
                gap = is_missing(response) & ~is_missing(arms)
                self.data.refuse(gap, f"{name} is missing before a later arm", "fill it in")
        groups = list(self.design.walk())
        if not any(group.is_randomized for group in groups):
            problem = f"{', '.join(self.stages)}: patients with one history all got the same arm"
            raise InputError(f"{problem}, so there is nothing to compare", self.place)
        if not self.design.is_randomized:
            self.notices.append(f"everybody got {self.stages[0]}={next(iter(self.design.arms))}")
        for stage in range(1, len(self.stages)):
            self._note_gaps(self.design.at(stage), self.stages[stage])
        for stage in range(len(self.stages)):
            if (recorded := self.recorded_chances(stage)) is not None:
                for group in self.design.at(stage):
                    if group.is_randomized:
                        self._require_one_lottery(group, recorded)

    def _require_one_lottery(self, group: Group, chances: Floats) -> None:
        """An arm that only some could get says nothing of the others with that history."""
        name = self.stages[group.stage]
        self.data.refuse(
            self.mask(group.rows) & (chances == 1),
            f"{name} was set by a rule, not by chance",
            "analyze a policy whose stages have options",
        )
        by_arm = [chances[rows] for rows in group.arms.values()]
        if not any(map(np.ptp, by_arm)) and sum(each[0] for each in by_arm) > 1 + 1e-6:
            problem = f"{self.where(group)}not everybody had the same options in {name}"
            raise InputError(f"{problem}; let only arms and responses set them", self.place)

    def _note_gaps(self, groups: list[Group], name: str) -> None:
        randomized = [group for group in groups if group.is_randomized]
        for group in groups:
            if not group.is_assigned:
                history = group.earlier_arms, group.responses
                if group.responses[-1] and any(
                    (other.earlier_arms, other.responses) == history for other in randomized
                ):
                    self.notices.append(
                        f"{self.where(group)}{len(group.rows):,} have no {name} "
                        f"({self.data.name_rows(self.mask(group.rows))}); they are taken not to "
                        "have been randomized again, and count whichever arm is chosen"
                    )
                continue
            alike = (other.arms for other in randomized if other.responses == group.responses)
            wider = next((arms for arms in alike if set(group.arms) < set(arms)), {})
            if absent := [arm for arm in wider if arm not in group.arms]:
                self.notices.append(
                    f"{self.where(group)}nobody got {name}={' or '.join(absent)}, so that choice "
                    "is not estimated there"
                )

    def recorded_chances(self, stage: int) -> Floats | None:
        name = run_column(self.stages[stage], "probability")
        known = name and self.data.is_run and self.data.has(name)
        return self.data.numbers(name) if name and known else None

    def mask(self, rows: Ints) -> Flags:
        return np.bincount(rows, minlength=len(self.data)) > 0

    def history(self, group: Group) -> str:
        """Such as "A1=1, R=0"."""
        steps = zip(self.stages, group.earlier_arms, self.responders, group.responses, strict=False)
        parts = []
        for stage, arm, responder, response in steps:
            parts += [f"{stage}={arm}"] if arm else []
            if responder and (arm or response):
                parts.append(f"{responder}={response}" if response else f"no {responder}")
        return ", ".join(parts)

    def where(self, group: Group) -> str:
        return f"of those with {self.history(group)}, " if group.stage else ""

    def summary(self, minimize: bool) -> dict[str, Any]:
        """The fields of a `SmartResult`."""
        design = [
            (name, self.history(group), group.is_randomized, arm or None, len(rows), share)
            for stage, name in enumerate(self.stages)
            for group in self.design.at(stage)
            for arm, rows in group.arms.items()
            for share in [len(rows) / len(group.rows)]
        ]
        columns = ["stage", "history", "randomized", "arm", "patients", "share"]
        return {
            "source": self.data.source,
            "outcome": self.outcome_name,
            "minimize": minimize,
            "patients": len(self.data),
            "exclusions": self.data.exclusions,
            "design": pd.DataFrame(design, columns=columns),
            "notices": self.notices,
        }
