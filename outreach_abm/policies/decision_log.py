"""A controller's decisions, each written with its context and, once that is read, its reward."""

import json
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from outreach_abm.core.arrays import Categories, Column, Ints, OneOrMany
from outreach_abm.core.clock import Phase
from outreach_abm.core.records import LEAST_CHANCE
from outreach_abm.core.units import DAY_MS
from outreach_abm.policies.base import Choices, Observer
from outreach_abm.policies.rewards import Pending, Rewards
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame


class _Held(NamedTuple):
    due_ms: int
    pending: Pending
    columns: dict[str, OneOrMany]
    recorded: Mapping[str, Column]


class DecisionLog:
    """Made only for a run that keeps its log. Rows are written in the order of deciding."""

    def __init__(self, name: str, spec: schema.Controller, observer: Observer) -> None:
        self._name, self._spec = name, spec
        self._board, self._journal = observer.board, observer.board.journal
        self._actions = np.array([*observer.scenario.actions, schema.NO_ACTION], object)
        self._action_labels = self._journal.labels_of(self._actions)[:-1]
        self._record = {
            label: observer.bind(value, f"record/{label}") for label, value in spec.record.items()
        }
        self._rewards = Rewards(spec.reward, observer) if spec.reward else None
        self._held: deque[_Held] = deque()
        if self._rewards:
            self._board.later(observer.scenario.days * DAY_MS, Phase.PAUSE, self._close)

    def add(self, choices: Choices, wake: int, now_ms: int) -> None:
        """Call before the orders are placed, so that what is recorded comes before them."""
        probability = np.broadcast_to(choices.probability, len(choices.rows))
        if not self._record and not self._rewards:
            logged = (~np.isnan(probability)).nonzero()[0]
        else:
            logged = np.arange(len(choices.rows))
            if isinstance(self._spec, schema.Rules):
                probability = np.nan_to_num(probability, nan=1.0)
        if not len(logged):
            return
        frame = Frame(choices.rows[logged], wake, now_ms)
        recorded = {label: column[logged] for label, column in (choices.recorded or {}).items()}
        for label, value in self._record.items():
            # Indexing copies a column that the engine may go on to change.
            recorded.setdefault(label, value.column(frame)[np.arange(len(logged))])
        columns = {
            "time_ms": now_ms,
            "patient": frame.rows,
            "controller": self._journal.label(self._name),
            "stage": choices.stage,
            "action": self._action_labels[choices.actions[logged]],
            "probability": probability[logged],
            "possible": self._possible(choices, logged),
        }
        if self._rewards is None:
            self._write(columns, recorded, np.nan)
            return
        due_ms = now_ms + self._spec.after_ms
        self._held.append(_Held(due_ms, self._rewards.expect(frame.rows, wake), columns, recorded))
        self._board.later(due_ms, Phase.ARRIVALS, self._write_oldest)

    def _possible(self, choices: Choices, logged: Ints) -> OneOrMany:
        """For each row, the label of a JSON list of the actions that had a real chance."""
        if choices.chances is None:
            return -1
        numbers, table = choices.chances
        names, could = self._actions[numbers], table >= LEAST_CHANCE
        if (could == could[:, :1]).all():
            return self._journal.label(json.dumps(names[could[:, 0]].tolist()))
        packed = np.ascontiguousarray(np.packbits(could, axis=0).T)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        lists = (json.dumps(names[could[:, first]].tolist()) for first in firsts)
        return self._journal.labels_of(lists)[kinds[logged]]

    def _write_oldest(self, now_ms: int) -> None:
        assert self._rewards is not None
        held = self._held.popleft()
        reward = self._rewards.read(held.pending, now_ms) if held.due_ms == now_ms else np.nan
        self._write(held.columns, held.recorded, reward)

    def _close(self, now_ms: int) -> None:
        while self._held:
            self._write_oldest(now_ms)

    def _write(
        self, columns: Mapping[str, OneOrMany], recorded: Mapping[str, Column], reward: OneOrMany
    ) -> None:
        texts = _as_json(recorded) if recorded else None
        self._journal.log(
            "decisions", len(columns["patient"]), **columns, recorded=texts, reward=reward
        )


def _as_json(columns: Mapping[str, Column]) -> OneOrMany:
    """A JSON object for each row. JSON has no NaN or infinity, so those are null."""
    values = [
        np.array([json.dumps(label) for label in column.labels], object)[column.codes].tolist()
        if isinstance(column, Categories)
        else to_json(column.tolist(), inf_nan_mode="null").decode()[1:-1].split(",")
        for column in columns.values()
    ]
    template = ", ".join(json.dumps(name).replace("%", "%%") + ": %s" for name in columns)
    return np.array(list(map(f"{{{template}}}".__mod__, zip(*values, strict=True))), object)
