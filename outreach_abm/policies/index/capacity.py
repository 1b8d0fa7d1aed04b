"""How many staff minutes a channel has to give before the next wake, and what an order takes."""

from bisect import bisect_right
from collections import deque

import numpy as np

from outreach_abm.channels.channel import Outbox
from outreach_abm.channels.team import Team
from outreach_abm.core.arrays import Column, Flags, Floats, Ints, as_labels
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS
from outreach_abm.patients.history import Mark, Marking
from outreach_abm.policies.index.assumptions import Assumptions
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

# Calls run short or long, and retries come due late; a little extra work keeps staff busy.
_OVERBOOKING = 1.05
_PRICES_KEPT = 5


class Answering:
    """The chance that each patient picks up: a beta prior from the scenario, and their record."""

    def __init__(self, assumptions: Assumptions, model: schema.PatientModel, name: str) -> None:
        def chance(channel: schema.Channel) -> str:
            return (channel.answer if channel.kind == "call" else channel.delivered).text

        spec, observer = model.channels[name], assumptions.observer
        self._prior = assumptions.expect(spec.answer if spec.kind == "call" else spec.delivered)
        self._tried = np.zeros(observer.size, np.int64)
        self._reached = np.zeros(observer.size, np.int64)
        if self._prior.is_sampled:
            for other, channel in model.channels.items():
                if chance(channel) == chance(spec):
                    observer.history.on_attempt[other].append(Mark(Marking.COUNT, self._tried))
                    observer.history.on_reach[other].append(Mark(Marking.COUNT, self._reached))

    def chance(self, frame: Frame) -> Floats:
        mean, variance = self._prior.moments(frame)
        weight = np.clip(mean * (1 - mean) / np.maximum(variance, 1e-12) - 1, 0.1, 1e9)
        # A patient who calls in is reached without being tried.
        tried = np.maximum(self._tried, self._reached)
        chance: Floats = (weight * mean + self._reached) / (weight + tried)
        return chance


