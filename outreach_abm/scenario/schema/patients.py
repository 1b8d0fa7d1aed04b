"""The `population` and `patients` sections."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.expressions import Expression, parse_expression
from outreach_abm.scenario.nodes import Node, Section, quote
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.base import (
    DERIVED,
    Settings,
    given_keys,
    only_one,
    reads,
)
from outreach_abm.scenario.schema.drawn import FAMILIES, drawn_value
from outreach_abm.scenario.schema.surveys import Survey, read_surveys

MAX_PATIENTS = 10_000_000


def _trait(node: Node, context: Context) -> Distribution | Expression:
    return (drawn_value if isinstance(node, Section) else values.expression)(node, context)


def _column(node: Node, context: Context) -> Expression:
    """An expression, or the plain name of a column, which may hold spaces."""
    written = values.text(node, context)
    words = written.split()
    if len(words) > 1 and all(word.isalnum() for word in words) and "if" not in words:
        return parse_expression(f"col({written!r})", node.place, {})
    return values.expression(node, context)


class Population(Settings):
    """`size` is None only with a `file` that is taken as it stands."""

    size: Annotated[int | None, reads(values.whole(0, MAX_PATIENTS))] = None
    file: Annotated[Path | None, reads(lambda node, context: context.path(node))] = None
    where: f.OptionalFormula = None
    id: Annotated[str | None, reads(values.text)] = None
    joins: Annotated[Expression | None, reads(_column)] = None
    date_order: Annotated[
        Literal["day_first", "month_first"] | None,
        reads(values.one_of("day_first", "month_first")),
    ] = None
    traits: Annotated[dict[str, Distribution | Expression], reads(values.named(_trait))] = Field({})
    enroll_per_day: Annotated[float | None, reads(values.positive)] = None
    follow_up_ms: f.OptionalDuration = Field(None, alias="follow_up")
    cost: f.Amount = 0.0

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        for key in ("where", "id", "joins"):
            if key in given and "file" not in given:
                raise InputError(
                    f'"{key}" is about a roster; add "file", or remove it', given[key].place
                )
        if "joins" in given:
            only_one(given, ("joins", "enroll_per_day"), place)
        if set(given) == {"date_order"}:  # For the rota of a line with only callers.
            given["size"] = 0
        if "size" in given or "file" in given:
            return
        only_one(given, ("size", "file", "enroll_per_day"), place)
        enrolled = values.positive(given["enroll_per_day"], context) * context.days
        if enrolled > MAX_PATIENTS:
            raise InputError(
                f"this enrolls {enrolled:.3g} patients; the limit is {MAX_PATIENTS:,}",
                given["enroll_per_day"].place,
            )
        given["size"] = math.ceil(round(enrolled, 6))


class Drift(Settings):
    memory_ms: f.PositiveDuration = Field(alias="memory")


def _hidden(node: Node, context: Context) -> Distribution | Drift:
    if isinstance(node, Section) and list(given_keys(node, (*FAMILIES, "drift"))) == ["drift"]:
        return Drift.read(node.entries["drift"], context)
    return drawn_value(node, context)


class State(Settings):
    start: f.Formula
    update: f.OptionalFormula = None
    observed: f.Flag = False


class Profile(Settings):
    """The shares of all profiles add up to 1."""

    share: f.Amount
    has: Annotated[tuple[str, ...], reads(values.listed(values.text))] = ()


class Barriers(Settings):
    """Either `profiles`, or `has` and `reports`. Every mapping has an entry for each of `names`."""

    names: Annotated[tuple[str, ...], DERIVED]
    level: f.Formulas
    effect: Annotated[Literal["multiply", "add"], reads(values.one_of("multiply", "add"))] = (
        "multiply"
    )
    profiles: Annotated[tuple[Profile, ...], reads(values.some(Profile.read))] = ()
    redraw_report: f.Chance = f.ZERO
    change_per_day: f.Chance = f.ZERO
    has: f.Formulas = Field({})
    reports: f.Formulas = Field({})

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        form = only_one(given, ("profiles", "has"), place)
        for key in ("reports",) if form == "profiles" else ("redraw_report", "change_per_day"):
            if key in given:
                raise InputError(f'"{key}" does not go with "{form}"; remove it', given[key].place)
        where = given[form].place
        if form == "profiles":
            profiles = values.some(Profile.read)(given["profiles"], context)
            shares = values.shares([profile.share for profile in profiles], where)
            given["profiles"] = tuple(
                profile.model_copy(update={"share": share})
                for profile, share in zip(profiles, shares, strict=True)
            )
            names = tuple(dict.fromkeys(name for profile in profiles for name in profile.has))
        else:
            names = tuple(values.named(values.expression)(given["has"], context))
            reports = given.get("reports", given["has"])
            given["reports"] = _by_barrier(reports, names, values.expression, context)
        if "any" in names:
            raise InputError('"any" stands for every barrier; choose another name', where)
        given["names"] = names
        if isinstance(given["level"], Section):
            given["level"] = _by_barrier(given["level"], names, values.chance, context)
        else:
            given["level"] = dict.fromkeys(names, values.chance(given["level"], context))


def _by_barrier(
    node: Node, names: tuple[str, ...], read: values.Read[Expression], context: Context
) -> dict[str, Expression]:
    found = values.named(read)(node, context)
    for name, expression in found.items():
        values.known(name, names, "barrier", expression.place)
    for name in names:
        if name not in found:
            raise InputError(f"barrier {quote(name)} is missing; add it", node.place)
    return {name: found[name] for name in names}


class Fatigue(Settings):
    half_life_ms: f.PositiveDuration = Field(alias="half_life")
    opt_out: f.Chance = f.ZERO


class Lapse(Settings):
    rate_per_day: f.Rate
    lasts_ms: f.DrawnDuration = Field(alias="lasts")


class Response(Settings):
    rate_per_day: f.Rate = f.ZERO
    ends_outreach: f.Flag = False


class Dropout(Settings):
    rate_per_day: f.Rate


class Patients(Settings):
    hidden: Annotated[dict[str, Distribution | Drift], reads(values.named(_hidden))] = Field({})
    state: Annotated[dict[str, State], reads(values.named(State.read))] = Field({})
    barriers: Annotated[Barriers | None, reads(Barriers.read)] = None
    fatigue: Annotated[Fatigue | None, reads(Fatigue.read)] = None
    lapse: Annotated[Lapse | None, reads(Lapse.read)] = None
    response: Annotated[Response | None, reads(Response.read)] = None
    dropout: Annotated[Dropout | None, reads(Dropout.read)] = None
    surveys: Annotated[dict[str, Survey], reads(read_surveys)] = Field({})
