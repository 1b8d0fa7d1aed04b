"""Learned rules as a policy file, which a scenario loads with `{file: FILE}`."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from outreach_abm.analysis.smart_design import Group
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.expressions import parse_expression
from outreach_abm.scenario.nodes import Scalar
from outreach_abm.scenario.vocabulary import RESERVED
from outreach_abm.studies.qlearn.rules import Scores, Variable, weighted_sum
from outreach_abm.studies.qlearn.stored_trial import StoredTrial
from outreach_abm.studies.smart_data import Names, Smart, listed, run_column

_PLACE = Place("--export")
_RENAME = Place("--rename")
_RANDOMIZING = ("action", "options", "rules", "stratify", "block")


def build_policy(
    trial: Smart, scores: dict[Group, Scores], wait: Names | None, rename: Mapping[str, str]
) -> list[dict[str, Any]]:
    """The policy's controllers. From a run they are the trial's own, with rules for its lots."""
    names = _Names(trial, rename)
    if trial.data.run:
        if wait:
            raise InputError("is for a table; a run's own waits are kept", Place("--wait"))
        policy, controller = _from_run(trial, names)
    else:
        controller = {"kind": "ladder", "stages": _from_table(trial, listed(wait))}
        policy = [controller]
    groups = [trial.design]
    for number, stage in enumerate(controller["stages"]):
        rules = _stage_rules(trial, groups, scores, names)
        for key in _RANDOMIZING:
            stage.pop(key, None)
        if number and not trial.data.run:
            stage["who"] = _who(trial, groups)
        stage |= rules[0] if len(rules) == 1 and "when" not in rules[0] else {"rules": rules}
        groups = [
            later
            for group in groups
            for arm in _possible(group, scores)
            for later in group.after.get(arm, ())
        ]
    names.require_used()
    return policy


def write_policy(policy: list[dict[str, Any]], path: str | Path) -> Path:
    path, text, yaml = Path(path).expanduser(), io.StringIO(), YAML(pure=True)
    yaml.width = 1_000_000
    yaml.dump(policy, text)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(f"# Rules learned by outreach qlearn.\n{text.getvalue()}")
    except OSError as error:
        problem = "already exists" if path.exists() else f"cannot be written ({error.strerror})"
        raise InputError(f"{path} {problem}; choose another name", _PLACE) from None
    return path


class _Names:
    """What the data's arms and columns are called in a scenario."""

    def __init__(self, trial: Smart, rename: Mapping[str, str]) -> None:
        self._trial = trial
        self._given = {key.casefold(): text for key, text in rename.items()}
        self._known = [
            f"{stage}:{arm}"
            for stage, column in zip(trial.stages, trial.arms, strict=True)
            for arm in column.labels
            if arm
        ]
        self._spelled = list(rename)
        # For a run: the expression behind each column that a stage can read on entry.
        self.readable: list[dict[str, str]] | None = None

    def action(self, stage: int, arm: str) -> str:
        key = f"{self._trial.stages[stage]}:{arm}"
        if key.casefold() not in self._given and not (self.readable or arm[0].isalpha()):
            problem = f"{self._trial.stages[stage]}={arm} is not an action's name"
            raise InputError(f'{problem}; add --rename "{key}=ACTION"', _PLACE)
        return self._given.get(key.casefold(), arm)

    def variable(self, stage: int, variable: Variable) -> str:
        name, level = variable
        text = self._given.get(name.casefold())
        if text is None and self.readable:
            text = self.readable[stage].get(name.casefold())
        elif text is None and name.isidentifier() and name not in RESERVED:
            text = name
        if text is None:
            problem = f"a policy cannot read the column {name} at {self._trial.stages[stage]}"
            raise InputError(f'{problem}; add --rename "{name}=EXPRESSION"', _PLACE)
        parse_expression(text, _RENAME, {})
        text = text if text.isidentifier() else f"({text})"
        return text if level is None else f"({text} == {level!r})"

    def require_used(self) -> None:
        arms = {key.casefold() for key in self._known}
        for key in self._spelled:
            if key.casefold() not in arms and not self._trial.data.has(key):
                fix = suggest(key, self._known)
                raise InputError(f'"{key}" is neither a column nor STAGE:ARM; {fix}', _RENAME)


def _from_table(trial: Smart, waits: list[str]) -> list[dict[str, Any]]:
    gaps = len(trial.stages) - 1
    if len(waits) not in (min(gaps, 1), gaps):
        fix = 'add --wait with the time between stages, such as "8 weeks": one for all, or each'
        raise InputError(fix if gaps else "one stage has no wait; leave out --wait", _PLACE)
    for text in waits:
        values.duration(Scalar(text, Place("--wait")), Context())
    return [*({"wait": {"from_order": waits[n % len(waits)]}} for n in range(gaps)), {}]


