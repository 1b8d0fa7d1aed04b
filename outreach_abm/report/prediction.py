"""How well lapses can be foreseen, for the terminal. It needs only the study's summary."""

from collections.abc import Mapping, Sequence
from typing import Any

from outreach_abm.report.columns import Column, estimate_cells, table_lines
from outreach_abm.report.sentences import saved_line
from outreach_abm.report.text import wrap
from outreach_abm.store.views import arm_key

Scores = Mapping[str, Any]

# Each measure's title, decimals and scale.
_MEASURES = {
    "auroc": ("auROC", 3, 1),
    "within_person_auroc": ("auROC within a person", 3, 1),
    "sensitivity": ("Sensitivity, %", 1, 100),
    "specificity": ("Specificity, %", 1, 100),
    "ppv": ("PPV, %", 1, 100),
    "positive_share": ("Windows with a lapse, %", 2, 100),
    "mean_forecast": ("Mean forecast, %", 2, 100),
}
_AT_A_THRESHOLD = {
    "threshold": "Threshold, %",
    "sensitivity": "Sensitivity, %",
    "specificity": "Specificity, %",
    "ppv": "PPV, %",
}
_MOST_SOURCES = 6


def prediction_lines(result: Scores) -> list[str]:
    groups = {"Everybody": result, **result["groups"]}
    lines = [*_heading(result), "", *_measures(groups), ""]
    lines += wrap(
        f"Those are for an alarm at a chance of {100 * result['threshold']['mean']:.3g}%. "
        "The auROC overall also tells who lapses; within a person, it tells only when."
    )
    lines += ["", "Other thresholds", *_thresholds(result["thresholds"])]
    lines += [
        "",
        "Calibration: percent with a lapse, from the lowest forecasts to the highest",
        *_calibration(groups),
    ]
    lines += ["", "What moves a forecast most, in log odds", *_importance(groups)]
    if one := result["forecast"]:
        largest = sorted(one["adds"].items(), key=lambda part: -abs(part[1]))[:4]
        text = (
            f"One forecast: patient {one['patient']} at {one['time']} had a chance of "
            f"{100 * one['chance']:.3g}%. In log odds: "
            f"{', '.join(f'{source} {part:+.2f}' for source, part in largest)}."
        )
        lines += ["", *wrap(text)]
    if result["saved"] or result["database"]:
        lines.append("")
    if result["saved"]:
        lines.append(f"The model is in {result['saved']}")
    if result["database"]:
        lines.append(saved_line(result["study"], result["database"]))
    return lines


def _length(minutes: float) -> str:
    return f"{minutes / 1440:g} days" if minutes >= 2880 else f"{minutes / 60:g} h"


def _heading(result: Scores) -> list[str]:
    source, people = result["source"], result["people"]["mean"]
    question = f"a lapse within {_length(result['window_min'])}"
    question += f", starting {_length(result['lead_min'])} ahead" if result["lead_min"] else ""
    if "scenario" in source:
        count, name = source["replications"], source["scenario"]
        policy = arm_key(source["variant"], source["policy"])
        who = f"{count:,} simulated cohort{'s' * (count > 1)} of {people:,.0f} under {policy}"
        spread = "Margins are half the 95% interval over cohorts." if count > 1 else ""
    else:
        name, who = source["surveys"] or "Your tables", f"{people:,.0f} people"
        spread = "Margins are half the 95% interval over people."
    dropped = "No window is left out for being near a lapse."
    if (near_min := result["drop_near_min"]) is not None:
        dropped = (
            f"Negative windows within {_length(near_min)} of a lapse are left out. That flatters "
            "the model, since a program meets them all."
        )
    return [
        *wrap(f"{name}: {question}"),
        *wrap(
            f"A {result['model']} model on {who}, scored on people whom it had not seen "
            f"({result['folds']} folds). {dropped} {spread}"
        ),
    ]


def _measures(groups: Mapping[str, Scores]) -> list[str]:
    titles = ["People", *(title for title, *_ in _MEASURES.values())]
    columns = []
    for name, own in groups.items():
        cells = [
            estimate_cells([own[key]], decimals, scale)[0]
            for key, (_, decimals, scale) in _MEASURES.items()
        ]
        parts = [f"{own['people']['mean'] or 0:,.0f}", *cells]
        width = max(len(part.partition(" ")[2]) for part in parts)
        aligned = [
            f"{a} {b:{width}}" if width else a for a, _, b in (p.partition(" ") for p in parts)
        ]
        columns.append(Column([name], aligned))
    return table_lines([Column([""], titles, left=True)], columns)


def _thresholds(rows: Sequence[Scores]) -> list[str]:
    return table_lines(
        [Column(["Alarms on"], [f"top {row['alarm_share']:.0%}" for row in rows], left=True)],
        [
            Column([title], estimate_cells([row[key] for row in rows], 1, 100))
            for key, title in _AT_A_THRESHOLD.items()
        ],
    )


def _calibration(groups: Mapping[str, Scores]) -> list[str]:
    columns = []
    for name, own in groups.items():
        forecast, observed = (
            [_percent(tenth[kind]["mean"]) for tenth in own["calibration"]]
            for kind in ("forecast", "observed")
        )
        cells = [f"{a} {b:>8}" for a, b in zip(forecast, observed, strict=True)]
        columns.append(Column([name, "forecast observed"], cells))
    tenths = [str(number + 1) for number in range(len(columns[0].cells))]
    return table_lines([Column(["Tenth"], tenths)], columns)


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.2f}"


def _importance(groups: Mapping[str, Scores]) -> list[str]:
    sources = list(groups["Everybody"]["importance"])[:_MOST_SOURCES]
    return table_lines(
        [Column([""], sources, left=True)],
        [
            Column([name], estimate_cells([own["importance"][each] for each in sources], 2))
            for name, own in groups.items()
        ],
    )
