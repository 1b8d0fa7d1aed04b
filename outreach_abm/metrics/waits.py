"""Waits and service levels, for each channel and group."""

from collections.abc import Iterator
from math import log

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.units import MINUTE_MS
from outreach_abm.metrics.groups import Grouping, Metrics, ratio

# Each bin is 1% wide, and stands for the mean of the waits in it.
_BINS_PER_E = 1 / log(1.01)
_BINS = 3_000

# What became of an order, as bits.
NEVER_ATTEMPTED, DUE, TRIED_IN_TIME, REACHED_IN_TIME = 1, 2, 4, 8
_FATES = np.arange(16)


class Waits:
    """One channel's orders. Totals for everybody come from the last grouping, to save a pass."""

    def __init__(self, groupings: list[Grouping]) -> None:
        self._groupings = groupings[1:] or groupings
        sizes = [len(grouping.suffixes) for grouping in self._groupings]
        self._counts = [np.zeros((size, _BINS)) for size in sizes]
        self._sums_ms = [np.zeros((size, _BINS)) for size in sizes]
        self._fates = [np.zeros((size, len(_FATES))) for size in sizes]

    def add(self, rows: Ints, wait_ms: Ints, fates: Ints) -> None:
        waits = wait_ms.astype(np.float64)
        logs = np.log(waits.astype(np.float32) + 1) * _BINS_PER_E
        bins = np.minimum(logs, _BINS - 1).astype(np.int64)
        any_fate = fates.any()
        for number, grouping in enumerate(self._groupings):
            groups = grouping.codes[rows]
            cells = groups * _BINS + bins
            _count_into(self._counts[number], cells)
            _count_into(self._sums_ms[number], cells, waits)
            if any_fate:
                _count_into(self._fates[number], groups * len(_FATES) + fates)

    def _tables(self) -> Iterator[tuple[str, Floats, Floats, Floats]]:
        yield "", self._counts[-1].sum(0), self._sums_ms[-1].sum(0), self._fates[-1].sum(0)
        for grouping, *tables in zip(
            self._groupings, self._counts, self._sums_ms, self._fates, strict=True
        ):
            if grouping.suffixes != ("",):
                yield from zip(grouping.suffixes, *tables, strict=True)

    def metrics(self, has_target: bool) -> Metrics:
        metrics: Metrics = {}
        for suffix, counts, sums_ms, fates in self._tables():
            never, due, tried, reached = (
                float(fates[_FATES & bit > 0].sum())
                for bit in (NEVER_ATTEMPTED, DUE, TRIED_IN_TIME, REACHED_IN_TIME)
            )
            found = {
                "never_attempted": never,
                "wait_mean_min": ratio(sums_ms.sum() / MINUTE_MS, counts.sum()),
                "wait_p90_min": _percentile_min(counts, sums_ms, 0.9),
                "service_level": ratio(tried, due) if has_target else None,
                "reached_in_target": ratio(reached, due) if has_target else None,
            }
            metrics |= {name + suffix: value for name, value in found.items()}
        return metrics


def _count_into(table: Floats, cells: Ints, weights: Floats | None = None) -> None:
    found = np.bincount(cells, weights)
    table.reshape(-1)[: len(found)] += found


def _percentile_min(counts: Floats, sums_ms: Floats, share: float) -> float | None:
    """Interpolates between the two nearest waits, as numpy.percentile does."""
    through = counts.cumsum()
    if not through[-1]:
        return None
    rank = share * (through[-1] - 1)
    bins = through.searchsorted([np.floor(rank), np.ceil(rank)], side="right")
    low_ms, high_ms = sums_ms[bins] / counts[bins]
    return float(low_ms + (high_ms - low_ms) * (rank % 1)) / MINUTE_MS
