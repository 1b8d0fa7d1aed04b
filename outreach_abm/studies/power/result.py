"""What `power` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.core.tabular import Tabular


@dataclass(repr=False)
class Power(Tabular):
    """`summary` is what the database keeps. Its tables are keyed by size, as text."""

    summary: dict[str, Any]
    database: Path | None = None
    study: int | None = None  # Its number in the database.

    _shown = ("power", "regimes")

    def __repr__(self) -> str:
        return f"Power({self.summary['design']}; sizes {', '.join(self.summary['power'])})"

    @property
    def power(self) -> pd.DataFrame:
        """size, stage, test, and the mean, low and high of the share of trials that reject."""
        return self._rates("power")

    @property
    def power_holm(self) -> pd.DataFrame:
        """The same, after Holm's correction."""
        return self._rates("power_holm")

    @property
    def false_positive(self) -> pd.DataFrame:
        """The same, with each trial shuffled so that no arm has an effect."""
        return self._rates("false_positive")

    @property
    def fits(self) -> pd.DataFrame:
        """size, stage, mean patients analyzed and missing, and trials failed and separated."""
        rows = [
            {"size": int(size), "stage": stage, **counts}
            for size, stages in self.summary["fits"].items()
            for stage, counts in stages.items()
        ]
        return pd.DataFrame(rows).drop(columns="untested")

    @property
    def regimes(self) -> pd.DataFrame:
        """size, number, label, the outcome's mean, low and high, the share picked, and is_best."""
        rows = [
            {"size": int(size), **each, **each["mean"], "picked": each["picked"]["mean"]}
            for size, regimes in self.summary["regimes"].items()
            for each in regimes
        ]
        columns = ["size", "number", "label", "mean", "low", "high", "picked", "is_best"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def smallest(self) -> dict[str, Any] | None:
        """The search's answer: size, low, high, the power `confirmed` there, and the `formula`."""
        smallest: dict[str, Any] | None = self.summary["smallest"]
        return smallest

    @property
    def notices(self) -> list[str]:
        return list(self.summary["notices"])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        database = self.database and str(self.database)
        return {"database": database, "study": self.study, **self.summary}

    def _rates(self, field: str) -> pd.DataFrame:
        return pd.DataFrame(
            {"size": int(size), "stage": stage, "test": test, **estimate}
            for size, stages in self.summary[field].items()
            for stage, tests in stages.items()
            for test, estimate in tests.items()
        )
