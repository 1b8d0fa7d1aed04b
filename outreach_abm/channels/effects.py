"""What an action does to a patient, and what may follow from it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from outreach_abm.channels.loop import records
from outreach_abm.channels.loop.records import Change
from outreach_abm.channels.luck import OCCURRENCE
from outreach_abm.channels.readings import Waiting
from outreach_abm.core.arrays import Flags
from outreach_abm.core.clock import Phase
from outreach_abm.patients.fading import Fading
from outreach_abm.patients.scope import Term
from outreach_abm.scenario import schema
from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.expressions import Expression

if TYPE_CHECKING:
    from outreach_abm.channels.channel import Channel
    from outreach_abm.channels.switchboard import Switchboard

# Takes one patient, their luck for the attempt, and the time.
type Handler = Callable[[int, Sequence[float], int], None]


class Consequence(NamedTuple):
    """Something that happens by chance.

    Its draw is keyed by purpose and not by action, so a patient has the same luck with either of
    two actions.
    """

    purpose: str
    chance: Term | float
    happen: Handler
    kind: Change = Change.CHANCE
    only_for: Flags | None = None  # The patients to whom it would make a difference.


class Aftermath:
    """What may follow a response or an expiry. These come outside an attempt, and so the loop."""

    def __init__(self, channel: Channel) -> None:
        self._plan = channel.plan
        self._consequences: list[tuple[int, Term, Handler]] = []

    def __bool__(self) -> bool:
        return bool(self._consequences)

    def append(self, consequence: Consequence) -> None:
        purpose, chance, happen, *_ = consequence
        assert isinstance(chance, Term)
        self._consequences.append((self._plan.chance(purpose), chance, happen))

    def play(self, row: int, luck: Sequence[float], now_ms: int) -> None:
        turn = luck[OCCURRENCE]
        for happen in [
            happen
            for draw, chance, happen in self._consequences
            if luck[draw] < chance.one(row, now_ms, turn)
        ]:
            happen(row, luck, now_ms)


class Effects:
    """One action's effects, in the order in which they happen."""

    def __init__(
        self, name: str, action: schema.Action, channel: Channel, board: Switchboard
    ) -> None:
        self._name, self._channel, self._board = name, channel, board
        self._cohort = cohort = board.cohort
        self._reached: list[Consequence] = []
        self._missed: list[Consequence] = []
        self._exhausted: list[Consequence] = []
        self._responded, self.expired = Aftermath(channel), Aftermath(channel)

        self._tires = self._term(action.tires, "tires")
        self._fading: list[tuple[Fading, Term]] = [
            (cohort.barriers.add_ease(ease), self._term(ease.by, f"by/{number}"))
            for number, ease in enumerate(action.eases)
            if cohort.barriers
        ]
        if lapses := cohort.lapses:
            if action.protects:
                by = self._term(action.protects.by, "protects")
                self._fading.append((lapses.add_protection(action.protects), by))
            self._may(
                self._reached,
                "restores",
                action.restores,
                lambda row, _, now_ms: lapses.restore(row, now_ms, name),
                Change.WEAKENED_CHANCE,
                lapses.lapsed,
            )
        if fatigue := board.scenario.patients.fatigue:
            self._may(
                self._reached,
                "opt_out",
                fatigue.opt_out,
                lambda row, _, now_ms: cohort.responses.opt_out(row, now_ms, name),
            )
        respond = self._delayed(self._respond, "respond", action.respond_after_ms, Phase.CALLS_END)
        self._may(self._reached, "respond", action.respond, respond, Change.WEAKENED_CHANCE)
        for number, then in enumerate(action.then):
            self._add_follow_up(then, f"then/{number}")

    @property
    def count(self) -> int:
        """The most that one attempt can have."""
        return max(1 + len(self._fading) + len(self._reached), len(self._exhausted))

    def after_reach(self, hook: Callable[[int, int], None]) -> None:
        self._reached.append(Consequence("hook", 1.0, lambda row, _, now_ms: hook(row, now_ms)))

    def wire(self, action: records.Action, waiting: Waiting) -> None:
        wiring = self._board.wiring
        reading, address = partial(self._board.readings.add, waiting=waiting), wiring.address
        lasting = []
        if fatigue := self._cohort.fatigue:
            columns = address(fatigue.level), address(fatigue.as_of_ms)
            lasting.append(
                records.Effect(Change.TIRE, reading(self._tires), *columns, fatigue.half_life_ms)
            )
        for effect, by in self._fading:
            columns = address(effect.column), address(effect.period)
            lasting.append(
                records.Effect(Change.FADE, reading(by), *columns, effect.half_life_ms or 0)
            )
        reached, missed, exhausted = (
            [self._by_chance(each, reading(each.chance)) for each in consequences]
            for consequences in (self._reached, self._missed, self._exhausted)
        )
        action.reached = wiring.effects(lasting + reached)
        action.missed, action.exhausted = wiring.effects(missed), wiring.effects(exhausted)
        if self.expired:
            action.expire = wiring.callback(self._expire)

    def _by_chance(self, consequence: Consequence, reading: int) -> records.Effect:
        purpose, _, happen, kind, only_for = consequence
        board, channel, key = self._board, self._channel, self._cohort.scope.draws.key

        def happen_in_hand(row: int, worker: int, now_ms: int) -> None:
            luck = channel.luck_in_hand[worker - channel.record.first_worker]
            happen(row, luck.tolist(), now_ms)
            board.note_change(row)

        return records.Effect(
            kind,
            reading,
            column=0 if only_for is None else board.wiring.address(only_for),
            key=key(f"{channel.name}/attempt/{purpose}"),
            call_in_key=key(f"{channel.name}/call in/{purpose}"),
            happen=board.wiring.callback(happen_in_hand),
        )

    def _expire(self, row: int, _: int, now_ms: int) -> None:
        self.expired.play(row, self._channel.expiry_luck.one(row), now_ms)
        self._board.note_change(row)

    def _term(self, expression: Expression, purpose: str) -> Term:
        return self._cohort.scope.term(expression, f"{self._name}/{purpose}")

    def _may(
        self,
        occasion: list[Consequence] | Aftermath,
        purpose: str,
        chance: Expression,
        happen: Handler,
        kind: Change = Change.CHANCE,
        only_for: Flags | None = None,
    ) -> None:
        if chance.constant != 0:
            occasion.append(
                Consequence(purpose, self._term(chance, purpose), happen, kind, only_for)
            )

    def _delayed(
        self, happen: Handler, purpose: str, after_ms: Distribution, phase: Phase
    ) -> Handler:
        if after_ms.constant == 0:
            return happen
        board, delay = self._board, self._channel.plan.duration(f"{purpose}/after", after_ms)

        def happen_later(row: int, luck: Sequence[float], now_ms: int) -> None:
            happen(row, luck, now_ms)
            board.note_change(row)

        return lambda row, luck, now_ms: board.later(
            now_ms + int(luck[delay]), phase, happen_later, row, luck
        )

    def _respond(self, row: int, luck: Sequence[float], now_ms: int) -> None:
        if self._cohort.responses.respond(row, now_ms, self._name) and self._responded:
            self._responded.play(row, luck, now_ms)

    def _add_follow_up(self, then: schema.Then, purpose: str) -> None:
        happen = self._delayed(
            self._follow_up(then, purpose), purpose, then.after_ms, Phase.ARRIVALS
        )
        occasions: dict[str, list[list[Consequence] | Aftermath]] = {
            "reached": [self._reached],
            "responded": [self._responded],
            "unanswered": [self._missed, self._exhausted],
            "exhausted": [self._exhausted],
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
            patience = self._channel.plan.duration(f"{purpose}/patience", then.patience_ms)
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
            board.note_change(row)

        return assign
