"""Finding the trial in a scenario, and what can be tested at each of its stages."""

from collections.abc import Sequence
from dataclasses import dataclass

from outreach_abm.analysis.moderation import MAIN
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.policies.trial_record import TrialRecord
from outreach_abm.scenario.schema import Scenario, Stage, Staged
from outreach_abm.studies.power.trial import RESPONDED, StagePlan, TrialAnalysis
from outreach_abm.studies.running.arms import Arm, require_variant

_ADD_ONE = "give a `smart` policy a stage with `options`"


@dataclass(frozen=True)
class Question:
    """What to analyze in each trial, by the names of the `patients` view."""

    outcome: str | None = None
    moderators: tuple[str, ...] = ()
    controls: tuple[str, ...] = ()
    gee: bool = False


def choose_design(arms: Sequence[Arm], variant: str | None, is_named: bool) -> tuple[Arm, str]:
    """The first policy that randomizes in stages, with a notice if there were others."""
    require_variant(arms, variant)
    arms = [arm for arm in arms if variant in (None, arm.variant)]
    if is_named and len({arm.policy for arm in arms}) > 1:
        raise InputError("a power study is of one design; name one policy", Place("--policy"))
    trials = [arm for arm in arms if any(map(_randomizes, arm.scenario.policies[arm.policy]))]
    if not trials:
        names = ", ".join(dict.fromkeys(arm.policy for arm in arms))
        raise InputError(f"nothing is randomized in stages under {names}; {_ADD_ONE}")
    if len(trials) == 1:
        return trials[0], ""
    others = ", ".join(arm.key for arm in trials[1:])
    return trials[0], f"This is {trials[0].key}. For {others}, give --policy or --variant."


def plan_analysis(arm: Arm, question: Question) -> tuple[Arm, TrialAnalysis]:
    """The arm, recording what the analysis needs, and the analysis of each of its trials."""
    scenario, controllers = arm.scenario, arm.scenario.policies[arm.policy]
    trial, *later = (each for each in controllers if isinstance(each, Staged))
    for other in filter(_randomizes, later):
        fix = "list the trial first, and keep its randomizations in that one controller"
        raise InputError(f"only the first staged controller is analyzed; {fix}", other.place)
    _check(question, scenario, trial)
    stages = tuple(_recording(stage, n) for n, stage in enumerate(trial.stages, 1))
    plans = []
    for number, (stage, known) in enumerate(zip(stages, _known(scenario, trial), strict=True), 1):
        if any(lotteries := _lotteries(stage)):
            conditions, strata = (
                tuple(name for name in stage.record if name.startswith(_label(number, kind)))
                for kind in ("rule", "stratum")
            )
            moderators = tuple(name for name in question.moderators if name in known)
            plans.append(StagePlan(number, lotteries, conditions, strata, moderators))
    recording = trial.model_copy(update={"stages": stages})
    policy = tuple(recording if each is trial else each for each in controllers)
    scenario = scenario.model_copy(update={"policies": scenario.policies | {arm.policy: policy}})
    analysis = TrialAnalysis(tuple(plans), question.outcome, question.controls, question.gee)
    return Arm(arm.variant, scenario, arm.policy), analysis


def _randomizes(controller: object) -> bool:
    return isinstance(controller, Staged) and any(any(_lotteries(s)) for s in controller.stages)


def _lotteries(stage: Stage) -> tuple[tuple[str, ...], ...]:
    lotteries = []
    for options in [stage.options] if stage.options else [rule.options for rule in stage.rules]:
        chances = zip(options.actions, options.probabilities, strict=True)
        possible = tuple(action for action, chance in chances if chance)
        lotteries.append(possible if len(possible) > 1 else ())
    return tuple(lotteries)


def _label(stage: int, kind: str) -> str:
    return f"stage {stage} {kind} "


def _recording(stage: Stage, number: int) -> Stage:
    """With strata, or several rules that draw, an action does not say who it was drawn against."""
    has_several = sum(map(bool, _lotteries(stage))) > 1
    kinds = {"rule": [rule.when for rule in stage.rules if has_several], "stratum": stage.stratify}
    record = dict(stage.record)
    for kind, expressions in kinds.items():
        for position, each in enumerate(expressions, 1):
            if each.draws:
                raise each.error("a draw here hides who was compared with whom; make it a trait")
            record[f"{_label(number, kind)}{position}"] = each
    return stage.model_copy(update={"record": record})


def _traits(scenario: Scenario) -> list[str]:
    return list(scenario.population.traits) if scenario.population else []


def _known(scenario: Scenario, trial: Staged) -> list[list[str]]:
    """For each stage, the columns that are settled before its draw."""
    taken = ["patient", *_traits(scenario), *scenario.outcomes]
    names = list(TrialRecord(trial.stages, [], 0).columns(taken))
    starts = [names.index(f"stage{number}") for number in range(1, len(trial.stages) + 1)]
    known = []
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True), 1):
        own = (f"stage{number}", f"probability{number}", f"responded{number}")
        settled = [*names[:start], *(name for name in names[start:end] if name not in own)]
        known.append([*_traits(scenario), *settled])
    return known


def _check(question: Question, scenario: Scenario, trial: Staged) -> None:
    known = _known(scenario, trial)
    drawn = [number for number, stage in enumerate(trial.stages) if any(_lotteries(stage))]
    outcomes = [*scenario.outcomes, RESPONDED]
    for option, names, valid, what in (
        ("--moderators", question.moderators, known[drawn[-1]], "a trait or a stage's `record`"),
        ("--controls", question.controls, known[drawn[0]], "a trait or a first `record`"),
        ("--outcome", [question.outcome] * bool(question.outcome), outcomes, "among `outcomes`"),
    ):
        for name in names:
            if name not in valid:
                fix = suggest(str(name), valid)
                raise InputError(f'"{name}" is not {what}; {fix}', Place(option))
    if MAIN in question.moderators:
        raise InputError(f'"{MAIN}" names the main effect; rename it', Place("--moderators"))
    if question.gee and question.outcome:
        raise InputError(
            "GEE is for the responses to several stages, and --outcome is measured once; "
            "leave out one of the two"
        )
