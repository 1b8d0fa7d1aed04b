"""The assumptions that a sensitivity study moves, and how far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.nodes import Scalar, quote
from outreach_abm.scenario.schema import Scenario
from outreach_abm.scenario.values import UNITS_MS
from outreach_abm.studies.spans import read_quantity, read_span, written
from outreach_abm.studies.what_if import WhatIf

DEFAULT_SPREAD = 0.2
MAX_ASSUMPTIONS = 100
# Keys that say how the world behaves, as against what the program has decided.
_BELIEFS = (
    *("answer", "delivered", "per_hour", "mean", "half_life"),
    *("by", "restores", "respond", "chance", "level", "rate_per_day"),
)

type End = float | str
type Ranges = Sequence[str] | Mapping[str, tuple[End, End] | str | None]


@dataclass(frozen=True)
class Assumption:
    """A key and its range, in `unit`. `base` is the scenario's value, if it has one number."""

    key: str
    low: float
    high: float
    base: float | None
    unit: str
    is_default: bool
    whole: bool = False

    def node(self, value: float) -> Scalar:
        return Scalar(written(value, self.unit), Place("--range", key=self.key))

    def at(self, share: float) -> float:
        """The value that far through the range, as it will be written."""
        value = self.low + float(share) * (self.high - self.low)
        return float(round(value) if self.whole else written(value))

    def drawn(self, share: float) -> float:
        """Like `at`, but even shares make every whole value as likely as the next."""
        if not self.whole:
            return self.at(share)
        return min(self.low + floor(share * (self.high - self.low + 1)), self.high)


def read_assumptions(
    ranges: Ranges, what_if: WhatIf, bases: Sequence[Scenario]
) -> list[Assumption]:
    """Those stated, or else the defaults. Each end is known to load under every variant."""
    stated = _stated(ranges) or [(key, "") for key in _default_keys(what_if, bases)]
    if not stated:
        raise InputError("there is no assumption to move; add --range KEY=LOW..HIGH")
    if len(stated) > MAX_ASSUMPTIONS:
        raise InputError(
            f"{len(stated):,} assumptions are over the limit of {MAX_ASSUMPTIONS}; "
            "name fewer with --range"
        )
    what_if.check_keys(key for key, _ in stated)
    assumptions = []
    for key, text in stated:
        base = _base(what_if.dotted(key), bases)
        assumption = _given(key, text, base, what_if) if text else _around(key, base, what_if)
        for end in (assumption.low, assumption.high):
            _load(assumption, end, what_if)
        assumptions.append(assumption)
    return assumptions


def _stated(ranges: Ranges) -> list[tuple[str, str]]:
    if not isinstance(ranges, Mapping):
        texts = [ranges] if isinstance(ranges, str) else ranges
        return [(key.strip(), rest.strip()) for key, _, rest in (t.partition("=") for t in texts)]
    return [
        (key, "..".join(map(str, ends)) if isinstance(ends, tuple | list) else str(ends or ""))
        for key, ends in ranges.items()
    ]


def _leaves(data: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(data, dict | list):
        for name, inner in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(inner, f"{key}.{name}" if key else str(name))
    else:
        yield key, data


def _base(dotted: str, bases: Sequence[Scenario]) -> tuple[float, str] | None:
    found = {read_quantity(str(dict(_leaves(base.resolved)).get(dotted))) for base in bases}
    return found.pop() if len(found) == 1 else None


def _default_keys(what_if: WhatIf, bases: Sequence[Scenario]) -> list[str]:
    def movable(key: str) -> bool:
        base = _base(what_if.dotted(key), bases)
        return bool(base and base[0]) and not what_if.overwritten_variant(key)

    named = [
        name if what_if.dotted(name) != name else f"parameters.{name}"
        for name in bases[0].parameters
    ]
    beliefs = (
        key
        for key, _ in _leaves(bases[0].resolved)
        if key.startswith(("patients.", "channels.", "actions."))
        and key.rpartition(".")[2] in _BELIEFS
    )
    return list(filter(movable, named)) or list(filter(movable, beliefs))


def _given(key: str, text: str, base: tuple[float, str] | None, what_if: WhatIf) -> Assumption:
    place = Place("--range", key=key)
    span = read_span(text, place)
    if span is None or span.step is not None:
        raise InputError(f'{quote(text)} is not LOW..HIGH; write it like 0..1 or "2..8 min"', place)
    value = None
    if base and bool(base[1]) == bool(span.unit):
        value = float(written(base[0] * UNITS_MS.get(base[1], 1) / UNITS_MS.get(span.unit, 1)))
    assumption = Assumption(key, float(span.low), float(span.high), value, span.unit, False)
    has_whole_ends = assumption.low.is_integer() and assumption.high.is_integer()
    whole = has_whole_ends and not _loads(assumption, assumption.low + 0.37, what_if)
    return replace(assumption, whole=whole)


def _around(key: str, base: tuple[float, str] | None, what_if: WhatIf) -> Assumption:
    if not base or not base[0]:
        raise InputError(
            f"the scenario has no one number here, other than 0, to move by {DEFAULT_SPREAD:.0%}; "
            f"check the key, and give a range: {key}=LOW..HIGH",
            Place("--range", key=key),
        )
    value, unit = base
    low, high = sorted(float(written(value * (1 + sign * DEFAULT_SPREAD))) for sign in (-1, 1))
    assumption = Assumption(key, low, high, value, unit, True)
    if not unit and 0 < value <= 1 and (value < 1 or not _loads(assumption, high, what_if)):
        assumption = replace(assumption, high=min(high, 1.0))  # It may well be a chance.
    if value.is_integer() and not _loads(assumption, value * 0.9137, what_if):
        low = floor(low) if _loads(assumption, floor(low), what_if) else value
        return replace(assumption, low=float(low), high=float(ceil(high)), whole=True)
    return assumption


def _load(assumption: Assumption, value: float, what_if: WhatIf) -> None:
    for variant in what_if.variants:
        what_if.build(variant, {assumption.key: assumption.node(value)})


def _loads(assumption: Assumption, value: float, what_if: WhatIf) -> bool:
    try:
        _load(assumption, value, what_if)
    except InputError:
        return False
    return True
