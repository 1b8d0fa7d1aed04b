"""A file, a bundled name or a mapping becomes a `Scenario`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario import times, values
from outreach_abm.scenario.beliefs import with_beliefs
from outreach_abm.scenario.changes import Change, Changes, apply, read_changes, variant_changes
from outreach_abm.scenario.checks import check_sections, notices_for
from outreach_abm.scenario.context import DEFAULT_START, Context
from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.document import from_data, read_document
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.limits import check_limits
from outreach_abm.scenario.names import check_expressions, check_name, check_names, check_population
from outreach_abm.scenario.nodes import (
    Items,
    Node,
    Scalar,
    Section,
    entries_at,
    entries_of,
    is_null,
    items_of,
    quote,
    to_plain,
)
from outreach_abm.scenario.roster import Roster, read_roster
from outreach_abm.scenario.schema import Population, Scenario
from outreach_abm.scenario.schema.base import given_keys
from outreach_abm.scenario.schema.scenario import read_days

Source = str | Path | Mapping[str, Any]

SHARED_KEYS = ("variants", "name", "seed", "replications")  # No variant may change these.
_PACKAGE = Path(__file__).parent.parent


def _bundled() -> dict[str, Path]:
    folder = _PACKAGE / "bundled"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def bundled_names() -> list[str]:
    return list(_bundled())


def bundled_path(name: str) -> Path:
    paths = _bundled()
    return paths[values.known(name, paths, "bundled scenario", Place())]


def load_scenario(source: Source, *, changes: Changes = (), variant: str | None = None) -> Scenario:
    """The scenario after `changes`, and then those of `variant`. Bad input raises InputError.

    `changes` are texts such as "channels.human.staff=5", or a mapping from dotted key to value.
    """
    return open_draft(source, changes).build(variant or "")


def load_variants(source: Source, *, changes: Changes = ()) -> dict[str, Scenario]:
    """Each variant in the file's order, or one entry named "" if it has none."""
    draft = open_draft(source, changes)
    return {name: draft.build(name) for name in draft.variants or [""]}


def _find(source: str | Path) -> Path:
    bundled = _bundled()
    try:
        path = Path(source).expanduser()
        if path.exists() and not path.is_dir():
            return path
        nearby = [str(other) for other in path.parent.glob("*.y*ml")]
    except OSError, RuntimeError, ValueError:
        nearby = []
    if str(source) in bundled:
        return bundled[str(source)]
    fix = suggest(str(source), [*nearby, *bundled])
    raise InputError(f"there is no scenario file or bundled scenario {quote(str(source))}; {fix}")


def open_draft(source: Source, changes: Changes) -> Draft:
    """Read a scenario once, to build several variants of it."""
    if isinstance(source, Mapping):
        document, name, digests = from_data(source, Place()), "scenario", {}
    else:
        path = _find(source)
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls"):
            fix = "make one from it with: outreach init NAME --roster FILE --rota FILE"
            raise InputError(f"is a table, and not a scenario; {fix}", Place(str(path)))
        document, digest = read_document(path, Place())
        name, digests = path.stem, {path.name: digest}
    entries_of(document, 'a scenario, with at least "days" and "policies"')
    declared = tuple(entries_at(document, "parameters"))
    options = read_changes(changes)
    for change in options:
        if change.key in declared and change.key not in Scenario.model_fields:
            raise InputError(f"is a parameter; write parameters.{change.key}", change.value.place)
        document = _change(document, change, digests)
    entries = dict(entries_of(document, "a scenario"))
    variants = entries.pop("variants", None)
    if "name" not in entries or is_null(entries["name"]):
        entries["name"] = Scalar(name, document.place)
    return Draft(
        document=Section(entries, document.place),
        variants={} if variants is None or is_null(variants) else _variants(variants),
        options=options,
        declared=declared,
        digests=digests,
    )


def _variants(node: Node) -> dict[str, list[Change]]:
    entries = entries_of(node, "a name for each variant, with its changes")
    for name, variant in entries.items():
        if "/" in name:
            raise InputError('"/" separates a variant from a policy; rename it', variant.place)
    variants = {name: variant_changes(variant) for name, variant in entries.items()}
    for change in (change for changes in variants.values() for change in changes):
        if change.key.partition(".")[0] in SHARED_KEYS:
            raise InputError("all variants share this key; set it at the top", change.value.place)
    return variants


