"""Piette et al. 2015: a bandit against three fixed ways of choosing adherence texts."""

from collections.abc import Mapping
from math import hypot, sqrt
from typing import NamedTuple

import pandas as pd

from outreach_abm.analysis.intervals import estimate, estimates
from outreach_abm.core.errors import InputError
from outreach_abm.papers.result import BY_CHANCE, CHANGED, Reproduction, Row, changes_scenario
from outreach_abm.report.charts import Axis, add_line, add_marks, new_chart, styles_for
from outreach_abm.report.page import Chart, Section
from outreach_abm.scenario.changes import Changes
from outreach_abm.scenario.load import bundled_path, load_variants
from outreach_abm.studies.running.arms import Arm, arms_of, notices_of
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import Study

TITLE = "Piette et al. 2015: reinforcement learning for adherence texts"
SIMULATIONS = {
    1: "a third of patients report the wrong barrier",
    2: "a third of patients change barrier on day 90",
    3: "daily texts wear patients out",
}
# The paper's Table 1: percent adherence after 180 days, and that figure's SD.
PUBLISHED = {
    1: {"linucb": (78, 0.5), "tailored": (73, 0.6), "random": (67, 0.5), "reminders": (66, 0.6)},
    2: {"linucb": (78, 0.6), "tailored": (73, 0.6), "random": (68, 0.6), "reminders": (66, 0.5)},
    3: {"linucb": (70, 0.6), "tailored": (57, 0.6), "random": (57, 0.6), "reminders": (56, 0.7)},
}
PUBLISHED_DAY = 180
OUR_LEARNER = "barrier_filter"
POLICIES = (*PUBLISHED[1], OUR_LEARNER)
LAST_DAYS, SMOOTHING_DAYS = 28, 7
# Our learner costs ten times as much to run, so by default it has fewer runs and one form.
REPLICATIONS, OUR_LEARNER_REPLICATIONS = 25, 5
_OUTCOME = "final_adherence"
_ROUNDING, _Z = 0.5, 1.96


class Case(NamedTuple):
    simulation: int
    form: str

    @property
    def variant(self) -> str:
        return f"piette{self.simulation} {self.form}"


CASES = {
    case.variant: case
    for case in (Case(number, form) for number in SIMULATIONS for form in ("product", "additive"))
}


def compare(study: Study, options: Options) -> Reproduction:
    arms = _arms(options)
    study.simulate((arm, range(arm.scenario.replications)) for arm in arms)
    runs = {arm.policy: len(arm.metrics) for arm in arms}
    method = [
        f"Percent of doses taken. The paper gives day {PUBLISHED_DAY} over 100 runs; we give the "
        f"last {LAST_DAYS} days, which is less noisy. Our runs: "
        f"{', '.join(f'{policy} {count}' for policy, count in runs.items())}. Two figures agree "
        "if rounding and the 95% sampling error of both cover the gap.",
        "In the product form, which the paper describes, a text eases one barrier and the "
        "others still apply. In the additive form, its whole effect is added to adherence.",
    ]
    rows = [_row(arm, is_changed=changes_scenario(options)) for arm in arms]
    return Reproduction(TITLE, method, rows, notices=notices_of(arms))


def _arms(options: Options) -> list[Arm]:
    def load(replications: int, policies: list[str]) -> list[Arm]:
        changes = _changes(options, replications)
        variants = {
            Case(number, form).variant: scenario
            for number in SIMULATIONS
            for form, scenario in load_variants(
                bundled_path(f"piette{number}"), changes=changes
            ).items()
        }
        return arms_of(variants, options.policies or policies)

    arms = load(REPLICATIONS, list(PUBLISHED[1]))
    if not options.policies:
        ours = load(OUR_LEARNER_REPLICATIONS, [OUR_LEARNER])
        arms += [arm for arm in ours if arm.variant.endswith("product")]
    for arm in arms:
        if arm.policy not in POLICIES or arm.variant not in CASES:
            raise InputError(f'the paper has no figure for "{arm.key}"; try: outreach run piette1')
    return sorted(arms, key=lambda arm: list(CASES).index(arm.variant))


def _changes(options: Options, replications: int) -> Changes:
    """Ours come first, so that the user's replace them."""
    ours = {"replications": replications, f"outcomes.{_OUTCOME}": f"adherence({LAST_DAYS})"}
    theirs = options.changes()
    if isinstance(theirs, Mapping):
        return {**ours, **theirs}
    return [*(f"{key}={value}" for key, value in ours.items()), *theirs]


