"""Surveys and passive signals: prompts on a timetable, and what policies may read of them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.scope import Changes, Meaning
from outreach_abm.patients.signals import features
from outreach_abm.patients.signals.features import COMPLETED_MS, IS_MISSED, KEEP_MS, Moments
from outreach_abm.patients.signals.series import Series, count_of, mean_of
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

if TYPE_CHECKING:
    from outreach_abm.patients.cohort import Cohort


class _Survey:
    def __init__(self, name: str, spec: schema.Survey, size: int) -> None:
        self.name, self.spec = name, spec
        self.answers = Series(size, len(spec.items), KEEP_MS)

    def bind(self, cohort: Cohort) -> None:
        scope, spec, purpose = cohort.scope, self.spec, f"surveys/{self.name}"
        self.completed = scope.bind(spec.completed, f"{purpose}/completed")
        self.skips_day = scope.bind(spec.skips_day, f"{purpose}/skips_day")
        self.tires = scope.bind(spec.tires, f"{purpose}/tires")
        self.items = [scope.bind(i.value, f"{purpose}/{name}") for name, i in spec.items.items()]
        self.luck = scope.draws.stream(purpose)


class Surveys:
    """A lapse stays unknown until the next completed survey that is not passive."""

    def __init__(
        self, cohort: Cohort, surveys: Mapping[str, schema.Survey], journal: Journal
    ) -> None:
        self._cohort, self._journal = cohort, journal
        scope = cohort.scope
        self._surveys = {name: _Survey(name, spec, scope.size) for name, spec in surveys.items()}
        self._prompts = Series(scope.size, 2, KEEP_MS)
        self._lapses = Series(scope.size, 1, KEEP_MS)
        self._unreported: list[tuple[Ints, int]] = []
        # Shared, so that a patient who skips a day skips all of that day's surveys.
        self._day_luck = scope.draws.stream("surveys/day")
        self.times_ms = sorted({at_ms for spec in surveys.values() for at_ms in spec.at_ms})
        if cohort.lapses and not all(spec.passive for spec in surveys.values()):
            cohort.lapses.on_onset.append(lambda *onset: self._unreported.append(onset))
        self._items: dict[str, tuple[Series, int]] = {}
        for survey in self._surveys.values():
            for column, item in enumerate(survey.spec.items):
                self._items[item] = survey.answers, column
                scope.define_column(item, survey.answers.latest[column], Changes.ANY_TIME)
        scope.define("mean_answer", self._mean_answer)
        scope.define("missed_surveys", self._missed_surveys)
        scope.define("reported_lapses", self._reported_lapses)
        for name, last_ms in (
            ("days_since_survey", self._prompts.latest[COMPLETED_MS]),
            ("days_since_reported_lapse", self._lapses.latest[0]),
        ):
            scope.define_value(name, _days_since(last_ms), Changes.ANY_TIME)

    def start(self) -> None:
        for survey in self._surveys.values():
            survey.bind(self._cohort)

    def _mean_answer(self, item: str, days: int) -> Meaning:
        series, column = self._items[item]
        return _over(series, days, column, mean_of)

    def _missed_surveys(self, days: int) -> Meaning:
        return _over(self._prompts, days, IS_MISSED, lambda missed: np.nansum(missed, axis=0))

    def _reported_lapses(self, days: int) -> Meaning:
        return _over(self._lapses, days, 0, count_of)

    def feature_table(self, names: list[str], frame: Frame, first_weekday: int) -> Floats:
        """Features from these surveys, as of the frame's time."""
        at = Moments(frame.rows, frame.now_ms, self._cohort.enrollment.joined_ms[frame.rows])
        answers = [self._surveys[name].answers for name in names]
        return features.feature_table(answers, self._lapses, self._prompts, at, first_weekday)

    def prompt(self, now_ms: int) -> None:
        day, time_ms = divmod(now_ms, DAY_MS)
        for survey in self._surveys.values():
            if time_ms in survey.spec.at_ms:
                turn = day * len(survey.spec.at_ms) + survey.spec.at_ms.index(time_ms)
                self._ask(survey, self._cohort.enrollment.reachable(now_ms, turn), now_ms)

    def _ask(self, survey: _Survey, asked: Frame, now_ms: int) -> None:
        done = survey.luck.uniform(asked.rows, asked.occurrence) < survey.completed.chances(asked)
        if survey.spec.skips_day.constant != 0:
            day_luck = self._day_luck.uniform(asked.rows, now_ms // DAY_MS)
            done &= day_luck >= survey.skips_day.chances(asked)
        frame = asked.only(done)
        values = np.full((len(survey.items), len(frame.rows)), np.nan)
        for row, item, spec in zip(values, survey.items, survey.spec.items.values(), strict=True):
            if spec.at_ms is None or now_ms % DAY_MS in spec.at_ms:
                row[:] = item.numbers(frame)
        values[np.isinf(values)] = np.nan
        survey.answers.add(frame.rows, now_ms, values)
        if not survey.spec.passive:
            self._prompts.add(asked.rows, now_ms, features.prompt_values(done, now_ms))
            self._report_lapses(frame.rows, now_ms)
        if self._cohort.fatigue and survey.spec.tires.constant != 0:
            self._cohort.fatigue.tire(asked.rows, now_ms, survey.tires.chances(asked))
        if self._journal.is_kept:
            self._log(survey, asked.rows, done, values, now_ms)

    def _report_lapses(self, rows: Ints, now_ms: int) -> None:
        tells = np.zeros(self._cohort.size, np.bool_)
        tells[rows] = True
        unreported, self._unreported = self._unreported, []
        for lapsed, onset_ms in unreported:
            if len(told := lapsed[tells[lapsed]]):
                self._lapses.add(told, onset_ms, np.full((1, len(told)), float(onset_ms)))
                self._journal.event("lapse_reported", told, now_ms)
            if len(rest := lapsed[~tells[lapsed] & (self._cohort.enrollment.stopped[lapsed] == 0)]):
                self._unreported.append((rest, onset_ms))

    def _log(self, survey: _Survey, asked: Ints, done: Flags, values: Floats, now_ms: int) -> None:
        items, positions = (~np.isnan(values)).nonzero()
        labels = self._journal.labels_of(survey.spec.items)
        self._journal.log(
            "surveys",
            len(asked) + len(items),
            time_ms=now_ms,
            patient=np.concatenate([asked, asked[done][positions]]),
            survey=self._journal.label(survey.name),
            item=np.concatenate([np.full(len(asked), -1), labels[items]]),
            value=np.concatenate([done, values[items, positions]]),
        )


def _over(series: Series, days: int, column: int, summary: Callable[[Floats], Floats]) -> Meaning:
    series.keep_ms = max(series.keep_ms, days * DAY_MS)

    def read(frame: Frame) -> Floats:
        seen = series.seen(frame.rows, frame.now_ms, slice(column, column + 1))
        return summary(seen.within(days * DAY_MS)[:, 0])

    return Meaning(read, Changes.ANY_TIME)


def _days_since(last_ms: Floats) -> Callable[[Frame], Floats]:
    def read(frame: Frame) -> Floats:
        days = (frame.now_ms - frame.of(last_ms)) / DAY_MS
        return np.where(np.isnan(days), np.inf, days)

    return read
