"""A call channel: people or LLM voice lines, who take callers first and then orders."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count, repeat
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from outreach_abm.channels.callers import CallOutcome, Line, PatientCaller
from outreach_abm.channels.channel import Action, Channel
from outreach_abm.channels.lanes import Lanes
from outreach_abm.channels.luck import OCCURRENCE, Luck
from outreach_abm.channels.orders import Entry, Outcome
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
        inbound_reader: Callable[[Ints], None],
    ) -> None:
        super().__init__(name, board, spec.answer)
        scenario, scope = board.scenario, board.cohort.scope
        self._spec = spec
        days_ms = range(0, (scenario.days + 1) * DAY_MS, DAY_MS)
        absences = None if spec.absent.constant == 0 else self._absences
        self.rota = Rota(spec.shifts, self.calendar, absences, [*days_ms, scenario.warmup_ms])
        self.hours = self.rota.hours
        self.lanes = Lanes(name, spec, self.rota.workers, scope)
        self.line = Line(name, spec, self.calendar, self.hours, scope.draws, inbound_reader)
        self.timesheet = Timesheet()
        self._wrap = self.plan.duration("wrap", spec.wrap_time_ms)
        self._no_answer = self.plan.duration("no answer", spec.no_answer_time_ms)
        self._patience: int | None = None
        self._caller_luck = Luck(scope.draws, f"{name}/call in", scope.size, self.plan)
        self._serial = count()
        # For each busy worker: when the talk or wrap-up ends, the worker, when they are free,
        # and the attempt or the patient's call, if one is still to end.
        self._busy: list[tuple[int, int, int, Any]] = []
        self._on_duty = self._idle = self._in_service = self._started_ms = 0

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
        action.talk = self.plan.duration(
            "talk", action.spec.talk_time_ms or self._spec.talk_time_ms
        )
        inbound = self._spec.inbound
        if inbound is not None and inbound.patience_ms is not None:
            self._patience = self.plan.duration("patience", inbound.patience_ms)
        return action

    @property
    def backlog(self) -> int:
        return self.open_orders - self._in_service

    def _queue_many(
        self, rank: Floats, ordered_ms: int, tie: Floats, slots: Ints, tickets: Ints, now_ms: int
    ) -> None:
        entries = zip(
            rank.tolist(), repeat(ordered_ms), tie.tolist(), slots.tolist(), tickets.tolist()
        )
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
        callers, peek = self.line.callers, self._board.env.peek
        duties = iter(self.rota.duties)
        duty = next(duties)
        now_ms, turn_ms = 0, duty.from_ms
        while True:
            while busy and busy[0][0] <= now_ms:
                _, worker, free_ms, call = heappop(busy)
                if type(call) is tuple:
                    self._in_service -= 1
                    self._conclude(call, now_ms, free_ms, worker)
                elif call is not None:
                    call(now_ms)
                if free_ms > now_ms:
                    heappush(busy, (free_ms, worker, free_ms, None))
                else:
                    self._idle |= self._on_duty & (1 << worker)
            if peek() <= now_ms:
                yield self._alarm.set(now_ms, self._phase)
            if now_ms >= turn_ms:
                self._change_duty(duty)
                duty = next(duties)
                turn_ms = duty.from_ms
            while held and held[0][0] <= now_ms:
                lanes.add(heappop(held)[1], now_ms)
            if lanes.must_assign:
                self._board.catch_up(now_ms)
                lanes.assign(self._is_open, now_ms)
            if self._idle:
                self._hand_out(now_ms)

            wake_ms = busy[0][0] if busy and busy[0][0] < turn_ms else turn_ms
            if self._idle:
                if held and held[0][0] < wake_ms:
                    wake_ms = held[0][0]
                if callers and callers[0][0] < wake_ms:
                    wake_ms = callers[0][0]
            if peek() <= wake_ms:
                yield self._alarm.set(wake_ms, Phase.CALLS_END)
                now_ms = int(env.now)
            else:
                now_ms = wake_ms

    def _hand_out(self, now_ms: int) -> None:
        """Give idle workers all that they may start now."""
        idle, line, callers = self._idle, self.line, self.line.callers
        while idle:
            best = self.lanes.best(idle) if self.actions else None
            if (
                callers
                and callers[0][0] <= now_ms
                and (best is None or (-inf, callers[0][0]) < best[0][0])
            ):
                arrived_ms, hang_up_ms, busy_ms = callers.popleft()
                # With no patience at all, a caller still gets a worker who is free on arrival.
                if hang_up_ms <= now_ms and arrived_ms < now_ms:
                    line.write_unanswered(None, arrived_ms, hang_up_ms, CallOutcome.ABANDONED)
                    continue
                bit = idle & -idle
                worker = bit.bit_length() - 1
                done_ms = free_ms = now_ms + busy_ms
                call: Any = None
                tape = line.tape
                tape.write(tape.pack(-1, -1, arrived_ms, now_ms, free_ms, worker, _ANSWERED))
            elif best is None:
                break
            else:
                heap, able = best
                entry = heappop(heap)
                bit = able & -able
                worker = bit.bit_length() - 1
                if entry[3] == _NO_SLOT:
                    if entry[4] not in line.patients:
                        continue
                    done_ms, free_ms, call = self._answer_patient(entry[4], worker, now_ms)
                elif call := self._pick(entry, now_ms):
                    self._in_service += 1
                    action, luck = call[1], call[6]
                    if call[4] is action.effects.reached:
                        done_ms = now_ms + int(luck[action.talk])
                        free_ms = done_ms + int(luck[self._wrap])
                    else:
                        done_ms = free_ms = now_ms + int(luck[self._no_answer])
                else:
                    continue
            idle ^= bit
            self._started_ms += free_ms - now_ms
            heappush(self._busy, (done_ms, worker, free_ms, call))
        self._idle = idle

    def _is_open(self, entry: Entry) -> bool:
        if entry[3] == _NO_SLOT:
            return entry[4] in self.line.patients
        return bool(self._ticket[entry[3]] == entry[4])

    def _change_duty(self, duty: Duty) -> None:
        now_ms = duty.from_ms
        self._turn_timesheet(duty)
        self._on_duty = duty.workers
        self._idle = duty.workers & ~sum(1 << worker for _, worker, _, _ in self._busy)
        self.lanes.turn_over(now_ms)
        if now_ms % DAY_MS == 0:
            self.line.draw_day(now_ms // DAY_MS)
            self.lanes.compact(self._is_open, self.open_orders)

    def _turn_timesheet(self, duty: Duty) -> None:
        busy = ((worker, free_ms) for _, worker, free_ms, _ in self._busy)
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

    def _answer_patient(
        self, caller: PatientCaller, worker: int, now_ms: int
    ) -> tuple[int, int, Callable[[int], None]]:
        row, action, luck, tape = caller.row, caller.action, caller.luck, self.line.tape
        del self.line.patients[caller]
        self._board.catch_up(now_ms)
        values = action.effects.reached.read_one(row, now_ms, luck[OCCURRENCE])
        done_ms = now_ms + int(luck[action.talk])
        free_ms = done_ms + int(luck[self._wrap])
        times_ms = caller.arrived_ms, now_ms, free_ms
        tape.write(tape.pack(row, action.number, *times_ms, worker, _ANSWERED))

        def end_talk(now_ms: int) -> None:
            self._board.catch_up(now_ms)
            action.effects.land(row, now_ms, values, luck)

        return done_ms, free_ms, end_talk

    def finish(self, now_ms: int) -> None:
        super().finish(now_ms)
        for _, worker, free_ms, call in self._busy:
            if type(call) is tuple:
                self._write_attempt(call[0], call[3], now_ms, free_ms, worker, Outcome.IN_SERVICE)
        self._turn_timesheet(Duty(now_ms, 0, 0))
        self.line.finish(now_ms)
