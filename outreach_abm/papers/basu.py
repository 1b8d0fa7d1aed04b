"""Basu et al. 2024: three A/B tests against one SMART, for finding who responds to what."""

from collections.abc import Iterator, Mapping
from math import hypot
from typing import Any, NamedTuple

import pandas as pd

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.papers.basu_trials import (
    DESIGNS,
    HTES,
    MODERATORS,
    Measures,
    Setting,
    arms_by_setting,
    null_stages,
)
from outreach_abm.papers.result import BY_CHANCE, CHANGED, Reproduction, Row, changes_scenario
from outreach_abm.report.charts import Axis, add_line, add_marks, new_chart, styles_for
from outreach_abm.report.page import Chart, Section
from outreach_abm.studies.running.arms import notices_of
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import Study

TITLE = "Basu et al. 2024: A/B tests against a SMART for patient engagement"
TRIALS = 200


class Published(NamedTuple):
    value: float
    low: float
    high: float


# At 1,000 patients and an hte of 0.15, with the paper's 95% intervals. Rates are in percent.
POWER = {
    ("ab", "age"): Published(25.1, 23.7, 27.4),
    ("ab", "race"): Published(25.7, 23.7, 27.0),
    ("ab", "chronic"): Published(28.6, 27.1, 29.9),
    ("smart", "age"): Published(6.7, 2.7, 10.0),
    ("smart", "race"): Published(14.7, 9.9, 18.0),
    ("smart", "chronic"): Published(97.2, 96.0, 99.6),
}
FALSE_POSITIVES = {
    ("ab", "age"): Published(10.2, 6.2, 16.7),
    ("ab", "race"): Published(27.1, 17.7, 35.7),
    ("ab", "chronic"): Published(11.5, 6.5, 19.3),
    ("smart", "age"): Published(9.6, 7.0, 12.8),
    ("smart", "race"): Published(25.5, 18.7, 29.0),
    ("smart", "chronic"): Published(9.9, 3.9, 18.2),
}
COSTS = {
    Setting("ab"): Published(128.10, 126.19, 131.77),
    Setting("smart"): Published(17.90, 17.32, 18.35),
    Setting("ab", 0.3): Published(67.55, 63.49, 70.99),
    Setting("smart", 0.3): Published(12.36, 12.14, 12.57),
}
# Table 1's ranges, for 100 patients.
NET_BENEFITS = {
    Setting("ab", 0.1, 0.05): (-3.8, 0.9),
    Setting("ab", 0.1, 0.15): (2.6, 8.7),
    Setting("ab", 0.2, 0.05): (7.5, 15.1),
    Setting("ab", 0.2, 0.15): (15.6, 20.6),
    Setting("ab", 0.3, 0.05): (21.6, 27.1),
    Setting("ab", 0.3, 0.15): (27.3, 32.7),
    Setting("smart", 0.1, 0.05): (31.6, 52.2),
    Setting("smart", 0.1, 0.15): (59.9, 65.4),
    Setting("smart", 0.2, 0.05): (50.5, 56.8),
    Setting("smart", 0.2, 0.15): (59.9, 65.4),
    Setting("smart", 0.3, 0.05): (66.8, 72.4),
    Setting("smart", 0.3, 0.15): (74.6, 78.7),
}
_ONE_TRIAL_SD = 1.9  # Of net benefit: 122 times the SD of a share near a half among 1,000.

