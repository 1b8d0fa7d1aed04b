"""The page of a `sensitivity` study."""

from collections.abc import Iterator

from outreach_abm.analysis.equity import clear_sign
from outreach_abm.report.charts import Axis, add_rule, scaled
from outreach_abm.report.measures import measure_named
from outreach_abm.report.numbers import Numbers
from outreach_abm.report.page import Block, Chart, Finding, Section, Table, blocks_of
from outreach_abm.report.pages.assumptions import assumptions_section
from outreach_abm.report.pages.words import axis_of, label, listed, noun, warnings_of
from outreach_abm.report.row_charts import dot_chart
from outreach_abm.report.sensitivity import (
    INDEX_KEYS,
    decision_lines,
    heading_lines,
    span_of,
    swing,
)
from outreach_abm.report.sentences import counted
from outreach_abm.store.stored_study import StoredStudy
from outreach_abm.studies.direction import usual_direction
from outreach_abm.studies.sensitivity.goal import Goal
from outreach_abm.studies.sensitivity.ranges import Assumption
from outreach_abm.studies.sensitivity.result import Sensitivity

_MOST_DRAWN = 20
_DRAWN = {
    "tornado": {"low": "At its low end", "high": "At its high end"},
    "morris": {"mu_star": "Mean size of effect (mu_star)"},
    "sobol": {"total": "With others (total)", "first_order": "Alone (first_order)"},
}


def sensitivity_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    result = _restored(study)
    ranked = sorted(result.assumptions, key=lambda each: -_size(result, each))
    flags = [
        f"{flag['policy']}, at {flag['points']:,} of {flag['of']:,} points, such as {flag['at']}: "
        f"{flag['message']}"
        for flag in result.flags
    ]
    # What follows the terminal's title qualifies the figures.
    notes = [each for each in blocks_of(heading_lines(result))[1:] if isinstance(each, str)]
    finding = Finding(
        _headline(result, ranked),
        [*_paragraphs(result, ranked), " ".join(notes)],
        warnings_of(flags, result.oracles),
    )
    sections = [Section(f"What moves {noun(result.goal.metric)}", list(_effects(result, ranked)))]
    if result.decisions:
        sections.append(Section("Where the best policy changes", blocks_of(decision_lines(result))))
    numbers = Numbers(_is_share(result), result.baseline.values())
    rows = [[key, " ".join(numbers.mean(each))] for key, each in result.baseline.items()]
    table = Table(["Policy", label(result.goal.metric)], rows, [1])
    sections.append(Section("As the scenario stands", [table]))
    variants = dict.fromkeys(study.arms[key].variant for key in result.baseline)
    return finding, [*sections, assumptions_section(study, list(variants))]


def _restored(study: StoredStudy) -> Sensitivity:
    summary = study.summary
    assumed = study.arguments["better"] is None and usual_direction(summary["metric"]) is None
    same = ("method", "baseline", "best", "best_is_clear", "runs", "flags", "oracles")
    return Sensitivity(
        name=study.name,
        goal=Goal(summary["metric"], summary["better"], assumed, ()),
        assumptions=[Assumption(**each) for each in summary["assumptions"]],
        replications=len(study.metrics(study.arms[summary["best"]])),
        samples=summary.get("samples"),
        effects=summary.get("tornado") or summary["indices"],
        decisions=summary.get("break_even", {}),
        **{name: summary[name] for name in same},
    )


def _size(result: Sensitivity, assumption: Assumption) -> float:
    effects = result.effects[result.best][assumption.key]
    if result.method == "tornado":
        return swing(effects)
    return effects[next(iter(_DRAWN[result.method]))]["mean"] or 0


def _is_share(result: Sensitivity) -> bool:
    """Arithmetic on metrics is none, whatever it ends in."""
    metric = result.goal.metric
    is_plain = " " not in metric.partition("[")[0] and not set("*/+-") & set(metric)
    return is_plain and measure_named(metric, (), ()).is_share


def _headline(result: Sensitivity, ranked: list[Assumption]) -> str:
    what, effects = noun(result.goal.metric), result.effects[result.best]
    if turning := [
        key
        for key, each in result.decisions.items()
        if any(c["confirmed"] for c in each["changes"])
    ]:
        return f"The best policy depends on {listed(turning, 3)}."
    if (
        result.decisions
        and result.best_is_clear
        and not any(
            each["changes"] or each["unclear"] or each["best_at_low"] != result.best
            for each in result.decisions.values()
        )
    ):
        return f"{result.best} is best on {what} at every value tried."
    drawn = [effects[each.key][name] for each in ranked for name in _DRAWN[result.method]]
    if not any(clear_sign(each) or (each["mean"] and each["low"] is None) for each in drawn):
        return f"No assumption makes a clear difference to {what}."
    return f"Of {counted(len(ranked), 'assumption')}, {ranked[0].key} moves {what} most."


def _paragraphs(result: Sensitivity, ranked: list[Assumption]) -> Iterator[str]:
    base, top = result.baseline[result.best], ranked[0]
    effects = result.effects[result.best][top.key]
    numbers = Numbers(
        _is_share(result), [base], effects.values() if result.method == "tornado" else ()
    )
    what, level = noun(result.goal.metric), numbers.mean(base)[0]
    text = f"As the scenario stands, {what} is {level} under {result.best}"
    if len(result.baseline) > 1:
        text += ", the best" if result.best_is_clear else ", with no clear difference from the next"
    yield f"{text}."
    if result.method == "tornado" and all(each["mean"] is not None for each in effects.values()):
        low, high = (" ".join(numbers.change(effects[end])).strip() for end in ("low", "high"))
        yield (
            f"It moves most with {top.key}, over {span_of(top)}: "
            f"by {low} at the low end, and by {high} at the high end."
        )


def _effects(result: Sensitivity, ranked: list[Assumption]) -> Iterator[Block]:
    effects, is_sobol = result.effects[result.best], result.method == "sobol"
    is_share = is_sobol or _is_share(result)
    unit = (
        axis_of(measure_named(result.goal.metric, (), ())).unit
        if " " not in result.goal.metric
        else ""
    )
    axis = (
        Axis("Share of variance", "%")
        if is_sobol
        else Axis("Change", "percentage points" if is_share else unit)
    )
    drawn = ranked[:_MOST_DRAWN]
    series = {
        title: [scaled(effects[each.key][name], 100 if is_share else 1) for each in drawn]
        for name, title in _DRAWN[result.method].items()
    }
    chart = dot_chart(axis, [each.key for each in drawn], series)
    add_rule(chart, "x", 0)
    chart.layout["xaxis"]["rangemode"] = "tozero"
    yield INDEX_KEYS.get(
        result.method, "Each assumption moves alone, with the others as in the scenario."
    )
    yield Chart(f"Under {result.best}, with 95% intervals", chart)
    names = list(effects[ranked[0].key])
    sizes = [effects[ranked[0].key][name] for name in names]
    numbers = Numbers(is_share, sizes if is_sobol else [result.baseline[result.best]], sizes)
    form = numbers.mean if is_sobol else numbers.change
    rows = [
        [
            f"{each.key}\n{span_of(each)}",
            *("\n".join(form(effects[each.key][name])) for name in names),
        ]
        for each in ranked
    ]
    titles = [_DRAWN["tornado"].get(name, name) for name in names]
    yield Table(["Assumption", *titles], rows, range(1, 1 + len(names)))
