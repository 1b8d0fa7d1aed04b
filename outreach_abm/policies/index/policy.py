"""Rank every possible order by its gain for each staff minute, and fill the time there is."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany, as_labels
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.history import Mark, Marking
from outreach_abm.policies.base import NONE, Choices, Observer, Order, Policy
from outreach_abm.policies.index.beliefs import Beliefs
from outreach_abm.policies.index.capacity import Capacity
from outreach_abm.policies.index.gains import Gains
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

_BY_GAIN, _OVERDUE = 0, 1
_JITTER = 1e-6  # Indices within this share of each other are ranked by luck.


class _Offers(NamedTuple):
    """An order that one channel could take for each patient, where `stands` holds."""

    stands: Flags
    numbers: Ints
    minutes: Floats
    net: Floats  # The gain, less the price of the minutes.

    def or_better(self, other: _Offers) -> _Offers:
        is_better = other.stands & (~self.stands | (other.net > self.net))
        return _Offers._make(np.where(is_better, *pair) for pair in zip(other, self, strict=True))


class Index(Policy):
    reasons = ("", "overdue")

    def __init__(self, spec: schema.Index, observer: Observer) -> None:
        super().__init__(spec, observer)
        self._spec = spec
        self.actions = spec.actions
        self._model = model = spec.believed or observer.scenario.patient_model
        self.beliefs = Beliefs(observer, model)
        assumptions = self.beliefs.assumptions
        default_worth = 0.0 if observer.board.cohort.takes_doses else 1.0
        response_worth = default_worth if spec.response_worth is None else spec.response_worth
        self._gains = Gains(self.beliefs, response_worth)
        self._follow_ups = {
            name: [
                (sequel, then.calls_in is not None, assumptions.expect(then.chance))
                for then in model.actions[name].then
                if then.upon == "reached" and (sequel := then.action or then.calls_in)
            ]
            for name in spec.actions
        }
        sequels = [sequel for each in self._follow_ups.values() for sequel, *_ in each]
        self._judged = list(dict.fromkeys([*spec.actions, *sequels]))
        channels = dict.fromkeys(model.actions[name].channel for name in self._judged)
        self._capacity = {name: Capacity(assumptions, model, name) for name in channels}
        self._own_channels = list(dict.fromkeys(map(self._channel, spec.actions)))
        self._ties = observer.stream("ties")
        self._groups = spec.floor and observer.bind(spec.floor.by, "floor")
        self._reached_ms = observer.board.cohort.enrollment.joined_ms.copy()
        if spec.longest_gap_ms is not None:
            for name in spec.actions:
                observer.history.on_reach[name].append(Mark(Marking.TIME, self._reached_ms))

    def _channel(self, action: str) -> Capacity:
        return self._capacity[self._model.actions[action].channel]

    def decide(self, frame: Frame, order: Order) -> None:
        now_ms = int(frame.now_ms)
        everybody = self.observer.everybody(now_ms)
        everybody.occurrence = frame.occurrence
        self.beliefs.absorb_contacts(everybody)
        for capacity in self._capacity.values():
            capacity.refresh(everybody)
        until_ms = self._spec.wake_after(now_ms)
        for capacity in self._own_channels:
            capacity.measure_room(everybody, until_ms)
        if not any(capacity.has_room for capacity in self._own_channels):
            return
        gains = self._attempt_gains(everybody)
        free = np.zeros(len(everybody.rows), np.bool_)
        free[frame.rows] = True
        for name in self.actions:
            free &= ~self.observer.reader("open", name)(everybody)
        chosen = np.full(len(free), NONE)
        gap_ms = self._spec.longest_gap_ms
        overdue = self._reached_ms <= now_ms - gap_ms if gap_ms else np.zeros_like(free)
        # The channel with the most to give picks its patients first.
        by_promise = sorted(self.actions, key=lambda name: -gains[name].max(initial=0))
        for capacity in dict.fromkeys(map(self._channel, by_promise)):
            if not capacity.has_room:
                continue
            own = {name: gains[name] for name in self.actions if self._channel(name) is capacity}
            offers = self._offers(capacity, own, free, overdue, everybody, until_ms)
            rows = self._fill(capacity, offers, overdue, everybody)
            chosen[rows], free[rows] = offers.numbers[rows], False
        rows = (chosen != NONE).nonzero()[0]
        order(Choices(rows, chosen[rows], reason=np.where(overdue[rows], _OVERDUE, _BY_GAIN)))

    def _attempt_gains(self, frame: Frame) -> dict[str, Floats]:
        """What one attempt is expected to gain, with what it leads to and less what it costs."""
        lapsed, if_reached = self.beliefs.lapsed, self._gains.of(self._judged, frame)
        gains = {}
        for name in self.actions:
            well, if_lapsed = if_reached[name]
            for sequel, calls_in, chance in self._follow_ups[name]:
                adds_well, adds_lapsed = self._sequel_gains(sequel, calls_in, if_reached[sequel])
                well = well + chance.mean(frame) * adds_well
                if_lapsed = if_lapsed + chance.mean(frame, True) * adds_lapsed
            channel = self._channel(name)
            gains[name] = channel.answers * (well + lapsed * (if_lapsed - well))
            if self._spec.worth is not None:
                gains[name] -= channel.attempt_cost(name) / self._spec.worth
        return gains

    def _sequel_gains(
        self, name: str, calls_in: bool, if_reached: Iterable[Floats]
    ) -> list[Floats]:
        """A follow-up's gains, less what its minutes would have gained elsewhere."""
        channel = self._channel(name)
        if calls_in:
            forgone: OneOrMany = channel.lasting_price * channel.answered_min(name)
            return [gain - forgone for gain in if_reached]
        forgone = channel.lasting_price * (channel.attempt_min(name) / (channel.answers + 1e-9))
        reach_chance = channel.reach_chance(name)
        nets = [reach_chance * (gain - forgone) for gain in if_reached]
        # One of its own actions that is worth the minutes would be ordered anyway.
        return [np.minimum(net, 0) for net in nets] if name in self.actions else nets

    def _offers(
        self,
        capacity: Capacity,
        gains: dict[str, Floats],
        free: Flags,
        overdue: Flags,
        frame: Frame,
        until_ms: int,
    ) -> _Offers:
        board, offers = self.observer.board, []
        for name, gain in gains.items():
            number, minutes = board.action_numbers[name], capacity.attempt_min(name)
            able = free & capacity.may_go(name, frame, until_ms)
            if board.channels[capacity.name].eligible.constant != 1:
                able[able] = board.is_eligible(np.full(able.sum(), number), frame.only(able))
            # Once minutes are scarce, a longer call must earn its extra ones.
            net = gain - capacity.price * minutes
            stands = able & ((gain > 0) | overdue) & (net > -np.inf)
            offers.append(_Offers(stands, np.full(len(free), number), minutes, net))
        return reduce(_Offers.or_better, offers)

    def _fill(self, capacity: Capacity, offers: _Offers, overdue: Flags, frame: Frame) -> Ints:
        """The patients whom one channel takes."""
        rows, minutes = offers.stands.nonzero()[0], offers.minutes
        index = (offers.net / minutes + capacity.price)[rows]
        must_be_fair = self._groups or overdue.any()
        if not must_be_fair:
            # Sorting is slow, and most are far from fitting. One more shows that not all fit.
            near = _near_top(index, capacity.most_orders(minutes) + 1)
            rows, index = rows[near], index[near]
        rank = -index * (1 + _JITTER * self._ties.uniform(rows, frame.occurrence))
        turn = rank.argsort()
        rows, index = rows[turn], index[turn]
        fits = capacity.fit(rows, minutes[rows])
        if fits.any():
            capacity.prices.append(0.0 if fits.all() else max(0.0, float(index[fits][-1])))
        if must_be_fair:
            rows = rows[self._fair_turns(rows, minutes[rows], fits, overdue[rows], frame)]
            fits = capacity.fit(rows, minutes[rows])
        return rows[fits]

    def _fair_turns(
        self, rows: Ints, minutes: Floats, fits: Flags, overdue: Flags, frame: Frame
    ) -> Ints:
        """A new order for ranked patients: the longest overdue, each group's floor, the rest."""
        first = np.zeros(len(rows))
        if self._groups and self._spec.floor:
            groups = as_labels(self._groups.column(frame))
            enrolled = self.observer.board.cohort.enrollment.reachable(int(frame.now_ms), 0).rows
            shares = np.bincount(groups.codes[enrolled], minlength=len(groups.labels)) / len(
                enrolled
            )
            floors_min = self._spec.floor.share * shares * minutes[fits].sum()
            for code in floors_min.nonzero()[0]:
                theirs = (groups.codes[rows] == code).nonzero()[0]
                filled = (minutes[theirs].cumsum() - minutes[theirs]) / floors_min[code]
                first[theirs] = np.minimum(filled - 1, 0)
        days_late = (frame.now_ms - self._reached_ms[rows]) / DAY_MS
        turns: Ints = np.where(overdue, -2 - days_late, first).argsort(kind="stable")
        return turns


def _near_top(index: Floats, count: int) -> Ints | slice:
    """The positions that luck could rank among the first `count`."""
    if count >= len(index):
        return slice(None)
    lowest = np.partition(index, -count)[-count]
    return np.flatnonzero(index >= lowest - 2 * _JITTER * abs(lowest))
