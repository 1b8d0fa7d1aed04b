"""What a run hands back: its event log as it goes, and its result at the end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from outreach_abm.core.arrays import Column, Floats

type LogName = Literal["contacts", "decisions", "events", "inbound", "surveys"]

# A log says next to nothing about an action that had a smaller chance than this.
LEAST_CHANCE = 0.001

# Each log's columns, and how to read them:
#   "int"    an int64, NULL where it is -1
#   "ms"     an int64 time or duration, NULL where it is NEVER_MS
#   "label"  an int64 index into RunResult.labels, NULL where it is -1
#   "float"  a float64
#   "text"   objects, each a str or None
LOG_COLUMNS: Mapping[LogName, Mapping[str, str]] = {
    "contacts": {
        "patient": "int",
        "action": "label",
        "channel": "label",
        "attempt": "int",
        "ordered_ms": "ms",
        "start_ms": "ms",
        "end_ms": "ms",
        "worker": "label",
        "outcome": "label",
        "cost": "float",
        "source": "label",  # The controller, rule or follow-up that placed the order.
    },
    "decisions": {
        "time_ms": "ms",
        "patient": "int",
        "controller": "label",
        "stage": "int",
        "action": "label",
        "probability": "float",
        "recorded": "text",  # A JSON object.
        "reward": "float",
        "possible": "label",  # A JSON list of the actions that had LEAST_CHANCE or more.
    },
    "events": {"time_ms": "ms", "patient": "int", "kind": "label", "detail": "label"},
    # A prompt has no item, and the value 1 if it was completed.
    "surveys": {
        "time_ms": "ms",
        "patient": "int",
        "survey": "label",
        "item": "label",
        "value": "float",
    },
    "inbound": {
        "time_ms": "ms",
        "patient": "int",
        "channel": "label",
        "action": "label",
        "wait_ms": "ms",
        "end_ms": "ms",
        "worker": "label",
        "outcome": "label",  # answered, abandoned or waiting
        "cost": "float",
    },
}

# Takes a bounded chunk of one log, as equally long columns.
type LogSink = Callable[[LogName, Mapping[str, NDArray[Any]]], None]


@dataclass(frozen=True)
class Flag:
    """Something that a reader of a run's numbers must know."""

    kind: Literal["backlog_growing", "expiring", "no_skill", "unfinished", "between_stages"]
    channel: str  # Empty if it is about patients.
    message: str


@dataclass(frozen=True)
class RunResult:
    """One policy's replication."""

    metrics: dict[str, float | None]  # None is undefined.
    daily: dict[str, Floats]  # A value for each day; NaN is undefined.
    flags: tuple[Flag, ...]
    labels: tuple[str, ...]
    # With a log: "patient", "id" if the roster names one, and each trait and outcome.
    patients: dict[str, Column]
