"""Caps on how often one patient may be tried."""

import numpy as np

from outreach_abm.core.arrays import OneOrMany
from outreach_abm.scenario import schema


class RollingLimit:
    """Allows an attempt once the nth last one is `per` old."""

    def __init__(self, size: int, limit: schema.Limit) -> None:
        self.channels = limit.channels
        self._per_ms = limit.per_ms
        self._counts_until_ms = np.zeros((limit.attempts, size), np.int64)
        self._oldest = np.zeros(size, np.int64)
        self.allowed_from_ms = np.zeros(size, np.int64)

    def note(self, rows: OneOrMany, at_ms: OneOrMany) -> None:
        oldest = self._oldest[rows]
        self._counts_until_ms[oldest, rows] = at_ms + self._per_ms
        self._oldest[rows] = oldest = (oldest + 1) % len(self._counts_until_ms)
        self.allowed_from_ms[rows] = self._counts_until_ms[oldest, rows]
