"""Policies that keep no memory: none, random and tailored."""

import numpy as np

from outreach_abm.policies.base import Choices, Lottery, Observer, Order, Policy, pick_evenly
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame


class NoOutreach(Policy):
    def decide(self, frame: Frame, order: Order) -> None:
        """Order nothing."""


class Random(Policy):
    def __init__(self, spec: schema.Random, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._lottery = Lottery(spec.actions, observer, "actions")
        self.actions = self._lottery.actions

    def decide(self, frame: Frame, order: Order) -> None:
        order(Choices(frame.rows, *self._lottery.draw(frame), chances=self._lottery.chances))


class Tailored(Policy):
    """Draws evenly among the actions that ease a barrier which the patient reported."""

    def __init__(self, spec: schema.Tailored, observer: Observer) -> None:
        super().__init__(spec, observer)
        self.actions = spec.actions
        self._numbers = observer.numbers(spec.actions)
        self._luck = observer.stream("choice")
        barriers = observer.scenario.patients.barriers
        names = barriers.names if barriers else ()
        self._reports = []
        for action in spec.actions:
            # "none" suits anybody who reported a barrier, and so holds some of them out.
            eased = {"any"}
            if action != schema.NO_ACTION:
                eased = {ease.barrier for ease in observer.scenario.actions[action].eases}
            self._reports.append(
                [observer.reader("reports", b) for b in names if eased & {b, "any"}]
            )

    def decide(self, frame: Frame, order: Order) -> None:
        suits = np.zeros((len(self._reports), len(frame.rows)), np.bool_)
        for row, readers in zip(suits, self._reports, strict=True):
            for reports in readers:
                row |= reports(frame)
        anybody = suits.any(axis=0)
        rows = frame.rows.compress(anybody)
        luck = self._luck.uniform(rows, frame.occurrence)
        suits = suits.compress(anybody, axis=1)
        picked, counts = pick_evenly(suits, luck)
        chances = (self._numbers, suits / counts) if self.observer.board.journal.is_kept else None
        order(Choices(rows, self._numbers[picked], 1 / counts, chances=chances))
