"""How often people call, and how often they answer."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.units import HOUR_MS

# Where this many calls are due, chance gives none only once in 22,000 times.
SURELY_SOME = 10
_THURSDAY = 3  # The weekday of 1970-01-01.


def share(flags: Flags) -> Estimate:
    """The share that hold, with its exact (Clopper-Pearson) 95% interval."""
    yes, no = int(flags.sum()), int((~flags).sum())
    if not len(flags):
        return Estimate(mean=None, low=None, high=None)
    return Estimate(
        mean=yes / len(flags),
        low=float(betaincinv(yes, no + 1, 0.025)) if yes else 0.0,
        high=float(betaincinv(yes + 1, no, 0.975)) if no else 1.0,
    )


@dataclass(frozen=True)
class Arrivals:
    """`calls` and `hours` are by weekday (0 is Monday) and hour: the count, and the time seen."""

    calls: Ints
    hours: Ints
    days_left_out: Ints  # In whole or in part, counting from the first.

    @property
    def per_hour(self) -> Floats:
        """NaN where the log never covers that hour of the week."""
        return self.calls / np.where(self.hours > 0, self.hours, np.nan)


def count_arrivals(arrival_ms: Floats) -> Arrivals:
    """Count over every date from the first to the last. Times are from 1970.

    An empty date, or an empty start or end of the log, is left out where the same weekday is
    otherwise so busy that the line must have been closed or the log not kept.
    """
    hour = (arrival_ms // HOUR_MS).astype(np.int64)
    first_day, last_day = hour.min() // 24, hour.max() // 24
    hour -= first_day * 24
    counts = np.bincount(hour, minlength=(last_day - first_day + 1) * 24).reshape(-1, 24)
    weekday = (np.arange(first_day, last_day + 1) + _THURSDAY) % 7
    active = counts.any(axis=1)
    seen = np.ones(counts.shape, bool)
    ends = ((0, slice(hour.min())), (len(counts) - 1, slice(hour.max() % 24 + 1, None)))
    for day, hours in ends:
        others = active & (weekday == weekday[day])
        others[day] = False
        if others.any() and counts[others, hours].sum() >= SURELY_SOME * others.sum():
            seen[day, hours] = False
    for day in range(7):
        busy = active & (weekday == day)
        if busy.any() and counts[busy].sum() >= SURELY_SOME * busy.sum():
            seen[~active & (weekday == day)] = False
    calls, hours_seen = (
        np.array([each[weekday == day].sum(axis=0) for day in range(7)]) for each in (counts, seen)
    )
    return Arrivals(calls, hours_seen, np.flatnonzero(~seen.all(axis=1)))
