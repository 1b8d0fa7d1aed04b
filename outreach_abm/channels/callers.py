"""People who ring a channel: anonymous callers, and patients who call back."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from outreach_abm.channels.calendar import Calendar, OpenHours
from outreach_abm.channels.channel import Action
from outreach_abm.channels.loop.records import (
    ANSWERED_BY,
    ANSWERED_MS,
    ARRIVED_MS,
    BUSY_MS,
    CALLER_WIDTH,
    HANG_UP_MS,
)
from outreach_abm.channels.luck import whole_ms
from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.draws import Draws
from outreach_abm.core.journal import Tape
from outreach_abm.core.units import DAY_MS, HOUR_MS, NEVER_MS
from outreach_abm.scenario import schema, times
from outreach_abm.scenario.distributions import Distribution


class CallOutcome(IntEnum):
    ANSWERED = 0
    ABANDONED = 1
    WAITING = 2


class InboundRows(NamedTuple):
    """The columns of a channel's inbound tape. What does not apply is -1."""

    patient: Ints
    action: Ints
    arrived_ms: Ints
    left_ms: Ints  # When the caller was answered or hung up.
    end_ms: Ints
    worker: Ints
    outcome: Ints


class PatientCaller(NamedTuple):
    turn: int  # Counts the patients who have rung this line.
    row: int
    action: Action
    arrived_ms: int
    luck: Sequence[float]
    lane: int


# Closes the table of callers, so that the loop always finds a next one.
_NO_CALLER = np.full((1, CALLER_WIDTH), NEVER_MS)


