"""The draws for each patient's nth attempt, or nth order, made in batches."""

from collections.abc import Sequence
from functools import cached_property
from struct import Struct

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.draws import Draws, Stream
from outreach_abm.core.units import NEVER_MS
from outreach_abm.scenario.distributions import Distribution

OCCURRENCE = 0  # The position that says which of the patient's turns this is.


class LuckPlan:
    """Which draws one turn needs. Each is asked for by purpose, and gets a position."""

    def __init__(self) -> None:
        self.wanted: list[tuple[str, Distribution | None]] = []

    def chance(self, purpose: str) -> int:
        return self._position((purpose, None))

    def duration(self, purpose: str, distribution: Distribution) -> int:
        return self._position((purpose, distribution))

    def _position(self, want: tuple[str, Distribution | None]) -> int:
        for position, (purpose, distribution) in enumerate(self.wanted, 1):
            if purpose == want[0] and distribution is want[1]:
                return position
        self.wanted.append(want)
        return len(self.wanted)


class Luck:
    """Hands out each patient's turns in order.

    One draw through NumPy costs as much as thousands in a batch, so every patient's next turn
    is drawn ahead, and drawn anew for all who have used theirs when one of them comes again.
    """

    def __init__(self, draws: Draws, name: str, size: int, plan: LuckPlan) -> None:
        self._draws = draws
        self._name = name
        self._plan = plan
        # Each patient's latest turn to be drawn, and whether it has been handed out.
        self._turns = np.full(size, -1)
        self._is_used = bytearray(b"\1" * size)
        self._used = np.frombuffer(self._is_used, np.bool_)
        self._ahead = np.zeros((0, 0))

    def give_back(self, rows: Ints) -> None:
        """Undo `many` for these patients, so that their next turn is the same one."""
        self._turns[rows] -= 1

    def many(self, rows: Ints) -> Floats:
        """A column of draws for each of these distinct patients."""
        turns = self._turns[rows]
        if len(self._ahead):
            turns += self._used[rows]
            self._used[rows] = True
        else:
            turns += 1
        self._turns[rows] = turns
        return self._draw(rows, turns)

    def one(self, row: int) -> Sequence[float]:
        if self._is_used[row]:
            self._draw_ahead()
        self._is_used[row] = 1
        return self._unpack(self._bytes, row * self._row_bytes)

    def _draw_ahead(self) -> None:
        if not len(self._ahead):
            self._ahead = np.empty((len(self._turns), 1 + len(self._plan.wanted)))
            self._bytes, self._row_bytes = self._ahead.data, self._ahead.strides[0]
            self._unpack = Struct(f"{self._ahead.shape[1]}d").unpack_from
        rows = self._used.nonzero()[0]
        self._ahead[rows] = self.many(rows).T
        self._used[rows] = False

    @cached_property
    def _drawn(self) -> tuple[list[int], Stream]:
        wanted = dict(enumerate(self._plan.wanted, 1))
        drawn = [n for n, (_, kind) in wanted.items() if kind is None or kind.constant is None]
        return drawn, self._draws.streams([f"{self._name}/{wanted[n][0]}" for n in drawn])

    def _draw(self, rows: Ints, turns: Ints) -> Floats:
        positions, streams = self._drawn
        luck = np.empty((1 + len(self._plan.wanted), len(rows)))
        luck[OCCURRENCE] = turns
        if positions:
            luck[positions] = streams.uniform(rows, turns)
        for position, (_, distribution) in enumerate(self._plan.wanted, 1):
            if distribution is not None:
                luck[position] = whole_ms(distribution, luck[position])
        return luck


def whole_ms(distribution: Distribution, luck: Floats) -> Floats:
    """Drawn durations, on the clock's grid."""
    return np.minimum(np.rint(distribution.quantile(luck)), NEVER_MS // 4)
