"""Recognizing, creating and locking a results file."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateTable

from outreach_abm.core.errors import InputError, Place
from outreach_abm.store.tables import Table
from outreach_abm.store.views import VIEWS

SQLITE_HEADER = b"SQLite format 3\0"
APPLICATION_ID = int.from_bytes(b"OABM")
FORMAT_VERSION = 1
LOCK_WAIT_S = 600


def require_ours(path: Path) -> None:
    """Refuse anything but a results file in a format that this release knows."""
    # Read the header as bytes: SQLite may repair or checkpoint a file just by opening it.
    try:
        with path.open("rb") as file:
            header = file.read(100)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Place(str(path))) from None
    if not header.startswith(SQLITE_HEADER) or header[68:72] != APPLICATION_ID.to_bytes(4):
        raise InputError("is not an outreach results file; name another file", Place(str(path)))
    if (version := int.from_bytes(header[60:64])) > FORMAT_VERSION:
        raise InputError(
            f"has format {version}, and this release knows format {FORMAT_VERSION}; "
            "upgrade outreach-abm or name another file",
            Place(str(path)),
        )


def require_writable(path: Path) -> None:
    """Refuse a path that cannot take a study. Creates and changes nothing."""
    place = Place(str(path))
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that you can write to; name another", place)
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise InputError('is not a file; name one, such as "results/clinic.sqlite"', place)
    if path.stat().st_size:
        require_ours(path)
    if not os.access(path, os.W_OK):
        raise InputError("is read-only; name another file", place)


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Hold the file alone, creating it if need be. All of the block is written, or none.

    A full disk, a damaged file or a lock that is never released raises OSError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as connection:
            _lock(connection)
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                # Commit the header at once, so that other commands recognize the file.
                _create(connection)
                connection.commit()
                _lock(connection)
            yield connection
            connection.commit()
    except sqlite3.DatabaseError as error:
        raise OSError(f"{path}: could not be written: {error}") from error


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that waits for any writer. A damaged file raises OSError."""
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT_S)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise OSError(f"{path}: could not be read: {error}") from error


def _lock(connection: sqlite3.Connection) -> None:
    # Wait in short turns, because Ctrl-C cannot interrupt SQLite's own wait.
    give_up = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            connection.execute("BEGIN EXCLUSIVE")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise


def _create(connection: sqlite3.Connection) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for table in Table.metadata.sorted_tables:
        connection.execute(str(CreateTable(table).compile(dialect=sqlite.dialect())))
    for name, query in VIEWS.items():
        connection.execute(f"CREATE VIEW {name} AS {query}")
