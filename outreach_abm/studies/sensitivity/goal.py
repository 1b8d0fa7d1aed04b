"""What makes one policy better than another: a metric, or arithmetic on metrics."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import nan

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.expressions import parse_expression
from outreach_abm.scenario.nodes import quote
from outreach_abm.studies.direction import Better, usual_direction
from outreach_abm.studies.running.arms import Arm

_PLACE = Place("--metric")
_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.]*+(?:\[[^\]]*\])?(?!\()")


@dataclass(frozen=True)
class Goal:
    """`assumed` says that neither the user nor the metric's name settled `better`."""

    metric: str
    better: Better
    assumed: bool
    names: tuple[str, ...]  # The metrics that it reads.

    def of(self, metrics: Mapping[str, float | None]) -> float:
        """Its value in one run; NaN where undefined."""
        values = [value for name in self.names if (value := metrics.get(name)) is not None]
        if len(values) < len(self.names):
            return nan
        if self.names == (self.metric,):
            return values[0]
        try:
            value = parse_expression(self.formula, _PLACE, _numbered(values)).constant
        except InputError:  # The form has been checked, so this is a division by 0 or the like.
            return nan
        return nan if value is None else value

    @property
    def formula(self) -> str:
        """The metric with each name numbered, since a dotted one is no expression."""
        return _NAME.sub(lambda found: f"m{self.names.index(found[0])}", self.metric)


def choose_goal(metric: str | None, better: Better | None, arms: Sequence[Arm]) -> Goal:
    """Check or choose the goal, from arms that have been run."""
    runs = [run for arm in arms for _, run in sorted(arm.metrics.items())]
    known = list(dict.fromkeys(name for run in runs for name in run))
    metric = (metric or _leading_metric(arms, runs, known)).strip()
    names = (metric,) if metric in known else tuple(dict.fromkeys(_NAME.findall(metric)))
    for name in names or (metric,):
        if name not in known:
            raise InputError(f"unknown metric {quote(name)}; {suggest(name, known)}", _PLACE)
    usual = usual_direction(metric) if metric in known else None
    goal = Goal(metric, better or usual or "higher", not (better or usual), names)
    if metric not in known:
        try:
            parse_expression(goal.formula, _PLACE, {})
        except InputError:
            fix = 'write it like "200 * responded * patients - cost"'
            raise InputError(f"{quote(metric)} is not arithmetic; {fix}", _PLACE) from None
    return goal


def _numbered(values: Sequence[float]) -> dict[str, float]:
    return {f"m{index}": float(value) for index, value in enumerate(values)}


def _leading_metric(
    arms: Sequence[Arm], runs: Sequence[Mapping[str, float | None]], known: Sequence[str]
) -> str:
    for name in arms[0].scenario.outcomes:
        return name
    levels = [name for name in known if name.endswith(".service_level")]
    for name in ("adherence", "responded", "lapsed", *levels):
        if any(run.get(name) for run in runs):
            return name
    return "cost"
