"""What operators and functions do to numbers, text and dates, a whole column at a time."""

import reprlib
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import expit, logit

from outreach_abm.core.arrays import Categories

# A number, truth or text, or a column of numbers, truths, text or dates.
type Value = Any

_YES_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}


class MismatchError(Exception):
    """A value is of the wrong kind for what is done with it."""


def is_text(value: Value) -> bool:
    return isinstance(value, (str, Categories))


def is_date(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "M"


def number(value: Value) -> Value:
    """The value in float64; a truth is 1 or 0."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "M":
            raise MismatchError("a date is used as a number; try years_since(...)")
        return value.astype(np.float64, copy=False)
    if is_text(value):
        raise MismatchError(f"{_describe(value)} is used as a number; compare it with == or in")
    return np.float64(value)


def truth(value: Value) -> Value:
    """Whether the value holds. Zero and missing numbers do not."""
    if _is_truth(value):
        return value
    return np.abs(number(value)) > 0


def _is_truth(value: Value) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind == "b"


def _describe(text: str | Categories) -> str:
    if isinstance(text, str):
        return f"the text {reprlib.repr(text)}"
    return f"text (such as {reprlib.repr(next((label for label in text.labels if label), ''))})"


def as_categories(text: str | Categories) -> Categories:
    """One text becomes a column of length 1, which broadcasts."""
    return Categories(np.zeros(1, np.int64), (text,)) if isinstance(text, str) else text


def _recode(text: Categories, labels: list[str]) -> Value:
    position = {label: code for code, label in enumerate(labels)}
    return np.array([position[label] for label in text.labels], dtype=np.int64)[text.codes]


def _ranks(left: Value, right: Value) -> tuple[Value, Value]:
    """Two texts as numbers that compare as the texts do, ignoring letter case."""
    a, b = (
        Categories(side.codes, tuple(label.casefold() for label in side.labels))
        for side in (as_categories(left), as_categories(right))
    )
    labels = sorted({*a.labels, *b.labels})
    return _recode(a, labels), _recode(b, labels)


def _like(text: Value, other: Value) -> Value:
    """Quoted text as the date or number that it is compared with."""
    if isinstance(text, str):
        try:
            if is_date(other):
                return np.datetime64(text)
            return _YES_NO[text.casefold()] if text.casefold() in _YES_NO else float(text)
        except ValueError:
            pass
    if is_date(other):
        raise MismatchError("a date compares only with another, such as '2027-01-31'")
    if np.size(other) and np.isnan(other).all():  # A table's empty column is of no kind.
        return np.nan
    raise MismatchError(f"{_describe(text)} is compared with a number; put text in quotes")


def _comparison(compare: np.ufunc) -> Callable[[Value, Value], Value]:
    def apply(left: Value, right: Value) -> Value:
        if is_text(left):
            left, right = _ranks(left, right) if is_text(right) else (_like(left, right), right)
        elif is_text(right):
            right = _like(right, left)
        elif is_date(left) != is_date(right):
            left, right = number(left), number(right)
        return compare(left, right)

    return apply


def _choose(condition: Value, then: Value, otherwise: Value) -> Value:
    if is_text(then) and is_text(otherwise):
        a, b = as_categories(then), as_categories(otherwise)
        labels = list(dict.fromkeys(a.labels + b.labels))
        codes = np.where(truth(condition), _recode(a, labels), _recode(b, labels))
        return Categories(np.asarray(codes, dtype=np.int64), tuple(labels))
    if is_text(then) or is_text(otherwise):
        raise MismatchError("one side of if/else is text and the other is not; quote both")
    if not (is_date(then) and is_date(otherwise)):
        then, otherwise = number(then), number(otherwise)
    return np.where(truth(condition), then, otherwise)


def _and(left: Value, right: Value) -> Value:
    if _is_truth(right):
        return truth(left) & right
    return np.where(truth(left), number(right), 0.0)


def _or(left: Value, right: Value) -> Value:
    if _is_truth(left) and _is_truth(right):
        return left | right
    return np.where(truth(left), number(left), number(right))


def _missing(value: Value) -> Value:
    if is_text(value):
        return _equal(value, "")
    return np.isnat(value) if is_date(value) else np.isnan(number(value))


def _round(value: Value, digits: Value = 0.0) -> Value:
    scale = 10.0**digits
    return np.round(value * scale) / scale


def _on_numbers(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *values: function(*map(number, values))


_equal = _comparison(np.equal)

_ARITHMETIC: Mapping[str, Callable[..., Value]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "FloorDiv": np.floor_divide,
    "Mod": np.mod,
    "Pow": np.power,
    "USub": np.negative,
    "UAdd": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "logit": logit,
    "expit": expit,
    "cos": np.cos,
    "round": _round,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "clip": lambda value, low, high: np.minimum(np.maximum(value, low), high),
}

# Operators go by the names of their classes in `ast`.
OPERATIONS: Mapping[str, Callable[..., Value]] = {
    **{name: _on_numbers(function) for name, function in _ARITHMETIC.items()},
    "Eq": _equal,
    "NotEq": _comparison(np.not_equal),
    "Lt": _comparison(np.less),
    "LtE": _comparison(np.less_equal),
    "Gt": _comparison(np.greater),
    "GtE": _comparison(np.greater_equal),
    "In": lambda value, *choices: reduce(np.logical_or, (_equal(value, c) for c in choices)),
    "Not": lambda value: ~truth(value),
    "And": lambda *values: reduce(_and, values),
    "Or": lambda *values: reduce(_or, values),
    "IfExp": _choose,
    "missing": _missing,
}
