"""Causal excursion effects in a micro-randomized trial.

WCLS (Boruvka et al. 2018) gives a difference in means, and EMEE (Qian et al. 2021) a log relative
risk. Both hold even if the controls are the wrong model for the outcome.
"""

from dataclasses import dataclass

import numpy as np

from outreach_abm.core.arrays import Floats, Ints

_MOST_STEPS = 100
_SINGULAR = 1e11  # A condition number.


class NoEstimate(Exception):
    """The data do not settle every coefficient."""


@dataclass(frozen=True)
class Decisions:
    """A row for each decision at which a patient was available, in any order."""

    patient: Ints
    outcome: Floats
    treated: Floats  # 1 or 0
    probability: Floats  # Of treatment, strictly between 0 and 1.
    controls: Floats  # A column for each, without the intercept.
    moderators: Floats  # The same.


@dataclass(frozen=True)
class Fit:
    """The effect where every moderator is 0, and then its slope on each."""

    coefficients: Floats
    plain: Floats  # The sandwich covariance, clustered on patients.
    corrected: Floats  # The same, with Mancl and DeRouen's correction for few patients.
    df: int


def wcls(decisions: Decisions, numerator: float) -> Fit:
    """Weighted and centered least squares."""
    model = _Model(decisions, numerator)
    coefficients = _solve(model.weighted.T @ model.design, model.weighted.T @ decisions.outcome)
    residuals = decisions.outcome - model.design @ coefficients
    return model.fit(coefficients, residuals, model.design, model.design)


def emee(decisions: Decisions, numerator: float) -> Fit:
    """The estimator of the marginal excursion effect, for an outcome of 0 or 1."""
    model = _Model(decisions, numerator)
    outcome, split = decisions.outcome, model.controls.shape[1]
    exposure = decisions.treated[:, None] * model.moderators

    def parts(coefficients: Floats) -> tuple[Floats, Floats]:
        """The outcome with the treatment's effect taken out, and what the controls expect."""
        logs = np.clip(
            [-exposure @ coefficients[split:], model.controls @ coefficients[:split]], -50, 50
        )
        return outcome * np.exp(logs[0]), np.exp(logs[1])

    def slopes(effect: Floats, expected: Floats) -> Floats:
        return np.hstack([expected[:, None] * model.controls, effect[:, None] * exposure])

    if not outcome.any():
        raise NoEstimate
    coefficients = np.zeros(model.design.shape[1])
    coefficients[0] = np.log(outcome.mean())
    for _ in range(_MOST_STEPS):
        untreated, expected = parts(coefficients)
        residuals, gradient = untreated - expected, slopes(untreated, expected)
        step = _solve(model.weighted.T @ gradient, model.weighted.T @ residuals)
        if (size := np.abs(step).max()) < 1e-10:
            return model.fit(coefficients, residuals, gradient, slopes(expected, expected))
        coefficients += step / max(1, size)  # A full Newton step can overshoot an exponential.
    raise NoEstimate


class _Model:
    """What the two estimators share. Columns are standardized, so that units cannot matter."""

    def __init__(self, decisions: Decisions, numerator: float) -> None:
        treated, probability = decisions.treated, decisions.probability
        self._order = np.argsort(decisions.patient, kind="stable")
        self._starts = np.unique(decisions.patient[self._order], return_index=True)[1]
        self.controls, _ = _standardized(decisions.controls)
        self.moderators, self._to_units = _standardized(decisions.moderators)
        self.design = np.hstack([self.controls, (treated - numerator)[:, None] * self.moderators])
        weights = np.where(treated, numerator / probability, (1 - numerator) / (1 - probability))
        self.weighted = weights[:, None] * self.design

    def _by_patient(self, factor: Floats) -> Floats:
        terms = self.weighted * factor[:, None]
        sums: Floats = np.add.reduceat(terms[self._order], self._starts)
        return sums

    def fit(self, coefficients: Floats, residuals: Floats, gradient: Floats, hat: Floats) -> Fit:
        """`gradient` is minus the residuals' derivative, and `hat` that of the fitted values."""
        bread, scores = self.weighted.T @ gradient, self._by_patient(residuals)
        own = np.stack([self._by_patient(column) for column in hat.T], axis=2)
        # The correction inverts a matrix as large as a patient's decisions. By Woodbury's
        # identity it is enough to take that patient's part out of the bread.
        plain = _solve(bread, scores.T)
        corrected = _solve(bread - own, scores[:, :, None])[..., 0].T
        split = self.controls.shape[1]
        plain, corrected = self._to_units @ plain[split:], self._to_units @ corrected[split:]
        return Fit(
            self._to_units @ coefficients[split:],
            plain @ plain.T,
            corrected @ corrected.T,
            len(scores) - len(coefficients),
        )


def _standardized(columns: Floats) -> tuple[Floats, Floats]:
    """An intercept and z-scores, and the matrix that puts coefficients back in the given units."""
    means, spreads = columns.mean(axis=0), columns.std(axis=0)
    if not spreads.all():
        raise NoEstimate
    to_units = np.diag(np.append(1, 1 / spreads))
    to_units[0, 1:] = -means / spreads
    return np.column_stack([np.ones(len(columns)), (columns - means) / spreads]), to_units


def _solve(matrix: Floats, right: Floats) -> Floats:
    if not np.isfinite(matrix).all() or not np.all(np.linalg.cond(matrix) < _SINGULAR):
        raise NoEstimate
    return np.asarray(np.linalg.solve(matrix, right), np.float64)


def independent(columns: Floats) -> list[int]:
    """The columns that add something to an intercept and to those before them."""
    kept: list[int] = []
    basis = np.empty((len(columns), 0))
    for index, column in enumerate(columns.T):
        centered = column - column.mean()
        rest = centered - basis @ (basis.T @ centered)
        if np.ptp(column) and (size := np.linalg.norm(rest)) > 1e-5 * np.linalg.norm(centered):
            kept.append(index)
            basis = np.column_stack([basis, rest / size])
    return kept
