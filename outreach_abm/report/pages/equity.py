"""For whom an option works: a sentence for each grouping, and the section behind them."""

from collections.abc import Sequence

from scipy.special import stdtrit

from outreach_abm.analysis.equity import clear_sign, group_metric
from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.charts import Axis, add_rule, scaled
from outreach_abm.report.equity import GapTable, equity_measures, gap_tables
from outreach_abm.report.measures import Measure, measure_named
from outreach_abm.report.numbers import UNDEFINED
from outreach_abm.report.page import Block, Chart, Section, Table
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.words import axis_of, label, listed, noun, unit_after
from outreach_abm.report.row_charts import dot_chart

_MOST_GROUPS = 8
_MOST_SENTENCES = 4


def _measures(compared: Compared) -> list[Measure]:
    lead = compared.lead.metric.partition("[")[0]
    others = [each for each in compared.measures if each.metric != lead]
    first = measure_named(lead, compared.measures, compared.means)
    return equity_measures([first, *others], compared.calls)


def for_whom(compared: Compared, key: str) -> str:
    """The gaps under one option that stand out even among so many, and what it does to them."""
    gaps = {key: compared.gaps[key]}
    tables, _ = gap_tables(gaps, compared.means, _measures(compared), most_groups=10**6)
    if not tables:
        return ""
    if all(table.gaps[key]["gap"]["low"] is None for table in tables):
        return "One replication cannot tell a gap between groups from luck."
    opener = "Under" if compared.study.kind in ("run", "sweep") else "With"
    sentences: list[str] = []
    about_waits = False
    quiet = dict.fromkeys(table.by for table in tables)
    for table in sorted(tables, key=lambda each: each.measure.metric != compared.lead.metric):
        metric = table.measure.metric
        subject = label(metric) if sentences else f"{opener} {key}, {noun(metric)}"
        if text := _sentence(compared, table, key, subject, len(tables)):
            sentences.append(text)
            quiet.pop(table.by, None)
            about_waits |= _kind(metric) == "waits"
    if (more := len(sentences) - _MOST_SENTENCES) > 0:
        sentences[_MOST_SENTENCES:] = [f"Equity, below, has {more:,} more."]
    population = compared.study.scenario(compared.runs[key].variant).get("population") or {}
    if about_waits and population.get("joins"):
        sentences.append(
            "Every replication has the same roster, so part of a gap in waits may come from the "
            "days on which each group happened to join."
        )
    if quiet:
        kinds = dict.fromkeys(_kind(each.measure.metric) for each in tables if each.by in quiet)
        what, by = listed(list(kinds), joint="or"), listed(list(quiet), joint="or")
        opening = "No" if sentences else f"{opener} {key}, no"
        sentences.append(f"{opening} gap in {what} stands out by {by}.")
    return " ".join(sentences)


def _kind(metric: str) -> str:
    if metric.endswith(".wait_mean_min"):
        return "waits"
    return "reach" if metric == "never_reached" else noun(metric)


def _sentence(compared: Compared, table: GapTable, key: str, subject: str, among: int) -> str:
    gap, metric = table.gaps[key], table.measure.metric
    names = [group_metric(metric, table.by, each) for each in (table.group, table.reference)]
    count = len(compared.frame(key)[names].dropna())
    own, other = f"where {table.by} is {table.group}", f"where it is {table.reference}"
    moves = gap["verdict"] in ("widens", "narrows") and _stands_out(gap["change"], count, among)
    # More staff shorten every wait, so that they narrow the gaps too is no news.
    moves &= not (compared.study.kind == "staff" and gap["verdict"] == "narrows")
    effect = f"Against {gap['against']}, {key} {gap['verdict']}"
    if _stands_out(gap["gap"], count, among):
        size = table.numbers.in_words(gap["gap"], unit=unit_after(metric))
        return f"{subject} is {size} {own} than {other}." + f" {effect} that gap." * moves
    return f"{effect} the gap in {noun(metric)} between patients {own} and {other}." * moves


def _stands_out(found: Estimate, count: int, among: int) -> bool:
    """Whether its interval leaves out 0 after Bonferroni's correction for `among` gaps."""
    if not clear_sign(found):
        return False
    mean, high = found["mean"] or 0, found["high"] or 0
    wider = stdtrit(count - 1, 1 - 0.025 / among) / stdtrit(count - 1, 0.975)
    return bool(abs(mean) > (high - mean) * wider)


def equity_section(compared: Compared, keys: Sequence[str]) -> list[Section]:
    gaps = {key: compared.gaps[key] for key in keys}
    measures = _measures(compared)
    tables, notes = gap_tables(gaps, compared.means, measures, _MOST_GROUPS)
    if not tables:
        return []
    blocks: list[Block] = [
        "A gap is a group's figure less that of the largest group. About one interval in twenty "
        "leaves out 0 by chance alone, so the finding above names only the gaps that stand out "
        "after allowing for how many there are.",
        *(note.replace("--json", "the study's JSON") for note in notes),
    ]
    for measure in measures:
        if own := [each for each in tables if each.measure is measure]:
            blocks.append(_chart(compared, measure, own))
    for by in dict.fromkeys(table.by for table in tables):
        blocks.append(_table(by, [each for each in tables if each.by == by]))
    return [Section("Equity", blocks)]


def _chart(compared: Compared, measure: Measure, tables: Sequence[GapTable]) -> Chart:
    scale = tables[0].numbers.scale
    series = {
        key: [scaled(t.gaps[key]["gap"], scale) if key in t.gaps else UNDEFINED for t in tables]
        for key in dict.fromkeys(key for table in tables for key in table.gaps)
    }
    rows = [f"{each.by}: {each.group} less {each.reference}" for each in tables]
    unit = "percentage points" if measure.is_share else axis_of(measure).unit
    chart = dot_chart(Axis("Gap", unit), rows, series, compared.styles)
    add_rule(chart, "x", 0)
    chart.layout["xaxis"]["rangemode"] = "tozero"
    return Chart(f"Gaps in {noun(measure.metric)}", chart)


def _table(by: str, tables: Sequence[GapTable]) -> Table:
    baselines = {gap["against"] for each in tables for gap in each.gaps.values() if gap["verdict"]}
    rows: list[Sequence[str]] = []
    for table in tables:
        metric, numbers = table.measure.metric, table.numbers
        name = label(metric) + "," * bool(unit_after(metric)) + unit_after(metric)
        rows.append([f"{name}: {table.group} against {table.reference}"])
        for key, gap in table.gaps.items():
            levels = (numbers.mean(each)[0] for each in table.levels[key])
            verdict: str = gap["verdict"] or ""
            verdict += f"\nagainst {gap['against']}" if verdict and len(baselines) > 1 else ""
            rows.append([key, *levels, "\n".join(numbers.change(gap["gap"])), verdict])
    against = f"\nagainst {baselines.pop()}" if len(baselines) == 1 else ""
    heading = ["Option", "Group", "Largest group", "Gap", f"Effect on the gap{against}"]
    return Table(heading, rows, numeric=(1, 2, 3), caption=f"By {by}")
