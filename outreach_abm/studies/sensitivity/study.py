"""`sensitivity`: which assumptions move the answer, and which change the best policy."""

from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Literal, Unpack, get_args

import numpy as np

from outreach_abm.analysis.break_even import Crossing, Profile, best_of, clearly_ahead
from outreach_abm.analysis.indices import Design
from outreach_abm.analysis.intervals import estimate
from outreach_abm.core.arrays import Floats
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.extras import require_extra
from outreach_abm.scenario.load import Source
from outreach_abm.scenario.nodes import quote
from outreach_abm.scenario.values import known
from outreach_abm.studies.direction import Better
from outreach_abm.studies.running.arms import Arm, arms_of, notices_of
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import open_study
from outreach_abm.studies.sensitivity.goal import Goal, choose_goal
from outreach_abm.studies.sensitivity.points import Point, Points, point_at
from outreach_abm.studies.sensitivity.ranges import Assumption, Ranges, read_assumptions
from outreach_abm.studies.sensitivity.result import Change, Decision, Sensitivity
from outreach_abm.studies.what_if import WhatIf

Method = Literal["tornado", "morris", "sobol"]

MAX_POINTS = 20_000
_DEFAULT_SAMPLES = {"morris": 10, "sobol": 128}
_SCAN = (0, 0.25, 0.5, 0.75, 1)
_HALVINGS = 5


def sensitivity(
    scenario: Source,
    ranges: Ranges = (),
    *,
    metric: str | None = None,
    better: Better | None = None,
    method: Method = "tornado",
    samples: int | None = None,
    **options: Unpack[SharedOptions],
) -> Sensitivity:
    """Move assumptions over their ranges, with every policy on the same draws.

    Args:
        scenario: A path, a bundled name, or the scenario as a mapping.
        ranges: `{"effect": (0.2, 0.6)}` or `["talk=2..8 min"]`. A key is dotted, or names a
            parameter. By default each parameter, or else each effect, rate and mean, moves by 20%.
        metric: A metric, or arithmetic on metrics; by default the scenario's leading outcome.
        better: "higher" or "lower"; by default what is usual for the metric, or else higher.
        method: "tornado" moves one at a time and finds where the best policy changes. "morris"
            and "sobol" move all together, and need SALib.
        samples: Morris trajectories (10), or Sobol base samples (128; a power of 2).
        options: Those of `run`, but `events` is "none" by default.
    """
    options.setdefault("events", "none")
    return run_sensitivity(Options(scenario, **options), ranges, metric, better, method, samples)


def run_sensitivity(
    options: Options,
    ranges: Ranges,
    metric: str | None,
    better: Better | None,
    method: Method,
    samples: int | None,
) -> Sensitivity:
    """`sensitivity`, for options that have been gathered already."""
    known(method, get_args(Method), "method", Place("--method"))
    known(better or "higher", get_args(Better), "direction", Place("--better"))
    what_if = WhatIf(options, "--range")
    bases = {variant: what_if.build(variant, {}) for variant in what_if.variants}
    baseline = arms_of(bases, options.policies)
    assumptions = read_assumptions(ranges, what_if, list(bases.values()))
    design = _design(method, samples, len(assumptions), baseline[0].scenario.seed)
    arguments = {"metric": metric, "better": better, "method": method, "samples": samples}
    stated = [asdict(each) for each in assumptions]
    name = baseline[0].scenario.name
    with open_study("sensitivity", name, options, ranges=stated, **arguments) as study:
        study.simulate((arm, [0]) for arm in baseline)
        goal = choose_goal(metric, better, baseline)
        points = Points(study, what_if, baseline)
        points.simulate([()])
        result = _at_baseline(points, goal, assumptions, method, baseline)
        if design:
            _add_indices(result, points, design)
        else:
            _add_tornado(result, points)
            if len(baseline) > 1:
                _add_decisions(result, points)
        result.runs = sum(len(arm.metrics) for arm in points.arms)
        result.flags = points.flags()
        result.notices = notices_of(points.arms)
        study.finish(result, result.to_dict)
    return result


def _design(method: Method, samples: int | None, size: int, seed: int) -> Design | None:
    place = Place("--samples")
    if method == "tornado":
        if samples is not None:
            raise InputError("a tornado takes no samples; add --method morris or sobol", place)
        return None
    require_extra("sensitivity", "SALib")
    samples = _DEFAULT_SAMPLES[method] if samples is None else samples
    if not isinstance(samples, Integral) or samples < 4:
        raise InputError(f"{samples!r} is not allowed; give a whole number, 4 or more", place)
    design = Design(method, size, int(samples), seed)
    if design.count > MAX_POINTS:
        raise InputError(
            f"{samples:,} samples make {design.count:,} points, over the limit of {MAX_POINTS:,}; "
            "use fewer samples or assumptions",
            place,
        )
    if method == "sobol" and design.samples.bit_count() != 1:
        power = 2 ** design.samples.bit_length()
        raise InputError(f"{samples} is not a power of 2; use {power // 2} or {power}", place)
    return design


