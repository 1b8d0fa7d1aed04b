"""Patients, channels and controllers on one SimPy clock."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import mesa
import numpy as np
import simpy
from mesa.agentset import AgentSet

from outreach_abm.channels.switchboard import Switchboard
from outreach_abm.core.arrays import Column, Ints
from outreach_abm.core.clock import Moment, Phase, Process
from outreach_abm.core.draws import Draws
from outreach_abm.core.errors import InputError, suggest
from outreach_abm.core.journal import CHUNK_ROWS, Journal
from outreach_abm.core.records import LogSink, RunResult
from outreach_abm.core.units import DAY_MS
from outreach_abm.metrics.groups import groupings
from outreach_abm.metrics.ledger import Ledger
from outreach_abm.metrics.patients import PatientAccount
from outreach_abm.patients.agent import PatientAgent, PatientAgents
from outreach_abm.patients.cohort import Cohort
from outreach_abm.patients.enrollment import Stop
from outreach_abm.patients.foresight import Foresight
from outreach_abm.patients.hazards import Hazard
from outreach_abm.patients.population import Population, draw_population
from outreach_abm.patients.signals.surveys import Surveys
from outreach_abm.policies.controller import make_controllers
from outreach_abm.policies.plugins import Plugin, as_plugins
from outreach_abm.scenario.schema import Scenario

# Freeing one large block teaches glibc to keep memory that is freed. It would otherwise hand back
# each step's temporary columns, and fetch them anew page by page.
np.empty(30 * 2**20, np.uint8)


class OutreachModel(mesa.Model[Any, Any]):
    """One replication of one policy, by default the first. `step()` is a day; `run()` is all."""

    def __init__(
        self,
        scenario: Scenario,
        policy: str | None = None,
        replication: int = 0,
        *,
        patient_class: type[PatientAgent] = PatientAgent,
        log: LogSink | None = None,
        population: Population | None = None,
        plugins: Sequence[str | Path | Plugin] = (),
    ) -> None:
        if replication < 0:
            raise InputError(f"the replication is {replication}; give a whole number from 0")
        # Mesa's own generators are for users' agents; the engine draws by key.
        super().__init__(rng=np.random.default_rng([scenario.seed, replication]))
        self.policy = next(iter(scenario.policies)) if policy is None else policy
        if self.policy not in scenario.policies:
            fix = suggest(self.policy, scenario.policies)
            raise InputError(f'there is no policy "{self.policy}"; {fix}')
        self.settings = scenario  # Mesa owns the name `scenario`.
        self.day = 0
        self.env = simpy.Environment()
        draws = Draws(scenario.seed, replication)
        self._journal = Journal(log)
        self.cohort = Cohort(
            scenario, population or draw_population(scenario, draws), draws, self._journal
        )
        if scenario.models:
            Foresight(scenario, self.cohort)
        self._ledger = Ledger(scenario, self.cohort.size, self._journal)
        self.board = Switchboard(scenario, self.env, self.cohort, self._journal, self._ledger)
        self.patient_agents = PatientAgents(self, self.cohort, patient_class)
        self._start(patient_class, as_plugins(plugins))

    def _start(self, patient_class: type[PatientAgent], plugins: Sequence[Plugin]) -> None:
        scenario, agents = self.settings, self.patient_agents
        self.controllers = make_controllers(
            self, self.board, scenario.policies[self.policy], plugins
        )
        self.board.staff(a for controller in self.controllers for a in controller.actions)
        self._patients = PatientAccount(scenario, self.cohort)
        dropout = scenario.patients.dropout
        self._dropout = dropout and Hazard(self.cohort.scope, dropout.rate_per_day, "dropout")
        self.cohort.start()
        self.groups = groupings(self.cohort.scope, scenario.report.by)
        self._ledger.open_accounts(self.board, self.groups)
        self.board.start(agents.contact_hook if agents.hears_contacts else None)
        for position, controller in enumerate(self.controllers):
            controller.start(position)
        self.env.process(self._advance_patients())
        if self.cohort.surveys:
            self.env.process(self._prompt_patients(self.cohort.surveys))
        if scenario.warmup_ms:
            self.board.later(scenario.warmup_ms, Phase.PAUSE, self._patients.end_warmup)
        if patient_class is not PatientAgent:
            _ = agents.all

    @cached_property
    def patients(self) -> AgentSet[PatientAgent]:
        """Every patient's agent, in row order."""
        return AgentSet(self.patient_agents.all, random=self.random)

    @property  # type: ignore[misc]  # Mesa's setter only raises.
    def agents(self) -> Any:
        _ = self.patient_agents.all
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        _ = self.patient_agents.all
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        return list(self.agents_by_type)

    def backlog(self, channel: str) -> int:
        """How many orders wait on a channel now."""
        if channel not in self.settings.channels:
            fix = suggest(channel, self.settings.channels)
            raise InputError(f'there is no channel "{channel}"; {fix}')
        return self.board.channels[channel].backlog if channel in self.board.channels else 0

    def step(self) -> None:
        """Advance one day. After the last, `running` is false and this does nothing."""
        if self.day < self.settings.days:
            self.env.run(until=Moment(self.env, (self.day + 1) * DAY_MS, Phase.PAUSE))
            for account in self._ledger.accounts.values():
                account.close_day(self.day)
            self._journal.drain(CHUNK_ROWS)
            self.day += 1
        self.running = self.day < self.settings.days

    def run_until_phase(self, at_ms: int, phase: int) -> None:
        """Stop partway through a day, or at the run's end if that comes first."""
        while self.day < min(at_ms // DAY_MS, self.settings.days):
            self.step()
        if self.running:
            self.env.run(until=Moment(self.env, at_ms, phase))
            self.patient_agents.now_ms = at_ms

    def run(self) -> RunResult:
        """Run whatever days are left, and give the result."""
        while self.day < self.settings.days:
            self.step()
        return self._result

    def patient_columns(self) -> dict[str, Column]:
        """After the run: each patient's traits, outcomes and way through any stages."""
        columns = self._patients.columns()
        for controller in self.controllers:
            added = controller.policy.columns(columns)
            prefix = f"{controller.name}." if "stage1" in columns else ""
            columns |= {prefix + name: column for name, column in added.items()}
        return columns

    def _advance_patients(self) -> Process:
        cohort, step_ms = self.cohort, self.settings.step_ms
        end_ms = self.settings.days * DAY_MS
        leaves_ms = cohort.enrollment.leaves_ms
        leavers = (leaves_ms <= end_ms).nonzero()[0]
        leavers = leavers[leaves_ms[leavers].argsort(kind="stable")]
        times_ms, firsts = np.unique(leaves_ms[leavers], return_index=True)
        leaving = dict(zip(times_ms.tolist(), np.split(leavers, firsts[1:]), strict=False))
        for at_ms in [at_ms for at_ms in leaving if at_ms % step_ms]:
            self.board.later(at_ms, Phase.ADVANCE, self._end_follow_up, leaving[at_ms])

        for now_ms in range(step_ms, end_ms + 1, step_ms):
            yield Moment(self.env, now_ms, Phase.ADVANCE)
            frame, took = cohort.advance(now_ms)
            self.patient_agents.step(frame, now_ms)
            self._patients.count_step(frame, took, now_ms)
            if self._dropout:
                self._drop_out(self._dropout.strikes(frame), now_ms)
            if now_ms in leaving:
                self._end_follow_up(leaving[now_ms], now_ms)
            if now_ms == end_ms and not cohort.enrollment.has_follow_up:
                self._patients.take_outcomes((~cohort.enrollment.dropped_out).nonzero()[0], now_ms)
            cohort.begin_step(now_ms)

    def _prompt_patients(self, surveys: Surveys) -> Process:
        for day, time_ms in product(range(self.settings.days), surveys.times_ms):
            now_ms = day * DAY_MS + time_ms
            yield Moment(self.env, now_ms, Phase.SURVEYS)
            surveys.prompt(now_ms)

    def _drop_out(self, rows: Ints, now_ms: int) -> None:
        if len(rows):
            self._journal.event("dropout", rows, now_ms)
            self.cohort.enrollment.drop_out(rows, now_ms)
            for row in rows.tolist():
                self.board.discharge(row, now_ms)

    def _end_follow_up(self, rows: Ints, now_ms: int) -> None:
        rows = rows[~self.cohort.enrollment.dropped_out[rows]]
        self._patients.take_outcomes(rows, now_ms)
        for row in rows.tolist():
            self.cohort.enrollment.stop(row, now_ms, Stop.FOLLOW_UP)
            self.board.discharge(row, now_ms)

    @cached_property
    def _result(self) -> RunResult:
        self.board.finish()
        self._journal.drain()
        patients = self._patients
        metrics, daily, flags = (
            patients.metrics(self.groups, self._ledger.reached),
            patients.daily(),
            patients.flags(),
        )
        metrics["cost"] = cost = patients.cost
        daily["cost"] = patients.daily_cost
        for name, account in self._ledger.accounts.items():
            own = account.finish()
            flags += account.flags(own)
            metrics |= {f"{name}.{key}": value for key, value in own.items()}
            daily |= {f"{name}.{key}": values for key, values in account.daily.items()}
            metrics["cost"] = cost = cost + (own["cost"] or 0.0)
            daily["cost"] = daily["cost"] + account.daily["cost"]
        for controller in self.controllers:
            flags += controller.policy.flags()
        columns = self.patient_columns() if self._journal.is_kept else {}
        return RunResult(metrics, daily, tuple(flags), self._journal.labels, columns)
