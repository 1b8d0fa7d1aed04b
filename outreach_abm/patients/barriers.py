"""Barriers to taking a dose, and how far contacts have eased them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from outreach_abm.core.arrays import Flags, Ints, OneOrMany
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.fading import Fading
from outreach_abm.patients.scope import Changes, Meaning, Scope
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Compiled, Frame
from outreach_abm.scenario.expressions import Expression


class Ease(Fading):
    """One action's ease on one barrier, as it will stand at the end of today."""

    def __init__(self, size: int, ease: schema.Ease) -> None:
        super().__init__(size, ease.half_life_ms, DAY_MS)
        self.barrier = ease.barrier

    def acts_on(self, barrier: str) -> bool:
        return self.barrier in (barrier, "any")


def strongest(eases: Iterable[OneOrMany]) -> OneOrMany:
    """None if there are none."""
    return reduce(np.maximum, found) if (found := list(eases)) else None


def dose_chance(gaps: Sequence[OneOrMany], eases: Sequence[OneOrMany], adds: bool) -> OneOrMany:
    """A barrier's gap is 1 - level for a patient who has it, and else 0. Its ease may be None."""
    chance: OneOrMany = None
    closed = []
    for gap, ease in zip(gaps, eases, strict=True):
        if ease is not None and adds:
            closed.append(ease * gap)
        factor = 1 - gap if ease is None or adds else (ease - 1) * gap + 1
        chance = factor if chance is None else chance * factor
    if chance is None:
        return 1.0
    return chance + strongest(closed) if closed else chance


class Barriers:
    def __init__(self, scope: Scope, barriers: schema.Barriers, journal: Journal) -> None:
        self._scope = scope
        self._spec = barriers
        self._journal = journal
        self._eases: list[Ease] = []
        names = barriers.names
        self._has: Flags = np.zeros((len(names), scope.size), np.bool_)
        self._reports: Flags = self._has.copy()
        self._chance_uneased = np.ones(scope.size)
        self._gaps = np.zeros(self._has.shape)  # Less any level that is not constant.
        self._profiles: Flags = np.array(
            [[name in profile.has for profile in barriers.profiles] for name in names], np.bool_
        ).reshape(len(names), len(barriers.profiles))
        self._edges = np.cumsum([profile.share for profile in barriers.profiles])[:-1]
        self._rules: list[Compiled] = []
        self._levels: list[Compiled] = []
        self._change: Compiled | None = None
        levels = [barriers.level[name].constant for name in names]
        self._levels_vary = None in levels
        self._widths = np.array([1.0 - (level or 0) for level in levels]).reshape(-1, 1)
        scope.define("has", lambda name: self._meaning(self._has, name, Changes.EACH_STEP))
        scope.define("reports", lambda name: self._meaning(self._reports, name, Changes.NEVER))

    def _meaning(self, table: Flags, name: str, changes: Changes) -> Meaning:
        column = table[self._spec.names.index(name)]
        return Meaning(lambda frame: frame.of(column), changes)

    def _bind(self, expression: Expression, purpose: str) -> Compiled:
        return self._scope.bind(expression, f"barriers/{purpose}")

    def start(self) -> None:
        spec, frame = self._spec, self._scope.everybody(0)
        self._levels = [self._bind(spec.level[name], f"level/{name}") for name in spec.names]
        if spec.profiles:
            self._set(slice(None), self._draw_profiles("profile", frame.rows))
            chance = self._bind(spec.redraw_report, "redraw_report").chances(frame)
            redrawn = self._scope.uniform_for_all("barriers/redraw", frame) < chance
            self._reports[:] = np.where(
                redrawn, self._draw_profiles("report", frame.rows), self._has
            )
            if spec.change_per_day.constant != 0:
                self._change = self._bind(spec.change_per_day, "change_per_day")
            return
        self._rules = [self._bind(spec.has[name], f"has/{name}") for name in spec.names]
        for has, rule in zip(self._has, self._rules, strict=True):
            has[:] = rule.holds(frame)
        self._set(slice(None), self._has)
        for reports, name in zip(self._reports, spec.names, strict=True):
            # A report written like the barrier itself takes the same draws, and so agrees with it.
            kind = "has" if spec.reports[name].text == spec.has[name].text else "reports"
            reports[:] = self._bind(spec.reports[name], f"{kind}/{name}").holds(frame)

    def add_ease(self, ease: schema.Ease) -> Ease:
        self._eases.append(Ease(self._scope.size, ease))
        return self._eases[-1]

    def _draw_profiles(self, purpose: str, rows: Ints, occurrence: OneOrMany = 0) -> Flags:
        luck = self._scope.draws.stream(f"barriers/{purpose}").uniform(rows, occurrence)
        return self._profiles.take(self._edges.searchsorted(luck, side="right"), axis=1)

    def change(self, frame: Frame, now_ms: int) -> None:
        if self._change is not None:
            chance = self._change.chance_or_chances(frame)
            if self._scope.step_ms != DAY_MS:
                chance = 1 - (1 - chance) ** (self._scope.step_ms / DAY_MS)
            luck = frame.of(self._scope.uniform_for_all("barriers/change", frame))
            if len(rows := frame.rows.compress(luck < chance)):
                drawn = self._draw_profiles("new profile", rows, frame.occurrence)
                self._replace(rows, drawn, now_ms)
        elif self._rules:
            self._replace(frame.rows, np.array([r.holds(frame) for r in self._rules]), now_ms)

    def _replace(self, rows: Ints, has: Flags, now_ms: int) -> None:
        if self._journal.is_kept:
            for position in (self._has[:, rows] != has).any(axis=0).nonzero()[0]:
                held = np.array(self._spec.names)[has[:, position]]
                detail = ", ".join(held) or "none"
                self._journal.event("barrier_change", int(rows[position]), now_ms, detail)
        self._set(rows, has)

    def _set(self, rows: Ints | slice, has: Flags) -> None:
        self._has[:, rows] = has
        self._gaps[:, rows] = gaps = has * self._widths
        self._chance_uneased[rows] = dose_chance(list(gaps), [None] * len(gaps), False)

    def dose_chance(self, frame: Frame) -> OneOrMany:
        if not self._levels_vary and not any(ease.in_use for ease in self._eases):
            return frame.of(self._chance_uneased)
        gaps, eases = [], []
        by_barrier = defaultdict(list)
        for ease in self._eases:
            if ease.in_use:
                by_barrier[ease.barrier].append(frame.of(ease.column))
        general = [strongest(by_barrier["any"])] if "any" in by_barrier else []
        for name, gap, level in zip(self._spec.names, self._gaps, self._levels, strict=True):
            gaps.append(frame.of(gap))
            if level.expression.constant is None:
                gaps[-1] = gaps[-1] * (1 - level.chances(frame))
            eases.append(strongest(general + by_barrier[name]))
        return dose_chance(gaps, eases, self._spec.effect == "add")

    def begin_day(self) -> None:
        for ease in self._eases:
            ease.begin_period()
