"""Inserting columns of values, many rows to a statement."""

import sqlite3
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from outreach_abm.store.views import quote

# Every SQLite accepts this many values in a statement, and more gains nothing.
_VALUES_PER_STATEMENT = 999
_STATEMENTS_PER_BLOCK = 64


def insert_columns(
    connection: sqlite3.Connection, table: str, columns: Mapping[str, NDArray[Any]]
) -> None:
    """Append equally long columns to a table, in bounded memory. NaN and None become NULL."""
    width = len(columns)
    head = f"INSERT INTO {table} ({', '.join(map(quote, columns))}) VALUES "
    row = f"({', '.join('?' * width)})"
    rows_per_statement = max(1, _VALUES_PER_STATEMENT // width)
    stride = rows_per_statement * width
    block_rows = rows_per_statement * _STATEMENTS_PER_BLOCK
    length = len(next(iter(columns.values())))
    for start in range(0, length, block_rows):
        values: list[object] = [None] * (min(block_rows, length - start) * width)
        for position, column in enumerate(columns.values()):
            values[position::width] = column[start : start + block_rows].tolist()
        whole = len(values) - len(values) % stride
        if whole:
            connection.executemany(
                head + ", ".join([row] * rows_per_statement),
                (values[at : at + stride] for at in range(0, whole, stride)),
            )
        # The rest goes row by row: a statement of a new length would have to be compiled.
        connection.executemany(
            head + row, (values[at : at + width] for at in range(whole, len(values), width))
        )
