"""Who works when, from a list of shifts or a rota file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Annotated

from pydantic import Field

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario import times, values
from outreach_abm.scenario.cells import tidy
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Items, Node, Section, items_of, quote
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.base import Settings, reads

MAX_STAFF = 100_000
MAX_ROTA_ROWS = 50_000


def _skills(node: Node, context: Context) -> frozenset[str]:
    written = ",".join(values.listed(values.text)(node, context))
    return frozenset(tidy(skill).casefold() for skill in re.split("[,;|]", written)) - {""}


class Shift(Settings):
    """One range of hours on some weekdays, for `staff` numbered workers or one with a `name`.

    `breaks` lie inside `hours`, from the same midnight. `from_` and `until` are inclusive, and are
    about the date on which the shift starts. `skills` are in lower case.
    """

    weekdays: f.Weekdays = times.EVERY_DAY
    hours: Annotated[times.Span, reads(times.hours)] = times.ALL_DAY
    staff: Annotated[int, reads(values.whole(0, MAX_STAFF))] = 1
    name: Annotated[str | None, reads(values.text)] = None
    skills: Annotated[frozenset[str], reads(_skills)] = frozenset()
    breaks: Annotated[tuple[times.Span, ...], reads(times.spans)] = ()
    from_: Annotated[date | None, reads(times.calendar_date)] = Field(None, alias="from")
    until: Annotated[date | None, reads(times.calendar_date)] = None


def _split(node: Node, context: Context) -> Iterator[Shift]:
    """A shift for each range of hours in one entry."""
    given = Shift.given(node)
    if "staff" not in given and "name" not in given:
        raise InputError('nobody works this shift; give "staff" or a "name"', node.place)
    ranges: tuple[times.Span, ...] = (times.ALL_DAY,)
    if "hours" in given:
        ranges = times.hours(given.pop("hours"), context, is_shift=True)
    shift = Shift.model_validate({**given, "place": node.place}, context=context)
    if shift.name is not None and shift.staff > 1:
        raise InputError(
            f"{quote(shift.name)} is one person, not {shift.staff}; remove the name or the staff",
            given["staff"].place,
        )
    if shift.from_ and shift.until and shift.until < shift.from_:
        raise InputError(
            f'{shift.until} is before "from", {shift.from_}; swap them', given["until"].place
        )
    inside = [
        sorted(
            (begin + offset, finish + offset)
            for begin, finish in shift.breaks
            for offset in (0, DAY_MS)
            if start <= begin + offset and finish + offset <= end
        )
        for start, end in ranges
    ]
    if sum(map(len, inside)) < len(shift.breaks):
        fix = 'move it, or write an afternoon like "13:00-13:30"'
        raise InputError(f"a break lies outside the shift's hours; {fix}", given["breaks"].place)
    for hours, breaks in zip(ranges, inside, strict=True):
        yield shift.model_copy(update={"hours": hours, "breaks": tuple(breaks)})


def _overlap(one: Shift, other: Shift) -> bool:
    """Whether, on some date, both shifts hold the same instant."""
    for lag in (-1, 0, 1):
        start, end = (time_ms + lag * DAY_MS for time_ms in other.hours)
        if start >= one.hours[1] or end <= one.hours[0]:
            continue
        first = max(
            (one.from_ or date.min).toordinal(), (other.from_ or date.min).toordinal() - lag
        )
        last = min((one.until or date.max).toordinal(), (other.until or date.max).toordinal() - lag)
        # Day 1 of the ordinals is a Monday.
        for day in range(first - 1, min(last, first + 6)):
            if day % 7 in one.weekdays and (day + lag) % 7 in other.weekdays:
                return True
    return False


def _people(shifts: Iterable[Shift]) -> tuple[Shift, ...]:
    """Spell each name one way, and refuse a person who is rostered twice at once."""
    by_name: dict[str, list[Shift]] = {}
    result = []
    for shift in shifts:
        if shift.name is not None and shift.staff:
            earlier = by_name.setdefault(" ".join(shift.name.casefold().split()), [])
            for other in earlier:
                if _overlap(other, shift):
                    raise InputError(
                        f"{quote(shift.name)} already works at this time ({other.place}); "
                        "change the hours, or give two people different names",
                        shift.place,
                    )
            if earlier:
                shift = shift.model_copy(update={"name": earlier[0].name})
            earlier.append(shift)
        result.append(shift)
    return tuple(result)


def read_shifts(node: Node, context: Context) -> tuple[Shift, ...]:
    return _people(shift for item in items_of(node) for shift in _split(item, context))


def read_rota(node: Node, context: Context) -> tuple[Shift, ...]:
    return read_shifts(Items(tuple(rota_rows(node, context)), node.place), context)


def rota_rows(
    node: Node, context: Context, numbers: Sequence[str] = (), max_rows: int = MAX_ROTA_ROWS
) -> list[Section]:
    """Each row of the table that `node` names, as a shift would be written in a scenario.

    Beside a shift's keys, the table may have columns that hold `numbers`.
    """
    from outreach_abm.scenario.rota_layout import EXPECTED, RotaLayout

    table = context.table(node, (*EXPECTED, *numbers))
    if not 0 < len(table) <= max_rows:
        raise InputError(
            f"the table has {len(table):,} rows; give it from 1 to {max_rows:,}", Place(table.file)
        )
    layout = RotaLayout(table, numbers)
    context.notices += [
        f"{table.file}: column {quote(name)} is not used." for name in layout.unused
    ]
    if not (rows := list(layout.shifts())):
        raise InputError('nobody works; give hours such as "09:00-17:00"', Place(table.file))
    return rows
