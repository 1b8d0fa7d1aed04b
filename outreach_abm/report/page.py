"""One HTML file that needs no network. All text is escaped, wherever it comes from."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from outreach_abm.report.charts import HEIGHT_PX, Figure
from outreach_abm.report.columns import Column
from outreach_abm.report.text import Folded

if TYPE_CHECKING:
    import plotly.graph_objects as go


@dataclass(frozen=True)
class Table:
    """A second line in a cell is set small. A row of one cell is a heading."""

    kind: ClassVar[str] = "table"
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Collection[int] = ()  # The columns to align on the right.
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    kind: ClassVar[str] = "chart"
    caption: str
    figure: Figure | go.Figure

    @property
    def data(self) -> dict[str, Any]:
        plain = self.figure if isinstance(self.figure, dict) else json.loads(self.figure.to_json())
        return {"data": plain["data"], "layout": {"height": HEIGHT_PX} | plain["layout"]}


@dataclass(frozen=True)
class Code:
    kind: ClassVar[str] = "code"
    text: str


@dataclass(frozen=True)
class Settings:
    """Short lists of names and values, which flow into columns."""

    kind: ClassVar[str] = "settings"
    groups: Sequence[tuple[str, Sequence[tuple[str, str]]]]


type Block = str | Table | Chart | Code | Settings


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables and charts, in order. Charts pair up where the page is wide."""

    title: str
    blocks: Sequence[Block]


class Tile(NamedTuple):
    """One large figure."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Finding:
    """What a study found, in plain sentences. `warnings` are the reasons to doubt it."""

    headline: str
    paragraphs: Sequence[str] = ()
    warnings: Sequence[str] = ()
    tiles: Sequence[Tile] = ()


def render_page(about: str, finding: Finding, sections: Sequence[Section]) -> str:
    """`about` names the study, above the finding."""
    script = ""
    if any(isinstance(block, Chart) for each in sections for block in each.blocks):
        script = files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")
    return _template().render(about=about, finding=finding, sections=sections, plotly_js=script)


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("outreach_abm.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html")


def save_page(database: Path, study: int, page: str) -> Path:
    """Write a study's page beside its database, under a name that no other study has."""
    path = database.with_name(f"{database.stem}-{study}.html")
    path.write_text(page, encoding="utf-8")
    return path


def table_of(columns: Sequence[Column], caption: str = "") -> Table:
    rows = zip(*([cell.strip() for cell in column.cells] for column in columns), strict=True)
    numeric = [number for number, column in enumerate(columns) if not column.left]
    return Table([" ".join(column.heading) for column in columns], list(rows), numeric, caption)


def blocks_of(lines: Iterable[str]) -> list[Block]:
    """Terminal output, unfolded into paragraphs and tables. A title becomes its table's caption."""
    blocks: list[Block] = []
    for line in lines:
        whole = line.whole if isinstance(line, Folded) else line
        if isinstance(whole, str):
            blocks += [whole.strip()] if whole.strip() else []
        elif whole:
            table, before = table_of(whole), blocks[-1] if blocks else None
            if isinstance(before, str) and not before.endswith("."):
                blocks[-1] = replace(table, caption=before)
            else:
                blocks.append(table)
    return blocks