def _row(arm: Arm, is_changed: bool) -> Row:
    case, runs = CASES[arm.variant], arm.frame()
    published, sd = PUBLISHED[case.simulation][
        "linucb" if arm.policy == OUR_LEARNER else arm.policy
    ]
    ours = estimate(100 * runs.reindex(columns=[_OUTCOME]).to_numpy(float)[:, 0])
    mean, high = ours["mean"], ours["high"]
    if mean is None:
        raise InputError(f"{arm.key} gives no {_OUTCOME}; leave out the change that removes it")
    # One run has no interval of its own, so its doses are taken as independent.
    doses = runs["patients"].sum() * min(LAST_DAYS, arm.scenario.days)
    margin = _Z * sqrt(mean * (100 - mean) / doses) if high is None else high - mean
    agrees = abs(mean - published) <= _ROUNDING + hypot(_Z * sd, margin)
    why = ""
    if arm.policy == OUR_LEARNER:
        why = (
            "Our own learner, set beside the paper's LinUCB. It infers each patient's barriers, "
            "and learns what a rest gains on later days."
        )
    if not agrees and is_changed:
        why = CHANGED
    elif not agrees:
        why = why or _cause(case, arm.policy, is_higher=mean > published)
    return Row(
        what=f"Simulation {case.simulation}, {case.form} form, {arm.policy}",
        published=published,
        ours=mean,
        low=ours["low"],
        high=high,
        agrees=agrees,
        why=why,
    )


def _cause(case: Case, policy: str, is_higher: bool) -> str:
    match case.simulation, case.form, policy, is_higher:
        case 3, _, "linucb", False:
            return (
                "A rest pays only on later days, which a LinUCB rewarded with the same day's dose "
                "cannot see. The paper's reward and settings are in a supplement that we lack."
            )
        case 1 | 2, "additive", "linucb", True:
            return (
                "The additive form lifts the best possible from 79.1 to 81.9, and our LinUCB rises "
                "with it. The paper's figure for its learner fits the product form; its "
                "settings are in a supplement that we lack."
            )
        case 1 | 2, "product", "tailored" | "random" | "reminders", False:
            return (
                "The paper's fixed policies fit the additive form, not the product form that it "
                "describes. There, reminders give exactly (65 + 65 + 0.65 * 89.5) / 3 = 62.7, "
                "tailored 70.9 and random 66.4."
            )
    return BY_CHANCE


def figures(result: Reproduction) -> list[Section]:
    daily = result.view("daily", metric="adherence")
    curves = {key: _curve(rows) for key, rows in daily.groupby(["variant", "policy"])}
    means = pd.concat(curves.values())["mean"]
    # One scale for all charts, set by the lines: a band from few runs would flatten them.
    limits = min(50, means.min() - 2), max(85, means.max() + 2)
    time, styles = Axis("Time in the program", "days"), styles_for(POLICIES)
    charts: dict[int, list[Chart]] = {number: [] for number in SIMULATIONS}
    for variant, case in CASES.items():
        chart = new_chart(time, Axis("Adherence", "% of doses", limits))
        for policy in POLICIES:
            if (variant, policy) not in curves:
                continue
            add_line(chart, policy, curves[variant, policy], styles[policy])
            if published := PUBLISHED[case.simulation].get(policy):
                name = f"{policy}, published"
                add_marks(chart, name, [PUBLISHED_DAY], [published[0]], styles[policy])
        charts[case.simulation].append(Chart(f"{case.form.capitalize()} form", chart))
    key = (
        f"Lines are the mean of the past {SMOOTHING_DAYS} days, with 95% bands. "
        "Diamonds are the published figures."
    )
    return [
        Section(f"Figure {number}: {title}", [key, *charts[number]])
        for number, title in SIMULATIONS.items()
    ]


def _curve(daily: pd.DataFrame) -> pd.DataFrame:
    """mean, low and high by day, counted from 1 as in the paper."""
    runs = daily.pivot(index="day", columns="replication", values="value")
    runs.index += 1
    smooth = 100 * runs.rolling(SMOOTHING_DAYS, min_periods=1).mean()
    return pd.DataFrame(estimates(smooth.T), dtype=float).T
