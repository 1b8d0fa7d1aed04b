"""Curtin's group: foreseeing alcohol lapses from four short surveys a day."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from outreach_abm.analysis.intervals import Estimate, Estimates, estimates
from outreach_abm.analysis.prediction.scores import Scores
from outreach_abm.analysis.prediction.validation import sample_of, validate
from outreach_abm.analysis.prediction.windows import Question
from outreach_abm.core.errors import InputError
from outreach_abm.core.records import RunResult
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.model import OutreachModel
from outreach_abm.papers.result import CHANGED, Reproduction, Row, changes_scenario
from outreach_abm.patients.signals.features import IS_MISSED
from outreach_abm.report.charts import Axis, add_line, add_marks, new_chart, styles_for
from outreach_abm.report.page import Chart, Section
from outreach_abm.scenario.load import bundled_path
from outreach_abm.store.spool import Spool
from outreach_abm.studies.predict.log import diary_of_run
from outreach_abm.studies.predict.study import require_foreseeable
from outreach_abm.studies.running.arms import load_arms
from outreach_abm.studies.running.jobs import LogAnalysis, Metrics
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import Study

TITLE = "Curtin's group: foreseeing alcohol lapses from surveys"
WINDOWS_MS = {"week": 7 * DAY_MS, "day": DAY_MS, "hour": HOUR_MS}
# The next day's auROC by days of lead, from the group's manuscript on lagged forecasts.
BY_LEAD = {1: 0.89, 3: 0.88, 7: 0.87, 14: 0.85}
QUESTIONS = {
    **{name: Question(ms, 0, DAY_MS) for name, ms in WINDOWS_MS.items()},
    **{f"lead {days}": Question(DAY_MS, days * DAY_MS, DAY_MS) for days in BY_LEAD},
    **{f"every {name}": Question(ms) for name, ms in WINDOWS_MS.items()},
}


class Measure(NamedTuple):
    title: str
    published: tuple[float, ...]  # For the week, the day and the hour.
    tolerance: float | None = None  # By default, a fifth of the published figure.
    scale: float = 1


# From Wyant, Sant'Ana, Fronk and Curtin 2024, as Wyant's dissertation gives them.
MEASURES = {
    "auroc": Measure("auROC", (0.891, 0.899, 0.929), 0.03),
    "positive_share": Measure("Positive windows, %", (25.4, 7.7, 0.38), scale=100),
    "sensitivity": Measure("Sensitivity", (0.823, 0.828, 0.864), 0.05),
    "specificity": Measure("Specificity", (0.819, 0.845, 0.881), 0.05),
    "ppv": Measure("PPV", (0.630, 0.300, 0.025)),
}
COHORT = {
    "any_lapse": Measure("People with a lapse, %", (55.6,), scale=100),
    "lapses_each": Measure("Lapses per person", (6.8,)),
    "surveys_done": Measure("Surveys done, %", (78.4,), scale=100),
}
_EVERY_WINDOW = (
    "The paper leaves out negative windows within 24 h of a lapse, which are the hardest. A "
    "program meets them all, so `outreach predict` scores them all by default."
)
_THRESHOLD = (
    "The cohort was not fitted to this, and it turns on the threshold: ours is the share of "
    "positive windows, set without regard to the test scores."
)


class _Score(LogAnalysis):
    def __call__(self, model: OutreachModel, result: RunResult, log: Spool) -> Metrics:
        diary = diary_of_run(model, result, log)
        found = result.metrics | {"surveys_done": 1 - diary.prompts.values[IS_MISSED].mean()}
        for name, question in QUESTIONS.items():
            scores = Scores(validate(sample_of(diary, question), "boosted")).accuracy()
            found |= {f"{name}.{key}": value for key, value in scores.items()}
        return found


def compare(study: Study, options: Options) -> Reproduction:
    first, *others = load_arms(replace(options, scenario=bundled_path("curtin")))
    if others:
        raise InputError(
            "the paper has one cohort; to compare policies, try: outreach run recovery"
        )
    arm = replace(first, analysis=_Score())
    for question in QUESTIONS.values():
        require_foreseeable(arm, question)
    study.simulate([(arm, range(arm.scenario.replications))])
    ours = estimates(arm.frame())
    own = [ours[f"every {name}.within_person_auroc"]["mean"] for name in WINDOWS_MS]
    by_lead = [ours[f"{name}.auroc"]["mean"] or 0 for name in ("day", *_leads())]
    falls = all(a > b for a, b in pairwise(by_lead))
    count = len(arm.metrics)
    method = [
        "The synthetic cohort was fitted to these figures, so matching them is calibration and "
        "not replication. The studies tested no outreach: any effect of outreach on lapses is an "
        "assumption.",
        f"Means of {count} cohort{'s' * (count > 1)} of {ours['patients']['mean']:,.0f} people, "
        "from boosted trees scored on people whom they had not seen. As in the paper, negative "
        'windows within 24 h of a lapse are left out (--drop-near "24 h"), but for the rows that '
        "say every window. An auROC agrees within 0.03, sensitivity and specificity within 0.05, "
        "and the rest within a fifth.",
        f"Our auROC {'falls' if falls else 'does not fall'} with each step in lead time. It mostly "
        "tells who lapses, and not when: within a person, over every window, it is "
        + "{} for the week, {} for the day and {} for the hour.".format(
            *("undefined" if each is None else f"{each:.2f}" for each in own)
        ),
    ]
    rows = list(_rows(ours, is_changed=changes_scenario(options)))
    return Reproduction(TITLE, method, rows, decimals=3, notices=arm.scenario.notices)


def _leads() -> dict[str, int]:
    return {f"lead {days}": days for days in BY_LEAD}


def _rows(ours: Estimates, is_changed: bool) -> Iterator[Row]:
    def row(what: str, metric: str, measure: Measure, published: float, cause: str = "") -> Row:
        found = ours.get(metric, Estimate(mean=None, low=None, high=None))
        mean, low, high = (
            None if value is None else value * measure.scale
            for value in (found["mean"], found["low"], found["high"])
        )
        agrees = mean is not None and abs(mean - published) <= (measure.tolerance or published / 5)
        why = cause if cause == _EVERY_WINDOW else ""
        if not agrees and is_changed:
            why = CHANGED
        elif not agrees:
            why = cause or "Cohorts of this size vary widely; more replications will tell."
        return Row(
            what=what, published=published, ours=mean, low=low, high=high, agrees=agrees, why=why
        )

    for metric, measure in COHORT.items():
        yield row(measure.title, metric, measure, measure.published[0])
    for metric, measure in MEASURES.items():
        cause = "" if metric in ("auroc", "positive_share") else _THRESHOLD
        for name, published in zip(WINDOWS_MS, measure.published, strict=True):
            yield row(f"{measure.title}, {name}", f"{name}.{metric}", measure, published, cause)
    auroc = MEASURES["auroc"]
    for name, days in _leads().items():
        what = f"auROC, day, {days} day{'s' * (days > 1)} ahead"
        yield row(what, f"{name}.auroc", auroc, BY_LEAD[days])
    for name, published in zip(WINDOWS_MS, auroc.published, strict=True):
        what = f"auROC, {name}, every window"
        yield row(what, f"every {name}.auroc", auroc, published, _EVERY_WINDOW)


def figures(result: Reproduction) -> list[Section]:
    runs = result.view("metrics").pivot(index="replication", columns="metric", values="value")
    ours, leads = estimates(runs), {"day": 0, **_leads()}
    titles = {"auroc": "Overall", "within_person_auroc": "Within a person"}
    styles = styles_for(titles)
    chart = new_chart(Axis("Lead time", "days"), Axis("auROC", "0.5 is chance", (0.4, 1)))
    for metric, title in titles.items():
        curve = {days: ours[f"{name}.{metric}"] for name, days in leads.items()}
        add_line(chart, title, pd.DataFrame(curve, dtype=float).T, styles[metric])
    published = [MEASURES["auroc"].published[1], *BY_LEAD.values()]
    add_marks(chart, "Published", list(leads.values()), published, styles["auroc"])
    key = "Lines are means over cohorts, with 95% bands. Diamonds are the published figures."
    return [Section("Foreseeing one day, further ahead", [key, Chart("auROC by lead", chart)])]
