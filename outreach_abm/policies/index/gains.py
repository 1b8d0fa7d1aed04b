"""What reaching a patient now would add, in doses, over leaving them alone."""

from collections.abc import Collection, Mapping
from functools import reduce
from math import log

import numpy as np

from outreach_abm.core.arrays import Floats, OneOrMany
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.barriers import Ease
from outreach_abm.patients.fading import Fading
from outreach_abm.policies.index.beliefs import Beliefs, KnownAction
from outreach_abm.policies.index.outlook import Outlook, Singles
from outreach_abm.scenario.evaluation import Frame

# The days ahead, in stretches that are each judged by one day. Single precision is ample.
_EDGES = np.array([[0], [1], [4], [12], [32], [90], [240]], np.float32)
_AHEAD = np.sqrt(_EDGES[:-1] * _EDGES[1:])
_DAYS = np.diff(_EDGES, axis=0)


class Spells:
    """Lapses in the days ahead, as a daily chain of two states."""

    def __init__(self, rate_per_day: OneOrMany, lapse_days: float) -> None:
        self.rate_per_day = rate_per_day
        self.stays_well = np.exp(-np.asarray(rate_per_day, np.float32))
        # The share of a difference in today's state that is left a day later, as a rate.
        self._forgets = np.float32(1 / lapse_days) + np.asarray(rate_per_day, np.float32)
        memory = np.exp(-self._forgets * _AHEAD)
        in_long_run = self.stays_well * -np.expm1(np.float32(-1 / lapse_days)) * self.days(np.inf)
        # The chance of not being lapsed in each stretch ahead, by today's state.
        self.if_lapsed = in_long_run * (1 - memory)
        self.if_well = self.if_lapsed + memory

    def days(self, left: OneOrMany) -> OneOrMany:
        """How many more of the days that are left a patient spends lapsed, for lapsing today."""
        return np.expm1(-self._forgets * left) / np.expm1(-self._forgets)


