"""What `rota` returns."""

from dataclasses import dataclass, field
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.core.tabular import Tabular
from outreach_abm.studies.rota.files import Row
from outreach_abm.studies.staff.result import verdict_json
from outreach_abm.studies.staff.verdict import Verdict


@dataclass
class CheapestRota(Tabular):
    """The answer. If no rota meets the targets, `staff` is None and `verdict` is the last tried's.

    Costs and hours are for the run after its warm-up; without any wage, cost is in staff hours.
    """

    name: str
    channel: str
    policy: str
    days: float
    in_money: bool
    verdict: Verdict
    tried: pd.DataFrame  # Each rota that the search judged, with its cost and means.
    runs: int
    notices: list[str]
    rows: list[Row] = field(default_factory=list)
    staff: int | None = None
    cost: float | None = None
    staff_hours: float | None = None
    erlang_cost: float | None = None
    flags: list[str] = field(default_factory=list)
    variant: str | None = None  # Under which the database holds the rota's fresh runs.
    path: Path | None = None
    database: Path | None = None
    study: int | None = None

    _shown = ("rota", "confirmed")

    @property
    def rota(self) -> pd.DataFrame:
        """A row for each shift that is worked, as in the rota file."""
        return pd.DataFrame(self.rows)

    @property
    def confirmed(self) -> pd.DataFrame:
        """Each target's metric on fresh replications: mean, low and high."""
        return pd.DataFrame.from_dict(self.to_dict()["confirmed"], orient="index")

    def to_dict(self) -> dict[str, Any]:
        found = self.staff is not None
        return {
            "staff": self.staff,
            "confirmed": self.verdict.estimates if found else {},
            **verdict_json(self.verdict),
            "status": self.verdict.status if found else "unmet",
            "last_tried": None if found else self.verdict.estimates,
            "channel": self.channel,
            "policy": self.policy,
            "rota": self.rows if found else None,
            "cost": self.cost,
            "cost_unit": "money" if self.in_money else "staff_hours",
            "staff_hours": self.staff_hours,
            "erlang_cost": self.erlang_cost,
            "flags": self.flags,
            "days": self.days,
            "variant": self.variant,
            "tried": self.tried.drop(columns="counts").replace(nan, None).to_dict("records"),
            "notices": self.notices,
            "runs": self.runs,
            "path": self.path and str(self.path),
            "database": self.database and str(self.database),
            "study": self.study,
        }
