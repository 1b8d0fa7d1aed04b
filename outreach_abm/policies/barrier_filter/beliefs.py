"""Each patient's chances of each set of barriers, from a report and daily doses."""

from itertools import product
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany
from outreach_abm.patients.barriers import dose_chance

_REPORT_TRUST = 0.6  # The chance that a report is the truth, rather than a guess.
_PRIOR_PATIENTS = 3.0  # What the first beliefs about the mix are worth.
_CHANGE_PER_DAY = 0.004
_LATELY_DAYS = 15
_PRIOR_PACE = 4.0  # What the usual rate of change is worth, in patients.
_PRIOR_UNMOVED = 8.0  # What everybody's rate is worth for one kind of move, in patients.
_SEVERITIES = np.array([0.6, 1.0, 1.4])  # A patient's gaps, as multiples of the usual ones.
_SEVERITY_SHARES = np.array([0.15, 0.7, 0.15])
_PRIOR_SEVERITIES = 10.0  # What those shares are worth, in patients.
_LAPSE_PER_DAY, _RETURN_PER_DAY = 0.002, 0.03
_DOUBT = 0.02  # No dose is certain, so that one surprise cannot rule a state out.


class Table(NamedTuple):
    """The chance of a dose in each state: `base + ease * room[action]`."""

    base: Floats
    room: Floats  # By action and state. The last action is none.


class States:
    """A state is a set of barriers and a severity."""

    def __init__(self, aims: Flags) -> None:
        """`aims` says, by action and barrier, which barriers each action is aimed at."""
        self._aims = np.vstack([aims, np.zeros(aims.shape[1], np.bool_)])
        self.sets: Flags = np.array(list(product((False, True), repeat=aims.shape[1]))).T
        self._weights = np.kron(self.sets, _SEVERITIES)

    def table(self, levels: Floats) -> Table:
        """`levels` is by barrier. Any further axes lead in the result."""
        gaps = np.minimum((1 - levels)[..., None, None] * self._weights[:, None], 0.98)
        chance = dose_chance(list(np.moveaxis(gaps, -3, 0)), list(self._aims.T[:, :, None]), False)
        chance = _DOUBT + (1 - 2 * _DOUBT) * chance
        return Table(chance[..., -1, :], chance - chance[..., -1:, :])


class Beliefs:
    """A Bayesian filter. What each report tends to mean is learned from all who gave it."""

    def __init__(self, states: States, reports: Flags) -> None:
        """`reports` is by barrier and patient. One counts only once its patient has been met."""
        given, report = np.unique(reports, axis=1, return_inverse=True)
        self._report = report.ravel()
        sets, size = states.sets, reports.shape[1]
        self._as_given = (sets[:, :, None] == given[:, None, :]).all(axis=0)
        self._plausible = _shares(0.3 ** np.abs(sets.sum(axis=0) - 1.0))
        self._met = np.zeros(size, np.bool_)
        self._has_doses = False
        # Priors, by set and report: the mix, and the rate of change as a multiple of the usual.
        self._mix: Floats = self._as_given.astype(np.float64)
        self._surge = np.ones_like(self._mix)
        self._severities = _SEVERITY_SHARES
        # A state's weight has three parts: having been in it all along, having moved to it
        # lately, and having moved long ago. The first two are kept without their prior, so that
        # what other patients show about the mix, or about a wave of change, applies to the past.
        self._parts = np.zeros((3, sets.shape[1], len(_SEVERITIES), size), np.float32)
        self._parts[0] = 1
        self.lapsed = np.zeros(size)

    def meet(self, rows: Ints) -> None:
        """Call before reading `weights`, which is by state and patient."""
        if self._met[rows].all():
            return
        self._met[rows] = True
        # Before any dose, a set is as common as it is reported, and small sets are plausible.
        reported = self._as_given @ np.bincount(self._report, self._met)
        self._common = (self._plausible + _shares(reported)) / 2
        self._first = _REPORT_TRUST * self._as_given + (1 - _REPORT_TRUST) * self._common[:, None]
        if not self._has_doses:
            self._mix = self._first
            self._combine()

    def observe(self, chance: OneOrMany, took: Flags, followed: Flags) -> None:
        """End a day. `chance`, which is used up, is that of a dose by state and patient."""
        self._has_doses = True
        lapsed, single = self.lapsed, np.float32
        if_lapsed = lapsed * np.where(took, _DOUBT, 1 - _DOUBT)
        likelihood = chance
        likelihood *= (followed * (1 - lapsed) * np.where(took, 1, -1)).astype(single)
        likelihood += np.where(followed, (1 - lapsed) * ~took + if_lapsed, 1).astype(single)
        total = np.einsum("sn,sn->n", self.weights, likelihood)
        after = if_lapsed / total
        after = after * (1 - _RETURN_PER_DAY) + (1 - after) * _LAPSE_PER_DAY
        self.lapsed = np.where(followed, after, lapsed)
        likelihood *= ((1 - _CHANGE_PER_DAY * followed) / total).astype(single)
        self._parts *= likelihood.reshape(self._parts.shape[1:])

        stayed, lately, long_ago = self._parts
        stayed += 1e-20  # Smaller numbers would slow the arithmetic down.
        passed = followed.astype(single)
        long_ago += lately * (self._each(self._surge / _LATELY_DAYS) * passed)
        lately *= 1 - passed / _LATELY_DAYS
        moving = _CHANGE_PER_DAY * np.outer(self._common, self._severities)
        lately += moving.astype(single)[..., None] * passed
        self._learn_priors(self._combine(), followed)

    def _each(self, by_report: Floats) -> OneOrMany:
        """From a value by set and report, one by set, severity and patient."""
        return by_report.astype(np.float32).take(self._report, axis=1)[:, None]

    def _combine(self) -> OneOrMany:
        """Set `weights`; return the part that comes from recent moves, by set and patient."""
        stayed, lately, long_ago = self._parts
        weights = stayed * self._each(self._mix)
        weights *= self._severities.astype(np.float32)[:, None]
        moved = lately * self._each(self._surge)
        weights += moved
        weights += long_ago
        scale = 1 / weights.sum(axis=(0, 1))
        weights *= scale
        self._parts *= scale
        self.weights = weights.reshape(-1, len(scale))
        return moved.sum(axis=1) * scale

    def _learn_priors(self, moved: OneOrMany, followed: Flags) -> None:
        """One step of expectation maximization."""
        weights = self.weights.reshape(self._parts.shape[1:])
        counts = self._count(weights.sum(axis=1) * self._met)
        self._mix = _shares(counts + _PRIOR_PATIENTS * self._first)
        severities = (weights @ self._met.astype(np.float32)).sum(axis=0)
        self._severities = _shares(severities + _PRIOR_SEVERITIES * _SEVERITY_SHARES)
        moves = self._count(moved * followed)
        unmoved = (np.bincount(self._report, followed) - moves.sum(axis=0)).clip(0)
        moves /= _CHANGE_PER_DAY * _LATELY_DAYS
        # Each kind of move is expected at the pace of all kinds together, if that is faster.
        pace = max((moves.sum() + _PRIOR_PACE) / (unmoved.sum() + _PRIOR_PACE), 1)
        moves /= self._common[:, None]
        self._surge = (moves + pace * _PRIOR_UNMOVED) / (unmoved + _PRIOR_UNMOVED)

    def _count(self, by_patient: OneOrMany) -> Floats:
        return np.array([np.bincount(self._report, row) for row in by_patient], np.float64)


def _shares(counts: OneOrMany) -> Floats:
    shares: Floats = counts / counts.sum(axis=0)
    return shares
