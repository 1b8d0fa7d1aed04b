"""Fit a forecast with scikit-learn, and keep it as data."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import logit

from outreach_abm.analysis.prediction.windows import Question, Windows, thinned
from outreach_abm.core.arrays import Flags, Floats
from outreach_abm.core.extras import require_extra
from outreach_abm.core.units import MINUTE_MS
from outreach_abm.patients.signals.features import Feature
from outreach_abm.scenario.fitted import FittedModel, Linear, Trees

require_extra("predict", "sklearn")
from sklearn.ensemble import HistGradientBoostingClassifier  # noqa: E402
from sklearn.linear_model import LogisticRegression  # noqa: E402
from threadpoolctl import ThreadpoolController  # noqa: E402

Learner = Literal["boosted", "logistic"]

# One person's windows are much alike, so the training sample grows with the people.
_POSITIVE_EACH, _NEGATIVE_EACH, _AS_FOR_PEOPLE = 8, 12, 150
_THREADS = ThreadpoolController()


def fit(
    table: Floats,
    windows: Windows,
    features: Sequence[Feature],
    question: Question,
    learner: Learner,
    among: Flags | None = None,
) -> FittedModel:
    """Learn from the windows that `among` selects. `table` has a column for every window."""
    columns = np.arange(len(windows.rows)) if among is None else among.nonzero()[0]
    own = windows.only(columns)
    people = max(_AS_FOR_PEOPLE, len(np.unique(own.rows)))
    columns = columns[thinned(own, _POSITIVE_EACH * people, _NEGATIVE_EACH * people)[0]]
    train = _boosted if learner == "boosted" else _logistic
    # One thread, so that the number of cores changes no result.
    with _THREADS.limit(limits=1):
        scorer, intercept = train(table[:, columns].T.astype(np.float64), windows.positive[columns])
    # The outcomes were sampled at different rates, so their true odds are put back.
    intercept += logit(np.average(own.positive, weights=own.weights))
    intercept -= logit(windows.positive[columns].mean())
    return FittedModel(
        window_min=question.window_ms / MINUTE_MS,
        lead_min=question.lead_ms / MINUTE_MS,
        features=[feature.name for feature in features],
        sources=[feature.source for feature in features],
        scorer=scorer,
        intercept=intercept,
        slope=1,
    )


def _logistic(values: Floats, positive: Flags) -> tuple[Linear, float]:
    centers = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    centered = np.nan_to_num(values - centers)
    scales = centered.std(axis=0)
    scales[scales < 1e-9] = np.inf
    # The penalty is strong because one person's windows are far from independent.
    estimator = LogisticRegression(alpha=1 / 0.003, max_iter=1_000)
    estimator.fit(centered / scales, positive)
    weights = estimator.coef_[0] / scales
    return Linear(centers=centers.tolist(), weights=weights.tolist()), estimator.intercept_[0]


def boosted_estimator() -> Any:
    return HistGradientBoostingClassifier(
        max_iter=50,
        learning_rate=0.1,
        max_depth=3,
        min_samples_leaf=50,
        max_features=0.3,
        max_bins=32,
        early_stopping=False,
        random_state=0,
    )


def _boosted(values: Floats, positive: Flags) -> tuple[Trees, float]:
    never_known = np.isnan(values).all(axis=0)
    return as_trees(boosted_estimator().fit(np.where(never_known, 0, values), positive))


def as_trees(estimator: Any) -> tuple[Trees, float]:
    """Its trees and its intercept. scikit-learn has no public way to read them."""
    trees = [predictor.nodes for (predictor,) in estimator._predictors]
    sizes = [len(tree) for tree in trees]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
    is_leaf, own = nodes["is_leaf"] == 1, np.arange(len(nodes))
    left, right = (
        np.where(is_leaf, own, nodes[side] + np.repeat(roots, sizes)) for side in ("left", "right")
    )
    means, counts = nodes["value"].copy(), nodes["count"]
    for node in own[~is_leaf][::-1]:
        a, b = left[node], right[node]
        means[node] = (means[a] * counts[a] + means[b] * counts[b]) / counts[node]
    scorer = Trees(
        roots=roots.tolist(),
        features=nodes["feature_idx"].tolist(),
        # A split of the missing from the rest is at infinity, which JSON cannot hold.
        thresholds=np.nan_to_num(nodes["num_threshold"]).tolist(),
        missing_go_left=(nodes["missing_go_to_left"] == 1).tolist(),
        left=left.tolist(),
        right=right.tolist(),
        values=means.tolist(),
    )
    return scorer, estimator._baseline_prediction.item()
