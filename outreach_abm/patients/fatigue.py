"""Contact fatigue: 0 is fresh, 1 ignores everything."""

from math import exp, log

import numpy as np

from outreach_abm.core.arrays import OneOrMany, by_kind
from outreach_abm.patients.scope import Scope


class Fatigue:
    """Each patient's fatigue, which fades continuously between contacts."""

    def __init__(self, scope: Scope, half_life_ms: int) -> None:
        self._rate_per_ms = log(2) / half_life_ms
        self._level = np.zeros(scope.size)
        self._as_of_ms = np.zeros(scope.size)
        self._columns = by_kind(self._level, self._as_of_ms)
        self._step_start_ms = 0
        self._at_step_start = np.zeros(scope.size)
        scope.define_hidden(
            "fatigue",
            lambda frame: self.at(frame.index, frame.now_ms),
            lambda frame: frame.of(self._at_step_start),
        )

    def at(self, rows: OneOrMany, now_ms: OneOrMany) -> OneOrMany:
        level, as_of_ms = self._columns[type(rows)]
        faded = (as_of_ms[rows] - now_ms) * self._rate_per_ms
        return level[rows] * (exp(faded) if type(rows) is int else np.exp(faded))

    def set(self, rows: OneOrMany, now_ms: OneOrMany, value: OneOrMany) -> None:
        level, as_of_ms = self._columns[type(rows)]
        level[rows] = value
        as_of_ms[rows] = now_ms

    def tire(self, rows: OneOrMany, now_ms: OneOrMany, tires: OneOrMany) -> OneOrMany:
        """Tire distinct `rows`; return each contact's strength."""
        # A contact is weakened by earlier ones, never by itself.
        level = self.at(rows, now_ms)
        strength = 1 - level
        self.set(rows, now_ms, level + tires * strength)
        return strength

    def begin_step(self, now_ms: int) -> None:
        self._at_step_start *= exp((self._step_start_ms - now_ms) * self._rate_per_ms)
        contacted = (self._as_of_ms >= self._step_start_ms).nonzero()[0]
        self._at_step_start[contacted] = self.at(contacted, now_ms)
        self._step_start_ms = now_ms
