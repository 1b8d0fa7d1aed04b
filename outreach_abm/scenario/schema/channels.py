"""The `channels` and `limits` sections."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import times, values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Node, Section
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.base import Settings, given_keys, kind_of, only_one, reads
from outreach_abm.scenario.schema.inbound import Inbound
from outreach_abm.scenario.schema.shifts import MAX_STAFF, Shift, read_rota, read_shifts


@dataclass(frozen=True)
class Target:
    """Time allowed for an order. `amount` is in ms, except for business days."""

    kind: Literal["clock", "open", "business_days"]
    amount: int


def _target(node: Node, context: Context) -> Target:
    if not isinstance(node, Section):
        return Target("clock", values.duration(node, context))
    keys = ("open", "business_days")
    given = given_keys(node, keys)
    if only_one(given, keys, node.place) == "open":
        return Target("open", values.duration(given["open"], context))
    return Target("business_days", values.whole(1, 10_000)(given["business_days"], context))


def _expiry(node: Node, context: Context) -> Target:
    target = _target(node, context)
    if target.amount == 0:
        raise InputError("every order would expire at once; use a time above 0", node.place)
    return target


def _dates(node: Node, context: Context) -> frozenset[date]:
    return frozenset(values.listed(times.calendar_date)(node, context))


class Retry(Settings):
    attempts: Annotated[int, reads(values.whole(1, 1000))]
    after_ms: f.Duration = Field(0, alias="after")


class Cost(Settings):
    per_attempt: f.Amount = 0.0
    per_busy_minute: f.Amount = 0.0
    per_staff_hour: f.Amount = 0.0


class _Channel(Settings):
    eligible: f.Formula = f.ONE
    retry: Annotated[Retry, reads(Retry.read)] = Retry(attempts=1)
    expires: Annotated[Target | None, reads(_expiry)] = None
    service_target: Annotated[Target | None, reads(_target)] = None
    closed: Annotated[frozenset[date], reads(_dates)] = frozenset()
    cost: Annotated[Cost, reads(Cost.read)] = Cost()


_CALL_KEYS = (
    "staff shifts rota answer talk_time wrap_time no_answer_time absent needs caseload inbound"
)
_ONLY_CALLS = 'is for call channels; remove it, or set "kind: call"'


class MessageChannel(_Channel):
    """`per_second` is None if unlimited. Its only cost is `per_attempt`."""

    refused: ClassVar[Mapping[str, str]] = dict.fromkeys(_CALL_KEYS.split(), _ONLY_CALLS)

    kind: Annotated[Literal["message"], reads(values.one_of("message"))] = "message"
    per_second: Annotated[float | None, reads(values.positive)] = None
    hours: f.Hours = (times.ALL_DAY,)
    delivered: f.Chance = f.ONE

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        if "cost" in given:
            refused = dict.fromkeys(("per_busy_minute", "per_staff_hour"), _ONLY_CALLS)
            given_keys(given["cost"], ["per_attempt"], refused=refused)


class CallChannel(_Channel):
    """`shifts` holds whichever of `staff`, `shifts` and `rota` was given.

    `talk_time` may be left out only if nothing uses it, and is then 0.
    """

    other_keys: ClassVar[tuple[str, ...]] = ("staff", "rota")
    refused: ClassVar[Mapping[str, str]] = {
        "per_second": 'is for message channels; calls are limited by "staff"',
        "delivered": 'is for message channels; for calls, use "answer"',
        "hours": 'is for message channels; for calls, give hours under "shifts"',
    }

    kind: Annotated[Literal["call"], reads(values.one_of("call"))] = "call"
    shifts: Annotated[tuple[Shift, ...], reads(read_shifts)] = ()
    absent: f.Chance = f.ZERO
    needs: f.OptionalFormula = None
    caseload: Annotated[int | None, reads(values.whole(1, 10_000_000))] = None
    answer: f.Chance = f.ONE
    talk_time_ms: f.DrawnDuration = Field(f.AT_ONCE, alias="talk_time")
    wrap_time_ms: f.DrawnDuration = Field(f.AT_ONCE, alias="wrap_time")
    no_answer_time_ms: f.DrawnDuration = Field(f.AT_ONCE, alias="no_answer_time")
    inbound: Annotated[Inbound | None, reads(Inbound.read)] = None

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        form = only_one(given, ("staff", "shifts", "rota"), place)
        if form == "rota":
            given["shifts"] = read_rota(given.pop("rota"), context)
        elif form == "staff":
            node = given.pop("staff")
            staff = values.whole(0, MAX_STAFF)(node, context)
            given["shifts"] = (Shift(staff=staff, place=node.place),)


Channel = MessageChannel | CallChannel


def read_channel(node: Node, context: Context) -> Channel:
    message = kind_of(node, ("message", "call")) == "message"
    return (MessageChannel if message else CallChannel).read(node, context)


class Limit(Settings):
    """`channels` lists every channel, unless the file names some."""

    attempts: Annotated[int, reads(values.whole(1, 1000))]
    per_ms: f.PositiveDuration = Field(alias="per")
    channels: Annotated[tuple[str, ...], reads(values.some(values.channel_name))] = ()

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        named = context.channels
        if "channels" in given:
            named = values.some(values.channel_name)(given["channels"], context)
        given["channels"] = tuple(dict.fromkeys(named))