_THIRD = (
    "The authors' script averages power over the three A/B tests, of which only one holds the "
    "effect. That gives a third of the truth, and cannot pass 33%."
)
_LAST_STAGE = (
    "The authors' script fits all stages in one model, which keeps only the patients who reached "
    "stage 3 and their last outcome. Earlier arms do not affect that, so it finds age 5% of the "
    "time and one of three race terms about 13%. We test each stage on its own outcome."
)
_BASE = "The authors' script has a base rate of 0.05. The published figure fits one of 0.10."
_LOGISTIC = (
    "Equation 1 is logistic, and at these numbers has hardly any power. The authors' script adds "
    "the effects to the chance itself, as our other rows do."
)
_POOLED = (
    "The paper pools two stages: 2 coefficients for age or disease, and 6 for race. Each single "
    "test is near 5%, and so is the pool after Holm's correction."
)
_COST = (
    "The published costs do not follow from the prices. The authors' script charges for one "
    "contact with each patient who engaged, takes off no base rate, and counts a third of those "
    "whom the A/B tests engaged. At the exact rates that gives 124, 18.0, 67.7 and 12.3."
)
_REPEATED = "Table 1 prints the same range here as for a main effect of 0.2."

Figure = tuple[str, Published, Estimate, str]  # What it is, theirs, ours, and why they may differ.


def compare(study: Study, options: Options) -> Reproduction:
    arms, trials = arms_by_setting(options), options.replications or TRIALS
    study.simulate((arm, range(trials)) for arm in arms.values())
    found = {
        setting: Measures(arm.frame(), arm.scenario.parameters["base"])
        for setting, arm in arms.items()
    }
    failed, separated = (sum(m.count(t) for m in found.values()) for t in ("failed", "separated"))
    method = [
        f"Each setting has {trials:,} simulated trials, with their queues. Unless a row says "
        "otherwise it has 1,000 patients, a base rate of 0.05, a main effect of 0.1 and an hte of "
        "0.15. Each stage has its own logistic regression, as in outreach power. Of "
        f"{3 * trials * len(arms):,} fits, {failed:,} failed and {separated:,} separated; "
        "all are counted.",
        "Power and false positives are in percent. Cost is dollars for each patient engaged above "
        "the base rate. Net benefit is for 100 patients, over thresholds from 5% to 30%. Two "
        "figures agree if the 95% intervals of both cover the gap. For net benefit the paper gives "
        "a range: we show its middle, and widen it by one trial's standard deviation.",
    ]
    is_changed = changes_scenario(options)
    figures = [*_powers(found), *_false_positives(found), *_economics(found)]
    return Reproduction(
        TITLE,
        method,
        [_row(*figure, is_changed) for figure in figures],
        notices=notices_of(arms.values()),
        tables={"Our values for 1,000 patients: power, cost and net benefit": _grid(found)},
        points=[
            {**setting._asdict(), "measure": measure, **value}
            for setting, each in found.items()
            for measure, value in _measures(each).items()
        ],
    )


def _measures(each: Measures) -> dict[str, Estimate]:
    powers = {moderator: each.power(moderator) for moderator in MODERATORS}
    return powers | {"cost": each.cost, "net benefit": each.net_benefit}


def _grid(found: Mapping[Setting, Measures]) -> list[dict[str, Any]]:
    return [
        {"design": DESIGNS[setting.design], "main": f"{setting.main}", "hte": f"{setting.hte}"}
        | {measure: value["mean"] for measure, value in _measures(each).items()}
        for setting, each in found.items()
        if setting in NET_BENEFITS
    ]


def _powers(found: Mapping[Setting, Measures]) -> Iterator[Figure]:
    for (design, moderator), published in POWER.items():
        if Setting(design) not in found:
            continue
        what, ours = f"{DESIGNS[design]} power, {moderator}", found[Setting(design)]
        cause = _THIRD if design == "ab" else _BASE if moderator == "chronic" else _LAST_STAGE
        yield what, published, ours.power(moderator), cause
        raised = found[Setting(design, model="base 0.10")].power(moderator)
        if design == "ab":
            mean, low, high = ((raised[key] or 0) / 3 for key in ("mean", "low", "high"))
            third = Estimate(mean=mean, low=low, high=high)
            yield f"{what}, base 0.10, over 3", published, third, BY_CHANCE
        if moderator == "chronic":
            yield f"{what}, base 0.10", published, raised, _THIRD if design == "ab" else BY_CHANCE
            logistic = found[Setting(design, model="logistic")].power(moderator)
            yield f"{what}, Equation 1", published, logistic, _LOGISTIC


