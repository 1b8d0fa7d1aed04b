"""An effect of an action that fades, or else lasts until midnight."""

import numpy as np

from outreach_abm.core.arrays import OneOrMany, by_kind
from outreach_abm.core.units import DAY_MS


class Fading:
    """`column` holds the effect as it will stand when the current period ends."""

    def __init__(self, size: int, half_life_ms: int | None, period_ms: int) -> None:
        self.column = np.zeros(size)
        self.in_use = False
        self.half_life_ms = half_life_ms
        self._columns = by_kind(self.column)
        self._period_ms = self._period_end_ms = period_ms

    def set(self, rows: OneOrMany, now_ms: OneOrMany, by: OneOrMany) -> None:
        """Replace whatever is left of the earlier effect."""
        if self.half_life_ms is not None:
            by = by * 2.0 ** ((now_ms - self._period_end_ms) / self.half_life_ms)
        self._columns[type(rows)][0][rows] = by
        self.in_use = True

    def begin_period(self) -> None:
        if self.in_use and self.half_life_ms is not None:
            self.column *= 2.0 ** (-self._period_ms / self.half_life_ms)
        elif self.in_use and self._period_end_ms % DAY_MS == 0:
            self.column.fill(0)
            self.in_use = False
        self._period_end_ms += self._period_ms
