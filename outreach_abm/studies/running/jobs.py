"""One run to do, and doing it. This is all that a worker process needs to import."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from outreach_abm.core.records import RunResult
from outreach_abm.model import OutreachModel
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.patients.population import Population
from outreach_abm.policies.plugins import Plugin
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.spool import FinishedRun, Spool
from outreach_abm.store.versions import version_conflict

type Metrics = dict[str, float | None]


class LogAnalysis(ABC):
    """An analysis that reads the run's log, whether or not the log is stored."""

    @abstractmethod
    def __call__(self, model: OutreachModel, result: RunResult, log: Spool) -> Metrics: ...


# Given a finished model and its metrics, the metrics to keep in their place. It must pickle.
type Analysis = Callable[[OutreachModel, Metrics], Metrics] | LogAnalysis


@dataclass(frozen=True)
class Job:
    """Everything that decides a run's result. It needs no file, so it can run anywhere."""

    variant: str
    scenario: Scenario
    policy: str
    replication: int
    keep_log: bool = False
    patient_class: type[PatientAgent] = PatientAgent
    plugins: tuple[Plugin, ...] = ()
    population: Population | None = None  # Drawn ahead, where the roster stays behind.
    analysis: Analysis | None = None


class _Garbage:
    """A finished model is a cycle of few but large objects, which Python is slow to free."""

    MOST_PATIENTS = 100_000

    def __init__(self) -> None:
        self._patients = 0

    def count(self, patients: int) -> None:
        self._patients += patients

    def clear_if_large(self) -> None:
        if self._patients >= self.MOST_PATIENTS:
            self._patients = 0
            gc.collect()


_GARBAGE = _Garbage()


def simulate(
    job: Job, spool_folder: Path | None, after_day: Callable[[float], None] | None = None
) -> FinishedRun:
    """Do a run. `after_day` is told the share of it that is done."""
    scenario = job.scenario
    is_logged = job.keep_log or isinstance(job.analysis, LogAnalysis)
    log = Spool(spool_folder if job.keep_log else None) if is_logged else None
    _GARBAGE.clear_if_large()
    model = OutreachModel(
        scenario,
        job.policy,
        job.replication,
        patient_class=job.patient_class,
        plugins=job.plugins,
        log=log,
        population=job.population,
    )
    if after_day is not None:
        for day in range(1, scenario.days):
            model.step()
            after_day(day / scenario.days)
    result = model.run()
    if job.analysis is not None:
        if isinstance(job.analysis, LogAnalysis):
            assert log is not None
            metrics = job.analysis(model, result, log)
        else:
            metrics = job.analysis(model, result.metrics)
        # A study that drops the usual metrics has thousands of runs, and no use for each day's.
        keeps_daily = job.keep_log or result.metrics.keys() <= metrics.keys()
        result = replace(result, metrics=metrics, daily=result.daily if keeps_daily else {})
    _GARBAGE.count(model.cohort.size)
    oracle = scenario.is_oracle(job.policy)
    kept = log if job.keep_log else None
    return FinishedRun(job.variant, job.policy, job.replication, oracle, result, kept)


def simulate_batch(
    jobs: Sequence[Job], spool_folder: Path | None
) -> tuple[list[FinishedRun], float]:
    """Do several runs, and give the seconds that they took."""
    started = perf_counter()
    return [simulate(job, spool_folder) for job in jobs], perf_counter() - started


def simulate_remotely(
    jobs: Sequence[Job], sender_versions: Mapping[str, str]
) -> tuple[list[FinishedRun], float]:
    """Do a batch on another machine, which may have joined after the workers were checked."""
    if version_conflict(sender_versions):
        raise OSError("a worker with other package versions joined; end it, or install the same")
    return simulate_batch(jobs, None)
