"""The one reader for users' tables: rosters, rotas, call logs."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from outreach_abm.core.arrays import Categories, Column, Flags, Floats
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario import cells
from outreach_abm.scenario.cells import DateOrder, DecimalMark
from outreach_abm.scenario.rows import data_rows
from outreach_abm.scenario.sheets import Sheet, holds_values, open_sheet

type Dates = NDArray[np.datetime64]
type Kind = Literal["number", "yes_no", "date", "text"]

MAX_ROWS = 5_000_000
# Few enough that a batch stays in the processor's cache.
_BATCH_ROWS = 256


def read_table(
    path: Path, place: Place, expect: Sequence[str] = (), *, date_order: DateOrder | None = None
) -> Table:
    """Read delimited text (gzipped or not) or a workbook. `place` is where the file is named.

    `expect` names the columns that will be asked for. They help to find the header, and only they
    are read at once: any other takes another pass over the file. They need not all exist.
    """
    sheet, digest = open_sheet(path, place, expect)
    return Table(str(path), place, sheet, digest, expect, date_order)


class Table:
    """Columns by name, in any letter case. A cell that cannot be read is an error with its line."""

    def __init__(
        self,
        file: str,
        place: Place,
        sheet: Sheet,
        digest: str,
        expect: Sequence[str],
        date_order: DateOrder | None,
    ) -> None:
        self.file = file
        self.digest = digest
        self.is_workbook = not sheet.separator
        self._named_at = place
        self._sheet = sheet
        self._date_order = date_order
        self._header = [cells.tidy(name) for name in sheet.header[1]]
        self.names = tuple(name for name in self._header if name)
        self._columns: dict[int, Categories] = {}
        self._kinds: dict[tuple[str, float], Kind] = {}
        self._load([at for name in expect or self.names for at in self._positions(name)])

    def __len__(self) -> int:
        return len(self._lines)

    def has(self, name: str) -> bool:
        return bool(self._positions(name))

    def require(self, name: str, place: Place) -> None:
        """Raise an error at `place` unless exactly one column has this name."""
        found = len(self._positions(name))
        line = self._sheet.header[0]
        if found > 1:
            problem = f'{self.file}:{line} has {found} columns named "{name}"; rename all but one'
            raise InputError(problem, place)
        if not found:
            fix = suggest(name, self.names)
            if fix.startswith("choose") and holds_values(self._header):
                # These "names" may be a patient's details.
                fix = f"line {line} looks like data, so add a row of column names above it"
            raise InputError(f'{self.file} has no column "{name}"; {fix}', place)

    def place(self, row: int, name: str) -> Place:
        """The file, line and column of a cell. Rows count from 0."""
        spelled = [self._header[at] for at in self._positions(name)]
        return Place(self.file, self._lines[row], spelled[0] if spelled else name)

    def verbatim(self, name: str) -> Categories:
        """The cells as they are written, without the spaces around them."""
        self.require(name, self._named_at)
        (at,) = self._positions(name)
        if at not in self._columns:
            self._load([at])
        return self._columns[at]

    def texts(self, name: str) -> list[str]:
        """Each cell's text, which is "" where it is empty."""
        return list(self.verbatim(name).texts())

    def categories(self, name: str) -> Categories:
        """Text in which spellings that differ only in case or spaces take the commonest one."""
        column = self.verbatim(name)
        values = [label for label in column.labels if not _is_missing(label)]
        gaps = cells.NO_VALUE
        if not values or any(label[0].isalpha() for label in values):
            gaps = frozenset()
        elif not all(map(_is_number, values)):  # As in None, 1-2, 3+.
            gaps -= {"none"}
        labels = [
            "" if label in cells.NO_TEXT or label.lower() in gaps else label
            for label in map(cells.tidy, column.labels)
        ]
        # "English." is a slip where "English" is there too; "Jr." alone is not.
        folded = {label.casefold() for label in labels} - {""}
        labels = [
            label[:-1] if label.endswith(".") and label[:-1].casefold() in folded else label
            for label in labels
        ]
        spellings: dict[str, str] = {}
        for code in np.argsort(-np.bincount(column.codes), kind="stable").tolist():
            spellings.setdefault(labels[code].casefold(), labels[code])
        return _relabel(column, [spellings[label.casefold()] for label in labels])

    def missing(self, name: str) -> Flags:
        """Which cells have no value, even in a column that cannot be read as numbers or dates."""
        column = self.verbatim(name)
        if self.kind(name, share=0.5) != "text":
            return np.array([_is_missing(label) for label in column.labels], bool)[column.codes]
        column = self.categories(name)
        return np.array([not label for label in column.labels], bool)[column.codes]

    def numbers(self, name: str) -> Floats:
        """Numbers, with NaN where missing. Yes and no are 1 and 0."""
        column = self.verbatim(name)
        if self.kind(name, share=0.5) == "yes_no":
            answers = [cells.YES_NO.get(label.lower()) for label in column.labels]
            self.refuse_gaps(name, answers, "is neither yes nor no; correct it or leave it empty")
            return np.array(answers, np.float64)[column.codes]
        point = [cells.read_number(label, ".") for label in column.labels]
        comma = point
        if _may_have_decimal_commas(column.labels, point):
            comma = [cells.read_number(label, ",") for label in column.labels]
        values = min(point, comma, key=lambda reading: reading.count(None))
        self.refuse_gaps(name, values, "is not a number; write a plain number or leave it empty")
        if point != comma and point.count(None) == comma.count(None):
            code = next(code for code, value in enumerate(point) if value != comma[code])
            values = point if self._decimal_mark(name, code) == "." else comma
        return np.array(values, np.float64)[column.codes]

    def dates(self, name: str, date_order: DateOrder | None = None) -> Dates:
        """Dates and times as datetime64[ms], with NaT where missing."""
        column = self.verbatim(name)
        readings = [cells.read_date(label) for label in column.labels]
        for code, reading in enumerate(readings):
            if reading.short_year:
                problem = "has a two-digit year, so its century is unknown; save years in full"
                raise self._bad_cell(name, code, problem)
        day_first = [reading.day_first for reading in readings]
        month_first = [reading.month_first for reading in readings]
        order = date_order or self._date_order
        if order:
            values = day_first if order == "day_first" else month_first
        else:
            values = min(month_first, day_first, key=lambda reading: reading.count(None))
        how = "" if day_first == month_first else "day" if values is day_first else "month"
        how = how and f" with the {how} first"
        problem = f"is not a date{how}; save it as one, like 2027-01-31"
        if self.has_day_numbers(name):
            problem = "is a spreadsheet's day number; format the column as dates, and save it again"
        self.refuse_gaps(name, values, problem)
        if not order and how and day_first.count(None) == month_first.count(None):
            code = next(code for code, value in enumerate(day_first) if value != month_first[code])
            by_option = self._named_at.file in ("", "--roster", "--rota")
            key = "--date-order" if by_option else "population.date_order"
            fix = f"set {key} to day_first or month_first, or write dates like 2027-01-31"
            raise self._bad_cell(name, code, f"could have the day or the month first; {fix}")
        return np.array(values, "datetime64[ms]")[column.codes]

    def has_day_numbers(self, name: str) -> bool:
        """Whether the cells look like dates that have lost their format in a spreadsheet."""
        labels = (label for label in self.verbatim(name).labels if not _is_missing(label))
        return all(map(cells.is_day_number, labels))

    def utc_notices(self, name: str) -> list[str]:
        """Clocks are taken as written, so those in UTC put work at the wrong hour of the day."""
        if not any(map(cells.is_utc, self.verbatim(name).labels[:2])):
            return []
        fix = "unless that is your time zone, export local times"
        return [f"{Path(self.file).name}: {name} is in UTC, and is taken as written; {fix}."]

    def column(self, name: str) -> Column | Dates:
        """Numbers or dates if every cell that has a value is one, or else text."""
        kind = self.kind(name)
        if kind == "date":
            return self.dates(name)
        if kind == "text" or any(map(cells.is_code, self.verbatim(name).labels)):
            return self.categories(name)
        return self.numbers(name)

    def kind(self, name: str, share: float = 1) -> Kind:
        """What at least this share of the values are. A column without any is numbers."""
        if (name, share) not in self._kinds:
            self._kinds[name, share], strays = self._kind(name, share)
            if not strays:
                self._kinds[name, 1] = self._kinds[name, share]
        return self._kinds[name, share]

    def _kind(self, name: str, share: float) -> tuple[Kind, bool]:
        """Also whether some values are of another kind."""
        column = self.verbatim(name)
        words = {label.lower() for label in column.labels} - {""}
        if words in ({"none"}, {"f"}, {"t"}) or {"f", "m"} <= words:
            return "text", False
        rows = zip(column.labels, np.bincount(column.codes).tolist(), strict=True)
        values = [(label, times) for label, times in rows if not _is_missing(label)]
        spare = (1 - share) * sum(times for _, times in values)
        best: Kind = "text"
        for kind, test in _TESTS.items():
            strays = 0
            for label, times in values:
                if not test(label) and (strays := strays + times) > spare:
                    break
            else:
                if not strays:
                    return kind, False
                best, spare = kind, strays - 1
        return best, best != "text"

    def _positions(self, name: str) -> list[int]:
        """The columns of this name, under the strictest comparison that finds any."""
        for key in (str, str.casefold, cells.name_key):
            wanted = key(cells.tidy(name))
            if found := [at for at, own in enumerate(self._header) if own and key(own) == wanted]:
                return found
        return []

    def _load(self, positions: list[int]) -> None:
        codes = {at: array("q") for at in positions}
        labels = {at: defaultdict[str, int](count().__next__) for at in codes}
        self._lines = array("q")
        rows = data_rows(self._sheet, self.file)
        while batch := list(islice(rows, _BATCH_ROWS)):
            self._lines.extend([line for line, _ in batch])
            if len(self._lines) > MAX_ROWS:
                problem = f"the table has over {MAX_ROWS:,} rows; keep only those that are needed"
                raise InputError(problem, Place(self.file))
            for at, code_of in labels.items():
                codes[at].extend([code_of[row[at].strip()] for _, row in batch])
        for at, code_of in labels.items():
            self._columns[at] = Categories(np.array(codes[at], np.int64), tuple(code_of))

    def _decimal_mark(self, name: str, code: int) -> DecimalMark:
        """Settle 1,234 or 1.234 by the separator, or by the numbers in other columns."""
        separator = self._sheet.separator
        label = self.verbatim(name).labels[code]
        if "." in label and separator == ",":
            return "."
        marks: set[DecimalMark] = set()
        for cell in (cell.strip() for _, row in self._sheet.head for cell in row):
            point, comma = cells.read_number(cell, "."), cells.read_number(cell, ",")
            if (point is None) != (comma is None):
                marks.add("," if point is None else ".")
        if len(marks) == 1:
            return marks.pop()
        if not marks and (separator == "," or ("." in label and separator != ";")):
            return "."
        fix = "save the column without thousands separators, or with another number of decimals"
        raise self._bad_cell(name, code, f"could have decimals or thousands; {fix}")

    def refuse_gaps(self, name: str, values: Sequence[object], problem: str) -> None:
        """Raise for the first label of `verbatim` that is not missing, yet has None in `values`."""
        for code, label in enumerate(self.verbatim(name).labels):
            if values[code] is None and not _is_missing(label):
                raise self._bad_cell(name, code, problem)

    def _bad_cell(self, name: str, code: int, problem: str) -> InputError:
        column = self.verbatim(name)
        row = int(np.argmax(column.codes == code))
        return InputError(f"{quote(column.labels[code])} {problem}", self.place(row, name))


