"""A call channel: people or LLM voice lines, who take callers first and then orders."""

from functools import partial
from heapq import heappop, heappush
from itertools import count, repeat
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from outreach_abm.channels.callers import CallOutcome, Line, PatientCaller
from outreach_abm.channels.channel import Action, Attempt, Channel
from outreach_abm.channels.lanes import Lanes
from outreach_abm.channels.luck import OCCURRENCE, Luck
from outreach_abm.channels.orders import ContactRows, Entry, Outcome
from outreach_abm.channels.rota import Duty, Rota
from outreach_abm.channels.timesheet import Timesheet
from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.clock import Phase, Process
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

if TYPE_CHECKING:
    from outreach_abm.channels.switchboard import Switchboard

_NO_SLOT = -1  # Marks the queue entry of a patient who rings; its ticket is the caller.
_ANSWERED = int(CallOutcome.ANSWERED)


class Team(Channel):
    """Sets of workers are bits of an integer, and the lowest idle one is offered a call first."""

    def __init__(
        self,
        name: str,
        spec: schema.CallChannel,
        board: "Switchboard",
    ) -> None:
        super().__init__(name, board, spec.answer)
        scenario, scope = board.scenario, board.cohort.scope
        self._spec = spec
        days_ms = range(0, (scenario.days + 1) * DAY_MS, DAY_MS)
        absences = None if spec.absent.constant == 0 else self._absences
        self.rota = Rota(spec.shifts, self.calendar, absences, [*days_ms, scenario.warmup_ms])
        self.hours = self.rota.hours
        self.lanes = Lanes(name, spec, self.rota.workers, scope)
        self.line = Line(
            name,
            spec,
            self.calendar,
            self.hours,
            scope.draws,
            partial(board.reader.read_inbound, name),
        )
        self.timesheet = Timesheet()
        self._wrap = self.plan.duration("wrap", spec.wrap_time_ms)
        self._no_answer = self.plan.duration("no answer", spec.no_answer_time_ms)
        self._patience: int | None = None
        self._caller_luck = Luck(scope.draws, f"{name}/call in", scope.size, self.plan)
        self._serial = count()
        # Attempts in hand, and for other busy workers the same first three items and then what to
        # call as the talk ends, if anything.
        self._busy: list[Any] = []
        self._on_duty = self._idle = self._started_ms = 0

    def _absences(self, shift: schema.Shift, position: int, days: Ints) -> Ints:
        scope, absent = self._board.cohort.scope, self._spec.absent
        if absent.draws or {name for name, _ in absent.references} - {"day", "weekday", "hour"}:
            raise absent.error("absence is about staff: name only day, weekday and hour")
        starts = Frame(np.zeros_like(days), now_ms=days * DAY_MS + shift.hours[0])
        chance = scope.bind(absent, "absent").chances(starts)
        stream = scope.draws.stream(f"{self.name}/absent/{shift.name or position}")
        people, turns = np.broadcast_arrays(np.arange(shift.staff)[:, None], days + 2**30)
        missing: Ints = (stream.uniform(people.copy(), turns) < chance).sum(axis=0)
        return missing

    def add_action(self, name: str) -> Action:
        action = super().add_action(name)
        talk = self.plan.duration("talk", action.spec.talk_time_ms or self._spec.talk_time_ms)
        action.times = talk, self._wrap, self._no_answer
        inbound = self._spec.inbound
        if inbound is not None and inbound.patience_ms is not None:
            self._patience = self.plan.duration("patience", inbound.patience_ms)
        return action

    @property
    def backlog(self) -> int:
        return self.open_orders - len(self._in_hand())

    def _in_hand(self) -> list[Attempt]:
        return [call for call in self._busy if type(call[3]) is bytes]

    def _queue_many(
        self, rank: Floats, ordered_ms: int, tie: Floats, slots: Ints, tickets: Ints, now_ms: int
    ) -> None:
        # Entries that share one object for their rank compare faster.
        ranks = repeat(rank.item(0)) if rank.min() == rank.max() else rank.tolist()
        entries = zip(ranks, repeat(ordered_ms), tie.tolist(), slots.tolist(), tickets.tolist())
        self.lanes.add_many(list(entries), now_ms)
        self.wake(now_ms)

    def _queue_one(self, entry: Entry, now_ms: int) -> None:
        self.lanes.add(entry, now_ms)
        self.wake(now_ms)

    def wake(self, now_ms: int) -> None:
        if self._idle or self.lanes.must_assign:
            self._alarm.bring_forward(now_ms, self._phase)

    def _work(self) -> Process:
        env, busy, held, lanes = self._board.env, self._busy, self._held, self.lanes
        callers, peek, conclude, pick = self.line.callers, env.peek, self._conclude, self._pick
        plain = lanes.only_lane
        duties = iter(self.rota.duties)
        duty = next(duties)
        now_ms, turn_ms, idle = 0, duty.from_ms, 0
        while True:
            while busy and busy[0][0] <= now_ms:
                call = heappop(busy)
                if type(call[3]) is bytes:
                    conclude(call)
                elif call[3] is not None:
                    call[3](now_ms)
                if call[2] > now_ms:
                    heappush(busy, (call[2], call[1], call[2], None))
                else:
                    idle |= self._on_duty & (1 << call[1])
            if peek() <= now_ms:
                yield self._alarm.set(now_ms, self._phase)
            if now_ms >= turn_ms:
                idle = self._change_duty(duty)
                duty = next(duties)
                turn_ms = duty.from_ms
            while held and held[0][0] <= now_ms:
                lanes.add(heappop(held)[1], now_ms)
            if lanes.must_assign:
                self._board.catch_up(now_ms)
                lanes.assign(self._is_open, now_ms)

            while idle:
                heap, able = (plain, idle) if plain is not None else lanes.best(idle)
                if (
                    callers
                    and callers[0][0] <= now_ms
                    and not (heap and heap[0] < (-inf, callers[0][0]))
                ):
                    bit = idle & -idle
                    call = self._answer_caller(bit.bit_length() - 1, now_ms)
                elif heap:
                    entry, bit = heappop(heap), able & -able
                    take = pick if entry[3] != _NO_SLOT else self._answer_patient
                    call = take(entry, bit.bit_length() - 1, now_ms)
                else:
                    break
                if call is not None:
                    idle ^= bit
                    self._started_ms += call[2] - now_ms
                    heappush(busy, call)

            now_ms = busy[0][0] if busy and busy[0][0] < turn_ms else turn_ms
            if idle:
                if held and held[0][0] < now_ms:
                    now_ms = held[0][0]
                if callers and callers[0][0] < now_ms:
                    now_ms = callers[0][0]
            if peek() <= now_ms:
                self._idle = idle
                yield self._alarm.set(now_ms, Phase.CALLS_END)
                now_ms = int(env.now)

    def _answer_caller(self, worker: int, now_ms: int) -> Any:
        line = self.line
        arrived_ms, hang_up_ms, busy_ms = line.callers.popleft()
        # With no patience at all, a caller still gets a worker who is free on arrival.
        if hang_up_ms <= now_ms and arrived_ms < now_ms:
            line.write_unanswered(None, arrived_ms, hang_up_ms, CallOutcome.ABANDONED)
            return None
        free_ms, tape = now_ms + busy_ms, line.tape
        tape.write(tape.pack(-1, -1, arrived_ms, now_ms, free_ms, worker, _ANSWERED))
        return free_ms, worker, free_ms, None

    def _is_open(self, entry: Entry) -> bool:
        if entry[3] == _NO_SLOT:
            return entry[4] in self.line.patients
        return bool(self._ticket[entry[3]] == entry[4])

    def _change_duty(self, duty: Duty) -> int:
        """Return who is now idle."""
        now_ms = duty.from_ms
        self._turn_timesheet(duty)
        self._on_duty = duty.workers
        self.lanes.turn_over(now_ms)
        if now_ms % DAY_MS == 0:
            self.line.draw_day(now_ms // DAY_MS)
            self.lanes.compact(self._is_open, self.open_orders)
        return duty.workers & ~sum(1 << call[1] for call in self._busy)

    def _turn_timesheet(self, duty: Duty) -> None:
        busy = (call[1:3] for call in self._busy)
        self.timesheet.turn(duty, self._started_ms, busy)
        self._started_ms = 0

    def ring(self, action: Action, row: int, patience_ms: int | None, now_ms: int) -> None:
        """A patient calls in. `patience_ms` goes before the line's own."""
        caller = PatientCaller(row, action, now_ms, self._caller_luck.one(row))
        if patience_ms is None:
            patience_ms = NEVER_MS if self._patience is None else int(caller.luck[self._patience])
        self.line.patients[caller] = None
        cut_off_ms = self.line.cut_off_ms(now_ms)
        if cut_off_ms == now_ms:
            self._hang_up(caller, now_ms)
            return
        self.lanes.add_caller((-inf, now_ms, next(self._serial), _NO_SLOT, caller), row, now_ms)
        self.wake(now_ms)
        phase = Phase.HANG_UPS if patience_ms else Phase.LAST
        self._board.later(min(now_ms + patience_ms, cut_off_ms), phase, self._hang_up, caller)

    def _hang_up(self, caller: PatientCaller, now_ms: int) -> None:
        if caller in self.line.patients:
            del self.line.patients[caller]
            self.line.write_unanswered(caller, caller.arrived_ms, now_ms, CallOutcome.ABANDONED)
            caller.action.effects.expired.read_and_play(caller.row, caller.luck, now_ms)

    def _answer_patient(self, entry: Entry, worker: int, now_ms: int) -> Any:
        caller: PatientCaller = entry[4]
        if caller not in self.line.patients:
            return None
        row, action, luck, tape = caller.row, caller.action, caller.luck, self.line.tape
        del self.line.patients[caller]
        self._board.catch_up(now_ms)
        values = action.effects.reached.read_one(row, now_ms, luck[OCCURRENCE])
        assert action.times is not None
        done_ms = now_ms + int(luck[action.times[0]])
        free_ms = done_ms + int(luck[self._wrap])
        times_ms = caller.arrived_ms, now_ms, free_ms
        tape.write(tape.pack(row, action.number, *times_ms, worker, _ANSWERED))

        def end_talk(now_ms: int) -> None:
            self._board.catch_up(now_ms)
            action.effects.land(row, now_ms, values, luck)

        return done_ms, worker, free_ms, end_talk

    def finish(self, now_ms: int) -> None:
        for attempt in self._in_hand():
            row = ContactRows(*np.frombuffer(attempt[3], np.int64).reshape(-1, 1).copy())
            row.done_ms[0], row.outcome[0] = now_ms, Outcome.IN_SERVICE
            self.tape.write_many(1, *row)
        super().finish(now_ms)
        self._turn_timesheet(Duty(now_ms, 0, 0))
        self.line.finish(now_ms)
