"""Features from a log, by playing it back through the series that a run keeps."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.units import NEVER_MS
from outreach_abm.patients.signals import features
from outreach_abm.patients.signals.features import Moments, Summary
from outreach_abm.patients.signals.series import Series


class Entries(NamedTuple):
    """A series' entries, in any order. Each is seen from `known_ms` on, that instant included."""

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
    # Complex numbers sort by their real part and then their imaginary one.
    found: Ints = np.searchsorted(rows + 1j * times_ms, at_rows + 1j * at_ms, side="right")
    return found


def logged_features(
    answers: Iterable[Entries], lapses: Entries, prompts: Entries, at: Moments, first_weekday: int
) -> Floats:
    """What `features.feature_table` gives during a run, for any moments at once."""
    return features.feature_table(_play_back, answers, lapses, prompts, at, first_weekday)


def _play_back(summary: Summary, entries: Entries, at: Moments) -> Floats:
    """Add everybody's nth entry in turn, and summarize for the moments that have seen n."""
    order = np.lexsort((entries.at_ms, entries.known_ms, entries.rows))
    rows, known_ms = entries.rows[order], entries.known_ms[order]
    now_ms = np.broadcast_to(at.now_ms, len(at.rows))
    seen = count_through(rows, known_ms, at.rows, now_ms) - rows.searchsorted(at.rows)
    turns = int(seen.max(initial=0)) + 1
    size = 1 + max(int(rows.max(initial=0)), int(at.rows.max(initial=0)))
    series = Series(size, len(entries.values), features.KEEP_MS)
    additions = _grouped(np.arange(len(rows)) - rows.searchsorted(rows), turns)
    askings = _grouped(seen, turns)
    parts: list[Floats] = []
    for asking, adding in zip(askings, additions, strict=True):
        if len(asking) or not parts:
            parts.append(
                summary(series, Moments(at.rows[asking], now_ms[asking], at.joined_ms[asking]))
            )
        added = order[adding]
        series.add(entries.rows[added], entries.at_ms[added], entries.values[:, added])
    table = np.empty((len(parts[0]), len(at.rows)))
    table[:, np.concatenate(askings)] = np.hstack(parts)
    return table


def _grouped(turn: Ints, turns: int) -> list[Ints]:
    order = turn.argsort(kind="stable")
    return np.split(order, turn[order].searchsorted(np.arange(1, turns + 1)))[:turns]
