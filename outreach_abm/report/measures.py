"""Which metrics a reader sees first, and what they are called."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from outreach_abm.analysis.intervals import Estimates
from outreach_abm.studies.comparison import Comparison
from outreach_abm.studies.staff.targets import Target

_PATIENT_SHARES = {
    "adherence": "Adherence, share of patient-days",
    "lapsed": "Lapsed, share of patient-days",
    "responded": "Responded, share of patients",
    "opted_out": "Opted out, share of patients",
    "dropped_out": "Dropped out, share of patients",
    "never_reached": "Never reached, share of patients",
}
# Metric, title, and whether it is a share.
_OUTBOUND = (
    ("orders", "orders placed", False),
    ("wait_mean_min", "mean wait for a first attempt, minutes", False),
    ("service_level", "first attempted within target", True),
    ("expired", "orders expired", False),
    ("backlog", "backlog at the end", False),
)
_INBOUND = (
    ("inbound.calls", "inbound calls", False),
    ("inbound.wait_mean_min", "callers' mean wait, minutes", False),
    ("inbound.service_level", "callers answered within target", True),
    ("inbound.abandoned", "callers who hung up", True),
)
_STAFF = (
    ("utilization", "time on duty spent busy", True),
    ("overtime_min", "overtime, minutes", False),
)


@dataclass(frozen=True)
class Measure:
    metric: str
    title: str
    is_share: bool
    keys: frozenset[str]  # The policies that it applies to.


def measures_of(comparison: Comparison) -> list[Measure]:
    """Outcomes, cost, then each channel."""
    scenarios = [arm.scenario for arm in comparison.arms]
    outcomes = (name for each in scenarios for name in each.outcomes)
    channels = (name for each in scenarios for name in each.channels)
    return measures_in(comparison.means, outcomes, channels)


def measures_in(
    means: Mapping[str, Estimates], outcomes: Iterable[str], channels: Iterable[str]
) -> list[Measure]:
    """`outcomes` are the scenario's own.

    A measure that is 0 or undefined under every policy is left out, but for the cost, the
    scenario's own outcomes, and the wait and backlog of a channel in use.
    """
    everyone = frozenset(means)
    return [
        *(Measure(n, f"{n}, mean over patients", False, everyone) for n in dict.fromkeys(outcomes)),
        *(Measure(n, t, True, everyone) for n, t in _PATIENT_SHARES.items() if _nonzero(means, n)),
        Measure("cost", "Total cost", False, everyone),
        *_channel_measures(means, channels),
    ]


def measure_named(metric: str, measures: Iterable[Measure], keys: Iterable[str]) -> Measure:
    """One of `measures`, perhaps within a group, or else any metric under its own name."""
    name, _, group = metric.partition("[")
    for each in measures:
        if each.metric == name:
            title = f"{each.title}, where {group[:-1]}" if group else each.title
            return replace(each, metric=metric, title=title)
    return Measure(metric, metric, Target(metric, ">=", 0).is_share, frozenset(keys))


def _nonzero(means: Mapping[str, Estimates], metric: str) -> frozenset[str]:
    return frozenset(key for key, each in means.items() if metric in each and each[metric]["mean"])


def _channel_measures(means: Mapping[str, Estimates], channels: Iterable[str]) -> Iterator[Measure]:
    for channel in dict.fromkeys(channels):
        ordering = _nonzero(means, f"{channel}.orders")
        answering = _nonzero(means, f"{channel}.inbound.calls")
        staffed = _nonzero(means, f"{channel}.staff_hours")
        for keys, listed in ((ordering, _OUTBOUND), (answering, _INBOUND), (staffed, _STAFF)):
            for name, title, is_share in listed:
                metric = f"{channel}.{name}"
                # A service level of 0 is the worst news, and must not vanish.
                always = name.endswith(("wait_mean_min", "backlog", "service_level"))
                values = [means[key].get(metric, {"mean": None})["mean"] for key in keys]
                if any(value is not None and (always or value) for value in values):
                    yield Measure(metric, f"{channel}: {title}", is_share, keys)
