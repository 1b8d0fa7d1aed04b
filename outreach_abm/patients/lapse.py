"""Lapses: spells in which a patient takes no doses."""

from collections.abc import Callable

import numpy as np

from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.barriers import strongest
from outreach_abm.patients.fading import Fading
from outreach_abm.patients.hazards import Hazard
from outreach_abm.patients.scope import Changes, Scope
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame


class Lapses:
    _onsets: Hazard

    def __init__(self, scope: Scope, lapse: schema.Lapse, journal: Journal) -> None:
        self._scope = scope
        self._lapse = lapse
        self._journal = journal
        self._lasts = scope.draws.stream("lapse/lasts")
        self._protections: list[Fading] = []
        self.on_onset: list[Callable[[Ints, int], None]] = []
        self.lapsed = np.zeros(scope.size, np.bool_)
        self._at_step_start = self.lapsed.copy()
        self._step_start_ms = 0
        self._count = np.zeros(scope.size)
        self._onset_ms = np.full(scope.size, -np.inf)
        self._ends_ms = np.zeros(scope.size)
        scope.define_column("lapses", self._count, Changes.EACH_STEP)
        scope.define_hidden(
            "lapsed", lambda f: f.of(self.lapsed), lambda f: f.of(self._at_step_start)
        )
        scope.define_hidden(
            "days_since_lapse",
            lambda frame: self._days_since(frame, frame.now_ms),
            lambda frame: self._days_since(frame, self._step_start_ms),
        )

    def start(self) -> None:
        self._onsets = Hazard(self._scope, self._lapse.rate_per_day, "lapse")

    def add_protection(self, protects: schema.Protects) -> Fading:
        self._protections.append(
            Fading(self._scope.size, protects.half_life_ms, self._scope.step_ms)
        )
        return self._protections[-1]

    def advance(self, frame: Frame, now_ms: int) -> None:
        """Lapses end, and then new ones begin."""
        over = frame.rows.compress(frame.of(self.lapsed) & (frame.of(self._ends_ms) <= now_ms))
        self.lapsed[over] = False
        self._journal.event("lapse_end", over, now_ms)
        cut = strongest(frame.of(each.column) for each in self._protections if each.in_use)
        struck = self._onsets.strikes(frame, cut)
        self.begin(struck[~self.lapsed[struck]], now_ms)

    def begin(self, rows: Ints, now_ms: int) -> None:
        if len(rows):
            luck = self._lasts.uniform(rows, now_ms // self._scope.step_ms)
            self.lapsed[rows] = True
            self._count[rows] += 1
            self._onset_ms[rows] = now_ms
            self._ends_ms[rows] = now_ms + self._lapse.lasts_ms.quantile(luck)
            self._journal.event("lapse", rows, now_ms)
            for note in self.on_onset:
                note(rows, now_ms)

    def restore(self, row: int, now_ms: int, action: str | None) -> None:
        if self.lapsed[row]:
            self.lapsed[row] = False
            self._journal.event("lapse_end", row, now_ms, action)

    def begin_step(self, now_ms: int) -> None:
        self._at_step_start[:] = self.lapsed
        self._step_start_ms = now_ms
        for protection in self._protections:
            protection.begin_period()

    def _days_since(self, frame: Frame, now_ms: OneOrMany) -> OneOrMany:
        return (now_ms - frame.of(self._onset_ms)) / DAY_MS
