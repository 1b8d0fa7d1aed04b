"""What is known of a cohort, and the windows of time for which a lapse is to be foreseen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.metrics.groups import Grouping
from outreach_abm.patients.signals.features import Feature, Moments, feature_list
from outreach_abm.patients.signals.replay import Entries, count_through, logged_features

FIRST_FORECAST_MS = DAY_MS
MAX_WINDOWS = 50_000_000
# Windows an hour apart are nearly alike, so more than these would only cost time.
MOST_POSITIVE, MOST_NEGATIVE = 5_000, 15_000


@dataclass(frozen=True)
class Diary:
    """A cohort's surveys and lapses. Times count from a midnight, and people are rows."""

    items: Mapping[str, Sequence[str]]  # By survey.
    answers: Sequence[Entries]  # For each survey.
    prompts: Entries
    lapses: Entries  # Sorted by person and onset.
    lapse_ends_ms: Ints
    joined_ms: Ints
    followed_until_ms: Ints
    first_weekday: int
    groups: Sequence[Grouping]  # The first is everybody.

    @property
    def size(self) -> int:
        return len(self.joined_ms)

    @property
    def features(self) -> list[Feature]:
        return feature_list(self.items)

    def feature_table(self, rows: Ints, now_ms: Ints) -> Floats:
        at = Moments(rows, now_ms, self.joined_ms[rows])
        return logged_features(self.answers, self.lapses, self.prompts, at, self.first_weekday)


class Question(NamedTuple):
    """Will a lapse begin after `lead_ms` from now, and at most `window_ms` after that?"""

    window_ms: int
    lead_ms: int = 0
    drop_near_ms: int | None = None


class Windows(NamedTuple):
    """Forecasts to make, in order of person and time. Each stands for `weights` windows."""

    rows: Ints
    now_ms: Ints
    positive: Flags
    weights: Floats

    def only(self, which: Ints | Flags) -> Windows:
        return Windows(*(column[which] for column in self))  # type: ignore[arg-type]


def every_window(diary: Diary, question: Question) -> Windows:
    """One on each hour, from a day after joining, that ends within the person's follow-up."""
    first = -((diary.joined_ms + FIRST_FORECAST_MS) // -HOUR_MS)
    last = (diary.followed_until_ms - question.lead_ms - question.window_ms) // HOUR_MS
    counts = np.maximum(last - first + 1, 0)
    if counts.sum() > MAX_WINDOWS:
        raise InputError(
            f"these people were followed for {counts.sum():,} hours, and the limit is "
            f"{MAX_WINDOWS:,}; use fewer people or days, and look for a mistyped date"
        )
    rows = np.repeat(np.arange(diary.size), counts)
    now_ms = (np.arange(len(rows)) + (first + counts - counts.cumsum())[rows]) * HOUR_MS
    from_ms = now_ms + question.lead_ms
    until_ms = from_ms + question.window_ms
    lapsed, onset_ms = diary.lapses.rows, diary.lapses.at_ms
    positive = count_through(lapsed, onset_ms, rows, until_ms) > count_through(
        lapsed, onset_ms, rows, from_ms
    )
    windows = Windows(rows, now_ms, positive, np.broadcast_to(1.0, len(rows)))
    if (near_ms := question.drop_near_ms) is None:
        return windows
    ends_ms = diary.lapse_ends_ms[np.lexsort((diary.lapse_ends_ms, lapsed))]
    begun = count_through(lapsed, onset_ms, rows, until_ms + near_ms)
    long_over = count_through(lapsed, ends_ms, rows, from_ms - near_ms)
    return windows.only(positive | (begun == long_over))


def thinned(
    windows: Windows, most_positive: int = MOST_POSITIVE, most_negative: int = MOST_NEGATIVE
) -> tuple[Ints, Floats]:
    """The positions of an even sample of each outcome, and weights that restore the totals."""
    rng = np.random.default_rng(0)
    weights = np.zeros(len(windows.rows))
    for outcome, most in (True, most_positive), (False, most_negative):
        chosen = among = np.flatnonzero(windows.positive == outcome)
        if len(among) > most:
            # One by lot from each stretch, since a fixed stride could favor some hours.
            edges = np.arange(most + 1) * len(among) // most
            chosen = among[rng.integers(edges[:-1], edges[1:])]
        weights[chosen] = windows.weights[among].sum() / max(1, len(chosen))
    kept = weights.nonzero()[0]
    return kept, weights[kept]