class Capacity:
    """One channel, as a budget of minutes. A message takes its share of the sender's time."""

    def __init__(self, assumptions: Assumptions, model: schema.PatientModel, name: str) -> None:
        self.name = name
        self._observer = observer = assumptions.observer
        self._model, self._spec = model, model.channels[name]
        self._answering = Answering(assumptions, model, name)
        needs = self._spec.needs if self._spec.kind == "call" else None
        self._needs = needs and observer.bind(needs, f"{name}/needs")
        self.answers: Floats = np.zeros(0)
        self.room_min = 0.0
        self._skill_rooms: list[tuple[Flags, float]] = []  # Who needs a skill, and its minutes.
        self._attempt_min: dict[str, Floats] = {}  # Kept until `answers` change.
        # At the latest wakes with room: the gain for each minute of the last order to fit.
        self.prices: deque[float] = deque(maxlen=_PRICES_KEPT)
        self._tried_ms: dict[str, Ints] = {}
        for action, spec in model.actions.items():
            if spec.channel == name and (spec.retry or self._spec.retry).attempts > 1:
                self._tried_ms[action] = tried_ms = np.zeros(observer.size, np.int64)
                observer.history.on_attempt[action].append(Mark(Marking.TIME, tried_ms))

    @property
    def price(self) -> float:
        return self.prices[-1] if self.prices else 0.0

    @property
    def lasting_price(self) -> float:
        """What a minute is worth in the end: a busy day only puts better orders off."""
        return min(self.prices, default=0.0)

    @property
    def has_room(self) -> bool:
        return self.room_min > 0

    def refresh(self, frame: Frame) -> None:
        self.answers = self._answering.chance(frame)
        self._attempt_min.clear()

    def reach_chance(self, action: str) -> Floats:
        """That one of an order's attempts is answered."""
        board = self._observer.board
        attempts = board.actions[board.action_numbers[action]].most_attempts
        return 1 - _power(1 - self.answers, attempts)

    def answered_min(self, action: str | None) -> float:
        spec = self._spec
        if spec.kind == "message":
            return 1 / (60 * (spec.per_second or 1e9))
        talk_ms = (action and self._model.actions[action].talk_time_ms) or spec.talk_time_ms
        return (talk_ms.mean + spec.wrap_time_ms.mean) / MINUTE_MS

    def attempt_min(self, action: str) -> Floats:
        if action not in self._attempt_min:
            spec, answered_min = self._spec, self.answered_min(action)
            missed_min = (
                spec.no_answer_time_ms.mean / MINUTE_MS if spec.kind == "call" else answered_min
            )
            minutes = missed_min + self.answers * (answered_min - missed_min)
            self._attempt_min[action] = np.maximum(minutes, 1e-12)
        return self._attempt_min[action]

    def attempt_cost(self, action: str) -> Floats:
        """Wages are left out, since they are paid whether or not the call is made."""
        cost = self._spec.cost
        fixed = self._model.actions[action].cost + cost.per_attempt
        return fixed + cost.per_busy_minute * self.attempt_min(action)

    def may_go(self, action: str, frame: Frame, until_ms: int) -> Flags:
        """Whose attempt the action's hours and the limits would allow before the next wake."""
        board = self._observer.board
        runtime = board.actions[board.action_numbers[action]]
        allowed_ms = runtime.allowed_from(frame.index, int(frame.now_ms))
        return np.full(len(frame.rows), allowed_ms < until_ms)

    def measure_room(self, frame: Frame, until_ms: int) -> None:
        """Find the minutes that the backlog leaves before the next wake."""
        backlog_min = np.zeros(len(frame.rows))
        for action in self._observer.board.channels[self.name].actions.values():
            waiting = self._observer.reader("open", action.name)(frame)
            rows = (waiting & self.may_go(action.name, frame, until_ms)).nonzero()[0]
            if action.name in self._tried_ms:  # A retry that is not yet due takes no time.
                tried = self._observer.board.attempts_made(action.number)[rows]
                due_ms = self._tried_ms[action.name][rows] + action.retry_after_ms
                rows = rows[(tried == 0) | (due_ms < until_ms)]
            backlog_min[rows] += self.attempt_min(action.name)[rows]
        self._skill_rooms.clear()
        for skill, patients in _by_skill(self._needs.column(frame)) if self._needs else ():
            room_min = self._duty_min(frame, until_ms, skill) - backlog_min[patients].sum()
            self._skill_rooms.append((patients, room_min))
            if room_min < 0:  # What cannot be done before the next wake takes none of it.
                backlog_min[patients] *= 1 + room_min / backlog_min[patients].sum()
        self.room_min = self._duty_min(frame, until_ms, "") - backlog_min.sum()

    def most_orders(self, minutes: Floats) -> int:
        """No order after this many would fit, whichever of these come first."""
        if self._skill_rooms:  # Any number may be passed over for want of a skill.
            return len(minutes)
        return int(self.room_min / minutes.min()) + 1

    def fit(self, rows: Ints, minutes: Floats) -> Flags:
        """Which of these orders, taken in turn, there is room for."""
        fits = np.ones(len(rows), np.bool_)
        for patients, room_min in self._skill_rooms:
            theirs = patients[rows]
            fits &= ~theirs | ((minutes * theirs).cumsum() - minutes < room_min)
        fits &= (minutes * fits).cumsum() - minutes < self.room_min
        return fits

    def _duty_min(self, frame: Frame, until_ms: int, skill: str) -> float:
        channel, now_ms = self._observer.board.channels[self.name], int(frame.now_ms)
        if isinstance(channel, Outbox):
            open_ms = sum(max(0, min(end, until_ms) - max(s, now_ms)) for s, end in channel.hours)
            return open_ms / MINUTE_MS
        assert isinstance(channel, Team)
        duties, workers = channel.rota.duties, channel.rota.workers
        able = sum(1 << k for k, worker in enumerate(workers) if skill in ("", *worker.skills))
        room_min = 0.0
        first = bisect_right(duties, now_ms, key=lambda duty: duty.from_ms) - 1
        for number in range(first, len(duties) - 1):
            from_ms = max(duties[number].from_ms, now_ms)
            if from_ms >= until_ms:
                break
            length_min = (min(duties[number + 1].from_ms, until_ms) - from_ms) / MINUTE_MS
            staff = (duties[number].workers & able).bit_count()
            room_min += max(0.0, staff - self._callers_served(from_ms, length_min)) * length_min
        return _OVERBOOKING * room_min

    def _callers_served(self, from_ms: int, length_min: float) -> float:
        """How many workers callers keep busy, on average, over part of one day."""
        if self._spec.kind != "call" or self._spec.inbound is None:
            return 0.0
        weekday = (self._observer.scenario.start.weekday() + from_ms // DAY_MS) % 7
        first = from_ms % DAY_MS // HOUR_MS
        rates = self._spec.inbound.per_hour[weekday][first : first + 1 + int(length_min // 60)]
        return float(np.mean(rates)) * self.answered_min(None) / 60


def _power(base: Floats, exponent: int) -> Floats:
    """By squaring, which is many times as fast as `**`."""
    if exponent == 1:
        return base
    even = _power(base * base, exponent // 2)
    return even * base if exponent % 2 else even


def _by_skill(needs: Column) -> list[tuple[str, Flags]]:
    skills = as_labels(needs)
    labels = (label.strip().casefold() for label in skills.labels)
    return [(skill, skills.codes == code) for code, skill in enumerate(labels) if skill]
