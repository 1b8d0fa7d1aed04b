"""The user's own variables."""

from collections.abc import Collection, Mapping

import numpy as np

from outreach_abm.core.arrays import Floats
from outreach_abm.patients.scope import Changes, Scope
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Compiled, Frame


class UserState:
    """Variables are started and updated in the file's order, so each sees those before it."""

    def __init__(
        self, scope: Scope, variables: Mapping[str, schema.State], set_by_actions: Collection[str]
    ) -> None:
        self._scope = scope
        self._variables = variables
        self.columns: dict[str, Floats] = {name: np.zeros(scope.size) for name in variables}
        self._updates: list[tuple[Floats, Compiled]] = []
        self._at_step_start: dict[str, Floats] = {}
        for name, column in self.columns.items():
            if name not in set_by_actions:
                scope.define_column(name, column, Changes.EACH_STEP)
            elif variables[name].observed:
                scope.define_column(name, column, Changes.ON_CONTACT)
            else:
                self._define_hidden(name, column)

    def _define_hidden(self, name: str, column: Floats) -> None:
        before = self._at_step_start[name] = column.copy()
        self._scope.define_hidden(name, lambda f: f.of(column), lambda f: f.of(before))

    def start(self) -> None:
        for name, variable in self._variables.items():
            start = self._scope.bind(variable.start, f"state/{name}/start")
            self.columns[name][:] = start.numbers(self._scope.everybody(0))
            if variable.update is not None:
                update = self._scope.bind(variable.update, f"state/{name}/update")
                self._updates.append((self.columns[name], update))

    def update(self, frame: Frame) -> None:
        for column, update in self._updates:
            column[frame.index] = update.numbers(frame)

    def begin_step(self) -> None:
        for name, before in self._at_step_start.items():
            before[:] = self.columns[name]
