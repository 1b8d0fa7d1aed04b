"""Plotly charts in one theme. Give these functions plain text: they escape it."""

import html
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from outreach_abm.analysis.intervals import Estimate

if TYPE_CHECKING:
    import plotly.graph_objects as go

# Okabe and Ito's colors, less the yellow, which is faint on white.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#000000", "#56B4E9", "#D55E00")
# Lines differ by dash as well, for gray print and for when the colors repeat.
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
INK, MUTED, _GRID = "#1F2933", "#5F6B76", "#E9ECEF"
_AXIS = {"gridcolor": _GRID, "linecolor": "#AEB6BE", "zeroline": False, "automargin": True}
_AXIS |= {"title": {"font": {"size": 12, "color": MUTED}, "standoff": 10}, "fixedrange": True}
_AXIS |= {"exponentformat": "none", "separatethousands": True, "tickcolor": "#AEB6BE"}
HEIGHT_PX = 330
_LAYOUT = {
    "colorway": COLORS,
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "margin": {"l": 4, "r": 14, "t": 14, "b": 4},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0},
    "hoverlabel": {"namelength": -1},
    "xaxis": _AXIS | {"showgrid": False, "showline": True, "ticks": "outside"},
    "yaxis": _AXIS | {"ticklabelstandoff": 4},
}
THEME = {"layout": _LAYOUT}
HOVER_FORMAT = ",.4~r"


class Figure(dict[str, Any]):
    """A chart as plain JSON, which `plotly.graph_objects.Figure` and `st.plotly_chart` both take.

    Plotly's own classes check every property, which takes longer than a small study runs.
    """

    @property
    def data(self) -> list[dict[str, Any]]:
        return self["data"]  # type: ignore[no-any-return]

    @property
    def layout(self) -> dict[str, Any]:
        return self["layout"]  # type: ignore[no-any-return]

    def add_trace(self, trace: dict[str, Any]) -> None:
        self.data.append(trace)


class Axis(NamedTuple):
    label: str
    unit: str = ""
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Style:
    color: str
    dash: str

    @property
    def tint(self) -> str:
        return "rgba({},{},{},0.18)".format(*bytes.fromhex(self.color[1:]))

    @property
    def marker(self) -> dict[str, Any]:
        return {"color": self.color, "symbol": _SYMBOLS[DASHES.index(self.dash)], "size": 9}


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
    """An empty chart with all of Plotly's methods."""
    from plotly.graph_objects import Figure as FullFigure

    return FullFigure(layout=plain_chart(x, y).layout | {"template": THEME})


def plain_chart(x: Axis, y: Axis) -> Figure:
    chart = Figure(data=[], layout=deepcopy(_LAYOUT))
    for name, axis in (("xaxis", x), ("yaxis", y)):
        title = f"{axis.label} ({axis.unit})" if axis.unit else axis.label
        chart.layout[name]["title"] = chart.layout[name]["title"] | {"text": as_text(title)}
        if axis.limits:
            chart.layout[name]["range"] = compact(axis.limits)
    return chart


def add_line(chart: Figure | go.Figure, name: str, estimates: pd.DataFrame, style: Style) -> None:
    """Draw `mean` against the index, with a band from `low` to `high` where both are known."""
    along, means, lows, highs = map(
        compact, (estimates.index, *(estimates[n] for n in Estimate.__annotations__))
    )
    banded = [at for at, ends in enumerate(zip(lows, highs, strict=True)) if None not in ends]
    add_trace(
        chart,
        "scatter",
        x=[along[at] for at in banded + banded[::-1]],
        y=[highs[at] for at in banded] + [lows[at] for at in banded[::-1]],
        mode="none",
        fill="toself",
        fillcolor=style.tint,
        legendgroup=as_text(name),
        showlegend=False,
        hoverinfo="skip",
    )
    add_trace(
        chart,
        "scatter",
        x=along,
        y=means,
        mode="lines" if len(estimates) > 1 else "markers",
        name=as_text(name),
        legendgroup=as_text(name),
        showlegend=True,
        line={"color": style.color, "dash": style.dash, "width": 2},
        yhoverformat=HOVER_FORMAT,
    )


def add_marks(
    chart: Figure | go.Figure,
    name: str,
    x: Sequence[float | str],
    y: Sequence[float],
    style: Style,
) -> None:
    """Open diamonds for figures from elsewhere, to set beside a line. They are not in the key."""
    add_trace(
        chart,
        "scatter",
        x=list(x),
        y=compact(y),
        mode="markers",
        name=as_text(name),
        showlegend=False,
        cliponaxis=False,
        marker={"symbol": "diamond-open", "size": 10, "color": style.color, "line": {"width": 2}},
    )


def add_points(
    chart: Figure,
    name: str,
    x: Sequence[Estimate],
    y: Sequence[Estimate],
    style: Style,
    joined: bool = False,
) -> None:
    """Markers, with whiskers for the intervals that are known."""
    whiskers = {
        f"error_{axis}": _whiskers(estimates, style)
        for axis, estimates in (("x", x), ("y", y))
        if any(each["low"] is not None for each in estimates)
    }
    add_trace(
        chart,
        "scatter",
        x=compact(each["mean"] for each in x),
        y=compact(each["mean"] for each in y),
        mode="lines+markers" if joined else "markers",
        name=as_text(name),
        showlegend=bool(name),
        cliponaxis=False,
        marker=style.marker,
        line={"color": style.color, "dash": style.dash, "width": 2},
        xhoverformat=HOVER_FORMAT,
        yhoverformat=HOVER_FORMAT,
        **whiskers,
    )


def add_rule(chart: Figure, axis: str, at: float, label: str = "") -> None:
    """A thin line across the chart, where `axis` ("x" or "y") has the value `at`."""
    other = "y" if axis == "x" else "x"
    rule = {f"{axis}0": at, f"{axis}1": at, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    line = {"color": MUTED, "width": 1, "dash": "dot"}
    shape: dict[str, Any] = {"type": "line", "layer": "between", "line": line, **rule}
    if label:
        line |= {"width": 2, "dash": "dash"}  # A round limit lies on a grid line.
        font = {"size": 11, "color": MUTED}
        shape["label"] = {"text": as_text(label), "textposition": "start", "font": font}
    chart.layout.setdefault("shapes", []).append(shape)


def exactly(value: float | None) -> Estimate:
    return Estimate(mean=value, low=None, high=None)


def scaled(estimate: Estimate, by: float) -> Estimate:
    mean, low, high = (
        None if each is None else each * by
        for each in (estimate["mean"], estimate["low"], estimate["high"])
    )
    return Estimate(mean=mean, low=low, high=high)


def compact(values: Iterable[float | None]) -> list[float | None]:
    """Seven digits are finer than any screen. What is undefined leaves a gap."""
    return [float(f"{v:.7g}") if v is not None and isfinite(v) else None for v in values]


def add_trace(chart: Figure | go.Figure, kind: str, **properties: Any) -> None:
    chart.add_trace({"type": kind, **properties})


def _whiskers(estimates: Sequence[Estimate], style: Style) -> dict[str, Any]:
    def reach(end: float | None, mean: float | None) -> float | None:
        return None if end is None or mean is None else abs(end - mean)

    return {
        "array": compact(reach(each["high"], each["mean"]) for each in estimates),
        "arrayminus": compact(reach(each["low"], each["mean"]) for each in estimates),
        "color": style.color,
        "thickness": 1.5,
        "width": 0,
    }
