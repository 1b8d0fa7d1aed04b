"""From many trials' p-values to rates, and from an effect to the textbook sample size."""

from math import ceil, isfinite, sqrt

import numpy as np
from scipy.special import ndtri

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.core.arrays import Flags, Floats

_Z = float(ndtri(0.975))


def rate(happened: Flags) -> Estimate:
    """The share of trials, with Wilson's 95% interval, which keeps a width at 0 and 1."""
    trials, share = len(happened), float(happened.mean())
    pull = _Z**2 / trials
    middle = (share + pull / 2) / (1 + pull)
    margin = _Z * sqrt((share * (1 - share) + pull / 4) / trials) / (1 + pull)
    return Estimate(
        mean=share,
        low=middle - margin if share > 0 else 0.0,
        high=middle + margin if share < 1 else 1.0,
    )


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values, with a row for each trial. NaN counts as a test with p = 1."""
    known = np.nan_to_num(p_values, nan=1.0)
    order = known.argsort(axis=1)
    scaled = np.take_along_axis(known, order, axis=1) * np.arange(known.shape[1], 0, -1)
    adjusted = np.empty_like(known)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(scaled, axis=1), axis=1)
    return np.minimum(adjusted, 1)


def formula_size(effect: float, weights: float, power: float, alpha: float) -> int | None:
    """Patients for a two-sided test of a difference of `effect` standard deviations.

    `weights` is the sum of the two sides' mean inverse probabilities: 4 for two equal arms, and
    4 (2 - r) for two regimes of a SMART that randomizes again all but the share r who respond.
    """
    if not (effect and isfinite(effect) and isfinite(weights)):
        return None
    return ceil(weights * float(ndtri(1 - alpha / 2) + ndtri(power)) ** 2 / effect**2)


def formula_inputs(
    outcome: Floats, one: Floats, other: Floats, controls: Floats
) -> dict[str, float]:
    """What the formula needs, from one trial; empty if a side has nobody.

    `one` and `other` weight each enrolled patient into two sides that share nobody. `controls`
    has a row for each baseline term, and `explained` is the share of variance that they account
    for: the square of their correlation with the outcome.
    """
    if not (one.any() and other.any()):
        return {}
    sides = np.stack([one / one.sum(), other / other.sum()])
    means = sides @ outcome
    centered = np.vstack([outcome, controls])
    centered -= (centered @ sides.T) @ (sides > 0)
    centered *= np.sqrt(sides.mean(axis=0))
    variance = float(centered[0] @ centered[0])
    fitted = centered[1:].T @ np.linalg.lstsq(centered[1:].T, centered[0])[0]
    return {
        "difference": float(means[1] - means[0]),
        "variance": variance,
        "explained": float(fitted @ fitted) / variance if variance else 0.0,
        "weights": float(len(outcome) * (sides**2).sum()),
    }
