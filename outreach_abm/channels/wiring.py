"""Builds the tables that the loop works on, and keeps alive whatever they point to."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from outreach_abm.channels.loop import records
from outreach_abm.channels.loop.records import Address, Callback, Desk
from outreach_abm.channels.loop.tables import Table, layout
from outreach_abm.core.units import NEVER_MS
from outreach_abm.patients.history import Mark


def _empty[Row](kind: type[Row], count: int) -> Table[Row]:
    # The system gives memory only to the rows that come to be used.
    return cast(Table[Row], np.zeros(count, layout(kind)))


def _filled[Row](kind: type[Row], rows: Sequence[Row]) -> Table[Row]:
    cells = attrgetter(*layout(kind).names or ())
    return cast(Table[Row], np.array([cells(row) for row in rows], layout(kind)))


class Wiring:
    """Channels and actions add their parts, and then `desk` lays them out."""

    def __init__(self) -> None:
        self.readings = [records.Reading()]
        self._marks = [records.Mark()]
        self._effects = [records.Effect()]
        self._workers: list[Any] = []
        self._heaps = int(records.FIRST_OWN_HEAP)
        self._kept: list[object] = []

    def address(self, array: NDArray[Any]) -> Address:
        assert array.flags.c_contiguous
        self._kept.append(array)
        return array.ctypes.data

    def callback(self, function: Callable[[int, int, int], object]) -> Callback:
        self._kept.append(function)
        return id(function)

    def heaps(self, count: int) -> int:
        """The first of so many new heaps."""
        self._heaps += count
        return self._heaps - count

    def marks(self, marks: Iterable[Mark]) -> int:
        rows = []
        for kind, column, value in marks:
            assert column.dtype == np.int64
            width = column.shape[1] if column.ndim > 1 else 1
            rows.append(records.Mark(kind, self.address(column), value, width))
        return _append_list(self._marks, rows)

    def effects(self, effects: Sequence[records.Effect]) -> int:
        return _append_list(self._effects, effects)

    def workers(self, channel: int, luck: NDArray[Any], effects: int, leaves_ms: object) -> int:
        """A worker for each row of `luck`, with room for so many effects. Return the first."""
        table = _empty(records.Worker, len(luck)).view(np.ndarray)
        table["channel"], table["leaves_ms"] = channel, leaves_ms
        for name, scratch in (("luck", luck), ("values", np.zeros((len(luck), effects + 1)))):
            table[name] = self.address(scratch) + np.arange(len(luck)) * scratch.strides[0]
        self._workers.append(table)
        return sum(map(len, self._workers)) - len(table)

    def desk(
        self,
        board: records.Board,
        channels: Sequence[records.Channel],
        actions: Sequence[records.Action],
        most_orders: int,
    ) -> Desk:
        workers = _empty(records.Worker, sum(map(len, self._workers)))
        np.concatenate(self._workers, out=workers.view(np.ndarray))
        nodes = _empty(records.Node, 2 * (most_orders + 1) + len(workers))
        cell(nodes, 0, "key")[0] = NEVER_MS
        return Desk(
            _filled(records.Board, [board]),
            _filled(records.Channel, channels),
            _filled(records.Action, actions),
            _filled(records.Reading, self.readings),
            _filled(records.Mark, self._marks),
            _filled(records.Effect, self._effects),
            _empty(records.Order, most_orders + 1),
            workers,
            nodes,
            _empty(records.Heap, self._heaps),
        )


def cell(table: Table[object], number: int, name: str) -> Any:
    """One field of one row, at index 0. It is read and set many times as fast as by the row."""
    return table.view(np.ndarray)[name][number : number + 1].data


def _append_list[Row](table: list[Row], rows: Sequence[Row]) -> int:
    """A table's first row is the empty list, and a copy of it closes every other."""
    if not rows:
        return 0
    table += [*rows, table[0]]
    return len(table) - len(rows) - 1
