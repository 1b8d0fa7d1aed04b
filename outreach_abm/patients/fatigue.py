"""Contact fatigue: 0 is fresh, 1 ignores everything."""

from math import log

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.patients.scope import Scope

_LOG_2 = log(2)


def level_at(level: OneOrMany, elapsed_ms: OneOrMany, half_life_ms: float) -> OneOrMany:
    return level * np.exp(elapsed_ms * (-_LOG_2 / half_life_ms))


def tire(
    level: Floats,
    as_of_ms: Floats,
    half_life_ms: float,
    rows: OneOrMany,
    now_ms: int,
    by: OneOrMany,
) -> OneOrMany:
    """Tire one patient, or distinct `rows`; return each contact's strength."""
    # A contact is weakened by earlier ones, never by itself.
    before = level_at(level[rows], now_ms - as_of_ms[rows], half_life_ms)
    level[rows] = before + by * (1 - before)
    as_of_ms[rows] = now_ms
    return 1 - before


class Fatigue:
    """Each patient's fatigue, which fades continuously between contacts."""

    def __init__(self, scope: Scope, half_life_ms: int) -> None:
        self.half_life_ms = half_life_ms
        self.level = np.zeros(scope.size)
        self.as_of_ms = np.full(scope.size, -1.0)
        self._step_start_ms = 0
        self._at_step_start = np.zeros(scope.size)
        scope.define_hidden(
            "fatigue",
            lambda frame: self.at(frame.index, frame.now_ms),
            lambda frame: frame.of(self._at_step_start),
        )

    def at(self, rows: OneOrMany, now_ms: OneOrMany) -> OneOrMany:
        return level_at(self.level[rows], now_ms - self.as_of_ms[rows], self.half_life_ms)

    def set(self, row: int, now_ms: int, value: float) -> None:
        self.level[row], self.as_of_ms[row] = value, now_ms

    def tire(self, rows: Ints, now_ms: int, tires: Floats) -> None:
        tire(self.level, self.as_of_ms, self.half_life_ms, rows, now_ms, tires)

    def begin_step(self, now_ms: int) -> None:
        self._at_step_start *= level_at(1.0, now_ms - self._step_start_ms, self.half_life_ms)
        contacted = (self.as_of_ms >= self._step_start_ms).nonzero()[0]
        if len(contacted):
            self._at_step_start[contacted] = self.at(contacted, now_ms)
        self._step_start_ms = now_ms
