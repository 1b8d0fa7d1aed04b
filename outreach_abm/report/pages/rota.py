"""The page of a search for the cheapest rota."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from outreach_abm.core.errors import Place
from outreach_abm.core.units import MINUTE_MS
from outreach_abm.report.charts import Axis, add_points, exactly, styles_for
from outreach_abm.report.page import Block, Chart, Finding, Section, Table, Tile
from outreach_abm.report.pages.assumptions import assumptions_section
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.equity import equity_section, for_whom
from outreach_abm.report.pages.operations import Operations, week_chart
from outreach_abm.report.pages.targets import (
    STATUS,
    check_cell,
    goal,
    numbers_for,
    target_chart,
    target_of,
)
from outreach_abm.report.pages.words import label, listed, warnings_of
from outreach_abm.report.rota import cost_sentences
from outreach_abm.report.sentences import counted
from outreach_abm.scenario import times
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Scalar
from outreach_abm.store.stored_study import StoredStudy
from outreach_abm.studies.staff.verdict import is_overload

_MOST_CHARTS = 4
_DAY_MIN = 24 * 60


def rota_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    found = study.summary
    checks = [(target_of(check["target"]), check) for check in found["targets"]]
    rows = [
        [goal(target), check_cell(check, numbers_for(target, [check]))]
        for target, check in checks
        if not is_overload(target) or check["status"] != "met"
    ]
    count = counted(found["replications"], "replication")
    which = "The last rota tried" if found["staff"] is None else "The rota, run afresh"
    results = Table(["Target", "Result"], rows, [1], f"{which}, on {count}")
    search = Section("The search", [results, *list(_search(found))[:_MOST_CHARTS]])
    if found["staff"] is None:
        title = f"No rota that was tried for {found['channel']} meets every target."
        missed = [goal(target) for target, check in checks if check["status"] != "met"]
        finding = Finding(title, [f"The last one did not clearly meet {listed(missed)}."])
        return finding, [search, assumptions_section(study, study.variants[-1:])]

    [arm] = (each for each in study.arms.values() if each.variant == found["variant"])
    first = found["first_replication"]
    runs = arm._replace(replications=range(first, first + found["replications"]))
    name = "the rota"
    compared = Compared(study, options={name: runs})
    operations = Operations(study, compared.runs, compared.means, compared.styles)
    return _finding(study, for_whom(compared, name)), [
        Section("The rota", list(_shifts(found["rota"]))),
        search,
        *operations.over_time(),
        *equity_section(compared, [name]),
        *operations.queues(),
        assumptions_section(study, [arm.variant]),
    ]


def _finding(study: StoredStudy, equity: str) -> Finding:
    found = study.summary
    staff, hours = found["staff"], f"{found['staff_hours']:,.1f}"
    people = f"{staff:,} {'person' if staff == 1 else 'people'}"
    asked = [target_of(check["target"]) for check in found["targets"]]
    goals = listed([goal(each) for each in asked if not is_overload(each)], 8)
    verdict = f"On {counted(found['replications'], 'fresh replication')} under {found['policy']}, "
    if found["status"] == "met":
        verdict += f"it meets every target: {goals}."
    else:
        verdict += f"it meets the targets on average, but it is too close to call: {goals}."
    tiles = [Tile("People", f"{staff:,}"), Tile("Staff hours", hours, "over the run")]
    if found["cost_unit"] == "money":
        tiles.append(Tile("Cost of the rota", f"{found['cost']:,.0f}", "over the run"))
    return Finding(
        f"The cheapest rota found for {found['channel']} takes {people}.",
        list(filter(None, [verdict, " ".join(cost_sentences(found)), equity])),
        warnings_of(found["flags"], [found["policy"]] * _is_oracle(study)),
        tiles,
    )


def _is_oracle(study: StoredStudy) -> bool:
    return bool(study.query("SELECT 1 FROM runs WHERE study = ? AND oracle LIMIT 1", study.number))


def _shifts(rows: Sequence[Mapping[str, Any]]) -> Iterator[Block]:
    if not rows:
        yield "The targets are met with nobody on this channel."
        return
    names = list(dict.fromkeys(["weekdays", "hours", "staff", *(n for row in rows for n in row)]))
    cells = [[str(row.get(name, "")) for name in names] for row in rows]
    yield Table([name.capitalize() for name in names], cells, [2])
    if any(row.get("from") or row.get("until") for row in rows):
        return  # Such a rota has no one week.
    week = np.zeros(7 * _DAY_MIN)
    for row in rows:
        days, hours = (Scalar(str(row[name]), Place()) for name in ("weekdays", "hours"))
        for day in times.weekdays(days, Context()):
            for start_ms, end_ms in times.hours(hours, Context()):
                minutes = day * _DAY_MIN + np.arange(start_ms // MINUTE_MS, end_ms // MINUTE_MS)
                week[minutes % len(week)] += int(row["staff"])
    yield Chart(
        "People on shift, counting those on a break", week_chart(week.reshape(7, 24, 60).mean(2))
    )


def _search(found: Mapping[str, Any]) -> Iterator[Chart]:
    unit = "currency units" if found["cost_unit"] == "money" else "staff hours"
    styles = styles_for(STATUS)
    for target in (target_of(check["target"]) for check in found["targets"]):
        known = [each for each in found["tried"] if each.get(target.metric) is not None]
        if is_overload(target) or not known:
            continue
        chart, scale = (
            target_chart(Axis("Cost of the rota", unit), target),
            100 if target.is_share else 1,
        )
        for status, name in (("met", "Met all"), ("unmet", "Missed one"), ("close", "Close")):
            own = [each for each in known if each["status"] == status]
            costs = [exactly(each["rota_cost"]) for each in own]
            add_points(
                chart,
                name,
                costs,
                [exactly(scale * each[target.metric]) for each in own],
                styles[status],
            )
        yield Chart(f"{label(target.metric)}, for each rota tried", chart)
