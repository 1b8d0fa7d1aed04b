"""The figures of Murphy et al. 2007, drawn from our simulated trials."""

import pandas as pd
import plotly.graph_objects as go

from outreach_abm.analysis.intervals import estimates
from outreach_abm.papers.result import Reproduction
from outreach_abm.report.charts import (
    COLORS,
    THEME,
    Axis,
    Style,
    add_line,
    add_marks,
    new_chart,
)
from outreach_abm.report.page import Chart, Section

_DRUGS = {"drug_a": "A", "drug_b": "B"}
_SECOND = {"augment": "Add C", "switch": "Use D"}


def figures(result: Reproduction) -> list[Section]:
    metrics = result.view("metrics", policy="smart")
    trials = metrics.pivot(index="replication", columns="metric", values="value")
    published = {row["what"]: row["published"] for row in result.findings}
    totals = [published[f"Remission with {drug}, then {drug}+C"] for drug in _DRUGS.values()]
    return [
        Section(
            "Figure 1: the SMART",
            [
                "Patients are randomized to A or B. Those with no response by week 8 are "
                "randomized again, which embeds four strategies.",
                Chart("Percent of patients on each path", _paths(100 * trials.mean())),
            ],
        ),
        Section(
            "Figure 2: two strategies",
            [
                "A has the better early response, and B the better end. Diamonds are the "
                "published figures.",
                Chart("Response by week 8", _early(100 * trials.mean())),
                Chart("Remission at week 16", _remission(100 * trials.mean(), totals)),
            ],
        ),
        Section(
            "Q-learning: the second decision",
            [
                "The rule switches where the line is below 0. The band is the 95% interval of "
                "the mean over trials.",
                Chart("Switching against augmenting", _switching(trials)),
            ],
        ),
    ]


def _paths(percent: pd.Series[float]) -> go.Figure:
    nodes, links = ["Enrolled"], []

    def add(parent: int, label: str, value: float) -> int:
        nodes.append(f"{label}<br>{value:.0f}%")
        links.append((parent, len(nodes) - 1, value))
        return len(nodes) - 1

    for drug, name in _DRUGS.items():
        start = add(0, name, percent[f"share.{drug}"])
        again = {text: percent[f"share.{drug}.{second}"] for second, text in _SECOND.items()}
        add(start, f"Responds,<br>stays on {name}", percent[f"share.{drug}"] - sum(again.values()))
        others = add(start, "No<br>response", sum(again.values()))
        for text, value in again.items():
            add(others, text, value)
    sources, targets, values = zip(*links, strict=True)
    flows = go.Sankey(
        node={"label": nodes, "color": COLORS[0], "thickness": 8, "align": "left"},
        link={"source": sources, "target": targets, "value": values, "color": "#E6E6E6"},
    )
    return go.Figure(flows, layout={"template": THEME, "height": 480, "font": {"size": 11}})


def _early(percent: pd.Series[float]) -> go.Figure:
    chart = new_chart(Axis("Start", "medication"), Axis("Response", "% of patients", (0, 100)))
    values = [percent[f"early.{drug}"] for drug in _DRUGS]
    chart.add_bar(x=list(_DRUGS.values()), y=values, texttemplate="%{y:.1f}")
    return chart


def _remission(percent: pd.Series[float], published: list[float]) -> go.Figure:
    chart = new_chart(Axis("Start", "medication"), Axis("Remission", "% of patients", (0, 100)))
    starts = list(_DRUGS.values())
    for kind, name in (("responders", "Early responders"), ("others", "After adding C")):
        values = [percent[f"{kind}.{drug}"] for drug in _DRUGS]
        chart.add_bar(
            x=starts, y=values, name=name, texttemplate="%{y:.1f}", insidetextanchor="middle"
        )
    add_marks(chart, "Published", starts, published, Style("#000000", "solid"))
    return chart.update_layout(barmode="stack")


def _switching(trials: pd.DataFrame) -> go.Figure:
    chart = new_chart(Axis("Side effects", "score"), Axis("Change in depression", "points"))
    lines = pd.DataFrame(
        {level: trials["switch_effect"] + level * trials["switch_slope"] for level in range(11)}
    )
    curve = pd.DataFrame(estimates(lines), dtype=float).T
    add_line(chart, "Switch minus augment", curve, Style(COLORS[0], "solid"))
    return chart.add_hline(0, line_width=1)
