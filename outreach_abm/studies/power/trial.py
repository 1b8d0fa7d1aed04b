"""Analyzing one simulated trial, in the process that ran it.

The result is the run's metrics: `p.TEST` for each test that could be made, `null.TEST` for the
same with the arms shuffled, `STAGE.patients` analyzed, and, only where they are not 0,
`STAGE.missing`, `STAGE.separated` and `STAGE.failed`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from outreach_abm.analysis.moderation import (
    MAIN,
    Randomized,
    Regression,
    centered_terms,
    fit_together,
    regression,
)
from outreach_abm.analysis.rejections import formula_inputs
from outreach_abm.analysis.wald import Fit
from outreach_abm.core.arrays import Categories, Column, Flags, Floats, Ints
from outreach_abm.core.errors import InputError, Place
from outreach_abm.model import OutreachModel
from outreach_abm.policies.chances import TIE
from outreach_abm.studies.running.jobs import Metrics

MOST_CATEGORIES = 50
RESPONDED = "responded"
KEPT_METRICS = ("patients", "responded", "cost")


@dataclass(frozen=True)
class StagePlan:
    """A stage that randomizes.

    `lotteries` holds each rule's options, or () if it draws nothing. Where several rules draw,
    `conditions` names the column of each rule's `when`. `strata` names those of `stratify`.
    """

    number: int
    lotteries: tuple[tuple[str, ...], ...]
    conditions: tuple[str, ...]
    strata: tuple[str, ...]
    moderators: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"stage{self.number}"

    @property
    def option_sets(self) -> list[frozenset[str]]:
        return list(dict.fromkeys(frozenset(options) for options in self.lotteries if options))


@dataclass(frozen=True)
class TrialAnalysis:
    stages: tuple[StagePlan, ...]
    outcome: str | None = None  # None is response before the next stage.
    controls: tuple[str, ...] = ()
    gee: bool = False
    formula_for: str | None = None  # The test whose `formula.INPUT` metrics are kept.
    shuffles: bool = True
    by_term: bool = False  # Also keep `least.TEST`: the least p-value of its single coefficients.

    @property
    def tests(self) -> list[str]:
        return [
            f"{stage.name}.{term}" for stage in self.stages for term in (MAIN, *stage.moderators)
        ]

    def __call__(self, model: OutreachModel, metrics: Metrics) -> Metrics:
        kept = {name: metrics.get(name) for name in KEPT_METRICS}
        return kept | self.of(trial_table(model), model.rng)

    def of(self, columns: Mapping[str, Column], rng: np.random.Generator) -> Metrics:
        """The metrics of one trial's table."""
        found: Metrics = {}
        regressions, shuffled = [], []
        for stage in self.stages:
            groups, missing = self._groups(stage, columns)
            regressions.append(regression(groups))
            if self.shuffles:
                shuffled.append(regression([group.shuffled(rng) for group in groups]))
            found[f"{stage.name}.patients"] = float(len(regressions[-1].outcome))
            if missing:
                found[f"{stage.name}.missing"] = float(missing)
            if self.formula_for == f"{stage.name}.{MAIN}" and len(groups) == 1:
                found |= _main_effect_inputs(groups[0], len(columns["patient"]))
        for stage, each, fit in zip(self.stages, regressions, self._fits(regressions), strict=True):
            found |= self._tested(stage.name, each, fit)
        for stage, each, fit in zip(self.stages, shuffled, self._fits(shuffled), strict=False):
            for name in each.tested:
                found[f"null.{stage.name}.{name}"] = each.p_value(fit, name) if fit else None
        return found

    def _fits(self, regressions: Sequence[Regression]) -> list[Fit | None]:
        return fit_together(regressions) if self.gee else [each.fit() for each in regressions]

    def _tested(self, stage: str, model: Regression, fit: Fit | None) -> Metrics:
        if fit is None:
            return {f"{stage}.failed": 1.0}
        found: Metrics = {f"{stage}.separated": 1.0} if fit.separated else {}
        for name, terms in model.tested.items():
            found[f"p.{stage}.{name}"] = model.p_value(fit, name)
            if self.by_term and len(terms) > 1:
                singles = [fit.p_value(term) for term in terms[:, None]]
                found[f"least.{stage}.{name}"] = min(1.0 if p is None else p for p in singles)
        return found

    def _groups(
        self, stage: StagePlan, columns: Mapping[str, Column]
    ) -> tuple[list[Randomized], int]:
        """Those randomized among each set of options, and how many lack a value."""
        assigned, drawn = assignments(stage, columns)
        if self.outcome is None and stage.number > 1:
            # They have responded already, whichever arm they get.
            drawn &= numbers(columns[f"responded{stage.number - 1}"]) != 1
        outcome = numbers(columns[self.outcome or f"responded{stage.number}"])
        known = complete(outcome, columns, (*stage.moderators, *self.controls))
        rule = rule_of(stage, columns)
        groups, missing = [], 0
        for options in stage.option_sets:
            among = drawn & np.array([each in options for each in assigned.labels])[assigned.codes]
            if rule is not None:
                among &= np.array([set(each) == options for each in (*stage.lotteries, ())])[rule]
            rows = (among & known).nonzero()[0]
            missing += int(np.count_nonzero(among)) - len(rows)
            controls = [columns[name][rows] for name in self.controls]
            strata = [columns[name][rows] for name in stage.strata]
            if rule is not None:  # Rules may give the same options different chances.
                strata.append(Categories(rule[rows], ()))
                controls.append(strata[-1])
            moderators = {name: columns[name][rows] for name in stage.moderators}
            groups.append(
                Randomized(rows, assigned.codes[rows], outcome[rows], moderators, controls, strata)
            )
        return groups, missing


