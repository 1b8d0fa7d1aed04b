"""Each patient's recent entries of one kind, and totals over all of them."""

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.units import NEVER_MS


class Series:
    """Entries have a time and `width` values, of which any may be NaN. The newest is kept first."""

    def __init__(self, size: int, width: int, keep_ms: int) -> None:
        self.keep_ms = keep_ms
        self._times_ms = np.full((size, 2), -NEVER_MS)
        self._values = np.full((width, size, 2), np.nan)
        self.latest = np.full((width, size), np.nan)
        self.total = np.zeros((width, size))
        self.count = np.zeros((width, size))

    def add(self, rows: Ints, at_ms: OneOrMany, values: Floats) -> None:
        """An entry for each of these distinct patients, no older than their last."""
        if (self._times_ms[rows, -1] > at_ms - self.keep_ms).any():
            more = (0, max(2, self._times_ms.shape[1] // 2))
            self._times_ms = np.pad(self._times_ms, ((0, 0), more), constant_values=-NEVER_MS)
            self._values = np.pad(self._values, ((0, 0), (0, 0), more), constant_values=np.nan)
        self._times_ms[rows, 1:] = self._times_ms[rows, :-1]
        self._values[:, rows, 1:] = self._values[:, rows, :-1]
        self._times_ms[rows, 0], self._values[:, rows, 0] = at_ms, values
        given = ~np.isnan(values)
        self.latest[:, rows] = np.where(given, values, self.latest[:, rows])
        self.total[:, rows] += np.where(given, values, 0)
        self.count[:, rows] += given

    def recent(self, rows: Ints, now_ms: OneOrMany, span_ms: int) -> Floats:
        """Values by column, patient and entry, with NaN for those `span_ms` old or more."""
        inside = self._times_ms[rows] > np.reshape(now_ms - span_ms, (-1, 1))
        depth = max(1, int(inside.any(axis=0).sum()))
        return np.where(inside[:, :depth], self._values[:, :, :depth][:, rows], np.nan)


def mean_of(values: Floats) -> Floats:
    """Over the last axis, leaving out NaN; NaN if nothing is left."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)
    return mean
