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
_PRIOR_UNMOVED = 8.0  # What the usual rate of change is worth, in patients.
_SEVERITIES = np.array([0.6, 1.0, 1.4])  # A patient's gaps, as multiples of the usual ones.
_SEVERITY_SHARES = np.array([0.15, 0.7, 0.15])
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
        """`reports` is by barrier and patient."""
        given, self._report = np.unique(reports, axis=1, return_inverse=True)
        self._report = self._report.ravel()
        sets, size = states.sets, reports.shape[1]
        # Before any dose, a set is as common as it is reported, and small sets are plausible.
        as_given = (sets[:, :, None] == given[:, None, :]).all(axis=0)
        plausible = 0.3 ** np.abs(sets.sum(axis=0) - 1.0)
        reported = as_given @ np.bincount(self._report) / max(size, 1)
        self._common = (plausible / plausible.sum() + reported) / 2
        self._first = _REPORT_TRUST * as_given + (1 - _REPORT_TRUST) * self._common[:, None]
        self._mix = self._first
        self._severities = _SEVERITY_SHARES
        self._surge = np.ones_like(self._first)
        # A state's weight has three parts: having been in it all along, having moved to it
        # lately, and having moved long ago. The first two are kept without their prior, so that
        # what other patients show about the mix, or about a wave of change, applies to the past.
        shape = (3, sets.shape[1], len(_SEVERITIES), size)
        self._parts = np.zeros(shape)
        self._parts[0] = 1
        self._seen = np.zeros(size, np.bool_)
        self.lapsed = np.zeros(size)
        self._combine()

    def observe(self, index: Ints | slice, chance: Floats, took: Flags) -> None:
        """End a day. `chance` is that of a dose, by state and patient, unless lapsed."""
        lapsed = self.lapsed[index]
        if_lapsed = lapsed * np.where(took, _DOUBT, 1 - _DOUBT)
        likelihood = chance * ((1 - lapsed) * np.where(took, 1.0, -1.0))
        likelihood += (1 - lapsed) * ~took + if_lapsed
        total = np.einsum("sn,sn->n", self.weights[:, index], likelihood)
        likelihood *= (1 - _CHANGE_PER_DAY) / total
        self._parts[..., index] *= likelihood.reshape(*self._parts.shape[1:3], -1)
        lapsed = if_lapsed / total
        self.lapsed[index] = lapsed * (1 - _RETURN_PER_DAY) + (1 - lapsed) * _LAPSE_PER_DAY
        self._seen[index] = True

        _, lately, long_ago = self._parts
        long_ago[..., index] += (
            lately[..., index] * self._each(self._surge / _LATELY_DAYS)[..., index]
        )
        lately[..., index] *= 1 - 1 / _LATELY_DAYS
        lately[..., index] += _CHANGE_PER_DAY * np.outer(self._common, self._severities)[..., None]
        self._learn_priors(self._combine())

    def _each(self, by_report: Floats) -> Floats:
        """From a value by set and report, one by set, severity and patient."""
        return by_report.take(self._report, axis=1)[:, None]

    def _combine(self) -> Floats:
        """Set `weights`; return the part that comes from recent moves, by set and patient."""
        stayed, lately, long_ago = self._parts
        weights = stayed * self._each(self._mix)
        weights *= self._severities[:, None]
        moved = lately * self._each(self._surge)
        weights += moved
        weights += long_ago
        scale = 1 / weights.sum(axis=(0, 1))
        weights *= scale
        self._parts *= scale
        self.weights = weights.reshape(-1, len(scale))
        recent: Floats = moved.sum(axis=1) * scale
        return recent

    def _learn_priors(self, moved: Floats) -> None:
        """One step of expectation maximization, over the patients who have had a day."""
        weights = self.weights.reshape(self._parts.shape[1:])
        counts, moves = self._count(weights.sum(axis=1)), self._count(moved)
        self._mix = _shares(counts + _PRIOR_PATIENTS * self._first)
        self._severities = _shares((weights @ self._seen).sum(axis=0) + 10 * _SEVERITY_SHARES)
        usual = _CHANGE_PER_DAY * _LATELY_DAYS * self._common[:, None]
        unmoved = (counts - moves).sum(axis=0)
        self._surge = (moves + _PRIOR_UNMOVED * usual) / (usual * (unmoved + _PRIOR_UNMOVED))

    def _count(self, by_patient: Floats) -> Floats:
        reports = self._mix.shape[1]
        return np.array(
            [np.bincount(self._report, row * self._seen, reports) for row in by_patient]
        )


def _shares(counts: OneOrMany) -> Floats:
    shares: Floats = counts / counts.sum(axis=0)
    return shares
