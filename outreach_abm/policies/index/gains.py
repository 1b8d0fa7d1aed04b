"""What reaching a patient now would add, in doses, over leaving them alone."""

from collections.abc import Collection
from functools import reduce
from math import log

import numpy as np

from outreach_abm.core.arrays import Floats, OneOrMany
from outreach_abm.core.units import DAY_MS
from outreach_abm.patients.barriers import Ease, dose_chance
from outreach_abm.policies.index.beliefs import Beliefs, KnownAction
from outreach_abm.scenario.evaluation import Frame

# The days ahead, in stretches that are each judged by one day. Single precision is ample.
_EDGES = np.array([[0], [1], [4], [12], [32], [90], [240]], np.float32)
_AHEAD = np.sqrt(_EDGES[:-1] * _EDGES[1:])


class Gains:
    def __init__(self, beliefs: Beliefs, response_worth: float) -> None:
        self._beliefs = beliefs
        self._response_worth = response_worth
        fatigue, observer = beliefs.patients.fatigue, beliefs.assumptions.observer
        self._opt_out = fatigue and beliefs.assumptions.expect(fatigue.opt_out)
        self._tired_days = fatigue.half_life_ms / DAY_MS / log(2) if fatigue else 0.0
        self._responded = observer.reader("responded")
        self._enrollment = observer.board.cohort.enrollment

    def of(self, names: Collection[str], frame: Frame) -> dict[str, tuple[Floats, Floats]]:
        """Each action's gain for a patient who is not lapsed, and for one who is."""
        beliefs = self._beliefs
        days: OneOrMany = np.diff(_EDGES, axis=0)
        if self._enrollment.has_follow_up:
            left = ((self._enrollment.leaves_ms - frame.now_ms) / DAY_MS).astype(np.float32)
            days = np.clip(left - _EDGES[:-1], 0, days)
        lapsed_days = days * np.exp(-_AHEAD / np.float32(beliefs.lapse_days))
        gaps = [gap.astype(np.float32) for gap in beliefs.gaps(frame, beliefs.has)]
        left_alone = self._doses(gaps, {})
        strength = 1 - beliefs.fatigue
        opt_out = self._opt_out.mean(frame) if self._opt_out else 0.0
        gains = {}
        for name in names:
            action = beliefs.actions[name]
            new = {ease: by.mean(frame) * strength for ease, by in action.eases}
            reached = self._doses(gaps, new) if new else left_alone
            eased = (reached - left_alone) * _worth_renewing(new)
            well = (eased * days).sum(axis=0) + self._side_effects(action, frame, opt_out, days)
            restores = action.restores.mean(frame, lapsed=True) * strength
            restored = restores * (reached * lapsed_days).sum(axis=0)
            gains[name] = well, well + restored - (eased * lapsed_days).sum(axis=0)
        return gains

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

    def _doses(self, gaps: list[OneOrMany], new: dict[Ease, Floats]) -> OneOrMany:
        """The chance of a dose in each stretch ahead, with `new` eases set now."""
        beliefs = self._beliefs
        plain, texted = [], []
        often = beliefs.often.astype(np.float32)
        for name, usual in zip(beliefs.profiles.names, beliefs.usual, strict=True):
            levels = {ease: ease.column for ease in beliefs.eases_on(name)}
            levels |= {ease: by for ease, by in new.items() if ease.barrier in (name, "any")}
            ahead = [_fading(ease) * by.astype(np.float32) for ease, by in levels.items()]
            plain.append(reduce(np.maximum, ahead, np.zeros_like(_AHEAD)))
            texted.append(np.maximum(plain[-1], usual.astype(np.float32) / (often + 1e-9)))
        doses = dose_chance(gaps, plain, beliefs.adds)
        if often.any():
            # On later days, other contacts may ease the barrier anyway.
            doses = doses + (dose_chance(gaps, texted, beliefs.adds) - doses) * often * (_AHEAD > 0)
        return doses


def _worth_renewing(new: dict[Ease, Floats]) -> OneOrMany:
    """The share of an ease's gain that renewing it later would not bring anyway.

    With a part q of a fading ease left, renewal adds 1 - q of a fresh one's doses if it is the
    last. Where it can be repeated, the Whittle index is less: 1 - q + q log q.
    """
    shares = []
    for ease, by in new.items():
        if ease.half_life_ms is None:
            return 1.0
        left = np.clip(ease.column / (by + 1e-9), 1e-9, 0.999).astype(np.float32)
        shares.append(1 + left * np.log(left) / (1 - left))
    return reduce(np.maximum, shares) if shares else 1.0


def _fading(ease: Ease) -> OneOrMany:
    if ease.half_life_ms is None:
        return (_AHEAD == 0).astype(np.float32)
    return 0.5 ** (_AHEAD * (DAY_MS / ease.half_life_ms))
