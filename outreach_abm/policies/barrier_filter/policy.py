"""Sends each patient the message that is expected to help most, or rests them."""

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany
from outreach_abm.patients.history import Mark, Marking
from outreach_abm.policies.barrier_filter.beliefs import Beliefs, States
from outreach_abm.policies.barrier_filter.habituation import NO_REST, after_day
from outreach_abm.policies.barrier_filter.pooled import Pooled
from outreach_abm.policies.base import NONE, Choices, Observer, Order, Policy
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

_SEATS = 200  # The pooled model learns from this many patients at a time, which bounds its cost.
_FIRST_DAYS, _FIT_EVERY = 8, 4  # It is fitted daily at first, and then less often.
_WEAK_EASE, _MOST_TRIALS = 0.25, 0.4
_CURIOSITY = 0.3  # A gain counts for its mean and this many standard deviations.
# A message is drawn in proportion to its gain to a power, which grows with experience.
_DOSES_PER_GREED, _DAYS_PER_GREED, _MOST_GREED = 400, 20, 12.0


class BarrierFilter(Policy):
    """Of the scenario it reads only the barriers' names, and which of them each action eases."""

    def __init__(self, spec: schema.BarrierFilter, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._spec = spec
        self.actions = spec.messages
        self._numbers = observer.numbers([*self.actions, schema.NO_ACTION])
        self._luck = observer.stream("choice")
        self._seat_luck = observer.stream("seat")

        patients = observer.scenario.patients
        assert patients.barriers is not None
        names = patients.barriers.names
        eased = [{e.barrier for e in observer.scenario.actions[a].eases} for a in self.actions]
        # Barriers that the same actions are aimed at cannot be told apart, and count as one.
        groups: dict[tuple[bool, ...], list[str]] = {}
        for name in names:
            groups.setdefault(tuple(bool(each & {name, "any"}) for each in eased), []).append(name)
        self._reports = [[observer.reader("reports", n) for n in each] for each in groups.values()]
        self._states = States(np.array(list(groups), np.bool_).T)
        self._beliefs: Beliefs | None = None

        size = observer.size
        self._seated = np.full(min(size, _SEATS), -1)  # Each seat's patient.
        self._decided = np.zeros(size, np.bool_)
        self._pooled = Pooled(self._states, len(self.actions), len(self._seated))
        self._cycle, self._trial_chance = NO_REST, 0.0
        self._days = self._doses_seen = 0
        self._arrived = np.full(size, NONE)  # Today's message, as a position in `actions`.
        self._contacted = np.zeros(size, np.int64)  # Today, by anything.
        self._patterns = np.zeros(size, np.int64)
        # Days in a row with a message from these actions, and without one.
        self._streak, self._idle = np.zeros(size, np.int64), np.full(size, 1 << 30)
        self._sent, self._reached = np.ones(len(self.actions)), np.ones(len(self.actions))
        history = observer.history
        for position, name in enumerate(self.actions):
            history.on_reach[name].append(Mark(Marking.VALUE, self._arrived, position))
        history.on_reach[""].append(Mark(Marking.VALUE, self._contacted, 1))
        history.on_dose.append(self._observe_doses)

    @property
    def beliefs(self) -> Beliefs:
        # Reports are drawn after the policy is built.
        if self._beliefs is None:
            frame = self.observer.everybody(0)
            reports = [np.any([read(frame) for read in each], axis=0) for each in self._reports]
            self._beliefs = Beliefs(self._states, np.array(reports))
        return self._beliefs

    def decide(self, frame: Frame, order: Order) -> None:
        rows = frame.rows
        self.beliefs.meet(rows)
        self._seat_newcomers(rows)
        chances = self._chances(frame)
        luck = self._luck.uniform(rows, frame.occurrence)
        edges = chances.cumsum(axis=0)
        picked = (edges[:-1] <= luck * edges[-1]).sum(axis=0)
        probability = chances[picked, np.arange(len(rows))]
        done = order(Choices(rows, self._numbers[picked], probability))
        self._sent += np.bincount(picked[done], minlength=len(self._numbers))[:-1]

    def _chances(self, frame: Frame) -> Floats:
        """By action, with none as the last, and patient."""
        gains = self._gains(frame)
        best = gains.max(axis=0)
        resting = best <= 0
        if self._spec.rest:
            resting = np.maximum(self._chance_of_rest(frame), best < self._spec.least_gain)
        # Always sending the best guess would leave a wrong report looking like a weak message.
        greed = min(
            1 + self._doses_seen / _DOSES_PER_GREED + self._days / _DAYS_PER_GREED, _MOST_GREED
        )
        odds = (gains / np.maximum(best, 1e-12)) ** greed
        odds *= (1.0 - resting) / np.maximum(odds.sum(axis=0), 1e-12)
        return np.vstack([odds, resting])

    def _gains(self, frame: Frame) -> Floats:
        """What each action would add to a rested patient's chance of a dose, hopefully."""
        pooled, weights = self._pooled, self.beliefs.weights
        room = pooled.table.room[:-1].astype(np.float32)
        mean, square = ((each @ weights)[:, frame.index] for each in (room, room**2))
        hoped = mean + _CURIOSITY * np.sqrt(np.maximum(square - mean**2, 0))
        effects = pooled.effects + pooled.effect_sd
        gains: Floats = hoped * (effects * np.minimum(self._reached / self._sent, 1))[:, None]
        for row, number in zip(gains, self._numbers[:-1], strict=True):
            row[~self.observer.board.is_eligible(np.full(len(row), number), frame)] = 0
        return gains

    def _chance_of_rest(self, frame: Frame) -> OneOrMany:
        on, off = self._cycle
        if not off:
            return self._trial_chance
        streak, idle = frame.of(self._streak), frame.of(self._idle)
        # When the cycle shortens, the overdue rest by lot, so that they do not all move in step.
        return np.where(streak > on, 0.5, (streak == on) | ((idle > 0) & (idle < off)))

    def _seat_newcomers(self, rows: Ints) -> None:
        new = rows[~self._decided[rows]]
        if len(new):
            self._decided[new] = True
            free = (self._seated < 0).nonzero()[0][: len(new)]
            self._seated[free] = new[self._seat_luck.uniform(new, 0).argsort()[: len(free)]]
            self._pooled.refresh(free)

    def _observe_doses(self, followed: Frame, took: Flags) -> None:
        if not len(followed.rows):
            self._close_day()
            return
        beliefs, pooled, arrived = self.beliefs, self._pooled, self._arrived
        beliefs.meet(followed.rows)
        taken = np.full(len(arrived), -1)
        taken[followed.index] = took
        stopped = self.observer.board.cohort.enrollment.stopped
        self._seated[(taken[self._seated] < 0) | (stopped[self._seated] > 0)] = -1
        seats = (self._seated >= 0).nonzero()[0]
        rows = self._seated[seats]

        # Patients without a seat are taken to be as attentive as those with one.
        own = pooled.attention()[seats]
        attention = np.full(len(arrived), own.mean() if len(seats) else 1.0)
        attention[rows] = own
        ease = np.append(pooled.effects, 0)[arrived] * attention
        if len(seats):
            weights, lapsed = beliefs.weights[:, rows], beliefs.lapsed[rows]
            pooled.observe(seats, weights, arrived[rows], ease[rows], taken[rows] > 0, lapsed)
        chance = pooled.table.room.T.astype(np.float32).take(arrived, axis=1)
        chance *= ease.astype(np.float32)
        chance += pooled.table.base.astype(np.float32)[:, None]
        beliefs.observe(chance, taken > 0, taken >= 0)

        self._close_day()
        if len(seats):
            self._days += 1
            self._doses_seen += len(seats)
            if self._days <= _FIRST_DAYS or self._days % _FIT_EVERY == 0:
                pooled.fit()
                if self._spec.rest:
                    self._plan_rests(seats)

    def _plan_rests(self, seats: Ints) -> None:
        pooled = self._pooled
        self._cycle = pooled.best_cycle(seats)
        # Patients who tire at once look like a message that never worked. Only rests can tell
        # which it is, and they cost little while messages do little.
        ease = pooled.effects.max() * pooled.attention()[seats].mean()
        self._trial_chance = max(1 - ease / _WEAK_EASE, 0) * _MOST_TRIALS

    def _close_day(self) -> None:
        self._patterns = after_day(self._patterns, self._contacted != 0)
        self._pooled.pass_night(self._patterns[self._seated])
        got = self._arrived != NONE
        self._reached += np.bincount(self._arrived[got], minlength=len(self._reached))
        self._streak = (self._streak + 1) * got
        self._idle = (self._idle + 1) * ~got
        self._arrived.fill(NONE)
        self._contacted.fill(0)
