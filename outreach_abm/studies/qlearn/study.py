"""`qlearn`: which arm to give whom at each stage, learned from a SMART."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.analysis.qlearning import fit_q
from outreach_abm.core.errors import InputError
from outreach_abm.studies.frames import records
from outreach_abm.studies.qlearn.export import build_policy, write_policy
from outreach_abm.studies.qlearn.model import StageModel
from outreach_abm.studies.qlearn.rules import rule_rows, scores_of
from outreach_abm.studies.qlearn.terms import ByStage, by_stage, choose_terms, exclude_incomplete
from outreach_abm.studies.smart_data import Names, Smart, SmartResult
from outreach_abm.studies.trial_data import Data, RunOptions


@dataclass(frozen=True, kw_only=True)
class LearnedRules(SmartResult):
    """`value` is the mean outcome if everybody follows the rules.

    A rule's `gain` is over the next best arm, and is positive whether or not lower is better.
    `choices` has the arm for each row of the data, counted from 0, and each stage that it was
    randomized in.
    """

    rules: pd.DataFrame
    coefficients: pd.DataFrame
    stages: pd.DataFrame
    choices: pd.DataFrame
    value: Estimate
    trial_mean: float
    exported: Path | None

    _shown = ("rules",)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "value": self.value,
            "trial_mean": self.trial_mean,
            "rules": records(self.rules),
            "stages": records(self.stages),
            "coefficients": records(self.coefficients),
            "exported": self.exported and str(self.exported),
        }


def qlearn(
    data: Data,
    *,
    outcome: str,
    stages: Names | None = None,
    responder: Names | None = None,
    covariates: ByStage | None = None,
    tailoring: ByStage | None = None,
    minimize: bool = False,
    id: str | None = None,
    export: str | Path | None = None,
    wait: Names | None = None,
    rename: Mapping[str, str] | None = None,
    **run: Unpack[RunOptions],
) -> LearnedRules:
    """Learn decision rules by Q-learning. Bad input raises InputError.

    Args:
        data, outcome, stages, responder, minimize, id: As for `regimes`.
        covariates: Columns that predict the outcome, or products such as "A1*age": a list for
            every stage, or `{stage: list}`.
        tailoring: Columns that the choice may depend on, in the same forms.
        export: A new file to save the rules in, as a policy.
        wait: For a table's export, the time between stages: one for all, or one for each.
        rename: For the export, `{"A1:1": ACTION}` for arms and `{COLUMN: EXPRESSION}`.
        study, variant, policy, replication: Which run of a database to read.
    """
    if export is None and (wait or rename):
        raise InputError(f"--{'wait' if wait else 'rename'} shapes the policy file; add --export")
    given = by_stage(covariates), by_stage(tailoring)
    names = [name for each in given for listed in each.values() for name in listed]
    trial = Smart(data, outcome, stages, responder, id, names, **run)
    terms = choose_terms(trial, *given)
    exclude_incomplete(trial, terms)
    trial.check()
    models = []
    for number, name in enumerate(trial.stages):
        if any(group.is_randomized for group in trial.design.at(number)):
            models.append(StageModel(trial, number, terms[number]))
        elif number:
            trial.notices.append(f"nobody was randomized in {name}, so it has no rule")
    sign = -1 if minimize else 1
    fit = fit_q([model.stage for model in models], sign * trial.outcome)
    fitted = list(zip(models, fit.stages, strict=True))

    def in_own_units(estimate: tuple[float, float, float]) -> tuple[float, float, float]:
        mean, low, high = estimate
        return (-mean, -high, -low) if minimize else estimate

    exported = None
    if export is not None:
        scores = {group: own for pair in fitted for group, own in scores_of(*pair).items()}
        exported = write_policy(build_policy(trial, scores, wait, rename or {}), export)
    mean, low, high = in_own_units(fit.value)
    if np.isin(trial.outcome, (0, 1)).all() and not 0 <= mean <= 1:
        trial.notices.append(f"the linear model puts mean {outcome} outside 0 to 1; it fits poorly")
    return LearnedRules(
        **trial.summary(minimize),
        rules=pd.DataFrame([row for pair in fitted for row in rule_rows(trial, *pair)]),
        coefficients=pd.DataFrame(
            [
                (model.name, term, *in_own_units(each.estimate(unit)))
                for model, each in fitted
                for term, unit in zip(model.terms, np.eye(len(model.terms)), strict=True)
            ],
            columns=["stage", "term", "estimate", "low", "high"],
        ),
        stages=pd.DataFrame(
            [(model.name, len(model.rows), each.near_tie.mean()) for model, each in fitted],
            columns=["stage", "patients", "near_tie_share"],
        ),
        choices=pd.DataFrame(
            {
                model.name: pd.Series(np.array(model.arms)[each.best], trial.data.kept[model.rows])
                for model, each in fitted
            },
            index=trial.data.kept,
        ),
        value=Estimate(mean=mean, low=low, high=high),
        trial_mean=float(trial.outcome.mean()),
        exported=exported,
    )
