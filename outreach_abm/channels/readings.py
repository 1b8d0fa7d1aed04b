"""Expressions on contacts, as the loop reads them.

One patient through NumPy costs as much as thousands together. So a value that holds for a step is
read for everybody. One that a contact can change is read ahead, for the patients who are waiting.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from outreach_abm.channels.loop import records
from outreach_abm.channels.wiring import Wiring, cell
from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.errors import InputError
from outreach_abm.patients.scope import Changes, Scope, Term

# About how many patients are looked over, or read together, in the time that one is read alone.
_SCANNED_FOR_ONE, _READ_FOR_ONE = 2_000, 500


class Waiting(NamedTuple):
    """Those for whom an expression is about to be read."""

    orders: list[Ints]  # By action: each patient's open order, or 0.
    attempts_had: Ints | None  # The occurrence of the expression's draws; if None, the step.
    count_open: Callable[[], int]
    go_together: bool  # Whether they all go at one instant.


class Readings:
    def __init__(self, scope: Scope, wiring: Wiring) -> None:
        self._scope, self._wiring = scope, wiring
        self._remembered: dict[Term, _Remembered] = {}
        self._ahead: dict[int, _ReadAhead] = {}
        # It goes up whenever anything happens to a patient, which voids what was read ahead.
        self.versions = np.zeros(scope.size, np.int64)

    @property
    def reads_ahead(self) -> bool:
        return bool(self._ahead)

    def add(self, term: Term | float | None, waiting: Waiting | None = None) -> int:
        """The number by which the loop reads a term. None reads as 0."""
        if term is None:
            return 0
        table, wiring = self._wiring.readings, self._wiring
        number = len(table)
        if not isinstance(term, Term):
            table.append(records.Reading(term))
        elif term.constant is not None:
            table.append(records.Reading(term.constant))
        elif term in self._remembered:
            return self._remembered[term].number
        elif term.changes < Changes.ON_CONTACT:
            remembered = self._remembered[term] = _Remembered(term, number)
            table.append(records.Reading(read_anew=wiring.callback(remembered.read)))
        else:
            ahead = self._ahead[number] = _ReadAhead(term, waiting, self.versions, self._scope)
            read, address = wiring.callback(ahead.read), wiring.address(ahead.table)
            table.append(records.Reading(read_anew=read, ahead=address))
        return number

    def start(self, desk: records.Desk) -> None:
        for remembered in self._remembered.values():
            remembered.start(desk)
        self._scope.on_forget.append(self._forget)

    def read_ahead(self, number: int, rows: Ints, now_ms: int) -> None:
        """Read a batch of new orders together, as things stand before any of them is placed."""
        if number in self._ahead:
            self._ahead[number].read_for(rows, now_ms // self._scope.step_ms, now_ms)

    def _forget(self) -> None:
        for term, remembered in self._remembered.items():
            if term.changes > Changes.NEVER:
                remembered.until_ms[0] = 0
        if self._ahead:
            self.versions += 1


class _Remembered:
    def __init__(self, term: Term, number: int) -> None:
        self._term, self.number = term, number

    def start(self, desk: records.Desk) -> None:
        self._address = cell(desk.readings, self.number, "column")
        self.until_ms = cell(desk.readings, self.number, "until_ms")

    def read(self, row: int, occurrence: int, now_ms: int) -> Any:
        self._column, until_ms = self._term.remembered(now_ms)
        if self._column is not None:
            self._address[0], self.until_ms[0] = self._column.ctypes.data, until_ms
        return self._term.one(row, now_ms, occurrence)


class _ReadAhead:
    def __init__(self, term: Term, waiting: Waiting | None, versions: Ints, scope: Scope) -> None:
        self._term, self._versions, self._step_ms = term, versions, scope.step_ms
        self.table = np.zeros((scope.size, records.AHEAD_WIDTH))
        lasts = term.changes == Changes.ON_CONTACT or (
            term.changes == Changes.ANY_TIME and waiting is not None and waiting.go_together
        )
        self._waiting = waiting if lasts else None
        self._read_alone = 0

    def read(self, row: int, occurrence: int, now_ms: int) -> Any:
        if waiting := self._waiting:
            # Reading ahead never costs more than the single readings that led up to it.
            self._read_alone += 1
            cost = len(self.table) / _SCANNED_FOR_ONE + waiting.count_open() / _READ_FOR_ONE
            if self._read_alone > cost + 2:
                self._read_alone = 0
                self._read_waiting(waiting, now_ms)
        return self._term.one(row, now_ms, occurrence)

    def _read_waiting(self, waiting: Waiting, now_ms: int) -> None:
        rows = np.any(waiting.orders, axis=0).nonzero()[0]
        had = waiting.attempts_had
        self.read_for(rows, now_ms // self._step_ms if had is None else had[rows], now_ms)

    def read_for(self, rows: Ints, occurrence: OneOrMany, now_ms: int) -> None:
        with suppress(InputError):  # A bad value matters only for a patient who is contacted.
            table = self.table
            table[rows, records.VALUE] = self._term.many(rows, now_ms, occurrence)
            table[rows, records.UNTIL_MS] = self._term.holds_until_ms(rows, now_ms)
            table[rows, records.FOR_OCCURRENCE] = occurrence
            table[rows, records.FOR_VERSION] = self._versions[rows]
