"""A call log, cut down to the times and outcomes that expressions on its columns give."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np

from outreach_abm.core.arrays import Column, Flags, Floats, Ints
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.units import DAY_MS, SECOND_MS
from outreach_abm.scenario import cells
from outreach_abm.scenario.binding import PATIENT, Binding, column_name, from_file
from outreach_abm.scenario.expressions import Expression, parse_expression
from outreach_abm.scenario.tables import Dates, Table, quote, read_table
from outreach_abm.scenario.usage import texts_compared
from outreach_abm.scenario.values import UNITS_MS

MAX_LENGTH_DAYS = 30
MAX_SPAN_DAYS = 36_525
_HEADING = re.compile(r"\w+( \w+)+|[\w ]+ \(\w+\)")  # Such as Talk Time, or Duration (s).
_SIX_DIGITS = ("%y%m%d", "%d%m%y", "%m%d%y")


@dataclass(frozen=True)
class CallLog:
    """The rows that pass `where`. A column that was not asked for is None; a gap is NaN."""

    rows_in_file: int
    size: int
    talk_ms: Floats | None
    wait_ms: Floats | None
    abandoned: Flags | None
    answered: Flags | None
    arrival_ms: Floats | None  # From 1970, by the wall clock.
    notices: tuple[str, ...]


def read_call_log(
    path: Path,
    written: Mapping[str, str | None],
    unit: str | None = None,
    date_format: str | None = None,
    origin: str | None = None,
) -> CallLog:
    """`written` has the text of talk, wait, abandoned, answered, arrival and where, or None."""
    given = {key: _parse(key, text) for key, text in written.items() if text is not None}
    if not path.exists():
        raise InputError(f"there is no call log {path}; check the path")
    if origin is not None and "arrival" not in given:
        raise InputError("is only for --arrival; give that too", Place("--origin"))
    names = [column_name(ref) for each in given.values() for ref in from_file(each, "number")]
    table = read_table(path, Place(), names)
    if not len(table):
        raise InputError(f"{path} has column names but no calls; add a row for each")
    log = _Log(table, unit, date_format)
    rows = log.select(given.get("where"))

    def flags(key: str) -> Flags | None:
        return log.compile(given[key], "number").holds(log.frame)[rows] if key in given else None

    def lengths(key: str) -> Floats | None:
        return log.lengths_ms(given[key], rows) if key in given else None

    found = CallLog(
        rows_in_file=len(table),
        size=len(rows),
        talk_ms=lengths("talk"),
        wait_ms=lengths("wait"),
        abandoned=flags("abandoned"),
        answered=flags("answered"),
        arrival_ms=log.moments_ms(given["arrival"], rows, origin) if "arrival" in given else None,
        notices=tuple(text for key in given for text in _doubts(table, key, given[key], rows)),
    )
    if date_format is not None and not log.used_date_format:
        problem = f"{quote(date_format)} fits no column that is named; write it like %d/%m/%y"
        raise InputError(problem, Place("--date-format"))
    return found


def _parse(key: str, text: str) -> Expression:
    place = Place(f"--{key}")
    try:
        expression = parse_expression(text, place, {})
    except InputError:
        if not _HEADING.fullmatch(text):
            raise
        expression = parse_expression(f"col({text!r})", place, {})
    if expression.draws or any(ref.name == "years_since" for ref in expression.references):
        raise expression.error("draws and years_since() are for rosters; use the log's columns")
    if PATIENT in expression.references:
        raise expression.error("patient is a reserved name; write col('patient')")
    if not expression.references:
        raise expression.error("no column is named; write a name without quotes, or col('A name')")
    return expression


def _doubts(table: Table, key: str, expression: Expression, rows: Ints) -> Iterator[str]:
    """What quietly makes a condition false: text that cells lack or only contain, and gaps."""
    for reference, texts in texts_compared(expression):
        if table.kind(name := column_name(reference)) == "text":
            known = {label.casefold() for label in table.categories(name).labels}
            for text in texts:
                if text.casefold() not in known:
                    yield f"--{key}: no row has {quote(text)} as its {name}."
                near = sorted(each for each in known if text.casefold() in each)
                near = [each for each in near if each not in map(str.casefold, texts)]
                if text and near:
                    yield f"--{key}: {name} {quote(near[0])} does not count as {quote(text)}."
    if key == "arrival":
        for reference in from_file(expression, "number"):
            yield from table.utc_notices(column_name(reference))
    if key in ("abandoned", "answered"):
        for reference, use in from_file(expression, "number").items():
            name = column_name(reference)
            if use != "missing" and (gaps := table.missing(name)[rows].sum()):
                yield f"--{key}: {name} is empty in {gaps:,} rows; --where can leave them out."


class _Log(Binding):
    """Used as numbers, clock times and dates count in the log's unit, so that they add up."""

    def __init__(self, table: Table, unit: str | None, date_format: str | None) -> None:
        super().__init__(table)
        if unit is not None and unit.lower() not in UNITS_MS:
            fix = suggest(unit, ["s", "min", "h", "ms"])
            raise InputError(f"{quote(unit)} is not a unit; {fix}", Place("--unit"))
        self._has_unit = unit is not None
        self._unit_ms = float(UNITS_MS[unit.lower()] if unit else SECOND_MS)
        self._date_format = date_format
        self.used_date_format = False
        self._short_dates: set[str] = set()  # Columns like 990101 that stand for a date.

    def lengths_ms(self, expression: Expression, rows: Ints) -> Floats:
        for name in self._names(expression):
            if self._kind(name) == "clock":
                self._check_length(name)
        length_ms = self._times_ms(expression, rows)
        wrong = (length_ms < 0) | (length_ms > MAX_LENGTH_DAYS * DAY_MS)
        if wrong.any():
            at = int(wrong.argmax())
            raise InputError(
                f"{expression.place} is {length_ms[at] / SECOND_MS:,.6g} s here, not from 0 to "
                f"{MAX_LENGTH_DAYS} days; correct it, or leave such rows out with --where",
                self._place(expression, rows[at]),
            )
        return length_ms

    def moments_ms(self, arrival: Expression, rows: Ints, origin: str | None) -> Floats:
        names = self._names(arrival)
        if origin is None and "date" not in map(self._kind, names):
            short = [name for name in names if self._mostly(name, _is_six_digits)]
            self._short_dates.update(short[:1])
        dated = "date" in map(self._kind, names)
        if dated and origin is not None:
            raise InputError("the arrivals have dates already; leave it out", Place("--origin"))
        if not dated and origin is None:
            for name in filter(self.table.has_day_numbers, names):
                self.table.dates(name)  # Its error says how to restore them.
            raise arrival.error(
                "there is no date; name one, as in date + time, with --date-format if it is "
                "spelled unusually. For times counted from some day, give it as --origin"
            )
        # A condition may have read the same column as plain numbers.
        self._read.clear()
        moments_ms = self._times_ms(arrival, rows) + (_origin_ms(origin) if origin else 0)
        self._short_dates.clear()
        if np.isnan(moments_ms).all():
            raise arrival.error("no row has a value; name another column")
        middle_ms = np.nanmedian(moments_ms)
        far = ~(np.abs(moments_ms - middle_ms) <= MAX_SPAN_DAYS * DAY_MS / 2)
        far = (far | (moments_ms < -3e12) | (moments_ms > 2e13)) & ~np.isnan(moments_ms)
        if far.any():
            problem = "this arrival is decades from the others or from today; correct it or --unit"
            raise InputError(problem, self._place(arrival, rows[far.argmax()]))
        return moments_ms

    def column(self, name: str, use: str) -> Column | Dates:
        if use == "date" or (use in ("number", "compared") and self._kind(name) == "date"):
            dates = self._dates(name)
            if use != "number":
                return dates
            return np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / self._unit_ms)
        if use in ("number", "compared") and self._kind(name) == "clock":
            column = self.table.verbatim(name)
            times_ms = [cells.read_clock(label) for label in column.labels]
            self.table.refuse_gaps(name, times_ms, "is not a time; write it like 14:05:30")
            return np.array(times_ms, np.float64)[column.codes] / self._unit_ms
        return super().column(name, use)

    def _names(self, expression: Expression) -> list[str]:
        """The columns that it uses as numbers."""
        wanted = from_file(expression, "number")
        for reference in wanted:
            self.table.require(column_name(reference), expression.place)
        return [column_name(ref) for ref, use in wanted.items() if use == "number"]

    def _place(self, expression: Expression, row: int) -> Place:
        return self.table.place(int(row), column_name(expression.references[0]))

    def _times_ms(self, expression: Expression, rows: Ints) -> Floats:
        values = self.compile(expression, "number").numbers(self.frame)[rows]
        for name in self._names(expression):
            if not self._has_unit and self._kind(name) == "number":
                raise expression.error(f"{name} has no unit; add --unit s, min, h or ms")
        with np.errstate(over="ignore"):
            return np.round(values * self._unit_ms)

    def _check_length(self, name: str) -> None:
        """Only a workbook is sure to mean hours by 3:09."""
        if not self.table.is_workbook:
            labels = self.table.verbatim(name).labels
            clear = [None if label.count(":") == 1 else label for label in labels]
            problem = "could be in hours or in minutes; write it like 0:03:09, or as a number"
            self.table.refuse_gaps(name, clear, problem)

    def _mostly(self, name: str, test: Callable[[str], bool]) -> bool:
        labels = self.table.verbatim(name).labels[:50]
        tests = [test(label) for label in labels if label.lower() not in cells.NO_VALUE]
        return 2 * sum(tests) > len(tests)

    def _fits_format(self, name: str) -> bool:
        pattern = self._date_format
        return pattern is not None and self._mostly(name, lambda text: bool(_date(text, pattern)))

    def _kind(self, name: str) -> Literal["date", "clock", "number"]:
        if name in self._short_dates or self._fits_format(name):
            return "date"
        if self._mostly(name, lambda text: cells.read_clock(text) is not None):
            return "clock"
        is_date = self._mostly(name, lambda text: cells.read_date(text) != cells.NO_DATE)
        return "date" if is_date else "number"

    def _dates(self, name: str) -> Dates:
        column = self.table.verbatim(name)
        if self._date_format is not None and self._fits_format(name):
            patterns: tuple[str, ...] = (self._date_format,)
            self.used_date_format = True
        elif self._mostly(name, _is_six_digits):
            patterns = _SIX_DIGITS
        else:
            try:
                return self.table.dates(name)
            except InputError as error:
                fix = "give its spelling, as in --date-format '%d/%m/%y %H:%M', or correct it"
                raise InputError(
                    f"{error.problem.rpartition('; ')[0]}; {fix}", error.place
                ) from None
        readings = {each: [_date(label, each) for label in column.labels] for each in patterns}
        best = min(patterns, key=lambda each: readings[each].count(None))
        dates = readings[best]
        self.table.refuse_gaps(name, dates, f"is not a date like {best}; correct it")
        for other, rival in readings.items():
            if rival != dates and rival.count(None) == dates.count(None):
                same = [a if a == b else None for a, b in zip(dates, rival, strict=True)]
                problem = f"could be {best} or {other}; give the right one as --date-format"
                self.table.refuse_gaps(name, same, problem)
        return np.array(dates, "datetime64[ms]")[column.codes]


def _is_six_digits(text: str) -> bool:
    return any(_date(text, pattern) for pattern in _SIX_DIGITS)


def _date(text: str, pattern: str) -> datetime | None:
    if re.fullmatch("(%[ymd]){3}", pattern):
        # A spreadsheet drops the zero of 050131, and strptime would take 153 for a date.
        if not re.fullmatch("[0-9]{5,6}", text):
            return None
        text = text.zfill(6)
    try:
        return datetime.strptime(text, pattern).replace(tzinfo=None)
    except ValueError, re.error:
        return None


def _origin_ms(origin: str) -> int:
    reading = cells.read_date(origin)
    if reading.day_first is None or reading.day_first != reading.month_first:
        raise InputError(f"{quote(origin)} is not a date like 2027-01-04", Place("--origin"))
    return reading.day_first
