"""Signs that a channel gets more work than it can do."""

import numpy as np

from outreach_abm.core.arrays import Floats

MOST_EXPIRING = 0.1


def is_growing(backlog: Floats, arrivals: Floats) -> bool:
    """Whether a queue, counted at each day's end, is still growing as the run ends.

    The last stretch of days is compared with the one before, in whole weeks where the run has
    them, so that a weekend's pile-up is not growth. Its mean, its lowest point and its last day
    must all have risen: by more than chance explains, or else on every one of three days or more.
    """
    days = len(backlog)
    if days == 1:
        return bool(backlog[0] > arrivals[0] / 2)
    length = days // 2 if days < 14 else 7 * max(1, days // 28)
    before, last = backlog[-2 * length : -length], backlog[-length:]
    growth = min(last.mean() - before.mean(), last.min() - before.min(), last[-1] - before[-1])
    if growth <= 0:
        return False
    steady = days >= 3 and (np.diff(backlog[-max(3, 2 * length) :]) > 0).all()
    return bool(steady or growth > 1.5 * np.sqrt(arrivals[-length:].sum()))
