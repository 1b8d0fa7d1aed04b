"""Whether one arm meets its targets, with replications added until that is clear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from outreach_abm.analysis.intervals import Estimate, estimate
from outreach_abm.core.errors import InputError, Place
from outreach_abm.metrics.overload import MOST_EXPIRING
from outreach_abm.scenario.schema import CallChannel, Scenario
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.study import Study
from outreach_abm.studies.staff.targets import Target

type Status = Literal["met", "unmet", "close"]

# A search numbers its replications from 0, and its confirmation from here.
FRESH = 1_000_000
FIRST_LOOK = 3  # The fewest replications that anything is judged on.
CLOSE_FACTOR = 8  # A close call gets this many times the replications.
# Chance alone makes a steady backlog look as if it grew, in up to one short run in six.
MOST_GROWING = 0.25
_RULES = {
    "backlog_growing": "a steady backlog on {}",
    "overload": "a load of at most 100% on {}",
    "expired_untried": "the limit of a tenth of {}'s orders expiring untried",
}
_CUT_BY_EXPIRY = {"wait_mean_min", "wait_p90_min", "backlog"}


@dataclass(frozen=True)
class Check:
    """One target, for one group. It is "close" while its 95% interval holds the limit."""

    given: Target  # As it was asked, perhaps for each group.
    target: Target
    estimate: Estimate
    status: Status
    no_work: bool = False  # Undefined because there was nothing to do, which counts as met.

    @property
    def passes(self) -> bool:
        """Met, or close with the mean on the right side."""
        mean = self.estimate["mean"]
        return self.no_work if mean is None else self.target.holds(mean)

    @property
    def is_overload(self) -> bool:
        return is_overload(self.target)


@dataclass(frozen=True)
class Verdict:
    checks: tuple[Check, ...]
    replications: range

    @property
    def status(self) -> Status:
        found = {check.status for check in self.checks}
        return "unmet" if "unmet" in found else "close" if "close" in found else "met"

    @property
    def passes(self) -> bool:
        return all(check.passes for check in self.checks)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Of each metric that was asked for."""
        return {each.target.metric: each.estimate for each in self.checks if not each.is_overload}


def is_overload(target: Target) -> bool:
    """Whether this is one of the limits on overload, which nobody has to ask for."""
    return target.metric.rpartition(".")[2] in _RULES


def in_words(target: Target) -> str:
    """The target as it was asked, or what a limit on overload stands for."""
    rule = _RULES.get(target.metric.rpartition(".")[2])
    return str(target) if rule is None else rule.format(target.channel)


def with_steady_backlog(targets: Sequence[Target], channel: str) -> list[Target]:
    """`targets`, and no overload on `channel` or on any channel that they name.

    Expiry cuts waits and backlogs short, so a limit on those brings one on expiry, unless
    `targets` has its own.
    """
    named = {each.channel.casefold(): each.channel for each in targets if each.channel}
    rules = []
    for key, name in (named | {channel.casefold(): channel}).items():
        rules += [Target(f"{name}.backlog_growing", "<=", MOST_GROWING, True)]
        rules += [Target(f"{name}.overload", "<=", 0, True)]
        asked = {each.base.casefold().removeprefix(f"{key}.") for each in targets}
        if asked & _CUT_BY_EXPIRY and "expired" not in asked:
            rules += [Target(f"{name}.expired_untried", "<=", MOST_EXPIRING, True)]
    return [*targets, *rules]


def expiry_warnings(arm: Arm, verdict: Verdict) -> list[str]:
    """A sentence for each wait or backlog that passes with some help from expiry."""
    found = []
    for check in verdict.checks:
        name, _, measure = check.target.base.rpartition(".")
        if measure in _CUT_BY_EXPIRY and check.passes:
            share = np.mean([_expired_untried(arm.metrics[r], name) for r in verdict.replications])
            if share >= 0.005:
                found.append(
                    f"{check.target.base} leaves out the waiting that expiry cuts short: up to "
                    f"{share:.0%} of orders expire untried. A service_level counts them as missed."
                )
    return list(dict.fromkeys(found))


def most_replications(first: int, given: int | None) -> int:
    """`--max-replications`, or its default, for verdicts that start with `first`."""
    most = min(CLOSE_FACTOR * first, FRESH) if given is None else given
    return require_between("--max-replications", most, first, FRESH)


def require_between(option: str, value: int, low: int, high: int) -> int:
    if value not in range(low, high + 1):
        raise InputError(
            f"is {value!r}; give a whole number from {low:,} to {high:,}", Place(option)
        )
    return value


