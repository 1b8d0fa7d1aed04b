"""Forecasts of a lapse that policies can name: from a fitted model, or of a chosen quality."""

from math import sqrt
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit, ndtri

from outreach_abm.core.arrays import Categories, Floats, Ints
from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.patients.signals.features import feature_list
from outreach_abm.patients.signals.replay import count_through
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

if TYPE_CHECKING:
    from outreach_abm.patients.cohort import Cohort


class FittedForecast:
    def __init__(self, spec: schema.Forecast, cohort: Cohort, scenario: schema.Scenario) -> None:
        assert spec.fitted is not None
        self._model, self._cohort = spec.fitted, cohort
        self._first_weekday = scenario.start.weekday()
        own = {name: list(survey.items) for name, survey in scenario.patients.surveys.items()}
        wanted = set(self._model.sources)
        self._surveys = [name for name, items in own.items() if wanted & set(items)]
        offered = feature_list({name: own[name] for name in self._surveys})
        positions = {feature.name: number for number, feature in enumerate(offered)}
        for name in self._model.features:
            if name not in positions:
                problem = f'the model needs the feature "{name}"; add its item to a survey'
                raise InputError(problem, spec.place)
        self._positions = [positions[name] for name in self._model.features]
        self._last: tuple[Frame, Floats] | None = None

    def _features(self, frame: Frame) -> Floats:
        # Rules often name a forecast several times at one wake.
        if (
            self._last is None
            or self._last[0].rows is not frame.rows
            or not _same_time(self._last[0], frame)
        ):
            assert self._cohort.surveys is not None
            table = self._cohort.surveys.feature_table(self._surveys, frame, self._first_weekday)
            self._last = frame, table[self._positions]
        return self._last[1]

    def chance(self, frame: Frame) -> Floats:
        return self._model.chance(self._features(frame))

    def top_risk(self, frame: Frame) -> Categories:
        """The source whose features add most to each forecast; missing if none adds anything."""
        parts = self._model.by_source(self._model.contributions(self._features(frame)))
        totals = np.array([np.zeros(len(frame.rows)), *parts.values()])
        return Categories(totals.argmax(axis=0), ("", *parts))


def _same_time(one: Frame, other: Frame) -> bool:
    return one.ending == other.ending and np.array_equal(one.now_ms, other.now_ms)


class ChosenForecast:
    """The lapses that would come with no outreach, seen through noise that gives the auROC.

    The score is binormal, and its noise is kept for a window's length, so that asking again
    within that time tells nothing new.
    """

    def __init__(
        self, name: str, spec: schema.Forecast, cohort: Cohort, onsets: tuple[Ints, Ints]
    ) -> None:
        self._name, self._spec, self._cohort = name, spec, cohort
        self._rows, self._onset_ms = onsets
        self._noise = cohort.scope.draws.stream(f"models/{name}")

    def start(self, days: int) -> None:
        scope, enrollment, spec = self._cohort.scope, self._cohort.enrollment, self._spec
        assert spec.auroc is not None
        quality = scope.bind(spec.auroc, f"models/{self._name}/auroc")
        auroc = quality.within(scope.everybody(0), 0.5, 1, "an auROC is from 0.5 to 1")
        self._separation = sqrt(2) * ndtri(np.minimum(auroc, 1 - 1e-15))
        # The share of followed time from which a window holds an onset.
        first_ms, last_ms = enrollment.joined_ms, np.minimum(enrollment.leaves_ms, days * DAY_MS)
        until_ms = self._onset_ms - spec.lead_ms
        earlier_ms = np.where(np.diff(self._rows, prepend=-1) == 0, np.roll(until_ms, 1), -NEVER_MS)
        from_ms = np.maximum.reduce([until_ms - spec.window_ms, earlier_ms, first_ms[self._rows]])
        covered_ms = np.maximum(np.minimum(until_ms, last_ms[self._rows]) - from_ms, 0)
        share = covered_ms.sum(dtype=np.float64) / max(
            1, (last_ms - first_ms).sum(dtype=np.float64)
        )
        self._prior = logit(np.clip(share, 1e-9, 1 - 1e-9))

    def chance(self, frame: Frame) -> Floats:
        rows, window_ms = frame.rows, self._spec.window_ms
        from_ms = np.broadcast_to(frame.now_ms + self._spec.lead_ms, len(rows))
        before, through = (
            count_through(self._rows, self._onset_ms, rows, at_ms)
            for at_ms in (from_ms, from_ms + window_ms)
        )
        gap = self._separation[rows]
        score = gap * (through > before) + ndtri(
            self._noise.uniform(rows, frame.now_ms // window_ms)
        )
        chance: Floats = expit(self._prior + gap * (score - gap / 2))
        return chance
