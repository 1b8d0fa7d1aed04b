"""A JSON Schema of the scenario file, for editors. The loader remains the judge of values."""

import json
from datetime import date
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.keys import Key, keys_of
from outreach_abm.scenario.schema import Scenario
from outreach_abm.scenario.schema.base import Settings
from outreach_abm.scenario.schema.channels import Target
from outreach_abm.scenario.schema.drawn import FAMILY_KEYS
from outreach_abm.scenario.schema.policies import Options, Wait

SCHEMA_FILE = "outreach.schema.json"
type Json = dict[str, Any]

# Any number may be a parameter's name, and any text may look like a number.
_VALUE: Json = {"type": ["string", "number", "boolean", "null"]}
_FREE: Json = {}
_DRAWN: Json = {"$ref": "#/definitions/Distribution"}


def schema_text() -> str:
    return json.dumps(json_schema(), indent=1) + "\n"


def json_schema() -> Json:
    builder = _Builder()
    top = builder.section(Scenario)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An outreach-abm scenario",
        **top,
        "definitions": builder.definitions,
    }


def _either(*forms: Json) -> Json:
    return {"anyOf": list(forms)}


def _object(properties: Json, required: list[str] | None = None) -> Json:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**closed, "required": required} if required else closed


def _values(*keys: str) -> Json:
    return _object(dict.fromkeys(keys, _VALUE))


def _list(item: Json) -> Json:
    return _either(item, {"type": "array", "items": item})


def _named(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


_LIST_OR_NAMED = _either(_list(_VALUE), _named(_VALUE))
_FAMILIES = {
    **{family: _values(*keys) for family, keys in FAMILY_KEYS.items()},
    "bernoulli": _either(_VALUE, _values("p")),
    "choice": _LIST_OR_NAMED,
    "empirical": _values("file", "column", "unit"),
}
_BY_TYPE: dict[object, Json] = {
    Distribution: _DRAWN,
    Target: _either(_VALUE, _values("open", "business_days")),
    Wait: _either(_VALUE, _values("from_order")),
    Options: _LIST_OR_NAMED,
    dict[str, Expression]: _LIST_OR_NAMED,
    Any: _FREE,
}
# Keys whose written form does not follow from the type that they are read into.
_BY_KEY: dict[tuple[str, str], Json] = {
    ("Scenario", "variants"): _named({"type": ["object", "null"]}),
    ("Inbound", "per_hour"): _FREE,
    ("Index", "believes"): {"type": "object"},
}


class _Builder:
    def __init__(self) -> None:
        self.definitions: Json = {"Distribution": _either(_VALUE, _object(_FAMILIES))}

    def section(self, section: type[Settings]) -> Json:
        keys = keys_of(section)
        properties = {key.name: self._property(section.__name__, key) for key in keys}
        return _object(properties, [key.name for key in keys if key.required])

    def _property(self, section: str, key: Key) -> Json:
        form = _BY_KEY.get((section, key.name))
        if form is None:
            form = self._form(key.type)
        if (section, key.name) == ("Scenario", "policies"):
            form = _named(_list(_either(self._form(_item(_item(key.type))), _values("file"))))
        elif (section, key.name) == ("Patients", "surveys"):
            form = _either(form, _list(self._form(_item(key.type))))
        elif (section, key.name) == ("Survey", "items"):
            form = _named(_either(_VALUE, self._form(_item(key.type))))
        elif (section, key.name) == ("Patients", "hidden"):
            drift = self._form(get_args(_item(key.type))[1])
            form = _named(_either(_DRAWN, _object({"drift": drift})))
        if form not in (_VALUE, _FREE) and not key.required:  # An empty key counts as left out.
            form = _either(form, {"type": "null"})
        default = f" Default: {key.default}." if key.default and not key.required else ""
        return {"description": f"{key.meaning}.{default}", **form}

    def _form(self, hint: Any) -> Json:
        origin, inner = get_origin(hint), get_args(hint)
        if hint in _BY_TYPE:
            return _BY_TYPE[hint]
        if origin in (Union, UnionType):
            forms = [self._form(each) for each in inner if each is not NoneType]
            return forms[0] if len(forms) == 1 else _either(*forms)
        if origin is Literal:
            return {"enum": list(inner)}
        if origin is dict:
            return _named(self._form(inner[1]))
        if origin in (tuple, frozenset):
            item = self._form(inner[0])
            return item if item == _list(_VALUE) else _list(item)
        if isinstance(hint, type) and issubclass(hint, Settings):
            if hint.__name__ not in self.definitions:
                self.definitions[hint.__name__] = self.section(hint)
            return {"$ref": f"#/definitions/{hint.__name__}"}
        assert hint in (str, int, float, bool, date, Path, Expression), hint
        return _VALUE


def _item(hint: Any) -> Any:
    """What a mapping or a list holds."""
    return get_args(hint)[1 if get_origin(hint) is dict else 0]
