"""Numbers and durations as options give them: `3`, `8 min`, `1..20`, `30 s..2 min by 30 s`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.nodes import quote
from outreach_abm.scenario.values import UNITS_MS

_AMOUNT = r"([-+]?(?:[0-9]{1,18}(?:\.[0-9]{1,18})?|\.[0-9]{1,18})(?:[eE][-+]?[0-9]{1,2})?)"
_QUANTITY = rf"{_AMOUNT} ?([A-Za-z]+)?"
_SPAN = rf"{_QUANTITY} ?\.\.(?!\.) ?{_QUANTITY}(?: by {_QUANTITY})?"


def written(number: float | Fraction, unit: str = "") -> str:
    """A number as a scenario would hold it."""
    return f"{float(number):.12g} {unit}".strip()


def read_quantity(text: str) -> tuple[float, str] | None:
    """A plain number or duration, as its size and its unit. None for anything else."""
    found = re.fullmatch(_QUANTITY, text)
    if not found or (found[2] and found[2].lower() not in UNITS_MS):
        return None
    return float(found[1]), (found[2] or "").lower()


@dataclass(frozen=True)
class Span:
    """Exact ends and step, all in `unit`, which is empty for plain numbers."""

    low: Fraction
    high: Fraction
    step: Fraction | None
    unit: str

    def listed(self, most: int, place: Place) -> list[str]:
        """Each step from `low` that does not pass `high`."""
        if self.step is None and (self.low.denominator, self.high.denominator) != (1, 1):
            quarter = written((self.high - self.low) / 4, self.unit)
            raise InputError(f'the range needs a step; add one, such as "by {quarter}"', place)
        step = self.step or Fraction(1)
        if (count := (self.high - self.low) // step + 1) > most:
            raise InputError(
                f'the range has {count:,} values, over the limit of {most:,}; use a longer "by"',
                place,
            )
        return [written(self.low + index * step, self.unit) for index in range(count)]


def read_span(text: str, place: Place) -> Span | None:
    """The span that `text` gives, in the smallest unit that it names. None if it is no span."""
    text = " ".join(text.split())
    if not (found := re.fullmatch(_SPAN, text)):
        if re.match(rf"{_QUANTITY}%? ?\.\.", text):
            raise InputError(
                f'{quote(text)} is not a range; write it like 1..20, "0..1 by 0.25" or "2..8 min"',
                place,
            )
        return None
    sizes = [Fraction(size) for size in found.groups()[::2] if size is not None]
    sizes, unit = _in_one_unit(sizes, found.groups()[1::2][: len(sizes)], place)
    low, high, *step = sizes
    if low >= high:
        raise InputError(f"{quote(text)} does not rise; put the lower end first", place)
    if step and step[0] <= 0:
        raise InputError(f"{quote(text)} does not advance; use a step above 0", place)
    return Span(low, high, step[0] if step else None, unit)


def _in_one_unit(
    sizes: list[Fraction], units: Sequence[str | None], place: Place
) -> tuple[list[Fraction], str]:
    named = [unit.lower() for unit in units if unit]
    for unit in named:
        if unit not in UNITS_MS:
            raise InputError(f"unknown unit {quote(unit)}; use ms, s, min, h, days or weeks", place)
    if not named:
        return sizes, ""
    if len(named) < len(units) and len({UNITS_MS[unit] for unit in named}) > 1:
        raise InputError("the range mixes units; give each of its numbers a unit", place)
    smallest = min(reversed(named), key=UNITS_MS.__getitem__)
    scales = [Fraction(UNITS_MS[(unit or smallest).lower()], UNITS_MS[smallest]) for unit in units]
    return [size * scale for size, scale in zip(sizes, scales, strict=True)], smallest
