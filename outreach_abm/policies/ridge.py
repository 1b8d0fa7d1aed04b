"""A ridge regression of reward on features for each action, for all patients or for each.

`features` has a row for each feature and a column for each decision.
"""

from abc import ABC, abstractmethod

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.compiler import compiled, entry

_BLOCK = 512  # Patients whose features stay in the processor's fastest cache.
_ONES = np.ones(_BLOCK)


class RidgeModels(ABC):
    def __init__(self, shape: tuple[int, ...], features: int, ridge: float) -> None:
        self._prior = ridge * np.eye(features)
        self._gram = np.zeros((*shape, features, features))
        self._moment = np.zeros((*shape, features))

    def fade(self, kept: float) -> None:
        """Weigh all that was learned by `kept`. The prior stays whole, so doubt returns."""
        self._gram *= kept
        self._moment *= kept

    @abstractmethod
    def learn(self, rows: Ints, features: Floats, picked: Ints, rewards: Floats) -> None: ...

    @abstractmethod
    def predict(self, rows: Ints, features: Floats) -> tuple[Floats, Floats]:
        """Each action's expected reward for each patient, and its SD for noise of SD 1."""


class SharedModels(RidgeModels):
    def __init__(self, shape: tuple[int, ...], features: int, ridge: float) -> None:
        super().__init__(shape, features, ridge)
        # The lower triangle of a symmetric matrix stands for the whole.
        self._times_counted = 2 * np.tri(features) - np.eye(features)

    def learn(self, rows: Ints, features: Floats, picked: Ints, rewards: Floats) -> None:
        for action in range(len(self._gram)):
            mine = (picked == action).nonzero()[0]
            theirs = features.take(mine, axis=1, mode="clip")  # The mode skips a slow check.
            # With few features, a matrix product is the slower way.
            gram = np.vecdot(theirs[:, None], theirs) if len(theirs) <= 10 else theirs @ theirs.T
            self._gram[action] += gram
            self._moment[action] += theirs @ rewards[mine]

    def predict(self, rows: Ints, features: Floats) -> tuple[Floats, Floats]:
        inverse = np.linalg.inv(self._gram + self._prior)
        weights = np.einsum("aij,aj->ai", inverse, self._moment)
        expected, sd = np.empty((2, len(inverse), len(rows)))
        triangles = inverse * self._times_counted
        predict_shared(weights, triangles, np.ascontiguousarray(features), _ONES, expected, sd)
        return expected, sd


class OwnModels(RidgeModels):
    def learn(self, rows: Ints, features: Floats, picked: Ints, rewards: Floats) -> None:
        self._gram[picked, rows] += np.einsum("in,jn->nij", features, features)
        self._moment[picked, rows] += (features * rewards).T

    def predict(self, rows: Ints, features: Floats) -> tuple[Floats, Floats]:
        solved = np.linalg.solve(self._gram[:, rows] + self._prior, features.T[None, :, :, None])
        expected = np.einsum("ani,ani->an", solved[..., 0], self._moment[:, rows])
        variance = np.einsum("ani,in->an", solved[..., 0], features)
        return expected, np.sqrt(np.maximum(variance, 0))


@entry
def predict_shared(
    weights: Floats, triangles: Floats, features: Floats, ones: Floats, expected: Floats, sd: Floats
) -> None:
    """Fill `expected` and `sd`, by action and patient."""
    for start in range(0, features.shape[1], _BLOCK):
        part = slice(start, start + _BLOCK)
        for action in range(len(weights)):
            mean, doubt = expected[action, part], sd[action, part]
            mean[:], doubt[:] = 0, 0
            _add_weighted(mean, ones, weights[action], features, part)
            for row in range(len(features)):
                terms = triangles[action, row, : row + 1]
                _add_weighted(doubt, features[row, part], terms, features, part)
            for patient in range(len(doubt)):
                doubt[patient] = np.sqrt(max(doubt[patient], 0.0))


@compiled
def _add_weighted(
    total: Floats, times: Floats, weights: Floats, features: Floats, part: slice
) -> None:
    """Add `times * (weights @ features)`, three features in a pass, as each pass has its cost."""
    for first in range(0, len(weights), 3):
        a, x = _term(weights, features, first, part)
        b, y = _term(weights, features, first + 1, part)
        c, z = _term(weights, features, first + 2, part)
        for n in range(len(total)):
            total[n] += times[n] * (a * x[n] + b * y[n] + c * z[n])


@compiled
def _term(weights: Floats, features: Floats, row: int, part: slice) -> tuple[float, Floats]:
    """Past the last weight, it adds nothing."""
    return (weights[row], features[row, part]) if row < len(weights) else (0.0, features[0, part])
