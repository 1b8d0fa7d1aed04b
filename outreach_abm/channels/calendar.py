"""Open hours, and deadlines that count clock time, open time or business days."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.scenario.schema import Scenario, Target
from outreach_abm.scenario.times import Span

# From when orders were placed to when their time is up.
type Deadline = Callable[[OneOrMany], OneOrMany]


class OpenHours:
    """The union of some half-open spans of time."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        for start, end in sorted(spans):
            if self.ends and start <= self.ends[-1]:
                self.ends[-1] = max(self.ends[-1], end)
            else:
                self.starts.append(start)
                self.ends.append(end)
        # A last, endless span saves every lookup from running off the end.
        self.starts.append(NEVER_MS)
        self.ends.append(2 * NEVER_MS)

    def __iter__(self) -> Iterator[Span]:
        return zip(self.starts[:-1], self.ends[:-1], strict=True)

    def as_pairs(self) -> Ints:
        return np.column_stack([self.starts, self.ends])

    def window(self, now_ms: int) -> Span:
        """The span that holds this time, or else the next."""
        position = bisect_right(self.ends, now_ms)
        return self.starts[position], self.ends[position]

    def windows(self, times_ms: OneOrMany) -> tuple[OneOrMany, OneOrMany]:
        ends = np.array(self.ends)
        positions = ends.searchsorted(times_ms, side="right")
        return np.array(self.starts)[positions], ends[positions]

    def deadline(self, open_ms: int, latest: bool) -> Deadline:
        """When that much open time has passed. If it ends at closing, `latest` gives reopening."""
        starts, ends = np.array(self.starts), np.array(self.ends)
        through = np.cumsum(ends - starts)

        def deadline(ordered_ms: OneOrMany) -> OneOrMany:
            first = ends.searchsorted(ordered_ms, side="right")
            due = through[first] - ends[first] + np.maximum(ordered_ms, starts[first]) + open_ms
            last = through.searchsorted(due, side="right" if latest else "left")
            return ends[last] - (through[last] - due)

        return deadline


@dataclass(frozen=True)
class Calendar:
    """The days that matter to one channel, counted from the run's first."""

    start: date
    days: range
    closed: frozenset[int]

    @classmethod
    def of(cls, scenario: Scenario, closed: Collection[date] = ()) -> Calendar:
        # A night shift reaches into the first day, and a backlog has waited from further back.
        waited_ms = max((order.waited_ms for order in scenario.scheduled), default=0)
        days = range(-2 - waited_ms // DAY_MS, scenario.days + 1)
        return cls(scenario.start, days, frozenset((day - scenario.start).days for day in closed))

    def days_on(
        self, weekdays: Collection[int], first: date | None = None, last: date | None = None
    ) -> list[int]:
        low = self.days.start if first is None else max(self.days.start, (first - self.start).days)
        high = self.days.stop if last is None else min(self.days.stop, (last - self.start).days + 1)
        offset = self.start.weekday()
        return [day for day in range(low, high) if (day + offset) % 7 in weekdays]

    def on_day(self, day: int, hours: Span) -> list[Span]:
        """Hours from that day's midnight, less any part that falls on a closed date."""
        start, end = hours[0] + day * DAY_MS, hours[1] + day * DAY_MS
        midnight = (day + 1) * DAY_MS
        if day in self.closed:
            start = max(start, midnight)
        if day + 1 in self.closed:
            end = min(end, midnight)
        return [(start, end)] if start < end else []

    def weekly(self, weekdays: Collection[int], hours: Iterable[Span]) -> OpenHours:
        days = self.days_on(weekdays)
        return OpenHours(span for each in hours for day in days for span in self.on_day(day, each))

    def deadline(self, target: Target, hours: OpenHours, inclusive: bool) -> Deadline:
        """The last instant within the target if `inclusive`, else the instant that it runs out."""
        if target.kind == "clock":
            return lambda ordered_ms: ordered_ms + target.amount
        if target.kind == "open":
            return hours.deadline(target.amount, latest=inclusive)
        origin = np.datetime64(self.start)
        holidays = origin + np.array(sorted(self.closed), "timedelta64[D]")
        due = np.busday_offset(
            origin + np.array(self.days, "timedelta64[D]"),
            target.amount,
            roll="backward",
            holidays=holidays,
        )
        table = ((due - origin).astype(np.int64) + 1) * DAY_MS - inclusive
        return lambda ordered_ms: table[ordered_ms // DAY_MS - self.days.start]
