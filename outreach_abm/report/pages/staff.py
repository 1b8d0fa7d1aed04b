"""The page of a `staff` search."""

from collections.abc import Iterator, Mapping
from typing import Any

from outreach_abm.report.charts import Axis, add_points, exactly, scaled, styles_for
from outreach_abm.report.measures import measure_named
from outreach_abm.report.numbers import UNDEFINED, Numbers
from outreach_abm.report.page import Block, Chart, Finding, Section, Table, Tile
from outreach_abm.report.pages.assumptions import assumptions_section
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.equity import equity_section, for_whom
from outreach_abm.report.pages.operations import Operations
from outreach_abm.report.pages.run import MOST_DRAWN
from outreach_abm.report.pages.targets import (
    check_cell,
    estimate_in,
    goal,
    numbers_for,
    target_chart,
    target_of,
)
from outreach_abm.report.pages.words import (
    flag_sentences,
    label,
    listed,
    noun,
    unit_after,
    warnings_of,
)
from outreach_abm.report.staffing import ALSO_SHOWN, headline, is_idle, points_of
from outreach_abm.store.stored_study import Runs, StoredStudy
from outreach_abm.studies.staff.verdict import is_overload

type Json = Mapping[str, Any]

_MOST_CHARTS = 6


def staff_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    summary = study.summary
    channel, answers = summary["channel"], summary["policies"]
    busy = {key: found for key, found in answers.items() if not is_idle(found, channel)}
    lead = summary["policy"]
    tables = [_table(key, found, channel) for key, found in busy.items()]
    key = "Figures are from replications that the search had not seen, ± half the 95% interval."
    sections = [Section("One fewer, and one more", [key, *tables])] if tables else []
    if charts := list(_charts(busy, _unit(answers[lead])))[:_MOST_CHARTS]:
        sections.append(Section("Every number that was tried", charts))

    points = {
        f"{point['staff']:,} {_unit(answers[lead])}": point for point in points_of(answers[lead])
    }
    runs = {name: _runs(study, lead, point) for name, point in points.items()}
    chosen = [name for name, point in points.items() if point["staff"] == summary["staff"]]
    compared = Compared(study, options=runs)
    compared.styles = styles_for([*chosen, *points])
    operations = Operations(study, runs, compared.means, compared.styles)
    shown = [*operations.over_time(), *equity_section(compared, list(runs))]
    shown += [*operations.queues(), *operations.from_logs()]
    under = f", under {lead}" * (len(answers) > 1)
    sections += [Section(each.title + under, each.blocks) for each in shown]
    finding = _finding(summary, [for_whom(compared, name) for name in chosen])
    variants = [
        (found["answer"] or found["nearest"])["variant"]
        for found in (answers[lead], *answers.values())
    ]
    return finding, [*sections, assumptions_section(study, list(dict.fromkeys(variants)))]


def _unit(found: Json) -> str:
    return "more staff" if found["added"] else "staff"


def _runs(study: StoredStudy, key: str, point: Json) -> Runs:
    policies = [each.policy for each in study.arms.values() if each.variant == point["variant"]]
    policy = max((each for each in policies if f"/{key}".endswith(f"/{each}")), key=len)
    first = point["first_replication"]
    return Runs(point["variant"], policy, range(first, first + point["replications"]))


def _finding(summary: Json, equity: list[str]) -> Finding:
    channel, answers, lead = summary["channel"], summary["policies"], summary["policy"]
    found, several = answers[lead], len(answers) > 1
    under = f" under {lead}" * several
    if found["staff"] is None:
        title = f"No number of staff on {channel} meets every target{under}."
    else:
        close = ", but it is too close to call" * found["too_close_to_call"]
        title = f"It takes {found['staff']:,} {_unit(found)} on {channel}{under}{close}."
    goals = [goal(target_of(text)) for text in summary["targets"]]
    shift = f" Those added work this shift: {found['added']}." if found["added"] else ""
    paragraphs = [f"The target{'s are' if goals[1:] else ' is'} {listed(goals, 99)}.{shift}"]
    paragraphs += [f"{key}: {headline(each, channel)}" for key, each in answers.items()]
    paragraphs += [" ".join(_neighbors(found, under)), *equity]
    flags = {
        f"{key} with {point['staff']:,} {_unit(each)}": point["flags"]
        for key, each in answers.items()
        for point in (each["answer"] or each["nearest"],)
    }
    texts = [f"{key}: {text}" for key, each in answers.items() for text in each["warnings"]]
    warnings = warnings_of([*flag_sentences(flags), *texts], summary["oracles"])
    return Finding(title, list(filter(None, paragraphs)), warnings, list(_tiles(found, channel)))


