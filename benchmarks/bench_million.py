"""Peak memory of a million patients for 180 days. The event log needs about 6 GB of disk, twice."""

from benchmarks.bench_scale import peak_gb
from benchmarks.timing import Ratio


def measure(repeats):
    """One run, since memory hardly varies."""
    used_gb = peak_gb(patients=1_000_000, days=180, replications=1)
    yield Ratio("a million patients v. 2 GB", used_gb, 2, target=1, is_cost=True, unit="GB")
