"""Comparing the regimes of one simulated trial, as `outreach regimes` would.

It adds these to the run's metrics: `regime.N` for each mean, `regimes.picked` for the number of the
one that looks best, and `p.regimes.MvN` and `null.regimes.MvN` for each pair.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import isnan
from typing import NamedTuple

import numpy as np

from outreach_abm.analysis.moderation import centered_terms
from outreach_abm.analysis.regimes import Regime, RegimeMeans, count_regimes, regime_means
from outreach_abm.analysis.smart_design import Group, find_design
from outreach_abm.core.arrays import Categories, Column, Floats, Ints
from outreach_abm.core.errors import InputError, Place
from outreach_abm.model import OutreachModel
from outreach_abm.policies.chances import TIE
from outreach_abm.studies.power.trial import (
    RESPONDED,
    StagePlan,
    TrialAnalysis,
    assignments,
    complete,
    formula_metrics,
    numbers,
    rule_of,
    trial_table,
)
from outreach_abm.studies.running.jobs import Metrics

REGIMES, BEST = "regimes", "regimes.best"
MOST_REGIMES = 32
_RESPONSES = ("no response", "response")
_PLACE = Place("--regimes")

# The arm for each history: the earlier arms, and what was seen after each.
type Choices = dict[tuple[tuple[str, ...], tuple[str, ...]], str]


class Paths(NamedTuple):
    """Those whom the first randomization took. Each has a row for each stage that randomizes."""

    arms: Ints
    seen: Ints  # Before the stage: twice the rule's position, plus 1 for a response.
    chances: Floats


def paths_of(stages: Sequence[StagePlan], columns: Mapping[str, Column]) -> Paths:
    """For every patient. An arm is 0 unless chance chose it."""
    arms, seen, chances = [], [], []
    for stage in stages:
        assigned, drawn = assignments(stage, columns)
        names = _arm_names(stage)
        codes = np.array([names.index(each) if each in names else 0 for each in assigned.labels])
        arms.append(codes[assigned.codes] * drawn)
        chances.append(np.where(drawn, numbers(columns[f"probability{stage.number}"]), 1))
        rule, before = rule_of(stage, columns), np.zeros(len(drawn), np.int64)
        if stage.number > 1:
            before += numbers(columns[f"responded{stage.number - 1}"]) == 1
        seen.append(before if rule is None else before + 2 * rule * drawn)
    return Paths(np.array(arms), np.array(seen), np.array(chances))


def embedded_regimes(stages: Sequence[StagePlan], pilots: Sequence[Paths]) -> tuple[Choices, ...]:
    """The regimes that these trials hold between them."""
    paths = Paths(*map(np.hstack, zip(*pilots, strict=True)))
    paths = _only(paths, paths.arms[0].nonzero()[0])
    if not (count := paths.arms.shape[1]):
        raise InputError("no patient was randomized; check the first stage's `who`", _PLACE)
    design = _design(stages, paths)
    for group in design.walk():
        chances = [paths.chances[group.stage, rows] for rows in group.arms.values()]
        if max(map(np.ptp, chances)) > TIE or sum(each[0] for each in chances) > 1 + TIE:
            raise InputError(
                f"at {stages[group.stage].name}, patients with one history have different options "
                "or chances, so no regime applies to all; study each kind of patient alone",
                _PLACE,
            )
    if (regimes := count_regimes(design)) > MOST_REGIMES:
        problem = f"this design holds {regimes:,} regimes, and the limit is {MOST_REGIMES}"
        raise InputError(f"{problem}; give it fewer stages or options", _PLACE)
    return tuple(map(_choices, regime_means(design, np.zeros(count)).regimes))


def regime_label(choices: Choices) -> str:
    """Such as "text; call if no response"."""
    steps = []
    for depth in sorted({len(earlier) for earlier, _ in choices}):
        here = {seen: arm for (earlier, seen), arm in choices.items() if len(earlier) == depth}
        for seen, arm in here.items():
            when = ", then ".join(seen if len(here) > 1 else seen[-1:])
            steps.append(f"{arm} if {when}" if when else arm)
    return "; ".join(steps)


@dataclass(frozen=True)
class RegimeAnalysis:
    trial: TrialAnalysis
    regimes: tuple[Choices, ...]
    minimize: bool = False

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        pairs = combinations(range(len(self.regimes)), 2)
        return {f"{REGIMES}.{one + 1}v{other + 1}": (one, other) for one, other in pairs}

    def __call__(self, model: OutreachModel, metrics: Metrics) -> Metrics:
        return self.trial(model, metrics) | self.of(trial_table(model), model.rng)

    def of(self, columns: Mapping[str, Column], rng: np.random.Generator) -> Metrics:
        trial = self.trial
        paths, outcome = paths_of(trial.stages, columns), columns[trial.outcome or RESPONDED]
        drawn = paths.arms[0] > 0
        rows = (drawn & complete(numbers(outcome), columns, trial.controls)).nonzero()[0]
        paths, outcome = _only(paths, rows), numbers(outcome)[rows]
        found: Metrics = {f"{REGIMES}.patients": float(len(rows))}
        if missing := np.count_nonzero(drawn) - len(rows):
            found[f"{REGIMES}.missing"] = float(missing)
        if len(rows) < 2 or np.ptp(outcome) == 0:
            return found | {f"{REGIMES}.failed": 1.0}

        baseline = [centered_terms(columns[name][rows]) for name in trial.controls]
        adjusted = _adjusted(outcome, baseline)
        design = _design(trial.stages, paths)
        fit = regime_means(design, adjusted)
        places = self._places(fit)
        found |= {f"regime.{n + 1}": float(fit.means[place]) for n, place in places.items()}
        if places:
            # Ties, which a 0/1 outcome often has, go by lot.
            order = rng.permutation(list(places)).tolist()
            means = (-1 if self.minimize else 1) * fit.means[[places[each] for each in order]]
            top = means >= means.max() - TIE * np.ptp(outcome)
            found[f"{REGIMES}.picked"] = order[top.argmax()] + 1.0
        found |= self._p_values("p", fit, places)
        found |= self._p_values("null", regime_means(design, rng.permutation(adjusted)), places)
        pair = self.pairs.get(trial.formula_for or "")
        if pair and set(pair) <= set(places):
            one, other = (_weights(fit.regimes[places[each]], paths) for each in pair)
            if not (one * other).any():
                found |= formula_metrics(outcome, one, other, baseline, len(drawn))
        return found

    def _places(self, fit: RegimeMeans) -> dict[int, int]:
        """Where each regime is among this trial's. A history that nobody had does not matter."""
        found, places = list(map(_choices, fit.regimes)), {}
        for number, regime in enumerate(self.regimes):
            for place, choices in enumerate(found):
                if all(regime.get(history, arm) == arm for history, arm in choices.items()):
                    places[number] = place
                    break
        return places

    def _p_values(self, kind: str, fit: RegimeMeans, places: Mapping[int, int]) -> Metrics:
        against = {number: fit.against(place).p.tolist() for number, place in places.items()}
        return {
            f"{kind}.{test}": p
            for test, (one, other) in self.pairs.items()
            if one in places and other in places and not isnan(p := against[one][places[other]])
        }


