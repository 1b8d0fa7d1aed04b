"""A family of ways in which patients tire of contact and recover, and the best cycle for them.

Attention runs from 0 to 1 and multiplies a message's effect. Each night a model moves it by a
straight-line rule that depends on which of the last seven days had a contact.
"""

from functools import cache
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outreach_abm.core.arrays import Floats, Ints, OneOrMany

MODELS = 1024  # The first is the one in which nobody tires.
_WEEK = 7
_PATTERNS = 1 << _WEEK
_NEVER_TIRES = 0.7  # Its prior chance.
_PLAN_DAYS = 56
_PLAN_MODELS = 32
_MARGIN = 1.03  # A rest costs for certain, so a cycle must promise this much more than none.


class Cycle(NamedTuple):
    """Send for `on` days in a row, then rest for `off`."""

    on: int
    off: int


NO_REST = Cycle(1, 0)
CYCLES = (
    NO_REST,
    *(Cycle(on, 1) for on in (1, 2, 3, 4, 5, 6, 8, 11, 15)),
    *(Cycle(on, 2) for on in (1, 2, 3, 4, 6, 9, 13)),
    *(Cycle(on, 3) for on in (1, 2, 3, 5, 8)),
    *(Cycle(on, 5) for on in (1, 2, 4, 7)),
    *(Cycle(on, 8) for on in (2, 5)),
)


def after_day(pattern: OneOrMany, contacted: OneOrMany) -> OneOrMany:
    """A pattern has a bit for each of the last seven days, with the latest as the lowest."""
    return (pattern << 1 | contacted) & (_PATTERNS - 1)


class Family:
    """A fixed sample from the prior over models. It is the same in every run."""

    def __init__(self) -> None:
        draw = iter(np.random.default_rng(0).random((10, MODELS)))

        def spread(low: float, high: float) -> OneOrMany:
            return low * np.exp(next(draw) * log(high / low))

        def pick(*shares: float) -> OneOrMany:
            return np.cumsum(shares).searchsorted(next(draw))

        # A day tires if `needed` of the last `window` days had a contact.
        window = 1 + pick(0.25, 0.17, 0.17, 0.12, 0.11, 0.06, 0.12)
        needed = np.where(pick(0.6, 0.4) == 0, window, np.ceil(window * spread(0.25, 1)))
        patterns = np.arange(_PATTERNS)[:, None]
        tiring = sum((patterns >> day & 1) * (day < window) for day in range(_WEEK)) >= needed
        # It then loses a share of the way to a floor.
        loss, floor = spread(0.015, 1), np.maximum(next(draw) * 1.5 - 0.9, 0)
        kept, added = 1 - tiring * loss, tiring * loss * floor
        # Recovery comes on days that do not tire, on days without contact, or on all days.
        when = pick(0.55, 0.2, 0.25)
        rate = spread(0.03, 1) * np.choose(when, [~tiring, (patterns & 1) == 0, True])
        # It is in proportion to what is left, or to what was lost, or by a fixed step.
        shape = pick(0.4, 0.4, 0.2)
        growth = 1 + rate * np.array([1, -1, 0])[shape]
        self.slope = (kept * growth).astype(np.float32)
        self.step = (added * growth + rate * np.array([0, 1, 0.5])[shape]).astype(np.float32)
        self.slope[:, 0], self.step[:, 0] = 1, 0
        self.step += 1e-6  # Keeps attention from numbers so small that arithmetic slows down.
        self.log_prior = np.full(MODELS, log((1 - _NEVER_TIRES) / (MODELS - 1)))
        self.log_prior[0] = log(_NEVER_TIRES)

        # Each cycle is planned from the middle of its sending days, which favors none of them.
        on, off = np.array(CYCLES).T
        sends = (np.arange(-_WEEK, _PLAN_DAYS)[:, None] + on // 2) % (on + off) < on
        history = [np.zeros(len(CYCLES), np.int64)]
        for today in sends:
            history.append(after_day(history[-1], today))
        self._patterns = np.array(history[1 + _WEEK :])
        self._worth = sends[_WEEK:] * np.linspace(1, 0, _PLAN_DAYS, endpoint=False)[:, None]

    def move(self, attention: OneOrMany, patterns: Ints) -> None:
        """Pass a night, in place. `attention` is by patient and model."""
        attention *= self.slope[patterns]
        attention += self.step[patterns]
        np.minimum(attention, 1, out=attention)

    def best_cycle(self, stakes: Floats, attention: NDArray[np.float32]) -> Cycle:
        """By model: its chance times the effect that it implies, and the attention now."""
        edges = np.cumsum(stakes)
        models = edges.searchsorted((np.arange(_PLAN_MODELS) + 0.5) / _PLAN_MODELS * edges[-1])
        if not models.any():
            return NO_REST
        slopes, steps = (each[:, models][self._patterns] for each in (self.slope, self.step))
        path = np.empty((_PLAN_DAYS + 1, len(CYCLES), _PLAN_MODELS), np.float32)
        path[0] = attention[models]
        for day in range(_PLAN_DAYS):
            np.minimum(path[day] * slopes[day] + steps[day], 1, out=path[day + 1])
        values = np.einsum("dcm,dc->c", path[:-1], self._worth)
        values[0] *= _MARGIN
        return CYCLES[int(values.argmax())]


family = cache(Family)
