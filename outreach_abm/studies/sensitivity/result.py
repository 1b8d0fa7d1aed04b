"""What `sensitivity` returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import pandas as pd

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.core.tabular import Tabular
from outreach_abm.studies.sensitivity.goal import Goal
from outreach_abm.studies.sensitivity.ranges import Assumption

_ESTIMATE = dict.fromkeys(("mean", "low", "high"), float)


class Change(TypedDict):
    """`below` is the best policy under `value`, and `above` from there on."""

    value: float
    low: float | None
    high: float | None
    below: str
    above: str
    confirmed: bool


class Decision(TypedDict):
    """How the best policy fares along one assumption."""

    changes: list[Change]
    best_at_low: str | None
    tried: list[float]
    unclear: list[float]  # The values tried at which no policy is clearly best.


class RaisedAt(TypedDict):
    """A flag that a policy raised at `points` out of `of`, in the words of the first."""

    policy: str
    kind: str
    channel: str
    message: str
    at: str
    points: int
    of: int


@dataclass(repr=False)
class Sensitivity(Tabular):
    """A policy is named `VARIANT/POLICY` in a scenario with variants. Intervals are 95%."""

    name: str
    method: str
    goal: Goal
    assumptions: Sequence[Assumption]
    replications: int
    baseline: dict[str, Estimate]
    best: str
    best_is_clear: bool
    samples: int | None = None
    # By policy, then assumption, then "low" and "high" for a tornado, or else the index.
    effects: dict[str, dict[str, dict[str, Estimate]]] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)
    runs: int = 0
    flags: list[RaisedAt] = field(default_factory=list)
    oracles: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    database: Path | None = None
    study: int | None = None

    _shown = ("tornado", "indices", "break_even")

    def __repr__(self) -> str:
        return f"Sensitivity({self.method} of {self.goal.metric}; database={self.database})"

    @property
    def tornado(self) -> pd.DataFrame:
        """policy, assumption, end, and the change from the baseline: mean, low, high."""
        return self._effects("end", self.method == "tornado")

    @property
    def indices(self) -> pd.DataFrame:
        """policy, assumption, index, mean, low, high, for Morris or Sobol."""
        return self._effects("index", self.method != "tornado")

    @property
    def break_even(self) -> pd.DataFrame:
        """A row for each change of best policy: assumption, unit, and the fields of `Change`."""
        rows = [
            {"assumption": each.key, "unit": each.unit, **change}
            for each in self.assumptions
            if each.key in self.decisions
            for change in self.decisions[each.key]["changes"]
        ]
        frame = pd.DataFrame(rows, columns=["assumption", "unit", *Change.__annotations__])
        return frame.astype(dict.fromkeys(("value", "low", "high"), float))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        tornado = {"tornado": self.effects, "break_even": self.decisions}
        indices = {"samples": self.samples, "indices": self.effects}
        return {
            "database": None if self.database is None else str(self.database),
            "study": self.study,
            "method": self.method,
            "metric": self.goal.metric,
            "better": self.goal.better,
            "assumptions": [asdict(each) for each in self.assumptions],
            "baseline": self.baseline,
            "best": self.best,
            "best_is_clear": self.best_is_clear,
            **(tornado if self.method == "tornado" else indices),
            "runs": self.runs,
            "flags": self.flags,
            "oracles": self.oracles,
            "notices": self.notices,
        }

    def _effects(self, column: str, applies: bool) -> pd.DataFrame:
        rows = [
            {"policy": policy, "assumption": key, column: name, **estimate}
            for policy, by_key in (self.effects.items() if applies else ())
            for key, estimates in by_key.items()
            for name, estimate in estimates.items()
        ]
        columns = ["policy", "assumption", column, *_ESTIMATE]
        return pd.DataFrame(rows, columns=columns).astype(_ESTIMATE)