def _arm_names(stage: StagePlan) -> tuple[str, ...]:
    return "", *dict.fromkeys(option for options in stage.lotteries for option in options)


def _only(paths: Paths, rows: Ints) -> Paths:
    return Paths(paths.arms[:, rows], paths.seen[:, rows], paths.chances[:, rows])


def _design(stages: Sequence[StagePlan], paths: Paths) -> Group:
    def histories(stage: StagePlan) -> tuple[str, ...]:
        rules = [f" and rule {n}" for n in range(1, len(stage.conditions) + 2)]
        return tuple(
            seen + rule for rule in (rules if stage.conditions else [""]) for seen in _RESPONSES
        )

    return find_design(
        list(map(Categories, paths.arms, map(_arm_names, stages), strict=True)),
        list(map(Categories, paths.seen[1:], map(histories, stages[1:]), strict=True)),
    )


def _choices(regime: Regime) -> Choices:
    return {(group.earlier_arms, group.responses): arm for group, arm in regime if arm}


def _adjusted(outcome: Floats, baseline: Sequence[Floats]) -> Floats:
    """Less what the centered baseline terms predict, which no later randomization can affect."""
    if not baseline:
        return outcome
    terms = np.concatenate(baseline).T
    adjusted: Floats = outcome - terms @ np.linalg.lstsq(terms, outcome)[0]
    return adjusted


def _weights(regime: Regime, paths: Paths) -> Floats:
    """The inverse of each path's chance, or 0 where it departs from the regime."""
    weights: Floats = 1 / paths.chances.prod(axis=0)
    for group, arm in regime:
        weights[np.setdiff1d(group.rows, group.arms[arm], assume_unique=True)] = 0
    return weights
