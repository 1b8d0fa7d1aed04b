"""Features for forecasting lapses. The same code serves a run as it goes and a log afterward."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.signals.series import Series, mean_of

SPANS_H = (12, 24, 48, 72, 168)
KEEP_MS = SPANS_H[-1] * HOUR_MS
LAPSES, MISSED, CLOCK = "past lapses", "missed surveys", "time"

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
    statistics = ["latest", "latest vs usual"]
    statistics += [
        f"{s} {h} h" for h in SPANS_H for s in ("min", "max", "median", "median vs usual")
    ]
    rates = ["rate", *(f"{s} {h} h" for h in SPANS_H for s in ("rate", "rate vs usual"))]
    return [
        *(Feature(f"{i} {s}", i) for each in items.values() for s in statistics for i in each),
        *(Feature(f"{LAPSES} {rate}", LAPSES) for rate in rates),
        Feature("hours since a known lapse", LAPSES),
        *(Feature(f"{MISSED} {rate}", MISSED) for rate in rates),
        Feature("hours since a survey", MISSED),
        Feature("hour", CLOCK),
        Feature("weekday", CLOCK),
    ]


def answer_features(answers: Series, at: Moments) -> Floats:
    with np.errstate(invalid="ignore"):
        usual = answers.total[:, at.rows] / answers.count[:, at.rows]
    latest = answers.latest[:, at.rows]
    found = [latest, latest - usual]
    for hours in SPANS_H:
        values = np.sort(answers.recent(at.rows, at.now_ms, hours * HOUR_MS))  # NaN goes last.
        last = np.maximum((values == values).sum(axis=-1) - 1, 0)
        places = np.stack([last, last // 2, (last + 1) // 2], axis=-1)
        highest, lower, upper = np.moveaxis(np.take_along_axis(values, places, -1), -1, 0)
        median = (lower + upper) / 2
        found += [values[..., 0], highest, median, median - usual]
    return np.concatenate(found)


def _against_usual(usual: Floats, recent: Callable[[int], Floats]) -> list[Floats]:
    rates = (recent(hours * HOUR_MS) for hours in SPANS_H)
    return [usual, *(each for rate in rates for each in (rate, rate - usual))]


def lapses_within(lapses: Series, rows: Ints, now_ms: OneOrMany, span_ms: int) -> Floats:
    """Known lapses that began within the span. An entry's time and value are both its onset."""
    count: Floats = (~np.isnan(lapses.recent(rows, now_ms, span_ms)[0])).sum(axis=-1) * 1.0
    return count


def lapse_features(lapses: Series, at: Moments) -> Floats:
    """Rates are per day."""
    days = np.maximum((at.now_ms - at.joined_ms) / DAY_MS, 1)
    rates = _against_usual(
        lapses.count[0, at.rows] / days,
        lambda span_ms: lapses_within(lapses, at.rows, at.now_ms, span_ms) * (DAY_MS / span_ms),
    )
    return np.array([*rates, (at.now_ms - lapses.latest[0, at.rows]) / HOUR_MS])


def prompt_features(prompts: Series, at: Moments) -> Floats:
    """Rates are shares of prompts."""
    with np.errstate(invalid="ignore"):
        usual = prompts.total[IS_MISSED, at.rows] / prompts.count[IS_MISSED, at.rows]
    rates = _against_usual(
        usual, lambda span_ms: mean_of(prompts.recent(at.rows, at.now_ms, span_ms)[IS_MISSED])
    )
    return np.array([*rates, (at.now_ms - prompts.latest[COMPLETED_MS, at.rows]) / HOUR_MS])


def prompt_values(completed: OneOrMany, at_ms: OneOrMany) -> Floats:
    return np.array([~completed, np.where(completed, at_ms, np.nan)])


Summary = Callable[[Series, Moments], Floats]
Source = TypeVar("Source")


def feature_table(
    summarize: Callable[[Summary, Source, Moments], Floats],
    answers: Iterable[Source],
    lapses: Source,
    prompts: Source,
    at: Moments,
    first_weekday: int,
) -> Floats:
    """A row for each of `feature_list`, and a column for each moment.

    `summarize` applies a summary to a source as it stood at each moment.
    """
    now_ms = np.broadcast_to(at.now_ms, len(at.rows))
    return np.concatenate(
        [
            *(summarize(answer_features, each, at) for each in answers),
            summarize(lapse_features, lapses, at),
            summarize(prompt_features, prompts, at),
            [now_ms % DAY_MS // HOUR_MS, (now_ms // DAY_MS + first_weekday) % 7],
        ]
    )
