"""A policy's one-step value from another's decisions, with patients as the independent units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.core.arrays import Categories, Column, Floats, Ints

FOLDS = 5
_RIDGE = 5.0  # In decisions: columns are scaled to an SD of 1.
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Values:
    logging: Estimate
    target: dict[str, Estimate]  # By estimator.
    difference: dict[str, Estimate]


def effective_size(weights: Floats) -> float:
    """Kish's: how many equally weighted values would be as precise."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def effective_patients(patient: Ints, weights: Floats) -> float:
    return effective_size(np.bincount(patient, weights).astype(np.float64))


def departs_from_zero(terms: Floats, patient: Ints) -> bool:
    """Whether the terms' mean is further from 0 than chance puts it once in 100,000 logs."""
    totals = np.bincount(patient, terms)
    if len(totals) < 2 or abs(terms.mean()) < 1e-9:
        return False
    spread = totals - terms.mean() * np.bincount(patient)
    error = np.sqrt(spread @ spread * len(totals) / (len(totals) - 1))
    return bool(abs(totals.sum()) > stdtrit(len(totals) - 1, 1 - 0.5e-5) * error)


def one_step_values(
    patient: Ints,
    action: Ints,
    weights: Floats,
    reward: Floats,
    target: Floats,
    controls: Sequence[Column],
) -> Values:
    """`patient` counts from 0 without gaps, and at least two patients have some weight.

    `target` has the target's chances, with a row for each action. `weights` are its chance of the
    logged action over the logger's.
    """
    predicted = cross_fitted(patient, action, reward, len(target), controls)
    surprise = reward - predicted[action, np.arange(len(action))]
    ones = np.ones(len(reward))

    def ratio(top: Floats, bottom: Floats) -> Floats:
        """The ratio of the sums, and then that ratio without each patient in turn."""
        tops, bottoms = (np.append(0, np.bincount(patient, each)) for each in (top, bottom))
        ratios: Floats = (tops.sum() - tops) / (bottoms.sum() - bottoms)
        return ratios

    # When a few patients carry the weight, the variance rests on those few.
    effective = effective_patients(patient, weights)
    logging = ratio(reward, ones)
    ratios = {
        "doubly_robust": ratio((target * predicted).sum(axis=0) + weights * surprise, ones),
        "self_normalized": ratio(weights * reward, weights),
        "ips": ratio(weights * reward, ones),
    }
    return Values(
        _jackknife(logging, effective_patients(patient, ones)),
        {name: _jackknife(each, effective) for name, each in ratios.items()},
        {name: _jackknife(each - logging, effective) for name, each in ratios.items()},
    )


def _jackknife(ratios: Floats, patients: float) -> Estimate:
    mean, without = float(ratios[0]), ratios[1:]
    error = np.sqrt((len(without) - 1) * without.var())
    margin = float(stdtrit(max(patients - 1, 1), 0.975) * error)
    return Estimate(mean=mean, low=mean - margin, high=mean + margin)


def cross_fitted(
    patient: Ints, action: Ints, reward: Floats, actions: int, controls: Sequence[Column]
) -> Floats:
    """Each action's predicted reward in each row, by ridge regression on other patients."""
    design = _design(controls, len(reward))
    width = design.shape[1]
    fold = patient % FOLDS
    grams, sums = np.zeros((FOLDS, actions, width, width)), np.zeros((FOLDS, actions, width))
    for cell in np.unique(fold * actions + action).tolist():
        at = divmod(cell, actions)
        rows = (fold == at[0]) & (action == at[1])
        part = design[rows]
        grams[at], sums[at] = part.T @ part, reward[rows] @ part
    predicted = np.zeros((actions, len(reward)))
    for number in np.unique(fold).tolist():
        others = np.arange(FOLDS) != number
        gram, total = grams[others].sum(axis=0), sums[others].sum(axis=0)
        # Shrinking toward the overall mean keeps the answer the same if rewards are shifted.
        mean = total[:, 0].sum() / gram[:, 0, 0].sum()
        centered = total - mean * gram[:, 0]
        slopes = np.linalg.solve(gram + _RIDGE * np.eye(width), centered[..., None])[..., 0]
        predicted[:, fold == number] = mean + slopes @ design[fold == number].T
    return predicted


def _design(controls: Sequence[Column], count: int) -> Floats:
    columns: list[Floats] = []
    for control in controls:
        if isinstance(control, Categories):
            sizes = np.bincount(control.codes)
            levels = sorted(sizes.nonzero()[0], key=lambda c: (-sizes[c], control.labels[c]))
            columns += [1.0 * (control.codes == level) for level in levels[:_MOST_LEVELS]]
        elif (known := np.isfinite(control)).any():
            columns += [np.where(known, control, control[known].mean()), 1.0 * known]
    scaled = [(each - each.mean()) / each.std() for each in columns if each.min() < each.max()]
    return np.column_stack([np.ones(count), *scaled])
