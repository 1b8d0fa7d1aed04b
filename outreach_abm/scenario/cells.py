"""What the text of one cell means: a number, yes or no, a date, or nothing."""

import math
import re
import unicodedata
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS

DateOrder = Literal["day_first", "month_first"]
type DecimalMark = Literal[".", ","]

# Missing among numbers, dates and yes/no, in any letter case.
NO_VALUE = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "."}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
# Missing even among words, because only software writes them this way.
NO_TEXT = frozenset({"", "NULL", "#N/A", "<NA>", "NaN", "\\N"})
YES_NO = dict.fromkeys(("yes", "y", "true", "t", "1"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "f", "0"), 0.0
)

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
# Word processors curl quotes and lengthen hyphens, and web pages leave unseen marks.
_TYPED = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013", "''\"\"--", "\u00ad\u200b\u200e\u200f\ufeff"
)
_CODE = re.compile(r"0\d+|\d{16,}|\+\d{8,}")

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: month
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?:(\d{4})(\d\d)(\d\d)|(\d\d?)([a-z]{3})(\d{4})"
    r"|(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}"
    r"(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}(\d{1,4}))"
    r"(?:(?:t|:|,? (?:at )?)(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?"
)
_CLOCK = re.compile(r"(\d{1,4}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d)?)?", re.ASCII)
_UTC = re.compile(r":\d\d(?:[.,]\d+)? ?(?:z|utc|\+00(?::?00)?)$", re.IGNORECASE)
# Days from 1900, as far as 2064.
_DAY_NUMBER = re.compile(r"[1-5]?\d{4}(?:[.,]\d+)?")
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)
_EPOCH_DAY = _EPOCH.toordinal()


def tidy(text: str) -> str:
    """The text with single spaces, and with one spelling of each accent, letter and apostrophe."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPED)
    return " ".join(text.split())


def name_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", tidy(name)).casefold()


def is_code(text: str) -> bool:
    """Whether reading these digits as a number would lose some, as in a ZIP code or a long ID."""
    return _CODE.fullmatch(text) is not None


def is_day_number(text: str) -> bool:
    return _DAY_NUMBER.fullmatch(text) is not None


def is_utc(text: str) -> bool:
    return _UTC.search(text) is not None


def read_number(text: str, mark: DecimalMark) -> float | None:
    """The finite number that the text spells with this decimal mark, if any."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text.isdecimal() or (mark == "." and text.replace(".", "", 1).isdecimal()):
        number = float(text)
    elif _NUMBER[mark].fullmatch(text):
        number = float(text.translate(_TO_PLAIN[mark]))
    else:
        return None
    return number if math.isfinite(number) else None


class DateReadings(NamedTuple):
    """Milliseconds from 1970 under each order, None where that order gives no date."""

    day_first: int | None
    month_first: int | None
    short_year: bool = False


NO_DATE = DateReadings(None, None)


def read_date(text: str) -> DateReadings:
    """Every reading of a date with an optional time.

    The time is the wall clock as written: a time zone after it changes nothing.
    """
    if _ISO.fullmatch(text):  # The commonest form, at several times the speed.
        try:
            since_ms = (datetime.fromisoformat(text) - _EPOCH) // _MILLISECOND
        except ValueError:
            return NO_DATE
        return DateReadings(since_ms, since_ms)
    match = _DATE.fullmatch(tidy(text).lower())
    if match is None:
        return NO_DATE
    *parts, hour, minute, second, half = match.groups()
    first, middle, last = filter(None, parts)
    clock_ms = _clock_ms(int(hour), int(minute or 0), second or "0", half) if hour else 0
    if len(first) == 4 and first.isdigit():
        moment_ms = _moment_ms(first, middle, last, clock_ms)
        return DateReadings(moment_ms, moment_ms)
    if len(last) != 4:
        orders = ((first, middle), (middle, first), (middle, last))
        fits = len(last) == 2 and any(_moment_ms("2000", *order, 0) for order in orders)
        return DateReadings(None, None, short_year=fits)
    day_first = _moment_ms(last, middle, first, clock_ms)
    month_first = _moment_ms(last, first, middle, clock_ms)
    if first.isalpha():
        return DateReadings(month_first, month_first)
    return DateReadings(day_first, day_first if middle.isalpha() else month_first)


def read_clock(text: str) -> int | None:
    """Milliseconds in a time such as 9:05 or 2:05:30 PM, or a length such as 26:00:00."""
    match = _CLOCK.fullmatch(tidy(text).lower())
    if match is None:
        return None
    days, hour = (0, int(match[1])) if match[4] else divmod(int(match[1]), 24)
    clock_ms = _clock_ms(hour, int(match[2]), match[3] or "0", match[4])
    return None if clock_ms is None else days * DAY_MS + clock_ms


def _clock_ms(hour: int, minute: int, second: str, half: str | None) -> int | None:
    seconds = float(second.replace(",", "."))
    if hour > (12 if half else 23) or minute > 59 or seconds >= 60:
        return None
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    return hour * HOUR_MS + minute * MINUTE_MS + round(seconds * SECOND_MS)


def _moment_ms(year: str, month: str, day: str, clock_ms: int | None) -> int | None:
    try:
        days = date(int(year), _MONTHS.get(month) or int(month), int(day)).toordinal()
    except ValueError:
        return None
    return None if clock_ms is None else (days - _EPOCH_DAY) * DAY_MS + clock_ms
