"""The agent that wakes on a timetable, asks its policy, and places the orders."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import mesa
import numpy as np

from outreach_abm.channels.switchboard import Switchboard
from outreach_abm.core.arrays import Flags, OneOrMany
from outreach_abm.core.clock import Moment, Phase, Process
from outreach_abm.core.errors import InputError, suggest
from outreach_abm.policies import bandits, fixed, rules, staged
from outreach_abm.policies.barrier_filter.policy import BarrierFilter
from outreach_abm.policies.base import NONE, Choices, Observer, Policy
from outreach_abm.policies.custom import Custom
from outreach_abm.policies.decision_log import DecisionLog
from outreach_abm.policies.index.policy import Index
from outreach_abm.policies.plugins import Plugin, classes_of
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

_POLICIES: Mapping[type, type[Policy]] = {
    schema.NoOutreach: fixed.NoOutreach,
    schema.Random: fixed.Random,
    schema.Tailored: fixed.Tailored,
    schema.Rules: rules.Rules,
    schema.Staged: staged.Staged,
    schema.LinUCB: bandits.LinUCB,
    schema.Thompson: bandits.Thompson,
    schema.EpsilonGreedy: bandits.EpsilonGreedy,
    schema.BarrierFilter: BarrierFilter,
    schema.Index: Index,
}


class ControllerAgent(mesa.Agent[Any]):
    def __init__(
        self,
        model: mesa.Model[Any, Any],
        board: Switchboard,
        spec: schema.Controller,
        ordinal: int,
        classes: Mapping[str, type],
    ) -> None:
        """`ordinal` counts the controllers of this kind in the policy, from 1."""
        super().__init__(model)
        self.name = spec.name or (spec.kind if ordinal == 1 else f"{spec.kind} {ordinal}")
        self._board, self._spec = board, spec
        # Not keyed by the policy's name, so that two policies share a controller's luck.
        observer = Observer(board, f"controller/{type(spec).__name__}/{ordinal}")
        self.policy = _make_policy(spec, observer, classes)
        self._who = observer.bind(spec.who, "who")
        self._priority = spec.priority and observer.bind(spec.priority, "priority")
        self._seen = np.zeros(board.cohort.size, np.bool_)
        journal = board.journal
        self._sources = journal.labels_of(f"{self.name} {r}".strip() for r in self.policy.reasons)
        self._log = DecisionLog(self.name, spec, observer) if journal.is_kept else None

    @property
    def actions(self) -> Sequence[str]:
        """All that it can order. A channel that none of these reaches is not staffed."""
        return () if self._spec.who.constant == 0 else self.policy.actions

    def start(self, position: int) -> None:
        if self.actions:
            self._board.env.process(self._keep_timetable(Phase.DECISIONS + position))

    def _keep_timetable(self, phase: int) -> Process:
        spec = self._spec
        now_ms = -1
        for wake in count():
            now_ms = spec.wake_after(now_ms)
            yield Moment(self._board.env, now_ms, phase)
            frame = self._board.cohort.enrollment.reachable(now_ms, wake)
            if spec.once:
                frame = frame.only(~frame.of(self._seen))
            frame = self._who.select(frame)
            if spec.once:
                self._seen[frame.rows] = True
            if len(frame.rows) or isinstance(spec, schema.Staged):
                self.policy.decide(frame, partial(self._order, wake, now_ms))

    def _order(self, wake: int, now_ms: int, choices: Choices) -> Flags:
        if self._log:
            self._log.add(choices, wake, now_ms)
        is_action = choices.actions != NONE
        some = slice(None) if is_action.all() else is_action.nonzero()[0]
        rows = choices.rows[some]
        done: Flags = ~is_action
        priority = _part(choices.priority, some)
        if self._priority:
            priority = np.full(len(rows), priority, np.float64)
            unset = np.isnan(priority)
            priority[unset] = self._priority.finite(Frame(rows[unset], wake, now_ms))
        source = self._sources[_part(choices.reason, some)]
        done[some] = self._board.place(rows, choices.actions[some], priority, source, now_ms)
        return done


def _make_policy(
    spec: schema.Controller, observer: Observer, classes: Mapping[str, type]
) -> Policy:
    if not isinstance(spec, schema.Custom):
        return _POLICIES[type(spec)](spec, observer)
    if (found := classes.get(spec.class_name)) is None:
        fix = suggest(spec.class_name, classes) if classes else "load its file with --plugin"
        raise InputError(f'there is no class "{spec.class_name}"; {fix}', spec.place_of("class"))
    return found(spec, observer) if issubclass(found, Policy) else Custom(spec, observer, found)


def make_controllers(
    model: mesa.Model[Any, Any],
    board: Switchboard,
    specs: Sequence[schema.Controller],
    plugins: Sequence[Plugin],
) -> list[ControllerAgent]:
    classes = classes_of(plugins if any(spec.kind == "custom" for spec in specs) else ())
    made: Counter[type] = Counter()
    controllers = []
    for spec in specs:
        made[type(spec)] += 1
        controllers.append(ControllerAgent(model, board, spec, made[type(spec)], classes))
    return controllers


def _part(values: OneOrMany, positions: OneOrMany) -> OneOrMany:
    return values[positions] if isinstance(values, np.ndarray) else values
