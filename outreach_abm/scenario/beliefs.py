"""The model of patients that an `index` controller believes, where it is not the true one."""

import re
from collections.abc import Callable

from outreach_abm.core.errors import InputError
from outreach_abm.scenario.changes import Change
from outreach_abm.scenario.schema import Controller, Index, Scenario

_BELIEVABLE = re.compile(
    r"parameters\..+|patients\.(hidden|state|barriers|fatigue|lapse)\b.*"
    r"|actions\.[^.]+\.(eases|restores|protects|respond|tires|then|talk_time)\b.*"
    r"|channels\.[^.]+\.(answer|delivered|talk_time|wrap_time|no_answer_time)\b.*"
)


def with_beliefs(
    scenario: Scenario, build: Callable[[list[Change]], Scenario]
) -> dict[str, tuple[Controller, ...]]:
    """The policies, with each `believes` worked out. `build` applies changes to the scenario."""

    def informed(controller: Controller) -> Controller:
        if not isinstance(controller, Index) or not controller.believes:
            return controller
        changes = [Change(*pair) for pair in controller.believes]
        for change in changes:
            if not _BELIEVABLE.fullmatch(change.key):
                raise InputError(
                    "index holds no belief about this key; name a parameter, a part of patients, "
                    "an action's effects, or a channel's answer or talk times",
                    change.value.place,
                )
        believed = build(changes)
        if _outline(believed) != _outline(scenario):
            raise InputError(
                "beliefs may change values, but not which barriers or follow-ups exist",
                controller.place_of("believes"),
            )
        return controller.model_copy(update={"believed": believed.patient_model, "believes": ()})

    return {name: tuple(map(informed, each)) for name, each in scenario.policies.items()}


def _outline(scenario: Scenario) -> object:
    barriers = scenario.patients.barriers
    sequels = [[(t.action, t.calls_in) for t in a.then] for a in scenario.actions.values()]
    return set(barriers.names if barriers else ()), sequels
