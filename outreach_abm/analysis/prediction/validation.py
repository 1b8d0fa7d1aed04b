"""Forecasts for every person by a model that never saw that person."""

from dataclasses import dataclass

import numpy as np

from outreach_abm.analysis.prediction.fitting import Learner, fit
from outreach_abm.analysis.prediction.windows import (
    Diary,
    Question,
    Windows,
    every_window,
    thinned,
)
from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.errors import InputError
from outreach_abm.core.units import HOUR_MS
from outreach_abm.scenario.fitted import FittedModel

FOLDS, FEWEST_LAPSES = 5, 20


@dataclass(frozen=True)
class Sample:
    """The windows that are scored, with their features."""

    diary: Diary
    question: Question
    windows: Windows
    table: Floats
    totals: Ints  # By person: the negative and the positive windows, sampled or not.

    def fit(self, learner: Learner) -> FittedModel:
        return fit(self.table, self.windows, self.diary.features, self.question, learner)


@dataclass(frozen=True)
class HeldOut:
    sample: Sample
    folds: Ints  # By person.
    models: list[FittedModel]  # By the fold that each was not shown.
    chances: Floats


def sample_of(diary: Diary, question: Question) -> Sample:
    every = every_window(diary, question)
    kept, weights = thinned(every)
    windows = every.only(kept)._replace(weights=weights)
    _require_enough(diary, question, windows)
    totals = np.bincount(2 * every.rows + every.positive, minlength=2 * diary.size).reshape(-1, 2)
    table = diary.feature_table(windows.rows, windows.now_ms)
    return Sample(diary, question, windows, table, totals)


def _require_enough(diary: Diary, question: Question, windows: Windows) -> None:
    if not len(windows.rows):
        raise InputError(
            "no window fits between anybody's second day and the end of their follow-up; "
            "shorten --window or --lead, or follow people for longer"
        )
    lapsing = np.unique(windows.rows[windows.positive])
    rows, onset_ms = diary.lapses.rows, diary.lapses.at_ms
    followed = (diary.joined_ms[rows] < onset_ms) & (onset_ms <= diary.followed_until_ms[rows])
    lapses = np.count_nonzero(followed & np.isin(rows, lapsing))
    if len(lapsing) < FOLDS or lapses < FEWEST_LAPSES:
        fix = "add people or days"
        if question.window_ms < HOUR_MS:
            fix = 'try --window "1 h": windows start on the hour, and shorter ones miss lapses'
        raise InputError(
            f"too few lapses to validate a forecast: {lapses:,}, among {len(lapsing):,} of "
            f"{diary.size:,} people; it takes {FEWEST_LAPSES} among {FOLDS} people, so {fix}"
        )
    if len(np.unique(windows.rows[~windows.positive])) < FOLDS:
        fix = "--window" if question.drop_near_ms is None else "--window or --drop-near"
        raise InputError(
            f"fewer than {FOLDS} people have a window without a lapse, which is too few to "
            f"validate a forecast; shorten {fix}"
        )


def deal(totals: Ints, hands: int) -> Ints:
    """Each person's part. Dealt in order of positive windows, so that the parts are alike."""
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(totals)), -totals[:, 1]))
    rounds = rng.permuted(np.tile(np.arange(hands), (len(totals) // hands + 1, 1)), axis=1)
    parts = np.empty(len(totals), np.int64)
    parts[order] = rounds.ravel()[: len(totals)]
    return parts


def validate(sample: Sample, learner: Learner) -> HeldOut:
    windows, features = sample.windows, sample.diary.features
    folds = deal(sample.totals, FOLDS)
    chances, models = np.empty(len(windows.rows)), []
    for fold in range(FOLDS):
        tested = folds[windows.rows] == fold
        if len(np.unique(windows.positive[~tested])) < 2:
            raise InputError("too few people to validate a forecast; add more")
        models.append(fit(sample.table, windows, features, sample.question, learner, ~tested))
        chances[tested] = models[-1].chance(sample.table.compress(tested, axis=1))
    return HeldOut(sample, folds, models, chances)
