"""One HTML file that needs no network. All text is escaped, wherever it comes from."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[int] = ()  # The columns to align on the right.


@dataclass(frozen=True)
class Chart:
    kind: ClassVar[str] = "chart"
    caption: str
    figure: go.Figure

    @property
    def data(self) -> object:
        return json.loads(self.figure.to_json())


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables and charts, in order. Charts pair up where the page is wide."""

    title: str
    blocks: Sequence[str | Table | Chart]


def render_page(title: str, lead: Sequence[str], sections: Sequence[Section]) -> str:
    """`lead` holds the paragraphs that open the page."""
    templates = Environment(
        loader=PackageLoader("outreach_abm.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    has_charts = any(isinstance(block, Chart) for each in sections for block in each.blocks)
    return templates.get_template("page.html").render(
        title=title, lead=lead, sections=sections, plotly_js=get_plotlyjs() if has_charts else ""
    )


def save_page(database: Path, study: int, page: str) -> Path:
    """Write a study's page beside its database, under a name that no other study has."""
    path = database.with_name(f"{database.stem}-{study}.html")
    path.write_text(page, encoding="utf-8")
    return path
