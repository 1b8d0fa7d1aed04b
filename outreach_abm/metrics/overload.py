"""Signs that a channel gets more work than it can do."""

import numpy as np

from outreach_abm.core.arrays import Floats

MOST_EXPIRING = 0.1


def is_growing(backlog: Floats, arrivals: Floats) -> bool:
    """Whether a queue, counted at each day's end, is still growing as the run ends.

    The last days are compared with earlier ones: the same weekdays if the run is over a week, so
    that a weekend's pile-up is not growth. Their mean, lowest point and last day must all have
    risen: by more than chance explains, or else on every one of three days or more. Slow growth
    also counts if it stands out over half the run, and has kept at least half its pace.
    """
    days = len(backlog)
    if days == 1:
        return bool(backlog[0] > arrivals[0] / 2)
    rises = np.diff(backlog, prepend=0) > 0
    lag = days // 2 if days <= 7 else 7 * max(1, days // 28)
    growth = _growth(backlog, lag)
    # In a week or less, one step up is a batch that has just come.
    if growth <= 0 or (days <= 7 and rises.sum() < 2):
        return False
    if growth > _by_chance(arrivals, lag) or (days >= 3 and rises[1:][1 - max(3, 2 * lag) :].all()):
        return True
    half = 7 * (days // 14)
    if half <= lag:
        return False
    slow_growth = _growth(backlog, half)
    return slow_growth > _by_chance(arrivals, half) and growth / lag >= slow_growth / half / 2


def is_slight(backlog: Floats, arrivals: Floats) -> bool:
    """Whether the last of two weeks or more added under a tenth of its arrivals to the backlog."""
    return len(backlog) >= 14 and bool(backlog[-1] - backlog[-8] < arrivals[-7:].sum() / 10)


def _growth(backlog: Floats, lag: int) -> float:
    before = backlog[-2 * lag : -lag]
    last = backlog[-len(before) :]
    return float(min(last.mean() - before.mean(), last.min() - before.min(), last[-1] - before[-1]))


def _by_chance(arrivals: Floats, days: int) -> float:
    """About one SD of the difference between random arrivals and as many random services."""
    return float(1.5 * np.sqrt(arrivals[-days:].sum()))
