"""What patients have in common: levels, effects, and how they tire.

Given a model of tiring, a dose's chance is close to linear in the levels and effects. So each
model has its own Bayesian regression, and is weighed by that regression's evidence.
"""

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.policies.barrier_filter.beliefs import States
from outreach_abm.policies.barrier_filter.habituation import MODELS, Cycle, family

_LEVEL, _LEVEL_SD = 0.6, 0.12
_EFFECT, _EFFECT_SD = 0.55, 0.22
_ALIKE = 0.8  # The prior correlation between two levels, and between two effects.
_TEMPER = 0.8  # One patient's days are not independent, so each counts for a little less.
_STEP = 1e-4


def _precision(size: int, sd: float) -> Floats:
    return np.linalg.inv(sd**2 * (_ALIKE + (1 - _ALIKE) * np.eye(size))).astype(np.float64)


class Pooled:
    """Learns from the patients who hold its seats."""

    def __init__(self, states: States, actions: int, seats: int) -> None:
        self._states, self._family = states, family()
        barriers = len(states.sets)
        self._attention = np.ones((seats, MODELS), np.float32)
        self._levels = np.full(barriers, _LEVEL)
        # The normal equations, in blocks. Those for effects have a last axis for the model.
        self._level_level = _precision(barriers, _LEVEL_SD)
        self._level_dose = self._level_level @ self._levels
        self._effect_prior = _precision(actions, _EFFECT_SD)
        self._sums = np.zeros((actions, barriers + 1, MODELS))  # With each level, and the dose.
        self._squares = np.zeros((actions, MODELS))
        self._chances = np.exp(self._family.log_prior)
        self._stakes = self._chances
        self.effects = np.full(actions, _EFFECT)
        self.effect_sd = np.full(actions, _EFFECT_SD)
        self._tabulate()

    def _tabulate(self) -> None:
        self.table = self._states.table(self._levels)
        nudged = self._states.table(self._levels + _STEP * np.eye(len(self._levels)))
        self._base_slopes = (nudged.base - self.table.base) / _STEP
        self._room_slopes = (nudged.room - self.table.room) / _STEP

    def refresh(self, seats: Ints) -> None:
        """New patients take these seats."""
        self._attention[seats] = 1

    def attention(self) -> Floats:
        """The expected attention in each seat."""
        return np.array(self._attention @ self._stakes.astype(np.float32), np.float64)

    def observe(
        self, seats: Ints, weights: Floats, action: Ints, ease: Floats, took: Flags, lapsed: Floats
    ) -> None:
        """`weights` are the beliefs before the dose, and `action` is -1 where none arrived."""
        base = self.table.base @ weights
        room = np.einsum("ns,sn->n", self.table.room[action], weights)
        slopes = self._base_slopes @ weights
        slopes += ease * np.einsum("bns,sn->bn", self._room_slopes[:, action], weights)
        expected = (1 - lapsed) * (base + ease * room)
        trust = np.sqrt(_TEMPER / np.maximum(expected * (1 - expected), 0.12))
        slopes *= trust * (1 - lapsed)
        dose = trust * (took - (1 - lapsed) * base) + self._levels @ slopes
        self._level_level += slopes @ slopes.T
        self._level_dose += slopes @ dose
        rooms = (action == np.arange(len(self.effects))[:, None]) * (room * trust * (1 - lapsed))
        products = rooms[:, None] * np.vstack([slopes, dose])
        attention = self._attention[seats]
        flat = products.reshape(-1, len(seats)).astype(np.float32)
        self._sums += (flat @ attention).reshape(self._sums.shape)
        self._squares += (rooms**2).astype(np.float32) @ np.square(attention, out=attention)

    def pass_night(self, patterns: Ints) -> None:
        self._family.move(self._attention, patterns)

    def fit(self) -> None:
        """Update the estimates, and the chance of each model."""
        cross, effect_dose = self._sums[:, :-1].transpose(2, 0, 1), self._sums[:, -1].T
        # The levels' block is the same in every model, so it is eliminated once.
        inverse = np.linalg.inv(self._level_level)
        through = cross @ inverse
        precision = self._effect_prior - through @ cross.transpose(0, 2, 1)
        precision += self._squares.T[:, :, None] * np.eye(len(self.effects))
        moment = effect_dose + _EFFECT * self._effect_prior.sum(axis=1) - through @ self._level_dose
        covariance = np.linalg.inv(precision)
        # An ease is a share, so a model is judged by effects that are possible.
        effects = np.einsum("mij,mj->mi", covariance, moment).clip(0.02, 1)
        fitted = moment - np.einsum("mij,mj->mi", precision, effects) / 2
        evidence = np.einsum("mi,mi->m", effects, fitted) - np.linalg.slogdet(precision)[1] / 2
        evidence += self._family.log_prior
        chances = np.exp(np.maximum(evidence - evidence.max(), -50))
        self._chances = chances = chances / chances.sum()
        stakes = chances * effects.mean(axis=1)
        self._stakes = stakes / stakes.sum()
        self.effects = chances @ effects
        variances = np.einsum("mii->mi", covariance) + (effects - self.effects) ** 2
        self.effect_sd = np.sqrt(chances @ variances)
        explained = np.einsum("m,mi,mib->b", chances, effects, through)
        self._levels = (inverse @ self._level_dose - explained).clip(0.05, 0.95)
        self._tabulate()

    def best_cycle(self, seats: Ints) -> Cycle:
        return self._family.best_cycle(self._stakes, self._attention[seats].mean(axis=0))
