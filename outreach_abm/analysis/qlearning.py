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
_NEVER_Z = 6  # No draw overturns a lead of this many standard errors.
_ROWS_AT_ONCE = 32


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

    def moved(self, readers: Floats, fitted: Floats, errors: Floats) -> Floats:
        """How each draw of `errors` moves `readers @ best scores`.

        That is linear but for rows whose best arm may change, and those that are alike go together.
        """
        best = self.designs[self.scores(fitted).argmax(0), np.arange(len(self.rows))]
        moved: Floats = readers @ best @ errors
        gaps = ((self.designs - best) * self.offered[:, :, None]).swapaxes(0, 1)
        variances = (gaps @ (errors @ errors.T / _DRAWS) * gaps).sum(2)
        may_change = ((gaps @ fitted) ** 2 < _NEVER_Z**2 * variances).any(1)
        kinds, kind = np.unique(gaps[may_change], axis=0, return_inverse=True)
        weights = np.zeros((len(kinds), len(readers)))
        np.add.at(weights, kind.ravel(), readers.T[may_change])
        draws = fitted[:, None] + errors
        for start in range(0, len(kinds), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            moved += weights[some].T @ (kinds[some] @ draws).max(1)
        return moved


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
    root = np.asarray(np.linalg.qr(stacked.T, mode="r")).T
    root *= np.where(root.diagonal() < 0, -1, 1)  # QR's signs follow the order of the patients.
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
    ends = np.cumsum([len(fitted) for _, fitted, _ in backward])
    blocks = [slice(end - len(each[1]), end) for end, each in zip(ends, backward, strict=True)]
    # A row for each coefficient, and one for the mean: what it takes from each patient's value.
    reading = np.zeros((ends[-1] + 1, size))
    reading[-1] = 1 / size
    readers: list[Floats] = []
    for (stage, _, _), block in zip(backward[::-1], blocks[::-1], strict=True):
        readers.insert(0, reading[:, stage.rows])
        reading[:, stage.rows] = 0
        reading[block, stage.rows] = stage.solver
    errors = scale * np.vstack([*(noise for _, _, noise in backward), np.zeros(_DRAWS)])
    for (stage, fitted, _), block, reader in zip(backward, blocks, readers, strict=True):
        errors += stage.moved(reader, fitted, errors[block])
    return errors[blocks[-1]], errors[-1]


def _interval(estimate: float, errors: Floats) -> tuple[float, float, float]:
    low, high = estimate - np.quantile(errors, [0.975, 0.025])
    return estimate, float(low), float(high)
