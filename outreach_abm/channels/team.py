"""A call channel: who is on duty, and the patients who ring it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from outreach_abm.channels.callers import CallOutcome, Line, PatientCaller
from outreach_abm.channels.channel import Action, Channel
from outreach_abm.channels.lanes import Lanes
from outreach_abm.channels.loop import records
from outreach_abm.channels.luck import Luck
from outreach_abm.channels.rota import Duty, Rota
from outreach_abm.channels.timesheet import Timesheet
from outreach_abm.core.arrays import Ints
from outreach_abm.core.clock import Phase
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

if TYPE_CHECKING:
    from outreach_abm.channels.switchboard import Switchboard


class Team(Channel):
    """People, or LLM voice lines. A set of workers is the bits of an integer."""

    def __init__(self, name: str, spec: schema.CallChannel, board: Switchboard) -> None:
        super().__init__(name, board, spec.answer)
        scenario, scope = board.scenario, board.cohort.scope
        self._spec = spec
        days_ms = range(0, (scenario.days + 1) * DAY_MS, DAY_MS)
        absences = None if spec.absent.constant == 0 else self._absences
        self.rota = Rota(spec.shifts, self.calendar, absences, [*days_ms, scenario.warmup_ms])
        self.hours = self.rota.hours
        self.lanes = Lanes(name, spec, self.rota.workers, scope)
        reader = partial(board.reader.read_inbound, name)
        self.line = Line(name, spec, self.calendar, self.hours, scope.draws, reader)
        self.timesheet = Timesheet()
        self._patience: int | None = None
        self._caller_luck = Luck(scope.draws, f"{name}/call in", scope.size, self.plan)
        self._words = len(self.rota.workers) // 64 + 1
        self._on_duty, self._busy = (bytearray(8 * self._words) for _ in range(2))
        self._duties_begun = 0

    def _absences(self, shift: schema.Shift, position: int, days: Ints) -> Ints:
        scope, absent = self._scope, self._spec.absent
        if absent.draws or {name for name, _ in absent.references} - {"day", "weekday", "hour"}:
            raise absent.error("absence is about staff: name only day, weekday and hour")
        starts = Frame(np.zeros_like(days), now_ms=days * DAY_MS + shift.hours[0])
        chance = scope.bind(absent, "absent").chances(starts)
        stream = scope.draws.stream(f"{self.name}/absent/{shift.name or position}")
        people, turns = np.broadcast_arrays(np.arange(shift.staff)[:, None], days + 2**30)
        luck = stream.uniform(people.ravel(), turns.ravel()).reshape(people.shape)
        missing: Ints = (luck < chance).sum(axis=0)
        return missing

    def _as_words(self, sets: list[int]) -> Ints:
        packed = bytearray().join(each.to_bytes(8 * self._words, "little") for each in sets)
        return np.frombuffer(packed, "<i8").reshape(len(sets), self._words)

    def add_action(self, name: str) -> Action:
        action, spec = super().add_action(name), self._spec
        record, duration = action.record, self.plan.duration
        record.talk = duration("talk", action.spec.talk_time_ms or spec.talk_time_ms)
        record.wrap = duration("wrap", spec.wrap_time_ms)
        record.no_answer = duration("no answer", spec.no_answer_time_ms)
        if spec.inbound is not None and spec.inbound.patience_ms is not None:
            self._patience = duration("patience", spec.inbound.patience_ms)
        return action

    def wire(self) -> records.Channel:
        wiring, lanes, record = self._board.wiring, self.lanes, super().wire()
        address, callback = wiring.address, wiring.callback
        record.is_team, record.wake_ms = 1, 0
        record.workers, record.words = len(self.rota.workers), self._words
        self._wire_workers([worker.until_ms for worker in self.rota.workers])
        record.on_duty, record.busy = (
            address(np.frombuffer(each)) for each in (self._on_duty, self._busy)
        )
        record.change_duty = callback(lambda _, __, now_ms: self._change_duty(now_ms))
        record.answer_patient = callback(self._answer_patient)

        record.needs = self._board.readings.add(lanes.needs)
        record.lanes = len(lanes.members)
        record.members = address(self._as_words(lanes.members))
        record.first_lane = wiring.heaps(record.lanes)
        record.without_skill = address(lanes.without_skill)
        if self._spec.caseload is not None:
            record.first_unassigned = wiring.heaps(record.lanes)
            record.first_caseload = wiring.heaps(record.workers)
            record.worker_of = address(lanes.worker_of)
            record.find_worker = callback(lanes.find_worker)
        return record

    def start(self, desk: records.Desk) -> None:
        super().start(desk)
        first = self.record.first_worker
        self._workers = desk.workers.view(np.ndarray)[first : first + self.record.workers]
        self._free_ms = self._workers["free_ms"]
        self._wake_ms, self._started_ms = self._cell("wake_ms"), self._cell("started_ms")
        self._duty_ends_ms, self._must_assign = (
            self._cell("duty_ends_ms"),
            self._cell("must_assign"),
        )
        self.line.start(self._cell)

    def caught_up_since(self, from_ms: int) -> bool:
        """Whether it has run out of work, so that all the orders left were waiting for a retry."""
        may_hold = self.limits or any(action.record.hours for action in self.actions.values())
        return not may_hold and self._cell("caught_up_ms")[0] >= from_ms

    def _wake(self, now_ms: int) -> None:
        self._wake_ms[0] = min(self._wake_ms[0], now_ms)
        self._board.wake(now_ms)

    def _change_duty(self, now_ms: int) -> None:
        duty, following = self.rota.duties[self._duties_begun : self._duties_begun + 2]
        self._duties_begun += 1
        self._duty_ends_ms[0] = following.from_ms
        self._turn_timesheet(duty)
        self._on_duty[:] = duty.workers.to_bytes(8 * self._words, "little")
        self.lanes.turn_over(now_ms)
        if now_ms % DAY_MS == 0:
            self.line.draw_day(now_ms // DAY_MS)

    def _turn_timesheet(self, duty: Duty) -> None:
        busy: list[tuple[int, int]] = []
        if _as_set(self._busy):
            workers = (self._free_ms > duty.from_ms).nonzero()[0]
            busy += zip(workers.tolist(), self._free_ms[workers].tolist(), strict=True)
        self.timesheet.turn(duty, self._started_ms[0], busy)
        self._started_ms[0] = 0

    def discharge(self, row: int, now_ms: int) -> None:
        """Free the patient's place in a caseload."""
        if self.lanes.discharge(row):
            self._must_assign[0] = 1
            self._wake(now_ms)

    def ring(self, action: Action, row: int, patience_ms: int | None, now_ms: int) -> None:
        """A patient calls in. `patience_ms` goes before the line's own."""
        luck, cut_off_ms = self._caller_luck.one(row), self.line.cut_off_ms(now_ms)
        if patience_ms is None:
            patience_ms = NEVER_MS if self._patience is None else int(luck[self._patience])
        lane = self.lanes.lane_of(row, now_ms) if cut_off_ms > now_ms else records.ANYBODY
        caller = self.line.add_patient(row, action, now_ms, luck, lane)
        if cut_off_ms == now_ms:
            self._hang_up(caller, now_ms)
            return
        self._wake(now_ms)
        phase = Phase.HANG_UPS if patience_ms else Phase.LAST
        self._board.later(min(now_ms + patience_ms, cut_off_ms), phase, self._hang_up, caller)

    def _hang_up(self, caller: PatientCaller, now_ms: int) -> None:
        if self.line.end_wait(caller, now_ms, now_ms, -1, CallOutcome.ABANDONED):
            caller.action.effects.expired.play(caller.row, caller.luck, now_ms)

    def _answer_patient(self, other_arrived_ms: int, _: int, now_ms: int) -> int:
        """Hand the first patient whom anybody can answer to a worker. Return who, or -1.

        Anybody with the skill answers, whoever holds the case. Other callers keep their turn.
        """
        idle = _as_set(self._on_duty) & ~_as_set(self._busy)
        for caller in self.line.first_patients():
            if (able := idle & self.lanes.members[caller.lane]) and (
                caller.arrived_ms < other_arrived_ms
            ):
                member, action = (able & -able).bit_length() - 1, caller.action
                self.luck_in_hand[member] = caller.luck
                worker = self._workers[member]
                worker["order"], worker["outcome"] = 0, records.REACHED
                worker["patient"], worker["action"] = caller.row, action.number
                busy_ms = int(caller.luck[action.record.talk]) + int(
                    caller.luck[action.record.wrap]
                )
                self.line.end_wait(caller, now_ms, now_ms + busy_ms, member, CallOutcome.ANSWERED)
                return member
        return -1

    def finish(self, now_ms: int) -> None:
        super().finish(now_ms)
        self._turn_timesheet(Duty(now_ms, 0, 0))
        self.line.finish(now_ms)


def _as_set(words: bytearray) -> int:
    return int.from_bytes(words, "little")
