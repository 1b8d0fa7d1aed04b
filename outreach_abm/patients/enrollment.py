"""When each patient is in the program, and whether outreach to them has stopped."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from outreach_abm.core.arrays import Flags, Ints
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.patients.scope import Changes, Meaning, Scope
from outreach_abm.scenario.evaluation import Frame


class Stop(IntEnum):
    """Why nobody may contact a patient any more. 0 means that they may."""

    BY_PATIENT = 1  # Opted out, dropped out, or responded where that ends outreach.
    FOLLOW_UP = 2


class Enrollment:
    def __init__(self, scope: Scope, joined_ms: Ints, follow_up_ms: int | None) -> None:
        self._scope = scope
        self.joined_ms = joined_ms
        self.has_follow_up = follow_up_ms is not None
        self.leaves_ms = joined_ms + (NEVER_MS if follow_up_ms is None else follow_up_ms)
        self._last_join_ms = int(joined_ms.max(initial=0))
        self._first_leave_ms = int(self.leaves_ms.min(initial=NEVER_MS))
        self.stopped = np.zeros(scope.size, np.int8)
        self.dropped_out = np.zeros(scope.size, np.bool_)
        self.on_stop: Callable[[int, int], None] = lambda row, now_ms: None
        days_enrolled = Meaning(
            lambda frame: (frame.today_ms - frame.of(joined_ms)) // DAY_MS,
            Changes.ON_CONTACT if (joined_ms % DAY_MS).any() else Changes.EACH_DAY,
            days_from_ms=joined_ms,
        )
        scope.define("days_enrolled", lambda: days_enrolled)

    def stop(self, row: int, now_ms: int, why: Stop = Stop.BY_PATIENT) -> None:
        if not self.stopped[row]:
            self.stopped[row] = why
            self.on_stop(row, now_ms)

    def drop_out(self, rows: Ints, now_ms: int) -> None:
        """These patients are lost to follow-up."""
        self.dropped_out[rows] = True
        self.leaves_ms[rows] = now_ms
        self._first_leave_ms = min(self._first_leave_ms, now_ms)
        for row in rows.tolist():
            self.stop(row, now_ms)

    def enrolled(self, now_ms: int) -> Frame:
        chosen = (self.joined_ms <= now_ms) & (now_ms < self.leaves_ms)
        return self._scope.everybody(now_ms).only(chosen)

    def reachable(self, now_ms: int, occurrence: int) -> Frame:
        """Those who have joined, and whose outreach goes on."""
        chosen: Flags = self.stopped == 0
        if now_ms < self._last_join_ms:
            chosen &= self.joined_ms <= now_ms
        return self._scope.everybody(now_ms, occurrence).only(chosen)

    def advancing(self, step_end_ms: int, step: int) -> Frame:
        """Those who are in follow-up as a step ends."""
        frame = self._scope.everybody(step_end_ms, step, ending=True)
        if self._last_join_ms < step_end_ms <= self._first_leave_ms:
            return frame
        return frame.only((self.joined_ms < step_end_ms) & (step_end_ms <= self.leaves_ms))
