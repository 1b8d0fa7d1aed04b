"""The fewest staff, in 80 columns: the answer, then a row for one fewer and one more."""

from collections.abc import Iterator, Mapping
from math import floor, log10
from typing import Any

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.sentences import ORACLE_KEY, marked, saved_line
from outreach_abm.report.text import wrap
from outreach_abm.studies.staff.result import Answer, Staffing
from outreach_abm.studies.staff.targets import Target
from outreach_abm.studies.staff.verdict import Check, in_words

_UNDEFINED = Estimate(mean=None, low=None, high=None)
_STATUS = {"met": "met", "unmet": "missed", "close": "too close to call"}
ALSO_SHOWN = (
    "adherence responded {0}.wait_mean_min {0}.inbound.wait_mean_min {0}.inbound.abandoned "
    "{0}.utilization cost"
)
_MOST_GROUPS = 6


def staffing_lines(staffing: Staffing) -> list[str]:
    answers, scenario = staffing.answers, staffing.answers[0].arm.scenario
    added = answers[0].added
    how = f"to add to {staffing.channel} ({added})" if added else f"on {staffing.channel}"
    lines = wrap(f"{scenario.name}: the fewest staff {how} for")
    lines += [line for target in staffing.targets for line in wrap(str(target), 2, 2)]
    if len(answers) > 1:
        names = Column(["Policy"], [each.arm.key for each in answers], left=True)
        counts = ["none" if each.staff is None else f"{each.staff:,}" for each in answers]
        notes = ["too close to call" if each.too_close else "" for each in answers]
        lines += ["", *table_lines([names], [Column(["Staff"], counts), Column([""], notes, True)])]
    for answer in answers:
        name = marked(answer.arm.key, answer.arm.key in staffing.oracles)
        found = answer.to_dict()
        lines += ["", *wrap(f"{name}: {headline(found, staffing.channel)}")]
        if not is_idle(found, staffing.channel):
            lines += _tables(answer, staffing.channel)
        lines += _flags(answer)
    runs = sum(each.runs for each in answers)
    lines += ["", f"{runs:,} runs. Figures are from fresh replications, ± half a 95% interval."]
    if staffing.oracles:
        lines += wrap(ORACLE_KEY)
    if staffing.database is not None:
        lines.append(saved_line(staffing.study, staffing.database))
    return lines


