"""The smallest size at which a share of trials reaches a target."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, sqrt

from scipy.special import ndtri

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.analysis.rejections import rate
from outreach_abm.core.arrays import Flags

LEAST_SIZE = 4
_PILOT_TRIALS = 100
_MOST_PILOTS, _MOST_ROUNDS = 12, 5
_MOST_GROWTH = 4.0
_CLOSE = 1.15  # Within this ratio of a simulated size, the power curve's shape hardly matters.


@dataclass(frozen=True)
class Found:
    """`size` is None if no size up to `last_tried` is enough. `low` to `high` is 95%."""

    size: int | None
    low: int | None
    high: int | None
    last_tried: int


def smallest_size(
    succeeded: Callable[[int, int], Flags],
    target: float,
    by_chance: float,
    start: int,
    most: int,
    trials: int,
) -> Found:
    """`succeeded(size, trials)` says which trials did; `by_chance` is the share with no patients.

    On the normal scale, power rises with the square root of the size. That proposes each next size,
    from small pilots until the target is in sight, and then from full rounds.
    """
    floor = float(ndtri(by_chance))

    def growth(share: float | None, count: int) -> float:
        share = min(max(share or 0.0, 0.5 / count), 1 - 0.5 / count)
        gained = max(float(ndtri(share)) - floor, 1e-3)
        return ((float(ndtri(target)) - floor) / gained) ** 2

    def approach(size: int, count: int, rounds: int) -> tuple[int, Estimate]:
        short, ample = 0, None  # Sizes that are clearly too small, and clearly large enough.
        for left in reversed(range(rounds)):
            found = rate(succeeded(size, count))
            factor = growth(found["mean"], count)
            if (found["high"] or 0) < target:
                short = size
            elif (found["low"] or 0) > target:
                ample = size
            elif count < trials:
                break
            if not left or (1 / _CLOSE < factor < _CLOSE and found["mean"] not in (0, 1)):
                break
            proposed = ceil(size * min(max(factor, 1 / _MOST_GROWTH), _MOST_GROWTH))
            if found["mean"] == 1:  # It says nothing of how far there is to go.
                proposed = min(proposed, size // 2)
            if ample is not None and short and not short < proposed < ample:
                proposed = ceil(sqrt(short * ample))
            if size == (proposed := min(max(proposed, LEAST_SIZE), most)):
                break
            size = proposed
        return size, found

    pilot = min(trials, _PILOT_TRIALS)
    size, found = approach(min(max(start, LEAST_SIZE), most), pilot, _MOST_PILOTS)
    if size == most and (found["high"] or 0) < target:
        return Found(None, None, None, size)
    if pilot < trials:
        nudged = min(max(ceil(size * min(growth(found["mean"], pilot), 2)), LEAST_SIZE), most)
        size, found = approach(nudged, trials, _MOST_ROUNDS)
    low, middle, high = (
        max(ceil(size * growth(share, trials)), LEAST_SIZE)
        for share in (found["high"], found["mean"], found["low"])
    )
    if middle > most:
        return Found(None, None, None, size)
    return Found(middle, low, high, size)
