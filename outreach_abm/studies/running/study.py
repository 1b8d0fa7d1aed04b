"""A study in progress: one runner, and one place in a database."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from outreach_abm.core.errors import InputError
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.store.interrupted import Interrupted
from outreach_abm.store.writer import StudyWriter
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.jobs import Job
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.runner import Runner

MAX_RUNS = 2_000_000  # Each one's metrics stay in memory.


class Stored(Protocol):
    """A study's result, which knows where it was saved."""

    database: Path | None
    study: int | None


class Study:
    """A study in progress. Call `simulate` for as many rounds as the question needs."""

    def __init__(self, options: Options, runner: Runner, writer: StudyWriter | None) -> None:
        self.writer = writer
        self._options = options
        self._runner = runner
        self._interrupted = writer.interrupted if writer else None
        classes = [plugin for plugin in options.loaded_plugins if isinstance(plugin, type)]
        self._has_classes = bool(classes or options.patient_class)
        self._checked: set[str] = set()

    def simulate(self, wanted: Iterable[tuple[Arm, Iterable[int]]]) -> None:
        """Run and store the given replications of each arm, but for those that it has."""
        arms: dict[tuple[str, str], Arm] = {}
        jobs: list[Job] = []
        for arm, missing in _missing(wanted):
            if missing and self._interrupted:
                missing = self._restore(self._interrupted, arm, missing)
            if missing:
                arms[arm.variant, arm.policy] = arm
                jobs += [self._job(arm, each) for each in missing]
                if self.writer:
                    self.writer.expect(arm.variant, arm.scenario, arm.policy)
        if jobs and self._interrupted:
            self._interrupted.require_replayed()
        # An interrupted study then holds pairs, and a fault in any policy shows early.
        jobs.sort(key=lambda job: job.replication)
        writer = self.writer
        try:
            for run in self._runner.run(jobs, writer.commit_if_due if writer else lambda: None):
                arm = arms[run.variant, run.policy]
                arm.metrics[run.replication] = run.result.metrics
                arm.flags[run.replication] = run.result.flags
                if writer:
                    writer.add(run)
        except KeyboardInterrupt, SystemExit, BrokenExecutor:
            if writer:
                for run in self._runner.untaken():
                    writer.add(run)
            raise

    def finish(self, result: Stored, summary: Callable[[], Mapping[str, Any]]) -> None:
        """Store the summary, if there is a database, and tell `result` where it went."""
        if writer := self.writer:
            writer.finish({k: v for k, v in summary().items() if k not in ("database", "study")})
            result.database, result.study = writer.path, writer.study

    def _restore(self, interrupted: Interrupted, arm: Arm, replications: list[int]) -> list[int]:
        """Give the arm its stored runs, and return the replications that are still to do."""
        interrupted.check_scenario(arm.variant, arm.scenario)
        for each in replications:
            if (stored := interrupted.take(arm.variant, arm.policy, each)) is None:
                continue
            arm.metrics[each], arm.flags[each] = stored
            if self._has_classes and arm.policy not in self._checked:
                # No digest covers a class's code, so see whether it still does what it did.
                self._checked.add(arm.policy)
                [again] = self._runner.run([replace(self._job(arm, each), keep_log=False)])
                if again.result.metrics != stored.metrics:
                    raise interrupted.refusal(
                        "patient_class or a plugin no longer gives the stored results"
                    )
        return [each for each in replications if each not in arm.metrics]

    def _job(self, arm: Arm, replication: int) -> Job:
        events = self._options.events if self.writer else "none"
        keep_log = events == "all" or (events == "first" and replication == 0)
        patient_class = self._options.patient_class or PatientAgent
        return Job(
            arm.variant,
            arm.scenario,
            arm.policy,
            replication,
            keep_log,
            patient_class,
            self._options.loaded_plugins,
            analysis=arm.analysis,
        )


def _missing(wanted: Iterable[tuple[Arm, Iterable[int]]]) -> list[tuple[Arm, list[int]]]:
    found, count = [], 0
    for arm, replications in wanted:
        found.append((arm, [each for each in replications if each not in arm.metrics]))
        if (count := count + len(found[-1][1])) > MAX_RUNS:
            raise InputError(
                f"this study needs over {MAX_RUNS:,} runs at once; "
                "use fewer replications, policies or variants"
            )
    return found


@contextmanager
def open_study(kind: str, name: str, options: Options, **arguments: object) -> Iterator[Study]:
    """Start a study, or resume one. `arguments` are its own, kept beside the shared options.

    A resumed study is replayed from the start, with stored runs in place of new ones. So what it
    asks for must follow from its scenario, its arguments and its results alone.
    """
    writer = None
    if options.out is not False:
        path = Path(f"results/{name}.sqlite" if options.out is None else options.out).expanduser()
        writer = StudyWriter(path, kind, name, options.arguments() | arguments, options.resume)
    try:
        with ExitStack() as stack:
            stack.enter_context(_orderly_termination())
            # The writer closes first, while the runner still holds the logs.
            runner = stack.enter_context(Runner(options.workers, options.progress, options.cluster))
            if writer:
                stack.enter_context(writer)
            yield Study(options, runner, writer)
    except BaseException as error:
        if writer and writer.is_resumable and not isinstance(error, InputError):
            error.add_note(f"{writer.path} keeps the runs so far; add --resume to finish the study")
        raise


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Let SIGTERM unwind as Ctrl-C does, unless the host program has its own plans for it."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return

    def leave(number: int, frame: object) -> None:
        # `timeout` signals twice, and the second must not cut the last commit short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
