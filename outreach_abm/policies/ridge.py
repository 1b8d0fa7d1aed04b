"""A ridge regression of reward on features for each action, for all patients or for each.

`features` has a row for each feature and a column for each decision.
"""

from abc import ABC, abstractmethod

import numpy as np

from outreach_abm.core.arrays import Floats, Ints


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
    def learn(self, rows: Ints, features: Floats, picked: Ints, rewards: Floats) -> None:
        for action in range(len(self._gram)):
            mine = (picked == action).nonzero()[0]
            theirs = features.take(mine, axis=1)
            self._gram[action] += theirs @ theirs.T
            self._moment[action] += theirs @ rewards[mine]

    def predict(self, rows: Ints, features: Floats) -> tuple[Floats, Floats]:
        inverse = np.linalg.inv(self._gram + self._prior)
        weights = np.einsum("aij,aj->ai", inverse, self._moment)
        # In place, since the time goes on memory and not on arithmetic.
        variance, scratch = np.empty((len(inverse), len(rows))), np.empty(features.shape)
        for each, row in zip(inverse, variance, strict=True):
            np.einsum("in,in->n", np.matmul(each, features, out=scratch), features, out=row)
        variance[variance < 0] = 0
        return weights @ features, np.sqrt(variance, out=variance)


class OwnModels(RidgeModels):
    def learn(self, rows: Ints, features: Floats, picked: Ints, rewards: Floats) -> None:
        self._gram[picked, rows] += np.einsum("in,jn->nij", features, features)
        self._moment[picked, rows] += (features * rewards).T

    def predict(self, rows: Ints, features: Floats) -> tuple[Floats, Floats]:
        solved = np.linalg.solve(self._gram[:, rows] + self._prior, features.T[None, :, :, None])
        expected = np.einsum("ani,ani->an", solved[..., 0], self._moment[:, rows])
        variance = np.einsum("ani,in->an", solved[..., 0], features)
        return expected, np.sqrt(np.maximum(variance, 0))
