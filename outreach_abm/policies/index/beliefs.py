"""What a program can infer about each patient from reports, contacts and doses."""

from collections.abc import Iterable
from itertools import product
from math import exp

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, OneOrMany
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.barriers import Ease, dose_chance, strongest
from outreach_abm.patients.fading import Fading
from outreach_abm.patients.history import Mark, Marking
from outreach_abm.policies.base import Observer
from outreach_abm.policies.index import filtering
from outreach_abm.policies.index.assumptions import Assumptions, Expected
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.expressions import Reference

MAX_BARRIERS = 8
_HABIT_DAYS = 14  # How far back "usually" looks.


class KnownAction:
    """What an action is believed to do, and whom it has reached since beliefs were updated."""

    def __init__(self, name: str, spec: schema.Action, assumptions: Assumptions) -> None:
        size = assumptions.observer.size
        self.spec = spec
        self.tires, self.restores, self.respond = (
            assumptions.expect(each) for each in (spec.tires, spec.restores, spec.respond)
        )
        self.eases = [(Ease(size, ease), assumptions.expect(ease.by)) for ease in spec.eases]
        self.protects: list[tuple[Fading, Expected]] = []
        if protects := spec.protects:
            protection = Fading(size, protects.half_life_ms, DAY_MS)
            self.protects.append((protection, assumptions.expect(protects.by)))
        self.fading = [*self.eases, *self.protects]
        self.reached_ms = np.full(size, -1)
        assumptions.observer.history.on_reach[name].append(Mark(Marking.TIME, self.reached_ms))


class Profiles:
    """The sets of barriers that a patient may have, and how likely each is before any dose."""

    def __init__(self, barriers: schema.Barriers | None, assumptions: Assumptions) -> None:
        self._spec = barriers
        self.names = names = barriers.names if barriers else ()
        self._reports = [assumptions.observer.reader("reports", name) for name in names]
        self.has: Flags = np.ones((0, 1), np.bool_)  # By barrier and profile.
        self.by_rules = barriers is not None and not barriers.profiles
        self._fixed_shares = np.ones((1, size := assumptions.observer.size))
        if barriers is None:
            return
        self.levels = [assumptions.expect(barriers.level[name]) for name in names]
        self._redraw = assumptions.expect(barriers.redraw_report)
        self._change = assumptions.expect(barriers.change_per_day)
        self._rules = [assumptions.expect(rule) for rule in barriers.has.values()]
        if len(self._rules) > MAX_BARRIERS:
            raise barriers.has[names[-1]].error(f"index follows at most {MAX_BARRIERS} barriers")
        sets = [[name in profile.has for name in names] for profile in barriers.profiles]
        sets = sets or [list(each) for each in product((False, True), repeat=len(names))]
        self.has = np.array(sets, np.bool_).reshape(len(sets), len(names)).T.copy()
        self._fixed_shares = np.array([np.full(size, each.share) for each in barriers.profiles])

    def shares(self, frame: Frame) -> Floats:
        """By profile and patient."""
        if not self.by_rules:
            return self._fixed_shares
        shares = np.ones((self.has.shape[1], 1))
        for has, rule in zip(self.has, self._rules, strict=True):
            chance = rule.mean(frame)
            shares = shares * np.where(has[:, None], chance, 1 - chance)
        return _spread(shares, (len(shares), len(frame.rows)))

    def at_start(self, frame: Frame) -> Floats:
        """In proportion to each profile's chance, given the report."""
        shares = self.shares(frame)
        matches = np.ones((self.has.shape[1], len(frame.rows)), np.bool_)
        for has, reports in zip(self.has, self._reports, strict=True):
            matches &= has[:, None] == reports(frame)
        # Where barriers are expressions, a report is a hint that doses soon outweigh.
        redraw = self._redraw.mean(frame) if self._spec and self._spec.profiles else 0.3
        by_chance = (shares * matches).sum(axis=0)
        weights: Floats = shares * ((1 - redraw) * matches + redraw * by_chance + 1e-9)
        return weights

    def change(self, frame: Frame) -> OneOrMany:
        """The chance in a day that a patient's profile is drawn anew."""
        if self._spec is None:
            return 0.0
        return filtering.DOUBT if self.by_rules else self._change.mean(frame)


