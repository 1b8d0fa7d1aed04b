"""A text file or a workbook as rows of text, and where its header is."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.cells import name_key
from outreach_abm.scenario.encoding import encoding_of

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_BYTES = 2**30
HEAD_ROWS = 100

# A row's cells, after the line on which it starts.
type Row = tuple[int, list[str]]

_ZIP, _OLD_EXCEL, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_UNIT = re.compile(r"\s*(\(\D*\)|\[\D*\]|-)?\s*")
_VALUE = re.compile(r"\s*[+-]?\d[\d\s.,:/-]*")


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a worksheet, or text split at a separator."""

    rows: Callable[[], Iterator[Row]]  # From the top, at each call.
    separator: str  # Empty for a worksheet.
    header: Row
    header_end: int  # Its last line, which may be a row of units.
    head: list[Row]  # The first rows under the header.


def open_sheet(path: Path, place: Place, expect: Sequence[str]) -> tuple[Sheet, str]:
    """The reading that gives the best header, and the SHA-256 of the file."""
    data, digest = _read_bytes(path, place)
    readings = _worksheets if data.startswith((_ZIP, _OLD_EXCEL)) else _splittings
    wanted = {name_key(name) for name in expect}
    sheets = []
    for separator, rows, top in readings(data, str(path)):
        if top := [(line, cells) for line, cells in top if not is_blank(cells)]:
            at = _find_header([cells for _, cells in top], wanted)
            (line, header), head = top[at], top[at + 1 :]
            end = head.pop(0)[0] if head and _are_units(head[0][1]) else line
            sheets.append(Sheet(rows, separator, (line, header), end, head))
    if not sheets:
        raise InputError(f"{path} is empty; it needs a row of column names, then data", place)
    return max(sheets, key=lambda sheet: _fit(sheet, wanted)), digest


def is_blank(cells: list[str]) -> bool:
    """Whether a row is empty, or only a ruled line."""
    text = "".join(cells).strip()
    return not text or (("---" in text or "===" in text) and not text.strip("-=+|: "))


def holds_values(cells: list[str]) -> bool:
    """Whether a row has a number or a date, as data does and a header seldom does."""
    return any(_VALUE.fullmatch(cell) for cell in cells)


def _are_units(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(_UNIT.fullmatch, cells))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _matches(cells: list[str], wanted: set[str]) -> int:
    return len(wanted.intersection(map(name_key, cells)))


