"""Things that happen to patients at a daily rate, checked once a step."""

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.scope import Scope
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.expressions import Expression


class Hazard:
    def __init__(self, scope: Scope, rate_per_day: Expression, purpose: str) -> None:
        self._scope = scope
        self._purpose = purpose
        self._rate = scope.bind(rate_per_day, f"{purpose}/rate")

    def strikes(self, frame: Frame, cut: Floats | None = None) -> Ints:
        """Whom it happens to in the step that is ending. `cut` takes a share off the rate."""
        scope = self._scope
        exposure = self._rate.rates(frame)
        if scope.step_ms != DAY_MS:
            exposure = exposure * (scope.step_ms / DAY_MS)
        if cut is not None:
            exposure = exposure * (1 - cut)
        luck = frame.of(scope.uniform_for_all(self._purpose, frame))
        # The chance 1 - exp(-x) is below x, so few patients need the exponential.
        near = (luck < exposure).nonzero()[0]
        struck: Ints = frame.rows[near[luck[near] < -np.expm1(-exposure[near])]]
        return struck
