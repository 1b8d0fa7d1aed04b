"""Cost against outcome, and the economics that follow from it."""

from collections.abc import Iterator, Sequence

import pandas as pd

from outreach_abm.core.errors import InputError
from outreach_abm.report.charts import (
    MUTED,
    Axis,
    add_line,
    add_points,
    compact,
    plain_chart,
    scaled,
)
from outreach_abm.report.economics import cost_verdict
from outreach_abm.report.page import Block, Chart, Section, Table
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.words import axis_of, noun
from outreach_abm.studies.economics import Economics, economics

_COST = Axis("Total cost", "currency units")


def cost_section(compared: Compared, keys: Sequence[str]) -> list[Section]:
    """Nothing, unless `keys` are several options of which one costs something."""
    lead = compared.lead
    costs = {key: compared.mean(key, "cost") for key in keys}
    if len(keys) < 2 or lead.metric == "cost" or not any(each["mean"] for each in costs.values()):
        return []
    scale = 100 if lead.is_share else 1
    outcomes = {key: scaled(compared.mean(key, lead.metric), scale) for key in keys}
    chart = plain_chart(_COST, axis_of(lead))
    blocks: list[Block] = [Chart(f"Cost against {noun(lead.metric)}", chart)]
    if result := _economics(compared, keys):
        frontier = [compared.names[key] for key in result.frontier]
        chart.add_trace(
            {
                "x": compact(costs[key]["mean"] for key in frontier),
                "y": compact(outcomes[key]["mean"] for key in frontier),
                "mode": "lines",
                "line": {"color": MUTED, "width": 1, "dash": "dot"},
                "showlegend": False,
                "hoverinfo": "skip",
            }
        )
        blocks = [*blocks, *_curves(compared, result), *_verdicts(compared, result)]
    for key in keys:
        add_points(chart, key, [costs[key]], [outcomes[key]], compared.styles[key])
    return [Section("Cost against outcome", blocks)]


def _economics(compared: Compared, keys: Sequence[str]) -> Economics | None:
    runs = [compared.runs[key] for key in keys]
    real = [
        each.policy for key, each in zip(keys, runs, strict=True) if key not in compared.oracles
    ]
    try:
        return economics(
            compared.study.path,
            study=compared.study.number,
            outcome=compared.lead.metric,
            better=compared.better,
            variants=[each.variant for each in runs if each.variant],
            policies=real,
        )
    except InputError:  # The totals cannot be compared, or nothing says which way is better.
        return None


def _verdicts(compared: Compared, result: Economics) -> Iterator[Block]:
    more = "more" if result.better == "higher" else "fewer"
    rows = []
    for row in result.rows:
        name, against = compared.names[row["strategy"]], map(compared.names.get, row["against"])
        verdict = cost_verdict(row | {"strategy": name, "against": list(against)})
        rows.append([name, verdict.removeprefix(f"{name}: ")])
    yield Table(["Option", "Cost"], rows, caption=f"The cost of one {more} {result.unit}")
    yield from (text for text in result.notices if not text.startswith(("!", "Variants compete")))


def _curves(compared: Compared, result: Economics) -> Iterator[Chart]:
    if result.replications > 1 and len(result.frontier) > 1:
        worth = Axis("Worth of one outcome", "currency units")
        chart = plain_chart(worth, Axis("Chance of being best", "%", (-2, 102)))
        curves = result.acceptability[result.acceptability["worth"] > 0]
        chart.layout["xaxis"] |= {"type": "log", "tickformat": ",~g"}
        if curves["worth"].max() > 30 * curves["worth"].min():
            chart.layout["xaxis"]["dtick"] = 1
        else:
            chart.layout["xaxis"]["dtick"] = "D2"
        for key, curve in curves.groupby("strategy", sort=False):
            chance = 100 * curve.set_index("worth")["confidence"]
            line = pd.DataFrame({"mean": chance, "low": None, "high": None})
            name = compared.names[str(key)]
            add_line(chart, name, line, compared.styles[name])
        yield Chart("Which option is best for the money", chart)
    if not result.decision_curves.empty:
        chart = plain_chart(Axis("Threshold", "%"), Axis("Net benefit", "for each patient"))
        for key, curve in result.decision_curves.groupby("strategy", sort=False):
            line = curve.set_index(100 * curve["threshold"])
            name = compared.names[str(key)]
            add_line(chart, name, line, compared.styles[name])
        yield Chart("Decision curves: responses, less a price for each patient with none", chart)
