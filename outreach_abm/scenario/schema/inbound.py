"""Callers who ring a channel."""

import math
from typing import Annotated

from pydantic import Field

from outreach_abm.core.errors import InputError
from outreach_abm.core.units import HOUR_MS
from outreach_abm.scenario import times, values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Items, Node, Scalar, Section
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.base import Settings, given_keys, reads

# Callers an hour, as `rates[weekday][hour]`.
Rates = tuple[tuple[float, ...], ...]

MAX_PER_HOUR = 1_000_000


def _rate(node: Node, context: Context) -> float:
    rate = values.amount(node, context)
    if rate > MAX_PER_HOUR:
        raise InputError(
            f"{rate:g} callers an hour is over the limit, {MAX_PER_HOUR:,}", node.place
        )
    return rate


def _hours(node: Scalar, context: Context) -> list[int]:
    if node.text.isdecimal():
        return [values.whole(0, 23)(node, context)]
    spans = times.hours(node, context) if "-" in node.text.replace("\u2013", "-") else None
    if spans is None:
        start_ms = times.time_of_day(node, context)
        spans = ((start_ms, start_ms + HOUR_MS),)
    if any(time_ms % HOUR_MS for span in spans for time_ms in span):
        raise InputError('rates change on the hour; write hours like "09:00-12:00"', node.place)
    return [hour for start, end in spans for hour in range(start // HOUR_MS, end // HOUR_MS)]


def _day(node: Node, context: Context) -> list[tuple[int, Node]]:
    """Each hour that has a rate. One past 23 falls on the next day."""
    if isinstance(node, Section):
        return [
            (hour, rate)
            for key, rate in node.entries.items()
            for hour in _hours(Scalar(key, rate.place), context)
        ]
    if isinstance(node, Scalar):
        return [(hour, node) for hour in range(24)]
    if len(node.items) != 24:
        raise InputError(
            f"the list has {len(node.items)} rates; give 24, one for each hour", node.place
        )
    return list(enumerate(node.items))


def _file(node: Node, context: Context) -> list[tuple[frozenset[int], Node]]:
    columns = ("weekday", "hour", "per_hour")
    table = context.table(node, columns)
    for name in columns:
        table.require(name, node.place)
    days, hours, rates = table.texts("weekday"), table.texts("hour"), table.numbers("per_hour")
    rows: list[tuple[frozenset[int], Node]] = []
    for row, rate in enumerate(rates.tolist()):
        weekdays = times.weekdays(Scalar(days[row], table.place(row, "weekday")), context)
        cell = Scalar("" if math.isnan(rate) else repr(rate), table.place(row, "per_hour"))
        _hours(Scalar(hours[row], table.place(row, "hour")), context)
        rows.append((weekdays, Section({hours[row]: cell}, cell.place)))
    return rows


def _rows(node: Node, context: Context) -> list[tuple[frozenset[int], Node]]:
    if isinstance(node, Section) and "file" in node.entries:
        return _file(given_keys(node, ["file"], ["file"])["file"], context)
    if isinstance(node, Section) and not any(key[:1].isdigit() for key in node.entries):
        return [
            (times.weekdays(Scalar(key, day.place), context), day)
            for key, day in node.entries.items()
        ]
    if isinstance(node, Items) and len(node.items) == 7:
        return [(frozenset({weekday}), day) for weekday, day in enumerate(node.items)]
    return [(times.EVERY_DAY, node)]


def _rates(node: Node, context: Context) -> Rates:
    week: dict[int, float] = {}
    for weekdays, day in _rows(node, context):
        for hour, cell in _day(day, context):
            rate = _rate(cell, context)
            for weekday in weekdays:
                slot = (weekday * 24 + hour) % (7 * 24)
                if slot in week:
                    raise InputError("an hour here already has a rate; keep one", cell.place)
                week[slot] = rate
    return tuple(tuple(week.get(day * 24 + hour, 0.0) for hour in range(24)) for day in range(7))


class Inbound(Settings):
    """Without `hours` the line is open while someone is on shift. Without `patience`, all wait."""

    per_hour: Annotated[Rates, reads(_rates)] = ((0.0,) * 24,) * 7
    hours: Annotated[tuple[times.Span, ...] | None, reads(times.hours)] = None
    patience_ms: f.OptionalDrawnDuration = Field(None, alias="patience")
    service_target_ms: Annotated[int | None, reads(values.duration)] = Field(
        None, alias="service_target"
    )