class Beliefs:
    """A Bayesian filter on lapse and barriers. Fatigue, eases and state follow from contacts."""

    def __init__(self, observer: Observer, model: schema.PatientModel) -> None:
        self.patients = patients = model.patients
        self.assumptions = assumptions = Assumptions(observer, patients)
        self._observer = observer
        self.actions = {
            name: KnownAction(name, a, assumptions) for name, a in model.actions.items()
        }
        self.profiles = Profiles(patients.barriers, assumptions)
        self.adds = patients.barriers is not None and patients.barriers.effect == "add"
        self._rate = patients.lapse and assumptions.expect(patients.lapse.rate_per_day, 1e3)
        self.lapse_days = max(patients.lapse.lasts_ms.mean / DAY_MS if patients.lapse else 0, 1e-3)
        self._state = {
            Reference(name): (
                assumptions.expect(variable.start, np.inf),
                variable.update and assumptions.expect(variable.update, np.inf),
            )
            for name, variable in patients.state.items()
        }
        size, barriers = observer.size, len(self.profiles.names)
        self.fatigue = assumptions.believed[Reference("fatigue")] = np.zeros(size)
        self._weights = np.zeros((2, self.profiles.has.shape[1], size))
        self._scratch = np.empty(size)
        self.has = np.zeros((barriers, size))
        for name, column in zip(self.profiles.names, self.has, strict=True):
            assumptions.believed[Reference("has", (name,))] = column
        # How often a day has an ease that lasts only that day, how strong those are on each
        # barrier, and what all eases add to the chance of a dose.
        self.often, self.usual = np.zeros(size), np.zeros((barriers, size))
        self.benefit = np.zeros(size)
        self._as_of_ms = -1
        observer.history.on_dose.append(self._observe_doses)

    @property
    def lapsed(self) -> Floats:
        chance: Floats = self._weights[1].sum(axis=0)
        return chance

    def _start(self) -> None:
        frame = self._observer.everybody(0)
        for name, (start, _) in self._state.items():
            self.assumptions.believed[name] = np.zeros(len(frame.rows)) + start.mean(frame)
        self._weights[0] = self.profiles.at_start(frame)
        self._normalize()
        self._as_of_ms = 0

    def _normalize(self) -> None:
        filtering.normalize(self._weights, self.profiles.has, self.has, self._scratch)

    def absorb_contacts(self, frame: Frame) -> None:
        """Bring beliefs up to the time of a frame of everybody."""
        if self._as_of_ms < 0:
            self._start()
        if self.patients.fatigue:
            self.fatigue *= 0.5 ** (
                (frame.now_ms - self._as_of_ms) / self.patients.fatigue.half_life_ms
            )
        self._as_of_ms = int(frame.now_ms)
        for action in self.actions.values():
            if not len(rows := (action.reached_ms >= 0).nonzero()[0]):
                continue
            strength = 1 - self.fatigue[rows]
            self.fatigue[rows] += _of(action.tires.mean(frame), rows) * strength
            for effect, by in action.fading:
                effect.set(rows, action.reached_ms[rows], _of(by.mean(frame), rows) * strength)
            if action.spec.restores.constant != 0:
                chance = _of(action.restores.mean(frame, lapsed=True), rows) * strength
                filtering.restore(self._weights, rows, chance)
            action.reached_ms[rows] = -1

    def eases_on(self, barrier: str) -> list[Ease]:
        eases = (ease for action in self.actions.values() for ease, _ in action.eases)
        return [ease for ease in eases if ease.in_use and ease.acts_on(barrier)]

    def protections(self) -> list[Fading]:
        return [p for action in self.actions.values() for p, _ in action.protects if p.in_use]

    def lapse_rate(self, frame: Frame) -> OneOrMany:
        """For each day, without protection."""
        return self._rate.mean(frame) if self._rate else 0.0

    def gaps(self, frame: Frame, has: OneOrMany) -> list[OneOrMany]:
        """What each barrier takes off the chance of a dose."""
        levels = self.profiles.levels if self.profiles.names else []
        return [each * (1 - level.mean(frame)) for each, level in zip(has, levels, strict=True)]

    def _observe_doses(self, followed: Frame, took: Flags) -> None:
        frame = self._observer.everybody(int(followed.now_ms), ending=True)
        self.absorb_contacts(frame)
        weights = self._weights
        before = None if followed.everybody else weights.copy()
        eases = [_strongest(self.eases_on(name)) for name in self.profiles.names]
        taken = np.zeros(len(frame.rows))
        taken[followed.index] = took
        filtering.observe(weights, self._day(frame, eases, taken), self._scratch)
        if before is not None:
            before[:, :, followed.rows] = weights[:, :, followed.rows]
            weights[:] = before
        self._normalize()
        self._note_habits(frame, eases)
        for name, (_, update) in self._state.items():
            if update:
                self.assumptions.believed[name][followed.index] = _of(
                    update.mean(frame), followed.index
                )
        for action in self.actions.values():
            for effect, _ in action.fading:
                effect.begin_period()

    def _day(self, frame: Frame, eases: list[OneOrMany], taken: Floats) -> filtering.Day:
        profiles = self.profiles
        rate, cut = self.lapse_rate(frame), _strongest(self.protections())
        chance = dose_chance(self.gaps(frame, profiles.has[:, :, None]), eases, self.adds)
        return filtering.Day(
            change=_spread(profiles.change(frame), taken.shape),
            shares=profiles.shares(frame),
            by_rules=profiles.by_rules,
            lapse_begins=_spread(
                -np.expm1(-rate if cut is None else rate * (cut - 1)), taken.shape
            ),
            lapse_ends=1 - exp(-1 / self.lapse_days),
            dose_chance=_spread(chance, self._weights.shape[1:]),
            taken=taken,
        )

    def _note_habits(self, frame: Frame, eases: list[OneOrMany]) -> None:
        gaps = self.gaps(frame, self.has)
        added = dose_chance(gaps, eases, self.adds) - dose_chance(
            gaps, [None] * len(gaps), self.adds
        )
        self.benefit += (added - self.benefit) / _HABIT_DAYS
        today: OneOrMany = False
        for name, usual in zip(self.profiles.names, self.usual, strict=True):
            ease = _strongest([e for e in self.eases_on(name) if e.half_life_ms is None])
            usual *= 1 - 1 / _HABIT_DAYS
            if ease is not None:
                usual += ease / _HABIT_DAYS
                today = today | (ease > 0)
        self.often += (today - self.often) / _HABIT_DAYS


def _strongest(effects: Iterable[Fading]) -> OneOrMany:
    return strongest(effect.column for effect in effects)


def _spread(values: OneOrMany, shape: tuple[int, ...]) -> Floats:
    """Compiled code takes only whole tables."""
    return values if np.shape(values) == shape else np.full(shape, values)


def _of(values: OneOrMany, rows: OneOrMany) -> OneOrMany:
    return values if np.size(values) == 1 else values[rows]