def trial_table(model: OutreachModel) -> dict[str, Column]:
    """The `patients` view, and whether each had responded by the run's end.

    Dropouts count: leaving out only those who had not responded would inflate every mean.
    """
    responded = (model.cohort.responses.count > 0).astype(np.float64)
    return {RESPONDED: responded, **model.patient_columns()}


def assignments(stage: StagePlan, columns: Mapping[str, Column]) -> tuple[Categories, Flags]:
    """Each patient's action at this stage, and whether chance chose it."""
    assigned = columns[stage.name]
    if not isinstance(assigned, Categories):  # Nobody came this far.
        assigned = Categories(np.zeros(len(assigned), np.int64), ("",))
    return assigned, numbers(columns[f"probability{stage.number}"]) < 1 - TIE


def numbers(column: Column) -> Floats:
    assert not isinstance(column, Categories)
    return column


def complete(outcome: Floats, columns: Mapping[str, Column], names: Sequence[str]) -> Flags:
    """Who has the outcome and each of these columns."""
    known: Flags = np.isfinite(outcome)
    for name in names:
        column = columns[name]
        if not isinstance(column, Categories):
            known &= np.isfinite(column)
            continue
        if len(column.labels) > MOST_CATEGORIES and len(np.unique(column.codes)) > MOST_CATEGORIES:
            raise InputError(
                f"has over {MOST_CATEGORIES} categories; group them in a trait of their own",
                Place(key=name),
            )
        if "" in column.labels:
            known &= column.codes != column.labels.index("")
    return known


def rule_of(stage: StagePlan, columns: Mapping[str, Column]) -> Ints | None:
    """The first rule that held for each patient, or one past the last."""
    if not stage.conditions:
        return None
    held = [np.nan_to_num(numbers(columns[name])) != 0 for name in stage.conditions]
    rule: Ints = np.argmax([*held, np.ones_like(held[0])], axis=0)
    return rule


def _main_effect_inputs(group: Randomized, enrolled: int) -> Metrics:
    if len(arms := np.unique(group.arms)) != 2:
        return {}
    baseline = [centered_terms(each) for each in (*group.controls, *group.moderators.values())]
    one, other = (group.arms == arms[:, None]).astype(np.float64)
    return formula_metrics(group.outcome, one, other, baseline, enrolled)


def formula_metrics(
    outcome: Floats, one: Floats, other: Floats, baseline: Sequence[Floats], enrolled: int
) -> Metrics:
    """The formula's inputs, from those analyzed, with `weights` scaled up to all who enrolled."""
    controls = np.concatenate([np.empty((0, len(outcome))), *baseline])
    if inputs := formula_inputs(outcome, one, other, controls):
        inputs["weights"] *= enrolled / len(outcome)
    return {f"formula.{name}": value for name, value in inputs.items()}
