"""The SimPy clock, with a fixed order for what happens at one instant."""

from collections.abc import Callable, Generator
from enum import IntEnum
from typing import Any

import simpy
from simpy.events import EventPriority

type Process = Generator[simpy.Event]


class Phase(IntEnum):
    """Earlier phases go first. SimPy keeps 0 and 1 for itself."""

    CALLS_END = 2
    EXPIRY = 3
    HANG_UPS = 4
    ADVANCE = 5
    PAUSE = 6  # A day, and the run, end here.
    SURVEYS = 7
    ARRIVALS = 8
    DECISIONS = 1_000  # Plus the controller's position in its policy.
    PICKS = 100_000  # Plus the channel's position in the scenario.
    LAST = 200_000


class Moment(simpy.Event):
    """A timeout that ends at a given time and phase."""

    def __init__(self, env: simpy.Environment, at_ms: int, phase: int) -> None:
        # As in simpy.Timeout, the base class is set up inline because this is the hottest path.
        self.env = env
        self.callbacks = []
        self._value = None
        self._ok = True
        env.schedule(self, EventPriority(phase), at_ms - env.now)


def call_at(
    env: simpy.Environment, at_ms: int, phase: int, function: Callable[..., None], *args: Any
) -> None:
    """Call `function(*args, at_ms)` at that time and phase."""
    Moment(env, at_ms, phase).callbacks.append(lambda _: function(*args, at_ms))


class Alarm:
    """The wake-up of one process, which others can bring forward."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self.due = (-1, 0)
        self._moment = env.event()

    def set(self, at_ms: int, phase: int) -> simpy.Event:
        """The event for the process to yield."""
        self.due = (at_ms, phase)
        self._moment = Moment(self._env, at_ms, phase)
        return self._moment

    def bring_forward(self, at_ms: int, phase: int) -> None:
        """Wake the process no later than this. A process that is awake needs no waking."""
        old = self._moment
        if old.callbacks and (at_ms, phase) < self.due:
            self.set(at_ms, phase).callbacks, old.callbacks = old.callbacks, []
