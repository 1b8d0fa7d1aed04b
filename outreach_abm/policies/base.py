"""What a policy is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outreach_abm.channels.switchboard import Switchboard
from outreach_abm.core.arrays import Column, Flags, Floats, Ints, OneOrMany
from outreach_abm.core.draws import Stream
from outreach_abm.core.records import Flag
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Compiled, Frame, Reader
from outreach_abm.scenario.expressions import Expression, Reference

NONE = -1  # The number of the action "none".


@dataclass(slots=True)
class Choices:
    """One choice for each of some distinct patients. A single value stands for them all."""

    rows: Ints
    actions: Ints
    probability: OneOrMany = np.nan  # NaN if it was not randomized; such a choice is not logged.
    priority: OneOrMany = np.nan  # NaN leaves it to the controller, and then to the action.
    reason: OneOrMany = 0  # A position in the policy's `reasons`.
    stage: int = -1
    recorded: Mapping[str, Column] | None = None
    # Some actions' numbers, and each one's chance by patient. One column stands for them all.
    chances: tuple[Ints, Floats] | None = None


class Observer:
    """A policy's window on the run. The loader has checked what its expressions name."""

    def __init__(self, board: Switchboard, purpose: str) -> None:
        self.board = board
        self.scenario = board.scenario
        self.size = board.cohort.size
        self.history = board.cohort.history
        self.everybody = board.cohort.scope.everybody
        self._purpose = purpose

    def bind(
        self,
        expression: Expression,
        purpose: str,
        instead: Mapping[Reference, Reader] | None = None,
    ) -> Compiled:
        scope = self.board.cohort.scope
        return scope.bind(expression, f"{self._purpose}/{purpose}", instead=instead)

    def reader(self, name: str, *args: str | int) -> Reader:
        return self.board.cohort.scope.meaning(Reference(name, args)).read

    def stream(self, purpose: str) -> Stream:
        return self.board.cohort.scope.draws.stream(f"{self._purpose}/{purpose}")

    def numbers(self, actions: Sequence[str]) -> Ints:
        numbers = self.board.action_numbers
        return np.array([NONE if a == schema.NO_ACTION else numbers[a] for a in actions], np.int64)


# Places the choices; returns for each whether it was carried out, as "none" always is.
Order = Callable[[Choices], Flags]


class Policy(ABC):
    """Decides, each time its controller wakes."""

    actions: Sequence[str] = ()  # All that it may order.
    reasons: Sequence[str] = ("",)

    def __init__(self, spec: Any, observer: Observer) -> None:
        self.observer = observer

    @abstractmethod
    def decide(self, frame: Frame, order: Order) -> None:
        """Choose for the frame's patients, and pass the choices to `order`."""

    def columns(self, taken: Collection[str]) -> dict[str, Column]:
        """What it adds to each patient's row of the results, beside the columns `taken`."""
        return {}

    def flags(self) -> list[Flag]:
        """What a reader must know, once the run has ended."""
        return []


class Lottery:
    """A keyed draw among options."""

    def __init__(self, options: schema.Options, observer: Observer, purpose: str) -> None:
        pairs = zip(options.actions, options.probabilities, strict=True)
        self.chance_of = {action: chance for action, chance in pairs if chance}
        self.actions = list(self.chance_of)
        self.is_randomized = options.randomized
        self._numbers = observer.numbers(options.actions)
        self._chances = np.array(options.probabilities if options.randomized else [np.nan])
        self.chances = self._numbers, np.array(options.probabilities)[:, None]
        self._edges = np.cumsum(options.probabilities)[:-1]
        self._luck = observer.stream(f"{purpose}/choice")

    def draw(self, frame: Frame) -> tuple[Ints, Floats]:
        """Each patient's action, and its probability."""
        drawn = np.zeros(len(frame.rows), np.int64)
        if len(self._edges):
            luck = self._luck.uniform(frame.rows, frame.occurrence)
            drawn = self._edges.searchsorted(luck, side="right")
        return self._numbers[drawn], self._chances[drawn]
