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

    `folder` must be private to this user, since its files are unpickled.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / uuid4().hex
        self._chunks = 0

    def __call__(self, log: LogName, columns: Mapping[str, NDArray[Any]]) -> None:
        with self._path.open("ab") as file:
            pickle.dump((log, dict(columns)), file, pickle.HIGHEST_PROTOCOL)
        self._chunks += 1

    def __iter__(self) -> Iterator[tuple[LogName, dict[str, NDArray[Any]]]]:
        if self._chunks:
            with self._path.open("rb") as file:
                for _ in range(self._chunks):
                    yield pickle.load(file)

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)


@dataclass(frozen=True)
class FinishedRun:
    variant: str
    policy: str
    replication: int
    oracle: bool
    result: RunResult
    log: Spool | None
