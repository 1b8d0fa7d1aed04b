"""Two processes against one on a long sweep, by the wall clock. It needs two idle cores."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import outreach_abm
from benchmarks.timing import Ratio, interleave


def timed_sweep(workers, replications):
    """From loading the scenario to the stored summary, the start of the workers included."""
    with TemporaryDirectory() as folder:
        started = perf_counter()
        result = outreach_abm.sweep(
            "clinic",
            {"channels.human.shifts.0.staff": "1..8"},
            set={"population.size": 1000},
            replications=replications,
            workers=workers,
            out=Path(folder) / "sweep.sqlite",
            progress=False,
        )
        return perf_counter() - started, result.metrics


def measure(repeats, replications=40):
    sides = interleave(
        repeats, lambda _: timed_sweep(2, replications), lambda _: timed_sweep(1, replications)
    )
    pooled, alone = (side.results[0][1] for side in sides)
    if not pooled.equals(alone):
        raise SystemExit("Two processes and one gave different results.")
    two_s, one_s = (median(seconds for seconds, _ in side.results) for side in sides)
    yield Ratio(f"sweep of {len(alone)} runs, 2 processes v. 1", two_s, one_s, target=1.7)