def _from_run(trial: Smart, names: _Names) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    assert trial.data.run
    stored = StoredTrial(trial.data.run)
    numbers = range(1, len(stored.stages) + 1)
    own = [f"stage{number}" for number in numbers]
    responders = [run_column(name, "responded") for name in own[:-1]]
    if [name.lower() for name in (*trial.stages, *trial.responders)] != [*own, *responders]:
        problem = "needs the whole of the run's first trial"
        raise InputError(f"{problem}; leave out --stages and --responder", _PLACE)
    names.readable = []
    for number in numbers:
        readable = stored.recorded(number) | {name: name for name in stored.traits}
        names.readable.append({name.casefold(): str(text) for name, text in readable.items()})
    stored.controller["kind"] = "ladder"
    return stored.policy, stored.controller


def _possible(group: Group, scores: dict[Group, Scores]) -> list[str]:
    """The arms that the rules may give this history."""
    if group in scores and not scores[group].slopes:
        return [scores[group].arms[int(scores[group].base.argmax())]]
    return list(group.arms)


def _responded(trial: Smart, group: Group) -> str:
    """The condition on the latest response, or "" where there is none."""
    response = group.responses[-1] if group.stage else ""
    if response not in ("", "0", "1"):
        problem = f'{trial.responders[group.stage - 1]} is "{response}"'
        raise InputError(f"{problem}, and a policy knows only 1 for a response and 0", _PLACE)
    return {"": "", "0": "not responded", "1": "responded"}[response]


def _who(trial: Smart, groups: list[Group]) -> str | bool:
    assigned = {_responded(trial, group) for group in groups if group.is_assigned}
    if "" in assigned and not all(group.is_assigned for group in groups):
        raise InputError("needs --responder, to know who goes on to a later stage", _PLACE)
    return (assigned.pop() or True) if len(assigned) == 1 else bool(assigned)


def _stage_rules(
    trial: Smart, groups: list[Group], scores: dict[Group, Scores], names: _Names
) -> list[dict[str, str]]:
    """Rules that exclude one another, so that an ineligible patient gets no other arm."""

    def actions_before(group: Group) -> set[str]:
        return {names.action(at, arm) for at, arm in enumerate(group.earlier_arms) if arm}

    assigned = [group for group in groups if group.is_assigned]
    responses = {_responded(trial, group) for group in assigned}
    pasts = [actions_before(g) for g in groups if _responded(trial, g) in responses]
    telling = set().union(*pasts) - set.intersection(*pasts or [set()]) - {"none"}
    by_history: dict[tuple[str, ...], list[tuple[str, list[str]]]] = {}
    for group in assigned:
        past = actions_before(group)
        history = [f"{'' if a in past else 'not '}assigned({a!r})" for a in sorted(telling)]
        history += [_responded(trial, group)] if len(responses) > 1 else []
        choices = [
            (names.action(group.stage, arm), _wins(group, scores.get(group), arm, names))
            for arm in _possible(group, scores)
        ]
        if by_history.setdefault(tuple(filter(None, history)), choices) != choices:
            raise InputError(
                f"the rule for {trial.history(group)} differs from another that a policy cannot "
                "tell apart, as it knows only the actions so far and the latest response; give "
                "each stage's arms actions of their own, or tailor on less",
                _PLACE,
            )
    first, *others = by_history.values() or [[]]
    # The history goes unsaid where all who enter get the same rule.
    entering = {group.earlier_arms for group in groups if _responded(trial, group) in responses}
    is_general = len(responses) == 1 and entering == {group.earlier_arms for group in assigned}
    if is_general and all(choices == first for choices in others):
        by_history = {(): first}
    return [
        ({"when": when} if (when := " and ".join([*history, *wins])) else {}) | {"action": action}
        for history, choices in by_history.items()
        for action, wins in choices
    ] or [{"action": "none"}]


def _wins(group: Group, scores: Scores | None, arm: str, names: _Names) -> list[str]:
    """The conditions under which an arm has the highest score. The first arm takes a tie."""
    if scores is None or not scores.slopes:
        return []
    own, conditions = scores.arms.index(arm), []
    for rival in (at for at in range(len(scores.arms)) if at != own):
        first, second = sorted((own, rival))
        weights: dict[str, float] = {}
        for variable, slope in scores.slopes.items():
            text = names.variable(group.stage, variable)
            weights[text] = weights.get(text, 0) + slope[second] - slope[first]
        bar = scores.base[first] - scores.base[second]
        total, above, below = weighted_sum(weights, 10), ">", "<="
        if len(weights) == 1 and (weight := weights[text]):
            total, bar = text, bar / weight
            above, below = (">", "<=") if weight > 0 else ("<", ">=")
        conditions.append(f"{total} {above if own > rival else below} {bar:.10g}")
    return conditions