def settle(
    study: Study, arm: Arm, targets: Sequence[Target], *, first: int, most: int, start: int = 0
) -> Verdict:
    """Run `first` replications from number `start`, and double them while the verdict is close.

    It stops at `most`, where a verdict that is still close `passes` by its means. Pass targets
    through `with_steady_backlog`, and confirm a choice with `start=FRESH`.
    """
    count = min(first, most)
    while True:
        replications = range(start, start + count)
        study.simulate([(arm, replications)])
        verdict = judge(arm, targets, replications)
        if verdict.status != "close" or count >= most:
            return verdict
        count = min(2 * count, most)


def judge(arm: Arm, targets: Sequence[Target], replications: range) -> Verdict:
    """The verdict on replications that `arm` already has. An unknown metric is an InputError."""
    runs = [_with_overload(arm, each) for each in replications]
    names = dict.fromkeys(name for run in runs for name in run)
    checks = (
        _check(given, target, runs, arm.scenario)
        for given in targets
        for target in given.expand(names)
    )
    return Verdict(tuple(checks), replications)


def _with_overload(arm: Arm, replication: int) -> dict[str, float | None]:
    run = dict(arm.metrics[replication])
    growing = {flag.channel for flag in arm.flags[replication] if flag.kind == "backlog_growing"}
    for name in arm.scenario.channels:
        is_deserted = run.get(f"{name}.staff_hours") == 0 and not run.get(f"{name}.expired")
        is_stuck = is_deserted and bool(run.get(f"{name}.backlog"))
        run[f"{name}.backlog_growing"] = float(name in growing or is_stuck)
        run[f"{name}.overload"] = (run.get(f"{name}.end_load") or 0) - 1
        run[f"{name}.expired_untried"] = _expired_untried(run, name)
    return run


def _expired_untried(run: Mapping[str, float | None], name: str) -> float:
    """At most this share of orders expired with no attempt."""
    expired, untried, orders = (
        run.get(f"{name}.{key}") or 0 for key in ("expired", "never_attempted", "orders")
    )
    return min(expired, untried) / max(orders, 1)


def _check(
    given: Target, target: Target, runs: Sequence[Mapping[str, float | None]], scenario: Scenario
) -> Check:
    found = estimate(np.array([run.get(target.metric) for run in runs], np.float64))
    if found["mean"] is None:
        _require_service_target(target, scenario)
        no_work = not any(_has_work(target, run, scenario) for run in runs)
        return Check(given, target, found, "met" if no_work else "unmet", no_work)
    low, high = found["low"], found["high"]
    if low is None or high is None or target.holds(low) != target.holds(high):
        return Check(given, target, found, "close")
    return Check(given, target, found, "met" if target.holds(low) else "unmet")


def _require_service_target(target: Target, scenario: Scenario) -> None:
    channel = scenario.channels.get(target.channel)
    if channel is None or not target.base.endswith((".service_level", ".reached_in_target")):
        return
    inbound = channel.inbound if isinstance(channel, CallChannel) else None
    for_callers = inbound is not None and inbound.service_target_ms is not None
    if target.base.endswith(".inbound.service_level"):
        fix = "" if for_callers else "inbound.service_target, such as 20 s"
    else:
        fix = "" if channel.service_target else "service_target, such as 24 h"
        if fix and for_callers:
            fix += f", or for callers use {target.channel}.inbound.service_level"
    if fix:
        raise InputError(
            f"{target.base} has no time to be measured against; "
            f"set channels.{target.channel}.{fix}",
            Place("--target"),
        )


def _has_work(target: Target, run: Mapping[str, float | None], scenario: Scenario) -> bool:
    name = target.channel
    if not name:
        return bool(run.get(f"patients{target.group}"))
    if target.group:
        return run.get(f"{name}.wait_mean_min{target.group}") is not None
    channel = scenario.channels[name]
    # Callers ring only while somebody is on shift, so a line with no staff merely looks idle.
    is_shut = isinstance(channel, CallChannel) and channel.inbound is not None
    is_shut = is_shut and not run.get(f"{name}.staff_hours")
    has_callers = is_shut or bool(run.get(f"{name}.inbound.calls"))
    has_orders = bool(run.get(f"{name}.orders"))
    if target.base.startswith(f"{name}.inbound."):
        return has_callers
    return has_orders or (has_callers and target.base.endswith(".utilization"))
