"""Means over replications, with 95% Student-t intervals."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outreach_abm.core.arrays import Floats


class Estimate(TypedDict):
    """A mean and its 95% interval. None is undefined."""

    mean: float | None
    low: float | None
    high: float | None


type Estimates = Mapping[str, Estimate]


def estimate(values: Floats) -> Estimate:
    """Estimate the mean of independent values, leaving out those that are not finite.

    One value has no interval. Equal values give exactly that value, with no width.
    """
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return Estimate(mean=None, low=None, high=None)
    offsets = values - values[0]
    mean = float(values[0] + offsets.mean())
    if len(values) == 1:
        return Estimate(mean=mean, low=None, high=None)
    standard_error = offsets.std(ddof=1) / np.sqrt(len(values))
    margin = float(stdtrit(len(values) - 1, 0.975) * standard_error)
    return Estimate(mean=mean, low=mean - margin, high=mean + margin)


def estimates(runs: pd.DataFrame) -> Estimates:
    """Estimate each column of a frame that has a row for each replication."""
    columns = runs.to_numpy(dtype=np.float64).T
    return {name: estimate(values) for name, values in zip(runs.columns, columns, strict=True)}


def paired_differences(runs: pd.DataFrame, baseline: pd.DataFrame) -> Estimates:
    """Estimate `runs - baseline` for each column of `runs`, pairing rows by their index.

    A replication counts only where both sides have a value.
    """
    return estimates(runs - baseline.reindex(index=runs.index, columns=runs.columns))


def bands(values: Floats) -> pd.DataFrame:
    """`estimate` for many columns at once: a row of mean, low and high for each."""
    known = np.isfinite(values)
    count = known.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.where(known, values, 0).sum(axis=0) / count
        squares = (np.where(known, values - mean, 0) ** 2).sum(axis=0)
        margin = stdtrit(count - 1, 0.975) * np.sqrt(squares / (count - 1) / count)
    return pd.DataFrame({"mean": mean, "low": mean - margin, "high": mean + margin})
