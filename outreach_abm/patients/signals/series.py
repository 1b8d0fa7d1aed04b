"""Each patient's recent entries of one kind, and totals over all of them."""

from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.units import NEVER_MS

_KEEP_OR_HIDE = np.float32(0), np.float32(np.nan)


class Seen(NamedTuple):
    """A series as it stood at some moments, which are each array's last axis."""

    ages_ms: Ints  # By entry, the newest first.
    values: Floats  # By entry and column.
    latest: Floats  # By column, as are the rest.
    total: Floats
    given: Floats  # How many values make up the total.

    def within(self, span_ms: int) -> Floats:
        """A copy of the values, with NaN for those `span_ms` old or more."""
        inside = self.ages_ms < span_ms
        depth = max(1, np.count_nonzero(inside.any(axis=1)))
        return self.values[:depth] + np.where(inside[:depth, None], *_KEEP_OR_HIDE)

    @property
    def usual(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.total / self.given


class Series:
    """Entries have a time and `width` values, of which any may be NaN. The newest is kept first."""

    def __init__(self, size: int, width: int, keep_ms: int) -> None:
        self.width, self.keep_ms = width, keep_ms
        self._times_ms = np.full((2, size), -NEVER_MS)
        self._values = np.full((2, width, size), np.nan)
        self.latest = np.full((width, size), np.nan)
        self._total = np.zeros((width, size))
        self._count = np.zeros((width, size))

    def add(self, rows: Ints, at_ms: OneOrMany, values: Floats) -> None:
        """An entry for each of these distinct patients, no older than their last."""
        if (self._times_ms[-1, rows] > at_ms - self.keep_ms).any():
            more = (0, max(2, len(self._times_ms) // 2))
            self._times_ms = np.pad(self._times_ms, (more, (0, 0)), constant_values=-NEVER_MS)
            self._values = np.pad(self._values, (more, (0, 0), (0, 0)), constant_values=np.nan)
        for kept, new in (self._times_ms, at_ms), (self._values, values):
            kept[1:, ..., rows] = kept[:-1].take(rows, axis=-1)
            kept[0][..., rows] = new
        given = ~np.isnan(values)
        self.latest[:, rows] = np.where(given, values, self.latest[:, rows])
        self._total[:, rows] += np.where(given, values, 0)
        self._count[:, rows] += given

    def seen(self, rows: Ints, now_ms: OneOrMany, columns: slice = slice(None)) -> Seen:
        summaries = self.latest, self._total, self._count
        return Seen(
            now_ms - self._times_ms.take(rows, axis=-1),
            self._values[:, columns].take(rows, axis=-1),
            *(each[columns].take(rows, axis=-1) for each in summaries),
        )


def count_of(values: Floats) -> Floats:
    """Over the entries, leaving out NaN."""
    count: Floats = (values == values).sum(axis=0, dtype=np.float64)
    return count


def mean_of(values: Floats) -> Floats:
    """Over the entries, leaving out NaN; NaN if nothing is left."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis=0) / count_of(values)
    return mean
