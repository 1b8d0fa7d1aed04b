"""`rollout`: the effect that a trial measures, beside the effect when everybody gets an arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from outreach_abm.analysis.intervals import Estimate, estimate
from outreach_abm.core.arrays import Categories
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.tabular import Tabular
from outreach_abm.model import OutreachModel
from outreach_abm.scenario import schema, values
from outreach_abm.scenario.load import Source
from outreach_abm.studies.comparison import Comparison
from outreach_abm.studies.running.arms import Arm, load_arms
from outreach_abm.studies.running.jobs import Metrics
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import open_study

QUEUE_METRICS = ("orders", "wait_mean_min", "never_attempted", "backlog", "expired")
_RESPONDED = "responded"
_ANY_ARM = "(any or none)"


@dataclass(frozen=True)
class _ByArm:
    """Adds to a run's metrics how many patients each arm got, and their mean outcome."""

    controller: int
    stage: int
    actions: tuple[str, ...]
    outcome: str

    def __call__(self, model: OutreachModel, metrics: Metrics) -> Metrics:
        assigned = model.controllers[self.controller].policy.columns(())[f"stage{self.stage}"]
        if self.outcome == _RESPONDED:
            outcome: Any = 1.0 * (model.cohort.responses.count > 0)
        else:
            outcome = model.patient_columns()[self.outcome]
        counted = model.cohort.enrollment.leaves_ms > model.settings.warmup_ms
        # A stage that nobody entered has no labels.
        texts = assigned.texts() if isinstance(assigned, Categories) else np.full(len(counted), "")
        added: Metrics = {}
        # The run's own `responded` leaves out the warm-up, and so would not match the arms'.
        for action, among in {_ANY_ARM: True, **{a: texts == a for a in self.actions}}.items():
            known = outcome[among & counted & ~np.isnan(outcome)]
            added[self.metric("patients", action)] = float(len(known))
            added[self.metric(self.outcome, action)] = float(known.mean()) if len(known) else None
        return metrics | added

    def metric(self, name: str, action: str) -> str:
        return f"{name}[stage{self.stage}={action}]"


@dataclass(frozen=True)
class _Design:
    """One trial, and for each of its arms the policy that gives it to all who enter the stage."""

    by_arm: _ByArm
    trial: Arm
    rollouts: dict[str, Arm]

    @property
    def arms(self) -> list[Arm]:
        return [self.trial, *self.rollouts.values()]


@dataclass(frozen=True, repr=False)
class Rollout(Tabular):
    """Intervals are 95%, over replications, and NaN or None is undefined."""

    trials: dict[str, dict[str, Any]]  # As `--json` prints them.
    comparison: Comparison  # Every metric of the trials and of the rollouts.

    _shown = ("effects", "queues")

    def __repr__(self) -> str:
        return f"Rollout({', '.join(self.trials)}; database={self.comparison.database})"

    @property
    def effects(self) -> pd.DataFrame:
        """trial, arm, measure (trial, rollout, gap or all_patients), mean, low, high."""
        return self._tidy("effects", "arm", "measure")

    @property
    def arms(self) -> pd.DataFrame:
        """Like `effects`, for each arm's own mean outcome and number of patients."""
        return self._tidy("arms", "arm", "measure")

    @property
    def queues(self) -> pd.DataFrame:
        """trial, policy, metric, mean, low, high: waits and backlogs, in trial and rollouts."""
        return self._tidy("queues", "policy", "metric")

    def _tidy(self, part: str, outer: str, inner: str) -> pd.DataFrame:
        rows = [
            (key, name, measure, *value.values())
            for key, trial in self.trials.items()
            for name, measures in trial[part].items()
            for measure, value in measures.items()
        ]
        numbers = dict.fromkeys(("mean", "low", "high"), float)
        return pd.DataFrame(rows, columns=["trial", outer, inner, *numbers]).astype(numbers)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        shared = self.comparison.to_dict()
        kept = ("database", "study", "flags", "oracles", "notices")
        return {"trials": self.trials, **{key: shared[key] for key in kept}}


def rollout(
    scenario: Source,
    *,
    stage: int | None = None,
    outcome: str | None = None,
    against: str | None = None,
    **options: Unpack[SharedOptions],
) -> Rollout:
    """Run each trial, and then each of its arms for everybody, with the same staff and luck.

    Args:
        scenario: A path, a bundled name, or the scenario as a mapping.
        stage: The randomized stage, from 1; by default the first. Others stay as they are.
        outcome: One of the scenario's `outcomes`, or "responded" (by the end of the run). By
            default its first outcome, if it has any.
        against: The arm that effects are measured from; by default "none", or else the first.
        options: Those of `run`. Without `policies`, every policy with such a stage is a trial.
    """
    return roll_out(Options(scenario, **options), stage, outcome, against)


def roll_out(
    options: Options, stage: int | None, outcome: str | None, against: str | None
) -> Rollout:
    designs = _designs(load_arms(options), bool(options.policies), stage, outcome, against)
    arms = [arm for design in designs for arm in design.arms]
    own = {"stage": stage, "outcome": outcome, "against": against}
    with open_study("rollout", arms[0].scenario.name, options, **own) as study:
        study.simulate((arm, range(arm.scenario.replications)) for arm in arms)
        result = Rollout({each.trial.key: _summary(each) for each in designs}, Comparison(arms))
        study.finish(result.comparison, result.to_dict)
    return result


