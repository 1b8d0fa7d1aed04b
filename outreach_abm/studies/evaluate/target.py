"""The policy to evaluate, stated as rules: `CHOICE` or `CHOICE when CONDITION`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isfinite

import numpy as np

from outreach_abm.core.arrays import Floats, as_labels
from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.binding import column_name
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.schema import NO_ACTION
from outreach_abm.scenario.tables import quote
from outreach_abm.studies.logged_decisions import Decisions, action_key, expression_of

type Target = str | Mapping[str, float] | Sequence[str]

MOST_ACTIONS = 200
_OPTION = "--target"
_WHEN = re.compile(r"""\s+when\s+(?=(?:[^'"]|'[^']*'|"[^"]*")*$)""")
_WEIGHT = re.compile(r"([^=<>!'\"()]+)=([^=]+)")


def rules_of(target: Target) -> list[str]:
    if isinstance(target, Mapping):
        return [", ".join(f"{action}={weight}" for action, weight in target.items())]
    rules = [target] if isinstance(target, str) else list(target)
    if not rules or not all(rule.strip() for rule in rules):
        raise InputError("name an action, weights such as a=1,b=3, or a rule", Place(_OPTION))
    return rules


def columns_named(texts: Sequence[str]) -> list[str]:
    """What some rules or expressions seem to read, so that a table is passed over only once."""
    names: list[str] = []
    for part in (part for text in texts for part in _WHEN.split(text)):
        with suppress(InputError):
            names += map(column_name, expression_of(part, _OPTION).references)
    return names


class TargetPolicy:
    """Each action's chance in each row. The first rule that holds decides, or else "none"."""

    def __init__(self, rules: Sequence[str], log: Decisions) -> None:
        self._log = log
        self._logged = set(map(action_key, log.action.labels))
        self.chances: dict[str, Floats] = {}
        self.expressions: list[Expression] = []
        undecided = np.ones(len(log.action))
        for number, rule in enumerate(rules, 1):
            choice, *when = _WHEN.split(rule.strip(), maxsplit=1)
            holds = undecided
            if when:
                self.expressions.append(expression_of(when[0], _OPTION))
                holds = holds * log.before(self.expressions[-1], "number").holds(log.frame)
            elif number < len(rules):
                problem = f'{quote(rule)} leaves nobody for the next rule; add "when", or move it'
                raise InputError(problem, Place(_OPTION))
            for action, chance in self._choice(choice):
                self.chances[action] = self.chances.get(action, 0) + holds * chance
            undecided = undecided - holds
        self.chances[NO_ACTION] = self.chances.get(NO_ACTION, 0) + undecided

    def _choice(self, text: str) -> Sequence[tuple[str, Floats | float]]:
        is_name = re.fullmatch(r"[\w-]+", text) and not self._log.has(text)
        if is_name or action_key(text) in self._logged:
            return [(text, 1.0)]
        pairs = [_WEIGHT.fullmatch(part) for part in text.split(",")]
        if pairs[0]:
            with suppress(ValueError):
                weights = {pair[1].strip(): float(pair[2]) for pair in pairs if pair}
                total = sum(weights.values())
                is_whole = len(weights) == len(pairs) and min(weights.values()) >= 0
                if is_whole and isfinite(total) and total:
                    return [(action, weight / total) for action, weight in weights.items()]
            fix = "give each action once, with a weight of 0 or more, as in none=0.7,call=0.3"
            raise InputError(f"{quote(text)} cannot be read as weights; {fix}", Place(_OPTION))
        self.expressions.append(expression := expression_of(text, _OPTION))
        chosen = as_labels(self._log.before(expression, "result").column(self._log.frame))
        if len(chosen.labels) > MOST_ACTIONS:
            raise expression.error(f"there are {len(chosen.labels):,} results; give an action")
        return [(name, 1.0 * (chosen.codes == code)) for code, name in enumerate(chosen.labels)]
