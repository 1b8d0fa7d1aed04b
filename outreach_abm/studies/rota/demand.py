"""What allowed shifts cost over a run, and how many people each stretch of it seems to need."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from outreach_abm.analysis.covering import Needs
from outreach_abm.analysis.erlang import fewest_staff
from outreach_abm.channels.calendar import Calendar, OpenHours
from outreach_abm.channels.rota import Rota
from outreach_abm.core.arrays import Flags, Ints
from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS
from outreach_abm.scenario import times
from outreach_abm.scenario.schema import CallChannel, Scenario
from outreach_abm.studies.rota.files import Allowed

LEVELS_PER_PERSON = 4


class Period(NamedTuple):
    """The times at which the same shifts are on, and callers ring at the same rate."""

    on_shift: tuple[int, ...]
    on_duty: tuple[int, ...]  # Without those on a break.
    per_hour: float


class Demand:
    """Shifts go by their position in `allowed`. Hours and costs leave out the warm-up."""

    def __init__(self, scenario: Scenario, name: str, allowed: Sequence[Allowed]) -> None:
        channel = scenario.channels[name]
        assert isinstance(channel, CallChannel)
        self._channel, self._allowed = channel, allowed
        self._has_orders = any(action.channel == name for action in scenario.actions.values())
        self._handle_ms = channel.talk_time_ms.mean + channel.wrap_time_ms.mean
        self.skills = sorted({s for each in allowed for s in each.parts[0].skills if channel.needs})

        calendar = Calendar.of(scenario, channel.closed)
        rotas = [Rota(each.parts, calendar, None, [0]) for each in allowed]
        inbound = channel.inbound
        line = calendar.weekly(times.EVERY_DAY, (inbound and inbound.hours) or [times.ALL_DAY])
        end_ms = scenario.days * DAY_MS
        edges = {scenario.warmup_ms, *range(0, end_ms + 1, HOUR_MS), *line.starts, *line.ends}
        for rota in rotas:
            edges.update(rota.hours.starts, rota.hours.ends, (d.from_ms for d in rota.duties))
        edges_ms = np.array(sorted(e for e in edges if scenario.warmup_ms <= e <= end_ms))
        starts_ms, hours = edges_ms[:-1], np.diff(edges_ms) / HOUR_MS
        on_shift = np.array([_within(rota.hours, starts_ms) for rota in rotas])
        on_duty = np.array([_within(_duty_hours(rota), starts_ms) for rota in rotas])
        rates = np.zeros(len(starts_ms))
        if inbound:
            hour = (starts_ms // HOUR_MS + 24 * scenario.start.weekday()) % (7 * 24)
            rates = np.ravel(inbound.per_hour)[hour] * _within(line, starts_ms)

        self.hours: list[float] = (on_duty @ hours).tolist()
        self.most = [each.most * (h > 0) for each, h in zip(allowed, self.hours, strict=True)]
        self.costs, self.in_money = self._costs()
        usable = np.array(self.most)[:, None] > 0
        on_shift, on_duty = on_shift & usable, on_duty & usable
        self.uncovered_hours = float(hours[(rates > 0) & ~on_shift.any(axis=0)].sum())
        self._periods = sorted(
            {
                Period(_positions(shifts), _positions(duties), rate)
                for shifts, duties, rate in zip(on_shift.T, on_duty.T, rates.tolist(), strict=True)
                if shifts.any()
            }
        )

    def _costs(self) -> tuple[list[float], bool]:
        wage = self._channel.cost.per_staff_hour
        in_money = bool(wage) or any(each.cost is not None for each in self._allowed)
        costs = []
        for each, hours in zip(self._allowed, self.hours, strict=True):
            if each.cost is not None:
                spans = [part.hours for part in each.parts]
                breaks = [pause for part in each.parts for pause in part.breaks]
                paid_ms = sum(b - a for a, b in spans) - sum(b - a for a, b in breaks)
                costs.append(each.cost * hours * HOUR_MS / paid_ms if hours else 0.0)
            elif in_money and not wage:
                raise InputError(
                    "this shift has no cost, though others do; give it one, "
                    "or set the channel's cost.per_staff_hour",
                    each.parts[0].place,
                )
            else:
                costs.append(hours * (wage or 1))
        return costs, in_money

    @property
    def counts_open_hours(self) -> bool:
        """Whether a deadline runs only while somebody is on shift."""
        deadlines = self._channel.service_target, self._channel.expires
        return self._has_orders and any(each and each.kind == "open" for each in deadlines)

    def open_hours(self) -> Needs:
        """Somebody on shift wherever closing would hide callers, or stop a deadline's clock."""
        periods = (each for each in self._periods if each.per_hour or self.counts_open_hours)
        return {each.on_shift: 1 for each in periods}

    def with_skill(self, skill: str, shifts: Iterable[int]) -> tuple[int, ...]:
        return tuple(
            s for s in shifts if self.most[s] and skill in self._allowed[s].parts[0].skills
        )

    def needs(self, level: int) -> Needs:
        """A guess that grows with `level`: square-root staffing, and even cover for orders."""
        spare = level / LEVELS_PER_PERSON
        for_orders = ceil(spare) if self._has_orders else 0
        wanted = []
        for period in self._periods:
            load = self._load(period)
            for_callers = max(0, ceil(load + (spare - 1) * sqrt(load)))
            wanted.append((period.on_duty, for_callers + for_orders))
            wanted += [(self.with_skill(s, period.on_duty), for_orders) for s in self.skills]
        return _largest(wanted)

    def erlang_needs(self, level: float) -> Needs | None:
        """Erlang C's staff for each hour, or None if the channel has other work than callers."""
        inbound = self._channel.inbound
        if self._has_orders or inbound is None or inbound.service_target_ms is None:
            return None
        minutes = self._handle_ms / MINUTE_MS, inbound.service_target_ms / MINUTE_MS
        return _largest(
            (each.on_duty, fewest_staff(self._load(each), *minutes, level))
            for each in self._periods
        )

    def _load(self, period: Period) -> float:
        return period.per_hour * self._handle_ms / HOUR_MS


def _largest(wanted: Iterable[tuple[tuple[int, ...], int]]) -> Needs:
    needs: defaultdict[tuple[int, ...], int] = defaultdict(int)
    for shifts, need in wanted:
        needs[shifts] = max(needs[shifts], need)
    return needs


def _duty_hours(rota: Rota) -> OpenHours:
    turns = pairwise(rota.duties)
    return OpenHours((duty.from_ms, after.from_ms) for duty, after in turns if duty.workers)


def _within(hours: OpenHours, times_ms: Ints) -> Flags:
    return np.asarray(hours.windows(times_ms)[0] <= times_ms)


def _positions(flags: Flags) -> tuple[int, ...]:
    return tuple(np.flatnonzero(flags).tolist())
