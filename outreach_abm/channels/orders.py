"""The book of open orders, and the tapes on which attempts and endings are written."""

from collections import defaultdict
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.journal import Tape
from outreach_abm.core.units import NEVER_MS
from outreach_abm.patients.scope import Changes, Meaning, Scope

# An order's place in a queue: minus its priority, when it was placed, a draw for ties, its slot
# and its ticket. It is stale once the slot holds another ticket.
Entry: TypeAlias = tuple[float, int, float, int, Any]


class Outcome(IntEnum):
    """Each order has exactly one row with an outcome before RETRIED."""

    REACHED = 0
    UNREACHED = 1
    EXPIRED = 2
    CANCELED = 3
    IN_SERVICE = 4
    BACKLOG = 5
    RETRIED = 6  # Unanswered, with attempts left.


class ContactRows(NamedTuple):
    """The columns of the contact tape. A time that does not apply is NEVER_MS."""

    slot: Ints
    attempt: Ints
    ordered_ms: Ints
    first_ms: Ints  # The start of the order's first attempt.
    start_ms: Ints
    done_ms: Ints  # When the talk ended, or the order left the queue.
    end_ms: Ints  # When the worker was free again.
    worker: Ints
    outcome: Ints
    source: Ints


class OrderBook:
    """A patient has at most one open order for each action, in slot `action * size + patient`."""

    def __init__(self, scope: Scope, actions: list[str]) -> None:
        self.size = scope.size
        self._first_slots = {name: number * self.size for number, name in enumerate(actions)}
        slots = len(actions) * self.size
        # 0 if closed, the order's number while it waits, and minus that while it is in service.
        self.ticket = np.zeros(slots, np.int32)
        self.ordered_ms = np.zeros(slots, np.int64)
        self.first_ms = np.zeros(slots, np.int64)
        self.attempts = np.zeros(slots, np.int16)
        self.source = np.zeros(slots, np.int32)
        self.assigned = np.zeros(slots, np.bool_)
        # Orders that are canceled if the call in hand goes unanswered.
        self.withdrawn: set[tuple[int, int]] = set()
        # By action: columns in which NEVER_MS is replaced by the time the open order closes.
        self.closing_times: defaultdict[int, list[Ints]] = defaultdict(list)
        scope.define("assigned", cache(lambda action: self._nonzero(self.assigned, action)))
        scope.define("open", cache(lambda action: self._nonzero(self.ticket, action)))

    def _nonzero(self, column: OneOrMany, action: str) -> Meaning:
        part = column[self._first_slots[action] :][: self.size]
        return Meaning(lambda frame: frame.of(part) != 0, Changes.ANY_TIME)

    def open(
        self, slots: OneOrMany, tickets: OneOrMany, ordered_ms: int, source: OneOrMany
    ) -> None:
        self.ticket[slots] = tickets
        self.ordered_ms[slots] = ordered_ms
        self.first_ms[slots] = NEVER_MS
        self.attempts[slots] = 0
        self.source[slots] = source

    def write_unattended(self, tape: Tape, slots: OneOrMany, now_ms: int, outcome: Outcome) -> None:
        """Write the row of each order that ends, or is left, without an attempt in hand."""
        row = (
            *(slots, -1, self.ordered_ms[slots], self.first_ms[slots]),
            *(NEVER_MS, now_ms, now_ms, -1, outcome, self.source[slots]),
        )
        if isinstance(slots, np.ndarray):
            tape.write_many(len(slots), *row)
        else:
            tape.write(tape.pack(*row))
