"""The draws for each patient's nth attempt, or nth order, made in batches."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.draws import Draws, Stream
from outreach_abm.core.units import NEVER_MS
from outreach_abm.scenario.distributions import Distribution

Draw: TypeAlias = Callable[[Ints, Ints], Floats | float]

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
        self._turns = np.zeros(size, np.int64)
        self._turn_of = self._turns.data
        self._ahead: Floats | None = None

    def many(self, rows: Ints) -> Floats:
        """A column of draws for each of these distinct patients."""
        turns = self._turns[rows]
        self._turns[rows] = turns + 1
        return self._draw(rows, turns)

    def one(self, row: int) -> list[float]:
        if self._ahead is None:
            self._ahead = self._draw(np.arange(len(self._turns)), self._turns).T.copy()
        luck: list[float] = self._ahead[row].tolist()
        turn = self._turn_of[row]
        if luck[OCCURRENCE] != turn:
            used = np.flatnonzero(self._ahead[:, OCCURRENCE] != self._turns)
            self._ahead[used] = self._draw(used, self._turns[used]).T
            luck = self._ahead[row].tolist()
        self._turn_of[row] = turn + 1
        return luck

    @cached_property
    def _sources(self) -> list[Draw]:
        return [
            _source(self._draws.stream(f"{self._name}/{purpose}"), distribution)
            for purpose, distribution in self._plan.wanted
        ]

    def _draw(self, rows: Ints, turns: Ints) -> Floats:
        luck = np.empty((len(self._sources) + 1, len(rows)))
        luck[OCCURRENCE] = turns
        for position, source in enumerate(self._sources, 1):
            luck[position] = source(rows, turns)
        return luck


def _source(stream: Stream, distribution: Distribution | None) -> Draw:
    if distribution is None:
        return stream.uniform
    if distribution.constant is not None:
        constant_ms = round(distribution.constant)
        return lambda rows, turns: constant_ms
    return lambda rows, turns: whole_ms(distribution, stream.uniform(rows, turns))


def whole_ms(distribution: Distribution, luck: Floats) -> Floats:
    """Drawn durations, on the clock's grid."""
    return np.minimum(np.rint(distribution.quantile(luck)), NEVER_MS // 4)
