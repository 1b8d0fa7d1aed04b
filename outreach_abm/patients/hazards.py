"""Things that happen to patients at a daily rate, checked once a step."""

from dataclasses import replace
from math import exp, expm1, inf, log

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.compiler import entry
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.scope import Scope
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.expressions import Expression

_NO_CUT = np.zeros(0)
_LOG_2 = log(2)


class Hazard:
    def __init__(self, scope: Scope, rate_per_day: Expression, purpose: str) -> None:
        self._scope = scope
        self._purpose = purpose
        self._rate = self._term = scope.bind(rate_per_day, f"{purpose}/rate")
        # Most rates are exp(...), which few patients' draws come near enough to need.
        self._is_log = rate_per_day.tree.kind == "exp"
        if self._is_log:
            exponent = replace(rate_per_day, tree=rate_per_day.tree.children[0])
            self._term = scope.bind(exponent, f"{purpose}/rate")
        self._struck = np.empty(scope.size, np.int64)

    def strikes(self, frame: Frame, cut: Floats | None = None) -> Ints:
        """Whom it happens to in the step that is ending. `cut` takes a share off the rate."""
        scope = self._scope
        rates = np.ascontiguousarray(self._term.numbers(frame))
        luck = frame.of(scope.uniform_for_all(self._purpose, frame))
        cut = _NO_CUT if cut is None else cut
        count = _strike(rates, self._is_log, scope.step_ms / DAY_MS, cut, luck, self._struck)
        if count < 0:
            self._rate.rates(frame)  # This raises the error, and names the patient.
        struck: Ints = frame.rows[self._struck[:count]]
        return struck


@entry
def _strike(rates: Floats, is_log: bool, days: float, cut: Floats, luck: Floats, out: Ints) -> int:
    """Put in `out` the positions that are struck. Return their count, or -1 for a bad rate."""
    count, least, log_days = 0, -inf if is_log else 0.0, log(days)
    for position in range(len(rates)):
        rate, draw = rates[position], luck[position]
        if not rate >= least:
            return -1
        if is_log:
            # The draw's binary exponent is a floor for its logarithm.
            if ((np.float64(draw).view(np.int64) >> 52) - 1023) * _LOG_2 > rate + log_days:
                continue
            rate = exp(rate)
        exposure = rate * days * (1 - cut[position] if len(cut) else 1)
        # The chance 1 - exp(-x) is below x.
        if draw < exposure and draw < -expm1(-exposure):
            out[count] = position
            count += 1
    return count
