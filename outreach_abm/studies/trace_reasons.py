"""Why an order was placed, from its `source` and the scenario as it was written."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from outreach_abm.scenario.schema.policies import KINDS

_CHOSE = {
    "random": "drew it by lot",
    "tailored": "chose it by the barriers that the patient reported",
    "index": "ranked it by its gain",
}
_UPON = {
    "reached": "reached the patient",
    "responded": "got a response",
    "unanswered": "went unanswered",
    "exhausted": "used its last attempt",
    "expired": "expired",
}


def follow_ups(scenario: dict[str, Any]) -> dict[str, str]:
    """The reason for each source that is an action's `then`."""
    return {
        f"{action} {upon}": f"a follow-up, after {action} {words}"
        for action in scenario.get("actions") or ()
        for upon, words in _UPON.items()
    }


def reasons(scenario: dict[str, Any], policy: str) -> dict[str, str]:
    """The reason for each source that is a scheduled order, or a controller of the policy."""
    found = {
        f"scheduled {number}": f"scheduled order {number}{_condition('for', order.get('who'))}"
        for number, order in enumerate(_listed(scenario.get("scheduled")), 1)
    }
    controllers = _listed(scenario["policies"].get(policy))
    if any("kind" not in each for each in controllers):  # They are in a file of their own.
        return found
    made: Counter[type] = Counter()
    for spec in controllers:
        kind = spec["kind"]
        made[KINDS[kind]] += 1
        ordinal = made[KINDS[kind]]
        name = str(spec.get("name") or (kind if ordinal == 1 else f"{kind} {ordinal}"))
        who = _condition("among", spec.get("who"))
        found |= {source: reason + who for source, reason in _of_controller(name, spec)}
    return found


def _of_controller(name: str, spec: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield name, f'"{name}" {_CHOSE.get(spec["kind"], "chose it")}'
    yield f"{name} overdue", f'"{name}" had not reached them in {spec.get("longest_gap")}'
    for number, rule in enumerate(_listed(spec.get("rules")), 1):
        when = "" if rule.get("when") is None else f", since {rule['when']}"
        yield f"{name} rule {number}", f'rule {number} of "{name}"{when}'
    for number, stage in enumerate(_listed(spec.get("stages")), 1):
        who = stage.get("who")
        who = "not responded" if who is None and number > 1 else who
        yield f"{name} stage {number}", f'stage {number} of "{name}"{_condition("for", who)}'


def _condition(word: str, who: object) -> str:
    return "" if who in (None, True) else f", {word} patients with: {who}"


def _listed(written: Any) -> list[dict[str, Any]]:
    """A single value stands for a list of one."""
    return written if isinstance(written, list) else [written] if written else []
