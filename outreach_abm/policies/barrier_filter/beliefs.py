"""Each patient's chances of each set of barriers, from a report and daily doses."""

from itertools import product
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany
from outreach_abm.patients.barriers import dose_chance

_REPORT_TRUST = 0.6  # The chance that a report is the truth, rather than a guess.
_PRIOR_PATIENTS = 3.0  # What the first beliefs about the mix are worth.
_CHANGE_PER_DAY = 0.004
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
        # The likelihood of having been in a state all along is kept apart from the weight of
        # having moved to it, so that a better estimate of the mix applies to the past as well.
        self._stayed = np.ones((sets.shape[1] * len(_SEVERITIES), size))
        self._moved = np.zeros_like(self._stayed)
        self.weights = self._stayed * self._prior()
        self.lapsed = np.zeros(size)
        self._days = np.zeros(size)

    def _prior(self) -> Floats:
        by_report = self._mix[:, None, :] * self._severities[:, None]
        return by_report.reshape(len(self._stayed), -1).take(self._report, axis=1)

    def observe(self, index: Ints | slice, chance: Floats, took: Flags) -> None:
        """End a day. `chance` is that of a dose, by state and patient, unless lapsed."""
        lapsed, missed = self.lapsed[index], ~took
        if_lapsed = lapsed * np.where(took, _DOUBT, 1 - _DOUBT)
        likelihood = chance * ((1 - lapsed) * np.where(took, 1.0, -1.0))
        likelihood += (1 - lapsed) * missed + if_lapsed
        total = np.einsum("sn,sn->n", self.weights[:, index], likelihood)
        likelihood *= (1 - _CHANGE_PER_DAY) / total
        self._stayed[:, index] *= likelihood
        self._moved[:, index] *= likelihood
        self._moved[:, index] += _CHANGE_PER_DAY * np.outer(self._common, self._severities).reshape(
            -1, 1
        )
        lapsed = if_lapsed / total
        self.lapsed[index] = lapsed * (1 - _RETURN_PER_DAY) + (1 - lapsed) * _LAPSE_PER_DAY
        self._days[index] += 1
        self._learn_mix()
        self.weights = self._stayed * self._prior()
        self.weights += self._moved
        scale = 1 / self.weights.sum(axis=0)
        for each in (self.weights, self._stayed, self._moved):
            each *= scale

    def _learn_mix(self) -> None:
        """One step of expectation maximization, over the patients who have had a day."""
        seen = self._days > 0
        weights = self.weights.reshape(len(self._mix), len(_SEVERITIES), -1)
        reports = self._mix.shape[1]
        counts = np.array(
            [np.bincount(self._report, row * seen, reports) for row in weights.sum(axis=1)]
        )
        self._mix = _shares(counts + _PRIOR_PATIENTS * self._first)
        self._severities = _shares((weights @ seen).sum(axis=0) + 10 * _SEVERITY_SHARES)


def _shares(counts: OneOrMany) -> Floats:
    shares: Floats = counts / counts.sum(axis=0)
    return shares
