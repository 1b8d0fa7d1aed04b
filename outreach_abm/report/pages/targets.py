"""Staffing targets, as the pages of `staff` and `rota` show them."""

from collections.abc import Mapping, Sequence
from typing import Any

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.charts import Axis, Figure, add_rule, exactly, plain_chart
from outreach_abm.report.measures import measure_named
from outreach_abm.report.numbers import Numbers
from outreach_abm.report.pages.words import axis_of, noun, unit_after
from outreach_abm.studies.staff.targets import Target
from outreach_abm.studies.staff.verdict import in_words, is_overload

STATUS = {"met": "met", "unmet": "missed", "close": "too close to call"}
_SIGNS = {">=": "at least", "<=": "at most", ">": "above", "<": "below"}


def target_of(text: str) -> Target:
    """The reverse of `str(target)`, which holds for the limits on overload too."""
    metric, sign, limit = text.rsplit(" ", 2)
    percent = limit.endswith("%")
    return Target(metric, sign, float(limit.removesuffix("%")) / (100 if percent else 1), percent)


def goal(target: Target) -> str:
    """Such as "service level on human at least 80%"."""
    if is_overload(target):
        return in_words(target)
    limit = f"{100 * target.limit:.12g}%" if target.is_share else f"{target.limit:,.12g}"
    return f"{noun(target.metric)} {_SIGNS[target.sign]} {limit}{unit_after(target.metric)}"


def estimate_in(check: Mapping[str, Any]) -> Estimate:
    return Estimate(mean=check["mean"], low=check["low"], high=check["high"])


def numbers_for(target: Target, checks: Sequence[Mapping[str, Any]]) -> Numbers:
    """With enough digits that a near miss does not round to the limit."""
    means = [estimate_in(check) for check in checks]
    misses = [exactly(each["mean"] - target.limit) for each in means if each["mean"] is not None]
    return Numbers(target.is_share, means, misses)


def check_cell(check: Mapping[str, Any], numbers: Numbers) -> str:
    if is_overload(target_of(check["target"])):
        return STATUS[check["status"]]
    if check["no_work"]:
        return "no work"
    value, margin = numbers.mean(estimate_in(check))
    return f"{value}\n{margin}, {STATUS[check['status']]}"


def target_chart(along: Axis, target: Target) -> Figure:
    """An empty chart of the target's metric, with a line at its limit."""
    chart = plain_chart(along, axis_of(measure_named(target.metric, (), ())))
    add_rule(chart, "y", target.limit * (100 if target.is_share else 1), "Target")
    return chart
