"""Patients respond, prompted or not, and opt out."""

import numpy as np

from outreach_abm.core.journal import Journal
from outreach_abm.patients.enrollment import Enrollment
from outreach_abm.patients.hazards import Hazard
from outreach_abm.patients.scope import Changes, Scope
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame


class Responses:
    def __init__(
        self,
        scope: Scope,
        response: schema.Response | None,
        enrollment: Enrollment,
        journal: Journal,
    ) -> None:
        self._scope = scope
        self._response = response
        self._enrollment = enrollment
        self._journal = journal
        self._ends_outreach = response is not None and response.ends_outreach
        self._unprompted: Hazard | None = None
        self.count = np.zeros(scope.size, np.int32)
        self.opted_out = np.zeros(scope.size, np.bool_)
        scope.define_value("responded", lambda frame: frame.of(self.count) > 0, Changes.ON_CONTACT)

    def start(self) -> None:
        if self._response is not None and self._response.rate_per_day.constant != 0:
            self._unprompted = Hazard(self._scope, self._response.rate_per_day, "response")

    def respond(self, row: int, now_ms: int, action: str | None = None) -> bool:
        """Whether it counts: not after follow-up, nor after a response that ended outreach."""
        if now_ms > self._enrollment.leaves_ms[row] or (self._ends_outreach and self.count[row]):
            return False
        self.count[row] += 1
        self._journal.event("response", row, now_ms, action)
        if self._ends_outreach:
            self._enrollment.stop(row, now_ms)
        return True

    def opt_out(self, row: int, now_ms: int, action: str | None = None) -> None:
        if not self.opted_out[row]:
            self.opted_out[row] = True
            self._journal.event("opt_out", row, now_ms, action)
            self._enrollment.stop(row, now_ms)

    def advance(self, frame: Frame, now_ms: int) -> None:
        if self._unprompted is not None:
            for row in self._unprompted.strikes(frame).tolist():
                self.respond(row, now_ms)
