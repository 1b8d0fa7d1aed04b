"""What observed figures can and cannot say about the parameters that were fitted to them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from outreach_abm.core.arrays import Flags, Floats

# Finite differences are no more exact than this share of the strongest effect.
_FAINT = 0.02
# An interval over half the range wide has taught little.
_WIDE = 0.25
_TIED = 0.9


@dataclass(frozen=True)
class Identification:
    """`margins` are 95% half-widths as shares of each range, NaN where the data set no limit."""

    margins: Floats
    determined: Flags
    confounded: list[list[int]]  # Groups whose members can make up for each other.


def identify(slopes: Floats, runs: Floats) -> Identification:
    """Judge a least-squares fit by its linear approximation.

    `slopes[replication, metric, parameter]` is the change in a metric over a parameter's whole
    range, and `runs[replication, metric]` are the metrics at the fit, in the same units. The
    observed figures are taken to vary as one run does.
    """
    count = len(runs)
    sizes = np.linalg.norm(slopes.mean(axis=0), axis=0)
    sizes = np.where(sizes > 0, sizes, 1.0)
    scaled = slopes / sizes
    _, _, directions = np.linalg.svd(scaled.mean(axis=0))
    effects = scaled @ directions.T
    strength = np.linalg.norm(effects.mean(axis=0), axis=0)
    noise = np.sqrt(effects.var(axis=0, ddof=1).sum(axis=0) / count)
    seen = strength > np.maximum(_FAINT * strength.max(), stdtrit(count - 1, 0.99) * noise)

    blind = directions[~seen].T @ directions[~seen]
    free = np.diag(blind) > 0.01
    inverse = directions[seen].T @ (effects.mean(axis=0)[:, seen] / strength[seen] ** 2).T
    refits = (runs - runs.mean(axis=0)) @ inverse.T / sizes
    covariance = refits.T @ refits / (count - 1)
    spread = np.sqrt(np.diag(covariance))
    margins = np.where(free, np.nan, stdtrit(count - 1, 0.975) * spread * np.sqrt(1 + 1 / count))
    determined = margins <= _WIDE
    tied = np.abs(covariance) > _TIED * np.outer(spread, spread)
    linked = (np.abs(blind) > 0.1) | (tied & np.outer(margins > _WIDE, margins > _WIDE))
    groups, group_of = connected_components(linked, directed=False)
    members = [np.flatnonzero(group_of == group).tolist() for group in range(groups)]
    return Identification(margins, determined, [each for each in members if len(each) > 1])
