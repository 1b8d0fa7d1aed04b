"""Policies that keep no memory: none, random and tailored."""

from functools import cached_property

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.policies.base import Choices, Lottery, Observer, Order, Policy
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

    @cached_property
    def _suits(self) -> Flags:
        """By action and patient. Reports are drawn after the policy is built, and never change."""
        suits = np.zeros((len(self._reports), self.observer.size), np.bool_)
        for row, readers in zip(suits, self._reports, strict=True):
            for reports in readers:
                row |= reports(self.observer.everybody(0))
        return suits

    @cached_property
    def _menus(self) -> tuple[Floats, Ints]:
        """How many actions suit each patient, and a row of actions that starts with those."""
        suited_first = (~self._suits.T).argsort(kind="stable")
        return self._suits.sum(axis=0, dtype=np.float64), self._numbers[suited_first]

    def decide(self, frame: Frame, order: Order) -> None:
        counts, menus = self._menus
        rows = frame.only(frame.of(counts) > 0).rows
        counts = counts[rows]
        picked = (self._luck.uniform(rows, frame.occurrence) * counts).astype(np.int64)
        choices = Choices(rows, menus.take(rows * menus.shape[1] + picked), 1 / counts)
        if self.observer.board.journal.is_kept:
            choices.chances = self._numbers, self._suits[:, rows] / counts
        order(choices)
