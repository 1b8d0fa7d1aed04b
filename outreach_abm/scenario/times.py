"""Read weekdays, hours and dates."""

import re
from datetime import date

from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Node, items_of, quote, text_of, wrong
from outreach_abm.scenario.values import duration, some, text

# Milliseconds from a day's midnight. The end is past 24 h if the span crosses midnight.
Span = tuple[int, int]

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
EVERY_DAY = frozenset(range(7))
ALL_DAY: Span = (0, DAY_MS)

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {
    "daily": EVERY_DAY,
    "all": EVERY_DAY,
    "weekdays": frozenset(range(5)),
    "weekend": frozenset({5, 6}),
    "weekends": frozenset({5, 6}),
    "mwf": frozenset({0, 2, 4}),
    "tth": frozenset({1, 3}),
}
_TO = r" ?(?:[-\u2010-\u2015\u2212]|\bto\b) ?"
_CLOCK = r"([0-9]{1,2})(?:[:.]([0-9]{2})(?::([0-9]{2}))?)? ?(?:([ap])(?:\.?m\.?)?)?"
_DATE = r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})"


def _tidy(written: str) -> str:
    return " ".join(written.lower().split())


def _weekday(word: str, node: Node) -> int:
    word = word.rstrip(".")
    fitting = [number for number, name in enumerate(_DAYS) if name.startswith(word)]
    if len(fitting) == 1:
        return fitting[0]
    raise InputError(
        f'{quote(word)} is not a weekday; write names, as in "Mon-Fri" or "Mon, Wed"', node.place
    )


def weekdays(node: Node, context: Context) -> frozenset[int]:
    """0 is Monday. A range may pass the week's end, as Fri-Mon does."""
    days: set[int] = set()
    for written in some(text)(node, context):
        for part in re.split(r"[,;/|& ]+", re.sub(_TO, "-", _tidy(written))):
            if part in _DAY_GROUPS:
                days |= _DAY_GROUPS[part]
                continue
            left, dash, right = part.partition("-")
            first, last = _weekday(left, node), _weekday(right if dash else left, node)
            days.update((first + offset) % 7 for offset in range((last - first) % 7 + 1))
    return frozenset(days)


def _clock_ms(written: str) -> int | None:
    written = re.sub(r"^([0-9]{2})([0-9]{2})$", r"\1:\2", written.strip())
    match = re.fullmatch(_CLOCK, "12pm" if written in ("noon", "12 noon") else written)
    # A bare 5 could be morning or afternoon.
    if match is None or not (match[2] or match[4]):
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if match[4]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if match[4] == "p" else 0)
    total = hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS
    return total if minute < 60 and second < 60 and total <= DAY_MS else None


def time_of_day(node: Node, context: Context) -> int:
    expected = 'a time of day from "00:00" to "23:59"'
    time_ms = _clock_ms(_tidy(text_of(node, expected)))
    if time_ms is None or time_ms == DAY_MS:
        raise wrong(node, expected)
    return time_ms


def _may_mean_afternoon(written: list[str], start_ms: int, end_ms: int, is_shift: bool) -> bool:
    """Whether 9:00-5:00 or 1:00-5:00pm is on a 12-hour clock, and so not the shift it seems."""
    bare = [re.fullmatch(r"[1-9][:.][0-9]{2}", end.strip()) is not None for end in written]
    noon_ms = DAY_MS // 2
    # A table of rates may well hold 1:00-5:00, but few people work then.
    if is_shift and all(bare) and start_ms < min(end_ms, 6 * HOUR_MS):
        return True
    if bare[1] and end_ms < start_ms < min(end_ms + noon_ms, noon_ms + HOUR_MS):
        return True
    return bare[0] and "p" in written[1] and start_ms + noon_ms < end_ms


def spans(node: Node, context: Context, is_shift: bool = False) -> tuple[Span, ...]:
    """Ranges of hours, in order and not overlapping."""
    found: list[Span] = []
    for item in items_of(node):
        for part in re.split("[,;|]", _tidy(text_of(item, 'hours such as "09:00-17:00"'))):
            ends = [_clock_ms(end) for end in re.split(_TO, part)]
            if len(ends) != 2 or ends[0] is None or ends[1] is None or ends[0] == DAY_MS:
                raise wrong(item, 'hours such as "09:00-17:00"')
            if ends[0] == ends[1]:
                raise InputError(
                    f'{quote(part)} ends when it starts; for a whole day write "00:00-24:00"',
                    item.place,
                )
            if _may_mean_afternoon(re.split(_TO, part), ends[0], ends[1], is_shift):
                raise InputError(
                    f"{quote(part)} could mean morning or afternoon; "
                    'write it like "09:00-17:00" or "9am-5pm"',
                    item.place,
                )
            found.append((ends[0], ends[1] if ends[1] > ends[0] else ends[1] + DAY_MS))
    found.sort()
    following = [start for start, _ in found[1:]] + [start + DAY_MS for start, _ in found[:1]]
    if any(end > start for (_, end), start in zip(found, following, strict=True)):
        raise InputError("these hours overlap; join them into one range", node.place)
    return tuple(found)


def hours(node: Node, context: Context, is_shift: bool = False) -> tuple[Span, ...]:
    if not (found := spans(node, context, is_shift)):
        raise wrong(node, 'at least one range, such as "09:00-17:00"')
    return found


def _date(written: str, node: Node) -> date:
    try:
        if match := re.fullmatch(_DATE, written):
            day = date(*map(int, match.groups()))
            if 1900 <= day.year <= 2999:
                return day
    except ValueError:
        pass
    raise wrong(node, 'a date as year-month-day, such as "2027-01-04"')


def calendar_date(node: Node, context: Context) -> date:
    return _date(text_of(node, "a date"), node)


def moment(node: Node, context: Context) -> int:
    """Milliseconds from the run's start, given as a duration, a date, or a date and time."""
    written = _tidy(text_of(node, "a duration from the start, or a date and time"))
    match = re.fullmatch(r"([0-9]+[-/][0-9]+[-/][0-9]+)(?:[t ](.*))?", written)
    if match is None:
        return duration(node, context)
    time_ms = _clock_ms(match[2] or "00:00")
    if time_ms is None:
        raise wrong(node, 'a date and local time, such as "2027-01-04 09:00"')
    day = _date(match[1], node)
    if day < context.start:
        raise InputError(
            f"{day} is before the run starts on {context.start}; for an older order, "
            'write "at: 0 min" and give its age as "waited"',
            node.place,
        )
    return (day - context.start).days * DAY_MS + time_ms
