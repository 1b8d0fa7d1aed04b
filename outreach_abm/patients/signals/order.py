"""The lowest, highest and median of many short lists at once."""

from functools import cache

import numpy as np

from outreach_abm.core.arrays import Floats


@cache
def _network(length: int) -> list[tuple[int, int]]:
    """The pairs to compare so that the lower half and the middle end in order.

    They are those of Batcher's merge exchange that bear on these places.
    """
    pairs = []
    top = stride = 1 << (length - 1).bit_length() >> 1
    while stride:
        limit, bit, gap = top, 0, stride
        while gap:
            pairs += [(i, i + gap) for i in range(length - gap) if i & stride == bit]
            limit, bit, gap = limit >> 1, stride, limit - stride
        stride >>= 1
    needed, kept = set(range(length // 2 + 1)), []
    for pair in reversed(pairs):
        if needed.intersection(pair):
            needed.update(pair)
            kept.append(pair)
    return kept[::-1]


def order_statistics(values: Floats, lowest: Floats, highest: Floats, median: Floats) -> None:
    """Fill in the three, over the first axis and leaving out NaN. `values` is overwritten.

    A sorting network compares whole rows, which is several times as fast as sorting each list.
    """
    highest[:] = np.fmax.reduce(values)
    count = (values == values).view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(values)))
    levels, spare = list(values), np.empty_like(values[0])
    for low, high in _network(len(values)):
        # NaN goes last: fmin passes over it, and maximum hands it on.
        np.fmin(levels[low], levels[high], out=spare)
        np.maximum(levels[low], levels[high], out=levels[high])
        levels[low], spare = spare, levels[low]
    lowest[:] = levels[0]
    lower_half = np.array(levels[: len(levels) // 2 + 1])
    size, cells = np.intp(count.size), np.arange(count.size).reshape(count.shape)
    lower, upper = (
        lower_half.take((place >> 1) * size + cells) for place in (count - (count > 0), count)
    )
    np.multiply(lower + upper, 0.5, out=median)
