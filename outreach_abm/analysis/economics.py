"""Whether outcomes are worth their cost.

`costs` and `gains` have a row for each replication and a column for each strategy, and no missing
value. Both are totals, or both are for each patient, and a higher gain is better. Rows are paired.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from outreach_abm.analysis.intervals import Estimate, estimate
from outreach_abm.core.arrays import Floats

type Standing = Literal["frontier", "same", "dominated", "extended"]

THRESHOLDS = tuple(percent / 100 for percent in range(5, 31))
_DRAWS = 10_000
_ROUNDING = 1e-12  # Totals this close, as a share of their size, are equal.


@dataclass(frozen=True)
class Step:
    """A strategy's place among the others.

    On the frontier, `against` is the next cheaper strategy there, and is empty for the cheapest.
    Otherwise it is the strategy that equals or beats this one, or the two whose mix beats it.
    """

    strategy: str
    standing: Standing
    against: tuple[str, ...]


def cost_per_added(added_cost: Floats, added_gain: Floats) -> Estimate:
    """Mean added cost over mean added gain, with Fieller's 95% interval.

    While the gain may be 0 the ratio has no bound above, so `high` is None. `low` is then the
    least positive ratio that the runs allow, or None if the added cost may be 0 too.
    """
    runs, cost, gain = len(added_cost), float(added_cost.mean()), float(added_gain.mean())
    if gain == 0:
        return Estimate(mean=None, low=None, high=None)
    ratio = cost / gain
    if runs < 2:
        return Estimate(mean=ratio, low=None, high=None)
    # Solved for the distance from the ratio, which keeps its digits when the runs nearly agree.
    spread = np.cov(added_cost - ratio * added_gain, added_gain)
    spread *= stdtrit(runs - 1, 0.975) ** 2 / runs
    a, b, c = (float(each) for each in (gain**2 - spread[1, 1], spread[0, 1], spread[0, 0]))
    root = sqrt(max(b * b + a * c, 0))
    if a > 0:
        return Estimate(mean=ratio, low=ratio - (b + root) / a, high=ratio + (root - b) / a)
    costs_more = gain > 0 and (estimate(added_cost)["low"] or 0) > 0 and root > b
    return Estimate(mean=ratio, low=ratio - c / (root - b) if costs_more else None, high=None)


def frontier(costs: pd.DataFrame, gains: pd.DataFrame) -> list[Step]:
    """Every strategy, cheapest first, judged on its means.

    One is `dominated` if another gains at least as much for no more, and `extended` if a mix of
    two others does better. Along the frontier, the cost of an added outcome never falls.
    """
    cost, gain = _levels(costs), _levels(gains)
    order = sorted(cost, key=lambda name: (cost[name], -gain[name]))

    def slope(cheaper: str, dearer: str) -> float:
        return (cost[dearer] - cost[cheaper]) / (gain[dearer] - gain[cheaper])

    kept: list[str] = []
    for name in order:
        if kept and gain[name] <= gain[kept[-1]]:
            continue
        while len(kept) > 1 and slope(*kept[-2:]) > slope(kept[-1], name) * (1 + _ROUNDING):
            kept.pop()
        kept.append(name)

    def step(name: str) -> Step:
        if name in kept:
            return Step(name, "frontier", tuple(kept[: kept.index(name)][-1:]))
        # Of those that cost no more, the first with the most gain.
        rival = max(order[: order.index(name)], key=gain.__getitem__)
        if rival in kept and (cost[rival], gain[rival]) == (cost[name], gain[name]):
            return Step(name, "same", (rival,))
        if gain[rival] > gain[name] or (gain[rival] == gain[name] and cost[rival] < cost[name]):
            return Step(name, "dominated", (rival,))
        above = next(index for index, each in enumerate(kept) if gain[each] > gain[name])
        return Step(name, "extended", (kept[above - 1], kept[above]))

    return [step(name) for name in order]


def _levels(runs: pd.DataFrame) -> dict[str, float]:
    """Each column's mean, with those that differ only by rounding made equal."""
    levels: dict[str, float] = {}
    last = -np.inf
    for name, mean in runs.mean().sort_values().items():
        last = levels[str(name)] = last if mean - last <= _ROUNDING * abs(mean) else float(mean)
    return {name: levels[name] for name in runs.columns}


def net_monetary_benefit(costs: pd.DataFrame, gains: pd.DataFrame, worth: float) -> pd.DataFrame:
    """Each run's gain, at `worth` for each outcome, less its cost."""
    return worth * gains - costs


def acceptability(
    costs: pd.DataFrame, gains: pd.DataFrame, worths: Sequence[float]
) -> pd.DataFrame:
    """worth, strategy, `wins` and `confidence`. Tied strategies share the credit.

    `wins` is the share of replications in which a strategy has the most net monetary benefit.
    `confidence` is the chance that its mean over endless replications does, from a multivariate
    t around the observed means; it is good to 0.01, and NaN with one replication.
    """
    observed = np.hstack([costs.to_numpy(float), gains[costs.columns].to_numpy(float)])
    likely = _likely_means(observed) if len(observed) > 1 else None
    unknown = np.full(costs.shape[1], np.nan)
    rows = [
        (worth, *row)
        for worth in worths
        for row in zip(
            costs.columns,
            _share_best(observed, worth),
            unknown if likely is None else _share_best(likely, worth),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["worth", "strategy", "wins", "confidence"])


def _likely_means(observed: Floats) -> Floats:
    runs, means = len(observed), observed.mean(axis=0)
    rng = np.random.default_rng(0)
    # Equal columns must stay equal, or rounding would break their tie.
    distinct, place = np.unique(observed - means, axis=1, return_inverse=True)
    factor = np.linalg.qr(distinct, mode="r")
    noise = (rng.standard_normal((_DRAWS, len(factor))) @ factor)[:, place.ravel()]
    likely: Floats = means + noise / np.sqrt(runs * rng.chisquare(runs - 1, (_DRAWS, 1)))
    return likely


def _share_best(costs_and_gains: Floats, worth: float) -> Floats:
    costs, gains = np.hsplit(costs_and_gains, 2)
    benefit = worth * gains - costs
    slack = _ROUNDING * (np.abs(costs) + np.abs(worth * gains)).max(axis=1, keepdims=True)
    best = benefit >= benefit.max(axis=1, keepdims=True) - slack
    shares: Floats = (best / best.sum(axis=1, keepdims=True)).mean(axis=0)
    return shares


def net_benefit(engaged: Floats, thresholds: Sequence[float] = THRESHOLDS) -> Floats:
    """Vickers' net benefit for each engaged share, as a mean over the thresholds.

    Each patient who engages counts 1, and each other patient counts minus the threshold's odds.
    """
    odds = float(np.mean([threshold / (1 - threshold) for threshold in thresholds]))
    return engaged - odds * (1 - engaged)


def decision_curves(
    engaged: pd.DataFrame, thresholds: Sequence[float] = THRESHOLDS
) -> pd.DataFrame:
    """threshold, strategy, and the mean, low and high of net benefit, from engaged shares."""
    rows = [
        (threshold, name, *estimate(net_benefit(shares.to_numpy(float), [threshold])).values())
        for threshold in thresholds
        for name, shares in engaged.items()
    ]
    numbers = dict.fromkeys(("mean", "low", "high"), float)
    return pd.DataFrame(rows, columns=["threshold", "strategy", *numbers]).astype(numbers)
