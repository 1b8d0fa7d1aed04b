"""Q-learning by least squares, with intervals that widen where later arms nearly tie.

Taking the best later arm is not smooth at a tie, so the usual errors fail there. The remedy is the
adaptive m-out-of-n bootstrap (Chakraborty, Laber and Zhao 2013). Here each regression's error is
drawn from its sandwich covariance, scaled as for m patients, and passed through the exact maximum.
No draw can then leave an arm empty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints

_DRAWS = 4000
_TIE_Z = 3.29  # A lead is a near tie unless it is significant at 0.001.
_SHRINK = 0.1  # With everybody tied, m is n to the power 1 / (1 + this).
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Stage:
    """One regression. `designs[a]` has the terms of `rows` as if all had got arm a."""

    rows: Ints
    designs: Floats  # Arms by rows by terms, of full rank as observed.
    got: Ints
    offered: Flags  # Arms by rows.

    @cached_property
    def observed(self) -> Floats:
        return self.designs[self.got, np.arange(len(self.rows))]

    @cached_property
    def solver(self) -> Floats:
        """Takes outcomes to coefficients."""
        orthogonal, triangle = np.linalg.qr(self.observed)
        return np.linalg.solve(triangle, orthogonal.T)

    def scores(self, coefficients: Floats) -> Floats:
        return np.where(self.offered, self.designs @ coefficients, -np.inf)

    def best_scores(self, draws: Floats) -> Floats:
        """Rows by draws, for coefficients given as terms by draws."""
        best = np.full((len(self.rows), draws.shape[1]), -np.inf)
        for design, offered in zip(self.designs, self.offered, strict=True):
            np.maximum(best, design @ draws, out=best, where=offered[:, None])
        return best


@dataclass(frozen=True)
class StageFit:
    coefficients: Floats
    errors: Floats  # Terms by draws.
    best: Ints
    leads: Floats  # Each row's terms under its best arm, minus those under its second best.
    near_tie: Flags

    def estimate(self, contrast: Floats) -> tuple[float, float, float]:
        """A sum of coefficients, and its 95% interval."""
        return _interval(float(contrast @ self.coefficients), contrast @ self.errors)


@dataclass(frozen=True)
class QFit:
    stages: list[StageFit]
    value: tuple[float, float, float]  # The mean outcome under the rules, and its 95% interval.


def fit_q(stages: Sequence[Stage], outcome: Floats) -> QFit:
    """Maximize the outcome, last stage first. Who is not in a stage keeps their later value."""
    size = len(outcome)
    values = outcome.copy()
    coefficients, influences = [], []
    for stage in reversed(stages):
        fitted = stage.solver @ values[stage.rows]
        influence = np.zeros((len(fitted), size))
        influence[:, stage.rows] = stage.solver * _residuals(stage, values[stage.rows], fitted)
        values[stage.rows] = stage.scores(fitted).max(0)
        coefficients.append(fitted)
        influences.append(influence)
    value = float(values.mean())
    *noises, value_noise = _draw([*influences, (values - value)[None] / size])
    backward = list(zip(reversed(stages), coefficients, noises, strict=True))

    fits: list[StageFit] = []
    tied = np.zeros(size, np.bool_)
    for done, (stage, fitted, _) in enumerate(backward, 1):
        errors, _ = _propagate(backward[:done], _scale(tied), size)
        second, best = np.argsort(stage.scores(fitted), 0, kind="stable")[-2:]
        rows = np.arange(len(stage.rows))
        leads = stage.designs[best, rows] - stage.designs[second, rows]
        variances = (leads @ np.atleast_2d(np.cov(errors)) * leads).sum(1)
        near_tie = (leads @ fitted) ** 2 <= _TIE_Z**2 * variances
        tied[stage.rows[near_tie]] = True
        fits.insert(0, StageFit(fitted, errors, best, leads, near_tie))
    _, moved = _propagate(backward, _scale(tied), size)
    return QFit(fits, _interval(value, moved + _scale(tied) * value_noise[0]))


def _residuals(stage: Stage, values: Floats, fitted: Floats) -> Floats:
    """Left-one-out residuals (HC3). A row that is fitted exactly borrows the others' spread."""
    residuals = values - stage.observed @ fitted
    room = 1 - np.einsum("ij,ji->i", stage.observed, stage.solver)
    pooled = np.sqrt(residuals @ residuals / (len(values) - len(fitted)))
    return np.where(room > 1e-8, residuals / np.maximum(room, 1e-8), pooled)


def _draw(influences: list[Floats]) -> list[Floats]:
    """Jointly normal errors, the same at every call, whose sample covariance is the sandwich's."""
    stacked = np.vstack(influences)
    root = np.linalg.qr(stacked.T, mode="r").T
    half = np.random.default_rng(0).standard_normal((_DRAWS // 2, root.shape[1]))
    half = np.linalg.qr(half)[0].T * np.sqrt(len(half))
    ends = np.cumsum([len(each) for each in influences])[:-1]
    return np.split(root @ np.hstack([half, -half]), ends)


def _scale(tied: Flags) -> float:
    """The square root of n / m."""
    return float(len(tied) ** (_SHRINK * tied.mean() / (1 + _SHRINK) / 2))


def _propagate(
    backward: Sequence[tuple[Stage, Floats, Floats]], scale: float, size: int
) -> tuple[Floats, Floats]:
    """The errors of the earliest of these stages, and of the mean value from there on."""
    errors, moved = [], []
    fitted_best = [stage.scores(fitted).max(0)[:, None] for stage, fitted, _ in backward]
    width = max(1, _CELLS_AT_ONCE // size)
    for start in range(0, _DRAWS, width):
        shifts = np.zeros((size, min(width, _DRAWS - start)))
        for (stage, fitted, noise), best in zip(backward, fitted_best, strict=True):
            error = scale * noise[:, start : start + width] + stage.solver @ shifts[stage.rows]
            shifts[stage.rows] = stage.best_scores(fitted[:, None] + error) - best
        errors.append(error)
        moved.append(shifts.mean(0))
    return np.hstack(errors), np.concatenate(moved)


def _interval(estimate: float, errors: Floats) -> tuple[float, float, float]:
    low, high = estimate - np.quantile(errors, [0.975, 0.025])
    return estimate, float(low), float(high)
