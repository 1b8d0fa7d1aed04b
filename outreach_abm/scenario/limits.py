"""Refuse sizes that are each allowed, but that together no machine could run."""

from collections.abc import Iterator

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario.names import expressions_in
from outreach_abm.scenario.schema import CallChannel, Scenario, Shift
from outreach_abm.scenario.schema.scenario import MAX_DAYS

MAX_ACTIONS = 1_000
MAX_CELLS = 10**9  # Up to 8 bytes each.
MAX_EVENTS = 10**11
MAX_CALLERS = 10**8
MAX_CHANNEL_STAFF = 10**6
MAX_SHIFTS_WORKED = 10**8


def check_limits(scenario: Scenario) -> None:
    for count, action in enumerate(scenario.actions.values(), 1):
        _require(count, MAX_ACTIONS, "actions", "use fewer", action.place)
    waited_days = 0
    for order in scenario.scheduled:
        waited_days = max(waited_days, order.waited_ms // DAY_MS)
        _require(waited_days, MAX_DAYS, "days of waiting", "shorten it", order.place_of("waited"))
    if (population := scenario.population) is not None:
        patients = scenario.most_patients
        _require(
            patients * sum(_cells_each(scenario)),
            MAX_CELLS,
            "values in memory (patients times actions, limits' attempts and days looked back on)",
            "use fewer patients, or fewer of those",
            population.place,
        )
        _require(
            patients * scenario.days * _events_a_day(scenario),
            MAX_EVENTS,
            "events in a run (patients times steps, controllers' wakes and survey prompts)",
            'use fewer patients or days, or a longer "step" or "every"',
            population.place,
        )
    for channel in scenario.channels.values():
        if isinstance(channel, CallChannel):
            _check_channel(channel, scenario.days, scenario.days + waited_days)


def _require(count: float, most: int, what: str, fix: str, place: Place) -> None:
    if count > most:
        raise InputError(f"this makes {count:,.0f} {what}; the limit is {most:,}, so {fix}", place)


def _cells_each(scenario: Scenario) -> Iterator[int]:
    yield len(scenario.actions)
    yield from (limit.attempts for limit in scenario.limits)
    # All windows on one history share the longest.
    windows: dict[tuple[str | int, ...], int] = {}
    parts = scenario.patients, scenario.channels, scenario.actions, scenario.scheduled
    for expression in expressions_in((*parts, scenario.policies, scenario.outcomes)):
        for name, args in expression.references:
            if args and isinstance(days := args[-1], int):
                history = (name, *args[:-1])
                windows[history] = max(windows.get(history, 0), min(days, scenario.days))
    yield from windows.values()


def _events_a_day(scenario: Scenario) -> float:
    wakes = max(
        sum(len(controller.at_ms) * DAY_MS / controller.every_ms for controller in controllers)
        for controllers in scenario.policies.values()
    )
    prompts = sum(len(survey.at_ms) for survey in scenario.patients.surveys.values())
    return DAY_MS / scenario.step_ms + wakes + prompts


def _check_channel(channel: CallChannel, days: int, rota_days: int) -> None:
    staff = sum(shift.staff for shift in channel.shifts)
    _require(staff, MAX_CHANNEL_STAFF, "staff in all shifts", "use fewer", channel.place)
    worked = sum(shift.staff * _days_worked(shift, rota_days) for shift in channel.shifts)
    _require(worked, MAX_SHIFTS_WORKED, "shifts worked", "use fewer staff or days", channel.place)
    if (inbound := channel.inbound) is not None:
        callers = sum(map(sum, inbound.per_hour)) * days / 7
        _require(callers, MAX_CALLERS, "callers in a run", "use fewer days", inbound.place)


def _days_worked(shift: Shift, days: int) -> float:
    if shift.from_ and shift.until:
        days = min(days, (shift.until - shift.from_).days + 1)
    return days * len(shift.weekdays) / 7
