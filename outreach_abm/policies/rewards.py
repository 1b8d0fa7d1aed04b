"""A learner's reward, read some time after each decision."""

from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.policies.base import Observer
from outreach_abm.scenario.evaluation import Frame, Reader
from outreach_abm.scenario.expressions import Expression, Reference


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
