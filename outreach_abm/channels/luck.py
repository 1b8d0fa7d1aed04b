"""The draws for each patient's nth turn that need Python, made in batches."""

from functools import cached_property

import numpy as np

from outreach_abm.core.arrays import Floats
from outreach_abm.core.draws import Draws, Stream
from outreach_abm.core.units import NEVER_MS
from outreach_abm.scenario.distributions import Distribution

OCCURRENCE = 0  # The position that says which of the patient's turns this is.


class LuckPlan:
    """Which draws one turn needs. Each is asked for by purpose, and gets a position."""

    def __init__(self) -> None:
        self.wanted: list[tuple[str, Distribution | None]] = []

    @property
    def width(self) -> int:
        return 1 + len(self.wanted)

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
        self._draws, self._name, self._plan = draws, name, plan
        self.turns = np.zeros(size, np.int64)  # How many each patient has had.
        self.is_used = np.ones(size, np.bool_)

    def one(self, row: int) -> list[float]:
        if self.is_used[row]:
            self.draw_ahead()
        self.is_used[row] = True
        luck: list[float] = self.ahead[row].tolist()
        luck[OCCURRENCE] = self.turns.item(row)
        self.turns[row] += 1
        return luck

    @cached_property
    def ahead(self) -> Floats:
        """A row for each patient. Ask for it once the plan is complete."""
        ahead = np.zeros((len(self.turns), self._plan.width))
        for position, (_, distribution) in enumerate(self._plan.wanted, 1):
            if distribution is not None and distribution.constant is not None:
                ahead[:, position] = whole_ms(distribution, np.full(1, 0.5))
        return ahead

    def draw_ahead(self) -> None:
        rows = self.is_used.nonzero()[0]
        self.is_used[rows] = False
        turns = self.turns[rows]
        for position, stream, distribution in self._drawn:
            luck = stream.uniform(rows, turns)
            self.ahead[rows, position] = whole_ms(distribution, luck) if distribution else luck

    @cached_property
    def _drawn(self) -> list[tuple[int, Stream, Distribution | None]]:
        return [
            (position, self._draws.stream(f"{self._name}/{purpose}"), distribution)
            for position, (purpose, distribution) in enumerate(self._plan.wanted, 1)
            if distribution is None or distribution.constant is None
        ]


def whole_ms(distribution: Distribution, luck: Floats) -> Floats:
    """Drawn durations, on the clock's grid."""
    return np.minimum(np.rint(distribution.quantile(luck)), NEVER_MS // 4)
