"""Generated variants: a scenario with some values replaced, under each of its own variants."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.changes import Change, apply
from outreach_abm.scenario.load import SHARED_KEYS, open_draft
from outreach_abm.scenario.nodes import Node, Scalar, entries_at, to_plain
from outreach_abm.scenario.schema import Scenario
from outreach_abm.studies.running.options import Options


def label(value: Node) -> str:
    """A value on one line."""
    if isinstance(value, Scalar):
        return "null" if value.null else value.text
    return str(to_plain(value)).replace("'", "")


class WhatIf:
    """Reads a scenario once, and builds it with any values. `option` is named in errors."""

    def __init__(self, options: Options, option: str) -> None:
        self._draft = open_draft(options.scenario, options.changes())
        self._option = option
        self.variants = list(self._draft.variants) or [""]

    def dotted(self, key: str) -> str:
        """The key in full: a parameter may go by its bare name."""
        document = self._draft.document
        is_parameter = key in entries_at(document, "parameters") and key not in entries_at(document)
        return f"parameters.{key}" if is_parameter else key

    def overwritten_variant(self, key: str) -> str | None:
        """A variant whose own change would be lost by replacing `key`."""
        for variant, changes in self._draft.variants.items():
            if any(_holds(self.dotted(key), change.key) for change in changes):
                return variant
        return None

    def check_keys(self, keys: Iterable[str]) -> None:
        """Refuse keys that would not have the values that results are labeled with."""
        seen: list[str] = []
        for key in keys:
            dotted, place = self.dotted(key), Place(self._option, key=key)
            if dotted.partition(".")[0] in SHARED_KEYS:
                raise InputError("every point shares this key; give it once, with --set", place)
            for other in seen:
                if _holds(dotted, other) or _holds(other, dotted):
                    raise InputError(f"{other} is varied already; keep one of the two", place)
            if variant := self.overwritten_variant(key):
                raise InputError(
                    f"variant {variant} sets this too; vary another key, "
                    "or drop the variants with --set variants=null",
                    place,
                )
            seen.append(dotted)

    def document(self, variant: str) -> Node:
        """The scenario as it is written, after `variant`'s changes."""
        return reduce(apply, self._draft.variants.get(variant, ()), self._draft.document)

    def build(self, variant: str, values: Mapping[str, Node], called: str = "") -> Scenario:
        """The file's `variant`, then `values`. It is named for both, or the values are `called`."""
        parts = [called] if called else [f"{key}={label(value)}" for key, value in values.items()]
        name = ",".join(part for part in (variant, *parts) if part)
        changes = [Change(self.dotted(key), value) for key, value in values.items()]
        own = self._draft.variants
        draft = replace(self._draft, variants={**own, name: [*own.get(variant, ()), *changes]})
        scenario = draft.build(name)
        # A notice that names each point would be repeated for each.
        renamed = f"Variant {variant} " if variant else f"{self._option} "
        notices = tuple(text.replace(f"Variant {name} ", renamed) for text in scenario.notices)
        return scenario.model_copy(update={"notices": notices})


def _holds(outer: str, inner: str) -> bool:
    return f"{inner}.".startswith(f"{outer}.")
