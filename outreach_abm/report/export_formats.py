"""Writers of CSV, Parquet and Excel. Each holds one chunk at a time, and returns its notices."""

import csv
import re
from collections.abc import Sequence
from itertools import chain, islice
from math import ceil, isfinite
from operator import itemgetter
from pathlib import Path
from typing import Any

from outreach_abm.store.stream import Chunk, Stream

SHEET_ROWS = 1_048_575  # Excel's limit, less the heading.
_CELL_CUT = -2  # What XlsxWriter returns for text of over 32,767 characters.
# A spreadsheet would run this text. A plain negative number is harmless.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)\s*[-=+@]")


def write_csv(stream: Stream, path: Path) -> list[str]:
    texts = [at for at, kind in enumerate(stream.columns.values()) if kind == "text"]
    names = list(stream.columns)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        heading, marked = _inert([names], range(len(names)))
        writer.writerows(heading)
        for chunk in stream.chunks():
            rows, changed = _inert(chunk, texts)
            writer.writerows(rows)
            marked |= changed
    if not marked:
        return []
    return [
        f"In {stream.name}, text that starts with =, +, - or @ has a ' before it, so that a "
        "spreadsheet will not run it. Excel and Parquet files keep such text as it is."
    ]


def _inert(chunk: Chunk, positions: Sequence[int]) -> tuple[Chunk, bool]:
    """The rows with a ' before each formula in those columns, and whether there was any."""
    texts = {text for at in positions for text in set(map(itemgetter(at), chunk))}
    safe = {text: f"'{text}" for text in texts if text and _FORMULA.match(text)}
    return (
        [[safe.get(cell, cell) for cell in row] for row in chunk] if safe else chunk,
        bool(safe),
    )


def write_parquet(stream: Stream, path: Path) -> list[str]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = {"whole": pa.int64(), "number": pa.float64(), "text": pa.string()}
    row = pa.struct([(name, types[kind]) for name, kind in stream.columns.items()])
    with path.open("wb") as file, ParquetWriter(file, pa.schema(row), compression="zstd") as writer:
        for chunk in stream.chunks():
            writer.write_batch(pa.RecordBatch.from_struct_array(pa.array(chunk, row)))
    return []


def write_excel(streams: Sequence[Stream], path: Path) -> list[str]:
    """A sheet for each table, or several for one that Excel has too few rows for."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "use_zip64": True, "tmpdir": str(path.parent)}
    book, notices = Workbook(path, options), []
    bold = book.add_format({"bold": True})
    for stream in streams:
        parts, cut = max(1, ceil(stream.rows / SHEET_ROWS)), 0
        rows = chain.from_iterable(stream.chunks())
        for part in range(1, parts + 1):
            sheet = book.add_worksheet(stream.name + (f" {part} of {parts}" if parts > 1 else ""))
            sheet.freeze_panes(1, 0)
            for at, name in enumerate(stream.columns):
                sheet.set_column(at, at, 24 if name == "metric" else max(12, len(name) + 2))
                sheet.write_string(0, at, name, bold)
            cut += _fill(sheet, islice(rows, SHEET_ROWS))
        if parts > 1:
            notices.append(
                f"A sheet holds {SHEET_ROWS:,} rows, so {stream.name} is split over {parts}. "
                "A total of one sheet is not the whole."
            )
        if cut:
            notices.append(
                f"In {stream.name}, text over Excel's 32,767 characters was cut short "
                f"({cut:,} of its cells). CSV and Parquet files keep all of it."
            )
    try:
        book.close()
    except FileCreateError as error:
        raise OSError(str(error)) from error
    return notices


def _fill(sheet: Any, rows: islice[Sequence[Any]]) -> int:
    """Write rows under the heading, and count the cells that were cut short."""
    # Never `sheet.write`, which turns text into formulas and links.
    write_text, write_number, cut = sheet.write_string, sheet.write_number, 0
    for line, row in enumerate(rows, 1):
        for at, cell in enumerate(row):
            if cell is None or cell == "":
                continue
            if isinstance(cell, str) or not isfinite(cell):
                cut += write_text(line, at, str(cell)) == _CELL_CUT
            else:
                write_number(line, at, cell)
    return cut
