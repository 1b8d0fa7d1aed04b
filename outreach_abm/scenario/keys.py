"""Each section's keys with their meanings, for the reference and for editors."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML

from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario.distributions import Constant
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.schema.base import DERIVED, Settings


@dataclass(frozen=True)
class Key:
    name: str
    type: Any
    required: bool
    default: str
    meaning: str
    owner: str  # The entry of keys.yaml that describes it.


@cache
def meanings() -> dict[str, dict[str, str | list[str]]]:
    text = files(__package__).joinpath("keys.yaml").read_text(encoding="utf-8")
    return dict(YAML(typ="base").load(text))


def keys_of(section: type[Settings]) -> list[Key]:
    """In the order of keys.yaml. A key that it does not describe raises LookupError."""
    fields = {
        field.alias or name: (name, field)
        for name, field in section.model_fields.items()
        if DERIVED not in field.metadata
    }
    described = {
        key: (owner.__name__, entry)
        for owner in reversed(section.__mro__)
        for key, entry in meanings().get(owner.__name__, {}).items()
    }
    if odd := {*fields, *section.other_keys} ^ set(described):
        raise LookupError(f"keys.yaml and {section.__name__} disagree on {', '.join(sorted(odd))}")
    keys = []
    for key, (owner, entry) in described.items():
        hint: Any = str
        required, default = False, ""
        if key in fields:
            name, field = fields[key]
            hint, required = field.annotation, field.is_required() and key not in section.other_keys
            default = _written(name, field.default)
        default, meaning = (default, entry) if isinstance(entry, str) else entry
        keys.append(Key(key, hint, required or default == "Required", default, meaning, owner))
    return keys


def _written(name: str, default: object) -> str:
    """A plain default as a user would write it, or else nothing."""
    if isinstance(default, Expression):
        default = default.constant
    if isinstance(default, Constant):
        default = default.value
    if isinstance(default, bool):
        return str(default).lower()
    if isinstance(default, int | float):
        if name.endswith("_ms"):
            return "1 day" if default == DAY_MS else f"{default / 60_000:g} min"
        return f"{default:g}"
    return str(default) if isinstance(default, str | date) else ""
