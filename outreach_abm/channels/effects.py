"""What an attempt does to patients, written once for one call and for a batch of messages."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from outreach_abm.channels.luck import OCCURRENCE, LuckPlan
from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.clock import Phase
from outreach_abm.patients.fading import Fading
from outreach_abm.patients.history import Note
from outreach_abm.patients.scope import Term
from outreach_abm.scenario import schema
from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.expressions import Expression

if TYPE_CHECKING:
    from outreach_abm.channels.switchboard import Switchboard

# Takes one patient, their draws for the attempt, and the time.
Handler: TypeAlias = Callable[[int, Sequence[float], int], None]


class Consequence(NamedTuple):
    """Something that happens by chance: positions in the draws and in the values that were read."""

    draw: int
    chance: int
    weakened: bool  # By fatigue.
    happen: Handler


class Occasion:
    """The expressions to read for one way that things can go, and what may then happen."""

    def __init__(self) -> None:
        self.consequences: list[Consequence] = []
        self.varying: list[tuple[int, Term]] = []
        self._constants: list[OneOrMany] = []

    def add(self, term: Term) -> int:
        if term.constant is None:
            self.varying.append((len(self._constants), term))
        self._constants.append(term.constant)
        return len(self._constants) - 1

    def read_one(self, row: int, now_ms: int, occurrence: float) -> list[float]:
        values = self._constants.copy()
        for position, term in self.varying:
            values[position] = term.one(row, now_ms, occurrence)
        return values

    def read_many(self, rows: Ints, now_ms: Ints, occurrence: Floats) -> list[OneOrMany]:
        values = self._constants.copy()
        for position, term in self.varying:
            values[position] = term.many(rows, now_ms, occurrence.astype(np.int64))
        return values

    def play(
        self,
        rows: OneOrMany,
        at_ms: OneOrMany,
        values: list[OneOrMany],
        luck: OneOrMany,
        strength: OneOrMany = 1.0,
    ) -> None:
        one = type(rows) is int
        for draw, chance, weakened, happen in self.consequences:
            hit = luck[draw] < (values[chance] * strength if weakened else values[chance])
            if one:
                if hit:
                    happen(rows, luck, at_ms)
            elif len(hits := hit.nonzero()[0]):
                for case in zip(
                    rows[hits].tolist(), luck[:, hits].T.tolist(), at_ms[hits].tolist(), strict=True
                ):
                    happen(*case)

    def read_and_play(self, row: int, luck: Sequence[float], now_ms: int) -> None:
        self.play(row, now_ms, self.read_one(row, now_ms, luck[OCCURRENCE]), luck)


class Effects:
    """One action's effects. Values are read as an attempt starts, and played as it ends."""

    def __init__(
        self, name: str, action: schema.Action, plan: LuckPlan, board: "Switchboard"
    ) -> None:
        self._name = name
        self._plan = plan
        self._board = board
        self._cohort = cohort = board.cohort
        self.reached, self.missed, self.exhausted = Occasion(), Occasion(), Occasion()
        self.responded, self.expired = Occasion(), Occasion()
        self.on_reach: list[Note] = []
        self.after_reach: Note | None = None

        self._fatigue = cohort.fatigue
        self._tires = self.reached.add(self._term(action.tires, "tires"))
        self._fading: list[tuple[Fading, int]] = [
            (cohort.barriers.add_ease(ease), self.reached.add(self._term(ease.by, f"by/{number}")))
            for number, ease in enumerate(action.eases)
            if cohort.barriers
        ]
        if lapses := cohort.lapses:
            if action.protects:
                by = self.reached.add(self._term(action.protects.by, "protects"))
                self._fading.append((lapses.add_protection(action.protects), by))
            self._may(
                self.reached,
                "restores",
                action.restores,
                lambda row, _, now_ms: lapses.restore(row, now_ms, name),
                weakened=True,
            )
        if fatigue := board.scenario.patients.fatigue:
            self._may(
                self.reached,
                "opt_out",
                fatigue.opt_out,
                lambda row, _, now_ms: cohort.responses.opt_out(row, now_ms, name),
            )
        respond = self._delayed(self._respond, "respond", action.respond_after_ms, Phase.CALLS_END)
        self._may(self.reached, "respond", action.respond, respond, weakened=True)
        for number, then in enumerate(action.then):
            self._add_follow_up(then, f"then/{number}")

    def land(
        self, rows: OneOrMany, at_ms: OneOrMany, values: list[OneOrMany], luck: OneOrMany
    ) -> None:
        """The action reaches these distinct patients."""
        for note in self.on_reach:
            note(rows, at_ms)
        strength = self._fatigue.tire(rows, at_ms, values[self._tires]) if self._fatigue else 1.0
        for effect, by in self._fading:
            effect.set(rows, at_ms, values[by] * strength)
        self.reached.play(rows, at_ms, values, luck, strength)
        if self.after_reach:
            self.after_reach(rows, at_ms)

    def _term(self, expression: Expression, purpose: str) -> Term:
        return self._cohort.scope.term(expression, f"{self._name}/{purpose}")

    def _may(
        self,
        occasion: Occasion,
        purpose: str,
        chance: Expression,
        happen: Handler,
        weakened: bool = False,
    ) -> None:
        # Draws are not keyed by action, so a patient has the same luck with either of two.
        if chance.constant != 0:
            position = occasion.add(self._term(chance, purpose))
            draw = self._plan.chance(purpose)
            occasion.consequences.append(Consequence(draw, position, weakened, happen))

    def _delayed(
        self, happen: Handler, purpose: str, after_ms: Distribution, phase: Phase
    ) -> Handler:
        if after_ms.constant == 0:
            return happen
        delay = self._plan.duration(f"{purpose}/after", after_ms)
        return lambda row, luck, now_ms: self._board.later(
            now_ms + int(luck[delay]), phase, happen, row, luck
        )

    def _respond(self, row: int, luck: Sequence[float], now_ms: int) -> None:
        if self._cohort.responses.respond(row, now_ms, self._name) and self.responded.consequences:
            self.responded.read_and_play(row, luck, now_ms)

    def _add_follow_up(self, then: schema.Then, purpose: str) -> None:
        happen = self._delayed(
            self._follow_up(then, purpose), purpose, then.after_ms, Phase.ARRIVALS
        )
        occasions = {
            "reached": [self.reached],
            "responded": [self.responded],
            "unanswered": [self.missed, self.exhausted],
            "exhausted": [self.exhausted],
            "expired": [self.expired],
        }
        for occasion in occasions[then.upon]:
            self._may(occasion, purpose, then.chance, happen)

    def _follow_up(self, then: schema.Then, purpose: str) -> Handler:
        board = self._board
        if then.action is not None:
            number = board.action_numbers[then.action]
            source = board.journal.label(f"{self._name} {then.upon}")
            return lambda row, _, now_ms: board.place_one(row, number, source, now_ms)
        if then.calls_in is not None:
            ring = partial(board.call_in, board.action_numbers[then.calls_in])
            if then.patience_ms is None:
                return lambda row, _, now_ms: ring(row, None, now_ms)
            patience = self._plan.duration(f"{purpose}/patience", then.patience_ms)
            return lambda row, luck, now_ms: ring(row, int(luck[patience]), now_ms)
        scope, columns = self._cohort.scope, self._cohort.state.columns
        sets = [
            (columns[name], scope.bind(value, f"{self._name}/{purpose}/{name}"))
            for name, value in then.sets.items()
        ]

        def assign(row: int, luck: Sequence[float], now_ms: int) -> None:
            frame = Frame(np.array([row]), int(luck[OCCURRENCE]), now_ms)
            for column, value in sets:
                column[row] = value.numbers(frame)[0]

        return assign
