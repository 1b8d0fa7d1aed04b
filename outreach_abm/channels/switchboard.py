"""Where orders are placed, and passed to the channels that have work under one policy."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import simpy

from outreach_abm.channels.channel import Action, Channel, closing_for
from outreach_abm.channels.limits import RollingLimit
from outreach_abm.channels.orders import OrderBook, Outcome
from outreach_abm.channels.outbox import Outbox
from outreach_abm.channels.team import Team
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.clock import Phase, call_at
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.patients.cohort import Cohort
from outreach_abm.patients.history import Note
from outreach_abm.patients.scope import Changes, Meaning
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Compiled, Frame


class Reader(Protocol):
    """Takes what the channels write down."""

    def read_contacts(self, channel: str, chunk: Sequence[Ints]) -> None: ...

    def read_inbound(self, channel: str, chunk: Sequence[Ints]) -> None: ...


class Switchboard:
    """Building it defines names, `staff` builds the channels, and `start` sets them going."""

    def __init__(
        self,
        scenario: schema.Scenario,
        env: simpy.Environment,
        cohort: Cohort,
        journal: Journal,
        reader: Reader,
    ) -> None:
        self.scenario, self.env, self.cohort, self.journal = scenario, env, cohort, journal
        self.reader = reader
        self._end_ms = scenario.days * DAY_MS
        self.measured_from_ms = measured_from_ms(scenario)
        self.action_numbers = {name: number for number, name in enumerate(scenario.actions)}
        self.book = OrderBook(cohort.scope, list(scenario.actions))
        self.limits = [RollingLimit(cohort.size, limit) for limit in scenario.limits]
        self.channels: dict[str, Channel] = {}
        self.teams: list[Team] = []
        self.actions: dict[int, Action] = {}
        # When each patient's planned message is due. Whatever touches a patient checks it first.
        self.due_ms = np.full(cohort.size, NEVER_MS)
        self.has_plan = False
        self._planner: Outbox | None = None
        self._channel_of = np.full(len(scenario.actions), -1)
        cohort.enrollment.on_stop = self._stop
        cohort.scope.define("backlog", self._backlog)

    def _backlog(self, name: str) -> Meaning:
        def read(frame: Frame) -> np.float64:
            self.catch_up(int(np.max(frame.now_ms, initial=0)))
            return np.float64(self.channels[name].backlog if name in self.channels else 0)

        return Meaning(read, Changes.ANY_TIME)

    def staff(self, ordered: Iterable[str]) -> None:
        """Build the channels that callers, or these actions and what follows them, can reach."""
        used = reachable_actions(self.scenario, ordered)
        for name, spec in self.scenario.channels.items():
            names = [action for action in used if self.scenario.actions[action].channel == name]
            channel: Channel
            if isinstance(spec, schema.MessageChannel):
                if not names:
                    continue
                channel = Outbox(name, spec, self)
            elif names or (spec.inbound is not None and any(map(any, spec.inbound.per_hour))):
                channel = Team(name, spec, self)
                self.teams.append(channel)
            else:
                continue
            self.channels[name] = channel
            for action in map(channel.add_action, names):
                self.actions[action.number] = action
                self._channel_of[action.number] = channel.number
        for number, order in enumerate(self.scenario.scheduled):
            self._schedule(number, order)

    def start(self, contact_hook: Callable[[str, str], Note] | None) -> None:
        """Call this once every expression is bound, since binding is what asks for histories."""
        history = self.cohort.history
        for action in self.actions.values():
            keys = dict.fromkeys(("", action.name, action.channel.name))
            action.on_attempt = [note for key in keys for note in history.on_attempt[key]]
            action.on_attempt += [limit.note for limit in action.channel.limits]
            action.effects.on_reach = [note for key in keys for note in history.on_reach[key]]
            if contact_hook is not None:
                action.effects.after_reach = contact_hook(action.name, action.channel.name)
        paced = [c for c in self.channels.values() if isinstance(c, Outbox) and c.gap_ms]
        # Only one may lag behind the clock; the others catch it up before they send.
        self._planner = next((outbox for outbox in paced if outbox.is_self_contained), None)
        if self._planner is not None:
            self._planner.become_planner()
        for channel in self.channels.values():
            channel.start()

    def catch_up(self, now_ms: int) -> None:
        """Make everything before now visible."""
        if self.has_plan and self._planner is not None:
            self._planner.catch_up(now_ms)

    def catch_up_patient(self, row: int) -> None:
        assert self._planner is not None
        self._planner.catch_up_patient(row)

    def replan(self, now_ms: int) -> None:
        assert self._planner is not None
        self._planner.replan(now_ms)

    def later(self, at_ms: int, phase: int, function: Callable[..., None], *args: Any) -> None:
        """Call `function(*args, at_ms)` then, with everything before it visible."""
        if at_ms <= self._end_ms:
            call_at(self.env, at_ms, phase, self._call, function, args)

    def _call(self, function: Callable[..., None], args: tuple[Any, ...], now_ms: int) -> None:
        self.catch_up(now_ms)
        function(*args, now_ms)

    def is_eligible(self, numbers: Ints, frame: Frame) -> Flags:
        """Whether each patient's action may use its channel. No action, which is -1, always may."""
        eligible = np.ones(len(numbers), np.bool_)
        channel_of = np.where(numbers < 0, -1, self._channel_of[numbers])
        for channel in self.channels.values():
            if channel.eligible.constant != 1:
                mine = (channel_of == channel.number).nonzero()[0]
                step = frame.now_ms // self.scenario.step_ms
                eligible[mine] = channel.eligible.many(frame.rows[mine], frame.now_ms, step)
        return eligible

    def place(
        self,
        rows: Ints,
        numbers: Ints,
        priority: Floats,
        source: Ints,
        now_ms: int,
        waited_ms: int = 0,
    ) -> Flags:
        """Order an action for each of these distinct patients. Return which were placed.

        A priority of NaN stands for the action's own.
        """
        book, ordered_ms = self.book, now_ms - waited_ms
        slots = numbers * book.size + rows
        placed: Flags = (book.ticket[slots] == 0) & (self.cohort.enrollment.stopped[rows] == 0)
        if any(channel.eligible.constant != 1 for channel in self.channels.values()):
            placed &= self.is_eligible(numbers, Frame(rows, now_ms=now_ms))
        unset = np.isnan(priority)
        priority = np.where(unset, 0.0, priority)
        for number, action in self.actions.items():
            if action.priority.constant != 0:
                mine = (unset & placed & (numbers == number)).nonzero()[0]
                step = now_ms // self.scenario.step_ms
                priority[mine] = action.priority.many(rows[mine], now_ms, step)
        book.assigned[slots] = True
        channel_of = self._channel_of[numbers]
        for channel in self.channels.values():
            asked = channel_of == channel.number
            mine = (asked & placed).nonzero()[0]
            if refused := int(np.count_nonzero(asked)) - len(mine):
                channel.not_placed[now_ms // DAY_MS, ordered_ms >= self.measured_from_ms] += refused
            if len(mine):
                channel.take_many(
                    slots[mine], rows[mine], priority[mine], source[mine], ordered_ms, now_ms
                )
        return placed

    def place_one(self, row: int, number: int, source: int, now_ms: int) -> None:
        action, slot = self.actions[number], number * self.book.size + row
        channel, step = action.channel, now_ms // self.scenario.step_ms
        closed = self.book.ticket[slot] == 0 and not self.cohort.enrollment.stopped[row]
        if closed and channel.eligible.one(row, now_ms, step):
            channel.take_one(slot, row, action.priority.one(row, now_ms, step), source, now_ms)
        else:
            channel.not_placed[now_ms // DAY_MS, now_ms >= self.measured_from_ms] += 1
        self.book.assigned[slot] = True

    def call_in(self, number: int, row: int, patience_ms: int | None, now_ms: int) -> None:
        action = self.actions[number]
        assert isinstance(action.channel, Team)
        if not self.cohort.enrollment.stopped[row]:
            action.channel.ring(action, row, patience_ms, now_ms)

    def withdraw(self, row: int, number: int, now_ms: int) -> None:
        """Cancel an open order: now if it waits, or else if the call in hand goes unanswered."""
        slot = number * self.book.size + row
        if (ticket := int(self.book.ticket[slot])) > 0:
            self.actions[number].channel.drop(slot, now_ms, Outcome.CANCELED)
        elif ticket < 0:
            self.book.withdrawn.add((slot, -ticket))

    def _stop(self, row: int, now_ms: int) -> None:
        size, tickets = self.book.size, self.book.ticket.data
        for number, action in self.actions.items():
            if tickets[number * size + row] > 0:
                outcome = closing_for(self.cohort.enrollment.stopped[row])
                action.channel.drop(number * size + row, now_ms, outcome)

    def discharge(self, row: int, now_ms: int) -> None:
        """The patient's follow-up is over, which frees their place in any caseload."""
        for team in self.teams:
            if team.lanes.discharge(row):
                team.wake(now_ms)

    def _schedule(self, position: int, order: schema.Scheduled) -> None:
        scope, purpose = self.cohort.scope, f"scheduled/{position}"
        who = scope.bind(order.who, f"{purpose}/who")
        priority = order.priority and scope.bind(order.priority, f"{purpose}/priority")
        source = self.journal.label(f"scheduled {position + 1}")
        self.later(order.at_ms, Phase.ARRIVALS, self._arrive, order, who, priority, source)

    def _arrive(
        self,
        order: schema.Scheduled,
        who: Compiled,
        priority: Compiled | None,
        source: int,
        now_ms: int,
    ) -> None:
        frame = who.select(self.cohort.enrollment.enrolled(now_ms))
        count = len(frame.rows)
        self.place(
            frame.rows,
            np.full(count, self.action_numbers[order.action]),
            priority.finite(frame) if priority else np.full(count, np.nan),
            np.full(count, source),
            now_ms,
            order.waited_ms,
        )

    def finish(self) -> None:
        for channel in self.channels.values():
            channel.finish(self._end_ms)


def measured_from_ms(scenario: schema.Scenario) -> int:
    """Orders placed from then on count. Without a warm-up that includes a backlog from before."""
    return scenario.warmup_ms or -NEVER_MS


def reachable_actions(scenario: schema.Scenario, ordered: Iterable[str]) -> list[str]:
    """The actions that can happen when a policy orders these, in the scenario's order."""
    found: set[str] = set()
    todo = [*ordered, *(order.action for order in scenario.scheduled if order.who.constant != 0)]
    while todo:
        if (name := todo.pop()) not in found and name in scenario.actions:
            found.add(name)
            thens = scenario.actions[name].then
            todo += [t.action or t.calls_in or "" for t in thens if t.chance.constant != 0]
    return [name for name in scenario.actions if name in found]