class Gains:
    def __init__(self, beliefs: Beliefs, response_worth: float) -> None:
        self._beliefs = beliefs
        self._response_worth = response_worth
        fatigue, observer = beliefs.patients.fatigue, beliefs.assumptions.observer
        self._opt_out = fatigue and beliefs.assumptions.expect(fatigue.opt_out)
        self._tired_days = fatigue.half_life_ms / DAY_MS / log(2) if fatigue else 0.0
        self._responded = observer.reader("responded")
        self._enrollment = observer.board.cohort.enrollment
        self._spells = Spells(0.0, beliefs.lapse_days)  # Kept for as long as the rate is.
        self._eases = [ease for action in beliefs.actions.values() for ease, _ in action.eases]
        barriers = beliefs.profiles.names
        acts_on = [[ease.acts_on(name) for name in barriers] for ease in self._eases]
        self._acts_on = np.array(acts_on, np.bool_).reshape(len(self._eases), len(barriers))
        left = [_left_ahead(ease.half_life_ms) for ease in self._eases]
        self._left = np.array(left, np.float32).reshape(len(self._eases), len(_AHEAD))

    def of(self, names: Collection[str], frame: Frame) -> dict[str, tuple[Floats, Floats]]:
        """Each action's gain for a patient who is not lapsed, and for one who is."""
        beliefs = self._beliefs
        days: OneOrMany = _DAYS
        if self._enrollment.has_follow_up:
            left = ((self._enrollment.leaves_ms - frame.now_ms) / DAY_MS).astype(np.float32)
            days = np.clip(left - _EDGES[:-1], 0, days)
        if (rate := beliefs.lapse_rate(frame)) is not self._spells.rate_per_day:
            self._spells = Spells(rate, beliefs.lapse_days)
        spells = self._spells
        well_days, days_if_lapsed = days * spells.if_well, days * spells.if_lapsed
        outlook = self._outlook(frame)
        levels = _singles([ease.column for ease in self._eases], frame)
        left_alone = outlook.doses(levels)
        strength = 1 - beliefs.fatigue
        opt_out = self._opt_out.mean(frame) if self._opt_out else 0.0
        gains = {}
        for name in names:
            action = beliefs.actions[name]
            new = {ease: by.mean(frame) * strength for ease, by in action.eases}
            reached = outlook.doses(self._renewed(levels, new)) if new else left_alone
            eased, worth = reached - left_alone, _worth_renewing(new)
            well, lapsed = (worth * _total(eased, each) for each in (well_days, days_if_lapsed))
            cured = _total(reached, well_days - days_if_lapsed)
            if action.protects:
                if_well, if_lapsed = self._protected(action, frame, reached * days, days)
                well, lapsed = well + if_well, lapsed + if_lapsed
                cured = cured + if_well - if_lapsed
            restores = action.restores.mean(frame, lapsed=True) * strength
            besides = self._side_effects(action, frame, opt_out, days)
            gains[name] = well + besides, lapsed + restores * cured + besides
        return gains

    def _outlook(self, frame: Frame) -> Outlook:
        beliefs = self._beliefs
        gaps = _singles(beliefs.gaps(frame, beliefs.has), frame)
        often = beliefs.often.astype(np.float32)
        usual = beliefs.usual.astype(np.float32) / (often + 1e-9)
        return Outlook(gaps, often, usual, beliefs.adds, self._acts_on, self._left)

    def _renewed(self, levels: Singles, new: Mapping[Ease, Floats]) -> Singles:
        levels = levels.copy()
        for ease, by in new.items():
            levels[self._eases.index(ease)] = by
        return levels

    def _protected(
        self, action: KnownAction, frame: Frame, doses: OneOrMany, days: OneOrMany
    ) -> tuple[Floats, Floats]:
        """The doses saved by lapses that never begin, if not lapsed now and if lapsed."""
        beliefs = self._beliefs
        rate = beliefs.lapse_rate(frame)
        old = {protection: protection.column for protection in beliefs.protections()}
        new = {each: by.mean(frame) * (1 - beliefs.fatigue) for each, by in action.protects}
        before, after = (
            Spells(rate * (1 - _strongest_ahead(cuts)), beliefs.lapse_days)
            for cuts in (old, old | new)
        )
        left = np.maximum(days.sum(axis=0) - _AHEAD, 0)
        saved = (after.stays_well - before.stays_well) * before.days(left) * doses
        saved *= _worth_renewing(new)
        return (saved * after.if_well).sum(axis=0), (saved * after.if_lapsed).sum(axis=0)

    def _side_effects(
        self, action: KnownAction, frame: Frame, opt_out: OneOrMany, days: OneOrMany
    ) -> OneOrMany:
        """A response is worth something; tiring a patient weakens the contacts to come."""
        beliefs, all_days = self._beliefs, days.sum(axis=0)
        lost_days = action.tires.mean(frame) * np.minimum(self._tired_days, all_days)
        value = -beliefs.benefit * (lost_days + opt_out * all_days)
        if self._response_worth:
            responds = action.respond.mean(frame) * (1 - beliefs.fatigue)
            value += self._response_worth * responds * ~self._responded(frame)
        return value


def _singles(columns: list[Floats], frame: Frame) -> Singles:
    return np.array(columns, np.float32).reshape(len(columns), len(frame.rows))


def _total(chances: OneOrMany, days: OneOrMany) -> OneOrMany:
    """Each patient's doses over all stretches."""
    return np.einsum("sn,sn->n", chances, days)


def _strongest_ahead[Effect: Fading](levels: Mapping[Effect, Floats]) -> OneOrMany:
    ahead = (_left_ahead(each.half_life_ms) * by.astype(np.float32) for each, by in levels.items())
    return reduce(np.maximum, ahead, np.zeros_like(_AHEAD))


def _worth_renewing[Effect: Fading](new: Mapping[Effect, Floats]) -> OneOrMany:
    """The share of an ease's or protection's gain that renewing it later would not bring anyway.

    With a part q of a fading effect left, renewal adds 1 - q of a fresh one's doses if it is the
    last. Where it can be repeated, the Whittle index is less: 1 - q + q log q.
    """
    shares = []
    for effect, by in new.items():
        if effect.half_life_ms is None:
            return 1.0
        left = np.clip(effect.column / (by + 1e-9), 1e-9, 0.999).astype(np.float32)
        shares.append(1 + left * np.log(left) / (1 - left))
    return reduce(np.maximum, shares) if shares else 1.0


def _left_ahead(half_life_ms: int | None) -> OneOrMany:
    if half_life_ms is None:
        return (_AHEAD == 0).astype(np.float32)
    return 0.5 ** (_AHEAD * (DAY_MS / half_life_ms))
