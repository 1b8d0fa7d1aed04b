"""The terms of each stage's regression, from the user's lists and the trial's design."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from outreach_abm.analysis.smart_design import Group
from outreach_abm.core.arrays import Ints
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.studies.qlearn.stored_trial import StoredTrial
from outreach_abm.studies.smart_data import Names, Smart, listed
from outreach_abm.studies.trial_data import is_missing

type ByStage = Names | Mapping[str, Names]
# The columns of a product. Most terms have one.
type Term = tuple[str, ...]


EVERY_STAGE = ""


def by_stage(given: ByStage | None) -> dict[str, list[str]]:
    """From "a,b", ["a", "A2=b,c"] or {"A2": ["b", "c"]}."""
    if isinstance(given, Mapping):
        return {stage: listed(names) for stage, names in given.items()}
    found: dict[str, list[str]] = {}
    for text in [given] if isinstance(given, str) else given or ():
        # A column may itself be a condition, such as age >= 65.
        stage = re.match(r"([^=<>!,]+)=(?!=)", text)
        names = listed(text[stage.end() :] if stage else text)
        found.setdefault(stage[1].strip() if stage else EVERY_STAGE, []).extend(names)
    return found


@dataclass(frozen=True)
class Terms:
    covariates: list[Term]
    tailoring: list[str]
    # Whether each history gets arm effects of its own.
    by_history: bool

    @property
    def columns(self) -> list[str]:
        return _distinct([*(name for term in self.covariates for name in term), *self.tailoring])


def choose_terms(
    trial: Smart, covariates: dict[str, list[str]], tailoring: dict[str, list[str]]
) -> list[Terms]:
    """A stage without covariates of its own takes every term of the stages before it.

    A term that a later regression lacks is averaged out of the values that it hands back.
    """
    roles = {name.casefold(): name for name in (*trial.stages, *trial.responders)}

    def spelled(name: str) -> str:
        return roles.setdefault(name.strip().casefold(), name.strip())

    def of(given: dict[str, list[str]], option: str) -> dict[str, list[str]]:
        for stage in given:
            if stage and spelled(stage) not in trial.stages:
                problem = f'"{stage}" is not a stage; {suggest(stage, trial.stages)}'
                raise InputError(problem, Place(option))
        return {spelled(stage): names for stage, names in given.items()}

    def term(name: str) -> Term:
        return tuple(sorted(map(spelled, [name] if trial.data.has(name) else name.split("*"))))

    covariates, tailoring = of(covariates, "--covariates"), of(tailoring, "--tailoring")
    stored = trial.data.run and StoredTrial(trial.data.run)
    chosen: list[Terms] = []
    earlier: list[Term] = []
    for number, stage in enumerate(trial.stages):
        mains = [term(n) for key in (EVERY_STAGE, stage) for n in covariates.get(key, ())]
        tailors = [spelled(n) for key in (EVERY_STAGE, stage) for n in tailoring.get(key, ())]
        if stage not in covariates:
            mains += earlier
        elif lacking := [t for t in earlier if t not in (*mains, *zip(tailors))]:
            names = ",".join("*".join(each) for each in lacking)
            trial.notices.append(
                f"the model for {stage} leaves out {names}, which can shrink those effects at "
                "earlier stages; add them to its --covariates"
            )
        terms = Terms(_distinct(mains), _distinct(tailors), stage not in tailoring)
        unknown_yet = [trial.outcome_name, *trial.stages[number:], *trial.responders[number:]]
        unknown_yet += stored.still_to_come(stage) if stored else ()
        for name in terms.columns:
            if name.casefold() in map(str.casefold, unknown_yet):
                raise InputError(
                    f"{name} is not known when {stage} is chosen; leave it out, or give it only to "
                    "later stages, as STAGE=COLUMN"
                )
        chosen.append(terms)
        own = [name for name in terms.tailoring if name not in history_names(trial, number)]
        crossed = [tuple(sorted((stage, name))) for name in own]
        earlier = _distinct([*earlier, *terms.covariates, *zip(own), *crossed])
    return chosen


def history_names(trial: Smart, stage: int) -> list[str]:
    return [name for name in (*trial.stages[:stage], *trial.responders[:stage]) if name]


def exclude_incomplete(trial: Smart, chosen: Sequence[Terms]) -> None:
    """A column is needed only of those who were randomized in a stage that uses it."""
    for stage, terms in enumerate(chosen):
        for name in terms.columns:
            if name not in history_names(trial, stage):
                groups = [group for group in trial.design.at(stage) if group.is_randomized]
                missing = is_missing(trial.data.column(name))
                trial.exclude(missing & trial.mask(rows_of(groups)), f"no {name}")


def rows_of(groups: Sequence[Group]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(group.rows for group in groups)])


def _distinct[T](items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
