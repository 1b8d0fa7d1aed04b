"""Worker processes that start cleanly from anywhere and never outlive their parent."""

import gc
import multiprocessing
import os
import shutil
import signal
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import loky

from outreach_abm.store.spool import FinishedRun
from outreach_abm.studies.running.jobs import Job, simulate_batch

type Batch = Future[tuple[list[FinishedRun], float]]

# The processes already fill the cores.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def usable_cores() -> int:
    """The cores that affinity and container limits leave to this process."""
    if multiprocessing.current_process().daemon:
        return 1  # A worker of the caller's own pool may start no process.
    return int(loky.cpu_count())  # type: ignore[no-untyped-call]


class Pool:
    """Fresh interpreters that do not import the caller's script.

    So a script needs no `__main__` guard, and a class defined in a notebook reaches the workers.
    """

    def __init__(self, size: int, spool_folder: Path) -> None:
        self.size = size
        self._spool_folder = spool_folder
        self._started = False
        self._executor = loky.ProcessPoolExecutor(  # type: ignore[no-untyped-call]
            size, initializer=_serve_parent, initargs=(os.getpid(), spool_folder), env=_ONE_THREAD
        )

    def submit(self, jobs: list[Job]) -> Batch:
        if self._started or threading.current_thread() is not threading.main_thread():
            return self._submit(jobs)
        # The first batch starts the workers. They inherit this, and so sit out a Ctrl-C that
        # comes while they are still importing.
        self._started = True
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            return self._submit(jobs)
        finally:
            signal.signal(signal.SIGINT, handler)

    def collect(self, batch: Batch) -> tuple[list[FinishedRun], float]:
        """A finished batch's runs, and the seconds that they took."""
        return batch.result()

    def close(self) -> None:
        """End the workers now, busy or not."""
        self._executor.shutdown(kill_workers=True)  # type: ignore[no-untyped-call]

    def _submit(self, jobs: list[Job]) -> Batch:
        batch: Batch = self._executor.submit(  # type: ignore[no-untyped-call]
            simulate_batch, jobs, self._spool_folder
        )
        return batch


def _serve_parent(parent: int, spool_folder: Path) -> None:
    """Leave Ctrl-C to the parent. If it is killed, remove its logs and exit."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        for _ in range(3):  # A run may begin a new log while the folder is being emptied.
            shutil.rmtree(spool_folder, ignore_errors=True)
        os._exit(1)

    gc.freeze()  # What has been imported need not be searched for garbage again.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows a launcher stands between the two, and a parent's id outlives it.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
