"""Values that the program cannot see: drawn once, or drifting."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from math import exp, sqrt

import numpy as np

from outreach_abm.core.arrays import Floats
from outreach_abm.core.compiler import entry, specialized
from outreach_abm.patients.scope import Changes, Meaning, Scope
from outreach_abm.scenario import schema
from outreach_abm.scenario.distributions import Distribution


class HiddenValues:
    def __init__(self, scope: Scope, hidden: Mapping[str, Distribution | schema.Drift]) -> None:
        self._scope = scope
        self._drifts: list[tuple[str, Floats, float]] = []
        self._drift: Callable[[Floats, float, np.random.Generator], None] | None = None
        for name, value in hidden.items():
            purpose = f"hidden/{name}"
            if isinstance(value, Distribution):
                # It is drawn when an expression first names it, which a policy may never do.
                scope.define(name, cache(partial(self._draw, purpose, value)))
            else:
                column = scope.draws.in_turn(f"{purpose}/start", 0).standard_normal(scope.size)
                self._drifts.append((purpose, column, exp(-scope.step_ms / value.memory_ms)))
                scope.define_column(name, column, Changes.EACH_STEP)

    def _draw(self, purpose: str, distribution: Distribution) -> Meaning:
        drawn = distribution.column(self._scope.draws.stream(purpose).uniform(self._scope.rows))
        return Meaning(lambda frame: frame.of(drawn), Changes.NEVER)

    def drift(self, step: int) -> None:
        """One step of a stationary AR(1) with mean 0 and SD 1."""
        for purpose, column, kept in self._drifts:
            generator = self._scope.draws.in_turn(purpose, step)
            self._drift = self._drift or specialized(_drift, column, kept, generator)
            self._drift(column, kept, generator)


@entry
def _drift(column: Floats, kept: float, generator: np.random.Generator) -> None:
    """Compiled, NumPy's generator gives the same draws, up to three times as fast."""
    shock_sd = sqrt(1 - kept**2)
    for row in range(len(column)):
        column[row] = column[row] * kept + generator.standard_normal() * shock_sd
