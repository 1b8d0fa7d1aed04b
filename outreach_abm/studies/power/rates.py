"""From the metrics of many simulated trials of one size to rates with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.analysis.intervals import estimate
from outreach_abm.analysis.rejections import formula_size, holm, rate
from outreach_abm.core.arrays import Flags, Floats
from outreach_abm.studies.power.regimes import BEST, REGIMES

STAGES = "stages"


def values(runs: pd.DataFrame, names: Sequence[str], kind: str = "") -> Floats:
    """A row for each trial. What a trial did not give is NaN."""
    return runs.reindex(columns=[f"{kind}.{n}" if kind else n for n in names]).to_numpy(float)


@dataclass(frozen=True)
class Judge:
    """Says which trials succeeded. A test that could not be made is one that did not reject."""

    families: Mapping[str, Sequence[str]]  # The tests that Holm's correction takes together.
    alpha: float
    regimes: Sequence[str] = ()  # Their labels.
    minimize: bool = False
    within: float = 0.0

    @property
    def tests(self) -> list[str]:
        tests = [test for family in self.families.values() for test in family]
        return [*tests, BEST] if self.regimes else tests

    def rejected(self, runs: pd.DataFrame, kind: str, corrected: bool) -> dict[str, Flags]:
        found: dict[str, Flags] = {}
        for tests in self.families.values():
            p_values = values(runs, tests, kind)
            p_values = holm(p_values) if corrected else p_values
            found |= zip(tests, (p_values < self.alpha).T, strict=True)
        return found

    def succeeded(self, runs: pd.DataFrame, corrected: bool = False) -> dict[str, Flags]:
        found = self.rejected(runs, "p", corrected)
        if self.regimes and not corrected:
            found[BEST] = np.isin(self._picked(runs), self._best(runs).nonzero()[0])
        return found

    def summary(self, runs: pd.DataFrame) -> dict[str, Any]:
        """One size's part of each field of the JSON."""
        false = {"unadjusted": self.rejected(runs, "null", False)}
        false["holm"] = self.rejected(runs, "null", True)
        return {
            "power": _nested_rates(self.succeeded(runs)),
            "power_holm": _nested_rates(self.succeeded(runs, corrected=True)),
            "false_positive": _nested_rates(false["unadjusted"]),
            "any_false_positive": {
                family: {
                    way: rate(np.any([rejected[test] for test in tests], axis=0))
                    for way, rejected in false.items()
                }
                for family, tests in self.families.items()
            },
            "fits": self._fits(runs),
            "regimes": self._regimes(runs),
        }

    def rivals(self, runs: pd.DataFrame) -> list[int]:
        """Regimes, from 1, that these trials cannot show to be further than `within` from best."""
        gains = self._gains(runs)
        if not (best := self._best(runs)).any():
            return []
        top = np.nanargmax(pd.DataFrame(gains).mean().to_numpy())
        lows = [estimate(gains[:, top] - column)["low"] for column in gains.T]
        return [
            number + 1
            for number, low in enumerate(lows)
            if not best[number] and (low is None or low <= self.within)
        ]

    def _means(self, runs: pd.DataFrame) -> Floats:
        return values(runs, [str(n) for n in range(1, len(self.regimes) + 1)], "regime")

    def _gains(self, runs: pd.DataFrame) -> Floats:
        return -self._means(runs) if self.minimize else self._means(runs)

    def _best(self, runs: pd.DataFrame) -> Flags:
        """By the mean over all trials, which stands for the truth."""
        means = pd.DataFrame(self._gains(runs)).mean()
        return np.asarray(means >= means.max() - self.within)

    def _picked(self, runs: pd.DataFrame) -> Floats:
        return values(runs, ["picked"], REGIMES)[:, 0] - 1

    def _regimes(self, runs: pd.DataFrame) -> list[dict[str, Any]]:
        means, picked, best = self._means(runs), self._picked(runs), self._best(runs)
        return [
            {
                "number": number + 1,
                "label": label,
                "mean": estimate(means[:, number]),
                "picked": rate(picked == number),
                "is_best": bool(best[number]),
            }
            for number, label in enumerate(self.regimes)
        ]

    def _fits(self, runs: pd.DataFrame) -> dict[str, dict[str, Any]]:
        fits: dict[str, dict[str, Any]] = {}
        for test in (test for tests in self.families.values() for test in tests):
            stage, _, term = test.partition(".")
            counts = values(runs, ["patients", "missing", "failed", "separated"], stage)
            patients, missing, failed, separated = np.nan_to_num(counts).T
            own = fits.setdefault(
                stage,
                {
                    "patients": float(patients.mean()),
                    "missing": float(missing.mean()),
                    "failed": int(failed.sum()),
                    "separated": int(separated.sum()),
                    "untested": {},
                },
            )
            own["untested"][term] = int(np.isnan(values(runs, [test], "p")).sum())
        return fits


def formula(runs: pd.DataFrame, power: float, alpha: float) -> dict[str, Any] | None:
    """The textbook size at the effect that these trials show, if it applies to their test."""
    inputs = values(runs, ["difference", "variance", "explained", "weights"], "formula")
    inputs = inputs[np.isfinite(inputs).all(axis=1)]
    if len(inputs) < 2 or not inputs[:, 1].any():
        return None
    _, variance, explained, weights = inputs.mean(axis=0).tolist()
    effects = inputs[:, 0] / variance**0.5
    effect = estimate(effects if effects.mean() > 0 else -effects)
    size, low, high = (
        formula_size(max(each or 0, 0), weights * (1 - explained), power, alpha)
        for each in (effect["mean"], effect["high"], effect["low"])
    )
    sizes = {"size": size, "low": low, "high": high}
    return sizes | {"effect": effect, "weights": weights, "correlation": explained**0.5}


def _nested_rates(happened: Mapping[str, Flags]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = {}
    for test, flags in happened.items():
        stage, _, term = test.partition(".")
        nested.setdefault(stage, {})[term] = rate(flags)
    return nested
