"""The one runner under every study: jobs in, finished runs out."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from outreach_abm.core.extras import require_extra
from outreach_abm.store.spool import FinishedRun
from outreach_abm.studies.running.compiling import compile_engine
from outreach_abm.studies.running.jobs import Job, simulate
from outreach_abm.studies.running.pool import Batch, Pool, usable_cores

if TYPE_CHECKING:
    from outreach_abm.studies.running.cluster import Cluster

POOL_START_S = 1.5  # About what a worker takes to import the engine.
BATCH_S = 0.25  # Short runs travel together, so that sending them costs little beside them.
_GLANCE_S = 0.1

# Whether to show a bar, or else what to call with the runs done and those asked for so far.
type ShowProgress = bool | Callable[[float, int], object]


class Runner:
    """Runs rounds of jobs on one pool that stays warm. Use it in a `with` block.

    `workers=1` stays in this process, and more always uses that many. By default, work starts here
    and moves to a pool on all usable cores once that looks quicker. Logs last until the block ends.
    With `cluster`, all work goes to that Dask scheduler, and `workers` caps how much at once.
    """

    def __init__(
        self, workers: int | None = None, progress: ShowProgress = False, cluster: str | None = None
    ) -> None:
        self._address = cluster
        self._workers = workers or usable_cores()
        self._insist_on_pool = workers is not None
        self._pool: Pool | Cluster | None = None
        self._folder = TemporaryDirectory(prefix="outreach-")
        self._waiting: deque[Job] = deque()
        self._batches: set[Batch] = set()
        self._finished: deque[FinishedRun] = deque()
        self._asked = self._done = 0
        self._busy_s = 0.0
        self._is_warm = False
        self._listener = progress if callable(progress) else None
        console = Console(stderr=True, force_jupyter=False)
        self._progress = Progress(
            "Simulating",
            BarColumn(),
            MofNCompleteColumn(),
            "runs",
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            # Rich would take a notebook for a terminal, and fill the cell with its redraws.
            disable=bool(self._listener) or not (progress and sys.stderr.isatty()),
        )
        self._bar = self._progress.add_task("", total=None)

    def __enter__(self) -> Self:
        if self._address is not None:
            try:
                self._pool = _join_cluster(self._address, Path(self._folder.name))
            except BaseException:
                self._folder.cleanup()
                raise
        if not self._progress.disable:
            self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._progress.disable:
            self._progress.stop()
        if self._pool is not None:
            self._pool.close()
        self._folder.cleanup()

    def run(
        self, jobs: Iterable[Job], meanwhile: Callable[[], None] = lambda: None
    ) -> Iterator[FinishedRun]:
        """Yield each job's run as it finishes. Take them all before the next round.

        `meanwhile` is called now and then during a long wait for the next.
        """
        self._waiting = deque(jobs)
        if self._waiting and self._address is None and not self._asked:
            compile_engine()
        self._asked += len(self._waiting)
        self._show(self._done)
        useful = min(self._workers, len(self._waiting))
        if self._address is None and self._pool is not None and self._pool.size < useful:
            # A search's first round may be its smallest.
            self._pool.close()
            self._pool = Pool(self._workers, Path(self._folder.name))
        if self._insist_on_pool:
            self._start_pool()
        while self._waiting or self._batches:
            if self._pool is None:
                runs, seconds = self._run_here(meanwhile)
            else:
                self._feed_pool()
                # Waking now and then lets workers who join a cluster be given work.
                if not (done := wait(self._batches, 1.0, FIRST_COMPLETED).done):
                    meanwhile()
                    self._show(self._done)
                    continue
                batch = done.pop()
                self._batches.remove(batch)
                runs, seconds = self._pool.collect(batch)
            self._finished += runs
            self._done += len(runs)
            self._busy_s += seconds
            self._show(self._done)
            self._feed_pool()
            while self._finished:
                yield self._finished.popleft()

    def untaken(self) -> list[FinishedRun]:
        """After an interruption: the runs that had finished, and that `run` had yet to yield."""
        runs = list(self._finished)
        for batch in self._batches:
            if self._pool and batch.done() and not batch.cancelled() and not batch.exception():
                runs += self._pool.collect(batch)[0]
        return runs

    def _run_here(self, meanwhile: Callable[[], None]) -> tuple[list[FinishedRun], float]:
        started = glanced = perf_counter()

        def after_day(share: float) -> None:
            # Looking during the run spares the other cores from waiting out a long first one.
            nonlocal glanced, started
            if not self._is_warm:  # The first day goes mostly on loading compiled code.
                self._is_warm, started = True, perf_counter()
            if (now := perf_counter()) - glanced > _GLANCE_S:
                glanced = now
                meanwhile()
                self._show(self._done + share)
                self._weigh_pool(self._busy_s + now - started, self._done + share)

        run = simulate(self._waiting.popleft(), Path(self._folder.name), after_day)
        seconds = perf_counter() - started
        self._weigh_pool(self._busy_s + seconds, self._done + 1)
        return [run], seconds

    def _weigh_pool(self, busy_s: float, runs_done: float) -> None:
        # The first moments are mostly imports and cold caches, and predict nothing.
        if self._pool is not None or not self._waiting or busy_s < 3 * _GLANCE_S:
            return
        # Counting time already spent lets a search of many short rounds earn its pool too.
        serial_s = max(busy_s / runs_done * len(self._waiting), busy_s / 2)
        if serial_s * (1 - 1 / self._workers) > POOL_START_S:
            self._start_pool()
            self._feed_pool()

    def _start_pool(self) -> None:
        size = min(self._workers, self._asked)
        if self._pool is None and size > 1:
            self._pool = Pool(size, Path(self._folder.name))

    def _feed_pool(self) -> None:
        """Keep a few batches ahead of the workers, and no more, so that results cannot pile up."""
        if self._pool is None:
            return
        ahead = 3 * self._pool.size
        if self._insist_on_pool and self._workers < self._pool.size:
            ahead = self._workers
        while self._waiting and len(self._batches) < ahead:
            by_time = int(BATCH_S * self._done / self._busy_s) if self._done else 1
            # Batches shrink toward the end, so that the workers finish together.
            size = max(1, min(by_time, len(self._waiting) // ahead))
            self._batches.add(self._pool.submit([self._waiting.popleft() for _ in range(size)]))

    def _show(self, runs_done: float) -> None:
        self._progress.update(self._bar, total=self._asked, completed=runs_done)
        if self._listener:
            self._listener(runs_done, self._asked)


def _join_cluster(address: str, spool_folder: Path) -> Cluster:
    require_extra("cluster", "distributed")
    from outreach_abm.studies.running.cluster import Cluster

    return Cluster(address, spool_folder)
