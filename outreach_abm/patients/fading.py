"""An effect of an action that fades, or else lasts until midnight."""

import numpy as np

from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.units import DAY_MS

ENDS_MS, IN_USE = range(2)  # The cells of `period`.


def left_at(ahead_ms: OneOrMany, by: OneOrMany, half_life_ms: float) -> OneOrMany:
    """What will be left of an effect. A half-life of 0 stands for one that does not fade."""
    return by * np.exp2(-ahead_ms / half_life_ms) if half_life_ms else by


class Fading:
    """`column` holds the effect as it will stand when the current period ends."""

    def __init__(self, size: int, half_life_ms: int | None, period_ms: int) -> None:
        self.column = np.zeros(size)
        self.half_life_ms = half_life_ms
        self.period = np.array([period_ms, False], np.int64)
        self._period, self._period_ms = self.period.data, period_ms

    @property
    def in_use(self) -> bool:
        return bool(self._period[IN_USE])

    def set(self, rows: Ints, now_ms: OneOrMany, by: OneOrMany) -> None:
        """Replace whatever is left of the earlier effect."""
        self.column[rows] = left_at(self._period[ENDS_MS] - now_ms, by, self.half_life_ms or 0)
        self._period[IN_USE] = True

    def begin_period(self) -> None:
        period = self._period
        if period[IN_USE] and self.half_life_ms is not None:
            self.column *= 2.0 ** (-self._period_ms / self.half_life_ms)
        elif period[IN_USE] and period[ENDS_MS] % DAY_MS == 0:
            self.column.fill(0)
            period[IN_USE] = False
        period[ENDS_MS] += self._period_ms
