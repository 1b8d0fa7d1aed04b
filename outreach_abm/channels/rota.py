"""Shifts become numbered workers, and the moments at which who is on duty changes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from outreach_abm.channels.calendar import Calendar, OpenHours
from outreach_abm.core.arrays import Ints
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.scenario.schema import Shift
from outreach_abm.scenario.times import Span

# Takes a shift, its position and the days it starts on; gives how many miss it on each.
type Absences = Callable[[Shift, int, Ints], Ints]


class Worker(NamedTuple):
    name: str
    skills: frozenset[str]
    from_ms: int
    until_ms: int


class Duty(NamedTuple):
    """Who works from this moment on. Bit k of `workers` stands for worker k."""

    from_ms: int
    workers: int
    paid: int  # Counts those who are absent, but not those on a break.


@dataclass
class _Pool:
    """One named person, or the unnamed workers who share a set of skills."""

    name: str | None
    skills: frozenset[str] = frozenset()
    shifts: list[tuple[int, Shift]] = field(default_factory=list)


class _Timeline(NamedTuple):
    # When; which of a pool's workers come on or go off, as bits; and how many more are paid.
    changes: list[tuple[int, int, int]]
    rostered_ms: list[Span]  # From each worker's first shift to the end of their last.


class Rota:
    """Workers with fewer skills come first, so that they are offered a call first."""

    def __init__(
        self,
        shifts: Sequence[Shift],
        calendar: Calendar,
        absences: Absences | None,
        also_at_ms: Sequence[int],
    ) -> None:
        """`duties` has an entry for each change within the run, and for each of `also_at_ms`."""
        self._calendar = calendar
        self._absences = absences
        self._on_shift: list[Span] = []
        self._timelines: dict[object, _Timeline] = {}
        self.workers: list[Worker] = []
        names = {shift.name for shift in shifts}
        self._numbers = (text for text in map(str, count(1)) if text not in names)
        flips: defaultdict[int, int] = defaultdict(int, dict.fromkeys(also_at_ms, 0))
        paid: defaultdict[int, int] = defaultdict(int)
        for pool in _pools(shifts):
            self._add(pool, flips, paid)
        self.hours = OpenHours(self._on_shift)
        self.duties: list[Duty] = []
        on_duty = paid_now = 0
        for time_ms in sorted(flips):
            on_duty ^= flips[time_ms]
            paid_now += paid.get(time_ms, 0)
            if time_ms >= 0:
                self.duties.append(Duty(time_ms, on_duty, paid_now))

    def _add(self, pool: _Pool, flips: dict[int, int], paid: dict[int, int]) -> None:
        # Many people work the same pattern, which only their absences would tell apart.
        pattern = tuple(
            (s.weekdays, s.hours, s.breaks, s.from_, s.until, s.staff) for _, s in pool.shifts
        )
        if self._absences is not None or pattern not in self._timelines:
            self._timelines[pattern] = self._timeline(pool)
        timeline, first = self._timelines[pattern], len(self.workers)
        for time_ms, flipped, more_paid in timeline.changes:
            flips[time_ms] ^= flipped << first
            paid[time_ms] += more_paid
        for rostered_ms in timeline.rostered_ms:
            name = pool.name or next(self._numbers)
            self.workers.append(Worker(name, pool.skills, *self._tenure(pool, *rostered_ms)))

    def _timeline(self, pool: _Pool) -> _Timeline:
        steps: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
        for position, shift in pool.shifts:
            days = self._calendar.days_on(shift.weekdays, shift.from_, shift.until)
            present = [shift.staff] * len(days)
            if self._absences is not None and days:
                present = (shift.staff - self._absences(shift, position, np.array(days))).tolist()
            working = _without_breaks(shift)
            for day, staff in zip(days, present, strict=True):
                self._on_shift += self._calendar.on_day(day, shift.hours)
                for hours in working:
                    for start, end in self._calendar.on_day(day, hours):
                        for time_ms, sign in ((start, 1), (end, -1)):
                            steps[time_ms][0] += sign * staff
                            steps[time_ms][1] += sign * shift.staff
        changes = []
        present_now = rostered = 0
        last_ms: list[int] = []
        first_ms: list[int] = []
        for time_ms in sorted(steps):
            change, rostered_change = steps[time_ms]
            flipped = abs((1 << (present_now + change)) - (1 << present_now))
            changes.append((time_ms, flipped, rostered_change))
            present_now += change
            before, rostered = rostered, rostered + rostered_change
            first_ms += [time_ms] * (rostered - len(first_ms))
            last_ms += [0] * (rostered - len(last_ms))
            last_ms[rostered:before] = [time_ms] * (before - rostered)
        return _Timeline(changes, list(zip(first_ms, last_ms, strict=True)))

    def _tenure(self, pool: _Pool, first_ms: int, last_ms: int) -> Span:
        """When a worker can hold a caseload: within the dates of the shifts that need them."""
        start = self._calendar.start
        begins = [
            -NEVER_MS if s.from_ is None else (s.from_ - start).days * DAY_MS
            for _, s in pool.shifts
        ]
        ends = [
            NEVER_MS
            if s.until is None
            else (s.until - start).days * DAY_MS + max(DAY_MS, s.hours[1])
            for _, s in pool.shifts
        ]
        if pool.name is not None:
            return min(begins), max(ends)
        return (
            max(time_ms for time_ms in begins if time_ms <= first_ms),
            min(time_ms for time_ms in ends if time_ms >= last_ms),
        )


def _pools(shifts: Sequence[Shift]) -> list[_Pool]:
    pools: dict[str | frozenset[str], _Pool] = {}
    for position, shift in enumerate(shifts):
        if shift.staff:
            pool = pools.setdefault(shift.name or shift.skills, _Pool(shift.name))
            pool.skills |= shift.skills
            pool.shifts.append((position, shift))
    return sorted(pools.values(), key=lambda pool: len(pool.skills))


def _without_breaks(shift: Shift) -> list[Span]:
    edges = [shift.hours[0], *(edge for pause in shift.breaks for edge in pause), shift.hours[1]]
    return list(zip(edges[::2], edges[1::2], strict=True))