def _find_header(top: list[list[str]], wanted: set[str]) -> int:
    """The row with most of the wanted names, or else the first that is as full as the data."""
    usual = Counter(map(_filled, top[len(top) // 2 :])).most_common(1)[0][0]
    full = next(at for at, cells in enumerate(top) if _filled(cells) >= usual)
    candidates = [at for at, cells in enumerate(top) if at <= full or not holds_values(cells)]
    best = max(candidates, key=lambda at: (_matches(top[at], wanted), _filled(top[at])))
    if _matches(top[best], wanted):
        return best
    # A header may leave a column unnamed, and a title may be as full as sparse data.
    above = [at for at in candidates if at <= full and not holds_values(top[at])]
    return max(above, key=lambda at: _filled(top[at]), default=full)


def _fit(sheet: Sheet, wanted: set[str]) -> tuple[int, bool, bool, int]:
    header = sheet.header[1]
    even = sum(len(cells) == len(header) for _, cells in sheet.head)
    if not sheet.separator:  # Of worksheets that fit equally, the first is meant.
        return _matches(header, wanted), bool(even), _filled(header) > 1, 0
    is_split = len(header) > 1 and not holds_values(header)
    return _matches(header, wanted), is_split, 2 * even > len(sheet.head), len(header)


def _read_bytes(path: Path, place: Place) -> tuple[bytes, str]:
    try:
        _check_size(path.stat().st_size, str(path))
        if not path.is_file():
            raise InputError(f"{path} is not a file; name a CSV, TSV or Excel file", place)
        data = path.read_bytes()
        digest = sha256(data).hexdigest()
        if data.startswith(_GZIP):
            with gzip.open(io.BytesIO(data)) as packed:
                # Measured first, so that an oversized file is never held in memory.
                _check_size(packed.seek(MAX_BYTES + 1), str(path))
            data = gzip.decompress(data)
    except FileNotFoundError:
        fix = "paths are relative to the scenario file" if place.line else "check its name"
        raise InputError(f"there is no file {path}; {fix}", place) from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {reason}", place) from None
    return data, digest


def _check_size(size: int, file: str) -> None:
    if size > MAX_BYTES:
        problem = "the table is over 1 GB unpacked; save it without the columns that are not used"
        raise InputError(problem, Place(file))


type _Reading = tuple[str, Callable[[], Iterator[Row]], list[Row]]


def _splittings(data: bytes, file: str) -> Iterator[_Reading]:
    if (encoding := encoding_of(data)) is None:
        raise _not_text(Place(file))
    stated = re.match(r'"?sep=(.)"?\W*$', _lines(data, encoding).readline(80), re.IGNORECASE)
    for separator in stated[1].strip('"\r') or "," if stated else ",;\t|":
        rows = partial(_split, data, encoding, separator, file)
        top = list(islice(rows(strict=False), bool(stated), HEAD_ROWS))
        if top and "\0" in "".join(top[0][1]):
            raise _not_text(Place(file))
        yield separator, rows, top


def _not_text(place: Place) -> InputError:
    return InputError('this is not a table in a known encoding; save it as "CSV UTF-8"', place)


def _lines(data: bytes, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")


def _split(
    data: bytes, encoding: str, separator: str, file: str, strict: bool = True
) -> Iterator[Row]:
    lines = _lines(data, encoding)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except UnicodeError:
        raise _not_text(Place(file)) from None
    except csv.Error:
        if strict or (line == 1 and separator == ","):
            raise InputError(
                "a cell here has an unmatched quote, or is over 131,072 characters long; "
                'put the whole cell in quotes, and write a quote inside it as ""',
                Place(file, line),
            ) from None


def _worksheets(data: bytes, file: str) -> Iterator[_Reading]:
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetVisibleEnum,
    )

    try:
        if data.startswith(_ZIP):
            _check_size(sum(part.file_size for part in ZipFile(io.BytesIO(data)).filelist), file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                try:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                    rows = partial(_worksheet_rows, sheet, sorted(sheet.merged_cell_ranges))
                except MergedCellsNotSupported:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                    rows = partial(_worksheet_rows, sheet, [])
                yield "", rows, list(islice(rows(), HEAD_ROWS))
    except CalamineError, BadZipFile:
        problem = "this workbook is damaged or has a password; save it again as .xlsx or CSV"
        raise InputError(problem, Place(file)) from None


type _Corner = tuple[int, int]


def _worksheet_rows(
    sheet: CalamineSheet, merged: Sequence[tuple[_Corner, _Corner]]
) -> Iterator[Row]:
    """A merged cell's value stands in each cell that it covers. `merged` is in order of rows."""
    if sheet.start is None:
        return
    waiting, margin = deque(merged), sheet.start[1]
    covered: dict[int, tuple[int, str]] = {}  # For a column, until which row and by what.
    for row, values in enumerate(sheet.iter_rows()):
        cells = [cell if type(cell) is str else _cell_text(cell) for cell in values]
        while waiting and waiting[0][0][0] <= row:
            (_, left), (bottom, right) = waiting.popleft()
            left, right = left - margin, right - margin
            # One that runs across from the margin is a title or a note.
            if 0 < left < len(cells) or left == right == 0:
                columns = range(left, min(right + 1, len(cells)))
                covered |= dict.fromkeys(columns, (bottom, cells[left]))
        for column, (bottom, text) in covered.items():
            if row <= bottom:
                cells[column] = text
        yield row + 1, cells


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        text = f"{cell:.0f}" if cell.is_integer() else repr(cell)
        # A stored 1.234 has decimals, but the same in a text cell may have thousands.
        return f"{text}0" if text[-4:-3] == "." else text
    if isinstance(cell, time):
        cell = datetime.combine(datetime.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    return str(cell)
