"""Waits and service levels, for each channel and group."""

from collections.abc import Iterator

import numpy as np

from outreach_abm.core.arrays import Floats
from outreach_abm.core.units import MINUTE_MS
from outreach_abm.metrics import tally
from outreach_abm.metrics.groups import Grouping, Metrics, ratio


class Waits:
    """One channel's orders. Totals for everybody come from the first grouping, to save a pass."""

    def __init__(self, groupings: list[Grouping]) -> None:
        self._groupings = groupings[1:] or groupings
        firsts = np.cumsum([0, *(len(grouping.suffixes) for grouping in self._groupings)])
        codes = np.column_stack([grouping.codes for grouping in self._groupings])
        self.groups = (codes + firsts[:-1]).astype(np.int32)
        self.waits_ms = np.zeros((firsts[-1], tally.BINS, 2))
        self.fates = np.zeros((firsts[-1], tally.FATES))

    def _tables(self) -> Iterator[tuple[str, Floats, Floats]]:
        everybody = len(self._groupings[0].suffixes)
        yield "", self.waits_ms[:everybody].sum(0), self.fates[:everybody].sum(0)
        suffixes = [suffix for grouping in self._groupings for suffix in grouping.suffixes]
        if suffixes != [""]:
            yield from zip(suffixes, self.waits_ms, self.fates, strict=True)

    def metrics(self, has_target: bool) -> Metrics:
        metrics: Metrics = {}
        for suffix, waits_ms, fates in self._tables():
            (counts, sums_ms), (never, due, tried, reached) = waits_ms.T, fates.tolist()
            found = {
                "never_attempted": never,
                "wait_mean_min": ratio(sums_ms.sum() / MINUTE_MS, counts.sum()),
                "wait_p90_min": _percentile_min(counts, sums_ms, 0.9),
                "service_level": ratio(tried, due) if has_target else None,
                "reached_in_target": ratio(reached, due) if has_target else None,
            }
            metrics |= {name + suffix: value for name, value in found.items()}
        return metrics


def _percentile_min(counts: Floats, sums_ms: Floats, share: float) -> float | None:
    """Interpolates between the two nearest waits, as numpy.percentile does.

    A bin stands for the mean of the waits in it.
    """
    through = counts.cumsum()
    if not through[-1]:
        return None
    rank = share * (through[-1] - 1)
    bins = through.searchsorted([np.floor(rank), np.ceil(rank)], side="right")
    low_ms, high_ms = sums_ms[bins] / counts[bins]
    return float(low_ms + (high_ms - low_ms) * (rank % 1)) / MINUTE_MS
