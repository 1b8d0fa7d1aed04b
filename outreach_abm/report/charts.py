"""Plotly charts in one theme. Give these functions plain text: they escape it."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

# Okabe and Ito's colors, less the yellow, which is faint on white.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#56B4E9", "#D55E00")
# Lines differ by dash as well, for gray print and for when the colors repeat.
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_INK, _GRID = "#222222", "#E6E6E6"
_AXIS = {"gridcolor": _GRID, "linecolor": _INK, "zeroline": False, "automargin": True}
THEME = go.layout.Template(
    layout={
        "colorway": COLORS,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": _INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 10, "t": 64, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"namelength": -1},
        "xaxis": _AXIS | {"showgrid": False, "showline": True, "ticks": "outside"},
        "yaxis": _AXIS,
    }
)


class Axis(NamedTuple):
    label: str
    unit: str
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Style:
    color: str
    dash: str

    @property
    def tint(self) -> str:
        return "rgba({},{},{},0.18)".format(*bytes.fromhex(self.color[1:]))


def styles_for(names: Iterable[str]) -> dict[str, Style]:
    """A style for each name. Share the result, so that a policy looks the same in every chart."""
    return {
        name: Style(COLORS[number % len(COLORS)], DASHES[number % len(DASHES)])
        for number, name in enumerate(dict.fromkeys(names))
    }


def as_text(text: str) -> str:
    """Plotly draws tags and links in any label; this makes it show them as typed."""
    return html.escape(text, quote=False)


def new_chart(x: Axis, y: Axis) -> go.Figure:
    def layout(axis: Axis) -> dict[str, object]:
        return {"title": {"text": as_text(f"{axis.label} ({axis.unit})")}, "range": axis.limits}

    return go.Figure(layout={"template": THEME, "xaxis": layout(x), "yaxis": layout(y)})


def add_line(chart: go.Figure, name: str, estimates: pd.DataFrame, style: Style) -> None:
    """Draw `mean` against the index, with a band from `low` to `high` where both are known."""
    banded = estimates.dropna(subset=["low", "high"])
    chart.add_scatter(
        x=[*banded.index, *banded.index[::-1]],
        y=_compact(np.concatenate([banded["high"], banded["low"].iloc[::-1]])),
        mode="none",
        fill="toself",
        fillcolor=style.tint,
        legendgroup=as_text(name),
        showlegend=False,
        hoverinfo="skip",
    )
    chart.add_scatter(
        x=list(estimates.index),
        y=_compact(estimates["mean"]),
        mode="lines",
        name=as_text(name),
        legendgroup=as_text(name),
        showlegend=True,
        line={"color": style.color, "dash": style.dash, "width": 2},
        yhoverformat=",.4~r",
    )


def add_marks(
    chart: go.Figure, name: str, x: Sequence[float], y: Sequence[float], style: Style
) -> None:
    """Open diamonds for figures from elsewhere, to set beside a line. They are not in the key."""
    chart.add_scatter(
        x=list(x),
        y=list(y),
        mode="markers",
        name=as_text(name),
        showlegend=False,
        cliponaxis=False,
        marker={"symbol": "diamond-open", "size": 10, "color": style.color, "line": {"width": 2}},
    )


def _compact(values: ArrayLike) -> ArrayLike:
    """Single precision is finer than any screen, and halves the file."""
    return np.asarray(values, np.float32)
