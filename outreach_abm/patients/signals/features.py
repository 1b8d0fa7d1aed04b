"""Features for forecasting lapses. The same code serves a run as it goes and a log afterward."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.signals.order import order_statistics
from outreach_abm.patients.signals.series import Seen, count_of, mean_of

SPANS_H = (12, 24, 48, 72, 168)
KEEP_MS = SPANS_H[-1] * HOUR_MS
LAPSES, MISSED, CLOCK = "past lapses", "missed surveys", "time"
_OVER_A_SPAN = ("min", "max", "median", "median vs usual")
_STATISTICS = ["latest", "latest vs usual", *(f"{s} {h} h" for h in SPANS_H for s in _OVER_A_SPAN)]
_RATES = ["rate", *(f"{s} {h} h" for h in SPANS_H for s in ("rate", "rate vs usual"))]
_BATCH_CELLS = 10_000
# Seven digits are plenty for a feature, and take half the time and memory.
PRECISION: Any = np.float32

# The columns of the series of prompts: 1 if missed and else 0; and the time, if it was completed.
IS_MISSED, COMPLETED_MS = 0, 1


class Feature(NamedTuple):
    name: str
    source: str  # The item that it summarizes, or LAPSES, MISSED or CLOCK.


class Moments(NamedTuple):
    """For whom and when features are wanted. A patient may come up many times."""

    rows: Ints
    now_ms: OneOrMany  # From midnight on a day whose weekday is known.
    joined_ms: Ints


def feature_list(items: Mapping[str, Sequence[str]]) -> list[Feature]:
    """The rows of a feature table, given each survey's items."""
    return [
        *(Feature(f"{i} {s}", i) for each in items.values() for s in _STATISTICS for i in each),
        *(Feature(f"{LAPSES} {rate}", LAPSES) for rate in _RATES),
        Feature("hours since a known lapse", LAPSES),
        *(Feature(f"{MISSED} {rate}", MISSED) for rate in _RATES),
        Feature("hours since a survey", MISSED),
        Feature("hour", CLOCK),
        Feature("weekday", CLOCK),
    ]


def answer_features(answers: Seen, at: Moments, out: Floats) -> None:
    usual = answers.usual.astype(out.dtype)
    answers = answers._replace(values=answers.values.astype(out.dtype, copy=False))
    latest, change, *rest = out.reshape(len(_STATISTICS), -1, len(at.rows))
    latest[:] = answers.latest
    np.subtract(latest, usual, out=change)
    for number, hours in enumerate(SPANS_H):
        lowest, highest, median, change = rest[4 * number : 4 * number + 4]
        order_statistics(answers.within(hours * HOUR_MS), lowest, highest, median)
        np.subtract(median, usual, out=change)


def _against_usual(usual: Floats, recent: Callable[[int], Floats]) -> list[Floats]:
    rates = (recent(hours * HOUR_MS) for hours in SPANS_H)
    return [usual, *(each for rate in rates for each in (rate, rate - usual))]


def lapse_features(lapses: Seen, at: Moments, out: Floats) -> None:
    """Rates are per day. An entry's time and value are both its onset."""
    days = np.maximum((at.now_ms - at.joined_ms) / DAY_MS, 1)
    rates = _against_usual(
        lapses.given[0] / days,
        lambda span_ms: count_of(lapses.within(span_ms))[0] * (DAY_MS / span_ms),
    )
    out[:] = [*rates, (at.now_ms - lapses.latest[0]) / HOUR_MS]


def prompt_features(prompts: Seen, at: Moments, out: Floats) -> None:
    """Rates are shares of prompts."""
    rates = _against_usual(
        prompts.usual[IS_MISSED], lambda span_ms: mean_of(prompts.within(span_ms)[:, IS_MISSED])
    )
    out[:] = [*rates, (at.now_ms - prompts.latest[COMPLETED_MS]) / HOUR_MS]


def prompt_values(completed: OneOrMany, at_ms: OneOrMany) -> Floats:
    return np.array([~completed, np.where(completed, at_ms, np.nan)])


class Source(Protocol):
    """A run's series, or a log's."""

    width: int

    def seen(self, rows: Ints, now_ms: OneOrMany) -> Seen: ...


def summarize(
    summary: Callable[[Seen, Moments, Floats], None], source: Source, at: Moments, out: Floats
) -> None:
    """Fill `out`, in batches that stay in the processor's cache."""
    now_ms = np.broadcast_to(at.now_ms, len(at.rows))
    batch = _BATCH_CELLS // max(1, source.width) + 1
    for first in range(0, len(at.rows) if len(out) else 0, batch):
        some = slice(first, first + batch)
        own = Moments(at.rows[some], now_ms[some], at.joined_ms[some])
        summary(source.seen(own.rows, own.now_ms), own, out[:, some])


def feature_table(
    answers: Sequence[Source], lapses: Source, prompts: Source, at: Moments, first_weekday: int
) -> Floats:
    """A row for each of `feature_list`, and a column for each moment."""
    heights = [each.width * len(_STATISTICS) for each in answers] + 2 * [len(_RATES) + 1]
    table = np.empty((sum(heights) + 2, len(at.rows)), PRECISION)
    *answered, lapsed, prompted, (hour, weekday) = np.split(table, np.cumsum(heights))
    for source, out in zip(answers, answered, strict=True):
        summarize(answer_features, source, at, out)
    summarize(lapse_features, lapses, at, lapsed)
    summarize(prompt_features, prompts, at, prompted)
    hour[:] = at.now_ms % DAY_MS // HOUR_MS
    weekday[:] = (at.now_ms // DAY_MS + first_weekday) % 7
    return table
