"""Cost-effectiveness at 80 columns: the frontier first, then what follows from a worth."""

from typing import Any

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.sentences import ONE_REPLICATION, ORACLE_KEY, marked
from outreach_abm.report.text import wrap
from outreach_abm.studies.economics import Economics

_THRESHOLDS_SHOWN = (0.05, 0.1, 0.2, 0.3)


def economics_lines(result: Economics) -> list[str]:
    plural = "s" if result.replications > 1 else ""
    source = f"Study {result.study} in {result.database}"
    more = "more" if result.better == "higher" else "fewer"
    names = Column([""], [_name(result, row["strategy"]) for row in result.rows], left=True)
    totals = [("Total cost", "cost"), (result.outcome, "outcomes")]
    lines = [
        *wrap(f"{source}: {result.replications} replication{plural}"),
        *wrap(f"One outcome is one {more} {result.unit}."),
        *wrap("Figures are totals for a run" + (", with 95% intervals." if plural else ".")),
        "",
        *table_lines([names], [_column(title, result, key) for title, key in totals]),
        "",
        "Cost for each added outcome",
        *(line for row in result.rows for line in wrap(cost_verdict(row), indent=2, hang=2)),
    ]
    if result.worth is not None:
        cheapest = result.rows[0]["strategy"]
        benefit = _column(f"Net monetary benefit over {cheapest}", result, "net_monetary_benefit")
        lines += ["", *wrap(f"At {result.worth:,.12g} an outcome, {result.best} comes out best.")]
        lines += table_lines([names], [benefit])
    if plural:
        lines += ["", *_acceptability(result)]
    if not result.decision_curves.empty:
        lines += ["", *_decision_curves(result, names)]
    notices = list(result.notices)
    if not plural:
        notices.append(ONE_REPLICATION)
    if result.oracles:
        notices.append(ORACLE_KEY)
    footing = [line for text in notices for line in wrap(text, hang=2)]
    return [*lines, "", *footing] if footing else lines


def _name(result: Economics, key: str) -> str:
    return marked(key, key in result.oracles)


def _column(title: str, result: Economics, key: str) -> Column:
    estimates = [row[key] for row in result.rows]
    decimals = decimals_for(each["mean"] for each in estimates)
    return Column([title], estimate_cells(estimates, decimals))


def _amount(value: float) -> str:
    return f"{value:,.{max(decimals_for([value]), 2 if abs(value) < 1000 else 0)}f}"


def _may_be_zero(estimate: Estimate) -> bool:
    low, high = estimate["low"], estimate["high"]
    return low is not None and high is not None and low < 0 < high


def cost_verdict(row: dict[str, Any]) -> str:
    name, against = row["strategy"], " and ".join(row["against"])
    if not against:
        return f"{name}: the cheapest"
    if row["standing"] == "same":
        return f"{name}: the same as {against}"
    if row["standing"] == "extended":
        return f"{name}: on these means, a mix of {against} does better for the money"
    if row["standing"] == "dominated":
        unsure = _may_be_zero(row["gained"]) or _may_be_zero(row["added_cost"])
        caveat = ", though that may be luck" if unsure else ""
        return f"{name}: {against} does as well or better for no more{caveat}"
    ratio = row["cost_per_outcome"]
    text = f"{name}: {_amount(ratio['mean'])}"
    if ratio["high"] is not None:
        return f"{text} ({_amount(ratio['low'])} to {_amount(ratio['high'])}) over {against}"
    if row["gained"]["low"] is None:
        return f"{text} over {against}"
    least = "" if ratio["low"] is None else f" ({_amount(ratio['low'])} or more)"
    return f"{text}{least} over {against}; it may gain nothing, so there is no upper bound"


def _acceptability(result: Economics) -> list[str]:
    curves = result.acceptability
    shown = [
        worth
        for worth in curves["worth"].unique()
        if worth == result.worth or f"{worth:.1e}"[:3] in ("0.0", "1.0", "2.0", "5.0")
    ]
    columns = []
    for key, curve in curves[curves["worth"].isin(shown)].groupby("strategy", sort=False):
        if curve["wins"].any() or curve["confidence"].max() >= 0.005:
            pairs = zip(curve["wins"], curve["confidence"], strict=True)
            cells = [f"{wins:.0%} {f'({sure:.0%})':>6}" for wins, sure in pairs]
            columns.append(Column([str(key)], cells))
    return [
        "Share of runs in which each is best (and the chance that it is best on average)",
        *table_lines([Column(["Worth"], [f"{worth:,.12g}" for worth in shown])], columns),
    ]


def _decision_curves(result: Economics, names: Column) -> list[str]:
    curves, columns = result.decision_curves, []
    for threshold in _THRESHOLDS_SHOWN:
        at = curves[curves["threshold"] == threshold]
        columns.append(Column([f"{threshold:.0%}"], [f"{mean:z.3f}" for mean in at["mean"]]))
    means = curves.groupby("strategy", sort=False)["mean"].mean()
    columns.append(Column(["5% to 30%"], [f"{mean:z.3f}" for mean in means]))
    return ["Net benefit for each patient, by threshold", *table_lines([names], columns)]
