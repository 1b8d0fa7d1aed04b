"""People who ring a channel: anonymous callers, and patients who call back."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from outreach_abm.channels.calendar import Calendar, OpenHours
from outreach_abm.channels.channel import Action
from outreach_abm.channels.luck import whole_ms
from outreach_abm.core.arrays import Ints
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


@dataclass(slots=True, eq=False)
class PatientCaller:
    row: int
    action: Action
    arrived_ms: int
    luck: Sequence[float]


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
        # Today's callers and those left from before: arrival, hang-up, and talk plus wrap-up.
        self.callers: deque[tuple[int, int, int]] = deque()
        self.patients: dict[PatientCaller, None] = {}
        self.tape = Tape(len(InboundRows._fields), reader)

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
        columns = (column[come].tolist() for column in (arrived_ms, hang_up_ms, busy_ms))
        self.callers.extend(zip(*columns, strict=True))

    def write_unanswered(
        self, caller: PatientCaller | None, arrived_ms: int, left_ms: int, outcome: CallOutcome
    ) -> None:
        who = (-1, -1) if caller is None else (caller.row, caller.action.number)
        self.tape.write(self.tape.pack(*who, arrived_ms, left_ms, left_ms, -1, outcome))

    def clear_hang_ups(self, now_ms: int) -> int:
        """Write down who has hung up by now. Return how many still wait."""
        for _ in range(len(self.callers)):
            arrived_ms, hang_up_ms, _ = caller = self.callers.popleft()
            if hang_up_ms <= now_ms:
                self.write_unanswered(None, arrived_ms, hang_up_ms, CallOutcome.ABANDONED)
            else:
                self.callers.append(caller)
        return len(self.callers) + len(self.patients)

    def finish(self, now_ms: int) -> None:
        for arrived_ms, _, _ in self.callers:
            self.write_unanswered(None, arrived_ms, now_ms, CallOutcome.WAITING)
        for caller in self.patients:
            self.write_unanswered(caller, caller.arrived_ms, now_ms, CallOutcome.WAITING)
        self.tape.drain()
