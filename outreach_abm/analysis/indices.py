"""Morris and Sobol indices by SALib, with intervals that also cover the simulation's chance."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.core.arrays import Floats

_RESAMPLES = 500
_NAMES = {
    "morris": {"mu_star": "mu_star", "mu": "mu", "sigma": "sigma"},
    "sobol": {"first_order": "S1", "total": "ST"},
}


@dataclass(frozen=True)
class Design:
    """`samples` Morris trajectories or Sobol base rows, over `size` assumptions."""

    method: Literal["morris", "sobol"]
    size: int
    samples: int
    seed: int

    @property
    def count(self) -> int:
        return self.samples * (self.size + (1 if self.method == "morris" else 2))

    def points(self) -> Floats:
        """A row for each point, with each assumption as a share of its range."""
        from SALib.sample import morris, sobol

        if self.method == "morris":
            points = morris.sample(self._problem(), self.samples, seed=self._seed)
        else:
            points = sobol.sample(
                self._problem(), self.samples, calc_second_order=False, seed=self._seed
            )
        return np.asarray(points, dtype=np.float64)

    def indices(self, points: Floats, results: Floats) -> list[dict[str, Estimate]]:
        """Each assumption's indices, from a row for each point and a column for each replication.

        They are undefined if any result is, and Sobol's also if the results never vary.
        """
        names, means = _NAMES[self.method], results.mean(axis=1)
        if not np.isfinite(means).all() or (self.method == "sobol" and np.ptp(means) == 0):
            undefined = Estimate(mean=None, low=None, high=None)
            return [dict.fromkeys(names, undefined) for _ in range(self.size)]
        found = self._analyze(points, means, _RESAMPLES)
        chance = _jackknife(results, lambda rest: self._values(self._analyze(points, rest, 2)))
        # SALib's normal interval is too narrow for the few trajectories that Morris needs.
        count = self.samples
        widen = stdtrit(count - 1, 0.975) / ndtri(0.975) * np.sqrt(count / (count - 1))
        unknown = np.full(self.size, np.nan)
        design = np.array([found.get(f"{name}_conf", unknown) for name in names.values()])
        margins = np.hypot(widen * design, chance)
        return [
            dict(zip(names, map(_estimate, values, widths, strict=True), strict=True))
            for values, widths in zip(self._values(found).T, margins.T, strict=True)
        ]

    @property
    def _seed(self) -> int:
        return self.seed % (2**32 - 1) + 1  # SALib takes 0 as no seed.

    def _problem(self) -> dict[str, object]:
        names = [f"x{index}" for index in range(self.size)]
        return {"num_vars": self.size, "names": names, "bounds": [[0.0, 1.0]] * self.size}

    def _values(self, found: Any) -> Floats:
        return np.array([found[name] for name in _NAMES[self.method].values()], dtype=np.float64)

    def _analyze(self, points: Floats, means: Floats, resamples: int) -> Any:
        from SALib.analyze import morris, sobol

        shared = {"num_resamples": resamples, "seed": self._seed}
        # A resample in which nothing varies warns, and is no fault.
        with warnings.catch_warnings(action="ignore"):
            if self.method == "morris":
                return morris.analyze(self._problem(), points, means, **shared)
            return sobol.analyze(self._problem(), means, calc_second_order=False, **shared)


def _jackknife(results: Floats, statistic: Callable[[Floats], Floats]) -> Floats:
    """Half the 95% interval that chance gives a statistic of the means over replications."""
    count = results.shape[1]
    if count == 1:
        return np.array(np.nan)
    total = results.sum(axis=1)
    without = np.array([statistic((total - column) / (count - 1)) for column in results.T])
    return np.asarray(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * without.var(axis=0)))


def _estimate(value: float, margin: float) -> Estimate:
    if not np.isfinite(margin):
        return Estimate(mean=float(value) if np.isfinite(value) else None, low=None, high=None)
    return Estimate(mean=float(value), low=float(value - margin), high=float(value + margin))
