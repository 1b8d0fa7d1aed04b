"""Tables that fold into panels of 80 columns, and numbers to go in them."""

from collections.abc import Iterable, Sequence
from math import floor, log10
from typing import NamedTuple

from rich.cells import cell_len

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.text import WIDTH, folded

_GAP = "  "


class Column(NamedTuple):
    heading: Sequence[str]  # One text for each line.
    cells: Sequence[str]
    left: bool = False

    @property
    def width(self) -> int:
        return max(cell_len(text) for text in (*self.heading, *self.cells))


def table_lines(labels: Sequence[Column], columns: Sequence[Column]) -> list[str]:
    """`columns` side by side, in as many panels as they need. Each panel repeats `labels`."""
    room = WIDTH - sum(len(_GAP) + each.width for each in labels)
    panels: list[list[Column]] = [[]]
    for column in columns:
        if panels[-1] and sum(len(_GAP) + each.width for each in (*panels[-1], column)) > room:
            panels.append([])
        panels[-1].append(column)
    lines = [line for panel in panels for line in ("", *_panel([*labels, *panel]))]
    return folded(lines[1:], [*labels, *columns])


def _panel(columns: Sequence[Column]) -> list[str]:
    height = max(len(column.heading) for column in columns)
    padded = []
    for column in columns:
        texts = [*[""] * (height - len(column.heading)), *column.heading, *column.cells]
        width = column.width
        pads = ((text, " " * (width - cell_len(text))) for text in texts)
        padded.append([text + pad if column.left else pad + text for text, pad in pads])
    return [(_GAP + _GAP.join(row)).rstrip() for row in zip(*padded, strict=True)]


def decimals_for(values: Iterable[float | None]) -> int:
    """Enough for three digits of the largest value, and up to two more to show the spread."""
    known = [value for value in values if value is not None]
    largest = max(map(abs, known), default=0)
    decimals = max(0, 2 - floor(log10(largest or 100)))
    spread = max(known) - min(known) if known else 0
    return min(max(decimals, 1 - floor(log10(spread or 10))), decimals + 2)


def estimate_cells(
    estimates: Sequence[Estimate], decimals: int, scale: float = 1, sign: str = ""
) -> list[str]:
    """Each as `mean ±margin`, aligned."""
    means, margins = [], []
    for estimate in estimates:
        mean, high = estimate["mean"], estimate["high"]
        means.append(
            "n/a" if mean is None else f"{mean * scale:{sign if mean else ''}z,.{decimals}f}"
        )
        known = mean is not None and high is not None
        margin = ((high or 0) - (mean or 0)) * scale
        margins.append(f" ±{margin:,.{decimals}f}" if known else "")
    width = max(map(len, margins))
    return [mean + margin.ljust(width) for mean, margin in zip(means, margins, strict=True)]
