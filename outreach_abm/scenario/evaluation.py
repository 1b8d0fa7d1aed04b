"""An expression becomes a function over columns."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.special import ndtri

from outreach_abm.core.arrays import Categories, Column, Flags, Floats, Ints
from outreach_abm.core.draws import Draws
from outreach_abm.scenario.expressions import Expression, Node, Reference
from outreach_abm.scenario.operations import (
    OPERATIONS,
    MismatchError,
    Value,
    as_categories,
    is_text,
    number,
    truth,
)


@dataclass(slots=True)
class Frame:
    """Whom an expression is read for, and when."""

    rows: Ints
    occurrence: int | Ints = 0  # Keys the expression's draws.
    now_ms: int | Ints = 0
    ending: bool = False  # A step is ending, so "today" is the instant before now.
    everybody: bool = False  # Rows are 0, 1, 2..., so columns need no copying.
    taken: Value = np.True_  # The rows for which the branch being read counts.

    def of(self, column: Value) -> Value:
        """This frame's rows of a column; it may be the column itself, so never change it."""
        return column if self.everybody else column[self.rows]

    @property
    def index(self) -> Ints | slice:
        """Where to write this frame's rows of a column."""
        return slice(None) if self.everybody else self.rows

    def only(self, chosen: Flags) -> Frame:
        """The chosen rows of a frame that has one time and one occurrence."""
        if len(positions := chosen.nonzero()[0]) == len(chosen):
            return self
        rows = positions if self.everybody else self.rows[positions]
        return Frame(rows, self.occurrence, self.now_ms, self.ending)

    def counting(self, taken: Value) -> Frame:
        """The same rows, of which only those `taken` need valid draws."""
        taken = self.taken & taken
        return Frame(self.rows, self.occurrence, self.now_ms, self.ending, self.everybody, taken)

    @property
    def today_ms(self) -> int | Ints:
        return self.now_ms - 1 if self.ending else self.now_ms


# Takes the frame, and then the values of any arguments that are expressions.
type Reader = Callable[..., Value]


class Compiled:
    """An expression, ready to read. Results may be shared with columns: never change them."""

    def __init__(self, expression: Expression, read: Reader) -> None:
        self.expression = expression
        self._read = read

    @np.errstate(all="ignore")
    def value(self, frame: Frame, convert: Callable[[Value], Value] = lambda v: v) -> Value:
        """The result as it is: one value for all, or a column."""
        try:
            return convert(self._read(frame))
        except MismatchError as problem:
            raise self.expression.error(str(problem)) from None

    def column(self, frame: Frame) -> Column:
        value = self.value(frame, lambda v: as_categories(v) if is_text(v) else number(v))
        if isinstance(value, Categories):
            return Categories(_spread(value.codes, frame), value.labels)
        numbers: Floats = _spread(value, frame)
        return numbers

    def numbers(self, frame: Frame) -> Floats:
        numbers: Floats = _spread(self.value(frame, number), frame)
        return numbers

    def within(self, frame: Frame, low: float, high: float, expected: str) -> Floats:
        """Numbers from `low` to `high`; any other, or NaN, is an error that says `expected`."""
        numbers = self.numbers(frame)
        if len(numbers) and not (numbers.min() >= low and numbers.max() <= high):
            first = int(np.argmin((numbers >= low) & (numbers <= high)))
            shown = "not a number" if np.isnan(numbers[first]) else f"{numbers[first]:.6g}"
            raise self.expression.error(
                f"the value is {shown} for patient {frame.rows[first]}; {expected}"
            )
        return numbers

    def chances(self, frame: Frame) -> Floats:
        return self.within(frame, 0, 1, "it must be from 0 to 1: try clip(..., 0, 1)")

    def chance_or_chances(self, frame: Frame) -> Floats | float:
        """A constant, which the loader has checked, stays one number."""
        constant = self.expression.constant
        return self.chances(frame) if constant is None else constant

    def rates(self, frame: Frame) -> Floats:
        return self.within(frame, 0, np.inf, "a rate must be 0 or more: try max(0, ...)")

    def finite(self, frame: Frame) -> Floats:
        return self.within(frame, -1e300, 1e300, "it must be finite: try min(...) or missing(...)")

    def holds(self, frame: Frame) -> Flags:
        flags: Flags = _spread(self.value(frame, truth), frame)
        return flags

    def select(self, frame: Frame) -> Frame:
        """The rows for which it holds."""
        holds = self.value(frame, truth)
        if holds.ndim == 0:  # As for a constant, or a test of the weekday.
            return frame if holds else Frame(frame.rows[:0], frame.occurrence, frame.now_ms)
        return frame.only(_spread(holds, frame))


def _spread(value: Value, frame: Frame) -> Value:
    if value.shape == frame.rows.shape:
        return value
    return np.full(len(frame.rows), value)


def compile_expression(
    expression: Expression,
    resolve: Callable[[Reference], Reader],
    draws: Draws,
    purpose: str | None = None,
) -> Compiled:
    """Bind names with `resolve`. Draws are keyed by `purpose`, or else the expression's key."""
    turns = count()
    # The middle of `a < uniform() < b` is one node in two places, and so one draw.
    built: dict[int, Reader] = {}

    def build(node: Node) -> Reader:
        if id(node) not in built:
            built[id(node)] = build_anew(node)
        return built[id(node)]

    def build_anew(node: Node) -> Reader:
        if node.kind == "literal":
            return lambda frame: node.value
        parts = [build(child) for child in node.children]
        if node.kind == "reference":
            read = resolve(node.value)
            if not parts:
                return read
            return lambda frame: read(frame, *(number(part(frame)) for part in parts))
        if node.kind == "draw":
            stream = draws.stream(f"{purpose or expression.place.key}/draw {next(turns)}")
            return lambda frame: _draw(
                node.value,
                stream.uniform(frame.rows, frame.occurrence),
                [number(part(frame)) for part in parts],
                frame.taken,
            )
        operation = OPERATIONS[node.kind]
        if node.kind in ("IfExp", "And", "Or") and expression.draws:
            return lambda frame: operation(*_branches(node.kind, parts, frame))
        return lambda frame: operation(*[part(frame) for part in parts])

    return Compiled(expression, build(expression.tree))


def _branches(kind: str, parts: list[Reader], frame: Frame) -> list[Value]:
    """Read each branch knowing who takes it, so that only their draws must be valid."""
    values = [parts[0](frame)]
    holds = truth(values[0])
    if kind == "IfExp":
        sides = zip(parts[1:], (holds, ~holds), strict=True)
        return values + [part(frame.counting(side)) for part, side in sides]
    for part in parts[1:]:
        holds = truth(values[-1])
        frame = frame.counting(holds if kind == "And" else ~holds)
        values.append(part(frame))
    return values


def _draw(name: str, luck: Floats, args: list[Value], taken: Value) -> Value:
    if name == "uniform":
        return luck
    if name == "normal":
        mean, sd = args
        _require(sd, sd >= 0, taken, "normal() has an sd of {:.6g}; it must be 0 or more")
        return mean + sd * ndtri(luck)
    (chance,) = args
    valid = (chance >= 0) & (chance <= 1)
    _require(chance, valid, taken, "bernoulli() has a chance of {:.6g}; it must be from 0 to 1")
    return luck < chance


def _require(values: Value, valid: Value, taken: Value, problem: str) -> None:
    wrong = ~valid & taken
    if wrong.any():
        raise MismatchError(problem.format(np.broadcast_to(values, wrong.shape)[wrong][0]))
