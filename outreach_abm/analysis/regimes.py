"""The mean of each regime embedded in a sequential trial, by weighting and replicating.

A patient counts toward every regime that their path agrees with, weighted by the inverse of the
path's chance. Patients on one path are summed first, so the work grows with patients plus regimes.
"""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from outreach_abm.analysis.smart_design import Group
from outreach_abm.core.arrays import Flags, Floats, Ints

type Regime = tuple[tuple[Group, str], ...]

_TINY = 1e-12


class _Part(NamedTuple):
    """A regime from one group onward. The arrays have an entry for each path."""

    choices: Regime
    mean: float
    weights: Floats
    # What a patient on each path moves the mean by, through the observed shares of responses.
    shifts: Floats


class Differences(NamedTuple):
    mean: Floats
    se: Floats
    df: Floats

    @property
    def margin(self) -> Floats:
        """Half of the 95% interval; NaN where the data show no spread to build one on."""
        return np.where(self.se > 0, stdtrit(self.df, 0.975) * self.se, np.nan)

    @property
    def p(self) -> Floats:
        ratio = np.abs(self.mean) / np.where(self.se > 0, self.se, np.nan)
        return np.asarray(2 * stdtr(self.df, -ratio))


@dataclass(frozen=True)
class RegimeMeans:
    regimes: list[Regime]
    means: Floats
    covariance: Floats
    patients: Ints
    _shares: Floats  # Of each regime's weight, on each path.
    _effective: Floats  # Each path's effective number of patients.

    def each(self) -> Differences:
        """Each regime's mean, as its difference from 0."""
        return self._estimates(self.means, np.diag(self.covariance), self._shares)

    def against(self, other: int) -> Differences:
        """Each regime minus one of them."""
        variances = np.diag(self.covariance)
        return self._estimates(
            self.means - self.means[other],
            variances + variances[other] - 2 * self.covariance[other],
            np.abs(self._shares - self._shares[other]),
        )

    def _estimates(self, means: Floats, variances: Floats, shares: Floats) -> Differences:
        variances = np.where(variances > _TINY * self.covariance.max(), variances, 0)
        size = shares.sum(1) ** 2 / np.maximum((shares**2 / self._effective).sum(1), _TINY)
        return Differences(means, np.sqrt(variances), np.maximum(size - 1, 1))

    def could_be_best(self, minimize: bool = False) -> Flags:
        """Multiple comparisons with the best: a set that holds the best with 95% confidence."""
        count = len(self.means)
        scales, axes = np.linalg.eigh(self.covariance)
        normals = np.random.default_rng(0).standard_normal((count, 20_000 if count < 65 else 4000))
        errors = axes * np.sqrt(np.maximum(scales, 0)) @ normals
        kept = np.ones(count, np.bool_)
        for regime in range(count):
            leads = self.against(regime)
            if (rivals := leads.se > 0).any():
                se = leads.se[rivals]
                largest = ((errors[rivals] - errors[regime]) / se[:, None]).max(0)
                critical = stdtrit(leads.df[rivals], ndtr(np.quantile(largest, 0.95)))
                kept[regime] = ((-1 if minimize else 1) * leads.mean[rivals] <= critical * se).all()
        return kept


def count_regimes(group: Group) -> int:
    return sum(prod(map(count_regimes, group.after.get(arm, ()))) for arm in group.arms)


def regime_means(design: Group, outcome: Floats, chances: Floats | None = None) -> RegimeMeans:
    """`chances` are the known chances of each patient's whole path; by default, as observed.

    Known chances give the plain sandwich covariance. Observed ones are estimates, whose error
    cancels part of the outcome's, and the covariance allows for that.
    """
    paths = {
        (group, arm): rows
        for group in design.walk()
        for arm, rows in group.arms.items()
        if arm not in group.after
    }
    center = outcome.mean()
    outcome = outcome - center
    parts = _parts(design, outcome, {path: number for number, path in enumerate(paths)})
    weights = np.array([part.weights for part in parts])
    agrees = weights > 0
    sizes = np.array([len(rows) for rows in paths.values()])
    path = np.empty(len(outcome), np.int64)
    for number, rows in enumerate(paths.values()):
        path[rows] = number

    weight = np.ones(len(outcome)) if chances is None else 1 / chances
    total, squared = np.bincount(path, weight), np.bincount(path, weight**2)
    middle = np.bincount(path, weight**2 * outcome) / squared
    spread = np.bincount(path, (weight * (outcome - middle[path])) ** 2)
    if chances is None:
        means = np.array([part.mean for part in parts])
        weights /= len(outcome)
        shifts = np.array([part.shifts for part in parts]) / len(outcome)
        # A path of one patient shows no spread, so it borrows that of the others.
        pooled = spread.sum() / (sizes - 1).sum() if sizes.max() > 1 else outcome.var(ddof=1)
        spread = np.where(sizes > 1, spread * sizes / np.maximum(sizes - 1, 1), pooled)
    else:
        weights = agrees / (agrees @ total)[:, None]
        means = weights @ np.bincount(path, weight * outcome)
        shifts = weights * (middle - means[:, None])
    return RegimeMeans(
        [part.choices for part in parts],
        means + center,
        (weights * spread) @ weights.T + (shifts * squared) @ shifts.T,
        agrees @ sizes,
        weights * total,
        total**2 / squared,
    )


def _parts(group: Group, outcome: Floats, paths: dict[tuple[Group, str], int]) -> list[_Part]:
    found = []
    for arm, rows in group.arms.items():
        weight, choice = len(group.rows) / len(rows), ((group, arm),)
        if arm not in group.after:
            weights = np.zeros(len(paths))
            weights[paths[group, arm]] = weight
            found.append(_Part(choice, outcome[rows].mean(), weights, np.zeros(len(paths))))
            continue
        children = group.after[arm]
        shares = np.array([len(child.rows) for child in children]) / len(rows)
        under = np.zeros((len(children), len(paths)))
        for number, child in enumerate(children):
            ends = (paths.get((each, last)) for each in child.walk() for last in each.arms)
            under[number, [end for end in ends if end is not None]] = 1
        for later in product(*(_parts(child, outcome, paths) for child in children)):
            means = np.array([part.mean for part in later])
            mean = float(shares @ means)
            found.append(
                _Part(
                    choice + tuple(step for part in later for step in part.choices),
                    mean,
                    weight * np.sum([part.weights for part in later], 0),
                    weight * (np.sum([part.shifts for part in later], 0) + (means - mean) @ under),
                )
            )
    return found
