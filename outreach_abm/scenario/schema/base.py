"""What every section of a scenario shares: its keys are checked, and its values are read."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationInfo

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Node, entries_of, is_null, quote, text_of


def reads(read: values.Read[Any]) -> PlainValidator:
    """Fill a field with `read`, unless its section has already worked out the value."""

    def validate(value: object, info: ValidationInfo) -> object:
        if isinstance(value, Node):
            assert isinstance(info.context, Context)
            return read(value, info.context)
        return value

    return PlainValidator(validate)


# For a field that its section works out from other keys.
DERIVED = PlainValidator(lambda value: value)


def given_keys(
    node: Node,
    valid: Collection[str],
    required: Collection[str] = (),
    refused: Mapping[str, str] = {},
) -> dict[str, Node]:
    """The entries that have a value, once every key is known and none is missing."""
    shown = [*required, *(key for key in valid if key not in required)][:3]
    entries = entries_of(node, f"keys such as {', '.join(shown)}")
    for key, value in entries.items():
        if key in refused:
            raise InputError(f"{quote(key)} {refused[key]}", value.place)
        if key not in valid:
            raise InputError(f"unknown key {quote(key)}; {suggest(key, valid)}", value.place)
    given = {key: value for key, value in entries.items() if not is_null(value)}
    for key in required:
        if key not in given:
            raise InputError(f'"{key}" is missing; add it', entries.get(key, node).place)
    return given


def only_one(given: Mapping[str, Any], keys: tuple[str, ...], place: Place) -> str:
    """Which of several alternative keys was given."""
    found = [key for key in given if key in keys]
    if not found:
        raise InputError(f"something is missing; add one of {', '.join(keys)}", place)
    if len(found) > 1:
        second = given[found[1]].place
        changed = second.line is None or second.key.startswith("variants.")
        fix = f'change "{found[0]}", or set it to null' if changed else "keep one"
        raise InputError(f'"{found[0]}" and "{found[1]}" cannot go together; {fix}', second)
    return found[0]


def kind_of(node: Node, kinds: Collection[str]) -> str:
    """The `kind` that says which other keys a section takes."""
    entries = entries_of(node, f"keys such as {{kind: {next(iter(kinds))}}}")
    if "kind" not in entries:
        for key in get_close_matches("kind", entries, n=1):
            raise InputError(f'unknown key {quote(key)}; did you mean "kind"?', entries[key].place)
        raise InputError(f'"kind" is missing; add one of {", ".join(kinds)}', node.place)
    kind, place = text_of(entries["kind"], "a kind").lower(), entries["kind"].place
    return values.known(kind, kinds, "kind", place)


class Settings(BaseModel):
    """A frozen section. A field's name, or else its alias, is its key in the file."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, extra="forbid")

    # Keys that `_shape` turns into other fields, and keys that are refused with a reason.
    other_keys: ClassVar[tuple[str, ...]] = ()
    refused: ClassVar[Mapping[str, str]] = {}

    place: Annotated[Place, DERIVED] = Place()
    key_places: Annotated[Mapping[str, Place], DERIVED] = Field({}, repr=False)

    def place_of(self, key: str) -> Place:
        """Where a key was written, or else its section."""
        return self.key_places.get(key, self.place)

    @classmethod
    def given(cls, node: Node) -> dict[str, Any]:
        keys = {
            field.alias or name: field.is_required()
            for name, field in cls.model_fields.items()
            if DERIVED not in field.metadata
        }
        required = [key for key, needed in keys.items() if needed and key not in cls.other_keys]
        return given_keys(node, [*keys, *cls.other_keys], required, cls.refused)

    @classmethod
    def read(cls, node: Node, context: Context) -> Self:
        given = cls.given(node)
        places = {"place": node.place, "key_places": {k: v.place for k, v in given.items()}}
        cls._shape(given, node.place, context)
        return cls.model_validate({**given, **places}, context=context)

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        """Check keys against each other, and bring alternative forms to one, in place."""
