"""What a program can observe of doses and contacts. Only what an expression names is recorded."""

from collections import defaultdict, deque
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outreach_abm.core.arrays import Flags, Ints, OneOrMany
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.scope import Changes, Meaning, Scope
from outreach_abm.scenario.evaluation import Frame


class Marking(IntEnum):
    COUNT = 1
    VALUE = 2
    TIME = 3
    EARLIEST_TIME = 4
    # The column has several cells for each patient, which hold when the latest attempts stop
    # counting: `value` after each. The next attempt waits for the first cell.
    LIMIT = 5
    FLOAT_TIME = 6  # For a column of floats, which can say "never" by infinity.


class Mark(NamedTuple):
    """What to write in a patient's row of a column, which must then be changed only in place."""

    kind: Marking
    column: Ints
    value: int = 0


class RunningTotal:
    """A count for each patient, and how much of it came in the last days."""

    def __init__(self, size: int, dtype: type[np.integer[Any]] = np.int64) -> None:
        self.total: NDArray[Any] = np.zeros(size, dtype)
        self._past: deque[NDArray[np.integer[Any]]] = deque(maxlen=0)

    def remember(self, days: int) -> None:
        self._past = deque(self._past, max(days, self._past.maxlen or 0))

    def close_day(self) -> None:
        if self._past.maxlen:
            self._past.append(self.total.copy())

    def since(self, frame: Frame, closings_ago: int) -> OneOrMany:
        if closings_ago > len(self._past):
            return frame.of(self.total)
        return frame.of(self.total) - frame.of(self._past[-closings_ago])


class DosesAfter:
    """The doses on the last few days on which one action reached each patient."""

    def __init__(self, size: int, days: int, run_days: int) -> None:
        self._days = days
        self._reached_today = np.zeros(size, np.int64)
        self._ring = np.zeros((min(days, run_days), size), np.int8)
        self._had = np.zeros(size, np.int32)
        self._taken = np.zeros(size, np.int32)
        self.mark = Mark(Marking.VALUE, self._reached_today, 1)

    def record(self, frame: Frame, took: Flags) -> None:
        reached = frame.of(self._reached_today).nonzero()[0]
        rows, doses = frame.rows[reached], took[reached]
        oldest = self._had[rows] % len(self._ring)
        self._taken[rows] += doses - self._ring[oldest, rows]
        self._ring[oldest, rows] = doses
        self._had[rows] += 1
        self._reached_today.fill(0)

    def read(self, frame: Frame, prior: OneOrMany) -> OneOrMany:
        not_had = np.maximum(float(self._days) - frame.of(self._had), 0)
        return (frame.of(self._taken) + not_had * prior) / self._days


class History:
    """Defines the observable names. Marks are kept by action, channel, or "" for any contact."""

    def __init__(self, scope: Scope, run_days: int) -> None:
        self._size = scope.size
        self._run_days = run_days
        self.on_attempt: defaultdict[str, list[Mark]] = defaultdict(list)
        self.on_reach: defaultdict[str, list[Mark]] = defaultdict(list)
        self.on_closing: defaultdict[str, list[Mark]] = defaultdict(list)
        self.on_dose: list[Callable[[Frame, Flags], None]] = []
        self._daily: list[RunningTotal] = []
        self._total = cache(self._start_total)
        self._doses = cache(self._start_doses)
        self.times_received = cache(self._start_times_received)

        def live(reader: Callable[..., Callable[[Frame], OneOrMany]]) -> Callable[..., Meaning]:
            return cache(lambda *args: Meaning(reader(*args), Changes.ON_CONTACT))

        scope.define("missed_days", cache(self._missed_days))
        scope.define("adherence", self._adherence)
        scope.define("adherence_after", cache(self._adherence_after))
        scope.define("received", live(lambda x: _any_of(self.times_received(x))))
        scope.define("times_received", live(lambda x: _all_of(self.times_received(x))))
        scope.define("days_since_reached", cache(lambda x: self._days_since(self.on_reach[x])))
        scope.define("days_since_attempt", cache(lambda x: self._days_since(self.on_attempt[x])))
        scope.define("contacts", live(lambda days: self._recent(True, days)))
        scope.define("attempts", live(lambda days: self._recent(False, days)))

    def record_doses(self, frame: Frame, took: Flags) -> None:
        for record in self.on_dose:
            record(frame, took)

    def begin_day(self) -> None:
        for total in self._daily:
            total.close_day()

    def _missed_days(self) -> Meaning:
        missed = np.zeros(self._size, np.uint16)

        def record(frame: Frame, took: Flags) -> None:
            missed[frame.index] = (frame.of(missed) + 1) * ~took

        self.on_dose.append(record)
        return Meaning(_all_of(missed), Changes.EACH_STEP)

    def _start_doses(self) -> tuple[RunningTotal, NDArray[np.uint16]]:
        taken, due = RunningTotal(self._size, np.uint16), np.zeros(self._size, np.uint16)

        def record(frame: Frame, took: Flags) -> None:
            taken.close_day()
            taken.total[frame.index] += took
            due[frame.index] += 1

        self.on_dose.append(record)
        return taken, due

    def _adherence(self, days: int) -> Meaning:
        taken, due = self._doses()
        if days < self._run_days:
            taken.remember(days)

        def read(frame: Frame) -> OneOrMany:
            had = np.minimum(frame.of(due), float(days), dtype=np.float64)
            return np.where(had > 0, taken.since(frame, days) / had, 1.0)

        return Meaning(read, Changes.EACH_STEP)

    def _adherence_after(self, action: str, days: int) -> Meaning:
        doses = DosesAfter(self._size, days, self._run_days)
        self.on_reach[action].append(doses.mark)
        self.on_dose.append(doses.record)
        return Meaning(doses.read, Changes.EACH_STEP)

    def _start_times_received(self, action: str) -> OneOrMany:
        times = np.zeros(self._size, np.int64)
        self.on_reach[action].append(Mark(Marking.COUNT, times))
        return times

    def _days_since(self, marks: list[Mark]) -> Meaning:
        last_ms = np.full(self._size, -np.inf)
        marks.append(Mark(Marking.FLOAT_TIME, last_ms.view(np.int64)))

        def read(frame: Frame) -> OneOrMany:
            return np.floor((frame.now_ms - frame.of(last_ms)) / DAY_MS)

        return Meaning(read, Changes.ON_CONTACT, days_from_ms=last_ms)

    def _start_total(self, reached_only: bool) -> RunningTotal:
        total = RunningTotal(self._size)
        marks = self.on_reach if reached_only else self.on_attempt
        marks[""].append(Mark(Marking.COUNT, total.total))
        self._daily.append(total)
        return total

    def _recent(self, reached_only: bool, days: int) -> Callable[[Frame], OneOrMany]:
        total = self._total(reached_only)
        if days < self._run_days:
            total.remember(days)
        return lambda frame: total.since(frame, days)


def _all_of(column: OneOrMany) -> Callable[[Frame], OneOrMany]:
    return lambda frame: frame.of(column)


def _any_of(column: OneOrMany) -> Callable[[Frame], OneOrMany]:
    return lambda frame: frame.of(column) > 0
