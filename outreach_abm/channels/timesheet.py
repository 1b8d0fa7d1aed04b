"""A team's time: rostered, on duty, busy and over."""

from collections.abc import Iterable
from typing import NamedTuple

from outreach_abm.channels.rota import Duty


class Period(NamedTuple):
    """Worker-milliseconds between two changes of duty, which lie within one day."""

    from_ms: int
    paid_ms: int
    on_duty_ms: int
    busy_ms: int  # Overtime included.
    overtime_ms: int


class Timesheet:
    def __init__(self) -> None:
        self.periods: list[Period] = []
        self._duty: Duty | None = None
        self._carried: list[tuple[int, int]] = []

    def turn(self, duty: Duty, started_ms: int, busy: Iterable[tuple[int, int]]) -> None:
        """Close the period before `duty`, in which calls of `started_ms` in all began.

        `busy` has each worker who is still on a call, and when they will be free.
        """
        now_ms, old, carried = duty.from_ms, self._duty, self._carried
        self._duty, self._carried = duty, list(busy)
        if old is None:
            return
        length_ms = now_ms - old.from_ms
        busy_ms = started_ms + sum(free_ms - old.from_ms for _, free_ms in carried)
        busy_ms -= sum(free_ms - now_ms for _, free_ms in self._carried)
        # Nobody starts a call off duty, so only calls carried in can be overtime.
        overtime_ms = sum(
            min(free_ms, now_ms) - old.from_ms
            for worker, free_ms in carried
            if not old.workers >> worker & 1
        )
        on_duty_ms = old.workers.bit_count() * length_ms
        self.periods.append(
            Period(old.from_ms, old.paid * length_ms, on_duty_ms, busy_ms, overtime_ms)
        )
