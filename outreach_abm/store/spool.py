"""A finished run on its way to the database, with its log waiting on disk."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from numpy.typing import NDArray

from outreach_abm.core.records import LogName, RunResult


class Spool:
    """A `LogSink` that appends to a file, so that memory does not grow with the run.

    `folder` must be private to this user, since its files are unpickled. With none, the log stays
    in memory, and so can be sent to another machine.
    """

    def __init__(self, folder: Path | None) -> None:
        self._path = None if folder is None else folder / uuid4().hex
        self._held: list[bytes] = []
        self._chunks_on_disk = 0

    def __call__(self, log: LogName, columns: Mapping[str, NDArray[Any]]) -> None:
        self._held.append(pickle.dumps((log, dict(columns)), pickle.HIGHEST_PROTOCOL))
        self._write()

    def __iter__(self) -> Iterator[tuple[LogName, dict[str, NDArray[Any]]]]:
        yield from map(pickle.loads, self._held)
        if self._path and self._chunks_on_disk:
            with self._path.open("rb") as file:
                for _ in range(self._chunks_on_disk):
                    yield pickle.load(file)

    def move_to(self, folder: Path) -> None:
        """Put a log that was held in memory on disk."""
        self._path = folder / uuid4().hex
        self._write()

    def delete(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

    def _write(self) -> None:
        if self._path:
            try:
                with self._path.open("ab") as file:
                    file.writelines(self._held)
            except OSError as error:
                raise OSError(
                    f"{self._path.parent.parent} cannot hold an event log: {error.strerror}; "
                    "make room there, or set TMPDIR to another folder"
                ) from error
            self._chunks_on_disk += len(self._held)
            self._held = []


@dataclass(frozen=True)
class FinishedRun:
    variant: str
    policy: str
    replication: int
    oracle: bool
    result: RunResult
    log: Spool | None
