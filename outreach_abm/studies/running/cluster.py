"""Workers on a Dask scheduler. They share no disk with this process, and never see a roster."""

import asyncio
import pickle
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import cloudpickle
import dask.config
from distributed import Client, KilledWorker, Security, rpc

from outreach_abm.core.arrays import Categories
from outreach_abm.core.draws import Draws
from outreach_abm.core.errors import InputError, Place
from outreach_abm.patients.population import Population, draw_population
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.spool import FinishedRun
from outreach_abm.store.versions import version_conflict, versions
from outreach_abm.studies.running.jobs import Job, simulate_remotely
from outreach_abm.studies.running.pool import Batch

ANSWER_S = 5.0
RECOUNT_S = 2.0
_OPTION = Place("--cluster")


class Cluster:
    """Takes batches as `Pool` does. Dask repeats those that a lost worker had.

    A cluster that is unfit at the start raises InputError. Later faults raise OSError, so that the
    study keeps its runs.
    """

    def __init__(self, address: str, spool_folder: Path) -> None:
        self._address = address
        self._spool_folder = spool_folder
        self._ids: dict[Batch, list[Categories | None]] = {}
        self._client = _connect(address)
        try:
            self._require_fit_workers()
            self._count_workers()
        except BaseException:
            self.close()
            raise
        self._executor = self._client.get_executor(pure=False)

    @property
    def size(self) -> int:
        """How many batches it can run at once. Workers may come and go."""
        if monotonic() - self._counted_at > RECOUNT_S:
            self._count_workers()
        return self._size

    def submit(self, jobs: list[Job]) -> Batch:
        sent, ids = without_rosters(jobs)
        payload = cloudpickle.dumps(partial(simulate_remotely, sent, dict(versions())))
        self._require_scheduler()
        # Dask would advise sending a large population ahead, but only this batch uses it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            batch: Batch = self._executor.submit(_opener(), payload)
        self._ids[batch] = ids
        return batch

    def collect(self, batch: Batch) -> tuple[list[FinishedRun], float]:
        """A finished batch's runs, with their logs on this disk and their patients' ids back."""
        try:
            runs, seconds = batch.result()
        except CancelledError:
            raise self._lost() from None
        except KilledWorker:
            raise OSError("the same runs ended several workers; give them more memory") from None
        except ImportError as error:
            raise OSError(f"a worker cannot run this: {error}; install it there") from None
        pairs = zip(runs, self._ids.pop(batch), strict=True)
        return [self._brought_home(run, ids) for run, ids in pairs], seconds

    def close(self) -> None:
        """Withdraw the batches that have not begun. The cluster stays up."""
        self._client.close()

    def _brought_home(self, run: FinishedRun, ids: Categories | None) -> FinishedRun:
        if run.log is None:
            return run
        run.log.move_to(self._spool_folder)
        if ids is not None:
            run.result.patients["id"] = ids
        return run

    def _require_fit_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=ANSWER_S)
        except TimeoutError:
            problem = f"the scheduler has no workers; start some with: dask worker {self._address}"
            raise InputError(problem, _OPTION) from None
        found = self._client.run(_opener(), pickle.dumps(versions), on_error="return")
        for worker, theirs in found.items():
            if isinstance(theirs, Mapping):
                fault = (conflict := version_conflict(theirs)) and f"has {conflict}"
            else:
                fault = f"cannot load outreach-abm {versions()['outreach-abm']} ({theirs})"
            if fault:
                problem = f"worker {worker} {fault}; install the same there, and restart it"
                raise InputError(problem, _OPTION)

    def _count_workers(self) -> None:
        self._require_scheduler()
        try:
            self._size: int = max(1, sum(self._client.nthreads().values()))
        except OSError:
            raise self._lost() from None
        self._counted_at = monotonic()

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> OSError:
        return ConnectionError(f"lost the Dask scheduler at {self._address}; start it again")


def without_rosters(jobs: list[Job]) -> tuple[list[Job], list[Categories | None]]:
    """The jobs as they may leave this machine, and the ids that each one's log will need."""
    scenarios: dict[int, Scenario] = {}
    drawn: dict[tuple[int, int], Population] = {}
    sent, ids = [], []
    for job in jobs:
        scenario, population, own_ids = job.scenario, None, None
        if id(scenario) not in scenarios:
            scenarios[id(scenario)] = _bare(scenario)
        if scenario.roster is not None:
            key = id(scenario), job.replication
            if key not in drawn:
                drawn[key] = draw_population(scenario, Draws(scenario.seed, job.replication))
            population, own_ids = replace(drawn[key], ids=None), drawn[key].ids
        sent.append(replace(job, scenario=scenarios[id(scenario)], population=population))
        ids.append(own_ids if job.keep_log else None)
    return sent, ids


def _bare(scenario: Scenario) -> Scenario:
    """Without the roster, or any text that could quote it, as a `where` that lists ids does."""
    removed: dict[str, object] = {"roster": None, "resolved": {}, "digests": {}, "notices": ()}
    if scenario.roster is not None and scenario.population is not None:
        about_file = dict.fromkeys(("file", "where", "id", "joins"))
        removed["population"] = scenario.population.model_copy(update=about_file | {"traits": {}})
    return scenario.model_copy(update=removed)


def _connect(address: str) -> Any:
    async def greet() -> None:
        # Client's own timeout does not cover a port that accepts and then says nothing.
        async with asyncio.timeout(ANSWER_S):
            security = Security().get_connection_args("client")
            async with rpc(address, connection_args=security) as scheduler:
                await scheduler.ncores()

    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs a loop.
            thread.submit(asyncio.run, greet()).result()
        return Client(address, timeout=ANSWER_S, set_as_default=False)
    except Exception:  # Another program's reply can fail in any way.
        raise InputError(
            f'no Dask scheduler answers at "{address}"; start one with "dask scheduler", '
            "and give the address that it prints, such as tcp://10.0.0.5:8786",
            _OPTION,
        ) from None


def _opener() -> Callable[[bytes], Any]:
    """An inner function travels whole, so the scheduler needs only Dask to pass it on."""

    def outreach(payload: bytes) -> Any:
        return pickle.loads(payload)()

    return outreach