def _tiles(found: Json, channel: str) -> Iterator[Tile]:
    if found["staff"] is None:
        return
    yield Tile(
        f"{_unit(found).capitalize()} on {channel}",
        f"{found['staff']:,}",
        "the fewest that will do",
    )
    for check in _asked(found["answer"])[:1]:
        target = target_of(check["target"])
        value, margin = numbers_for(target, [check]).mean(estimate_in(check))
        yield Tile(label(target.metric), value + unit_after(target.metric), margin)
    if (cost := found["confirmed"]["cost"])["mean"]:
        value, margin = Numbers(False, [cost]).mean(cost)
        yield Tile("Total cost", value, f"{margin}, over the run")


def _asked(point: Json) -> list[Json]:
    """The targets that the user set, and that had any work."""
    checks = (each for each in point["targets"] if not is_overload(target_of(each["target"])))
    return [each for each in checks if each["mean"] is not None]


def _neighbors(found: Json, under: str) -> Iterator[str]:
    for name, how in (("one_fewer", "One fewer"), ("one_more", "One more")):
        if not (point := found[name]) or not (asked := _asked(point)):
            continue
        check = min(asked, key=lambda each: each["status"] == "met")
        target = target_of(check["target"])
        value = numbers_for(target, [check]).mean(estimate_in(check))[0] + unit_after(target.metric)
        text = f"{how}{under} would put {noun(target.metric)} at {value}"
        if (cost := point["differences"]["cost"])["mean"]:
            change = Numbers(False, [cost]).in_words(cost, "more", "less")
            text += f", and cost {change}"
        yield f"{text}."
        failed = (target_of(c["target"]) for c in point["targets"] if c["status"] == "unmet")
        if rules := [goal(each) for each in failed if is_overload(each)]:
            yield f"The team would be overloaded, and miss {listed(rules)}."


def _table(key: str, found: Json, channel: str) -> Table:
    points = points_of(found)
    rows: list[list[str]] = [["Targets"]]
    checks = [{check["target"]: check for check in point["targets"]} for point in points]
    for text in dict.fromkeys(text for own in checks for text in own):
        target, known = target_of(text), [own[text] for own in checks if text in own]
        if not is_overload(target) or any(check["status"] != "met" for check in known):
            numbers = numbers_for(target, known)
            cells = (check_cell(own[text], numbers) if text in own else "" for own in checks)
            rows.append([goal(target), *cells])
    rows.append(["Other figures"])
    asked = {target_of(text).metric for own in checks for text in own}
    for metric in (each for each in ALSO_SHOWN.format(channel).split() if each not in asked):
        means = [point["metrics"].get(metric, UNDEFINED) for point in points]
        if any(each["mean"] for each in means):
            numbers = Numbers(measure_named(metric, (), ()).is_share, means)
            name = noun(metric) + "," * bool(unit_after(metric)) + unit_after(metric)
            rows.append([name, *("\n".join(numbers.mean(each)) for each in means)])
    heading = [
        f"{point['staff']:,} {_unit(found)}" + "\nthe answer" * (point["staff"] == found["staff"])
        for point in points
    ]
    return Table(["", *heading], rows, range(1, len(points) + 1), caption=key)


def _charts(answers: Json, unit: str) -> Iterator[Block]:
    tried: dict[str, dict[str, dict[int, Json]]] = {}
    for key, found in list(answers.items())[:MOST_DRAWN]:
        # Fresh replications come last, and so replace the search's.
        for point in (*found["tried"], *points_of(found)):
            for check in _asked(point):
                tried.setdefault(check["target"], {}).setdefault(key, {})[point["staff"]] = check
    styles = styles_for(answers)
    for text, by_policy in tried.items():
        target = target_of(text)
        chart = target_chart(Axis(unit.capitalize(), "people"), target)
        numbers = [number for checks in by_policy.values() for number in checks]
        if max(numbers) - min(numbers) < 12:
            chart.layout["xaxis"]["dtick"] = 1
        for key, checks in by_policy.items():
            staff, scale = sorted(checks), 100 if target.is_share else 1
            means = [scaled(estimate_in(checks[number]), scale) for number in staff]
            add_points(chart, key, list(map(exactly, staff)), means, styles[key], joined=True)
        yield Chart(label(target.metric), chart)
