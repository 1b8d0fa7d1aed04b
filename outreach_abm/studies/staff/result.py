"""The fewest staff under each policy: what `staff` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.analysis.intervals import Estimates, estimates, paired_differences
from outreach_abm.core.tabular import Tabular
from outreach_abm.studies.comparison import Comparison, RaisedFlag, count_flags
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.staff.search import Finding
from outreach_abm.studies.staff.targets import Target
from outreach_abm.studies.staff.verdict import Check, Verdict, expiry_warnings, in_words

_NUMBERS = dict.fromkeys(("mean", "low", "high"), float)
_LARGE_TEAM, _IDLE = 10, 0.2


@dataclass
class Answer:
    """One policy under one variant. Every estimate is from replications fresh to the search."""

    arm: Arm  # As the scenario has it.
    channel: str
    varied: str  # The dotted key that holds the number of staff.
    finding: Finding
    added: str | None = None  # The shift, if `staff` counts people added to the channel's own.

    @property
    def staff(self) -> int | None:
        return self.finding.staff

    @property
    def runs(self) -> int:
        return sum(len(arm.metrics) for arm in self.finding.arms.values())

    @property
    def too_close(self) -> list[int]:
        """The numbers, up to the answer, that the most replications could not tell from a limit."""
        top = inf if self.staff is None else self.staff
        close = []
        for staff, verdict in self.finding.fresh.items():
            rejected = self.finding.rejected.get(staff) if staff != self.staff else None
            # Two sets of replications that contradict each other settle nothing either.
            is_disputed = rejected is not None and verdict.status == "met"
            if staff <= top and (is_disputed or (rejected or verdict).status == "close"):
                close.append(staff)
        return close

    @cached_property
    def means(self) -> dict[int, Estimates]:
        return {staff: estimates(arm.frame()) for staff, arm in self._fresh_arms.items()}

    @cached_property
    def changes(self) -> dict[int, Estimates]:
        """One person fewer and one more, each less the answer, replication by replication."""
        if self.staff is None:
            return {}
        frames = {staff: arm.frame() for staff, arm in self._fresh_arms.items()}
        answer = frames.pop(self.staff)
        return {staff: paired_differences(frame, answer) for staff, frame in frames.items()}

    @cached_property
    def flags(self) -> dict[int, list[RaisedFlag]]:
        return {n: count_flags(arm) for n, arm in self._fresh_arms.items()}

    @cached_property
    def _fresh_arms(self) -> dict[int, Arm]:
        arms = {}
        for staff, verdict in self.finding.fresh.items():
            arm, kept = self.finding.arms[staff], verdict.replications
            metrics, flags = {r: arm.metrics[r] for r in kept}, {r: arm.flags[r] for r in kept}
            arms[staff] = replace(arm, metrics=metrics, flags=flags)
        return arms

    @property
    def warnings(self) -> list[str]:
        if self.staff is None:
            return []
        expiry = expiry_warnings(self.finding.arms[self.staff], self.finding.fresh[self.staff])
        return [*expiry, *self._idle_warnings(self.staff)]

    def _idle_warnings(self, staff: int) -> list[str]:
        """Chance alone never leaves so large a team so idle: the timing of its work does."""
        busy = self.means[staff].get(f"{self.channel}.utilization")
        if staff < _LARGE_TEAM or busy is None or busy["mean"] is None or busy["mean"] >= _IDLE:
            return []
        return [
            f"{staff:,} staff would be busy only {busy['mean']:.0%} of the time, so this number "
            "comes from when work arrives and not from how much there is. Before you hire, try "
            "other opening hours, spreading the orders, or a service_target in open hours."
        ]

    @property
    def why_none(self) -> str | None:
        if (obstacle := self.finding.obstacle) is None:
            return None
        target, start, end = obstacle.target, obstacle.from_staff, obstacle.to_staff
        goal = in_words(target)
        goal = goal if goal == str(target) else goal[0].upper() + goal[1:]
        reason = {
            "no_gain": f"is missed even with {end:,} staff, where more would have nothing to do.",
            "worse": f"is missed with {start:,} staff, and gets worse with more.",
            "max_staff": f"is missed even with {end:,} staff, the most that --max-staff allows.",
        }[obstacle.stop]
        earlier = [each.verdict for each in self.finding.trials if each.staff == start - 1]
        others = [
            in_words(check.target)
            for check in (earlier[-1].checks if earlier else ())
            if not check.passes and check.target != target
        ]
        if others and (start > 1 or obstacle.stop == "worse"):
            reason += f" With fewer than {start:,}, {others[0]} is missed."
        return f"{goal} {reason}"

    def to_dict(self) -> dict[str, Any]:
        staff = self.staff
        nearest = self._point(next(iter(self.finding.fresh))) if staff is None else None
        return {
            "staff": staff,
            "confirmed": {} if staff is None else self.means[staff],
            "too_close_to_call": bool(self.too_close),
            "too_close": self.too_close,
            "why_none": self.why_none,
            "warnings": self.warnings,
            "varied": self.varied,
            "added": self.added,
            "answer": None if staff is None else self._point(staff),
            "one_fewer": None if staff is None else self._point(staff - 1),
            "one_more": None if staff is None else self._point(staff + 1),
            "nearest": nearest,
            "tried": [
                {"staff": each.staff, "stage": each.stage, **verdict_json(each.verdict)}
                for each in self.finding.trials
            ],
            "runs": self.runs,
        }

    def _point(self, staff: int) -> dict[str, Any] | None:
        if staff not in self.finding.fresh:
            return None
        point = {
            "staff": staff,
            **verdict_json(self.finding.fresh[staff]),
            "flags": self.flags[staff],
        }
        point["variant"] = self.finding.arms[staff].variant
        if staff != self.staff:
            point["metrics"] = self.means[staff]
        if staff in self.changes:
            point["differences"] = self.changes[staff]
        return point


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "status": verdict.status,
        "replications": len(verdict.replications),
        "first_replication": verdict.replications.start,
        "targets": [_check(check) for check in verdict.checks],
    }


def _check(check: Check) -> dict[str, Any]:
    found = {"status": check.status, "no_work": check.no_work, **check.estimate}
    return {"target": str(check.target), **found}


@dataclass(repr=False)
class Staffing(Tabular):
    """Intervals are 95%, and NaN or None is undefined."""

    channel: str
    targets: Sequence[Target]
    answers: Sequence[Answer]
    notices: Sequence[str]
    database: Path | None = None
    study: int | None = None  # Its number in the database.

    _shown = ("summary", "tried")

    def __repr__(self) -> str:
        found = ", ".join(f"{each.arm.key}={each.staff}" for each in self.answers)
        return f"Staffing({found}; database={self.database})"

    @property
    def neediest(self) -> Answer:
        """The policy that needs the most staff, or the first that no number satisfies."""
        return max(self.answers, key=lambda each: inf if each.staff is None else each.staff)

    @property
    def staff(self) -> int | None:
        """The answer; with several policies, the largest. None if no number will do."""
        return self.neediest.staff

    @property
    def summary(self) -> pd.DataFrame:
        """variant, policy, staff, too_close_to_call, why_none, runs."""
        rows = [
            (a.arm.variant, a.arm.policy, a.staff, bool(a.too_close), a.why_none, a.runs)
            for a in self.answers
        ]
        columns = ["variant", "policy", "staff", "too_close_to_call", "why_none", "runs"]
        return pd.DataFrame(rows, columns=columns).astype({"staff": "Int64"})

    @property
    def confirmed(self) -> pd.DataFrame:
        """variant, policy, staff, metric, mean, low, high: at the answer and on either side."""
        return self._tidy([each.means for each in self.answers])

    @property
    def differences(self) -> pd.DataFrame:
        """Like `confirmed`, for one person fewer and one more, each less the answer."""
        return self._tidy([each.changes for each in self.answers])

    @property
    def tried(self) -> pd.DataFrame:
        """A row for each target at each number of staff, in the order tried."""
        rows = [
            {"variant": answer.arm.variant, "policy": answer.arm.policy, "staff": trial.staff}
            | {"stage": trial.stage, "replications": len(trial.verdict.replications)}
            | _check(check)
            for answer in self.answers
            for trial in answer.finding.trials
            for check in trial.verdict.checks
        ]
        return pd.DataFrame(rows).astype(_NUMBERS)

    @property
    def oracles(self) -> list[str]:
        """The policies that read hidden state, which no real program could."""
        return Comparison([each.arm for each in self.answers]).oracles

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        policies = {each.arm.key: each.to_dict() for each in self.answers}
        lead = self.neediest.arm.key
        headline = ("staff", "confirmed", "too_close_to_call", "why_none", "warnings", "added")
        return {
            "database": None if self.database is None else str(self.database),
            "study": self.study,
            "channel": self.channel,
            "targets": [str(target) for target in self.targets],
            "policy": lead,
            **{key: policies[lead][key] for key in headline},
            "runs": sum(each.runs for each in self.answers),
            "policies": policies,
            "oracles": self.oracles,
            "notices": list(self.notices),
        }

    def _tidy(self, tables: Sequence[dict[int, Estimates]]) -> pd.DataFrame:
        rows = [
            (answer.arm.variant, answer.arm.policy, staff, metric, *estimate.values())
            for answer, table in zip(self.answers, tables, strict=True)
            for staff, by_metric in table.items()
            for metric, estimate in by_metric.items()
        ]
        columns = ["variant", "policy", "staff", "metric", *_NUMBERS]
        return pd.DataFrame(rows, columns=columns).astype(_NUMBERS)
