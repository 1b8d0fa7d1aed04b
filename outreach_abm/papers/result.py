"""Published figures beside ours: what `reproduce` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import pandas as pd

from outreach_abm.core.errors import InputError
from outreach_abm.core.tabular import Tabular
from outreach_abm.store.reader import read_view
from outreach_abm.studies.running.options import Options

# Reasons for a difference that any paper may give.
BY_CHANCE = "We know of no cause but chance; more replications will tell."
CHANGED = "The scenario was changed, and is no longer the paper's."


def changes_scenario(options: Options) -> bool:
    return bool(options.set or options.patient_class)


class Row(TypedDict):
    """One published figure. `low` and `high` are our 95% interval; `why` explains a difference."""

    what: str
    published: float
    ours: float | None
    low: float | None
    high: float | None
    agrees: bool
    why: str


@dataclass(repr=False)
class Reproduction(Tabular):
    title: str
    method: Sequence[str]  # Paragraphs: what the figures are, and what counts as agreeing.
    findings: Sequence[Row]
    decimals: int = 1
    notices: Sequence[str] = ()
    # By title: our values that the paper has no single figure for, as text and numbers.
    tables: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    points: Sequence[Mapping[str, Any]] = ()  # What the charts need, if no view holds it.
    database: Path | None = None
    study: int | None = None  # Its number in the database.
    report: Path | None = None  # The HTML page.

    def __repr__(self) -> str:
        return f"Reproduction({self.title}; report={self.report})"

    @property
    def rows(self) -> pd.DataFrame:
        """what, published, ours, low, high, agrees, why."""
        return pd.DataFrame(self.findings, columns=list(Row.__annotations__))

    def view(self, name: str, **equal_to: str | int) -> pd.DataFrame:
        """This study's rows of a database view: `view("daily", metric="adherence")`."""
        if self.database is None or self.study is None:
            raise InputError("this study was not stored; run it again without out=False")
        return read_view(self.database, name, study=self.study, **equal_to)

    def summary(self) -> dict[str, Any]:
        """What the database keeps."""
        return {
            "title": self.title,
            "method": list(self.method),
            "rows": list(self.findings),
            "decimals": self.decimals,
            "tables": dict(self.tables),
            "points": list(self.points),
            "notices": list(self.notices),
        }

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        database, report = (path and str(path) for path in (self.database, self.report))
        return {"database": database, "study": self.study, "report": report, **self.summary()}

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {self.title: self.rows}
