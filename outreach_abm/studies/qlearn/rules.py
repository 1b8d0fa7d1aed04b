"""A fitted stage as decision rules: a score for each arm, and the same in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outreach_abm.analysis.qlearning import StageFit
from outreach_abm.analysis.smart_design import Group, split
from outreach_abm.core.arrays import Categories, Floats, Ints, as_labels
from outreach_abm.studies.qlearn.model import StageModel, level_name
from outreach_abm.studies.smart_data import Smart


class Variable(NamedTuple):
    """A tailoring column's number, or whether its text is `level`."""

    column: str
    level: str | None = None


@dataclass(frozen=True)
class Scores:
    """For one history: the arm with the highest `base + slopes . variables` is chosen."""

    arms: list[str]
    base: Floats
    slopes: dict[Variable, Floats]

    def key(self) -> tuple[object, ...]:
        return *self.arms, *self.base, *((name, *each) for name, each in self.slopes.items())


def scores_of(model: StageModel, fit: StageFit) -> dict[Group, Scores]:
    effects = model.effects(fit.coefficients)
    variables: dict[str, Variable] = {}
    for name in model.tailoring:
        column = model.column(name)
        if isinstance(column, Categories):
            variables |= {level_name(name, each): Variable(name, each) for each in column.labels}
        else:
            variables[name] = Variable(name)
    scores = {}
    for at, group in enumerate(model.groups):
        row = int((model.group_of == at).argmax())
        arms = [model.arms.index(arm) for arm in group.arms]
        base, slopes = np.zeros(len(arms)), {}
        for name, effect in effects.items():
            if name not in variables:
                base += effect[arms] * model.features[name][row]
            elif np.ptp(effect[arms]):
                slopes[variables[name]] = effect[arms]
        scores[group] = Scores(list(group.arms), base, slopes)
    return scores


def rule_rows(trial: Smart, model: StageModel, fit: StageFit) -> Iterator[dict[str, Any]]:
    """A row for each kind of patient in the data and the arm chosen for them."""
    columns = {name: model.column(name) for name in model.tailoring}
    levels = {
        name: as_labels(column)
        for name, column in columns.items()
        if isinstance(column, Categories) or len(np.unique(column)) <= 2
    }
    for history, scores, everybody in _histories(trial, model, fit):
        used = [name for name in levels if any(name == each.column for each in scores.slopes)]
        kinds: list[tuple[list[str], Ints]] = [([], everybody)]
        for name in used:
            kinds = [
                ([*words, f"{name}={level}"], same)
                for words, rows in kinds
                for level, same in split(levels[name], rows).items()
            ]
        for words, rows in kinds:
            base, slopes = scores.base.copy(), {}
            for (name, level), slope in scores.slopes.items():
                if name not in levels:
                    slopes[name] = slope
                else:
                    own = levels[name].labels[levels[name].codes[rows[0]]]
                    base += slope * (float(own) if level is None else own == level)
            chosen = [model.arms[arm] for arm in np.unique(fit.best[rows])]
            places = [scores.arms.index(arm) for arm in chosen]
            for arm, place in zip(chosen, places, strict=True):
                same = rows[fit.best[rows] == model.arms.index(arm)]
                rivals = [other for other in places if other != place]
                when = [history, *words, _region(base, slopes, place, rivals)]
                gain, low, high = fit.estimate(fit.leads[same].mean(0))
                yield {
                    "stage": model.name,
                    "when": ", ".join(filter(None, when)),
                    "choose": arm,
                    "patients": len(same),
                    "gain": gain,
                    "low": low,
                    "high": high,
                }


def _histories(trial: Smart, model: StageModel, fit: StageFit) -> list[tuple[str, Scores, Ints]]:
    """Each history with its rows, or what they all have in common if they share one rule."""
    scores = scores_of(model, fit)
    each = [
        (trial.history(group), own, (model.group_of == at).nonzero()[0])
        for at, (group, own) in enumerate(scores.items())
    ]
    if len({own.key() for own in scores.values()}) > 1:
        return each
    first, *others = (history.split(", ") for history, _, _ in each)
    common = [step for step in first if all(step in other for other in others)]
    return [(", ".join(common), each[0][1], np.arange(len(model.rows)))]


def _region(base: Floats, slopes: dict[str, Floats], arm: int, rivals: list[int]) -> str:
    """Where an arm's score beats its rivals', such as "34.2 < age < 61"."""
    if not rivals or not slopes:
        return ""
    if len(slopes) > 1:
        return " and ".join(
            weighted_sum({name: slope[arm] - slope[rival] for name, slope in slopes.items()}, 4)
            + f" > {base[rival] - base[arm]:.4g}"
            for rival in rivals
        )
    ((name, slope),) = slopes.items()
    above: list[float] = []
    below: list[float] = []
    for rival in rivals:
        if rise := slope[arm] - slope[rival]:
            (above if rise > 0 else below).append((base[rival] - base[arm]) / rise)
    if above and below:
        return f"{max(above):.4g} < {name} < {min(below):.4g}"
    return f"{name} > {max(above):.4g}" if above else f"{name} < {min(below, default=np.inf):.4g}"


def weighted_sum(weights: dict[str, float], digits: int) -> str:
    """Such as "0.2 * age - 1.5 * score"."""
    text = "".join(
        f" {'-' if weight < 0 else '+'} {abs(weight):.{digits}g} * {name}"
        for name, weight in weights.items()
    )
    return text[3:] if text.startswith(" +") else f"-{text[3:]}"
