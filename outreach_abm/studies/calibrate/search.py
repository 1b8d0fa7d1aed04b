"""Least squares on a simulation: Gauss-Newton steps, with slopes taken on common draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear
from scipy.stats.qmc import Halton

from outreach_abm.core.arrays import Floats

MAX_ROUNDS = 15
# Slopes span this share of a range on each side: wide, to step over a simulation's small jumps.
_WIDEST, _NARROWEST = 0.08, 0.02
_CLOSE_ENOUGH = 0.1  # In standard deviations of one run.


@dataclass(frozen=True)
class Search:
    """Points are in the unit cube. `grain` is a whole-number parameter's step, and otherwise 0.

    `simulate(points)[point, replication, metric]` uses the same draws at every call.
    """

    simulate: Callable[[Sequence[Floats]], Floats]
    observed: Floats
    grain: Floats

    def start(self) -> Floats | None:
        """The best of some points spread over the ranges. None if none has every metric."""
        size = len(self.grain)
        design = Halton(size, scramble=False).random(4 * size + 1)[1:]
        points = [self._allowed(point) for point in (np.full(size, 0.5), *design)]
        runs = self.simulate(points)
        whole = np.flatnonzero(np.isfinite(runs).all(axis=(1, 2)))
        if not len(whole):
            return None
        scale = np.median([self.scale(each) for each in runs[whole]], axis=0)
        return points[int(whole[self._misses(runs[whole], scale).argmin()])]

    def improve(self, point: Floats) -> Floats:
        reach = _WIDEST
        for _ in range(MAX_ROUNDS):
            runs = self.simulate([point])
            scale = self.scale(runs[0])
            miss = self._misses(runs, scale)[0]
            if miss < _CLOSE_ENOUGH**2:
                break
            slopes = self.slopes(point, reach).mean(axis=0) / scale[:, None]
            gap = (self.observed - runs[0].mean(axis=0)) / scale
            steps = [self._step(point, slopes, gap * part) for part in (1, 0.5, 0.2)]
            steps += [
                self._step(point, slopes, gap, whole=self._allowed(point + sign * step))
                for step in np.diag(self.grain)[self.grain > 0]
                for sign in (-1, 1)
            ]
            misses = self._misses(self.simulate(steps), scale)
            if misses.min() < miss:
                point = steps[misses.argmin()]
            if misses.min() > 0.95 * miss and reach == _NARROWEST:
                break
            reach = max(reach / 2, _NARROWEST)
        return point

    def slopes(self, point: Floats, reach: float = 2 * _NARROWEST) -> Floats:
        """By replication, metric and parameter. A side where a metric is undefined is not used."""
        moves = np.diag(np.maximum(reach, self.grain))
        sides = np.array([self._allowed(point + sign * move) for move in moves for sign in (-1, 1)])
        runs = self.simulate(list(sides))
        undefined = ~np.isfinite(runs).all(axis=(1, 2))
        runs[undefined], sides[undefined] = self.simulate([point])[0], point
        widths = np.diag(sides[1::2] - sides[::2])
        change = (runs[1::2] - runs[::2]).transpose(1, 2, 0)
        slopes: Floats = change / np.where(widths > 0, widths, np.inf)
        return slopes

    def scale(self, runs: Floats) -> Floats:
        """How far one run strays in each metric. One that never does must match to 0.1%."""
        floor = 1e-3 * np.where(self.observed != 0, np.abs(self.observed), 1.0)
        scale: Floats = np.maximum(runs.std(axis=0, ddof=1), floor)
        return scale

    def _misses(self, runs: Floats, scale: Floats) -> Floats:
        misses = (((runs.mean(axis=1) - self.observed) / scale) ** 2).sum(axis=1)
        return np.where(np.isfinite(misses), misses, np.inf)

    def _step(
        self, point: Floats, slopes: Floats, gap: Floats, whole: Floats | None = None
    ) -> Floats:
        """Settle the whole-number parameters first, and let the others make up for the rounding."""
        if whole is None:
            whole = self._allowed(point + _solve(point, slopes, gap))
        smooth = self.grain == 0
        moved = np.where(smooth, point, whole)
        if smooth.any():
            rest = gap - slopes @ (moved - point)
            moved[smooth] += _solve(point[smooth], slopes[:, smooth], rest)
        return self._allowed(moved)

    def _allowed(self, point: Floats) -> Floats:
        grain = np.where(self.grain > 0, self.grain, 1e-9)
        return np.clip(np.round(point / grain) * grain, 0, 1)


def _solve(point: Floats, slopes: Floats, gap: Floats) -> Floats:
    # A slight pull to stay put settles directions that the metrics say nothing about.
    matrix = np.vstack([slopes, 0.1 * np.eye(len(point))])
    wanted = np.concatenate([gap, np.zeros(len(point))])
    return np.asarray(lsq_linear(matrix, wanted, (-point, 1 - point), method="bvls").x, np.float64)
