"""The first rule that holds decides."""

from collections.abc import Sequence

import numpy as np

from outreach_abm.core.arrays import Flags
from outreach_abm.policies.base import NONE, Choices, Lottery, Observer, Order, Policy
from outreach_abm.policies.chances import TIE
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame


class RuleList:
    def __init__(self, rules: Sequence[schema.Rule], observer: Observer, purpose: str) -> None:
        self._observer = observer
        self._rules = [
            (
                observer.bind(rule.when, f"{purpose}/{number}/when"),
                Lottery(rule.options, observer, f"{purpose}/{number}"),
                rule.priority and observer.bind(rule.priority, f"{purpose}/{number}/priority"),
            )
            for number, rule in enumerate(rules)
        ]
        channels = observer.scenario.channels.values()
        self._has_ineligible = any(channel.eligible.constant != 1 for channel in channels)
        self._can_fall_by_chance = self._has_ineligible and any(
            lottery.is_randomized for _, lottery, _ in self._rules
        )
        self.actions = [
            action
            for when, lottery, _ in self._rules
            if when.expression.constant != 0
            for action in lottery.actions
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
        undecided, conditions = np.ones(count, np.bool_), []
        for number, (when, lottery, priority) in enumerate(self._rules):
            # A draw in a later rule must be valid only for those who get that far.
            counted = frame.counting(undecided) if when.expression.draws else frame
            conditions.append(when.holds(counted))
            positions = (conditions[-1] & undecided).nonzero()[0]
            matched = Frame(frame.rows[positions], frame.occurrence, frame.now_ms)
            actions, probability = lottery.draw(matched)
            if self._has_ineligible:
                eligible = self._observer.board.is_eligible(actions, matched)
                positions, matched = positions[eligible], matched.only(eligible)
                actions, probability = actions[eligible], probability[eligible]
            undecided[positions] = False
            choices.actions[positions] = actions
            choices.probability[positions] = probability
            choices.reason[positions] = number
            if priority:
                choices.priority[positions] = priority.finite(matched)
        if self._can_fall_by_chance:
            self._total_chances(frame, conditions, choices)
        return choices

    def _total_chances(self, frame: Frame, conditions: list[Flags], choices: Choices) -> None:
        """A drawn option that is not eligible falls through, so an action can come several ways."""
        count = len(frame.rows)
        arrives, total, randomized = np.ones(count), np.zeros(count), np.zeros(count, np.bool_)
        for holds, (_, lottery, _) in zip(conditions, self._rules, strict=True):
            reached = arrives * holds
            randomized |= (reached > TIE) & lottery.is_randomized
            numbers = self._observer.numbers(lottery.actions)
            for number, chance in zip(numbers, lottery.chance_of.values(), strict=True):
                eligible = self._observer.board.is_eligible(np.full(count, number), frame)
                total += reached * chance * eligible * (choices.actions == number)
                arrives -= reached * chance * eligible
        total += arrives * (choices.actions == NONE)
        choices.probability = np.where(randomized, np.minimum(total, 1), np.nan)


class Rules(Policy):
    def __init__(self, spec: schema.Rules, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._rules = RuleList(spec.rules, observer, "rules")
        self.actions = self._rules.actions
        self.reasons = [f"rule {number + 1}" for number in range(len(spec.rules))]

    def decide(self, frame: Frame, order: Order) -> None:
        order(self._rules.choose(frame))
