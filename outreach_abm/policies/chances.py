"""Scores become chances, and chances become choices, so that the logged chance is the real one.

Tables have a row for each action and a column for each patient.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from outreach_abm.core.arrays import Flags, Floats, Ints

TIE = 1e-9  # Scores this close are tied, so that rounding does not decide.
_NODES = np.array([-5, -3, -2, -1.3, -0.75, -0.25, 0.25, 0.75, 1.3, 2, 3, 5])
_CELLS = 1_000_000


def greedy(scores: Floats) -> Floats:
    is_best = scores >= scores.max(axis=0) - TIE
    chances: Floats = is_best.astype(np.float64)
    if np.count_nonzero(is_best) != scores.shape[1]:
        chances *= 1 / chances.sum(axis=0)
    return chances


def chance_of_best(means: Floats, sds: Floats) -> Floats:
    """The chance that each of some independent normals is the largest, to within about 0.01."""
    actions, count = means.shape
    width = max(1, _CELLS // (actions * actions * len(_NODES)))
    parts = [slice(start, start + width) for start in range(0, count, width)]
    return np.hstack([_integrate(means[:, p], np.maximum(sds[:, p], TIE)) for p in parts])


def _integrate(means: Floats, sds: Floats) -> Floats:
    # The grid holds every action's own quantiles, so a narrow one beside a wide one is resolved.
    grid = np.sort(np.vstack(means + _NODES[:, None, None] * sds), axis=0)
    below = ndtr((grid - means[:, None]) / sds[:, None])
    # The maximum falls in each cell with a known chance, which is shared by who rises there.
    lands = np.diff(below.prod(axis=0), axis=0)
    rises = np.diff(below, axis=1) / (below[:, 1:] + below[:, :-1] + 1e-300)
    chances = (lands * rises / (rises.sum(axis=0) + 1e-300)).sum(axis=1)
    normalized: Floats = chances / chances.sum(axis=0)
    return normalized


def draw(chances: Floats, luck_of: Callable[[], Floats]) -> tuple[Ints, Floats]:
    """Each patient's action and its chance. Luck is asked for only if some choice is in doubt."""
    if (highest := chances.max(axis=0)).min(initial=1) == 1:
        return (np.arange(len(chances), dtype=np.float64) @ chances).astype(np.int64), highest
    count = len(highest)
    picked, below = np.zeros(count, np.int64), np.zeros(count)
    luck = luck_of() * chances.sum(axis=0)
    for row in chances[:-1]:
        below += row
        picked += below <= luck
    return picked, chances.take(picked * count + np.arange(count))


def ration(wanted: Floats, advantage: Floats, budget: float, spread: float) -> Floats:
    """Cut chances until they add up to the budget, keeping those with the most advantage.

    The share `spread` of the budget is shared by all in proportion, so that learning goes on.
    """
    total = wanted.sum()
    if total <= budget:
        return wanted
    shared = wanted * (spread * budget / total)
    _, rank = np.unique(-np.round(advantage / TIE), return_inverse=True)
    rest = np.bincount(rank, wanted - shared)
    room = (1 - spread) * budget - (rest.cumsum() - rest)
    kept: Floats = shared + (wanted - shared) * np.clip(room / (rest + 1e-300), 0, 1)[rank]
    return kept


def draw_within_budget(chances: Floats, turn: Floats, offset: float) -> Flags:
    """Choose each patient with their chance, and never more than the chances' sum rounded up."""
    order = turn.argsort()
    marks = np.floor(np.round(chances[order].cumsum(), 9) + offset)
    chosen = np.zeros(len(order), np.bool_)
    chosen[order] = np.diff(marks, prepend=0) > 0
    return chosen
