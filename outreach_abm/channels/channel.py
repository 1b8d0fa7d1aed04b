"""An order's life on any channel: placed, held, attempted, retried and closed."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import partial
from heapq import heappush
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from outreach_abm.channels.calendar import Calendar, Deadline, OpenHours
from outreach_abm.channels.effects import Effects
from outreach_abm.channels.luck import OCCURRENCE, Luck, LuckPlan
from outreach_abm.channels.orders import ContactRows, Entry, Outcome
from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.clock import Alarm, Phase, Process, call_at
from outreach_abm.core.journal import Tape
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.patients.enrollment import Stop
from outreach_abm.patients.history import Note
from outreach_abm.scenario import schema, times
from outreach_abm.scenario.evaluation import Compiled
from outreach_abm.scenario.expressions import Expression

if TYPE_CHECKING:
    from outreach_abm.channels.switchboard import Switchboard

_REACHED, _UNREACHED, _RETRIED = map(int, (Outcome.REACHED, Outcome.UNREACHED, Outcome.RETRIED))


class Action:
    """An action as its channel runs it."""

    def __init__(self, name: str, channel: "Channel", board: "Switchboard") -> None:
        self.name = name
        self.spec = spec = board.scenario.actions[name]
        self.number = board.action_numbers[name]
        self.channel = channel
        scope = board.cohort.scope
        retry = spec.retry or channel.spec.retry
        self.most_attempts, self.retry_after_ms = retry.attempts, retry.after_ms
        self.priority = scope.term(spec.priority, f"{name}/priority", Compiled.finite)
        self.cancel_when = spec.cancel_when and scope.term(
            spec.cancel_when, f"{name}/cancel_when", Compiled.holds
        )
        self.hours: OpenHours | None = None
        if (spec.weekdays, spec.hours) != (times.EVERY_DAY, (times.ALL_DAY,)):
            self.hours = Calendar.of(board.scenario).weekly(spec.weekdays, spec.hours)
        self.is_gated = bool(self.hours or self.cancel_when or channel.limits)
        self.effects = Effects(name, spec, channel.plan, board)
        self.upon = {_RETRIED: self.effects.missed, _UNREACHED: self.effects.exhausted}
        self.closing_times = board.book.closing_times[self.number]
        self.on_attempt: list[Note] = []
        # For a call: where its talk, wrap-up and unanswered times are among an attempt's draws.
        self.times: tuple[int, int, int] | None = None

    def note_closing(self, rows: OneOrMany, at_ms: OneOrMany) -> None:
        for column in self.closing_times:
            column[rows] = np.minimum(column[rows], at_ms)


# When the talk ends, the worker, when they are free, the row for the tape, how it goes, the
# order, its action and patient, the values that were read, and the draws.
Attempt: TypeAlias = tuple[
    int, int, int, bytes, int, Entry, Action, int, list[float] | None, Sequence[float]
]


class Channel(ABC):
    """One SimPy process works each channel. Methods take the time, because the process runs
    ahead of the clock for as long as nothing else is due."""

    hours: OpenHours

    def __init__(self, name: str, board: "Switchboard", answer: Expression) -> None:
        scenario, scope, book = board.scenario, board.cohort.scope, board.book
        self.name = name
        self.spec: schema.Channel = scenario.channels[name]
        self.number = list(scenario.channels).index(name)
        self.calendar = Calendar.of(scenario, self.spec.closed)
        self.limits = [limit for limit in board.limits if name in limit.channels]
        self.eligible = scope.term(self.spec.eligible, f"{name}/eligible", Compiled.holds)
        self.plan = LuckPlan()
        self.actions: dict[int, Action] = {}
        self.open_orders = 0
        # By day and by whether the order is measured, as warm-up orders are not.
        self.placed: Counter[tuple[int, bool]] = Counter()
        self.not_placed: Counter[tuple[int, bool]] = Counter()

        self._board, self._book, self._size = board, book, scope.size
        self._step_ms = scope.step_ms
        self._phase = Phase.PICKS + self.number
        self._alarm = Alarm(board.env)
        self._held: list[tuple[int, Entry]] = []
        self._expiry: Deadline | None = None
        self._answer = scope.term(answer, f"{name}/answer")
        self._answer_draw = self.plan.chance("answer") if answer.constant != 1 else None
        self._luck = Luck(scope.draws, f"{name}/attempt", scope.size, self.plan)
        self._expiry_luck = Luck(scope.draws, f"{name}/expiry", scope.size, self.plan)
        ties = LuckPlan()
        self._tie_draw = ties.chance("tie")
        self._order_luck = Luck(scope.draws, f"{name}/order", scope.size, ties)
        # A memoryview reads one cell several times as fast as an array does.
        self._ticket, self._attempts = book.ticket.data, book.attempts.data
        self._first_ms, self._source = book.first_ms.data, book.source.data
        self._stopped, self._due_ms = board.cohort.enrollment.stopped.data, board.due_ms.data
        self.tape = Tape(len(ContactRows._fields), partial(board.reader.read_contacts, name))
        self._write, self._pack = self.tape.write, self.tape.pack

    def add_action(self, name: str) -> Action:
        action = Action(name, self, self._board)
        self.actions[action.number] = action
        return action

    def start(self) -> None:
        if self.spec.expires is not None:
            self._expiry = self.calendar.deadline(self.spec.expires, self.hours, inclusive=False)
        self._board.env.process(self._work())

    @abstractmethod
    def _work(self) -> Process: ...

    @abstractmethod
    def _queue_many(
        self, rank: Floats, ordered_ms: int, tie: Floats, slots: Ints, tickets: Ints, now_ms: int
    ) -> None: ...

    @abstractmethod
    def _queue_one(self, entry: Entry, now_ms: int) -> None: ...

    @property
    def backlog(self) -> int:
        return self.open_orders

    def take_many(
        self, slots: Ints, rows: Ints, priority: Floats, source: Ints, ordered_ms: int, now_ms: int
    ) -> None:
        luck = self._order_luck.many(rows)
        tickets = luck[OCCURRENCE].astype(np.int64) + 1
        self._open(slots, tickets, source, len(slots), ordered_ms, now_ms)
        self._queue_many(-priority, ordered_ms, luck[self._tie_draw], slots, tickets, now_ms)

    def take_one(self, slot: int, row: int, priority: float, source: int, now_ms: int) -> None:
        luck = self._order_luck.one(row)
        ticket = int(luck[OCCURRENCE]) + 1
        self._open(slot, ticket, source, 1, now_ms, now_ms)
        self._queue_one((-priority, now_ms, luck[self._tie_draw], slot, ticket), now_ms)

    def _open(
        self,
        slots: OneOrMany,
        tickets: OneOrMany,
        source: OneOrMany,
        count: int,
        ordered_ms: int,
        now_ms: int,
    ) -> None:
        self._book.open(slots, tickets, ordered_ms, source)
        self.open_orders += count
        self.placed[now_ms // DAY_MS, ordered_ms >= self._board.measured_from_ms] += count
        if self._expiry is not None:
            expires_ms = max(now_ms, int(self._expiry(ordered_ms)))
            call_at(self._board.env, expires_ms, Phase.EXPIRY, self._expire, slots, tickets)

    def _expire(self, slots: OneOrMany, tickets: OneOrMany, now_ms: int) -> None:
        if type(slots) is int:
            waiting = [(slots, tickets)] if self._ticket[slots] == tickets else []
        else:
            left = self._book.ticket[slots] == tickets
            waiting = list(zip(slots[left].tolist(), tickets[left].tolist(), strict=True))
        if waiting:
            self._board.catch_up(now_ms)
        for slot, ticket in waiting:
            if self._ticket[slot] == ticket:
                self._time_out(slot, now_ms)

    def _time_out(self, slot: int, now_ms: int) -> None:
        number, row = divmod(slot, self._size)
        self.drop(slot, now_ms, Outcome.EXPIRED)
        expired = self.actions[number].effects.expired
        if expired.consequences:
            expired.read_and_play(row, self._expiry_luck.one(row), now_ms)

    def drop(self, slot: int, now_ms: int, outcome: Outcome) -> None:
        """Close an order that has no attempt in hand."""
        number, row = divmod(slot, self._size)
        if self._due_ms[row] != NEVER_MS:
            self._board.replan(now_ms)
        self._book.write_unattended(self.tape, slot, now_ms, outcome)
        self._ticket[slot] = 0
        self.open_orders -= 1
        self.actions[number].note_closing(row, now_ms)

    def allowed_from(self, action: Action, rows: OneOrMany, now_ms: int) -> OneOrMany:
        """When the action's hours and the limits next allow an attempt."""
        allowed_ms: OneOrMany = now_ms if action.hours is None else action.hours.window(now_ms)[0]
        for limit in self.limits:
            allowed_ms = np.maximum(allowed_ms, limit.allowed_from_ms[rows])
        return allowed_ms

    def _pick(self, entry: Entry, worker: int, now_ms: int) -> Attempt | None:
        """Start an attempt, unless the order has closed, must wait or is no longer needed."""
        _, ordered_ms, _, slot, ticket = entry
        row = slot % self._size
        if self._board.has_plan and self._due_ms[row] < now_ms:
            self._board.catch_up_patient(row)
        if self._ticket[slot] != ticket:
            return None
        action = self.actions[slot // self._size]
        if action.is_gated and self._is_held_back(entry, action, row, now_ms):
            return None

        luck = self._luck.one(row)
        draw, turn = self._answer_draw, luck[OCCURRENCE]
        attempts = self._attempts[slot] + 1
        values: list[float] | None
        if draw is None or luck[draw] < self._answer.one(row, now_ms, turn):
            outcome, values = _REACHED, action.effects.reached.read_one(row, now_ms, turn)
        else:
            outcome = _RETRIED if attempts < action.most_attempts else _UNREACHED
            occasion = action.upon[outcome]
            values = occasion.read_one(row, now_ms, turn) if occasion.consequences else None
        done_ms = free_ms = now_ms
        if times := action.times:
            if outcome == _REACHED:
                done_ms += int(luck[times[0]])
                free_ms = done_ms + int(luck[times[1]])
            else:
                done_ms = free_ms = now_ms + int(luck[times[2]])

        self._ticket[slot] = -ticket
        first_ms = now_ms if attempts == 1 else self._first_ms[slot]
        if outcome == _RETRIED:
            self._attempts[slot], self._first_ms[slot] = attempts, first_ms
        for note in action.on_attempt:
            note(row, now_ms)
        record = self._pack(
            slot,
            attempts,
            ordered_ms,
            first_ms,
            now_ms,
            done_ms,
            free_ms,
            worker,
            outcome,
            self._source[slot],
        )
        return done_ms, worker, free_ms, record, outcome, entry, action, row, values, luck

    def _is_held_back(self, entry: Entry, action: Action, row: int, now_ms: int) -> bool:
        allowed_ms = int(self.allowed_from(action, row, now_ms))
        if allowed_ms > now_ms:
            heappush(self._held, (allowed_ms, entry))
        elif action.cancel_when and action.cancel_when.one(row, now_ms, now_ms // self._step_ms):
            self.drop(entry[3], now_ms, Outcome.CANCELED)
        else:
            return False
        return True

    def _conclude(self, attempt: Attempt) -> None:
        """The talk is over, or nobody answered."""
        now_ms, _, _, record, outcome, entry, action, row, values, luck = attempt
        if self._board.has_plan and self._due_ms[row] < now_ms:
            self._board.catch_up_patient(row)
        self._write(record)
        if outcome == _RETRIED:
            self._retry(entry, action, row, now_ms)
        else:
            self._ticket[entry[3]] = 0
            self.open_orders -= 1
            if action.closing_times:
                action.note_closing(row, now_ms)
        if values is None:
            return
        if outcome == _REACHED:
            action.effects.land(row, now_ms, values, luck)
        else:
            action.upon[outcome].play(row, now_ms, values, luck)

    def _retry(self, entry: Entry, action: Action, row: int, now_ms: int) -> None:
        """Hold the order for its next attempt, unless it was ended during this one."""
        _, ordered_ms, _, slot, ticket = entry
        self._ticket[slot] = ticket
        if stop := self._stopped[row]:
            self.drop(slot, now_ms, closing_for(stop))
        elif self._book.withdrawn and (slot, ticket) in self._book.withdrawn:
            self.drop(slot, now_ms, Outcome.CANCELED)
        elif self._expiry is not None and self._expiry(ordered_ms) <= now_ms:
            self._time_out(slot, now_ms)
        else:
            heappush(self._held, (now_ms + action.retry_after_ms, entry))

    def finish(self, now_ms: int) -> None:
        """Write down the orders that the run leaves open."""
        for number in self.actions:
            first = number * self._size
            waiting = first + np.flatnonzero(self._book.ticket[first : first + self._size] > 0)
            self._book.write_unattended(self.tape, waiting, now_ms, Outcome.BACKLOG)
        self.tape.drain()


def closing_for(stop: int) -> Outcome:
    """An order that outlasts follow-up was never served, so it must count against service."""
    return Outcome.EXPIRED if stop == Stop.FOLLOW_UP else Outcome.CANCELED
