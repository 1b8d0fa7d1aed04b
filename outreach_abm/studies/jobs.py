"""One run to do, and doing it. This is all that a worker process needs to import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from outreach_abm.model import OutreachModel
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.spool import FinishedRun, Spool


@dataclass(frozen=True)
class Job:
    """Everything that decides a run's result. It needs no file, so it can run anywhere."""

    variant: str
    scenario: Scenario
    policy: str
    replication: int
    keep_log: bool = False
    patient_class: type[PatientAgent] = PatientAgent


def simulate(
    job: Job, spool_folder: Path, after_day: Callable[[float], None] | None = None
) -> FinishedRun:
    """Do a run. `after_day` is told the share of it that is done."""
    scenario = job.scenario
    log = Spool(spool_folder) if job.keep_log else None
    model = OutreachModel(
        scenario, job.policy, job.replication, patient_class=job.patient_class, log=log
    )
    try:
        if after_day is not None:
            for day in range(1, scenario.days):
                model.step()
                after_day(day / scenario.days)
        result = model.run()
    finally:
        model.release()
    oracle = scenario.is_oracle(job.policy)
    return FinishedRun(job.variant, job.policy, job.replication, oracle, result, log)


def simulate_batch(jobs: Sequence[Job], spool_folder: Path) -> tuple[list[FinishedRun], float]:
    """Do several runs, and give the seconds that they took."""
    started = perf_counter()
    return [simulate(job, spool_folder) for job in jobs], perf_counter() - started
