"""The `policies` section. A new kind of controller is one class, added to `Controller`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS
from outreach_abm.scenario import times, values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.expressions import Expression, parse_expression
from outreach_abm.scenario.nodes import Node, Scalar, Section, entries_of, items_of, quote, wrong
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.actions import Action
from outreach_abm.scenario.schema.base import (
    DERIVED,
    Settings,
    given_keys,
    kind_of,
    only_one,
    reads,
)
from outreach_abm.scenario.schema.channels import Channel
from outreach_abm.scenario.schema.patients import Patients

NO_ACTION = "none"
MAX_BLOCK = 1_000


@dataclass(frozen=True)
class Options:
    """Distinct actions, perhaps "none", and their probabilities, which add up to 1.

    `randomized` is false for a plain `action`.
    """

    actions: tuple[str, ...]
    probabilities: tuple[float, ...]
    randomized: bool = True


def _action(node: Node, context: Context) -> str:
    name = values.text(node, context)
    return values.known(name, (*context.actions, NO_ACTION), "action", node.place)


def _actions(node: Node, context: Context) -> tuple[str, ...]:
    names = values.some(_action)(node, context)
    for position, item in enumerate(items_of(node)):
        if names[position] in names[:position]:
            raise InputError(f"{quote(names[position])} is listed twice; keep one", item.place)
    return names


def _options(node: Node, context: Context) -> Options:
    if isinstance(node, Section):
        entries = node.entries
        names = tuple(_action(Scalar(key, entries[key].place), context) for key in entries)
        weights = [values.amount(weight, context) for weight in entries.values()]
    else:
        names = _actions(node, context)
        weights = [1.0] * len(names)
    return Options(names, values.shares(weights, node.place))


def _action_as_options(given: dict[str, Any], context: Context) -> None:
    if "action" in given:
        given["options"] = Options((_action(given.pop("action"), context),), (1.0,), False)


class Rule(Settings):
    other_keys: ClassVar[tuple[str, ...]] = ("action", "options")

    when: f.Formula = f.ONE
    options: Annotated[Options, reads(_options)]
    priority: f.OptionalFormula = None

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        only_one(given, ("action", "options"), place)
        _action_as_options(given, context)


@dataclass(frozen=True)
class Wait:
    """Time until the next stage, from the order's closing or else from its assignment."""

    length_ms: int = 0
    from_order: bool = False


def _wait(node: Node, context: Context) -> Wait:
    if not isinstance(node, Section):
        return Wait(values.duration(node, context))
    given = given_keys(node, ["from_order"], ["from_order"])
    return Wait(values.duration(given["from_order"], context), from_order=True)


def _block(given: dict[str, Any], place: Place, context: Context) -> int:
    """The size given, or else twice the smallest that holds the options in proportion."""
    shares = _options(given["options"], context).probabilities
    fitting = (
        size
        for size in range(1, MAX_BLOCK + 1)
        if all(abs(share * size - round(share * size)) < 1e-6 for share in shares)
    )
    if (smallest := next(fitting, None)) is None:
        raise InputError("no block holds these weights; use small whole numbers", place)
    size = values.whole(1, MAX_BLOCK)(given["block"], context) if "block" in given else 2 * smallest
    if size % smallest:
        raise wrong(given["block"], f"a multiple of {smallest}, to hold the options in proportion")
    return size


class Stage(Settings):
    """Has `options` or `rules`. `who` defaults to everybody, and later to `not responded`."""

    other_keys: ClassVar[tuple[str, ...]] = ("action",)

    options: Annotated[Options | None, reads(_options)] = None
    rules: Annotated[tuple[Rule, ...], reads(values.some(Rule.read))] = ()
    who: f.Formula = f.ONE
    wait: Annotated[Wait, reads(_wait)] = Wait()
    stratify: Annotated[tuple[Expression, ...], reads(values.listed(values.expression))] = ()
    block: Annotated[int | None, reads(values.whole(1, MAX_BLOCK))] = None
    record: f.Labeled = Field({})

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        only_one(given, ("action", "options", "rules"), place)
        if (blocked := given.get("block", given.get("stratify"))) is not None:
            if "options" not in given:
                raise InputError(
                    'only "options" are randomized in blocks; remove it', blocked.place
                )
            given["block"] = _block(given, blocked.place, context)
        _action_as_options(given, context)


