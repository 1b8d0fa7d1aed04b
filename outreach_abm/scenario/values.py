"""Read single values: text, yes and no, numbers, durations and expressions."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, WEEK_MS
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.expressions import Expression, parse_expression
from outreach_abm.scenario.nodes import Node, Section, entries_of, items_of, quote, text_of, wrong

type Read[T] = Callable[[Node, Context], T]

MAX_DURATION_MS = 1000 * 365 * DAY_MS
UNITS_MS = {
    spelling: size
    for size, spellings in (
        (1, "ms millisecond milliseconds"),
        (SECOND_MS, "s sec secs second seconds"),
        (MINUTE_MS, "min mins minute minutes"),
        (HOUR_MS, "h hr hrs hour hours"),
        (DAY_MS, "d day days"),
        (WEEK_MS, "w wk week weeks"),
    )
    for spelling in spellings.split()
}
_UNIT_CHOICES = "ms, s, min, h, days or weeks"
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = r"[-+]?(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_MAX_VALUE_LENGTH = 500


def text(node: Node, context: Context) -> str:
    return text_of(node, "text")


def flag(node: Node, context: Context) -> bool:
    value = _FLAGS.get(text_of(node, "true or false").lower())
    if value is None:
        raise wrong(node, "true or false")
    return value


def known(name: str, valid: Iterable[str], what: str, place: Place) -> str:
    if name not in valid:
        raise InputError(f"unknown {what} {quote(name)}; {suggest(name, valid)}", place)
    return name


def one_of(*choices: str) -> Read[str]:
    def read(node: Node, context: Context) -> str:
        return known(text_of(node, " or ".join(choices)).lower(), choices, "value", node.place)

    return read


def is_number(written: str) -> bool:
    return re.fullmatch(_NUMBER, written) is not None


def _arithmetic(written: str, place: Place, context: Context) -> float:
    if is_number(written):
        value: float | None = float(written)
    else:
        parsed = _parse(written, place, context)
        value = parsed.constant
        if parsed.references:
            name = parsed.references[0].name
            hint = suggest(name, context.parameters)
            raise InputError(
                f"expected a number or a parameter, but {quote(name)} is neither; "
                + (hint if context.parameters else "write a number, or add it to parameters"),
                place,
            )
    if value is None or not math.isfinite(value):
        raise InputError(f"{quote(written)} is not a fixed, finite number; write one", place)
    return value


def number(node: Node, context: Context) -> float:
    """A number, a parameter, or arithmetic on them."""
    return _arithmetic(text_of(node, "a number"), node.place, context)


def amount(node: Node, context: Context) -> float:
    value = number(node, context)
    if value < 0:
        raise InputError(f"{value:g} is negative; use 0 or more", node.place)
    return value


def positive(node: Node, context: Context) -> float:
    value = number(node, context)
    if value <= 0:
        raise InputError(f"{value:g} is too small; use a number above 0", node.place)
    return value


def whole(low: int, high: int) -> Read[int]:
    def read(node: Node, context: Context) -> int:
        written = text_of(node, "a whole number")
        # Digits are read as they stand, since a float would round a long seed.
        value = int(written) if re.fullmatch("[0-9]{1,30}", written) else number(node, context)
        if abs(value - round(value)) > 1e-9 or not low <= round(value) <= high:
            raise InputError(
                f"{value:.15g} is not allowed; use a whole number from {low:,} to {high:,}",
                node.place,
            )
        return round(value)

    return read


def unit_ms(node: Node, context: Context) -> int:
    size = UNITS_MS.get(text_of(node, "a unit of time").lower())
    if size is None:
        raise wrong(node, f"a unit of time ({_UNIT_CHOICES})")
    return size


def exact_duration(node: Node, context: Context) -> float:
    """Milliseconds, from `8 min`, `1 h 30 min` or `2 * talk min`."""
    written = text_of(node, 'a duration such as "8 min"')
    if len(written) > _MAX_VALUE_LENGTH:
        raise wrong(node, 'a duration such as "8 min"')
    part = rf"({_NUMBER})\s*([A-Za-z]+)\s*"
    parts: Sequence[tuple[str, str]] = ()
    if not is_number(written) and re.fullmatch(f"(?:{part})+", written):
        parts = re.findall(part, written)
    elif split := re.fullmatch(r"(.*[\w).])\s+([A-Za-z]+)", written):
        parts = [(split[1], split[2])]
    if not parts:
        if not re.fullmatch(r"[\w .+*/()-]{1,40}", written):
            raise wrong(node, 'a duration such as "90 s", "8 min" or "3 days"')
        raise InputError(
            f'{written} has no unit; try "{written} min", "{written} h" or "{written} days"',
            node.place,
        )
    total = 0.0
    for size, unit in parts:
        if unit.lower() not in UNITS_MS:
            raise InputError(f"unknown unit {quote(unit)}; use {_UNIT_CHOICES}", node.place)
        length = _arithmetic(size, node.place, context) * UNITS_MS[unit.lower()]
        total += length
        if length < 0 or total > MAX_DURATION_MS:
            raise InputError(
                f"{quote(written)} is out of range; a duration is from 0 to 1,000 years", node.place
            )
    return total


def duration(node: Node, context: Context) -> int:
    return round(exact_duration(node, context))


def positive_duration(node: Node, context: Context) -> int:
    length_ms = duration(node, context)
    if length_ms == 0:
        raise wrong(node, "a duration above 0")
    return length_ms


def _parse(written: str, place: Place, context: Context) -> Expression:
    if written.endswith("%") and is_number(digits := written[:-1].strip()):
        raise InputError(
            f"{quote(written)} is a percentage; write {float(digits) / 100:.12g}", place
        )
    if re.fullmatch(r"[$€£]?[0-9]+(,[0-9]+)+(\.[0-9]+)?|[$€£][0-9.]+", written):
        raise InputError(
            f"{quote(written)} is not a plain number; write it like 1200.50, "
            "with no comma or currency sign",
            place,
        )
    return parse_expression(written, place, context.parameters)


def expression(node: Node, context: Context) -> Expression:
    written = text_of(node, "a number or an expression")
    if written.lower() in _FLAGS and written not in context.parameters:
        return parse_expression(_FLAGS[written.lower()], node.place, {})
    if is_number(written):
        return parse_expression(number(node, context), node.place, {})
    return _parse(written, node.place, context)


def chance(node: Node, context: Context) -> Expression:
    parsed = expression(node, context)
    if parsed.constant is not None and not 0 <= parsed.constant <= 1:
        fix = f" (for {parsed.constant:g}%, write {parsed.constant / 100:g})"
        raise InputError(
            f"{parsed.constant:g} is out of range; use a value from 0 to 1"
            + (fix if 2 <= parsed.constant <= 100 else ""),
            node.place,
        )
    return parsed


def rate(node: Node, context: Context) -> Expression:
    parsed = expression(node, context)
    if parsed.constant is not None and not parsed.constant >= 0:
        raise InputError(f"{parsed.constant:g} is not a rate; use 0 or more", node.place)
    return parsed


def fixed(value: float) -> Expression:
    """The expression for a default."""
    return parse_expression(value, Place(), {})


def shares(weights: Sequence[float], place: Place) -> tuple[float, ...]:
    total = sum(weights)
    if not 0 < total < math.inf:
        raise InputError(f"the weights add up to {total:g}; give at least one above 0", place)
    return tuple(weight / total for weight in weights)


def listed[T](read: Read[T]) -> Read[tuple[T, ...]]:
    return lambda node, context: tuple(read(item, context) for item in items_of(node))


def some[T](read: Read[T]) -> Read[tuple[T, ...]]:
    """A list of at least one."""

    def read_all(node: Node, context: Context) -> tuple[T, ...]:
        if not items_of(node):
            raise InputError("the list is empty; give at least one entry", node.place)
        return listed(read)(node, context)

    return read_all


def named[T](read: Read[T]) -> Read[dict[str, T]]:
    def read_all(node: Node, context: Context) -> dict[str, T]:
        entries = entries_of(node, "names, each with a colon and its value")
        return {name: read(value, context) for name, value in entries.items()}

    return read_all


def labeled_expressions(node: Node, context: Context) -> dict[str, Expression]:
    """A list of expressions, each labeled by its text, or a mapping from label to expression."""
    if isinstance(node, Section):
        return named(expression)(node, context)
    return {text_of(item, "an expression"): expression(item, context) for item in items_of(node)}


def action_name(node: Node, context: Context) -> str:
    return known(text_of(node, "the name of an action"), context.actions, "action", node.place)


def channel_name(node: Node, context: Context) -> str:
    return known(text_of(node, "the name of a channel"), context.channels, "channel", node.place)
