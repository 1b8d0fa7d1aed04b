"""Where orders are placed, and passed to the channels that have work under one policy."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import simpy

from outreach_abm.channels.channel import Action, Channel, Outbox
from outreach_abm.channels.loop import entries, records
from outreach_abm.channels.loop.tables import directory
from outreach_abm.channels.readings import Readings
from outreach_abm.channels.team import Team
from outreach_abm.channels.wiring import Wiring
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.clock import Alarm, Phase, Process, call_at
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.patients.cohort import Cohort
from outreach_abm.patients.enrollment import Stop
from outreach_abm.patients.history import Mark, Marking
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
        self.channels: dict[str, Channel] = {}
        self.teams: list[Team] = []
        self.actions: dict[int, Action] = {}
        # By action and patient. A patient has at most one open order for each action.
        self.open_orders = np.zeros((len(scenario.actions), cohort.size), np.int64)
        self.assigned = np.zeros(self.open_orders.shape, np.bool_)
        self.limits = [(limit, _rolling(limit, cohort.size)) for limit in scenario.limits]
        self.wiring = Wiring()
        self.readings = Readings(cohort.scope, self.wiring)
        self._versions = self.readings.versions.data
        self._alarm = Alarm(env)
        self._horizon_ms = np.zeros(1, np.int64).data
        self._channel_of = np.full(len(scenario.actions), -1)
        cohort.enrollment.on_stop = self._stop
        cohort.scope.define("backlog", self._backlog)
        cohort.scope.define("assigned", lambda action: self._nonzero(self.assigned, action))
        cohort.scope.define("open", lambda action: self._nonzero(self.open_orders, action))

    def _backlog(self, name: str) -> Meaning:
        def read(frame: Frame) -> np.float64:
            return np.float64(self.channels[name].backlog if name in self.channels else 0)

        return Meaning(read, Changes.WITH_OTHERS)

    def _nonzero(self, table: Ints | Flags, action: str) -> Meaning:
        column = table[self.action_numbers[action]]
        return Meaning(lambda frame: frame.of(column) != 0, Changes.ON_CONTACT)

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

    def start(self, contact_hook: Callable[[str, str], Callable[[int, int], None]] | None) -> None:
        """Call this once every expression is bound, since binding is what asks for histories."""
        if not self.channels:
            return
        if contact_hook is not None:
            for action in self.actions.values():
                action.effects.after_reach(contact_hook(action.name, action.channel.name))
        channels = [channel.wire() for channel in self.channels.values()]
        actions = [
            self.actions[number].wire() if number in self.actions else records.Action()
            for number in self.action_numbers.values()
        ]
        address = self.wiring.address
        board = records.Board(
            self.cohort.size,
            self.scenario.days,
            self.scenario.step_ms,
            self.measured_from_ms,
            stopped=address(self.cohort.enrollment.stopped),
            horizon_ms=address(np.asarray(self._horizon_ms)),
            versions=address(self.readings.versions) if self.readings.reads_ahead else 0,
        )
        most_orders = len(self.actions) * self.cohort.size
        self._desk = self.wiring.desk(board, channels, actions, most_orders)
        self._at = address(directory(self._desk))
        self.readings.start(self._desk)
        for channel in self.channels.values():
            channel.start(self._desk)
        self.env.process(self._work())

    def _work(self) -> Process:
        """One process serves every channel. It runs ahead of the clock until more is due."""
        at_ms, phase = 0, int(Phase.CALLS_END)
        while True:
            # An alarm that is brought forward stays in SimPy's queue until its time.
            yield self._alarm.set(min(at_ms, int(self.env.now) + DAY_MS), phase)
            self._look_ahead()
            at_ms, phase = entries.run(self._at, *self._alarm.due)

    def _look_ahead(self) -> None:
        self._horizon_ms[0] = int(min(self.env.peek(), self._end_ms))

    def wake(self, now_ms: int) -> None:
        self._alarm.bring_forward(now_ms, int(Phase.CALLS_END))

    def note_change(self, row: int) -> None:
        """Python has done something to a patient, and may have given SimPy something to do."""
        self._versions[row] += 1
        self._look_ahead()

    def later(self, at_ms: int, phase: int, function: Callable[..., None], *args: Any) -> None:
        """Call `function(*args, at_ms)` then, if the run lasts."""
        if at_ms <= self._end_ms:
            call_at(self.env, at_ms, phase, function, *args)

    def is_eligible(self, numbers: Ints, frame: Frame) -> Flags:
        """Whether each patient's action may use its channel. No action, which is -1, always may."""
        eligible = np.ones(len(numbers), np.bool_)
        for channel in self.channels.values():
            if channel.eligible.constant != 1:
                is_mine = (numbers >= 0) & (self._channel_of[numbers] == channel.number)
                mine = is_mine.nonzero()[0]
                step = frame.now_ms // self.scenario.step_ms
                eligible[mine] = channel.eligible.many(frame.rows[mine], frame.now_ms, step)
        return eligible

    def place(
        self,
        rows: Ints,
        numbers: Ints,
        priority: Floats | float,
        source: Ints | int,
        now_ms: int,
        waited_ms: int = 0,
    ) -> Flags:
        """Order an action for each of these distinct patients. Return which were placed.

        A priority of NaN stands for the action's own.
        """
        turns, placed = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
        if not len(rows):
            return placed
        if self.readings.reads_ahead:
            self._read_ahead(rows, numbers, now_ms)
        # The loop would be compiled anew for any other kind of array.
        rows, numbers = np.array(rows, np.int64), np.array(numbers, np.int64)
        entries.draw_turns(self._at, rows, numbers, turns)
        turns.sort()  # Orders that join a queue in its own order leave it fastest.
        orders = rows, numbers, np.array(priority, float, ndmin=1), np.array(source, int, ndmin=1)
        assert all(len(column) in (1, len(rows)) for column in orders)
        entries.place_all(self._at, orders, turns, now_ms - waited_ms, now_ms, placed)
        self.wake(now_ms)
        return placed

    def _read_ahead(self, rows: Ints, numbers: Ints, now_ms: int) -> None:
        for channel in self.channels.values():
            theirs = rows[self._channel_of[numbers] == channel.number]
            self.readings.read_ahead(channel.record.eligible, theirs, now_ms)
        for number, action in self.actions.items():
            self.readings.read_ahead(action.record.priority, rows[numbers == number], now_ms)

    def place_one(self, row: int, number: int, source: int, now_ms: int) -> None:
        entries.place_one(self._at, row, number, source, now_ms)
        self.wake(now_ms)

    def attempts_made(self, number: int) -> Ints:
        """For each patient's open order for an action, or 0."""
        attempts: Ints = self._desk.orders.view(np.ndarray)["attempts"][self.open_orders[number]]
        return attempts

    def call_in(self, number: int, row: int, patience_ms: int | None, now_ms: int) -> None:
        action = self.actions[number]
        assert isinstance(action.channel, Team)
        if not self.cohort.enrollment.stopped[row]:
            action.channel.ring(action, row, patience_ms, now_ms)

    def withdraw(self, row: int, number: int, now_ms: int) -> None:
        """Cancel an open order: now if it waits, or else if the call in hand goes unanswered."""
        if order := self.open_orders.item(number, row):
            entries.end(self._at, order, now_ms, records.CANCELED)

    def _stop(self, row: int, now_ms: int) -> None:
        for order in self.open_orders[:, row].tolist():
            if order:
                # An order that outlasts follow-up was never served, so it counts against service.
                is_late = self.cohort.enrollment.stopped[row] == Stop.FOLLOW_UP
                outcome = records.EXPIRED if is_late else records.CANCELED
                entries.end(self._at, order, now_ms, outcome)

    def discharge(self, row: int, now_ms: int) -> None:
        """The patient's follow-up is over, which frees their place in any caseload."""
        for team in self.teams:
            team.discharge(row, now_ms)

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
        self.place(
            frame.rows,
            np.full(len(frame.rows), self.action_numbers[order.action]),
            priority.finite(frame) if priority else np.nan,
            source,
            now_ms,
            order.waited_ms,
        )

    def finish(self) -> None:
        if self.channels:
            entries.finish(self._at, self._end_ms)
        for channel in self.channels.values():
            channel.finish(self._end_ms)


def _rolling(limit: schema.Limit, size: int) -> Mark:
    return Mark(Marking.LIMIT, np.zeros((size, limit.attempts), np.int64), limit.per_ms)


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
