"""A channel and its actions, and what the loop needs to know of them."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from outreach_abm.channels.calendar import Calendar, OpenHours
from outreach_abm.channels.effects import Effects
from outreach_abm.channels.loop import records
from outreach_abm.channels.loop.records import TAPE_ROWS, ContactRows
from outreach_abm.channels.luck import Luck, LuckPlan
from outreach_abm.channels.readings import Waiting
from outreach_abm.channels.wiring import cell
from outreach_abm.core.arrays import Floats, OneOrMany
from outreach_abm.core.units import NEVER_MS, SECOND_MS
from outreach_abm.patients.scope import Term
from outreach_abm.scenario import schema, times
from outreach_abm.scenario.evaluation import Compiled
from outreach_abm.scenario.expressions import Expression

if TYPE_CHECKING:
    from outreach_abm.channels.switchboard import Switchboard


class Action:
    """An action as its channel runs it."""

    def __init__(self, name: str, channel: Channel, board: Switchboard) -> None:
        self.name = name
        self.spec = spec = board.scenario.actions[name]
        self.number = board.action_numbers[name]
        self.channel, self._board = channel, board
        scope = board.cohort.scope
        retry = spec.retry or channel.spec.retry
        self.most_attempts, self.retry_after_ms = retry.attempts, retry.after_ms
        self._priority = scope.term(spec.priority, f"{name}/priority", Compiled.finite)
        self._cancel_when: Term | None = None
        if spec.cancel_when is not None:
            self._cancel_when = scope.term(spec.cancel_when, f"{name}/cancel_when", Compiled.holds)
        self._hours: OpenHours | None = None
        if (spec.weekdays, spec.hours) != (times.EVERY_DAY, (times.ALL_DAY,)):
            self._hours = Calendar.of(board.scenario).weekly(spec.weekdays, spec.hours)
        self.effects = Effects(name, spec, channel, board)
        self.record = records.Action()

    def allowed_from(self, rows: OneOrMany, now_ms: int) -> OneOrMany:
        """When the action's hours and the limits next allow an attempt."""
        allowed_ms: OneOrMany = now_ms if self._hours is None else self._hours.window(now_ms)[0]
        for limit in self.channel.limits:
            allowed_ms = np.maximum(allowed_ms, limit.column[rows, 0])
        return allowed_ms

    def wire(self) -> records.Action:
        board, channel, record = self._board, self.channel, self.record
        wiring, history = board.wiring, board.cohort.history
        orders = board.open_orders[self.number]
        record.channel = channel.number
        record.orders = wiring.address(orders)
        record.assigned = wiring.address(board.assigned[self.number])
        record.most_attempts, record.retry_after_ms = self.most_attempts, self.retry_after_ms
        if self._hours:
            record.hours = wiring.address(self._hours.as_pairs())
        waiting = channel.waiting._replace(orders=[orders])
        record.priority = board.readings.add(self._priority)
        record.cancel_when = board.readings.add(
            self._cancel_when, waiting._replace(attempts_had=None)
        )
        keys = dict.fromkeys(("", self.name, channel.name))
        attempted = [mark for key in keys for mark in history.on_attempt[key]]
        record.on_attempt = wiring.marks(attempted + channel.limits)
        record.on_reach = wiring.marks(mark for key in keys for mark in history.on_reach[key])
        record.on_closing = wiring.marks(history.on_closing[self.name])
        self.effects.wire(record, waiting)
        return record