@dataclass(frozen=True)
class Draft:
    """A document after `--set`, from which each variant is built."""

    document: Node
    variants: dict[str, list[Change]]
    options: list[Change]
    declared: tuple[str, ...]  # The parameters in the file itself.
    digests: dict[str, str]

    def build(self, variant: str) -> Scenario:
        if not variant:
            return self._build("", [])
        changes = self.variants[values.known(variant, self.variants, "variant", Place())]
        try:
            return self._build(variant, changes)
        except InputError as error:
            # A fault in a line that all variants share may come from this one's changes.
            if not changes or error.place.key.startswith("variants."):
                raise
            raise InputError(f"{error.problem} (in variant {variant})", error.place) from None

    def _build(self, variant: str, changes: list[Change]) -> Scenario:
        scenario = self._read(variant, changes)
        policies = with_beliefs(scenario, lambda beliefs: self._read(variant, changes + beliefs))
        return scenario.model_copy(update={"policies": policies})

    def _read(self, variant: str, changes: list[Change]) -> Scenario:
        context = Context(digests=dict(self.digests))
        document = self.document
        for change in changes:
            document = _change(document, change, context.digests)
            context.notices += [
                f"Variant {variant} overrides --set {option.key}."
                for option in self.options
                if f"{option.key}.".startswith(f"{change.key}.")
            ]
        document = _with_saved_policies(document, context.digests)
        given = Scenario.given(document)
        given["parameters"] = self._read_parameters(document, context)
        context.days = read_days(given["days"], context)
        context.actions = tuple(entries_at(document, "actions"))
        context.channels = tuple(entries_at(document, "channels"))
        _read_population(given, context)
        scenario = Scenario.model_validate({**given, "place": document.place}, context=context)
        check_names(scenario, document)
        check_limits(scenario)
        check_sections(scenario)
        check_expressions(scenario)
        resolved = {key: to_plain(node) for key, node in entries_of(document, "keys").items()}
        # A roster may have decided it, and readers of the results have no roster.
        resolved["start"] = scenario.start.isoformat()
        return scenario.model_copy(
            update={
                "variant": variant,
                "resolved": resolved,
                "digests": context.digests,
                "notices": (*context.notices, *notices_for(scenario)),
            }
        )

    def _read_parameters(self, document: Node, context: Context) -> dict[str, float]:
        others = [change.value for changes in self.variants.values() for change in changes]
        used = {word for node in (document, *others) for word in _words(node)}
        for name, node in entries_at(document, "parameters").items():
            check_name(name, "parameter", node.place)
            if name not in used and name not in self.declared:
                fix = suggest(name, self.declared)
                raise InputError(f"nothing uses parameter {quote(name)}; {fix}", node.place)
            if name not in used:
                context.notices.append(f"{node.place}: nothing uses this parameter.")
            context.parameters[name] = values.number(node, context)
        return context.parameters


def _words(node: Node) -> Iterator[str]:
    if isinstance(node, Scalar):
        yield from re.findall(r"\w+", node.text)
    else:
        for child in node.items if isinstance(node, Items) else node.entries.values():
            yield from _words(child)


def _change(document: Node, change: Change, digests: dict[str, str]) -> Node:
    parts = change.key.split(".")
    if parts[0] == "policies" and len(parts) > 2 and parts[-1] != "file":
        document = _with_saved_policies(document, digests, only=parts[1])
    return apply(document, change)


def _with_saved_policies(document: Node, digests: dict[str, str], only: str | None = None) -> Node:
    """The document with each `{file: FILE}` replaced by the controllers saved there."""
    entries = entries_of(document, "a scenario")
    policies = dict(entries_at(document, "policies"))

    def saved(node: Node) -> Node:
        if not isinstance(node, Section) or "file" not in node.entries:
            return node
        others = {
            key: 'cannot go with "file"; move it there' for key in node.entries if key != "file"
        }
        name = given_keys(node, ["file"], ["file"], others)["file"]
        context = Context()
        policy, digests[values.text(name, context)] = read_document(context.path(name), name.place)
        return policy

    for name, policy in policies.items():
        if only not in (None, name):
            continue
        if isinstance(policy, Items):
            parts = (part for item in policy.items for part in items_of(saved(item)))
            policies[name] = Items(tuple(parts), policy.place)
        else:
            policies[name] = saved(policy)
    if not policies:
        return document
    section = Section(policies, entries["policies"].place)
    return Section({**entries, "policies": section}, document.place)


def _read_population(given: dict[str, Any], context: Context) -> None:
    """Read before the rest, because a roster can decide the start date."""
    start = times.calendar_date(given["start"], context) if "start" in given else None
    if "population" in given:
        node = given["population"]
        population = given["population"] = Population.read(node, context)
        context.date_order = population.date_order
        check_population(population, context.parameters)
        if population.file is not None:
            name = node.entries["file"]
            roster = given["roster"] = _roster(population, name.place, start, context.days)
            context.digests[values.text(name, context)] = roster.digest
            context.notices += roster.notices
            start = roster.start
    given["start"] = context.start = start or DEFAULT_START


def _roster(population: Population, place: Place, start: date | None, days: int) -> Roster:
    assert population.file is not None
    try:
        with population.file.open("rb") as file:
            content = file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"{population.file} cannot be read: {error.strerror}", place) from None
    return _cached_roster(
        content,
        population.file,
        place,
        tuple(population.traits.items()),
        where=population.where,
        id=population.id,
        joins=population.joins,
        start=start,
        days=days,
        date_order=population.date_order,
    )


@lru_cache(maxsize=2)
def _cached_roster(
    content: bytes,
    path: Path,
    place: Place,
    traits: tuple[tuple[str, Expression | Distribution], ...],
    **options: Any,
) -> Roster:
    """`content` is only a key: hashing a roster is far quicker than reading it again."""
    return read_roster(path, place, traits=dict(traits), default_start=DEFAULT_START, **options)
