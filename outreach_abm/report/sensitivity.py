"""A sensitivity study in the terminal: a tornado and its break-even points, or indices."""

from collections.abc import Iterator, Mapping

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.sentences import ONE_REPLICATION, ORACLE_KEY, marked, saved_line
from outreach_abm.report.text import wrap
from outreach_abm.studies.sensitivity.ranges import DEFAULT_SPREAD, Assumption
from outreach_abm.studies.sensitivity.result import Change, Decision, Sensitivity

_BAR = 16
INDEX_KEYS = {
    "morris": "mu_star is the mean size of an assumption's effect, scaled to its whole range, and "
    "mu its mean with signs. A large sigma means a curve, or an effect that depends on the others.",
    "sobol": "first_order is the share of the variance that an assumption causes alone, and total "
    "adds what it causes with others. More --samples narrow the intervals.",
}


def sensitivity_lines(result: Sensitivity) -> list[str]:
    """The whole report. Effects are those on the policy that is best at the baseline."""
    lines = heading_lines(result)
    lines += ["", *(_tornado(result) if result.method == "tornado" else _indices(result))]
    if result.decisions:
        lines += ["", "Where the best policy changes, with the others as in the scenario"]
        lines += decision_lines(result)
    lines.append("")
    for flag in result.flags:
        where = f"at {flag['points']:,} of {flag['of']:,} points, such as {flag['at']}"
        lines += wrap(f"! {flag['policy']}, {where}: {flag['message']}", hang=2)
    if result.oracles:
        lines.append(ORACLE_KEY)
    if result.database is not None:
        lines.append(saved_line(result.study, result.database))
    return lines


def _named(result: Sensitivity, policy: str) -> str:
    return marked(policy, policy in result.oracles)


def heading_lines(result: Sensitivity) -> list[str]:
    goal, several = result.goal, len(result.baseline) > 1
    direction = f", {goal.better} is better" if several else ""
    lines = wrap(f"{result.name}: {goal.metric}{direction}; {result.runs:,} runs")
    if several and goal.assumed:
        lines.append("Higher is assumed to be better; if it is not, add --better lower.")
    if result.replications > 1:
        lines += wrap(
            f"Figures are means of {result.replications:,} replications ± half the 95% interval."
        )
    else:
        lines.append(ONE_REPLICATION)
    if defaults := [each.key for each in result.assumptions if each.is_default]:
        which = "Each range" if len(defaults) == len(result.assumptions) else ", ".join(defaults)
        lines += wrap(
            f"{which} is the scenario's value ±{DEFAULT_SPREAD:.0%}, which may be far from what "
            "you believe. State your own with --range KEY=LOW..HIGH."
        )
    estimates = list(result.baseline.values())
    cells = estimate_cells(estimates, decimals_for(each["mean"] for each in estimates))
    best = "best" if result.best_is_clear else "best, but not clearly"
    marks = [best if several and policy == result.best else "" for policy in result.baseline]
    names = Column([], [_named(result, policy) for policy in result.baseline], left=True)
    table = table_lines([names], [Column([], cells), Column([], marks, left=True)])
    return [*lines, "", "As the scenario stands", *table]


def _amount(assumption: Assumption, value: float, unit: bool = True) -> str:
    decimals = min(12, decimals_for([assumption.high - assumption.low]))
    text = f"{round(value, decimals) + 0:,.12g}"
    return f"{text} {assumption.unit}".strip() if unit else text


def span_of(assumption: Assumption) -> str:
    return f"{assumption.low:,.12g} to {assumption.high:,.12g} {assumption.unit}".strip()


def swing(ends: Mapping[str, Estimate]) -> float:
    changes = [0.0, *(each["mean"] or 0 for each in ends.values())]
    return max(changes) - min(changes)


