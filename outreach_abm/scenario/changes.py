"""Changes by dotted key, from `--set` and from variants."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.document import MAX_DEPTH, from_data, parse_value
from outreach_abm.scenario.nodes import Items, Node, Section, entries_at, entries_of, is_null, quote

Changes = Sequence[str] | Mapping[str, object]

# The keys with which a change may begin a new entry. With any other, its name is a slip.
_BEGUN_BY = {"channels": ("kind",), "actions": ("channel",), "policies": ("kind", "file", "0")}


class Change(NamedTuple):
    key: str
    value: Node


def read_changes(changes: Changes) -> list[Change]:
    if isinstance(changes, Mapping):
        return [
            Change(key, from_data(value, Place("--set", key=key))) for key, value in changes.items()
        ]
    found = []
    for written in [changes] if isinstance(changes, str) else changes:
        key, _, value = (part.strip() for part in written.partition("="))
        if not key or not value:
            raise InputError(
                f"{quote(written)} is not key=value; write it like channels.human.staff=5 "
                "(the value null removes a key)",
                Place("--set"),
            )
        found.append(Change(key, parse_value(value, Place("--set", key=key))))
    return found


def variant_changes(node: Node) -> list[Change]:
    if is_null(node):
        return []
    return [Change(*pair) for pair in entries_of(node, "changes, as dotted.key: value").items()]


def apply(document: Node, change: Change) -> Node:
    """A copy with one value replaced, added, or removed by null. `document` stays as it was."""
    parts = change.key.split(".")
    if not all(parts) or len(parts) > MAX_DEPTH:
        raise InputError(
            "this is not a dotted key such as channels.human.staff", change.value.place
        )
    if "[" in change.key:
        raise InputError("a list item goes by its index, as in shifts.0.staff", change.value.place)
    if parts[0] in _BEGUN_BY and len(parts) > 2 and parts[2] not in _BEGUN_BY[parts[0]]:
        names = entries_at(document, parts[0])
        if not any(f"{change.key}.".startswith(f"{parts[0]}.{name}.") for name in names):
            raise InputError(
                f"there is no {quote(parts[1])} in {parts[0]}; {suggest(parts[1], names)}",
                change.value.place,
            )
    return _replace(document, parts, change.value)


def _replace(node: Node | None, parts: list[str], value: Node) -> Node:
    if not parts:
        return value
    if node is None or is_null(node):
        node = Items((), value.place) if parts[0] == "0" else Section({}, value.place)
    if isinstance(node, Items):
        return _replace_item(node, parts, value)
    if not isinstance(node, Section):
        raise InputError(
            f"{node.place.key} is one value, {quote(node.text)}, with no {quote(parts[0])} inside; "
            "set it whole",
            value.place,
        )
    # A name may itself hold dots, as the keys of a variant do.
    keys = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    key = next((key for key in keys if key in node.entries), parts[0])
    rest = parts[key.count(".") + 1 :]
    entries = dict(node.entries)
    if not rest and is_null(value) and key in entries:
        del entries[key]
    else:
        entries[key] = _replace(entries.get(key), rest, value)
    return Section(entries, node.place)


def _replace_item(node: Items, parts: list[str], value: Node) -> Items:
    items, count = list(node.items), len(node.items)
    if parts[0] not in map(str, range(count + 1)):
        raise InputError(
            f"{node.place.key} is a list of {count}, with no item {quote(parts[0])}; "
            f"give an index, counting from 0 ({count} adds an item)",
            value.place,
        )
    index = int(parts[0])
    if len(parts) == 1 and is_null(value) and index < count:
        del items[index]
    else:
        old = items[index] if index < count else None
        items[index : index + 1] = [_replace(old, parts[1:], value)]
    return Items(tuple(items), node.place)
