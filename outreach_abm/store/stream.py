"""A study's views, read in chunks, so that a log of any size takes the same memory."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.records import LOG_COLUMNS
from outreach_abm.store.database import LOCK_WAIT_S, require_ours
from outreach_abm.store.views import RUN_COLUMNS, quote

type Kind = Literal["whole", "number", "text"]
type Chunk = Sequence[Sequence[Any]]

CHUNK_ROWS = 20_000

_KIND_OF_CODING: dict[str, Kind] = {"int": "whole", "ms": "number", "float": "number"}
_KINDS: dict[str, Kind] = {
    name.removesuffix("_ms") + "_min" if coding == "ms" else name: _KIND_OF_CODING[coding]
    for columns in LOG_COLUMNS.values()
    for name, coding in columns.items()
    if coding in _KIND_OF_CODING
} | dict.fromkeys(("study", "replication", "day", "oracle", "logged", "seed"), "whole")


@dataclass(frozen=True)
class Stream:
    """A table's rows. Each value is of its column's kind, or None."""

    name: str
    columns: dict[str, Kind]
    rows: int
    chunks: Callable[[], Iterator[Chunk]]


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """The file as it stands now. A study that is writing to it waits."""
    require_ours(path)
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT_S)) as connection:
            connection.execute("BEGIN")
            yield connection
    except sqlite3.DatabaseError as error:
        raise InputError(f"cannot be read: {error}", Place(str(path))) from None


def stream_view(
    connection: sqlite3.Connection, view: str, equal_to: Mapping[str, str | int]
) -> Stream:
    """A view's rows, narrowed by those of `equal_to` that it has as columns."""
    names = [row[1] for row in connection.execute(f"PRAGMA table_info({view})")]
    conditions = " AND ".join(f"{name} = :{name}" for name in equal_to if name in names)
    source, given = f"FROM {view} WHERE {conditions or 'true'}", dict(equal_to)

    def ask(what: str) -> Any:
        return connection.execute(f"SELECT {what} {source}", given).fetchone()[0]

    columns: dict[str, Kind] = {}
    for name in names:
        if view != "patients" or name in (*RUN_COLUMNS, "patient", "id"):
            columns[name] = _KINDS.get(name, "text")
        # The view has the traits of every study in the file. In SQL, text sorts above numbers.
        elif (largest := ask(f"max({quote(name)})")) is not None:
            columns[name] = "text" if isinstance(largest, str) else "number"
    # One variant may hold numbers in a trait for which another holds text.
    selected = ", ".join(
        f"CAST({quote(name)} AS TEXT)" if view == "patients" and kind == "text" else quote(name)
        for name, kind in columns.items()
    )

    def chunks() -> Iterator[Chunk]:
        cursor = connection.execute(f"SELECT {selected} {source}", given)
        while chunk := cursor.fetchmany(CHUNK_ROWS):
            yield chunk

    return Stream(view, columns, ask("count(*)"), chunks)
