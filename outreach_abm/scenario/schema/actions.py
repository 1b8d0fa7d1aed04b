"""The `actions` and `scheduled` sections."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import times, values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.base import Settings, only_one, reads
from outreach_abm.scenario.schema.channels import Retry

Upon = Literal["reached", "responded", "unanswered", "exhausted", "expired"]


class Ease(Settings):
    """`barrier` may be "any". Without a half-life, the ease holds for that day only."""

    barrier: Annotated[str, reads(values.text)]
    by: f.Chance
    half_life_ms: f.OptionalDuration = Field(None, alias="half_life")


class Protects(Settings):
    """Without a half-life, the protection holds for that day only."""

    by: f.Chance
    half_life_ms: f.OptionalDuration = Field(None, alias="half_life")


class Then(Settings):
    """Exactly one of `action`, `calls_in` and `sets` is given."""

    upon: Annotated[Upon, reads(values.one_of(*get_args(Upon)))]
    chance: f.Chance = f.ONE
    after_ms: f.DrawnDuration = Field(f.AT_ONCE, alias="after")
    action: Annotated[str | None, reads(values.action_name)] = None
    calls_in: Annotated[str | None, reads(values.action_name)] = None
    patience_ms: f.OptionalDrawnDuration = Field(None, alias="patience")
    sets: f.Formulas = Field({})

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        form = only_one(given, ("action", "calls_in", "sets"), place)
        if "patience" in given and form != "calls_in":
            raise InputError('only "calls_in" has a patience; remove it', given["patience"].place)


class Action(Settings):
    """`talk_time_ms` and `retry` are None where the channel's apply."""

    channel: Annotated[str, reads(values.channel_name)]
    eases: Annotated[tuple[Ease, ...], reads(values.listed(Ease.read))] = ()
    restores: f.Chance = f.ZERO
    protects: Annotated[Protects | None, reads(Protects.read)] = None
    respond: f.Chance = f.ZERO
    respond_after_ms: f.DrawnDuration = Field(f.AT_ONCE, alias="respond_after")
    tires: f.Chance = f.ZERO
    then: Annotated[tuple[Then, ...], reads(values.listed(Then.read))] = ()
    cost: f.Amount = 0.0
    weekdays: f.Weekdays = times.EVERY_DAY
    hours: f.Hours = (times.ALL_DAY,)
    cancel_when: f.OptionalFormula = None
    talk_time_ms: f.OptionalDrawnDuration = Field(None, alias="talk_time")
    retry: Annotated[Retry | None, reads(Retry.read)] = None
    priority: f.Formula = f.ZERO

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        if "respond_after" in given and "respond" not in given:
            raise InputError(
                'nobody responds to this action; add "respond"', given["respond_after"].place
            )


class Scheduled(Settings):
    """`at_ms` counts from the run's start. Without a `priority`, the action's applies."""

    action: Annotated[str, reads(values.action_name)]
    at_ms: Annotated[int, reads(times.moment)] = Field(0, alias="at")
    who: f.Formula = f.ONE
    priority: f.OptionalFormula = None
    waited_ms: f.Duration = Field(0, alias="waited")