def _stages(node: Node, context: Context) -> tuple[Stage, ...]:
    stages = list(values.some(Stage.read)(node, context))
    for number, stage in enumerate(stages):
        if number and "who" not in stage.model_fields_set:
            place = replace(stage.place, key=f"{stage.place.key}.who")
            who = parse_expression("not responded", place, {})
            stages[number] = stage.model_copy(update={"who": who})
    return tuple(stages)


def _kind(node: Node, context: Context) -> str:
    return values.text(node, context).lower()


class _Controller(Settings):
    """Wakes at `t + k * every_ms` for each t in `at_ms`, which rise, and k = 0, 1, 2...

    `name` is None unless the file gives one. `priority` goes before the action's, and a rule's
    before both.
    """

    name: Annotated[str | None, reads(values.text)] = None
    at_ms: Annotated[tuple[int, ...], reads(values.some(times.time_of_day))] = Field(
        (9 * HOUR_MS,), alias="at"
    )
    every_ms: f.PositiveDuration = Field(DAY_MS, alias="every")
    who: f.Formula = f.ONE
    once: f.Flag = False
    oracle: f.Flag = False
    priority: f.OptionalFormula = None
    record: f.Labeled = Field({})
    reward: f.OptionalFormula = None
    after_ms: f.PositiveDuration = Field(DAY_MS, alias="after")

    def wake_after(self, now_ms: int) -> int:
        every_ms = self.every_ms
        return min(at + max(0, (now_ms - at) // every_ms + 1) * every_ms for at in self.at_ms)

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        if "after" in given and "reward" not in given:
            problem = 'this says when to read a reward; add "reward", or remove it'
            raise InputError(problem, given["after"].place)
        every_ms = DAY_MS
        if "every" in given:
            every_ms = values.duration(given["every"], context)
            if every_ms < MINUTE_MS:
                raise wrong(given["every"], "1 min or more")
            given.setdefault("at", (0,))
        if isinstance(node := given.get("at"), Node):
            given["at"] = tuple(sorted(set(values.some(times.time_of_day)(node, context))))
            if len(given["at"]) > 1 and every_ms % DAY_MS:
                raise InputError(
                    'several times need "every" in whole days; keep one time', node.place
                )


class NoOutreach(_Controller):
    kind: Annotated[Literal["none"], reads(_kind)]


class Random(_Controller):
    kind: Annotated[Literal["random"], reads(_kind)]
    actions: Annotated[Options, reads(_options)]


class Tailored(_Controller):
    kind: Annotated[Literal["tailored"], reads(_kind)]
    actions: Annotated[tuple[str, ...], reads(_actions)]


class Rules(_Controller):
    kind: Annotated[Literal["rules"], reads(_kind)]
    rules: Annotated[tuple[Rule, ...], reads(values.some(Rule.read))]


class Staged(_Controller):
    kind: Annotated[Literal["ladder", "smart"], reads(_kind)]
    stages: Annotated[tuple[Stage, ...], reads(_stages)]


def _share(node: Node, context: Context) -> float:
    if (share := values.amount(node, context)) > 1:
        raise wrong(node, "a share from 0 to 1")
    return share


class Bandit(_Controller):
    """`costs` are in the reward's units, and `budgets` in orders a day."""

    actions: Annotated[tuple[str, ...], reads(_actions)]
    features: Annotated[tuple[Expression, ...], reads(values.listed(values.expression))] = ()
    reward: f.Formula
    ridge: Annotated[float, reads(values.positive)] = 1.0
    per_patient: f.Flag = False
    half_life_ms: f.OptionalDuration = Field(None, alias="half_life")
    costs: Annotated[dict[str, float], reads(values.named(values.number))] = Field({})
    budgets: Annotated[dict[str, int], reads(values.named(values.whole(0, 10**9)))] = Field({})

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        super()._shape(given, place, context)
        actions = _actions(given["actions"], context)
        for key in (key for key in ("costs", "budgets") if key in given):
            entries = entries_of(given[key], "a number for each of some actions")
            for name, node in entries.items():
                values.known(name, actions, "action", node.place)
            if key == "budgets" and (NO_ACTION in entries or len(entries) == len(actions)):
                fix = 'list "none" among the actions, with no budget'
                raise InputError(
                    f"something must be left when budgets run out; {fix}", given[key].place
                )


class LinUCB(Bandit):
    kind: Annotated[Literal["linucb"], reads(_kind)]
    exploration: f.Amount = 1.0


class Thompson(Bandit):
    kind: Annotated[Literal["thompson"], reads(_kind)]
    exploration: Annotated[float, reads(values.positive)] = 0.5


class EpsilonGreedy(Bandit):
    kind: Annotated[Literal["epsilon_greedy"], reads(_kind)]
    epsilon: Annotated[float, reads(_share)] = 0.1


class BarrierFilter(_Controller):
    """It may rest a patient whether or not "none" is among `actions`."""

    kind: Annotated[Literal["barrier_filter"], reads(_kind)]
    actions: Annotated[tuple[str, ...], reads(_actions)]
    rest: f.Flag = True
    least_gain: f.Amount = 0.01

    @property
    def messages(self) -> tuple[str, ...]:
        return tuple(name for name in self.actions if name != NO_ACTION)

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        super()._shape(given, place, context)
        actions = _actions(given["actions"], context)
        if actions == (NO_ACTION,):
            raise InputError("add an action that eases a barrier", given["actions"].place)
        if "least_gain" in given and values.amount(given["least_gain"], context) >= 1:
            raise wrong(given["least_gain"], "a rise in the chance of a dose, such as 0.01")
        if "rest" in given and not values.flag(given["rest"], context):
            for used, word in (
                (NO_ACTION in actions, "none"),
                ("least_gain" in given, "least_gain"),
            ):
                if used:
                    problem = f'"{word}" is for resting, which is turned off; remove one'
                    raise InputError(problem, given["rest"].place)


@dataclass(frozen=True)
class PatientModel:
    """The parts of a scenario that say how patients behave and what contacts do to them."""

    patients: Patients
    actions: dict[str, Action]
    channels: dict[str, Channel]


class Floor(Settings):
    """Each group of `by` gets at least `share` of its proportional part of the staff time."""

    by: f.Formula
    share: Annotated[float, reads(_share)] = 1.0


def _believes(node: Node, context: Context) -> tuple[tuple[str, Node], ...]:
    return tuple(entries_of(node, "beliefs, as dotted.key: value").items())


class Index(_Controller):
    """The loader turns `believes` into `believed`, which is None if it believes the truth."""

    kind: Annotated[Literal["index"], reads(_kind)]
    actions: Annotated[tuple[str, ...], reads(_actions)]
    believes: Annotated[tuple[tuple[str, Any], ...], reads(_believes)] = ()
    believed: Annotated[PatientModel | None, DERIVED] = None
    worth: Annotated[float | None, reads(values.positive)] = None
    response_worth: Annotated[float | None, reads(values.amount)] = None
    floor: Annotated[Floor | None, reads(Floor.read)] = None
    longest_gap_ms: f.OptionalDuration = Field(None, alias="longest_gap")

    @classmethod
    def _shape(cls, given: dict[str, Any], place: Place, context: Context) -> None:
        super()._shape(given, place, context)
        if NO_ACTION in _actions(given["actions"], context):
            raise InputError(
                'index already leaves patients alone; remove "none"', given["actions"].place
            )


def _setting(node: Node, context: Context) -> Any:
    """A number, perhaps from parameters, where it reads as one; otherwise as it is written."""
    if isinstance(node, Section):
        return values.named(_setting)(node, context)
    if not isinstance(node, Scalar):
        return [_setting(item, context) for item in items_of(node)]
    if node.text.lower() in ("true", "false"):
        return values.flag(node, context)
    try:
        number = values.number(node, context)
    except InputError:
        return node.text
    return int(number) if number.is_integer() else number


class Custom(_Controller):
    """A user's class, which is found among the plugins when a run starts."""

    kind: Annotated[Literal["custom"], reads(_kind)]
    class_name: Annotated[str, reads(values.text)] = Field(alias="class")
    actions: Annotated[tuple[str, ...], reads(_actions)]
    observes: f.Labeled = Field({})
    settings: Annotated[dict[str, Any], reads(values.named(_setting))] = Field({})


Controller = (
    NoOutreach
    | Random
    | Tailored
    | Rules
    | Staged
    | LinUCB
    | Thompson
    | EpsilonGreedy
    | BarrierFilter
    | Index
    | Custom
)

KINDS: dict[str, type[Controller]] = {
    kind: model
    for model in get_args(Controller)
    for kind in get_args(model.model_fields["kind"].annotation)
}


def _controller(node: Node, context: Context) -> Controller:
    return KINDS[kind_of(node, KINDS)].read(node, context)


def read_policy(node: Node, context: Context) -> tuple[Controller, ...]:
    controllers = values.some(_controller)(node, context)
    names = [controller.name for controller in controllers]
    for position, name in enumerate(names):
        if name is not None and name in names[:position]:
            raise InputError(
                f"two controllers are named {quote(name)}; rename one", controllers[position].place
            )
    return controllers
