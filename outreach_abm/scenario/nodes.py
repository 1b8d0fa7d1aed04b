"""A scenario as it was written: text that knows its place, and is given a type only by its key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from outreach_abm.core.errors import InputError, Place


@dataclass(frozen=True)
class Scalar:
    """One value. A path in it is relative to `folder`; `null` marks one that was left empty."""

    text: str
    place: Place
    folder: Path = Path()
    null: bool = False


@dataclass(frozen=True)
class Items:
    items: tuple[Node, ...]
    place: Place


@dataclass(frozen=True)
class Section:
    entries: Mapping[str, Node]
    place: Place


Node = Scalar | Items | Section


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.null


def quote(text: str) -> str:
    """A user's text, short enough for a message."""
    text = " ".join(text.split())
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'


def wrong(node: Node, expected: str) -> InputError:
    """The error for a value of the wrong form."""
    if isinstance(node, Scalar):
        found = "nothing" if node.null or not node.text else quote(node.text)
    else:
        found = "a list" if isinstance(node, Items) else "keys and values"
    return InputError(f"expected {expected}, but found {found}", node.place)


def text_of(node: Node, expected: str) -> str:
    if not isinstance(node, Scalar) or node.null or not node.text.strip():
        raise wrong(node, expected)
    return node.text.strip()


def entries_of(node: Node, expected: str) -> Mapping[str, Node]:
    if not isinstance(node, Section):
        raise wrong(node, expected)
    return node.entries


def entries_at(node: Node, *keys: str) -> Mapping[str, Node]:
    """The entries of the section at these keys, and none if it is left out."""
    entries = {} if is_null(node) else entries_of(node, "names, each with a colon and its value")
    if not keys:
        return entries
    return entries_at(entries[keys[0]], *keys[1:]) if keys[0] in entries else {}


def items_of(node: Node) -> tuple[Node, ...]:
    """The items of a list. A single value stands for a list of one."""
    return node.items if isinstance(node, Items) else (node,)


def to_plain(node: Node) -> object:
    """JSON data that loads as the same scenario."""
    if isinstance(node, Section):
        return {key: to_plain(value) for key, value in node.entries.items()}
    if isinstance(node, Items):
        return [to_plain(item) for item in node.items]
    if node.null:
        return None
    if node.text in ("true", "false"):
        return node.text == "true"
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", node.text):
        return int(node.text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", node.text) and repr(float(node.text)) == node.text:
        return float(node.text)
    return node.text
