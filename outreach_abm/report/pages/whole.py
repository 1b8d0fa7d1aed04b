"""A study's whole report: its finding, its own sections, and what every report ends with."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.core.tabular import Tabular
from outreach_abm.report.page import Chart, Finding, Section, Table, render_page
from outreach_abm.report.pages.assumptions import assumptions_section, command_of, repeat_section
from outreach_abm.store.stored_study import StoredStudy


@dataclass(repr=False)
class Report(Tabular):
    """`path` is the HTML file, if one was written."""

    about: str
    finding: Finding
    sections: Sequence[Section]
    command: str  # Repeats the study.
    database: Path
    study: int
    path: Path | None = None

    def __repr__(self) -> str:
        return f"Report({self.finding.headline!r}; path={self.path})"

    @property
    def html(self) -> str:
        return render_page(self.about, self.finding, self.sections)

    @property
    def charts(self) -> list[Chart]:
        """Each has a `caption`, and a `figure` that Plotly and Streamlit can draw."""
        return [
            block for each in self.sections for block in each.blocks if isinstance(block, Chart)
        ]

    @property
    def tables(self) -> list[pd.DataFrame]:
        """As the page shows them, so every cell is text."""
        blocks = (block for each in self.sections for block in each.blocks)
        return [
            pd.DataFrame(block.rows, columns=list(block.heading))
            for block in blocks
            if isinstance(block, Table)
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "database": str(self.database),
            "study": self.study,
            "report": self.path and str(self.path),
            "headline": self.finding.headline,
            "warnings": list(self.finding.warnings),
            "finding": list(self.finding.paragraphs),
            "command": self.command,
        }

    def _tables(self) -> dict[str, pd.DataFrame]:
        rows = [*self.finding.tiles, ("File", str(self.path or "not written"), "")]
        return {self.finding.headline: pd.DataFrame(rows, columns=["what", "value", "note"])}


def whole_report(study: StoredStudy, finding: Finding, sections: Sequence[Section]) -> Report:
    """A page that knows which variants matter gives its own section of assumptions."""
    about = f"{study.name} · {study.kind}, study {study.number} in {study.path.name}"
    started = datetime.fromisoformat(study.started)
    if not any(each.title == "Assumptions" for each in sections):
        sections = [*sections, assumptions_section(study)]
    return Report(
        f"{about} · {started.day} {started:%B %Y}",
        finding,
        [*sections, repeat_section(study)],
        command_of(study),
        study.path,
        study.number,
    )
