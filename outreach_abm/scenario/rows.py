"""Which rows under a table's header are data, and not totals, notes or ruled lines."""

import re
from collections.abc import Iterator

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.sheets import Row, Sheet, is_blank

_TOTAL = re.compile(r"(grand |sub-?)?totals?\b(:.*|\W*)", re.IGNORECASE)
# How a database client or a pasted code block ends a table.
_SIGN_OFF = re.compile(r"```|\(?[\d,]+ rows?( affected| selected)?[.)]?")
_PROSE = re.compile(r"\W*[^\W\d](.*:|\S*\s+\S+\s+\S)")


def data_rows(sheet: Sheet, file: str) -> Iterator[Row]:
    """The rows that hold data, each as wide as the header."""
    header_line, header = sheet.header
    named = max(at for at, name in enumerate(header) if name.strip()) + 1
    # A separator may end the header alone, or every row but the header. It may not end only
    # some rows: those have had their cells shifted.
    widths = [len(row) for _, row in sheet.head if len(row) >= named]
    width = len(header) if len(header) in widths or not widths else widths[0]
    spills = width > len(header)
    for line, row in _without_footer(sheet, named):
        if len(row) != width or (spills and not is_blank(row[named:])):
            count = "1 cell" if len(row) == 1 else f"{len(row)} cells"
            raise InputError(
                f"this row has {count}, but the header on line {header_line} has {len(header)}; "
                f"complete or delete it, or put quotes around a cell with {sheet.separator!r}",
                Place(file, line),
            )
        yield line, row


def _without_footer(sheet: Sheet, named: int) -> Iterator[Row]:
    """What looks like a total or a note is held back, and is data only if more data follows."""
    header = sheet.header[1]
    held: list[Row] = []
    values: set[str] = set()  # Such as "Total" beside "Partial", in a column of operations.
    is_apart = False
    for line, row in sheet.rows():
        if line <= sheet.header_end or row == header:
            continue
        if not (row and row[0][:1].isdigit() and len(row) >= named):
            if is_blank(row):
                is_apart = True
                continue
            filled = filter(None, map(str.strip, row))
            first, is_alone = next(filled), named > 1 and next(filled, None) is None
            if row[0].startswith("#") and (len(row) < named or (is_alone and first[1:2] == " ")):
                continue
            is_total = _TOTAL.fullmatch(first) and first not in values
            if is_total and first[0] in "sS":
                continue
            is_note = is_alone and (
                _SIGN_OFF.fullmatch(first) or (is_apart and _PROSE.match(first))
            )
            if is_total or is_note:
                held.append((line, row))
                continue
        if held:
            values.update(next(filter(None, map(str.strip, each))) for _, each in held)
            yield from held
            held.clear()
        is_apart = False
        yield line, row
