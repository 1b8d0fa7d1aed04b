"""Small regressions and their Wald tests, in NumPy: a power study fits many thousands.

A design matrix has a row for each term and a column for each patient.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import chdtrc, expit, fdtrc, log_expit

from outreach_abm.core.arrays import Floats, Ints

_REDUNDANT = 1e-9  # The share of a term's sum of squares that earlier terms leave unexplained.
_MOST_STEPS = 50
_SETTLED = 1e-8  # What one more step would take off the deviance.


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    covariance: Floats
    residual_df: int | None = None  # With it, tests are F; without, chi-square.
    separated: bool = False  # Some coefficients are infinite, and stand at large values.

    def p_value(self, terms: Ints) -> float | None:
        """The joint Wald test that these coefficients are all 0. None if it has no value."""
        if not len(terms):
            return None
        estimates = self.coefficients[terms]
        *_, solved, trouble = dposv(self.covariance[terms][:, terms], estimates)
        if trouble or not 0 <= (statistic := estimates @ solved) < np.inf:
            return None
        if self.residual_df is None:
            return float(chdtrc(len(terms), statistic))
        return float(fdtrc(len(terms), self.residual_df, statistic / len(terms)))


def independent_terms(design: Floats) -> Ints:
    """The rows that are not combinations of the rows before them."""
    gram = design @ design.T
    least = _REDUNDANT * gram.diagonal()
    try:
        if (np.linalg.cholesky(gram).diagonal() ** 2 > least).all():
            return np.arange(len(design))
    except np.linalg.LinAlgError:
        pass
    kept = []
    for term in range(len(gram)):
        if gram[term, term] > least[term]:
            kept.append(term)
            gram -= np.outer(gram[term], gram[term]) / gram[term, term]
    return np.array(kept, np.int64)


def fit_linear(design: Floats, outcome: Floats) -> Fit | None:
    """Least squares on independent terms. None if no variation is left to judge them by."""
    residual_df = len(outcome) - len(design)
    if residual_df < 1:
        return None
    inverse = np.linalg.inv(design @ design.T)
    coefficients = inverse @ (design @ outcome)
    residuals = outcome - coefficients @ design
    squares = residuals @ residuals
    if squares <= 1e-24 * (outcome @ outcome):
        return None
    return Fit(coefficients, inverse * (squares / residual_df), residual_df)


def fit_logistic(design: Floats, outcome: Floats) -> Fit | None:
    """Newton's method on independent terms. None if it does not settle."""
    coefficients, chance = np.zeros(len(design)), np.full(len(outcome), 0.5)
    for _ in range(_MOST_STEPS):
        information = (design * (chance * (1 - chance))) @ design.T
        score = design @ (outcome - chance)
        *_, step, trouble = dposv(information, score)
        if trouble:
            return None
        coefficients += step
        if abs(step @ score) < _SETTLED:
            # Under separation the deviance settles while each step still adds 1 to some log odds.
            separated = bool(np.abs(step @ design).max() > 0.1)
            return Fit(coefficients, np.linalg.inv(information), separated=separated)
        chance = expit(coefficients @ design)
    return None


def likelihood_ratio_p(kept: Floats, tested: Floats, outcome: Floats) -> float | None:
    """Whether the `tested` terms add to a logistic fit. Unlike Wald's, it survives separation."""
    deviances = []
    for design in (kept, np.concatenate([kept, tested])):
        if (fit := fit_logistic(design, outcome)) is None:
            return None
        deviances.append(-2 * log_expit((2 * outcome - 1) * (fit.coefficients @ design)).sum())
    return float(chdtrc(len(tested), max(deviances[0] - deviances[1], 0)))


def fit_gee(design: Floats, outcome: Floats, patients: Ints, start: Floats) -> Fit | None:
    """statsmodels' logistic GEE, exchangeable within patients. None if it does not settle."""
    from statsmodels.genmod.cov_struct import Exchangeable, Independence
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_estimating_equations import GEE

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # What they warn of is counted as a failed fit.
        # A correlation cannot be estimated unless somebody has two outcomes.
        within = Exchangeable() if np.bincount(patients).max() > 1 else Independence()
        model = GEE(outcome, design.T, patients, family=Binomial(), cov_struct=within)
        try:
            found = model.fit(start_params=start)
        except np.linalg.LinAlgError, ValueError:
            return None
    if found is None or not found.converged or not np.isfinite(found.cov_robust).all():
        return None
    return Fit(found.params, found.cov_robust)
