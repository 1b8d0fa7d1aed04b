"""The search for the fewest staff, for one policy.

No target is assumed to improve with staff. From a number that misses some targets, the search
leaps to the next that meets those, and there looks at all of them again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Literal

from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.study import Study
from outreach_abm.studies.staff.targets import Target
from outreach_abm.studies.staff.verdict import FIRST_LOOK, FRESH, Check, Verdict, judge, settle

# If these are the same with more staff, run by run, the added people had nothing to do.
_FLOW = ("attempts", "wait_mean_min", "backlog", "inbound.calls", "inbound.wait_mean_min")

type Stop = Literal["no_gain", "worse", "max_staff"]


@dataclass(frozen=True)
class Bounds:
    lowest: int
    guess: int
    highest: int
    replications: int  # Of a confirmation, unless it is close.
    max_replications: int


@dataclass(frozen=True)
class Obstacle:
    """`target` is missed by every number from `from_staff` on. It was tried up to `to_staff`."""

    target: Target
    from_staff: int
    to_staff: int
    stop: Stop
    nearest_staff: int


@dataclass(frozen=True)
class Trial:
    staff: int
    stage: Literal["search", "confirm"]
    verdict: Verdict


@dataclass
class Finding:
    """`staff` is None if no number will do. `fresh` has its neighbors, or else the nearest miss."""

    staff: int | None
    fresh: dict[int, Verdict]
    obstacle: Obstacle | None = None
    arms: dict[int, Arm] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    rejected: dict[int, Verdict] = field(default_factory=dict)  # By their own confirmation.


class Search:
    """Every number of staff meets the same luck, within one block of replications."""

    def __init__(
        self,
        study: Study,
        arm_with: Callable[[int], Arm],
        channel: str,
        targets: Sequence[Target],
        bounds: Bounds,
    ) -> None:
        self._study, self._arm_with = study, arm_with
        self._channel, self._targets, self._bounds = channel, targets, bounds
        self._arms: dict[int, Arm] = {}
        self._trials: dict[tuple[int, int], Trial] = {}
        self._rejected: dict[int, Verdict] = {}
        self._start = 0  # The search's block. A confirmation takes the next.

    def run(self) -> Finding:
        lowest, may_retry = self._bounds.lowest, True
        while True:
            found = self._candidate(lowest)
            staff = found.nearest_staff if isinstance(found, Obstacle) else found
            verdict = self._confirm(staff)
            if isinstance(found, Obstacle):
                if not verdict.passes:
                    return self._finding(None, {staff: verdict}, found)
                if not may_retry:
                    return self._with_neighbors(staff, verdict)
                may_retry = False
            elif verdict.passes:
                return self._with_neighbors(staff, verdict)
            else:
                lowest, self._rejected[staff] = staff, verdict
            # Replications that have steered the search can confirm nothing, so they join it.
            self._start += FRESH

    def _with_neighbors(self, staff: int, verdict: Verdict) -> Finding:
        fresh = {staff: verdict}
        while staff > self._bounds.lowest:
            # A number that has failed its confirmation is run again only for the comparison.
            is_rejected = staff - 1 in self._rejected
            most = self._bounds.replications if is_rejected else None
            fresh[staff - 1] = self._confirm(staff - 1, most)
            if is_rejected or fresh[staff - 1].status != "met":
                break
            staff -= 1
        if staff + 1 not in fresh and staff < self._bounds.highest:
            fresh[staff + 1] = self._confirm(staff + 1, most=self._bounds.replications)
        return self._finding(staff, {n: fresh[n] for n in sorted(fresh) if n <= staff + 1})

    def _finding(
        self, staff: int | None, fresh: dict[int, Verdict], obstacle: Obstacle | None = None
    ) -> Finding:
        trials = list(self._trials.values())
        return Finding(staff, fresh, obstacle, self._arms, trials, self._rejected)

    def _candidate(self, staff: int) -> int | Obstacle:
        while missed := self._missed(staff, self._targets):
            # With nobody at work, ratios are undefined and say nothing of the way to go.
            found = 1 if staff == 0 < self._bounds.highest else self._leap(staff, missed)
            if isinstance(found, Obstacle):
                return found
            staff = found
        return staff

    def _leap(self, origin: int, missed: Sequence[Check]) -> int | Obstacle:
        """The fewest above `origin` that meet the targets which it misses."""
        targets = list(dict.fromkeys(check.given for check in missed))
        tried, step = [origin], max(self._bounds.guess - origin, 1)
        stuck: tuple[Check, Stop] | None = None
        while stuck is None and tried[-1] < self._bounds.highest:
            last, staff = tried[-1], min(tried[-1] + step, self._bounds.highest)
            if not (missed := self._missed(staff, targets)):
                return self._bisect(last, staff, targets)
            tried.append(staff)
            stuck = self._stuck(last, staff, missed)
            step *= 2
        check, stop = stuck or (missed[0], "max_staff")
        gain = cache(lambda staff: self._gain(staff, check))
        # A target that is best at some number between two leaps may be met just there.
        while True:
            best = max(tried, key=lambda staff: (gain(staff), -staff))
            below = max((staff for staff in tried if staff < best), default=best)
            above = min((staff for staff in tried if staff > best), default=best)
            if max(best - below, above - best) <= 1:
                return Obstacle(check.target, origin, max(tried), stop, best)
            staff = (best + (below if best - below > above - best else above)) // 2
            if not self._missed(staff, targets):
                return self._bisect(max(n for n in tried if n < staff), staff, targets)
            tried.append(staff)

    def _bisect(self, too_few: int, enough: int, targets: Sequence[Target]) -> int:
        while enough - too_few > 1:
            staff = (too_few + enough) // 2
            too_few, enough = (staff, enough) if self._missed(staff, targets) else (too_few, staff)
        return enough

    def _stuck(self, fewer: int, more: int, missed: Sequence[Check]) -> tuple[Check, Stop] | None:
        """A target that still more staff cannot help, and why."""
        idle = self._flow(fewer, _FLOW) == self._flow(more, _FLOW)
        idle &= self._flow(fewer, ["staff_hours"]) != self._flow(more, ["staff_hours"])
        for check in missed:
            before, after = self._gain(fewer, check), self._gain(more, check)
            if after < before and self._grows_with_payroll(check.target):
                return check, "worse"
            if idle and after <= before:
                return check, "no_gain"
        return None

    def _grows_with_payroll(self, target: Target) -> bool:
        own = target.base.removeprefix(f"{self._channel}.")
        return own == "utilization" if target.wants_more else own in ("cost", "staff_hours")

    def _flow(self, staff: int, names: Sequence[str]) -> list[float | None]:
        runs = [self._arms[staff].metrics[each] for each in self._first_look]
        return [run.get(f"{self._channel}.{name}") for run in runs for name in names]

    def _gain(self, staff: int, check: Check) -> float:
        """The check's metric on the runs that all numbers share, signed so that more is better."""
        target = check.target
        checks = judge(self._arms[staff], [check.given], self._first_look).checks
        found = next((each.estimate for each in checks if each.target == target), None)
        if found is None or (value := found["mean"]) is None:
            return -inf
        return value if target.wants_more else -value

    @property
    def _first_look(self) -> range:
        return range(self._start, self._start + FIRST_LOOK)

    def _missed(self, staff: int, targets: Sequence[Target]) -> list[Check]:
        """A close number is left to its confirmation. Once one has failed, means decide."""
        bounds, had = self._bounds, self._trials.get((staff, self._start))
        first = len(had.verdict.replications) if had else FIRST_LOOK
        most = bounds.max_replications if self._start else bounds.replications
        arm = self._arm(staff)
        verdict = settle(self._study, arm, targets, first=first, most=most, start=self._start)
        whole = judge(arm, self._targets, verdict.replications)
        self._trials[staff, self._start] = Trial(staff, had.stage if had else "search", whole)
        if verdict.status == "close" and self._start:
            return [check for check in verdict.checks if not check.passes]
        return [check for check in verdict.checks if check.status == "unmet"]

    def _confirm(self, staff: int, most: int | None = None) -> Verdict:
        bounds, start = self._bounds, self._start + FRESH
        verdict = settle(
            self._study,
            self._arm(staff),
            self._targets,
            first=bounds.replications,
            most=most or bounds.max_replications,
            start=start,
        )
        self._trials[staff, start] = Trial(staff, "confirm", verdict)
        return verdict

    def _arm(self, staff: int) -> Arm:
        if staff not in self._arms:
            self._arms[staff] = self._arm_with(staff)
        return self._arms[staff]
