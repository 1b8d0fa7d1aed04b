"""Time rivals side by side, and refuse a ratio whose two sides give different answers."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any


@dataclass(frozen=True)
class Ratio:
    """How many times as fast we are or, with `is_cost`, how many times as long we take."""

    name: str
    ours_s: float
    other_s: float
    target: float
    goal: float | None = None
    is_cost: bool = False
    unit: str = "s"  # Of both sides.

    @property
    def value(self) -> float:
        return self.ours_s / self.other_s if self.is_cost else self.other_s / self.ours_s

    @property
    def is_met(self) -> bool:
        return self.value <= self.target if self.is_cost else self.value >= self.target


@dataclass
class Timing:
    """One side's CPU times, and what each of its runs returned."""

    times_s: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    @property
    def median_s(self) -> float:
        return median(self.times_s)


def interleave(repeats: int, *sides: Callable[[int], Any]) -> list[Timing]:
    """Call each side in turn with the repeat's number, so that a busy spell hits all alike."""
    timings = [Timing() for _ in sides]
    for repeat in range(repeats):
        for side, timing in zip(sides, timings, strict=True):
            gc.collect()
            started = time.process_time()
            timing.results.append(side(repeat))
            timing.times_s.append(time.process_time() - started)
    return timings


def require_agreement(
    ours: Sequence[Mapping[str, float]],
    other: Sequence[Mapping[str, float]],
    sd_between_runs: Mapping[str, float],
) -> None:
    """Stop unless each metric's two means are within four standard errors of each other."""
    for metric, sd in sd_between_runs.items():
        our_mean, other_mean = (fmean(run[metric] for run in runs) for runs in (ours, other))
        allowed = 4 * sd * (1 / len(ours) + 1 / len(other)) ** 0.5
        if not abs(our_mean - other_mean) <= allowed:
            raise SystemExit(
                f"The sides disagree on {metric}: {our_mean:g} and {other_mean:g}, "
                f"where chance explains a gap of {allowed:g}."
            )
