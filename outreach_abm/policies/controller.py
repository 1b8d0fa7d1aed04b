"""The agent that wakes on a timetable, asks its policy, and places the orders."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count

import mesa
import numpy as np

from outreach_abm.channels.switchboard import Switchboard
from outreach_abm.core.arrays import Categories, Column, Flags, OneOrMany
from outreach_abm.core.clock import Moment, Phase, Process
from outreach_abm.core.errors import InputError, suggest
from outreach_abm.policies import bandits, fixed, rules, staged
from outreach_abm.policies.barrier_filter.policy import BarrierFilter
from outreach_abm.policies.base import NONE, Choices, Observer, Policy
from outreach_abm.policies.custom import Custom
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


class ControllerAgent(mesa.Agent):  # type: ignore[misc, type-arg, unused-ignore]
    def __init__(
        self,
        model: mesa.Model,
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
        self._action_labels = journal.labels_of([*board.scenario.actions, schema.NO_ACTION])[:-1]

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
            self._board.catch_up(now_ms)
            frame = self._board.cohort.enrollment.reachable(now_ms, wake)
            if spec.once:
                frame = frame.only(~frame.of(self._seen))
            frame = self._who.select(frame)
            if spec.once:
                self._seen[frame.rows] = True
            if len(frame.rows) or isinstance(spec, schema.Staged):
                self.policy.decide(frame, partial(self._order, wake, now_ms))

    def _order(self, wake: int, now_ms: int, choices: Choices) -> Flags:
        if self._board.journal.is_kept:
            self._log(choices, now_ms)
        done = np.ones(len(choices.rows), np.bool_)
        if len(some := (choices.actions != NONE).nonzero()[0]):
            rows, priority = choices.rows[some], _part(choices.priority, some)
            if self._priority:
                unset = np.isnan(priority)
                priority[unset] = self._priority.finite(Frame(rows[unset], wake, now_ms))
            source = _part(self._sources[choices.reason], some)
            done[some] = self._board.place(rows, choices.actions[some], priority, source, now_ms)
        return done

    def _log(self, choices: Choices, now_ms: int) -> None:
        journal = self._board.journal
        probability = np.broadcast_to(choices.probability, len(choices.rows))
        logged = (~np.isnan(probability)).nonzero()[0]
        journal.log(
            "decisions",
            len(logged),
            time_ms=now_ms,
            patient=choices.rows[logged],
            controller=journal.label(self.name),
            stage=choices.stage,
            action=self._action_labels[choices.actions[logged]],
            probability=probability[logged],
            recorded=_as_json(choices.recorded)[logged] if choices.recorded else None,
        )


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
    model: mesa.Model,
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
    return values[positions] if np.ndim(values) else np.full(len(positions), values)


def _as_json(columns: Mapping[str, Column]) -> OneOrMany:
    """A JSON object for each row. JSON has no NaN or infinity, so those are null."""
    values = [
        c.texts().tolist()
        if isinstance(c, Categories)
        else np.where(np.isfinite(c), c, None).tolist()  # type: ignore[call-overload]
        for c in columns.values()
    ]
    rows = [json.dumps(dict(zip(columns, row, strict=True))) for row in zip(*values, strict=True)]
    return np.array(rows, dtype=object)
