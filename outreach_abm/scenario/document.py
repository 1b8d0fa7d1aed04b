"""YAML text, or Python data, becomes nodes that know their place."""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache
from hashlib import sha256
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.encoding import encoding_of
from outreach_abm.scenario.nodes import Items, Node, Scalar, Section, items_of, quote, wrong

MAX_BYTES = 2_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 30

_NULLS = ("", "~", "null", "Null", "NULL")
_COMMA = "inside { } or [ ] a comma ends a value, so put quotes around the whole value"


def read_document(path: Path, named_at: Place) -> tuple[Node, str]:
    """The file's nodes and its SHA-256."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}", named_at) from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"the file is over {MAX_BYTES // 10**6} MB; move long tables to files of their own",
            Place(str(path)),
        )
    return _parse_file(data, path), sha256(data).hexdigest()


@lru_cache(maxsize=8)
def _parse_file(data: bytes, path: Path) -> Node:
    if (encoding := encoding_of(data)) is None:
        raise InputError("this is not a text file; save it as YAML in UTF-8", Place(str(path)))
    return _Builder(data.decode(encoding), Place(str(path), 1), path.parent).build()


def parse_value(text: str, place: Place) -> Node:
    """The value of an option. All its parts point at the option, which has no lines."""
    return _Builder(text, place, Path()).build()


def _within(place: Place, key: str | int, line: int | None = None) -> Place:
    dotted = f"{place.key}.{key}" if place.key else str(key)
    return Place(place.file, line if place.line and line else place.line, dotted)


class _Budget:
    """Counts values as they are made, so that an alias bomb stops early."""

    def __init__(self) -> None:
        self._values = 0

    def spend(self, depth: int, place: Place) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            problem = f"nesting is over {MAX_DEPTH} deep; flatten it"
        elif self._values > MAX_VALUES:
            problem = (
                f"there are over {MAX_VALUES:,} values, counting each alias in full; use fewer"
            )
        else:
            return
        raise InputError(problem, replace(place, key=""))


class _Builder:
    """Builds from the parser's events, so that no value is converted and no tag is run."""

    def __init__(self, text: str, place: Place, folder: Path) -> None:
        self._text = text
        self._place = place
        self._folder = folder
        self._anchors: dict[str, Node] = {}
        self._budget = _Budget()
        self._events: Iterator[Any] = YAML(typ="base", pure=True).parse(io.StringIO(text))

    def build(self) -> Node:
        documents: list[Node] = []
        try:
            for event in self._events:
                if isinstance(event, events.NodeEvent):
                    node = self._node(event, self._at(event, self._place), 0, in_flow=False)
                    if not (isinstance(node, Scalar) and node.null):
                        documents.append(node)
                    if len(documents) > 1:
                        raise InputError('a second document starts; remove the "---"', node.place)
        except YAMLError as error:
            raise self._syntax_error(error) from None
        except ValueError, OverflowError, AssertionError:
            # The parser does not wrap a bad escape or an unknown %YAML version.
            problem = "this is not valid YAML; check backslashes inside double quotes"
            raise InputError(problem, self._place) from None
        return documents[0] if documents else Scalar("", self._place, null=True)

    def _syntax_error(self, error: YAMLError) -> InputError:
        mark = getattr(error, "problem_mark", None)
        context = getattr(error, "context", None) or ""
        if "quoted" in context or "simple key" in context or "flow" in context:
            mark = getattr(error, "context_mark", None) or mark
        lines = self._text.split("\n")
        row = mark.line if mark else self._text.count("\n", 0, getattr(error, "position", 0))
        line = lines[min(row, len(lines) - 1)]
        problem = getattr(error, "problem", None) or "it has a character that is not allowed"
        if "\t" in line:
            fix = "use spaces, not tabs"
        elif "flow" in context:
            fix = "close every { and [, and put quotes around a value that holds , : [ ] or '"
        elif "quoted" in context:
            fix = "close the quotes, and put a path with backslashes in single quotes"
        else:
            fix = "check the indent and the colon, and put quotes around a whole expression"
        place = replace(self._place, line=row + 1) if self._place.line else self._place
        return InputError(f"this is not valid YAML ({problem[:80]}); {fix}", place)

    @staticmethod
    def _at(event: Any, place: Place) -> Place:
        return replace(place, line=event.start_mark.line + 1) if place.line else place

    def _node(self, event: Any, place: Place, depth: int, in_flow: bool) -> Node:
        self._budget.spend(depth, place)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise InputError(
                    f"nothing above is marked &{event.anchor}; mark it, or remove the *", place
                )
            return self._copy(self._anchors[event.anchor], place, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise InputError('a tag ("!...") is not allowed; remove it, or write "not"', place)
        node: Node
        if isinstance(event, events.MappingStartEvent):
            node = self._section(place, depth + 1, event.flow_style is True)
        elif isinstance(event, events.SequenceStartEvent):
            items: list[Node] = []
            while not isinstance(item := next(self._events), events.SequenceEndEvent):
                at = _within(place, len(items), item.start_mark.line + 1)
                items.append(self._node(item, at, depth + 1, event.flow_style is True))
            node = Items(tuple(items), place)
        else:
            plain, text = event.style is None, event.value
            if in_flow and plain and text.count("(") > text.count(")"):
                raise InputError(f"{quote(text)} is cut short: {_COMMA}", self._at(event, place))
            node = Scalar(text, place, self._folder, null=plain and text in _NULLS)
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _section(self, place: Place, depth: int, in_flow: bool) -> Section:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            name = self._node(event, self._at(event, place), depth, in_flow=False)
            if not isinstance(name, Scalar) or not (key := name.text.strip()):
                raise wrong(name, "a name before the colon")
            at = _within(place, key, event.start_mark.line + 1)
            following = self._text[event.end_mark.index : event.end_mark.index + 200]
            if in_flow and not following.lstrip().startswith(":"):
                fix = "put a space after the colon" if ":" in key[:-1] else _COMMA
                raise InputError(f"{quote(key)} has no value: {fix}", name.place)
            if key in entries:
                first = entries[key].place.line
                where = f" (first on line {first})" if first else ""
                raise InputError(f"{quote(key)} is given twice{where}; keep one", at)
            value = self._node(next(self._events), at, depth, in_flow)
            if key != "<<":
                entries[key] = value
                continue
            for source in items_of(value):
                if not isinstance(source, Section):
                    raise wrong(source, "an alias of keys and values, as in <<: *defaults")
                for inner, node in source.entries.items():
                    moved = _within(place, inner, node.place.line)
                    merged.setdefault(inner, self._copy(node, moved, depth))
        return Section({**merged, **entries}, place)

    def _copy(self, node: Node, place: Place, depth: int) -> Node:
        """The same values under another key, with the lines where they are written."""
        self._budget.spend(depth, place)

        def inner(key: str | int, child: Node) -> Node:
            return self._copy(child, _within(place, key, child.place.line), depth + 1)

        if isinstance(node, Section):
            return Section({key: inner(key, child) for key, child in node.entries.items()}, place)
        if isinstance(node, Items):
            return Items(tuple(inner(*pair) for pair in enumerate(node.items)), place)
        return replace(node, place=place)


def from_data(data: object, place: Place) -> Node:
    """Nodes for Python data. Paths in it are relative to the working directory."""
    budget = _Budget()

    def convert(value: object, place: Place, depth: int) -> Node:
        budget.spend(depth, place)
        if value is None:
            return Scalar("", place, null=True)
        if isinstance(value, bool | np.bool_):
            return Scalar(str(value).lower(), place)
        if isinstance(value, str | Real | date | PurePath):
            return Scalar(str(value), place)
        if isinstance(value, Mapping):
            pairs = ((str(key), item) for key, item in value.items())
            return Section({k: convert(v, _within(place, k), depth + 1) for k, v in pairs}, place)
        if isinstance(value, Iterable) and not isinstance(value, bytes):
            # A set has no order of its own, and results must not depend on hashing.
            items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            return Items(
                tuple(convert(v, _within(place, i), depth + 1) for i, v in enumerate(items)), place
            )
        raise InputError(
            f"a {type(value).__name__} cannot stand here; give text, a number, a list or a dict",
            place,
        )

    return convert(data, place, 0)