def _scores(points: Points, goal: Goal, point: Point, fresh: bool = False) -> Floats:
    """Results with the sign that makes higher better."""
    return points.results(goal, point, fresh) * (1 if goal.better == "higher" else -1)


def _at_baseline(
    points: Points, goal: Goal, assumptions: Sequence[Assumption], method: Method, arms: list[Arm]
) -> Sensitivity:
    scores = _scores(points, goal, ())
    if (best := best_of(scores)) is None:
        raise InputError(
            f"no policy gives {quote(goal.metric)} a value in every replication; choose another",
            Place("--metric"),
        )
    rivals = np.delete(scores, best, axis=0)
    return Sensitivity(
        name=arms[0].scenario.name,
        method=method,
        goal=goal,
        assumptions=assumptions,
        replications=len(points.replications),
        baseline=dict(zip(points.policies, map(estimate, points.results(goal, ())), strict=True)),
        best=points.policies[best],
        best_is_clear=all(clearly_ahead(scores[best], rival) for rival in rivals),
        oracles=[arm.key for arm in arms if arm.scenario.is_oracle(arm.policy)],
    )


def _add_indices(result: Sensitivity, points: Points, design: Design) -> None:
    shares = design.points()
    value = Assumption.at if design.method == "morris" else Assumption.drawn
    wanted = [
        point_at(
            (each, value(each, share)) for each, share in zip(result.assumptions, row, strict=True)
        )
        for row in shares
    ]
    points.simulate(wanted)
    results = np.stack([points.results(result.goal, point) for point in wanted], axis=1)
    keys = [each.key for each in result.assumptions]
    result.samples = design.samples
    for policy, own in zip(points.policies, results, strict=True):
        result.effects[policy] = dict(zip(keys, design.indices(shares, own), strict=True))


def _add_tornado(result: Sensitivity, points: Points) -> None:
    ends = {
        (each.key, end): point_at([(each, value)])
        for each in result.assumptions
        for end, value in (("low", each.low), ("high", each.high))
    }
    points.simulate(ends.values())
    baseline = points.results(result.goal, ())
    for (key, end), point in ends.items():
        changes = points.results(result.goal, point) - baseline
        for policy, change in zip(points.policies, changes, strict=True):
            result.effects.setdefault(policy, {}).setdefault(key, {})[end] = estimate(change)


def _add_decisions(result: Sensitivity, points: Points) -> None:
    """Scan each range, halve the gaps in which the best policy changes, and test each change."""
    favorite = points.policies.index(result.best)
    tried: dict[Assumption, dict[float, Floats]] = {each: {} for each in result.assumptions}
    wanted = [(each, each.at(share)) for each in tried for share in _SCAN]
    wanted += [
        (each, each.base)
        for each in tried
        if each.base is not None and each.low < each.base < each.high
    ]
    for _ in range(1 + _HALVINGS):
        points.simulate(point_at([pair]) for pair in wanted)
        for each, value in wanted:
            tried[each][value] = _scores(points, result.goal, point_at([(each, value)]))
        profiles = {each: Profile(tried[each], favorite, each.whole) for each in tried}
        wanted = [(each, value) for each in tried for value in profiles[each].midpoints()]
    for each, profile in profiles.items():
        best = profile.best.get(each.low)
        result.decisions[each.key] = Decision(
            changes=[
                Change(
                    value=crossing.value,
                    low=crossing.low,
                    high=crossing.high,
                    below=points.policies[crossing.below],
                    above=points.policies[crossing.above],
                    confirmed=_confirmed(points, result.goal, each, profile, crossing),
                )
                for crossing in profile.crossings()
            ],
            best_at_low=None if best is None else points.policies[best],
            tried=sorted(tried[each]),
            unclear=profile.unclear(),
        )


def _confirmed(
    points: Points, goal: Goal, assumption: Assumption, profile: Profile, crossing: Crossing
) -> bool:
    """Whether fresh replications also put each policy clearly ahead on its own side."""
    if len(points.fresh) == 1:
        return False
    sides = [point_at([(assumption, value)]) for value in profile.witnesses(crossing)]
    below, above = crossing.below, crossing.above
    points.simulate_fresh((side, policy) for side in sides for policy in (below, above))
    under, over = (_scores(points, goal, side, fresh=True) for side in sides)
    return clearly_ahead(under[below], under[above]) and clearly_ahead(over[above], over[below])
