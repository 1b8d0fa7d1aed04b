"""Rank every possible order by its gain for each staff minute, and fill the time there is."""

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints, as_labels
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.history import Mark, Marking
from outreach_abm.policies.base import NONE, Choices, Observer, Order, Policy
from outreach_abm.policies.index.beliefs import Beliefs
from outreach_abm.policies.index.capacity import Capacity
from outreach_abm.policies.index.gains import Gains
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

_BY_GAIN, _OVERDUE = 0, 1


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
        gains = self._attempt_gains(everybody)
        free = np.zeros(len(everybody.rows), np.bool_)
        free[frame.rows] = True
        for name in self.actions:
            free &= ~self.observer.reader("open", name)(everybody)
        chosen, reason = np.full(len(free), NONE), np.full(len(free), _BY_GAIN)
        overdue = now_ms - self._reached_ms >= (self._spec.longest_gap_ms or np.inf)
        # The channel with the most to give picks its patients first.
        by_promise = sorted(self.actions, key=lambda name: -gains[name].max(initial=0))
        for capacity in dict.fromkeys(map(self._channel, by_promise)):
            own = {name: gains[name] for name in self.actions if self._channel(name) is capacity}
            rows, numbers = self._fill(capacity, own, free, overdue, everybody)
            chosen[rows], reason[rows], free[rows] = numbers, overdue[rows] * _OVERDUE, False
        rows = (chosen != NONE).nonzero()[0]
        order(Choices(rows, chosen[rows], reason=reason[rows]))

    def _attempt_gains(self, frame: Frame) -> dict[str, Floats]:
        """What one attempt is expected to gain, with what it leads to and less what it costs."""
        lapsed, if_reached = self.beliefs.lapsed, self._gains.of(self._judged, frame)
        gains = {}
        for name in self.actions:
            well, if_lapsed = if_reached[name]
            for sequel, calls_in, chance in self._follow_ups[name]:
                adds_well, adds_lapsed = (
                    self._sequel_gain(sequel, calls_in, gain) for gain in if_reached[sequel]
                )
                well = well + chance.mean(frame) * adds_well
                if_lapsed = if_lapsed + chance.mean(frame, True) * adds_lapsed
            channel = self._channel(name)
            gains[name] = channel.answers * (well + lapsed * (if_lapsed - well))
            if self._spec.worth is not None:
                gains[name] -= channel.attempt_cost(name) / self._spec.worth
        return gains

    def _sequel_gain(self, name: str, calls_in: bool, if_reached: Floats) -> Floats:
        """A follow-up's gain, less what its minutes would have gained elsewhere."""
        channel = self._channel(name)
        if calls_in:
            return if_reached - channel.lasting_price * channel.answered_min(name)
        takes_min = channel.attempt_min(name) / (channel.answers + 1e-9)
        net = channel.reach_chance(name) * (if_reached - channel.lasting_price * takes_min)
        # One of its own actions that is worth the minutes would be ordered anyway.
        return np.minimum(net, 0) if name in self.actions else net

    def _fill(
        self,
        capacity: Capacity,
        gains: dict[str, Floats],
        free: Flags,
        overdue: Flags,
        frame: Frame,
    ) -> tuple[Ints, Ints]:
        """The patients whom one channel takes, and the action for each."""
        board, until_ms = self.observer.board, self._spec.wake_after(int(frame.now_ms))
        count = len(free)
        best, numbers, minutes = np.full(count, -np.inf), np.full(count, NONE), np.zeros(count)
        for name, gain in gains.items():
            number, takes_min = board.action_numbers[name], capacity.attempt_min(name)
            able = free & capacity.may_go(name, frame, until_ms)
            able[able] = board.is_eligible(np.full(able.sum(), number), frame.only(able))
            # Once minutes are scarce, a longer call must earn its extra ones.
            net = gain - capacity.price * takes_min
            better = able & ((gain > 0) | overdue) & (net > best)
            best, minutes = np.where(better, net, best), np.where(better, takes_min, minutes)
            numbers[better] = number
        rows = (numbers != NONE).nonzero()[0]
        index = best[rows] / minutes[rows] + capacity.price
        rank = -index * (1 + 1e-6 * self._ties.uniform(rows, frame.occurrence))
        turn = rank.argsort()
        rows, index = rows[turn], index[turn]
        fits = capacity.fit(rows, minutes[rows], frame, until_ms)
        if fits.any():
            capacity.prices.append(0.0 if fits.all() else max(0.0, float(index[fits][-1])))
        if self._groups or overdue.any():
            rows = rows[self._fair_turns(rows, minutes[rows], fits, overdue[rows], frame)]
            fits = capacity.fit(rows, minutes[rows], frame, until_ms)
        return rows[fits], numbers[rows[fits]]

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
