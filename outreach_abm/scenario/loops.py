"""Refuse follow-ups that would hold the clock, or multiply without end."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from outreach_abm.core.errors import InputError
from outreach_abm.core.units import SECOND_MS
from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.schema import Action, MessageChannel, Scenario, Then

# A loop of shorter links would make millions of contacts a day for each patient.
SHORTEST_LINK_MS = SECOND_MS


def check_loops(scenario: Scenario) -> None:
    _check_pace(scenario)
    _check_growth(scenario)


def _usual_ms(duration: Distribution) -> float:
    """The mean without its far tail, which can hide that nearly every draw is 0."""
    if duration.constant is not None:
        return duration.constant
    return float(duration.quantile((np.arange(1000) + 0.5) / 1000).mean())


def _link_ms(action: Action, then: Then, rung: bool, scenario: Scenario) -> float:
    """The least usual time from the action's being ordered, or `rung` in, until `then` acts."""
    if then.chance.constant == 0:
        return np.inf
    channel, after_ms = scenario.channels[action.channel], _usual_ms(then.after_ms)
    if then.upon == "expired":
        if rung:
            return after_ms  # A closed line turns a caller away at once.
        if channel.expires is None or channel.expires.kind == "business_days":
            return np.inf
        return after_ms + channel.expires.amount
    answered = then.upon in ("reached", "responded")
    if rung and not answered:
        return np.inf
    if then.upon == "responded":
        if (response := scenario.patients.response) and response.ends_outreach:
            return np.inf
        after_ms += _usual_ms(action.respond_after_ms)
    retry = action.retry or channel.retry
    if then.upon == "exhausted":
        after_ms += (retry.attempts - 1) * retry.after_ms
    if isinstance(channel, MessageChannel):
        return after_ms + (SECOND_MS / channel.per_second if channel.per_second else 0)
    if answered:
        talk_ms = _usual_ms(action.talk_time_ms or channel.talk_time_ms)
        return after_ms + talk_ms + _usual_ms(channel.wrap_time_ms)
    return after_ms + _usual_ms(channel.no_answer_time_ms)


def _check_pace(scenario: Scenario) -> None:
    links: dict[tuple[str, bool], dict[tuple[str, bool], Then]] = {
        (name, rung): {
            (target, then.calls_in is not None): then
            for then in action.then
            if (target := then.action or then.calls_in)
            and _link_ms(action, then, rung, scenario) < SHORTEST_LINK_MS
        }
        for name, action in scenario.actions.items()
        for rung in (False, True)
    }
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        path = " -> ".join(name for name, _ in loop[:6]) + (" ..." if len(loop) > 6 else "")
        raise InputError(
            f"{path} is a loop that takes no time, or under 1 s a link; "
            'add a delay such as "after: 1 h"',
            links[loop[0]][loop[1]].place,
        ) from None


def _check_growth(scenario: Scenario) -> None:
    """Staff limit the calls that are answered, but nothing limits those that are abandoned."""
    redials = {
        name: thens
        for name, action in scenario.actions.items()
        if (thens := [then for then in action.then if then.upon == "expired" and then.calls_in])
    }
    if not redials:
        return
    position = {name: number for number, name in enumerate(redials)}
    next_calls = np.zeros((len(redials), len(redials)))
    for name, thens in redials.items():
        for then in thens:
            if then.calls_in in position:
                next_calls[position[name], position[then.calls_in]] += then.chance.constant or 0
    if (growth := np.abs(np.linalg.eigvals(next_calls)).max()) > 1.001:
        raise InputError(
            f"each abandoned call leads to {growth:.3g} more, so calls would multiply without "
            'end; lower a "chance", or remove a "calls_in"',
            list(redials.values())[next_calls.sum(axis=1).argmax()][-1].place,
        )
