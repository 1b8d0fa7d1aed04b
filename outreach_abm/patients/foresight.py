"""Give a scenario's `models` their meaning in a run."""

from functools import partial

import numpy as np

from outreach_abm.core.arrays import Ints
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.cohort import Cohort
from outreach_abm.patients.scope import Changes, Meaning
from outreach_abm.patients.signals.forecasts import ChosenForecast, FittedForecast
from outreach_abm.scenario.schema import Scenario


class Foresight:
    """A forecast is built when an expression first names it, so only its users pay for it."""

    def __init__(self, scenario: Scenario, cohort: Cohort) -> None:
        self._scenario, self._cohort = scenario, cohort
        self._built: dict[str, ChosenForecast | FittedForecast] = {}
        self._onsets: tuple[Ints, Ints] | None = None
        for name in scenario.models:
            cohort.scope.define(name, partial(self._chance, name))
        cohort.scope.define("top_risk", self._top_risk)

    def _forecast(self, name: str) -> ChosenForecast | FittedForecast:
        if name not in self._built:
            scenario, spec = self._scenario, self._scenario.models[name]
            if spec.fitted is not None:
                self._built[name] = FittedForecast(spec, self._cohort, scenario)
            else:
                self._onsets = self._onsets or self._onsets_left_alone()
                chosen = self._built[name] = ChosenForecast(name, spec, self._cohort, self._onsets)
                chosen.start(scenario.days)
        return self._built[name]

    def _chance(self, name: str) -> Meaning:
        return Meaning(self._forecast(name).chance, Changes.ANY_TIME)

    def _top_risk(self, name: str) -> Meaning:
        forecast = self._forecast(name)
        assert isinstance(forecast, FittedForecast)
        return Meaning(forecast.top_risk, Changes.ANY_TIME)

    def _onsets_left_alone(self) -> tuple[Ints, Ints]:
        """Live the run ahead, with the same luck and no outreach. Sorted by patient and time."""
        scenario, real = self._scenario, self._cohort
        twin = Cohort(scenario, real.population, real.scope.draws, Journal(None))
        nothing = Meaning(lambda frame: np.float64(0), Changes.NEVER)
        for name in ("assigned", "open", "backlog"):
            twin.scope.define(name, lambda _: nothing)
        rows, times_ms = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]

        def note(lapsed: Ints, now_ms: int) -> None:
            rows.append(lapsed)
            times_ms.append(np.full(len(lapsed), now_ms))

        assert twin.lapses is not None
        twin.lapses.on_onset.append(note)
        twin.start()
        ahead_ms = max(spec.lead_ms + spec.window_ms for spec in scenario.models.values())
        step_ms, end_ms = scenario.step_ms, scenario.days * DAY_MS
        prompts_ms = twin.surveys.times_ms if twin.surveys else []
        for now_ms in range(step_ms, end_ms + ahead_ms + 1, step_ms):
            day_ms, from_ms = divmod(now_ms - step_ms, DAY_MS)
            for at_ms in prompts_ms:
                if twin.surveys and from_ms <= at_ms < from_ms + step_ms:
                    twin.surveys.prompt(day_ms * DAY_MS + at_ms)
            twin.advance(now_ms)
            twin.begin_step(now_ms)
        all_rows, all_ms = np.concatenate(rows), np.concatenate(times_ms)
        order = np.lexsort((all_ms, all_rows))
        return all_rows[order], all_ms[order]