def quote(cell: str) -> str:
    """A cell as a message shows it: short, and on one line."""
    shown = "".join(letter if letter.isprintable() else " " for letter in cell[:40])
    return f'"{shown}{"..." if len(cell) > 40 else ""}"'


def _is_missing(label: str) -> bool:
    return label.lower() in cells.NO_VALUE


def _is_number(label: str) -> bool:
    return cells.read_number(label, ".") is not None or cells.read_number(label, ",") is not None


def _may_have_decimal_commas(labels: Sequence[str], point: Sequence[float | None]) -> bool:
    """Not if a decimal point reads every value, and one of them can be read no other way."""
    if any(value is None and not _is_missing(labels[code]) for code, value in enumerate(point)):
        return True
    marked = (
        label for label in labels if ("," in label or "." in label) and not _is_missing(label)
    )
    readings = (cells.read_number(label, ",") is not None for label in marked)
    return next(readings, False) and all(readings)


def _is_date(label: str) -> bool:
    return cells.read_date(label) != cells.NO_DATE


def _is_yes_no(label: str) -> bool:
    return label.lower() in cells.YES_NO


_TESTS: dict[Kind, Callable[[str], bool]] = {
    "number": _is_number,
    "yes_no": _is_yes_no,
    "date": _is_date,
}


def _relabel(column: Categories, labels: list[str]) -> Categories:
    code_of = defaultdict[str, int](count().__next__)
    codes = np.array([code_of[label] for label in labels], np.int64)
    return Categories(codes[column.codes], tuple(code_of))
