"""Contact fatigue: 0 is fresh, 1 ignores everything."""

import numpy as np

from outreach_abm.core.arrays import Floats, OneOrMany
from outreach_abm.patients.scope import Scope


class Fatigue:
    """Each patient's fatigue, which fades continuously between contacts."""

    def __init__(self, scope: Scope, half_life_ms: int) -> None:
        self._halvings_per_ms = 1 / half_life_ms
        self._level = np.zeros(scope.size)
        self._as_of_ms = np.zeros(scope.size)
        self._at_step_start: Floats = np.zeros(scope.size)
        scope.define_hidden(
            "fatigue",
            lambda frame: self.at(frame.index, frame.now_ms),
            lambda frame: frame.of(self._at_step_start),
        )

    def at(self, rows: OneOrMany, now_ms: OneOrMany) -> OneOrMany:
        return self._level[rows] * 2.0 ** ((self._as_of_ms[rows] - now_ms) * self._halvings_per_ms)

    def set(self, rows: OneOrMany, now_ms: OneOrMany, level: OneOrMany) -> None:
        self._level[rows] = level
        self._as_of_ms[rows] = now_ms

    def tire(self, rows: OneOrMany, now_ms: OneOrMany, tires: OneOrMany) -> OneOrMany:
        """Tire distinct `rows`; return each contact's strength."""
        # A contact is weakened by earlier ones, never by itself.
        level = self.at(rows, now_ms)
        strength = 1 - level
        self.set(rows, now_ms, level + tires * strength)
        return strength

    def begin_step(self, now_ms: int) -> None:
        self._at_step_start = self.at(slice(None), now_ms)
