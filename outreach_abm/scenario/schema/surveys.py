"""The `surveys` of patients, and the top-level `models`."""

from hashlib import sha256
from typing import Annotated, Any, ClassVar

from pydantic import Field

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario import times, values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.fitted import FittedModel, read_model
from outreach_abm.scenario.nodes import Items, Node, Section, wrong
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.base import DERIVED, Settings, only_one, reads

MAX_AHEAD_DAYS = 366


def _times(node: Node, context: Context) -> tuple[int, ...]:
    return tuple(sorted(set(values.some(times.time_of_day)(node, context))))


class Item(Settings):
    """Without `at_ms`, it is asked at every prompt."""

    value: f.Formula
    at_ms: Annotated[tuple[int, ...] | None, reads(_times)] = Field(None, alias="at")


def _item(node: Node, context: Context) -> Item:
    whole = node if isinstance(node, Section) else Section({"value": node}, node.place)
    return Item.read(whole, context)


class Survey(Settings):
    at_ms: Annotated[tuple[int, ...], reads(_times)] = Field(alias="at")
    completed: f.Chance = f.ONE
    skips_day: f.Chance = f.ZERO
    tires: f.Chance = f.ZERO
    passive: f.Flag = False
    items: Annotated[dict[str, Item], reads(values.named(_item))] = Field({})

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        prompts = set(_times(given["at"], context))
        if "items" in given:
            given["items"] = values.named(_item)(given["items"], context)
        for item in given.get("items", {}).values():
            if not prompts.issuperset(item.at_ms or ()):
                raise InputError("the survey has no prompt then; use one of its times", item.place)


def read_surveys(node: Node, context: Context) -> dict[str, Survey]:
    """Surveys by name, or a list, in which they are numbered."""
    if isinstance(node, Items):
        return {f"survey{n}": Survey.read(each, context) for n, each in enumerate(node.items, 1)}
    return values.named(Survey.read)(node, context)


class Forecast(Settings):
    """Has `fitted`, or else `auroc` with its window and lead."""

    other_keys: ClassVar[tuple[str, ...]] = ("file",)

    fitted: Annotated[FittedModel | None, DERIVED] = None
    auroc: f.OptionalFormula = None
    window_ms: f.PositiveDuration = Field(DAY_MS, alias="window")
    lead_ms: f.Duration = Field(0, alias="lead")

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        is_fitted = only_one(given, ("file", "auroc"), place) == "file"
        for key in ("window", "lead"):
            if key in given and is_fitted:
                raise InputError("a fitted model has its own; remove this", given[key].place)
            if key in given and values.duration(given[key], context) > MAX_AHEAD_DAYS * DAY_MS:
                raise wrong(given[key], f"at most {MAX_AHEAD_DAYS} days")
        if is_fitted:
            node = given.pop("file")
            given["fitted"], data = read_model(context.path(node))
            context.digests[values.text(node, context)] = sha256(data).hexdigest()
