"""Whether more of a metric is good or bad."""

from typing import Literal

Better = Literal["higher", "lower"]

_HIGHER = ("adherence", "responded", "service_level", "reached", "reached_in_target")
_LOWER = (
    *("cost", "lapsed", "opted_out", "never_reached", "never_attempted", "unreached", "expired"),
    *("backlog", "wait_mean_min", "wait_p90_min", "overtime_min", "staff_hours", "abandoned"),
)


def usual_direction(metric: str) -> Better | None:
    """By its name, on any channel and in any group. None where the name does not say."""
    ending = metric.partition("[")[0].rpartition(".")[2]
    return "higher" if ending in _HIGHER else "lower" if ending in _LOWER else None
