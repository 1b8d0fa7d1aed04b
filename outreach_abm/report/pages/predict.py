"""The page of a `predict` study."""

from collections.abc import Iterator, Mapping
from typing import Any

from outreach_abm.report.charts import (
    MUTED,
    Axis,
    add_points,
    exactly,
    plain_chart,
    scaled,
    styles_for,
)
from outreach_abm.report.numbers import Numbers
from outreach_abm.report.page import Chart, Finding, Section, Tile, blocks_of
from outreach_abm.report.pages.run import MOST_DRAWN
from outreach_abm.report.pages.words import warnings_of
from outreach_abm.report.prediction import prediction_lines
from outreach_abm.report.row_charts import dot_chart
from outreach_abm.store.stored_study import StoredStudy

_MOST_SOURCES = 10
_TILES = {
    "auroc": ("auROC", False),
    "within_person_auroc": ("auROC within a person", False),
    "positive_share": ("Windows with a lapse", True),
}


def predict_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    summary = study.summary
    question, method, *details = blocks_of(prediction_lines(summary | {"database": None}))
    what, auroc = str(question).removeprefix(f"{study.name}: "), summary["auroc"]
    if auroc["mean"] is None:
        title = f"There are too few lapses to score a forecast of {what}."
    elif auroc["low"] is not None and auroc["low"] <= 0.5:
        title = f"The forecast of {what} shows no clear difference from chance."
    else:
        title = f"The forecast of {what} has an auROC of {auroc['mean']:.3f}."
    tiles = [
        Tile(name, *Numbers(is_share, [summary[key]]).mean(summary[key]))
        for key, (name, is_share) in _TILES.items()
    ]
    meaning = "An auROC of 0.5 is no better than chance, and 1 is perfect."
    paragraphs = [" ".join([meaning, *_alarms(summary)]), str(method)]
    rows = study.query("SELECT DISTINCT channel, message FROM flags WHERE study = ?", study.number)
    flags = [f"{channel}: " * bool(channel) + message for channel, message in rows]
    return Finding(title, paragraphs, warnings_of(flags[:3]), tiles), [
        Section("The forecasts", list(_charts(summary))),
        Section("All figures", details),
    ]


def _alarms(summary: Mapping[str, Any]) -> Iterator[str]:
    chance, caught, right = (summary[key]["mean"] for key in ("threshold", "sensitivity", "ppv"))
    if None not in (chance, caught, right):
        yield (
            f"An alarm at a chance of {100 * chance:.3g}% catches {caught:.1%} of the windows "
            f"with a lapse, and {right:.1%} of its alarms are right."
        )


def _charts(summary: Mapping[str, Any]) -> Iterator[Chart]:
    groups = dict(list(({"Everybody": summary} | summary["groups"]).items())[:MOST_DRAWN])
    styles = styles_for(groups)
    chart = plain_chart(Axis("Forecast", "%"), Axis("Observed", "% of windows"))
    chart.layout["yaxis"]["rangemode"] = "nonnegative"
    top = 100 * max(
        t["forecast"]["mean"] or 0 for own in groups.values() for t in own["calibration"]
    )
    line = {"color": MUTED, "width": 1, "dash": "dot"}
    chart.add_trace(
        {"x": [0, top], "y": [0, top], "mode": "lines", "line": line, "showlegend": False}
    )
    for name, own in groups.items():
        x, y = (
            [scaled(t[key], 100) for t in own["calibration"]] for key in ("forecast", "observed")
        )
        add_points(chart, name, [exactly(each["mean"]) for each in x], y, styles[name], joined=True)
    yield Chart("Calibration: a true forecast lies on the dotted line", chart)

    chart = plain_chart(
        Axis("Alarms that are right", "%"), Axis("Lapse windows caught", "%", (0, 100))
    )
    for name, own in groups.items():
        x, y = ([scaled(t[key], 100) for t in own["thresholds"]] for key in ("ppv", "sensitivity"))
        add_points(chart, name, [exactly(each["mean"]) for each in x], y, styles[name], joined=True)
    yield Chart("What a lower threshold trades", chart)

    sources = dict(list(summary["importance"].items())[:_MOST_SOURCES])
    chart = dot_chart(Axis("Mean move", "log odds"), list(sources), {"": list(sources.values())})
    chart.layout["xaxis"]["rangemode"] = "nonnegative"
    yield Chart("What moves a forecast most", chart)