class Channel:
    """Building it binds its expressions, `wire` describes it to the loop, and `start` follows."""

    hours: OpenHours
    # For each worker, the luck of the attempt in hand.
    luck_in_hand: Floats

    def __init__(self, name: str, board: Switchboard, answer: Expression) -> None:
        scenario, scope = board.scenario, board.cohort.scope
        self.name = name
        self.spec: schema.Channel = scenario.channels[name]
        self.number = len(board.channels)
        self.calendar = Calendar.of(scenario, self.spec.closed)
        self.limits = [mark for limit, mark in board.limits if name in limit.channels]
        self.eligible = scope.term(self.spec.eligible, f"{name}/eligible", Compiled.holds)
        self.plan = LuckPlan()
        self.actions: dict[int, Action] = {}
        # By day, and then by whether the order is measured, as warm-up orders are not.
        self.placed, self.not_placed = np.zeros((2, scenario.days, 2), np.int64)
        self.record = records.Channel()

        self._board, self._scope = board, scope
        self._answer = scope.term(answer, f"{name}/answer")
        self._luck = Luck(scope.draws, f"{name}/attempt", scope.size, self.plan)
        self.expiry_luck = Luck(scope.draws, f"{name}/expiry", scope.size, self.plan)
        self._tape = np.empty((len(ContactRows._fields), TAPE_ROWS), np.int64)
        self._open_orders = self._in_hand = self._tape_rows = [0]

    def add_action(self, name: str) -> Action:
        action = Action(name, self, self._board)
        self.actions[action.number] = action
        return action

    @property
    def backlog(self) -> int:
        return self._open_orders[0] - self._in_hand[0]

    @property
    def waiting(self) -> Waiting:
        orders = [self._board.open_orders[number] for number in self.actions]
        at_once = isinstance(self.spec, schema.MessageChannel) and self.spec.per_second is None
        return Waiting(orders, self._luck.turns, lambda: self._open_orders[0], at_once)

    def wire(self) -> records.Channel:
        board, record, draws = self._board, self.record, self._scope.draws
        address, callback = board.wiring.address, board.wiring.callback
        record.eligible = board.readings.add(self.eligible)
        record.answer = board.readings.add(self._answer, self.waiting)
        record.answer_key = draws.key(f"{self.name}/attempt/answer")
        record.tie_key = draws.key(f"{self.name}/order/tie")
        record.orders_had = address(np.zeros(self._scope.size, np.int64))
        record.attempts_had = address(self._luck.turns)
        record.luck, record.luck_width = address(self._luck.ahead), self.plan.width
        record.luck_is_used = address(self._luck.is_used)
        record.draw_luck = callback(lambda *_: self._luck.draw_ahead())
        record.held = board.wiring.heaps(1)
        if self.spec.expires is not None:
            expiry = self.calendar.deadline(self.spec.expires, self.hours, inclusive=False)
            record.find_deadline = callback(
                lambda ordered_ms, *_: min(expiry(ordered_ms), NEVER_MS)
            )
        record.placed, record.not_placed = address(self.placed), address(self.not_placed)
        record.tape, record.drain_tape = address(self._tape), callback(lambda *_: self.drain())
        return record

    def _wire_workers(self, leaves_ms: list[int]) -> None:
        self.luck_in_hand = np.zeros((len(leaves_ms), self.plan.width))
        effects = max((action.effects.count for action in self.actions.values()), default=0)
        self.record.first_worker = self._board.wiring.workers(
            self.number, self.luck_in_hand, effects, leaves_ms
        )

    def start(self, desk: records.Desk) -> None:
        self._cell = partial(cell, desk.channels, self.number)
        self._open_orders, self._in_hand = self._cell("open_orders"), self._cell("in_hand")
        self._tape_rows = self._cell("tape_rows")

    def drain(self) -> None:
        """Hand on what the loop has written, which it will then write over."""
        if rows := self._tape_rows[0]:
            self._tape_rows[0] = 0
            self._board.reader.read_contacts(self.name, list(self._tape[:, :rows]))

    def finish(self, now_ms: int) -> None:
        self.drain()


class Outbox(Channel):
    """A message channel."""

    def __init__(self, name: str, spec: schema.MessageChannel, board: Switchboard) -> None:
        super().__init__(name, board, spec.delivered)
        self.hours = self.calendar.weekly(times.EVERY_DAY, spec.hours)
        self.record.gap_ms = SECOND_MS / spec.per_second if spec.per_second else 0.0

    def wire(self) -> records.Channel:
        wiring, record = self._board.wiring, super().wire()
        record.hours = wiring.address(self.hours.as_pairs())
        record.first_lane = wiring.heaps(1)
        self._wire_workers([NEVER_MS])
        return record
