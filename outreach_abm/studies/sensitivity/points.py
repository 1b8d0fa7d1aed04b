"""Running every policy at chosen values of the assumptions."""

from collections.abc import Iterable, Sequence

import numpy as np

from outreach_abm.core.arrays import Floats
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.study import Study
from outreach_abm.studies.sensitivity.goal import Goal
from outreach_abm.studies.sensitivity.ranges import Assumption
from outreach_abm.studies.sensitivity.result import RaisedAt
from outreach_abm.studies.spans import written
from outreach_abm.studies.what_if import WhatIf

# The assumptions that differ from the scenario's, with their values. Empty is the baseline.
type Point = tuple[tuple[Assumption, float], ...]


def point_at(values: Iterable[tuple[Assumption, float]]) -> Point:
    """Equal scenarios give equal points, so that none is run twice."""
    exact = ((each, float(written(value))) for each, value in values)
    return tuple((each, value) for each, value in exact if value != each.base)


class Points:
    """Each point's arms, in the order of the baseline's."""

    def __init__(self, study: Study, what_if: WhatIf, baseline: list[Arm]) -> None:
        self._study = study
        self._what_if = what_if
        self._arms: dict[Point, list[Arm]] = {(): baseline}
        self.policies = [arm.key for arm in baseline]
        self.replications = range(baseline[0].scenario.replications)
        self.fresh = range(len(self.replications), 2 * len(self.replications))

    def simulate(self, points: Iterable[Point]) -> None:
        """Run every policy at each point that has not been run."""
        arms = [arm for point in dict.fromkeys(points) for arm in self._arms_at(point)]
        self._study.simulate((arm, self.replications) for arm in arms)

    def simulate_fresh(self, wanted: Iterable[tuple[Point, int]]) -> None:
        """Run single policies on replications that took no part in any choice."""
        pairs = dict.fromkeys(wanted)
        self._study.simulate((self._arms[point][policy], self.fresh) for point, policy in pairs)

    def results(self, goal: Goal, point: Point, fresh: bool = False) -> Floats:
        """A row for each policy and a column for each replication; NaN if undefined or not run."""
        replications = self.fresh if fresh else self.replications
        arms = self._arms[point]
        return np.array([[goal.of(arm.metrics.get(n, {})) for n in replications] for arm in arms])

    @property
    def arms(self) -> Sequence[Arm]:
        return [arm for arms in self._arms.values() for arm in arms]

    def flags(self) -> list[RaisedAt]:
        raised: dict[tuple[str, str, str], dict[str, str]] = {}
        for point, arms in self._arms.items():
            at = ", ".join(f"{each.key}={written(value, each.unit)}" for each, value in point)
            for policy, arm in zip(self.policies, arms, strict=True):
                for flag in (flag for _, flags in sorted(arm.flags.items()) for flag in flags):
                    messages = raised.setdefault((policy, flag.kind, flag.channel), {})
                    messages.setdefault(at or "the baseline", flag.message)
        return [
            RaisedAt(
                policy=policy,
                kind=kind,
                channel=channel,
                message=next(iter(messages.values())),
                at=next(iter(messages)),
                points=len(messages),
                of=len(self._arms),
            )
            for (policy, kind, channel), messages in raised.items()
        ]

    def _arms_at(self, point: Point) -> list[Arm]:
        if point not in self._arms:
            values = {each.key: each.node(value) for each, value in point}
            baseline = self._arms[()]
            variants = dict.fromkeys(arm.variant for arm in baseline)
            built = {variant: self._what_if.build(variant, values) for variant in variants}
            self._arms[point] = [
                Arm(built[arm.variant].variant, built[arm.variant], arm.policy) for arm in baseline
            ]
        return self._arms[point]
