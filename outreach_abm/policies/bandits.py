"""Contextual bandits, which learn from a reward that is read some time after each decision."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.clock import Phase
from outreach_abm.policies.base import Choices, Observer, Order, Policy, pick_evenly
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame, Reader
from outreach_abm.scenario.expressions import Expression, Reference

# Scores this close are tied, so that rounding does not decide.
_TIE = 1e-9


class Pending(NamedTuple):
    """Decisions whose reward is still to be read."""

    rows: Ints
    counts: dict[Reference, Ints]
    wake: OneOrMany


class Rewards:
    """Reads the reward, in which `responded` and `received` count from the decision."""

    def __init__(self, reward: Expression, observer: Observer) -> None:
        cohort = observer.board.cohort
        self._leaves_ms = cohort.enrollment.leaves_ms
        self._totals: dict[Reference, OneOrMany] = {}
        for reference in reward.references:
            if reference.name == "responded":
                self._totals[reference] = cohort.responses.count
            elif reference.name in ("received", "times_received") and reference.args:
                self._totals[reference] = cohort.history.times_received(str(reference.args[0]))
        self._before: dict[Reference, Ints] = {}
        instead = {reference: self._since_decision(reference) for reference in self._totals}
        self._reward = observer.bind(reward, "reward", instead)

    def _since_decision(self, reference: Reference) -> Reader:
        def count(frame: Frame) -> OneOrMany:
            return self._totals[reference][frame.rows] - self._before[reference]

        return count if reference.name == "times_received" else lambda frame: count(frame) > 0

    def expect(self, rows: Ints, wake: OneOrMany) -> Pending:
        return Pending(rows, {name: total[rows] for name, total in self._totals.items()}, wake)

    def read(self, pending: Pending, now_ms: int) -> Floats:
        """NaN where it is missing, as it is once follow-up has ended."""
        self._before = pending.counts
        rewards = self._reward.numbers(Frame(pending.rows, pending.wake, now_ms))
        known = np.isfinite(rewards) & (now_ms <= self._leaves_ms[pending.rows])
        return np.where(known, rewards, np.nan)


class RidgeModels:
    """One ridge regression for each action, shared by all patients."""

    def __init__(self, actions: int, features: int, ridge: float) -> None:
        self._gram = np.tile(ridge * np.eye(features), (actions, 1, 1))
        self._moment = np.zeros((actions, features))

    def learn(self, features: Floats, picked: Ints, rewards: Floats) -> None:
        """`features` has a row for each feature and a column for each decision."""
        known = ~np.isnan(rewards)
        for action in range(len(self._gram)):
            mine = (known & (picked == action)).nonzero()[0]
            theirs = features.take(mine, axis=1)
            self._gram[action] += theirs @ theirs.T
            self._moment[action] += theirs @ rewards[mine]

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Each action's expected reward for each patient, and the width of its uncertainty."""
        inverse = np.linalg.inv(self._gram)
        weights = np.einsum("aij,aj->ai", inverse, self._moment)
        variance = np.einsum("ain,in->an", inverse @ features, features)
        return weights @ features, np.sqrt(np.maximum(variance, 0))


class LinUCB(Policy):
    """Li, Chu, Langford and Schapire 2010, with an intercept. Ties go by a keyed draw."""

    def __init__(self, spec: schema.LinUCB, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._spec = spec
        self.actions = spec.actions
        self._numbers = observer.numbers(spec.actions)
        self._luck = observer.stream("choice")
        self._features: list[Callable[[Frame], Floats]] = [
            observer.bind(feature, f"feature {number}").finite
            for number, feature in enumerate(spec.features)
        ]
        self._rewards = Rewards(spec.reward, observer)
        self._models = RidgeModels(len(spec.actions), 1 + len(spec.features), spec.ridge)

    def decide(self, frame: Frame, order: Order) -> None:
        if not len(frame.rows):
            return
        features = np.array([np.ones(len(frame.rows)), *(read(frame) for read in self._features)])
        expected, width = self._models.predict(features)
        scores = expected + self._spec.exploration * width
        best = scores >= scores.max(axis=0) - _TIE
        picked, ties = pick_evenly(best, self._luck.uniform(frame.rows, frame.occurrence))
        done = order(Choices(frame.rows, self._numbers[picked], 1 / ties))
        pending = self._rewards.expect(frame.rows[done], frame.occurrence)
        due_ms = int(frame.now_ms) + self._spec.after_ms
        self.observer.board.later(
            due_ms, Phase.ARRIVALS, self._learn, pending, features[:, done], picked[done]
        )

    def _learn(self, pending: Pending, features: Floats, picked: Ints, now_ms: int) -> None:
        self._models.learn(features, picked, self._rewards.read(pending, now_ms))
