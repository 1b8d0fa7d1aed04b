"""Gaps between groups of patients, and whether a policy widens them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypedDict

import numpy as np
import pandas as pd

from outreach_abm.analysis.intervals import Estimate, estimate
from outreach_abm.core.arrays import Floats

type Verdict = Literal["widens", "narrows", "shifts", "no clear change"]

# Counts, which differ with a group's size.
_COUNTS = ("patients", "follow_up_unfinished")


class Gap(TypedDict):
    """`metric` in `group` less that in `reference`, the largest group of the grouping `by`.

    `change` is this gap less the same gap under the policy `against`.
    """

    metric: str
    by: str
    group: str
    reference: str
    gap: Estimate
    against: str | None
    change: Estimate
    verdict: Verdict | None


def group_metric(metric: str, by: str, group: str) -> str:
    return f"{metric}[{by}={group}]"


def groups_in(metrics: Iterable[str], groupings: Sequence[str]) -> dict[str, list[str]]:
    """Each grouping's groups, from the names of a run's metrics."""
    groups: dict[str, list[str]] = {by: [] for by in groupings}
    for name in metrics:
        # One label may begin with another, as "age=='old'" does with "age".
        if fits := [by for by in groupings if name.startswith(f"patients[{by}=")]:
            by = max(fits, key=len)
            groups[by].append(name[len(f"patients[{by}=") : -1])
    return {by: sorted(names) for by, names in groups.items()}


def gaps(
    runs: pd.DataFrame,
    groupings: Sequence[str],
    baseline: tuple[str, pd.DataFrame] | None = None,
) -> Iterator[Gap]:
    """Every gap in `runs`, which has a row for each replication and a column for each metric.

    Gaps are taken within a replication, and changes pair the replications with the baseline's.
    """
    against, other = baseline or (None, pd.DataFrame())
    own, before = _Columns(runs), _Columns(other.reindex(runs.index))
    metrics = [
        name
        for name in runs.columns
        if name not in _COUNTS and not name.endswith(".never_attempted") and "[" not in name
    ]
    for by, groups in groups_in(runs.columns, groupings).items():
        sizes = {each: np.nansum(own[group_metric("patients", by, each)]) for each in groups}
        reference = max(sizes, key=sizes.__getitem__, default="")
        for metric in metrics:
            for group in (each for each in groups if each != reference):
                name, base = (group_metric(metric, by, each) for each in (group, reference))
                now, then = _less(own[name], own[base]), _less(before[name], before[base])
                if np.isfinite(now).any():
                    change = estimate(_less(now, then))
                    yield Gap(
                        metric=metric,
                        by=by,
                        group=group,
                        reference=reference,
                        gap=estimate(now),
                        against=against,
                        change=change,
                        verdict=_verdict(change, estimate(_less(now, -then))),
                    )


def clear_sign(of: Estimate) -> int:
    """1 or -1 if the whole interval is on that side of 0, and otherwise 0."""
    low, high = of["low"], of["high"]
    return 0 if low is None or high is None else (low > 0) - (high < 0)


def _less(one: Floats, other: Floats) -> Floats:
    """A rounding error is the same in every replication, and would pass for a clear gap."""
    difference = one - other
    return np.where(np.abs(difference) <= 1e-11 * np.abs(one), 0.0, difference)


def _verdict(change: Estimate, total: Estimate) -> Verdict | None:
    # |a| > |b| just when a - b and a + b have the same sign, so both signs must be clear.
    if change["low"] is None:
        return None
    if not clear_sign(change):
        return "no clear change"
    if not clear_sign(total):
        return "shifts"
    return "widens" if clear_sign(change) == clear_sign(total) else "narrows"


class _Columns:
    """A frame's columns as arrays, and all NaN for a name that it lacks."""

    def __init__(self, runs: pd.DataFrame) -> None:
        self._columns = dict(zip(runs.columns, runs.to_numpy(np.float64).T, strict=True))
        self._missing = np.full(len(runs), np.nan)

    def __getitem__(self, name: str) -> Floats:
        return self._columns.get(name, self._missing)
