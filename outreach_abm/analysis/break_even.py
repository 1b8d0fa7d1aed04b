"""Where along one assumption the best policy changes, from paired replications."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, floor

import numpy as np

from outreach_abm.analysis.intervals import estimate
from outreach_abm.core.arrays import Floats

_TIE = 1e-12  # Relative: rounding alone makes no policy better.


def best_of(scores: Floats, favorite: int = 0) -> int | None:
    """The row with the highest mean. Ties go to `favorite`, then to the first.

    None if no row is defined in every replication.
    """
    means = np.nan_to_num(scores.mean(axis=1), nan=-np.inf)
    if not np.isfinite(top := means.max()):
        return None
    tied = means >= top - _TIE * abs(top)
    return favorite if tied[favorite] else int(tied.argmax())


def clearly_ahead(scores: Floats, rivals: Floats) -> bool:
    """Whether the 95% interval of the paired lead is above 0."""
    low = estimate(scores - rivals)["low"]
    return low is not None and bool(low > _TIE * np.nanmax(np.abs(scores)))


@dataclass(frozen=True)
class Crossing:
    """`below` is best under `value`, and `above` from there on.

    `low` and `high` bound the values at which the lead is unclear. None is no bound in the range.
    """

    below: int
    above: int
    value: float
    low: float | None
    high: float | None


class Profile:
    """Scores at some values of an assumption: a row for each policy, a column for each
    replication, and higher is better. `whole` says that only whole values exist."""

    def __init__(self, scores: Mapping[float, Floats], favorite: int, whole: bool) -> None:
        self._scores = scores
        self._whole = whole
        found = {value: best_of(scores[value], favorite) for value in sorted(scores)}
        self.best = {value: best for value, best in found.items() if best is not None}

    def midpoints(self) -> list[float]:
        """Values worth running next: halfway across each change that is more than noise."""
        wanted = []
        for left, right in self._brackets():
            below, above = self.best[left], self.best[right]
            alone = self._scores[left].shape[1] == 1
            if alone or self._ahead(left, below, above) or self._ahead(right, above, below):
                wanted.append((left + right) // 2 if self._whole else (left + right) / 2)
        return [value for value in wanted if value not in self._scores]

    def unclear(self) -> list[float]:
        """Values at which the best policy is not clearly ahead of every other."""
        return [
            value
            for value, scores in sorted(self._scores.items())
            if value not in self.best
            or not all(
                self._ahead(value, self.best[value], rival)
                for rival in range(len(scores))
                if rival != self.best[value]
            )
        ]

    def crossings(self) -> list[Crossing]:
        """In rising order. Changes back and forth within one unclear stretch count once, or not
        at all if they cancel."""
        runs: list[list[Crossing]] = []
        for left, right in self._brackets():
            crossing = self._crossing(left, right)
            if runs and runs[-1][-1].below == crossing.above:
                between = (value for value in self.best if runs[-1][-1].value <= value <= left)
                if not any(self._ahead(each, crossing.below, crossing.above) for each in between):
                    runs[-1].append(crossing)
                    continue
            runs.append([crossing])
        return [
            replace(run[0], value=run[len(run) // 2].value, high=run[-1].high)
            for run in runs
            if len(run) % 2
        ]

    def witnesses(self, crossing: Crossing) -> tuple[float, float]:
        """A value on each side at which to test the change: where each winner leads by most,
        short of the next clear change."""

        def side(values: list[float], winner: int, loser: int) -> float:
            kept = values[:1]
            for value in values[1:]:
                if self.best[value] != winner and self._ahead(value, self.best[value], winner):
                    break
                kept.append(value)
            lead = {v: (self._scores[v][winner] - self._scores[v][loser]).mean() for v in kept}
            return max(kept, key=lambda value: np.nan_to_num(lead[value], nan=-np.inf))

        values = list(self.best)
        under = [value for value in values if value < crossing.value] or values[:1]
        over = [value for value in values if value > crossing.value] or values[-1:]
        if self._whole:
            over = [value for value in values if value >= crossing.value]
        return (
            side(under[::-1], crossing.below, crossing.above),
            side(over, crossing.above, crossing.below),
        )

    def _brackets(self) -> list[tuple[float, float]]:
        return [(a, b) for a, b in pairwise(self.best) if self.best[a] != self.best[b]]

    def _ahead(self, value: float, policy: int, rival: int) -> bool:
        return clearly_ahead(self._scores[value][policy], self._scores[value][rival])

    def _crossing(self, left: float, right: float) -> Crossing:
        below, above = self.best[left], self.best[right]
        start, end = (
            (self._scores[v][below] - self._scores[v][above]).mean() for v in (left, right)
        )
        share = float(np.clip(start / (start - end), 0, 1)) if start > end else 0.5
        value = left + share * (right - left)
        values = list(self.best)
        at = values.index(left)
        low = self._edge(values[at::-1], below, above)
        high = self._edge(values[at + 1 :], above, below)
        if self._whole:
            value = min(floor(value) + 1, right)
            low = None if low is None else floor(low) + 1
            high = None if high is None else ceil(high)
        return Crossing(below, above, value, low, high)

    def _edge(self, outward: list[float], policy: int, rival: int) -> float | None:
        """Where `policy` first is clearly ahead. Between two values that were run, each
        replication's lead is taken as a straight line, which is Fieller's interval."""
        if self._ahead(outward[0], policy, rival):
            return outward[0]
        for near, far in pairwise(outward):
            if self._ahead(far, policy, rival):
                unclear, clear = 0.0, 1.0
                for _ in range(30):
                    share = (unclear + clear) / 2
                    scores = (1 - share) * self._scores[near] + share * self._scores[far]
                    if clearly_ahead(scores[policy], scores[rival]):
                        clear = share
                    else:
                        unclear = share
                return near + clear * (far - near)
        return None
