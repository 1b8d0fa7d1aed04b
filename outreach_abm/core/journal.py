"""Rows that a run writes down as it goes, handed on in bounded chunks."""

from collections.abc import Callable, Iterable, Sequence
from struct import Struct

import numpy as np

from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.records import LOG_COLUMNS, LogName, LogSink

CHUNK_ROWS = 8_192


class Tape:
    """Rows of whole numbers, written singly or in batches, and read as columns."""

    def __init__(self, width: int, reader: Callable[[Sequence[Ints]], None]) -> None:
        self._width = width
        self._reader = reader
        self._batches: list[Ints] = []
        self._batch_rows = 0
        self._singles = bytearray()
        # One row is `tape.write(tape.pack(a, b, ...))`, with no Python frame in between.
        self.pack = Struct(f"={width}q").pack
        self.write = self._singles.extend

    def write_many(self, count: int, *columns: OneOrMany) -> None:
        if count >= CHUNK_ROWS:
            self._reader([np.broadcast_to(column, count) for column in columns])
            return
        batch = np.empty((self._width, count), np.int64)
        for row, column in zip(batch, columns, strict=True):
            row[:] = column
        self._batches.append(batch)
        self._batch_rows += count
        self.drain(CHUNK_ROWS)

    def drain(self, at_least_rows: int = 1) -> None:
        """Hand what is written to the reader, if there is that much."""
        if self._batch_rows + len(self._singles) // (8 * self._width) < at_least_rows:
            return
        batches = self._batches
        if self._singles:
            batches.append(np.frombuffer(bytes(self._singles), np.int64).reshape(-1, self._width).T)
        self._singles.clear()
        self._batches, self._batch_rows = [], 0
        whole = batches[0] if len(batches) == 1 else np.concatenate(batches, axis=1)
        self._reader(list(np.ascontiguousarray(whole)))


class Journal:
    """A run's event log. Without a sink it keeps nothing."""

    def __init__(self, sink: LogSink | None) -> None:
        self._sink = sink
        self.is_kept = sink is not None
        self._labels: dict[str, int] = {}
        self._events = Tape(4, self._log_events)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._labels)

    def label(self, text: str) -> int:
        return self._labels.setdefault(text, len(self._labels))

    def labels_of(self, texts: Iterable[str]) -> Ints:
        """A lookup from positions in `texts` to labels, in which position -1 has none."""
        return np.array([*map(self.label, texts), -1], np.int64)

    def log(self, name: LogName, count: int, **columns: OneOrMany) -> None:
        """Write `count` rows; a single value stands for a whole column."""
        if self._sink is not None and count:
            whole = {key: np.broadcast_to(columns[key], count) for key in LOG_COLUMNS[name]}
            self._sink(name, {key: _as_logged(value) for key, value in whole.items()})

    def event(self, kind: str, rows: OneOrMany, at_ms: int, detail: str | None = None) -> None:
        if not self.is_kept:
            return
        row = (at_ms, rows, self.label(kind), -1 if detail is None else self.label(detail))
        if isinstance(rows, np.ndarray):
            self._events.write_many(len(rows), *row)
        else:
            self._events.write(self._events.pack(*row))

    def drain(self, at_least_rows: int = 1) -> None:
        self._events.drain(at_least_rows)

    def _log_events(self, chunk: Sequence[Ints]) -> None:
        self.log("events", len(chunk[0]), **dict(zip(LOG_COLUMNS["events"], chunk, strict=True)))


def _as_logged(column: OneOrMany) -> OneOrMany:
    return np.ascontiguousarray(column, np.int64 if column.dtype.kind == "i" else None)
