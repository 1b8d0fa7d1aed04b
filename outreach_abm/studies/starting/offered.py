"""Offered load: the work that a policy makes when nothing has to wait for staff."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outreach_abm.channels.calendar import Calendar
from outreach_abm.channels.rota import Rota
from outreach_abm.channels.team import Team
from outreach_abm.core.arrays import Floats
from outreach_abm.core.records import LogName
from outreach_abm.core.units import DAY_MS, HOUR_MS, NEVER_MS
from outreach_abm.metrics.groups import ratio
from outreach_abm.model import OutreachModel
from outreach_abm.policies.plugins import Plugin
from outreach_abm.scenario import schema
from outreach_abm.studies.running.arms import Arm

# A run stops at the end of the week in which it passes either, or at once at five times that.
MOST_PATIENT_DAYS, MOST_CALLS = 2_000_000, 100_000
_ALL = ""  # Stands for a channel's work whatever the skill.


@dataclass(frozen=True)
class Load:
    """A channel's work under one policy, or the part of it that needs `skill`.

    It covers `days` days from `first_day`. `load` is `offered_h / rostered_h`, and None if no hours
    are rostered. A message channel's hours are those of sending, and None if it has no pace.
    """

    policy: str
    channel: str
    skill: str | None
    first_day: int
    days: int
    is_whole_run: bool  # False if a large run was cut short.
    attempts: int  # Calls in are included.
    offered_h: float | None
    rostered_h: float | None
    load: float | None
    busiest_week_load: float | None
    no_skill: int  # Patients whose calls nobody can take, and which the hours leave out.


def offered_load(arm: Arm, plugins: Sequence[Plugin] = ()) -> list[Load]:
    """Measure each channel that has work under the policy, in one run with ample staff."""
    return _Meter(arm, plugins).run()


class _Meter:
    def __init__(self, arm: Arm, plugins: Sequence[Plugin]) -> None:
        self._arm, self._scenario = arm, arm.scenario
        days = arm.scenario.days
        self._busy_h: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(days))
        self._attempts: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(days))
        self._calls = 0
        channels = {name: _ample(spec) for name, spec in arm.scenario.channels.items()}
        ample = arm.scenario.model_copy(update={"channels": channels})
        self._model = OutreachModel(ample, arm.policy, log=self._read, plugins=plugins)

    def run(self) -> list[Load]:
        model = self._model
        while model.running and not self._has_enough():
            model.step()
            self._drain()
        model.board.finish()
        model.board.journal.drain()
        return [load for name in model.board.channels for load in self._loads(name)]

    def _has_enough(self) -> bool:
        day = self._model.day
        spent = max(day * self._model.cohort.size / MOST_PATIENT_DAYS, self._calls / MOST_CALLS)
        return spent >= (5 if day % 7 else 1)

    def _drain(self) -> None:
        """Read calls on their own day, while what each patient needs is as it was."""
        for team in self._model.board.teams:
            team.drain()
            team.line.tape.drain()
        self._model.board.journal.drain()

    def _read(self, log: LogName, rows: Mapping[str, NDArray[Any]]) -> None:
        if log == "contacts":
            start_ms = rows["start_ms"]
            made = start_ms != NEVER_MS
        elif log == "inbound":
            start_ms = rows["time_ms"] + rows["wait_ms"]
            made = rows["worker"] >= 0
        else:
            return
        board, now_ms = self._model.board, self._model.day * DAY_MS
        hours = (np.minimum(rows["end_ms"], int(board.env.now)) - start_ms) / HOUR_MS
        for name, channel in board.channels.items():
            mine = (made & (rows["channel"] == board.journal.label(name))).nonzero()[0]
            parts = {_ALL: mine}
            if isinstance(channel, Team):
                self._calls += len(mine)
                known = mine[rows["patient"][mine] >= 0]
                needs = channel.lanes.needing(rows["patient"][known], max(0, now_ms - 1))
                parts |= {skill: known[flags] for skill, flags in needs.items()}
            for skill, part in parts.items():
                day = start_ms[part] // DAY_MS
                self._attempts[name, skill] += np.bincount(day, None, self._scenario.days)
                self._busy_h[name, skill] += np.bincount(day, hours[part], self._scenario.days)

    def _loads(self, name: str) -> Iterator[Load]:
        spec, channel = self._scenario.channels[name], self._model.board.channels[name]
        first = self._scenario.warmup_ms // DAY_MS
        measured = slice(first if first < self._model.day else 0, self._model.day)
        rostered: Mapping[str, Floats]
        if isinstance(spec, schema.CallChannel):
            rostered = _rostered_h(spec, self._scenario)
        else:
            rostered = {_ALL: np.zeros(self._scenario.days)}
            midnights = np.arange(self._scenario.days + 1) * DAY_MS
            for start, end in channel.hours:
                rostered[_ALL][:] += np.diff(midnights.clip(start, end)) / HOUR_MS
        for skill, daily_h in rostered.items():
            attempts, work_h = self._attempts[name, skill], self._busy_h[name, skill]
            figures: tuple[float | None, float | None, float | None, float | None]
            if isinstance(spec, schema.CallChannel):
                figures = _compare(work_h[measured], daily_h[measured])
            elif spec.per_second:
                figures = _compare(attempts[measured] / spec.per_second / 3600, daily_h[measured])
            else:
                figures = None, None, None, None
            offered_h, rostered_h, load, busiest_week_load = figures
            yield Load(
                self._arm.key,
                name,
                skill or None,
                measured.start,
                measured.stop - measured.start,
                self._model.day == self._scenario.days,
                int(attempts[measured].sum()),
                offered_h,
                rostered_h,
                load,
                busiest_week_load,
                int(channel.lanes.without_skill.sum())
                if isinstance(channel, Team) and not skill
                else 0,
            )


def _compare(work_h: Floats, rostered_h: Floats) -> tuple[float, float, float | None, float | None]:
    """Both totals, their ratio, and the highest ratio of any whole week."""
    weeks = (slice(day, day + 7) for day in range(0, len(work_h) - 6, 7))
    weekly = [ratio(float(work_h[week].sum()), float(rostered_h[week].sum())) for week in weeks]
    work, rostered = float(work_h.sum()), float(rostered_h.sum())
    busiest = max((each for each in weekly if each is not None), default=None)
    return work, rostered, ratio(work, rostered), busiest


def _ample(spec: schema.Channel) -> schema.Channel:
    """The channel, open for the same hours, with ten times the staff and at least 500."""
    if isinstance(spec, schema.MessageChannel):
        return spec.model_copy(update={"per_second": None})
    skills = frozenset().union(*(shift.skills for shift in spec.shifts if shift.staff))
    shifts = [shift for shift in spec.shifts if shift.staff] or spec.shifts
    alike = defaultdict(list)
    for shift in shifts:
        alike[shift.weekdays, shift.hours, shift.from_, shift.until].append(shift)
    common = {"name": None, "breaks": (), "skills": skills}
    ample = tuple(
        group[0].model_copy(update=common | {"staff": max(500, 10 * sum(s.staff for s in group))})
        for group in alike.values()
    )
    absent = schema.CallChannel.model_fields["absent"].default
    return spec.model_copy(update={"shifts": ample, "caseload": None, "absent": absent})


def _rostered_h(spec: schema.CallChannel, scenario: schema.Scenario) -> dict[str, Floats]:
    """Each day's hours less breaks: of everybody, and of those with each skill."""
    midnights = range(0, (scenario.days + 1) * DAY_MS, DAY_MS)
    rota = Rota(spec.shifts, Calendar.of(scenario, spec.closed), None, midnights)
    members = {_ALL: -1}
    for skill in sorted({s for worker in rota.workers for s in worker.skills if spec.needs}):
        members[skill] = sum(1 << k for k, w in enumerate(rota.workers) if skill in w.skills)
    hours = {skill: np.zeros(scenario.days) for skill in members}
    for duty, following in pairwise(rota.duties):
        if (day := duty.from_ms // DAY_MS) < scenario.days:
            length_h = (following.from_ms - duty.from_ms) / HOUR_MS
            for skill, workers in members.items():
                hours[skill][day] += (duty.workers & workers).bit_count() * length_h
    return hours
