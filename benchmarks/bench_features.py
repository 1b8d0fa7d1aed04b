"""Survey features against pandas' grouped rolling windows, on the same answers."""

import numpy as np
import pandas as pd

from benchmarks.timing import Ratio, interleave
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.signals import replay
from outreach_abm.patients.signals.features import (
    PRECISION,
    SPANS_H,
    Moments,
    answer_features,
    summarize,
)

PEOPLE, DAYS, ITEMS = 151, 90, 9
PROMPT_HOURS = np.array([8, 12, 17, 21])


def make_answers():
    """As in the curtin scenario: 78% of surveys are done, and three items are asked mornings."""
    rng = np.random.default_rng(0)
    prompts_ms = (np.arange(DAYS)[:, None] * DAY_MS + PROMPT_HOURS * HOUR_MS).ravel()
    rows, turns = (rng.random((PEOPLE, len(prompts_ms))) < 0.78).nonzero()
    values = rng.integers(0, 13, (ITEMS, len(rows))).astype(float)
    values[-3:, turns % len(PROMPT_HOURS) > 0] = np.nan
    return replay.answer_entries(rows, prompts_ms[turns], values)


def measure(repeats):
    answers = make_answers()
    # At the surveys themselves, which is pandas' best case: other times would need rows added.
    at = Moments(answers.rows, answers.at_ms, np.zeros_like(answers.rows))
    frame = pd.DataFrame(answers.values.T, index=pd.to_datetime(answers.at_ms, unit="ms"))

    def ours():
        table = np.empty((ITEMS * (2 + 4 * len(SPANS_H)), len(at.rows)), PRECISION)
        summarize(answer_features, replay.LoggedSeries(answers, PRECISION), at, table)
        return table

    def rolling():
        people = frame.groupby(answers.rows)
        usual, latest = people.expanding().mean().to_numpy(), people.ffill().to_numpy()
        found = [latest, latest - usual]
        for hours in SPANS_H:
            window = people.rolling(f"{hours}h")
            median = window.median().to_numpy()
            found += [window.min().to_numpy(), window.max().to_numpy(), median, median - usual]
        return np.hstack(found).T

    if not np.allclose(ours(), rolling(), atol=1e-5, equal_nan=True):
        raise SystemExit("The sides disagree on a feature.")
    our, other = interleave(repeats, lambda _: ours().shape, lambda _: rolling().shape)
    yield Ratio("features v. pandas rolling", our.median_s, other.median_s, target=5)
