"""Features from a log, by the code that makes them in a run."""

from collections.abc import Iterable
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany
from outreach_abm.core.units import NEVER_MS
from outreach_abm.patients.signals import features
from outreach_abm.patients.signals.features import Moments
from outreach_abm.patients.signals.series import Seen


class Entries(NamedTuple):
    """A series' entries, in any order.

    Each is seen from `known_ms` on, that instant included, and no sooner than an earlier one.
    """

    rows: Ints
    at_ms: Ints
    known_ms: Ints
    values: Floats  # A row for each of the series' columns.


def answer_entries(rows: Ints, at_ms: Ints, values: Floats) -> Entries:
    return Entries(rows, at_ms, at_ms, values)


def prompt_entries(rows: Ints, at_ms: Ints, completed: Flags) -> Entries:
    return Entries(rows, at_ms, at_ms, features.prompt_values(completed, at_ms))


def lapse_entries(rows: Ints, onset_ms: Ints, prompts: Entries) -> Entries:
    """A lapse becomes known at the first completed prompt from its onset on."""
    done = prompts.values[features.IS_MISSED] == 0
    order = np.lexsort((prompts.at_ms[done], prompts.rows[done]))
    their_rows, their_ms = prompts.rows[done][order], prompts.at_ms[done][order]
    following = count_through(their_rows, their_ms, rows, onset_ms - 1)
    own = np.append(their_rows, -1)[following] == rows
    known_ms = np.where(own, np.append(their_ms, 0)[following], NEVER_MS)
    return Entries(rows, onset_ms, known_ms, onset_ms[None].astype(np.float64))


def count_through(rows: Ints, times_ms: Ints, at_rows: Ints, at_ms: Ints) -> Ints:
    """How many sorted (row, time) pairs come no later than each of some others."""
    found: Ints = _paired(rows, times_ms).searchsorted(_paired(at_rows, at_ms), side="right")
    return found


def _paired(rows: Ints, times_ms: Ints) -> OneOrMany:
    """Complex numbers sort by their real part and then their imaginary one."""
    return rows + 1j * times_ms


class LoggedSeries:
    """Entries, read as a run's `Series` would have held them at any moments."""

    def __init__(self, entries: Entries, precision: type = np.float64) -> None:
        order = np.lexsort((entries.at_ms, entries.known_ms, entries.rows))
        self.width = len(entries.values)
        self._rows, self._known_ms = entries.rows[order], entries.known_ms[order]
        self._keys = _paired(self._rows, self._known_ms)
        # Position 0 stands for no entry.
        self._at_ms = np.append(-NEVER_MS, entries.at_ms[order])
        self._totals = np.full((self.width, len(order) + 1), np.nan)
        for total, values in zip(self._totals, entries.values, strict=True):
            total[1:] = values[order]
        self._values: Floats = self._totals.astype(precision)
        given = self._totals == self._totals
        np.copyto(self._totals, 0, where=~given)
        self._counts = given.astype(np.int32)
        self._latest = given * np.arange(len(order) + 1, dtype=np.int32)
        # Each person's sums start afresh, so that they round as they do in a run.
        running = (self._totals, np.add), (self._counts, np.add), (self._latest, np.maximum)
        firsts = 1 + np.flatnonzero(np.diff(self._rows, prepend=-1, append=-1))
        for own in starmap(slice, pairwise(firsts.tolist())):
            for each, step in running:
                step.accumulate(each[:, own], axis=1, out=each[:, own])
        self._times = _paired(self._rows, self._at_ms[1:])

    def seen(self, rows: Ints, now_ms: OneOrMany) -> Seen:
        newest = self._keys.searchsorted(_paired(rows, now_ms), side="right")
        too_old = self._times.searchsorted(_paired(rows, now_ms - features.KEEP_MS), side="right")
        places = newest - np.arange(max(1, (newest - too_old).max()))[:, None]
        places *= places > self._rows.searchsorted(rows)
        values = np.empty((len(places), self.width, len(rows)), self._values.dtype)
        for place, out in zip(places, values, strict=True):
            self._values.take(place, axis=1, out=out, mode="clip")
        latest, total, count = (
            each.take(places[0], axis=1) for each in (self._latest, self._totals, self._counts)
        )
        latest = np.take_along_axis(self._values, latest, axis=1)
        return Seen(now_ms - self._at_ms[places], values, latest, total, count)


def logged_features(
    answers: Iterable[Entries], lapses: Entries, prompts: Entries, at: Moments, first_weekday: int
) -> Floats:
    """What `features.feature_table` gives during a run, for any moments at once."""
    given = [LoggedSeries(each, features.PRECISION) for each in answers]
    return features.feature_table(
        given, LoggedSeries(lapses), LoggedSeries(prompts), at, first_weekday
    )
