"""Check that the sections of a scenario fit together."""

from collections.abc import Iterator

import numpy as np

from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.scenario.loops import check_loops
from outreach_abm.scenario.names import expressions_in
from outreach_abm.scenario.nodes import quote
from outreach_abm.scenario.schema import (
    NO_ACTION,
    Action,
    BarrierFilter,
    CallChannel,
    MessageChannel,
    NoOutreach,
    Scenario,
    Tailored,
)
from outreach_abm.scenario.schema.fields import ZERO
from outreach_abm.scenario.values import known

_MOST_FILTERED = 8  # Each barrier doubles the states that a filter weighs.


def check_sections(scenario: Scenario) -> None:
    for action in scenario.actions.values():
        _check_effects(action, scenario)
        _check_follow_ups(action, scenario)
    _check_signals(scenario)
    _check_talk_times(scenario)
    check_loops(scenario)
    for controllers in scenario.policies.values():
        for controller in controllers:
            if isinstance(controller, Tailored | BarrierFilter):
                _check_aims(controller, scenario)
            if isinstance(controller, BarrierFilter):
                _check_barrier_count(controller, scenario)


def _check_effects(action: Action, scenario: Scenario) -> None:
    patients = scenario.patients
    for effect, section, name in (
        (action.tires, patients.fatigue, "fatigue"),
        (action.restores, patients.lapse, "lapse"),
        (action.protects.by if action.protects else ZERO, patients.lapse, "lapse"),
    ):
        if section is None and effect.constant != 0:
            raise InputError(f"there is no {name}; add patients.{name}, or remove it", effect.place)
    eased: set[str] = set()
    for ease in action.eases:
        if patients.barriers is None:
            raise InputError("there is no barrier to ease; add patients.barriers", ease.place)
        place = ease.place_of("barrier")
        known(ease.barrier, (*patients.barriers.names, "any"), "barrier", place)
        if ease.barrier in eased:
            raise InputError(f"this action eases {quote(ease.barrier)} twice; keep one", place)
        eased.add(ease.barrier)


def _check_signals(scenario: Scenario) -> None:
    patients = scenario.patients
    for survey in patients.surveys.values():
        if patients.fatigue is None and survey.tires.constant != 0:
            problem = "there is no fatigue; add patients.fatigue, or remove it"
            raise InputError(problem, survey.tires.place)
    for model in scenario.models.values():
        if not (patients.surveys if model.fitted else patients.lapse):
            needed = "surveys" if model.fitted else "lapse"
            raise InputError(
                f"this forecast has nothing to go on; add patients.{needed}", model.place
            )


def _check_follow_ups(action: Action, scenario: Scenario) -> None:
    for then in action.then:
        for name, value in then.sets.items():
            known(name, scenario.patients.state, "state variable", value.place)
        if then.calls_in is not None:
            channel = scenario.actions[then.calls_in].channel
            if isinstance(scenario.channels[channel], MessageChannel):
                raise InputError(
                    f"nobody can ring {quote(channel)}, a message channel; "
                    'name an action on a call channel, or use "action"',
                    then.place_of("calls_in"),
                )


def _check_talk_times(scenario: Scenario) -> None:
    for name, channel in scenario.channels.items():
        actions = [action for action in scenario.actions.values() if action.channel == name]
        own = [action for action in actions if action.talk_time_ms is not None]
        if isinstance(channel, MessageChannel):
            if own:
                problem = f"{quote(name)} is a message channel, where nobody talks; remove it"
                raise InputError(problem, own[0].place_of("talk_time"))
        elif "talk_time_ms" not in channel.model_fields_set:
            callers = channel.inbound is not None and any(map(any, channel.inbound.per_hour))
            if callers or len(own) < len(actions):
                raise InputError('"talk_time" is missing; add it, such as "8 min"', channel.place)


def _check_aims(controller: Tailored | BarrierFilter, scenario: Scenario) -> None:
    for name in controller.actions:
        if name != NO_ACTION and not scenario.actions[name].eases:
            raise InputError(
                f"{quote(name)} eases no barrier, so it would never be chosen; "
                'give it "eases", or use "kind: random"',
                controller.place_of("actions"),
            )


def _check_barrier_count(controller: BarrierFilter, scenario: Scenario) -> None:
    aims = {ease.barrier for name in controller.messages for ease in scenario.actions[name].eases}
    if (count := len(aims - {"any"})) > _MOST_FILTERED:
        raise InputError(
            f"these actions are aimed at {count} barriers, and barrier_filter follows at most "
            f"{_MOST_FILTERED}; list fewer",
            controller.place_of("actions"),
        )


def notices_for(scenario: Scenario) -> Iterator[str]:
    """Settings that are valid, but do not do what they seem to."""
    if scenario.population is None and scenario.actions:
        yield "There is no population, so no action is ever ordered."
    for entry in scenario.scheduled:
        if entry.at_ms >= scenario.days * DAY_MS:
            yield f"{entry.place}: these orders fall after the run ends."
    for channel in scenario.channels.values():
        unused = channel.shifts if isinstance(channel, CallChannel) and not channel.needs else ()
        if any(shift.skills for shift in unused):
            yield f'{channel.place}: without "needs", skills have no effect.'
    if scenario.roster:
        parts = {key: part for key, part in vars(scenario).items() if key != "population"}
        for expression in expressions_in(parts):
            yield from scenario.roster.unmatched_texts(expression)
    yield from _short_lapses(scenario)
    yield from _idle_keys(scenario)


def _short_lapses(scenario: Scenario) -> Iterator[str]:
    """A lapse runs to the end of a step, which matters if that adds a tenth to its length."""
    if (lapse := scenario.patients.lapse) is None:
        return
    lengths_ms, step_ms = lapse.lasts_ms.quantile((np.arange(1000) + 0.5) / 1000), scenario.step_ms
    meant_h = lengths_ms.mean() / HOUR_MS
    lived_h = np.maximum(np.ceil(lengths_ms / step_ms), 1).mean() * step_ms / HOUR_MS
    if lived_h > 1.1 * meant_h:
        yield (
            f"{lapse.place_of('lasts')}: lapses are too short for the step. They run to a step's "
            f'end, and so last {lived_h:.3g} h in place of {meant_h:.3g} h; set a shorter "step".'
        )


def _idle_keys(scenario: Scenario) -> Iterator[str]:
    actions = scenario.actions
    rung = {then.calls_in for action in actions.values() for then in action.then if then.calls_in}
    for name, action in actions.items():
        can_expire = name in rung or scenario.channels[action.channel].expires is not None
        for then in action.then:
            if then.upon == "expired" and not can_expire:
                yield f'{then.place}: this never follows; give the channel "expires".'
            if then.upon == "responded" and "respond" not in action.key_places:
                yield f'{then.place}: this never follows; give the action "respond".'
    lines = {actions[name].channel for name in rung}
    for name, channel in scenario.channels.items():
        inbound = channel.inbound if isinstance(channel, CallChannel) else None
        if inbound and "per_hour" not in inbound.key_places and name not in lines:
            yield f'{inbound.place}: nobody rings this line; add "per_hour", or a "calls_in".'
    for controllers in scenario.policies.values():
        for controller in controllers:
            keys = [key for key in controller.key_places if key not in ("kind", "name")]
            if keys and isinstance(controller, NoOutreach):
                yield f'{controller.place}: "none" orders nothing, whatever its {", ".join(keys)}.'