def points_of(found: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The numbers of staff that were run afresh, fewest first, from an answer's JSON."""
    points = (found[name] for name in ("one_fewer", "answer", "one_more", "nearest"))
    return [{"metrics": found["confirmed"]} | point for point in points if point]


def is_idle(found: Mapping[str, Any], channel: str) -> bool:
    work = (f"{channel}.orders", f"{channel}.inbound.calls")
    means = (
        point["metrics"].get(m, _UNDEFINED)["mean"] for point in points_of(found) for m in work
    )
    return found["staff"] == 0 and not any(means)


def headline(found: Mapping[str, Any], channel: str) -> str:
    staff, too_close = found["staff"], found["too_close"]
    if is_idle(found, channel):
        return f"0 staff, as this policy gives {channel} no work."
    if staff is None:
        text = f"no number of staff meets every target. {found['why_none']}"
    else:
        count = found["answer"]["replications"]
        how = "on average in" if staff in too_close else "confirmed on"
        more = " more" if found["added"] else ""
        text = f"{staff:,}{more} staff, {how} {count:,} fresh replications."
    if too_close:
        numbers = " and ".join(f"{each:,}" for each in too_close)
        text += f" Too close to call: with {numbers} staff, a target is within the margin of error."
        met = [point["staff"] for point in points_of(found) if point["status"] == "met"]
        clear = [each for each in met if each not in too_close]
        text += f" {clear[0]:,} clearly meet every target." if clear else ""
        text += " A higher --max-replications may settle it."
    return text


def _tables(answer: Answer, channel: str) -> Iterator[str]:
    """A block for each target and then each other measure, with a row for each number of staff."""
    fresh = answer.finding.fresh
    lead = fresh[next(iter(fresh)) if answer.staff is None else answer.staff]
    blocks: list[tuple[str, list[tuple[str, ...]]]] = []
    for given in dict.fromkeys(check.given for check in lead.checks if not check.is_overload):
        checks = [check for check in lead.checks if check.given == given]
        shown = checks if len(checks) <= _MOST_GROUPS else sorted(checks, key=_slack)[:_MOST_GROUPS]
        blocks += [(str(check.target), list(_rows(answer, check.target, True))) for check in shown]
        if hidden := len(checks) - len(shown):
            blocks.append((f"({hidden} more groups do better; --json has them all)", []))
    for metric in ALSO_SHOWN.format(channel).split():
        is_zero = not any(each.get(metric, _UNDEFINED)["mean"] for each in answer.means.values())
        if not is_zero and metric not in lead.estimates:
            blocks.append((metric, list(_rows(answer, Target(metric, ">=", 0), False))))
    cells = list(zip(*(row for _, rows in blocks for row in rows), strict=True))
    change = "" if answer.staff is None else f"Change from {answer.staff:,}"
    headings = ("Added" if answer.added else "Staff", "Mean", change, "")
    columns = [Column([text], each, not text) for text, each in zip(headings, cells, strict=True)]
    widths = [column.width for column in columns]

    def line(row: tuple[str, ...]) -> str:
        numbers = "   ".join(
            text.rjust(width) for text, width in zip(row[:3], widths, strict=False)
        )
        return f"  {numbers}   {row[3]}".rstrip()

    yield from ("", line(headings))
    for title, rows in blocks:
        yield from wrap(title)
        yield from map(line, rows)
    counts = {staff: len(verdict.replications) for staff, verdict in fresh.items()}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{count:,} with {staff:,} staff" for staff, count in counts.items())
        yield from wrap(f"Replications: {listed}. Changes use those in common.")
    for staff, verdict in answer.finding.rejected.items():
        if staff in fresh and staff != answer.staff and fresh[staff].status != "unmet":
            count = len(verdict.replications)
            yield from wrap(f"{staff:,} staff missed a target on {count:,} other replications.")


def _slack(check: Check) -> tuple[bool, bool, float]:
    mean = check.estimate["mean"] or 0
    return check.passes, check.no_work, mean if check.target.wants_more else -mean


def _rows(answer: Answer, target: Target, is_asked: bool) -> Iterator[tuple[str, ...]]:
    fresh, scale = answer.finding.fresh, 100 if target.is_share else 1
    means = [answer.means[staff].get(target.metric, _UNDEFINED) for staff in fresh]
    changes = [answer.changes.get(staff, {}).get(target.metric, _UNDEFINED) for staff in fresh]
    values = [each["mean"] * scale for each in means if each["mean"] is not None]
    decimals = decimals_for(values)
    # A near miss must not round to the limit itself.
    if is_asked and (
        gap := min((abs(value - target.limit * scale) for value in values), default=0)
    ):
        decimals = min(max(decimals, -floor(log10(gap))), decimals + 2)
    mean_cells, change_cells = (estimate_cells(each, decimals, scale) for each in (means, changes))
    for staff, mean, change, paired in zip(fresh, mean_cells, change_cells, changes, strict=True):
        if target.is_share:
            mean, change = mean.replace(" ±", "% ±"), change.replace(" ±", " pts ±")
        sign = "+" if (paired["mean"] or 0) > 0 else ""
        check = next((each for each in fresh[staff].checks if each.target == target), None)
        status = ""
        if is_asked and check is not None:
            status = "no work" if check.no_work else _STATUS[check.status]
            if check.status == "close" and staff not in answer.too_close:
                status = "close"
            if check.passes and any(c.is_overload and not c.passes for c in fresh[staff].checks):
                status = "overloaded"
        change = "" if paired["mean"] is None else sign + change
        yield f"{staff:,}", mean.rstrip(), change.rstrip(), status


def _flags(answer: Answer) -> Iterator[str]:
    texts = list(answer.warnings)
    for staff, flags in answer.flags.items():
        with_staff = f"With {staff:,} {'more ' if answer.added else ''}staff"
        for flag in flags:
            count = f"in {flag['replications']} of {flag['of']} replications"
            text = f"{flag['channel']}: " * bool(flag["channel"]) + flag["message"]
            texts.append(f"{with_staff}, {count}, {text}")
        for check in answer.finding.fresh[staff].checks:
            if check.is_overload and not check.passes:
                texts.append(f"{with_staff}, {_overload(check)}; that counts as a miss")
            elif check.is_overload and check.status == "close" and staff in answer.too_close:
                texts.append(f"{with_staff}, {in_words(check.target)} is too close to call")
    for text in texts:
        yield from wrap(f"! {text}", hang=2)


def _overload(check: Check) -> str:
    name, mean = check.target.channel, check.estimate["mean"] or 0
    return {
        "backlog_growing": f"{name}'s backlog keeps growing",
        "overload": f"{name} gets {1 + mean:.1%} of the work that it can do",
        "expired_untried": f"up to {mean:.0%} of {name}'s orders expire untried",
    }[check.target.metric.rpartition(".")[2]]