class Line:
    """A channel's phone line. Callers who are still waiting when it closes are cut off."""

    def __init__(
        self,
        name: str,
        spec: schema.CallChannel,
        calendar: Calendar,
        on_shift: OpenHours,
        draws: Draws,
        reader: Callable[[Sequence[Ints]], None],
    ) -> None:
        self._name, self._spec, self._draws = name, spec, draws
        self._first_weekday = calendar.start.weekday()
        self.takes_calls = self._holds_calls = on_shift
        if spec.inbound is not None and spec.inbound.hours is not None:
            self.takes_calls = calendar.weekly(times.EVERY_DAY, spec.inbound.hours)
            self._holds_calls = OpenHours([*self.takes_calls, *on_shift])
        self._callers = _NO_CALLER.copy()  # Today's, and those left from before.
        self._patients: defaultdict[int, OrderedDict[int, PatientCaller]] = defaultdict(OrderedDict)
        self._turns = count()
        self.tape = Tape(len(InboundRows._fields), reader)

    def start(self, cell: Callable[[str], Any]) -> None:
        """`cell` gives a field of the loop's record of this channel."""
        self._address, self._next = cell("callers"), cell("next_caller")
        self._ringing = cell("patients_ringing")
        self._keep(self._callers)

    def _keep(self, callers: Ints) -> None:
        self._callers = callers
        self._address[0], self._next[0] = callers.ctypes.data, 0

    @property
    def waiting(self) -> int:
        """As a day ends."""
        return len(self._callers) - 1 + int(self._ringing[0])

    def cut_off_ms(self, now_ms: int) -> int:
        """When a caller who rings now is cut off: at once, if the line is closed."""
        is_open = self.takes_calls.window(now_ms)[0] <= now_ms
        return self._holds_calls.window(now_ms)[1] if is_open else now_ms

    def draw_day(self, day: int) -> None:
        inbound = self._spec.inbound
        if inbound is None or not any(rates := inbound.per_hour[(self._first_weekday + day) % 7]):
            return
        # Arrivals of a unit-rate process, stretched to the day's rates: more demand only adds
        # callers, and other hours or staff change nobody's luck.
        expected = np.concatenate([[0.0], np.cumsum(rates)])
        enough = int(expected[-1] + 10 * np.sqrt(expected[-1]) + 30)
        gaps = self._draws.in_turn(f"{self._name}/callers", day).standard_exponential(enough)
        marks = gaps.cumsum()
        marks = marks[: marks.searchsorted(expected[-1])]
        hour = expected.searchsorted(marks, side="right") - 1
        hours = hour + (marks - expected[hour]) / np.array(rates)[hour]
        arrived_ms = day * DAY_MS + np.minimum((hours * HOUR_MS).astype(np.int64), DAY_MS - 1)

        def durations(purpose: str, distribution: Distribution | None) -> Ints:
            if distribution is None:
                return np.full(len(marks), NEVER_MS)
            luck = self._draws.stream(f"{self._name}/callers/{purpose}")
            return whole_ms(distribution, luck.uniform(np.arange(len(marks)), day)).astype(np.int64)

        busy_ms = durations("talk", self._spec.talk_time_ms)
        busy_ms += durations("wrap", self._spec.wrap_time_ms)
        hang_up_ms = arrived_ms + durations("patience", inbound.patience_ms)
        hang_up_ms = np.minimum(hang_up_ms, self._holds_calls.windows(arrived_ms)[1])
        come = self.takes_calls.windows(arrived_ms)[0] <= arrived_ms
        today = np.full((np.count_nonzero(come), CALLER_WIDTH), -1)
        today[:, ARRIVED_MS], today[:, HANG_UP_MS] = arrived_ms[come], hang_up_ms[come]
        today[:, BUSY_MS] = busy_ms[come]
        self._keep(np.concatenate([self._callers[:-1], today, _NO_CALLER]))

    def close_day(self, now_ms: int) -> None:
        """Write down the anonymous callers who have been answered, or have hung up, by now."""
        if len(callers := self._callers[:-1]):
            answered = callers[:, ANSWERED_BY] >= 0
            gone = answered | (callers[:, HANG_UP_MS] <= now_ms)
            self._keep(np.concatenate([callers[~gone], _NO_CALLER]))
            callers, answered = callers.compress(gone, axis=0), answered[gone]
            left_ms = np.where(answered, callers[:, ANSWERED_MS], callers[:, HANG_UP_MS])
            outcome = np.where(answered, CallOutcome.ANSWERED, CallOutcome.ABANDONED)
            self._write(callers, left_ms, left_ms + answered * callers[:, BUSY_MS], outcome)

    def _write(
        self, callers: Ints, left_ms: OneOrMany, end_ms: OneOrMany, outcome: OneOrMany
    ) -> None:
        arrived_ms, worker = callers[:, ARRIVED_MS], callers[:, ANSWERED_BY]
        self.tape.write_many(len(callers), -1, -1, arrived_ms, left_ms, end_ms, worker, outcome)

    def add_patient(
        self, row: int, action: Action, now_ms: int, luck: Sequence[float], lane: int
    ) -> PatientCaller:
        caller = PatientCaller(next(self._turns), row, action, now_ms, luck, lane)
        self._patients[lane][caller.turn] = caller
        self._ringing[0] += 1
        return caller

    def first_patients(self) -> list[PatientCaller]:
        """The first in each lane, in the order in which they rang."""
        return sorted(next(iter(lane.values())) for lane in self._patients.values() if lane)

    def end_wait(
        self, caller: PatientCaller, now_ms: int, end_ms: int, worker: int, outcome: CallOutcome
    ) -> bool:
        """Return whether the patient was still waiting."""
        if self._patients[caller.lane].pop(caller.turn, None) is None:
            return False
        self._ringing[0] -= 1
        who = caller.row, caller.action.number
        self.tape.write(self.tape.pack(*who, caller.arrived_ms, now_ms, end_ms, worker, outcome))
        return True

    def finish(self, now_ms: int) -> None:
        self._write(self._callers[:-1], now_ms, now_ms, CallOutcome.WAITING)
        for caller in [caller for lane in self._patients.values() for caller in lane.values()]:
            self.end_wait(caller, now_ms, now_ms, -1, CallOutcome.WAITING)
        self.tape.drain()
