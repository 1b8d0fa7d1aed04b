"""How good held-out forecasts are, overall and for each group, as named numbers."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outreach_abm.analysis.intervals import Estimate, Estimates
from outreach_abm.analysis.prediction.validation import HeldOut, deal
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.metrics.groups import Metrics, ratio

ALARM_PERCENTS = (1, 2, 5, 10, 20, 50)
CALIBRATION_BINS = 10
ONE_FORECAST = "one forecast."
_JACKKNIFE_PARTS = 20
_EXPLAINED_WINDOWS = 4_000


class Scores:
    """`threshold` is the chance that raises an alarm; by default, the share of positive windows.

    For calibrated chances, that default gives the largest sum of sensitivity and specificity.
    """

    def __init__(self, held: HeldOut, threshold: float | None = None) -> None:
        self._held, self._threshold = held, threshold
        self._size = held.sample.diary.size
        order = held.chances.argsort(kind="stable")
        self._chances, self._windows = held.chances[order], held.sample.windows.only(order)
        self._ranks = np.unique(self._chances, return_inverse=True)[1]

    def metrics(self, people: Flags | None = None) -> Metrics:
        """Every group meets the same thresholds. A name ends with its group, as in [sex=f]."""
        people = np.ones(self._size, np.bool_) if people is None else people
        among = people[self._windows.rows]
        shares = self._windows.weights[among].cumsum() / self._windows.weights[among].sum()
        limits = {
            f"top {percent}%.": self._chances[among][shares.searchsorted(1 - percent / 100)]
            for percent in ALARM_PERCENTS
        }
        found: Metrics = {}
        for grouping in self._held.sample.diary.groups:
            for code, suffix in enumerate(grouping.suffixes):
                members = people & (grouping.codes == code)
                own = self.accuracy(members, self._limit(people))
                for prefix, limit in limits.items():
                    own |= {prefix + k: v for k, v in self._alarms(members, limit).items()}
                own |= self._calibration(members) | self._importance(members, not suffix)
                found |= {name + suffix: value for name, value in own.items()}
        return found

    def jackknife(self) -> Estimates:
        """The metrics, with intervals from leaving out a twentieth of the people at a time."""
        totals = self._held.sample.totals
        count = min(_JACKKNIFE_PARTS, int(np.count_nonzero(totals.sum(axis=1))))
        parts = deal(totals, count)
        rest = pd.DataFrame([self.metrics(parts != part) for part in range(count)], dtype=float)
        margins = (
            float(stdtrit(count - 1, 0.975)) * rest.std(ddof=0, skipna=False) * (count - 1) ** 0.5
        )
        found = {}
        for name, mean in self.metrics().items():
            found[name] = Estimate(mean=mean, low=None, high=None)
            is_count = name.partition("[")[0] in ("people", "windows")
            if mean is not None and not is_count and np.isfinite(margin := float(margins[name])):
                most = np.inf if name.startswith(("importance.", "feature.")) else 1.0
                found[name] |= {"low": max(0.0, mean - margin), "high": min(most, mean + margin)}
        return found

    def _limit(self, people: Flags) -> float:
        totals = self._held.sample.totals[people]
        return totals[:, 1].sum() / totals.sum() if self._threshold is None else self._threshold

    def accuracy(self, people: Flags | None = None, limit: float | None = None) -> Metrics:
        people = np.ones(self._size, np.bool_) if people is None else people
        totals, among = self._held.sample.totals[people], people[self._windows.rows]
        positive, weights = self._windows.positive[among], self._windows.weights[among]
        chances, own = self._chances[among], self._own_aurocs[people]
        # A window's weight follows from its outcome alone, so auROCs need no weights.
        hits, misses = (
            np.bincount(self._ranks[among][kind], minlength=len(self._ranks))
            for kind in (positive, ~positive)
        )
        return {
            "people": float(np.count_nonzero(totals.sum(axis=1))),
            "windows": float(totals.sum()),
            "positive_share": ratio(int(totals[:, 1].sum()), int(totals.sum())),
            "auroc": ratio(
                (hits * (misses.cumsum() - misses / 2)).sum(), int(hits.sum() * misses.sum())
            ),
            "within_person_auroc": ratio(np.nansum(own), int((~np.isnan(own)).sum())),
            **self._alarms(people, self._limit(people) if limit is None else limit),
            "mean_forecast": ratio((weights * chances).sum(), weights.sum()),
            "brier": ratio((weights * (chances - positive) ** 2).sum(), weights.sum()),
        }

    @cached_property
    def _own_aurocs(self) -> Floats:
        """By person; NaN for those without both outcomes."""
        rows, positive = self._windows.rows, self._windows.positive
        ranks = pd.Series(self._chances).groupby(rows).rank().to_numpy()
        hits, misses, ranked = (
            np.bincount(rows, values, self._size)
            for values in (positive, ~positive, ranks * positive)
        )
        with np.errstate(invalid="ignore"):
            aurocs: Floats = (ranked - hits * (hits + 1) / 2) / (hits * misses)
        return aurocs

    def _alarms(self, people: Flags, limit: float) -> Metrics:
        windows = self._windows
        cells = 2 * windows.positive + (self._chances >= limit)
        calm, false, missed, caught = np.bincount(cells, windows.weights * people[windows.rows], 4)
        return {
            "threshold": float(limit),
            "sensitivity": ratio(caught, caught + missed),
            "specificity": ratio(calm, calm + false),
            "ppv": ratio(caught, caught + false),
        }

    def _calibration(self, people: Flags) -> Metrics:
        among = people[self._windows.rows]
        weights = self._windows.weights[among]
        bins = (CALIBRATION_BINS * (weights.cumsum() - weights / 2) / weights.sum()).astype(int)
        whole = np.bincount(bins, weights, CALIBRATION_BINS)
        return {
            f"tenth {number + 1}.{name}": ratio(part, whole[number])
            for name, values in (("forecast", self._chances), ("observed", self._windows.positive))
            for number, part in enumerate(np.bincount(bins, weights * values[among], len(whole)))
        }

    def _importance(self, people: Flags, with_features: bool) -> Metrics:
        rows, weights, sizes = self._contributions
        weights = weights * people[rows]
        return {
            name: ratio((weights * size).sum(), weights.sum())
            for name, size in sizes.items()
            if with_features or name.startswith("importance.")
        }

    @cached_property
    def _contributions(self) -> tuple[Ints, Floats, dict[str, Floats]]:
        """For some windows: how far each source, and each feature, moves the log odds."""
        held, windows = self._held, self._held.sample.windows
        some = np.random.default_rng(0).permutation(len(windows.rows))[:_EXPLAINED_WINDOWS]
        table, folds = held.sample.table[:, some], held.folds[windows.rows[some]]
        parts = np.empty(table.shape)
        for fold, model in enumerate(held.models):
            parts[:, folds == fold] = model.contributions(table[:, folds == fold])
        model = held.models[0]
        sizes = {f"importance.{name}": abs(part) for name, part in model.by_source(parts).items()}
        sizes |= {f"feature.{n}": abs(part) for n, part in zip(model.features, parts, strict=True)}
        return windows.rows[some], windows.weights[some], sizes


def explained(held: HeldOut, row: int | None, now_ms: int | None) -> Metrics:
    """One forecast, and what each source adds to its log odds. By default, the highest."""
    windows = held.sample.windows
    if row is None or now_ms is None:
        highest = np.where(row is None or windows.rows == row, held.chances, -1).argmax()
        if row is not None and windows.rows[highest] != row:
            return {}
        row, now_ms = int(windows.rows[highest]), int(windows.now_ms[highest])
    model = held.models[held.folds[row]]
    table = held.sample.diary.feature_table(np.array([row]), np.array([now_ms]))
    parts = model.by_source(model.contributions(table))
    found = {"patient": row, "time_ms": now_ms, "chance": model.chance(table)[0]}
    found |= {f"adds.{source}": part[0] for source, part in parts.items()}
    return {ONE_FORECAST + name: float(value) for name, value in found.items()}
