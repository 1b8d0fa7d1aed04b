"""One randomization's regression: the arm, centered moderators, and each arm x moderator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from outreach_abm.analysis.wald import (
    Fit,
    fit_gee,
    fit_linear,
    fit_logistic,
    independent_terms,
    likelihood_ratio_p,
)
from outreach_abm.core.arrays import Categories, Column, Floats, Ints, as_labels

MAIN = "main"


@dataclass(frozen=True)
class Randomized:
    """Patients who were randomized among the same options. No value is missing."""

    patients: Ints
    arms: Ints
    outcome: Floats
    moderators: Mapping[str, Column]
    controls: Sequence[Column] = ()  # Adjusted for, and not tested.
    strata: Sequence[Column] = ()  # Within which the arms were drawn.

    def shuffled(self, rng: np.random.Generator) -> Randomized:
        """The same patients with their arms dealt again, so that no arm has any effect."""
        if not self.strata:
            return replace(self, arms=rng.permutation(self.arms))
        keys = [as_labels(column).codes for column in self.strata]
        arms = np.empty_like(self.arms)
        arms[np.lexsort(keys)] = self.arms[np.lexsort([rng.permutation(len(arms)), *keys])]
        return replace(self, arms=arms)


@dataclass(frozen=True)
class Regression:
    design: Floats
    outcome: Floats
    patients: Ints
    tested: Mapping[str, Ints]  # The terms of MAIN, and of each moderator's interactions.
    has_uniform_arm: bool  # Everybody in some arm has the same outcome.

    def fit(self) -> Fit | None:
        """Logistic for a 0/1 outcome, otherwise linear. None if there is nothing to fit."""
        outcome = self.outcome
        if len(outcome) <= len(self.design) or outcome.min() == outcome.max():
            return None
        is_binary = ((outcome == 0) | (outcome == 1)).all()
        return (fit_logistic if is_binary else fit_linear)(self.design, outcome)

    def p_value(self, fit: Fit, name: str) -> float | None:
        """Wald's test, but for the main effect of an arm that separates, which it cannot see."""
        terms = self.tested[name]
        if name != MAIN or not len(terms) or not (fit.separated and self.has_uniform_arm):
            return fit.p_value(terms)
        kept = np.delete(self.design, np.concatenate(list(self.tested.values())), axis=0)
        return likelihood_ratio_p(kept, self.design[terms], self.outcome)


def _has_uniform_arm(group: Randomized) -> bool:
    counts, sums = np.bincount(group.arms), np.bincount(group.arms, group.outcome)
    return bool(((counts > 0) & ((sums == 0) | (sums == counts))).any())


def centered_terms(column: Column) -> Floats:
    """A number's row, or one for each category but the first that occurs; none if constant."""
    if isinstance(column, Categories):
        return _indicators(column.codes)
    if not len(column) or (spread := np.ptp(column)) == 0:
        return np.empty((0, len(column)))
    terms: Floats = ((column - column.mean()) / spread)[None]
    return terms


def _indicators(codes: Ints) -> Floats:
    counts = np.bincount(codes)
    levels = counts.nonzero()[0][1:, None]
    terms: Floats = (codes == levels) - counts[levels] / max(len(codes), 1)
    return terms


def regression(groups: Sequence[Randomized]) -> Regression:
    """Each group gets its own terms, so that only arms that were drawn against each other meet.

    A term that the data cannot tell from earlier ones, as with an empty cell, is left out.
    """
    designs, tests = [], []
    for group in groups:
        count = len(group.arms)
        arms = _indicators(group.arms)
        moderators = {name: centered_terms(column) for name, column in group.moderators.items()}
        untested = [np.ones((1, count)), *map(centered_terms, group.controls), *moderators.values()]
        tested = {MAIN: arms} | {
            name: (arms[:, None] * terms).reshape(len(arms) * len(terms), count)
            for name, terms in moderators.items()
        }
        designs.append(np.concatenate([*untested, *tested.values()]))
        tests += [""] * sum(map(len, untested))
        tests += [name for name, terms in tested.items() for _ in terms]
    design = _side_by_side(designs)
    kept = independent_terms(design)
    names = np.array(tests)[kept]
    return Regression(
        design[kept],
        np.concatenate([group.outcome for group in groups]),
        np.concatenate([group.patients for group in groups]),
        {name: (names == name).nonzero()[0] for name in (MAIN, *groups[0].moderators)},
        any(map(_has_uniform_arm, groups)),
    )


def fit_together(stages: Sequence[Regression]) -> list[Fit | None]:
    """One GEE for the 0/1 outcomes of all stages, each with its own coefficients.

    A stage whose own fit fails or separates would keep the rest from settling, and keeps that fit.
    """
    fits = [stage.fit() for stage in stages]
    sound = {number: fit for number, fit in enumerate(fits) if fit and not fit.separated}
    if not sound:
        return fits
    joint = fit_gee(
        _side_by_side([stages[number].design for number in sound]),
        np.concatenate([stages[number].outcome for number in sound]),
        np.concatenate([stages[number].patients for number in sound]),
        np.concatenate([fit.coefficients for fit in sound.values()]),
    )
    first = 0
    for number, fit in sound.items():
        own = slice(first, first := first + len(fit.coefficients))
        fits[number] = joint and replace(
            joint, coefficients=joint.coefficients[own], covariance=joint.covariance[own, own]
        )
    return fits


def _side_by_side(designs: Sequence[Floats]) -> Floats:
    if len(designs) == 1:
        return designs[0]
    return np.asarray(block_diag(*designs), np.float64)