def _tornado(result: Sensitivity) -> list[str]:
    effects = result.effects[result.best]
    ranked = sorted(result.assumptions, key=lambda each: -swing(effects[each.key]))
    changes = [change for each in ranked for change in effects[each.key].values()]
    largest = max(abs(change["mean"] or 0) for change in changes)
    cells = estimate_cells(changes, decimals_for([largest]), sign="+")
    values = [
        f"{end:,.12g} {each.unit}".strip() for each in ranked for end in (each.low, each.high)
    ]
    bars = [_bar((change["mean"] or 0) / (largest or 1)) for change in changes]
    rows = table_lines([Column([], values), Column([], cells), Column([], bars)], [])
    lines = wrap(f"Change in {result.goal.metric} under {result.best}, one assumption at a time")
    for index, each in enumerate(ranked):
        now = "" if each.base is None else f" (now {f'{each.base:,.12g} {each.unit}'.strip()})"
        lines += wrap(each.key + now, indent=2, hang=2)
        lines += [f"  {row}" for row in rows[2 * index : 2 * index + 2]]
    return lines


def _bar(share: float) -> str:
    bar = "#" * round(abs(share) * _BAR)
    left, right = (bar, "") if share < 0 else ("", bar)
    return f"{left:>{_BAR}}|{right:<{_BAR}}"


def _indices(result: Sensitivity) -> list[str]:
    effects = result.effects[result.best]
    leading = "mu_star" if result.method == "morris" else "total"
    ranked = sorted(result.assumptions, key=lambda each: -(effects[each.key][leading]["mean"] or 0))
    title = f"{result.method.title()} indices under {result.best}, from {result.samples:,} samples"
    largest = effects[ranked[0].key][leading]["mean"]
    if largest is None:
        return wrap(
            f"{title}: none, since the metric never varies, or is undefined at some points."
        )
    decimals = decimals_for([largest]) if result.method == "morris" else 2
    columns = [
        Column([name], estimate_cells([effects[each.key][name] for each in ranked], decimals))
        for name in effects[ranked[0].key]
    ]
    header, *rows = table_lines([Column([], list(map(span_of, ranked))), *columns], [])
    lines = [*wrap(title), f"  {header}"]
    for each, row in zip(ranked, rows, strict=True):
        lines += [*wrap(each.key, indent=2), f"  {row}"]
    return [*lines, "", *wrap(INDEX_KEYS[result.method])]


def decision_lines(result: Sensitivity) -> Iterator[str]:
    steady, close = [], []
    for each in result.assumptions:
        decision = result.decisions[each.key]
        if not decision["changes"] and decision["unclear"] == decision["tried"]:
            close.append(each.key)
        elif decision["changes"] or decision["unclear"] or decision["best_at_low"] != result.best:
            yield from wrap(f"{each.key}, {span_of(each)}", indent=2, hang=2)
            texts = [_change(each, change) for change in decision["changes"]]
            for text in texts or [_no_change(each, decision)]:
                yield from wrap(text, indent=4, hang=2)
        else:
            steady.append(each.key)
    if len(steady) == len(result.assumptions):
        yield from wrap(f"Nowhere: {result.best} is clearly best at every value tried.", indent=2)
    elif steady:
        text = f"{result.best} is clearly best at every value tried of {', '.join(steady)}."
        yield from wrap(text, indent=2, hang=2)
    if close:
        keys = "" if len(close) == len(result.assumptions) else f" of {', '.join(close)}"
        text = f"No policy is clearly best at any value tried{keys}."
        yield from wrap(f"{text} Unless they tie, more --replications will tell.", indent=2, hang=2)


def _change(assumption: Assumption, change: Change) -> str:
    low, high = (
        "open" if end is None else _amount(assumption, end, unit=False)
        for end in (change["low"], change["high"])
    )
    interval = f" (95%: {low} to {high})"
    if change["low"] is None and change["high"] is None:
        interval = " (could be anywhere)"
    elif change["low"] is None:
        interval = f" (95%: at most {high})"
    elif change["high"] is None:
        interval = f" (95%: at least {low})"
    test = (
        "confirmed on fresh replications" if change["confirmed"] else "not confirmed: may be luck"
    )
    value = _amount(assumption, change["value"])
    return f"{change['below']} gives way to {change['above']} at {value}{interval}; {test}."


def _no_change(assumption: Assumption, decision: Decision) -> str:
    unclear = decision["unclear"]
    if not unclear:
        return f"{decision['best_at_low']} is clearly best at every value tried."
    where = ", ".join(_amount(assumption, value) for value in unclear)
    return f"No change found, but no policy is clearly best at {where}."
