"""Ladders and SMARTs: patients go through stages, at most one for each wake."""

from collections.abc import Collection
from itertools import takewhile

import numpy as np

from outreach_abm.core.arrays import Column, Ints
from outreach_abm.core.records import Flag
from outreach_abm.core.units import NEVER_MS
from outreach_abm.patients.history import Mark, Marking
from outreach_abm.policies.base import NONE, Choices, Lottery, Observer, Order, Policy
from outreach_abm.policies.blocks import Blocks
from outreach_abm.policies.rules import RuleList
from outreach_abm.policies.trial_record import TrialRecord
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

_DONE = -1


class _Stage:
    def __init__(self, stage: schema.Stage, observer: Observer, number: int) -> None:
        purpose = f"stage {number}"
        self.wait = stage.wait
        self.who = observer.bind(stage.who, f"{purpose}/who")
        self.record = {
            name: observer.bind(value, f"{purpose}/record/{name}")
            for name, value in stage.record.items()
        }
        self.chooser: Lottery | RuleList
        if stage.options is None:
            self.chooser = RuleList(stage.rules, observer, purpose)
        elif stage.block is None:
            self.chooser = Lottery(stage.options, observer, purpose)
        else:
            self.chooser = Blocks(stage.options, stage.block, stage.stratify, observer, purpose)

    def choose(self, frame: Frame) -> Choices:
        if isinstance(self.chooser, RuleList):
            return self.chooser.choose(frame)
        return Choices(frame.rows, *self.chooser.draw(frame))


class Staged(Policy):
    """The controller's `who` selects who starts. From there the stages' own conditions apply."""

    def __init__(self, spec: schema.Staged, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._stages = [_Stage(stage, observer, n) for n, stage in enumerate(spec.stages, 1)]
        entered = takewhile(lambda stage: stage.who.expression.constant != 0, self._stages)
        self.actions = [action for stage in entered for action in stage.chooser.actions]
        self.reasons = [f"stage {number}" for number in range(1, len(spec.stages) + 1)]
        self._record = TrialRecord(spec.stages, list(observer.scenario.actions), observer.size)
        self._entered = np.zeros(observer.size, np.int16)  # The last stage entered, from 1.
        self._action = np.full(observer.size, NONE)
        self._assigned_ms = np.zeros(observer.size, np.int64)
        self._closed_ms: dict[int, Ints] = {}
        for name in dict.fromkeys(self.actions):
            if (number := observer.numbers([name]).item()) != NONE:
                closed_ms = self._closed_ms[number] = np.zeros(observer.size, np.int64)
                observer.history.on_closing[name].append(Mark(Marking.EARLIEST_TIME, closed_ms))

    def decide(self, frame: Frame, order: Order) -> None:
        now_ms = int(frame.now_ms)
        starting = frame.rows.compress(frame.of(self._entered) == 0)
        # Unless it has a wait, nothing happens when the last stage's order closes.
        waiting = len(self._stages) - (self._stages[-1].wait == schema.Wait())
        due = [self._waited_out(number, now_ms) for number in range(1, waiting + 1)]
        for number, rows in enumerate([starting, *due], 1):
            if len(rows):
                self._entered[rows] = _DONE
                if number > 1:
                    self._note_responses(number - 1, rows)
                if number <= len(self._stages):
                    self._enter(number, rows, now_ms, order)

    def _waited_out(self, number: int, now_ms: int) -> Ints:
        rows: Ints = (self._entered == number).nonzero()[0]
        if not len(rows):
            return rows
        wait, actions = self._stages[number - 1].wait, self._action[rows]
        since_ms = self._assigned_ms[rows]
        for action, closed_ms in self._closed_ms.items():
            mine = actions == action
            if wait.from_order:
                over = mine & (since_ms + wait.length_ms <= now_ms) & (closed_ms[rows] == NEVER_MS)
                for row in rows[over].tolist():
                    self.observer.board.withdraw(row, action, now_ms)
            else:
                since_ms[mine] = closed_ms[rows[mine]]
        return rows.compress(since_ms + wait.length_ms <= now_ms)

    def _enter(self, number: int, rows: Ints, now_ms: int, order: Order) -> None:
        stage = self._stages[number - 1]
        # A stage happens once, so its draws are the same whenever the patient gets to it.
        frame = Frame(rows, 0, now_ms).only(
            self.observer.board.cohort.enrollment.stopped[rows] == 0
        )
        frame = stage.who.select(frame)
        choices = stage.choose(frame)
        choices.probability = np.where(np.isnan(choices.probability), 1.0, choices.probability)
        choices.reason, choices.stage = number - 1, number
        choices.recorded = {name: value.column(frame) for name, value in stage.record.items()}
        actions = np.where(order(choices), choices.actions, NONE)
        self._record.add(choices)
        self._entered[frame.rows] = number
        self._action[frame.rows] = actions
        self._assigned_ms[frame.rows] = now_ms
        for action, closed_ms in self._closed_ms.items():
            closed_ms[frame.rows[actions == action]] = NEVER_MS

    def _note_responses(self, number: int, rows: Ints) -> None:
        cohort = self.observer.board.cohort
        responded = cohort.responses.count[rows] > 0
        unknown = cohort.enrollment.dropped_out[rows] & ~responded
        self._record.responded[number - 1, rows] = np.where(unknown, np.nan, responded)

    def columns(self, taken: Collection[str]) -> dict[str, Column]:
        if self._stages[-1].wait == schema.Wait():
            self._note_responses(
                len(self._stages), (self._entered == len(self._stages)).nonzero()[0]
            )
        return self._record.columns(taken)

    def flags(self) -> list[Flag]:
        cohort = self.observer.board.cohort
        between = (self._entered > 0) & (self._entered < len(self._stages))
        if count := np.count_nonzero(between & (cohort.enrollment.stopped == 0)):
            message = f"{count:,} patients were still between stages at the end, and are unfinished"
            return [Flag("between_stages", "", message)]
        return []
