"""Charts with a row for each label: dots, bars and heat."""

from collections.abc import Iterable, Mapping, Sequence

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.charts import (
    HOVER_FORMAT,
    Axis,
    Figure,
    Style,
    add_points,
    add_trace,
    as_text,
    compact,
    exactly,
    plain_chart,
    styles_for,
)

_RULE = "#D3D9DF"


def dot_chart(
    axis: Axis,
    rows: Sequence[str],
    series: Mapping[str, Sequence[Estimate]],
    styles: Mapping[str, Style] | None = None,
) -> Figure:
    """A row for each label, and in it a dot with its interval for each of the series."""
    styles = styles or styles_for(series)
    row_px = 28 + 13 * len(series)
    chart = _labeled_rows(axis, rows, row_px, len(series))
    across = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "line": {"color": _RULE, "width": 1},
    }
    chart.layout["shapes"] = [{"y0": row, "y1": row, **across} for row in range(1, len(rows))]
    for number, (name, estimates) in enumerate(series.items()):
        down = (27 + 13 * number) / row_px
        places = [exactly(row + down) for row in range(len(rows))]
        add_points(chart, name, estimates, places, styles[name])
        chart.data[-1]["hoverinfo"] = "x+name"
    return chart


def bar_chart(
    axis: Axis, rows: Sequence[str], series: Mapping[str, Sequence[float]], colors: Sequence[str]
) -> Figure:
    """A stacked bar for each label."""
    chart = _labeled_rows(axis, rows, 40, len(series))
    chart.layout["barmode"] = "stack"
    chart.layout["legend"]["traceorder"] = "normal"
    for (name, values), color in zip(series.items(), colors, strict=True):
        add_trace(
            chart,
            "bar",
            orientation="h",
            x=compact(values),
            y=[row + 0.66 for row in range(len(rows))],
            width=0.36,
            name=as_text(name),
            showlegend=True,
            marker={"color": color},
            hoverinfo="x+name",
            xhoverformat=HOVER_FORMAT,
        )
    return chart


def heat_chart(x: Axis, rows: Sequence[str], values: Iterable[Iterable[float]]) -> Figure:
    """A strip of cells for each label, with the first from 0 to 1 along `x`."""
    chart = plain_chart(x, Axis(""))
    chart.layout["height"] = 80 + 26 * len(rows)
    chart.layout["yaxis"] |= {"autorange": "reversed", "showgrid": False, "type": "category"}
    add_trace(
        chart,
        "heatmap",
        z=[compact(row) for row in values],
        x0=0.5,
        y=list(map(as_text, rows)),
        zmin=0,
        xgap=1,
        ygap=1,
        colorscale=[[0, "#F3F6F9"], [0.5, "#56B4E9"], [1, "#00426B"]],
        colorbar={"thickness": 10, "outlinewidth": 0, "xpad": 4, "ypad": 0},
        hoverinfo="y+z",
        zhoverformat=",.3~r",
    )
    return chart


def _labeled_rows(axis: Axis, rows: Sequence[str], row_px: int, series: int) -> Figure:
    """Each label stands above its row, so that a long one leaves a phone room for the chart."""
    chart = plain_chart(axis, Axis("", limits=(len(rows), 0)))
    chart.layout["height"] = 72 + 24 * -(-series // 3) + row_px * len(rows)
    chart.layout["xaxis"]["showgrid"] = True
    chart.layout["yaxis"]["visible"] = False
    chart.layout["margin"]["l"] = 10
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "top", "yshift": -1}
    chart.layout["annotations"] = [
        {"text": as_text(text), "y": row, "bgcolor": "white", "showarrow": False, **place}
        for row, text in enumerate(rows)
    ]
    return chart
