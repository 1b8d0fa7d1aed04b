"""Which metrics a reader sees first, and what they are called."""

from collections.abc import Iterator
from dataclasses import dataclass

from outreach_abm.studies.comparison import Comparison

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
_MOST_GROUPS = 8


@dataclass(frozen=True)
class Measure:
    metric: str
    title: str
    is_share: bool
    keys: frozenset[str]  # The policies that it applies to.


def measures_of(comparison: Comparison) -> list[Measure]:
    """Outcomes, cost, each channel, then the leading outcome by group.

    A measure that is 0 or undefined under every policy is left out, but for the cost, the
    scenario's own outcomes, and the wait and backlog of a channel in use.
    """
    everyone = frozenset(comparison.means)
    own = dict.fromkeys(name for arm in comparison.arms for name in arm.scenario.outcomes)
    outcomes = [Measure(name, f"{name}, mean over patients", False, everyone) for name in own]
    outcomes += [
        Measure(metric, title, True, everyone)
        for metric, title in _PATIENT_SHARES.items()
        if _nonzero(comparison, metric)
    ]
    return [
        *outcomes,
        Measure("cost", "Total cost", False, everyone),
        *_channel_measures(comparison),
        *(_by_group(comparison, outcomes[0]) if outcomes else ()),
    ]


def _nonzero(comparison: Comparison, metric: str) -> frozenset[str]:
    means = comparison.means.items()
    return frozenset(key for key, each in means if metric in each and each[metric]["mean"])


def _channel_measures(comparison: Comparison) -> Iterator[Measure]:
    for channel in dict.fromkeys(name for arm in comparison.arms for name in arm.scenario.channels):
        ordering = _nonzero(comparison, f"{channel}.orders")
        answering = _nonzero(comparison, f"{channel}.inbound.calls")
        staffed = _nonzero(comparison, f"{channel}.staff_hours")
        for keys, listed in ((ordering, _OUTBOUND), (answering, _INBOUND), (staffed, _STAFF)):
            for name, title, is_share in listed:
                metric = f"{channel}.{name}"
                # A service level of 0 is the worst news, and must not vanish.
                always = name.endswith(("wait_mean_min", "backlog", "service_level"))
                values = [comparison.means[key].get(metric, {"mean": None})["mean"] for key in keys]
                if any(value is not None and (always or value) for value in values):
                    yield Measure(metric, f"{channel}: {title}", is_share, keys)


def _by_group(comparison: Comparison, outcome: Measure) -> list[Measure]:
    prefix = f"{outcome.metric}["
    metrics = [metric for each in comparison.means.values() for metric in each]
    groups = dict.fromkeys(metric for metric in metrics if metric.startswith(prefix))
    if len(groups) > _MOST_GROUPS:
        return []
    return [
        Measure(
            metric,
            f"{outcome.title}, where {metric[len(prefix) : -1]}",
            outcome.is_share,
            outcome.keys,
        )
        for metric in groups
    ]