def _designs(
    arms: Sequence[Arm], chosen: bool, stage: int | None, outcome: str | None, against: str | None
) -> list[_Design]:
    which = "a stage" if stage is None else f"a stage {stage}"
    fix = f'give it kind smart, and {which} with two or more "options"'
    designs = []
    for arm in arms:
        if (found := _randomized(arm, stage)) is not None:
            designs.append(_design(arm, *found, outcome, against))
        elif chosen:
            raise InputError(f'policy "{arm.key}" is no such trial; {fix}')
    if not designs:
        raise InputError(f"no policy is such a trial; add one, and {fix}")
    return designs


def _randomized(arm: Arm, stage: int | None) -> tuple[int, int, tuple[str, ...]] | None:
    """The controller's position, the stage's number, and the actions that it draws from."""
    found = []
    for position, spec in enumerate(arm.scenario.policies[arm.policy]):
        for number, each in enumerate(spec.stages if isinstance(spec, schema.Staged) else (), 1):
            drawn = each.options or schema.Options((), ())
            actions = tuple(a for a, p in zip(drawn.actions, drawn.probabilities, strict=True) if p)
            if len(actions) > 1 and stage in (None, number):
                found.append((position, number, actions))
                break
    if len(found) > 1:
        raise InputError(f'policy "{arm.key}" holds {len(found)} trials; give each its own policy')
    return found[0] if found else None


def _design(
    arm: Arm,
    position: int,
    number: int,
    actions: tuple[str, ...],
    outcome: str | None,
    against: str | None,
) -> _Design:
    outcomes = [*arm.scenario.outcomes, _RESPONDED]
    outcome = values.known(outcome or outcomes[0], outcomes, "outcome", Place("--outcome"))
    usual = schema.NO_ACTION if schema.NO_ACTION in actions else actions[0]
    against = values.known(against or usual, actions, "arm", Place("--against"))
    by_arm = _ByArm(position, number, tuple(dict.fromkeys((against, *actions))), outcome)

    names = {action: f"{arm.policy}, all {action}" for action in by_arm.actions}
    controllers = arm.scenario.policies[arm.policy]
    policies = dict(arm.scenario.policies)
    for action, name in names.items():
        if name in policies:
            raise InputError(f'a rollout needs the name of policy "{name}"; rename it')
        policies[name] = _giving(controllers, position, number, action)
    scenario = arm.scenario.model_copy(update={"policies": policies})

    def arm_of(policy: str) -> Arm:
        return Arm(arm.variant, scenario, policy, analysis=by_arm)

    return _Design(by_arm, arm_of(arm.policy), {a: arm_of(name) for a, name in names.items()})


def _giving(
    controllers: Sequence[schema.Controller], position: int, number: int, action: str
) -> tuple[schema.Controller, ...]:
    """The same policy, in which all who enter one stage get `action`."""
    spec = controllers[position]
    assert isinstance(spec, schema.Staged)
    fixed = {"options": schema.Options((action,), (1.0,), False), "block": None, "stratify": ()}
    stages = list(spec.stages)
    stages[number - 1] = stages[number - 1].model_copy(update=fixed)
    changed = spec.model_copy(update={"stages": tuple(stages)})
    return (*controllers[:position], changed, *controllers[position + 1 :])


def _summary(design: _Design) -> dict[str, Any]:
    by_arm, trial = design.by_arm, design.trial.frame()
    rollouts = {action: arm.frame() for action, arm in design.rollouts.items()}
    against, outcome = by_arm.actions[0], by_arm.outcome

    def own(runs: pd.DataFrame, action: str, name: str = outcome) -> pd.Series[float]:
        return runs[by_arm.metric(name, action)]

    def mean(runs: pd.Series[float]) -> Estimate:
        return estimate(np.asarray(runs, np.float64))

    effects = {}
    for action in by_arm.actions[1:]:
        measured = own(trial, action) - own(trial, against)
        real = own(rollouts[action], action) - own(rollouts[against], against)
        effects[action] = {
            "trial": mean(measured),
            "rollout": mean(real),
            "gap": mean(real - measured),
            "all_patients": mean(
                own(rollouts[action], _ANY_ARM) - own(rollouts[against], _ANY_ARM)
            ),
        }
    means = pd.concat([own(trial, action) for action in by_arm.actions], axis=1)
    if means.isna().all(axis=None):
        raise InputError(
            f'under "{design.trial.key}" nobody entered stage {by_arm.stage} and had an outcome; '
            'run more days, or check its "who"'
        )
    queued = [f"{c}.{name}" for c in design.trial.scenario.channels for name in QUEUE_METRICS]
    return {
        "stage": by_arm.stage,
        "outcome": outcome,
        "against": against,
        "replications": len(trial),
        "replications_with_an_empty_arm": int(means.isna().any(axis=1).sum()),
        "effects": effects,
        "arms": {
            action: {
                "trial": mean(own(trial, action)),
                "rollout": mean(own(runs, action)),
                "trial_patients": mean(own(trial, action, "patients")),
                "rollout_patients": mean(own(runs, action, "patients")),
            }
            for action, runs in rollouts.items()
        },
        "queues": {
            arm.policy: {metric: mean(runs[metric]) for metric in queued if metric in runs}
            for arm, runs in zip(design.arms, (trial, *rollouts.values()), strict=True)
        },
    }
