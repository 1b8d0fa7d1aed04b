"""The Mesa agent for one patient, and the hooks by which users extend it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mesa
import numpy as np

from outreach_abm.core.arrays import Categories
from outreach_abm.core.errors import Place
from outreach_abm.core.units import MINUTE_MS
from outreach_abm.patients.cohort import Cohort
from outreach_abm.patients.scope import Changes
from outreach_abm.scenario.evaluation import Compiled, Frame
from outreach_abm.scenario.expressions import parse_expression
from outreach_abm.scenario.vocabulary import VOCABULARY

_TRUTHS = ("lapsed", "responded")


@dataclass(frozen=True)
class Contact:
    """A contact that has just reached a patient."""

    action: str
    channel: str
    time_min: float


class PatientAgent(mesa.Agent[Any]):
    """One patient. Traits, hidden values, state and built-in names read as attributes.

    `state` variables, `fatigue`, `lapsed` and `opted_out` can also be assigned.
    """

    def __init__(self, model: Any, patient: int) -> None:
        self.__dict__.update(patient=patient, _agents=model.patient_agents)
        super().__init__(model)

    def step(self) -> None:
        """Override to run after each step of the built-in dynamics, while in follow-up."""

    def on_contact(self, contact: Contact) -> None:
        """Override to run after the built-in effects of each contact that reaches the patient."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._agents.read(name, self.patient)

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._agents.write(name, self.patient, value):
            super().__setattr__(name, value)


class PatientAgents:
    """Makes the agents on first use, and lets them read and write their rows."""

    def __init__(
        self, model: mesa.Model[Any, Any], cohort: Cohort, agent_class: type[PatientAgent]
    ) -> None:
        self._model = model
        self._cohort = cohort
        self._class = agent_class
        self._readers: dict[str, Compiled] = {}
        self.now_ms = 0
        self.steps = agent_class.step is not PatientAgent.step
        self.hears_contacts = agent_class.on_contact is not PatientAgent.on_contact
        if self.steps or self.hears_contacts:
            changes = Changes.WITH_OTHERS if self.hears_contacts else Changes.EACH_STEP
            cohort.scope.least_change = changes
        # Histories exist only from when they are first named.
        self._reader("missed_days")

    @cached_property
    def all(self) -> list[PatientAgent]:
        return [self._class(self._model, row) for row in range(self._cohort.size)]

    def step(self, frame: Frame, now_ms: int) -> None:
        self.now_ms = now_ms
        if self.steps:
            for row in frame.rows.tolist():
                self.all[row].step()

    def contact_hook(self, action: str, channel: str) -> Callable[[int, int], None]:
        def hook(row: int, now_ms: int) -> None:
            self.now_ms = now_ms
            self.all[row].on_contact(Contact(action, channel, now_ms / MINUTE_MS))

        return hook

    def _reader(self, name: str) -> Compiled:
        if name not in self._readers:
            self._readers[name] = self._cohort.scope.bind(parse_expression(name, Place(), {}), name)
        return self._readers[name]

    def _is_column(self, name: str) -> bool:
        called = name in VOCABULARY and VOCABULARY[name].args is not None
        return self._cohort.scope.defines(name) and not called

    def read(self, name: str, row: int) -> Any:
        if name == "opted_out":
            return bool(self._cohort.responses.opted_out[row])
        if not self._is_column(name):
            raise AttributeError(f'a patient in this scenario has no "{name}"')
        value = self._reader(name).column(Frame(np.array([row]), 0, int(self.now_ms)))
        if isinstance(value, Categories):
            return value.labels[value.codes[0]]
        return bool(value[0]) if name in _TRUTHS else float(value[0])

    def write(self, name: str, row: int, value: Any) -> bool:
        """False if the name is no column, and so is the agent's own."""
        if name in ("model", "pos", "unique_id"):
            return False
        cohort, now_ms = self._cohort, int(self.now_ms)
        if name in cohort.state.columns:
            cohort.state.columns[name][row] = value
        elif name == "fatigue" and cohort.fatigue and 0 <= value <= 1:
            cohort.fatigue.set(row, now_ms, value)
        elif name == "lapsed" and cohort.lapses:
            if not value:
                cohort.lapses.restore(row, now_ms, None)
            elif not cohort.lapses.lapsed[row]:
                cohort.lapses.begin(np.array([row]), now_ms)
        elif name == "opted_out" and value:
            cohort.responses.opt_out(row, now_ms)
        elif name == "opted_out" or self._is_column(name):
            raise AttributeError(f'"{name}" cannot be set to {value!r}; use a `state` variable')
        else:
            return False
        return True
