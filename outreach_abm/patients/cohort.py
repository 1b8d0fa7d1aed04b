"""All patients, as columns, and what happens to them as a step ends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.draws import Draws
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.barriers import Barriers
from outreach_abm.patients.enrollment import Enrollment
from outreach_abm.patients.fatigue import Fatigue
from outreach_abm.patients.hidden import HiddenValues
from outreach_abm.patients.history import History
from outreach_abm.patients.lapse import Lapses
from outreach_abm.patients.population import Population
from outreach_abm.patients.response import Responses
from outreach_abm.patients.scope import Changes, Scope
from outreach_abm.patients.signals.surveys import Surveys
from outreach_abm.patients.state import UserState
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.schema import Scenario


class Cohort:
    """Building it defines names. `start` reads them, once the channels have defined theirs."""

    def __init__(
        self, scenario: Scenario, population: Population, draws: Draws, journal: Journal
    ) -> None:
        spec = scenario.patients
        self.size = population.size
        self.population = population
        self.scope = scope = Scope(self.size, draws, scenario.step_ms)
        _define_calendar(scope, scenario.start.weekday())
        scope.define_column("patient", scope.rows.astype(np.float64), Changes.NEVER)
        for name, trait in population.traits.items():
            scope.define_column(name, trait, Changes.NEVER)

        follow_up_ms = scenario.population.follow_up_ms if scenario.population else None
        self.enrollment = Enrollment(scope, population.joined_ms, follow_up_ms)
        self.history = History(scope, scenario.days)
        self.hidden = HiddenValues(scope, spec.hidden)
        set_by_actions = {
            name for a in scenario.actions.values() for then in a.then for name in then.sets
        }
        self.state = UserState(scope, spec.state, set_by_actions)
        self.barriers = Barriers(scope, spec.barriers, journal) if spec.barriers else None
        self.fatigue = Fatigue(scope, spec.fatigue.half_life_ms) if spec.fatigue else None
        self.lapses = Lapses(scope, spec.lapse, journal) if spec.lapse else None
        self.responses = Responses(scope, spec.response, self.enrollment, journal)
        self.surveys = Surveys(self, spec.surveys, journal) if spec.surveys else None
        self.takes_doses = self.barriers is not None or self.lapses is not None
        self._has_profiles = spec.barriers is not None and bool(spec.barriers.profiles)

    def start(self) -> None:
        # State may start from drawn barriers, and barriers that are expressions from state.
        first = (self.barriers, self.state) if self._has_profiles else (self.state, self.barriers)
        for part in (*first, self.lapses, self.responses, self.surveys):
            if part is not None:
                part.start()
        self.state.begin_step()

    def advance(self, now_ms: int) -> tuple[Frame, Flags | None]:
        """End a step. Return who was advanced, and at a day's end who took the dose."""
        step = now_ms // self.scope.step_ms - 1
        frame = self.enrollment.advancing(now_ms, step)
        self.hidden.drift(step)
        if self.barriers:
            self.barriers.change(frame, now_ms)
        if self.lapses:
            self.lapses.advance(frame, now_ms)
        self.responses.advance(frame, now_ms)
        took = self._dose(frame, now_ms) if self.takes_doses and now_ms % DAY_MS == 0 else None
        self.state.update(frame)
        return frame, took

    def _dose(self, frame: Frame, now_ms: int) -> Flags:
        if self.barriers:
            luck: Floats = self.scope.draws.in_turn("dose", now_ms // DAY_MS).random(self.size)
            took: Flags = frame.of(luck) < self.barriers.dose_chance(frame)
        else:
            took = np.ones(len(frame.rows), np.bool_)
        if self.lapses:
            took &= ~frame.of(self.lapses.lapsed)
        self.history.record_doses(frame, took)
        return took

    def begin_step(self, now_ms: int) -> None:
        if now_ms % DAY_MS == 0:
            self.history.begin_day()
            if self.barriers:
                self.barriers.begin_day()
        if self.fatigue:
            self.fatigue.begin_step(now_ms)
        if self.lapses:
            self.lapses.begin_step(now_ms)
        self.state.begin_step()
        self.scope.forget()


def _define_calendar(scope: Scope, first_weekday: int) -> None:
    def day(frame: Frame) -> Ints | int:
        return frame.today_ms // DAY_MS

    def whole(value: Ints | int) -> NDArray[Any]:
        return np.asarray(value, np.float64)

    scope.define_value("day", lambda frame: whole(day(frame)), Changes.EACH_DAY)
    scope.define_value(
        "weekday", lambda frame: whole((day(frame) + first_weekday) % 7), Changes.EACH_DAY
    )
    scope.define_value(
        "hour", lambda frame: whole(frame.today_ms % DAY_MS // HOUR_MS), Changes.EACH_HOUR
    )