def _false_positives(found: Mapping[Setting, Measures]) -> Iterator[Figure]:
    for (design, moderator), published in FALSE_POSITIVES.items():
        if ours := found.get(Setting(design)):
            what = f"{DESIGNS[design]} false positives, {moderator}"
            yield f"{what}, pooled", published, ours.pooled_false_positives(moderator), BY_CHANCE
            for stage in null_stages(moderator):
                yield f"{what}, stage {stage}", published, ours.power(moderator, stage), _POOLED
            yield f"{what}, Holm", published, ours.holm_false_positives(moderator), _POOLED


def _economics(found: Mapping[Setting, Measures]) -> Iterator[Figure]:
    for setting, published in COSTS.items():
        if ours := found.get(setting):
            what = f"{DESIGNS[setting.design]} cost, main {setting.main}"
            yield what, published, ours.cost, _COST
    for setting, (low, high) in NET_BENEFITS.items():
        if ours := found.get(setting):
            what = f"{DESIGNS[setting.design]} net benefit, main {setting.main}, hte {setting.hte}"
            middle = round((low + high) / 2, 2)
            published = Published(middle, low - _ONE_TRIAL_SD, high + _ONE_TRIAL_SD)
            cause = _REPEATED if setting == Setting("smart") else BY_CHANCE
            yield what, published, ours.net_benefit, cause


def _row(what: str, theirs: Published, ours: Estimate, cause: str, is_changed: bool) -> Row:
    agrees = False
    if (mean := ours["mean"]) is not None:
        their_end, our_end = (
            (theirs.high, ours["low"]) if mean > theirs.value else (theirs.low, ours["high"])
        )
        our_margin = 0 if our_end is None else our_end - mean
        agrees = abs(mean - theirs.value) <= hypot(their_end - theirs.value, our_margin)
    why = "" if agrees else CHANGED if is_changed else cause
    if cause == _POOLED and not is_changed:  # Another quantity, however close the numbers come.
        agrees, why = False, cause
    return Row(
        what=what,
        published=theirs.value,
        ours=mean,
        low=ours["low"],
        high=ours["high"],
        agrees=agrees,
        why=why,
    )


def figures(result: Reproduction) -> list[Section]:
    points = pd.DataFrame(result.points).query("main == 0.1 and model == 'additive'")
    points = points.astype(dict.fromkeys(("mean", "low", "high"), float))
    styles = styles_for(DESIGNS)

    def charts(measure: str, axis: Axis, caption: str) -> Iterator[Chart]:
        for hte in HTES:
            chart = new_chart(Axis("Size of the trial", "patients in all"), axis)
            chosen = points[(points["measure"] == measure) & (points["hte"] == hte)]
            for design in filter(set(chosen["design"]).__contains__, DESIGNS):
                line = chosen[chosen["design"] == design].set_index("size").sort_index()
                add_line(chart, DESIGNS[design], line, styles[design])
                setting = Setting(design, hte=hte)
                theirs = COSTS.get(setting) if measure == "cost" else POWER[design, measure]
                if theirs and setting == Setting(design):
                    name = f"{DESIGNS[design]}, published"
                    add_marks(chart, name, [setting.size], [theirs.value], styles[design])
            yield Chart(f"{caption}, hte {hte}", chart)

    key = "The main effect is 0.1. Bands are 95% intervals, and diamonds the published figures."
    power = Axis("Power", "% of trials", (0, 102))
    powers = (charts(name, power, f"Stage {n}, by {name}") for name, n in MODERATORS.items())
    costs = charts("cost", Axis("Cost for each added patient", "dollars", (0, 140)), "Cost")
    return [
        Section("Figure 1: power against size", [key, *(c for each in powers for c in each)]),
        Section("Figure 2: cost-effectiveness against size", [key, *costs]),
    ]
