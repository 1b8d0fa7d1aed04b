"""How patients fared: shares of patient-days, shares of patients, and the scenario's outcomes."""

import numpy as np

from outreach_abm.core.arrays import Column, Flags, Floats, Ints, OneOrMany
from outreach_abm.core.records import Flag
from outreach_abm.core.units import DAY_MS
from outreach_abm.metrics.groups import Grouping, Metrics, ratio
from outreach_abm.patients.cohort import Cohort
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.schema import Scenario


class PatientAccount:
    def __init__(self, scenario: Scenario, cohort: Cohort) -> None:
        self._scenario, self._cohort = scenario, cohort
        size, days = cohort.size, scenario.days
        self._outcomes = {
            name: cohort.scope.bind(expression, f"outcomes/{name}")
            for name, expression in scenario.outcomes.items()
        }
        self._values = {name: np.full(size, np.nan) for name in self._outcomes}
        self._finished = np.zeros(size, np.bool_)
        self._responses_before = np.zeros(size, np.int32)
        self._opted_out_before = np.zeros(size, np.bool_)
        self._doses = np.zeros(size, np.uint16)
        self._lapsed_steps = np.zeros(size, np.int32)
        joined_day = cohort.enrollment.joined_ms // DAY_MS
        joins = np.bincount(joined_day, minlength=days).astype(np.float64)
        self._price = scenario.population.cost if scenario.population else 0.0
        self.daily_cost: Floats = joins * self._price
        self._joined = joins.cumsum()
        self._counts = {
            key: np.zeros(days)
            for key in ("patients", "patient_steps", "doses", "lapsed", "responded", "opted_out")
        }

    def count_step(self, frame: Frame, took: Flags | None, now_ms: int) -> None:
        cohort, counts, day = self._cohort, self._counts, (now_ms - 1) // DAY_MS
        measured = now_ms > self._scenario.warmup_ms
        if cohort.lapses:
            lapsed = frame.of(cohort.lapses.lapsed)
            counts["patient_steps"][day] += len(lapsed)
            counts["lapsed"][day] += np.count_nonzero(lapsed)
            if measured:
                self._lapsed_steps[frame.index] += lapsed.view(np.uint8)
        if took is not None:
            counts["doses"][day] = np.count_nonzero(took)
            if measured:
                self._doses[frame.index] += took.view(np.uint8)
        if now_ms % DAY_MS == 0:
            counts["patients"][day] = len(frame.rows)
            counts["responded"][day] = np.count_nonzero(cohort.responses.count)
            counts["opted_out"][day] = np.count_nonzero(cohort.responses.opted_out)

    def end_warmup(self, now_ms: int) -> None:
        responses = self._cohort.responses
        self._responses_before = responses.count.copy()
        self._opted_out_before = responses.opted_out.copy()

    def take_outcomes(self, rows: Ints, now_ms: int) -> None:
        """These patients' follow-up ends now."""
        self._finished[rows] = True
        for name, outcome in self._outcomes.items():
            self._values[name][rows] = outcome.finite(Frame(rows, 0, now_ms, ending=True))

    def _step_ends(self, length_ms: int) -> Ints:
        """How many ends of such a period each patient was followed through, after the warm-up."""
        enrollment, scenario = self._cohort.enrollment, self._scenario
        first = np.maximum(enrollment.joined_ms, scenario.warmup_ms) // length_ms
        last = np.minimum(enrollment.leaves_ms, scenario.days * DAY_MS) // length_ms
        ends: Ints = np.maximum(last - first, 0)
        return ends

    @property
    def _counted(self) -> Flags:
        return self._cohort.enrollment.leaves_ms > self._scenario.warmup_ms

    @property
    def _unfinished(self) -> Flags:
        return ~self._finished & ~self._cohort.enrollment.dropped_out

    @property
    def cost(self) -> float:
        joined_ms = self._cohort.enrollment.joined_ms
        return self._price * int(np.count_nonzero(joined_ms >= self._scenario.warmup_ms))

    def metrics(self, groups: list[Grouping], reached: Flags) -> Metrics:
        cohort, counted = self._cohort, self._counted
        if self._scenario.population is None:
            return {"patients": 0.0}
        shares: dict[str, tuple[OneOrMany, OneOrMany]] = {}
        if cohort.takes_doses:
            shares["adherence"] = self._doses, self._step_ends(DAY_MS)
        if cohort.lapses:
            shares["lapsed"] = self._lapsed_steps, self._step_ends(self._scenario.step_ms)
        for name, flags in (
            ("responded", cohort.responses.count > self._responses_before),
            ("opted_out", cohort.responses.opted_out & ~self._opted_out_before),
            ("never_reached", ~reached),
        ):
            shares[name] = (flags & counted), counted
        if self._scenario.patients.dropout:
            shares["dropped_out"] = cohort.enrollment.dropped_out & counted, counted
        finished = self._finished & counted
        for name, values in self._values.items():
            shares[name] = np.where(finished, values, 0), finished
        counts = {"patients": counted}
        if self._scenario.population.follow_up_ms is not None:
            counts["follow_up_unfinished"] = self._unfinished
        metrics: Metrics = {}
        for group in groups:
            for name, column in counts.items():
                names = (name + suffix for suffix in group.suffixes)
                metrics |= zip(names, group.totals(column).tolist(), strict=True)
            for name, (part, whole) in shares.items():
                names = (name + suffix for suffix in group.suffixes)
                metrics |= zip(
                    names,
                    map(ratio, group.totals(part), group.totals(whole), strict=True),
                    strict=True,
                )
        return metrics

    def daily(self) -> dict[str, Floats]:
        """`responded` and `opted_out` are running shares of all who have joined."""
        if self._scenario.population is None:
            return {}
        counts, daily = self._counts, {"patients": self._counts["patients"]}
        with np.errstate(invalid="ignore"):
            if self._cohort.takes_doses:
                daily["adherence"] = counts["doses"] / counts["patients"]
            if self._cohort.lapses:
                daily["lapsed"] = counts["lapsed"] / counts["patient_steps"]
            return daily | {key: counts[key] / self._joined for key in ("responded", "opted_out")}

    def flags(self) -> list[Flag]:
        if self._outcomes and (count := np.count_nonzero(self._unfinished)):
            message = f"{count:,} patients had not finished follow-up and are left out of outcomes"
            return [Flag("unfinished", "", message)]
        return []

    def columns(self) -> dict[str, Column]:
        population = self._cohort.population
        columns: dict[str, Column] = {"patient": np.arange(population.size, dtype=np.float64)}
        if population.ids is not None:
            columns["id"] = population.ids
        return columns | population.traits | self._values
