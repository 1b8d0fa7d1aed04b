"""What is on the page becomes one scenario file, which is both run and offered for download."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

from ruamel.yaml import YAML

from outreach_abm.core.errors import Place
from outreach_abm.scenario.changes import Change, apply, read_changes
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.document import from_data, parse_value
from outreach_abm.scenario.load import Draft
from outreach_abm.scenario.nodes import Node, entries_at, is_null, items_of, to_plain
from outreach_abm.scenario.schema import Scenario
from outreach_abm.scenario.schema.shifts import rota_rows

Row = dict[str, str]  # A shift, with each of its keys as text.
CURRENT, CHANGED = "current", "changed"
STAFFING_KEYS = ("staff", "shifts", "rota")


@dataclass
class Edits:
    """Only what differs from the scenario. Text is read later, so that a slip hides no field."""

    shifts: dict[str, list[Row]] = field(default_factory=dict)  # By channel.
    parameters: dict[str, float] = field(default_factory=dict)
    policies: dict[str, str] = field(default_factory=dict)  # YAML, by name.
    other: str = ""  # Lines of key=value.


@dataclass(frozen=True)
class Plan:
    """A scenario with the variants to run. Edits start from the first."""

    draft: Draft
    is_edited: bool = False  # Whether the last variant is the first with the edits.

    @cached_property
    def scenarios(self) -> list[Scenario]:
        return [self.draft.build(name) for name in self.draft.variants or [""]]

    @cached_property
    def document(self) -> Node:
        """As it is written, after the first variant's changes."""
        return reduce(apply, next(iter(self.draft.variants.values()), []), self.draft.document)

    def written(self, *keys: str) -> dict[str, Node]:
        entries = entries_at(self.document, *keys)
        return {key: node for key, node in entries.items() if not is_null(node)}

    def keeping(self, variants: Sequence[str]) -> Plan:
        kept = {name: self.draft.variants[name] for name in variants}
        return Plan(replace(self.draft, variants=kept))

    def setting(self, values: Mapping[str, object], source: str) -> Plan:
        """The plan with these dotted keys replaced for every variant. Errors name `source`."""
        if not values:
            return self
        changes = list(_changes(values, source))
        document = reduce(apply, changes, self.draft.document)
        return Plan(replace(self.draft, document=document, options=self.draft.options + changes))

    def staffed_by(self, channel: str, key: str, value: object) -> dict[str, object]:
        """The values that replace a channel's staff, shifts or rota with one of the three."""
        others = [each for each in STAFFING_KEYS if each in self.written("channels", channel)]
        values = dict.fromkeys(others) | {key: value}
        return {f"channels.{channel}.{each}": value for each, value in values.items()}

    def shifts(self, channel: str) -> list[Row]:
        written, scenario = self.written("channels", channel), self.scenarios[0]
        if "staff" in written:
            return [{"staff": _cell(written["staff"])}]
        nodes: Sequence[Node]
        if "rota" in written:
            order = scenario.population.date_order if scenario.population else None
            nodes = rota_rows(written["rota"], Context(start=scenario.start, date_order=order))
        else:
            nodes = items_of(written["shifts"])
        cells = ({key: _cell(value) for key, value in entries_at(node).items()} for node in nodes)
        return [{key: text for key, text in row.items() if text} for row in cells]

    def edited(self, edits: Edits) -> Plan:
        """The plan with the edits as its last variant, so that they meet the same luck."""
        changes = list(self._read(edits))
        if not changes:
            return self
        variants = self.draft.variants or {CURRENT: []}
        replaced = {change.key for change in changes}
        kept = [each for each in next(iter(variants.values())) if each.key not in replaced]
        name = CHANGED
        while name in variants:
            name += " again"
        return Plan(replace(self.draft, variants={**variants, name: kept + changes}), True)

    def yaml(self) -> str:
        document: Any = to_plain(self.draft.document)
        if variants := self.draft.variants:
            document["variants"] = {
                name: {key: to_plain(value) for key, value in changes}
                for name, changes in variants.items()
            }
        return as_yaml(document)

    def _read(self, edits: Edits) -> Iterable[Change]:
        for channel, rows in edits.shifts.items():
            yield from _changes(self.staffed_by(channel, "shifts", rows), "Staff")
        yield from _changes({f"parameters.{k}": v for k, v in edits.parameters.items()}, "Numbers")
        for name, text in edits.policies.items():
            key = f"policies.{name}"
            yield Change(key, parse_value(text, Place("Rules", 1, key)))
        yield from read_changes([line for line in edits.other.splitlines() if line.strip()])


def as_yaml(data: object) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 1000
    yaml.dump(data, text)
    return text.getvalue()


def _changes(values: Mapping[str, object], source: str) -> Iterable[Change]:
    return (Change(key, from_data(value, Place(source, key=key))) for key, value in values.items())


def _cell(node: Node) -> str:
    return ", ".join(str(to_plain(item)) for item in items_of(node) if not is_null(item))
