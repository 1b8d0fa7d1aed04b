"""Linear contextual bandits. They differ only in how they turn predictions into chances."""

from abc import abstractmethod

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.clock import Phase
from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS
from outreach_abm.policies import chances
from outreach_abm.policies.base import Choices, Observer, Order, Policy
from outreach_abm.policies.rewards import Pending, Rewards
from outreach_abm.policies.ridge import OwnModels, RidgeModels, SharedModels
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

MAX_MODEL_CELLS = 200_000_000


class Bandit(Policy):
    exploration = 0.0  # How many SDs of doubt count toward an action's score.
    spread = 0.0  # The share of a budget that ignores the scores.

    def __init__(self, spec: schema.Bandit, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._spec = spec
        self.actions = spec.actions
        self._numbers = observer.numbers(spec.actions)
        self._luck = observer.stream("choice")
        self._features = [observer.bind(f, f"feature {n}") for n, f in enumerate(spec.features)]
        self._feature_names = [feature.text for feature in spec.features]
        self._rewards = Rewards(spec.reward, observer)
        self._costs = np.array([[spec.costs.get(action, 0.0)] for action in spec.actions])
        self._budgets = {spec.actions.index(name): most for name, most in spec.budgets.items()}
        self._left, self._day, self._as_of_ms = dict(self._budgets), 0, 0
        self.models = self._make_models(len(spec.actions), 1 + len(spec.features))

    def _make_models(self, actions: int, features: int) -> RidgeModels:
        if not self._spec.per_patient:
            return SharedModels((actions,), features, self._spec.ridge)
        if self.observer.size * actions * features**2 > MAX_MODEL_CELLS:
            problem = "a model for each patient would take over 1.6 GB; use fewer features"
            raise InputError(problem, self._spec.place_of("per_patient"))
        return OwnModels((actions, self.observer.size), features, self._spec.ridge)

    @abstractmethod
    def _chances(self, expected: Floats, sd: Floats) -> Floats: ...

    def decide(self, frame: Frame, order: Order) -> None:
        now_ms, rows = int(frame.now_ms), frame.rows
        self._keep_time(now_ms)
        features = np.array([np.ones(len(rows)), *(each.finite(frame) for each in self._features)])
        expected, sd = self.models.predict(rows, features)
        picked, probability, table = self._choose(frame, expected - self._costs, sd)
        choices = Choices(rows, self._numbers[picked], probability)
        choices.chances = None if table is None else (self._numbers, table)
        choices.recorded = dict(zip(self._feature_names, features[1:], strict=True))
        done = order(choices)
        for action in self._left:
            self._left[action] -= int(np.count_nonzero(done & (picked == action)))
        if not done.all():
            rows, features, picked = rows[done], features[:, done], picked[done]
        pending = self._rewards.expect(rows, frame.occurrence)
        due_ms = now_ms + self._spec.after_ms
        self.observer.board.later(due_ms, Phase.ARRIVALS, self._learn, pending, features, picked)

    def _keep_time(self, now_ms: int) -> None:
        if self._spec.half_life_ms is not None:
            self.models.fade(0.5 ** ((now_ms - self._as_of_ms) / self._spec.half_life_ms))
            self._as_of_ms = now_ms
        if now_ms // DAY_MS != self._day:
            self._left, self._day = dict(self._budgets), now_ms // DAY_MS

    def _choose(
        self, frame: Frame, expected: Floats, sd: Floats
    ) -> tuple[Ints, Floats, Floats | None]:
        """Actions with a budget are settled one at a time, and then the rest.

        Gives the choices, their chances and every action's chance. With several budgets the last
        is unknown, since whoever gets the first is never considered for the second.
        """
        count = len(frame.rows)
        picked, probability = np.full(count, -1), np.ones(count)
        offered = np.arange(len(self.actions))
        for action, left in self._left.items():
            if not len(rest := (picked < 0).nonzero()[0]):
                break
            some = Frame(frame.rows[rest], frame.occurrence, frame.now_ms)
            means, sds = expected[offered][:, rest], sd[offered][:, rest]
            chance = self._ration(action, left, some, offered == action, means, sds)
            stream = self.observer.stream(f"budget/{self.actions[action]}")
            # The number after the last patient's is nobody's, so its draw is independent.
            luck = stream.uniform(np.append(some.rows, self.observer.size), frame.occurrence)
            chosen = chances.draw_within_budget(chance, luck[:-1], luck[-1])
            picked[rest[chosen]] = action
            probability[rest] *= np.where(chosen, chance, 1 - chance)
            offered = offered[offered != action]
        if self._left:
            expected, sd = expected[offered], sd[offered]
        table = self._chances(expected, sd)
        drawn, own = chances.draw(table, lambda: self._luck.uniform(frame.rows, frame.occurrence))
        if not self._left:
            return drawn, own, table
        whole = None
        if len(self._left) == 1 and self.observer.board.journal.is_kept:
            whole = np.insert(table * (1 - chance), action, chance, axis=0)
        free = picked < 0
        return np.where(free, offered[drawn], picked), probability * np.where(free, own, 1), whole

    def _ration(
        self, action: int, left: int, frame: Frame, is_it: Flags, expected: Floats, sd: Floats
    ) -> Floats:
        """Each patient's chance of an action that has `left` orders to give today."""
        wanted = self._chances(expected, sd)[is_it][0]
        numbers = np.full(len(wanted), self._numbers[action])
        wanted *= self.observer.board.is_eligible(numbers, frame)
        wanted *= ~self.observer.reader("open", self.actions[action])(frame)
        scores = expected + self.exploration * sd
        return chances.ration(
            wanted, scores[is_it][0] - scores[~is_it].max(axis=0), left, self.spread
        )

    def _learn(self, pending: Pending, features: Floats, picked: Ints, now_ms: int) -> None:
        self._keep_time(now_ms)
        rows, rewards = pending.rows, self._rewards.read(pending, now_ms)
        if (missing := np.isnan(rewards)).any():
            known = ~missing
            rows, features, picked = rows[known], features[:, known], picked[known]
            rewards = rewards[known]
        self.models.learn(rows, features, picked, rewards)


class LinUCB(Bandit):
    """The action with the highest upper bound. Ties go by a keyed draw."""

    def __init__(self, spec: schema.LinUCB, observer: Observer) -> None:
        super().__init__(spec, observer)
        self.exploration = spec.exploration

    def _chances(self, expected: Floats, sd: Floats) -> Floats:
        return chances.greedy(expected + self.exploration * sd)


class Thompson(Bandit):
    """Each action with the posterior chance that it is best."""

    spread = 0.1

    def __init__(self, spec: schema.Thompson, observer: Observer) -> None:
        super().__init__(spec, observer)
        self.exploration = spec.exploration

    def _chances(self, expected: Floats, sd: Floats) -> Floats:
        return chances.chance_of_best(expected, self.exploration * sd)


class EpsilonGreedy(Bandit):
    """The best so far, but for a share of decisions that are drawn evenly."""

    def __init__(self, spec: schema.EpsilonGreedy, observer: Observer) -> None:
        super().__init__(spec, observer)
        self.spread = spec.epsilon

    def _chances(self, expected: Floats, sd: Floats) -> Floats:
        return (1 - self.spread) * chances.greedy(expected) + self.spread / len(expected)
