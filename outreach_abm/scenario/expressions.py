"""Text becomes an expression tree. Only what is listed here is understood, and nothing is run."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.cells import tidy
from outreach_abm.scenario.operations import OPERATIONS, MismatchError, Value, is_text
from outreach_abm.scenario.vocabulary import DRAWS, FUNCTIONS, TRUTHS, VOCABULARY, Argument

MAX_CHARACTERS = 20_000
MAX_DEPTH = 100

_ALLOWED = "use arithmetic, comparisons, and/or/not, x if c else y, and functions such as exp(x)"


class Reference(NamedTuple):
    """A name in an expression, with its literal arguments if it is called."""

    name: str
    args: tuple[str | int, ...] | None = None


class Node(NamedTuple):
    """`kind` is "literal", "reference", "draw" or a key of OPERATIONS."""

    kind: str
    children: tuple[Node, ...] = ()
    value: Value = None

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Expression:
    """A parsed expression, with parameters replaced by their values."""

    text: str
    place: Place
    tree: Node

    @cached_property
    def constant(self) -> float | None:
        if self.tree.kind != "literal" or is_text(self.tree.value):
            return None
        return float(self.tree.value)

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        return tuple(dict.fromkeys(n.value for n in self.tree.walk() if n.kind == "reference"))

    @cached_property
    def draws(self) -> bool:
        return any(node.kind == "draw" for node in self.tree.walk())

    def error(self, problem: str) -> InputError:
        return _error(self.text, self.place, problem)


def _error(text: str, place: Place, problem: str) -> InputError:
    shown = text if len(text) <= 70 else text[:67] + "..."
    return InputError(f'in "{shown}", {problem}', place)


def parse_expression(
    source: str | float | bool, place: Place, parameters: Mapping[str, float]
) -> Expression:
    """Raise InputError unless `source` is an expression. Names are checked by the caller."""
    text = str(source).replace("\n", " ").strip()
    if len(text) > MAX_CHARACTERS:
        raise _error(text, place, f"there are over {MAX_CHARACTERS:,} characters; shorten it")
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text, mode="eval").body
        tree = _Translator(parameters).translate(body, 0)
    except RecursionError, MemoryError:
        raise _error(text, place, f"nesting is over {MAX_DEPTH} deep; simplify it") from None
    except SyntaxError, ValueError:
        raise _error(text, place, f"the syntax is wrong; {_syntax_hint(text)}") from None
    except MismatchError as problem:
        raise _error(text, place, str(problem)) from None
    expression = Expression(text, place, tree)
    if expression.constant is not None and not isfinite(expression.constant):
        raise expression.error(f"the value is {expression.constant}; give a finite number")
    return expression


def _syntax_hint(text: str) -> str:
    if text.endswith("%"):
        return "write a share as a fraction, such as 0.25"
    if "=" in text.replace("==", "").replace("<=", "").replace(">=", "").replace("!=", ""):
        return "compare with ==, <= or >="
    return _ALLOWED


@dataclass(frozen=True)
class _Translator:
    parameters: Mapping[str, float]

    def translate(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise RecursionError

        def each(*nodes: ast.expr) -> list[Node]:
            return [self.translate(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(bool(value)):
                return Node("literal", value=np.bool_(value))
            case ast.Constant(int(value) | float(value)):
                return Node("literal", value=np.float64(str(value)))
            case ast.Constant(str(value)):
                return Node("literal", value=tidy(value))  # As a table's cells are.
            case ast.Name(name):
                return self._name(name)
            case ast.BinOp(op=ast.BitXor()):
                raise MismatchError("^ is not allowed; write a power as x ** 2")
            case ast.BinOp(left, op, right) if _kind(op) in OPERATIONS:
                return _apply(_kind(op), *each(left, right))
            case ast.UnaryOp(op, operand) if _kind(op) in OPERATIONS:
                return _apply(_kind(op), *each(operand))
            case ast.BoolOp(op, values):
                return _apply(_kind(op), *each(*values))
            case ast.IfExp(test, body, orelse):
                return _apply("IfExp", *each(test, body, orelse))
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [choices]):
                # `x in ('a')` is a slip for a list of one.
                listed = isinstance(choices, ast.Tuple | ast.List | ast.Set | ast.Constant)
                items = getattr(choices, "elts", [choices])
                if not listed or not items:
                    raise MismatchError("`in` needs a list, as in weekday in (0, 2, 4)")
                found = _apply("In", *each(left, *items))
                return found if isinstance(op, ast.In) else _apply("Not", found)
            case ast.Compare(left, ops, rest) if all(
                _kind(op) in OPERATIONS and _kind(op) != "In" for op in ops
            ):
                sides = each(left, *rest)
                links = [_apply(_kind(op), *sides[i : i + 2]) for i, op in enumerate(ops)]
                if len(links) > 1:
                    _limit_size(links)
                return links[0] if len(links) == 1 else _apply("And", *links)
            case ast.Call(ast.Name(name), args, []):
                if name not in FUNCTIONS and name not in VOCABULARY:
                    called = [key for key, word in VOCABULARY.items() if word.args]
                    fix = suggest(name, [*FUNCTIONS, *called])
                    problem = f"{name[:40]}() is not allowed: a scenario runs no code"
                    raise MismatchError(f"{problem}; {fix}")
                return self._call(name, each(*args))
        raise MismatchError(f"this is not allowed: a scenario runs no code; {_ALLOWED}")

    def _name(self, name: str) -> Node:
        if name in self.parameters:
            return Node("literal", value=np.float64(self.parameters[name]))
        if name.casefold() in TRUTHS:
            return Node("literal", value=np.bool_(TRUTHS[name.casefold()]))
        return Node("reference", value=Reference(name))

    def _call(self, name: str, args: list[Node]) -> Node:
        if name in FUNCTIONS:
            fewest, most, example = FUNCTIONS[name]
            if not fewest <= len(args) <= most:
                raise MismatchError(f"{name} has {len(args)} arguments; write {example}")
            return Node("draw", tuple(args), name) if name in DRAWS else _apply(name, *args)
        word = VOCABULARY[name]
        if word.args is None or len(args) != len(word.args):
            raise MismatchError(f"{name} has {len(args)} arguments; write {word.example}")
        pairs = list(zip(word.args, args, strict=True))
        literals = [
            _literal(kind, arg, word.example) for kind, arg in pairs if kind != "expression"
        ]
        children = [arg for kind, arg in pairs if kind == "expression"]
        return Node("reference", tuple(children), Reference(name, tuple(literals)))


def _kind(operator: ast.AST) -> str:
    return type(operator).__name__


def _limit_size(nodes: list[Node]) -> None:
    """A chain names its middle twice, so nested chains would double at each level."""
    if sum(1 for node in nodes for _ in node.walk()) > MAX_CHARACTERS:
        raise RecursionError


def _apply(kind: str, *children: Node) -> Node:
    if any(child.kind != "literal" for child in children):
        return Node(kind, children)
    with np.errstate(all="ignore"):
        value = OPERATIONS[kind](*(child.value for child in children))
    if is_text(value):
        return Node("literal", value=value.labels[value.codes[0]])
    return Node("literal", value=np.ravel(value)[0])


def _literal(kind: Argument, node: Node, example: str) -> str | int:
    if kind == "days":
        if node.kind == "literal" and not is_text(node.value):
            days = float(node.value)
            if days >= 1 and days.is_integer():
                return int(days)
        raise MismatchError(f"days must be a whole number from 1 up, as in {example}")
    if node.kind == "literal" and is_text(node.value):
        return str(node.value)
    if kind == "column" and node.kind == "reference":
        name, args = node.value
        if args is None or name == "col":
            return str(args[0] if args else name)
    raise MismatchError(f"the {kind.replace('_', ' ')} goes in quotes, as in {example}")
