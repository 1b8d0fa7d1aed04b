"""The first rule that holds decides."""

from collections.abc import Sequence

import numpy as np

from outreach_abm.policies.base import NONE, Choices, Lottery, Observer, Order, Policy
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame


class RuleList:
    def __init__(self, rules: Sequence[schema.Rule], observer: Observer, purpose: str) -> None:
        self._observer = observer
        self.actions = [action for rule in rules for action in rule.options.actions]
        self._rules = [
            (
                observer.bind(rule.when, f"{purpose}/{number}/when"),
                Lottery(rule.options, observer, f"{purpose}/{number}"),
                rule.priority and observer.bind(rule.priority, f"{purpose}/{number}/priority"),
            )
            for number, rule in enumerate(rules)
        ]

    def choose(self, frame: Frame) -> Choices:
        """A choice for everybody, with the rule's position as its reason; "none" if none holds."""
        count = len(frame.rows)
        choices = Choices(
            frame.rows,
            np.full(count, NONE),
            np.full(count, np.nan),
            np.full(count, np.nan),
            np.zeros(count, np.int64),
        )
        undecided = np.ones(count, np.bool_)
        for number, (when, lottery, priority) in enumerate(self._rules):
            # A draw in a later rule must be valid only for those who get that far.
            holds = when.holds(frame.counting(undecided)) & undecided
            positions, matched = holds.nonzero()[0], frame.only(holds)
            actions, probability = lottery.draw(matched)
            eligible = self._observer.board.is_eligible(actions, matched)
            positions = positions[eligible]
            undecided[positions] = False
            choices.actions[positions] = actions[eligible]
            choices.probability[positions] = probability[eligible]
            choices.reason[positions] = number
            if priority:
                choices.priority[positions] = priority.finite(matched.only(eligible))
        return choices


class Rules(Policy):
    def __init__(self, spec: schema.Rules, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._rules = RuleList(spec.rules, observer, "rules")
        self.actions = self._rules.actions
        self.reasons = [f"rule {number + 1}" for number in range(len(spec.rules))]

    def decide(self, frame: Frame, order: Order) -> None:
        order(self._rules.choose(frame))
