"""Fit a scenario's distributions to observed times, in whatever unit they come."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.core.arrays import Flags, Floats


@dataclass(frozen=True)
class Fit:
    """`settings` are the family's keys in a scenario. Lower `bic` is better."""

    family: str
    settings: dict[str, float]
    bic: float
    gap: float  # The largest distance between the fitted and observed cumulative shares.
    sd: float
    median: float
    p90: float


def fit_durations(times: Floats) -> list[Fit]:
    """Each family's likeliest member among those with the sample's mean, best first.

    The mean is held because it sets the workload. `times` are above 0; equal ones have no fit.
    """
    mean, sd = float(times.mean()), float(times.std())
    if sd <= 1e-6 * mean:
        return []
    # The free maximum's mean can be several percent off; this is the maximum with the mean held.
    log_variance = 2 * (np.sqrt(1 + np.mean(np.log(times / mean) ** 2)) - 1)
    shape = stats.gamma.fit(times, floc=0)[0]
    reach = float(np.abs(times - mean).max()) * (1 + 1e-9)
    families: dict[str, Any] = {
        "exponential": stats.expon(scale=mean),
        "lognormal": stats.lognorm(np.sqrt(log_variance), scale=mean * np.exp(-log_variance / 2)),
        "gamma": stats.gamma(shape, scale=mean / shape),
    }
    if mean > 3 * sd:  # Otherwise negative draws, which count as 0, would move the mean.
        families["normal"] = stats.norm(mean, sd)
    if reach <= mean:
        families["uniform"] = stats.uniform(mean - reach, 2 * reach)
    values, counts = np.unique(times, return_counts=True)
    through = counts.cumsum() / len(times)
    fits = []
    for family, fitted in families.items():
        settings = {"mean": mean, "sd": float(fitted.std())}
        if family == "exponential":
            del settings["sd"]
        if family == "uniform":
            settings = {"low": mean - reach, "high": mean + reach}
        bic = len(settings) * np.log(len(times)) - 2 * counts @ fitted.logpdf(values)
        shares = fitted.cdf(values)
        gap = np.maximum(through - shares, shares - through + counts / len(times)).max()
        figures = (bic, gap, fitted.std(), *fitted.ppf([0.5, 0.9]))
        fits.append(Fit(family, settings, *map(float, figures)))
    return sorted(fits, key=lambda fit: fit.bic)


def mean_patience(waits: Floats, hung_up: Flags) -> Estimate:
    """The mean of an exponential patience, where a caller who was answered had some left."""
    total, count = float(waits.sum()), int(hung_up.sum())
    if not count:
        return Estimate(mean=None, low=None, high=None)
    low, high = (total / stats.gamma.ppf(level, count) for level in (0.975, 0.025))
    return Estimate(mean=total / count, low=float(low), high=float(high))


def hang_up_curve(waits: Floats, hung_up: Flags, mean: float) -> pd.DataFrame:
    """The share who would be gone by some typical waits: by Kaplan-Meier, and if exponential."""
    times, counts = np.unique(waits[hung_up], return_counts=True)
    at_risk = len(waits) - np.sort(waits).searchsorted(times)
    staying = np.concatenate([[1.0], np.cumprod(1 - counts / at_risk)])
    marks = np.unique(np.quantile(waits, [0.25, 0.5, 0.75, 0.95], method="lower"))
    observed = 1 - staying[times.searchsorted(marks, side="right")]
    return pd.DataFrame({"wait": marks, "observed": observed, "fitted": -np.expm1(-marks / mean)})
