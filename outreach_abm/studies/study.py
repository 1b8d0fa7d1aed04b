"""What every study that simulates shares: its options, one runner and one place in a database."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, get_args

import pandas as pd

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.records import Flag, LogSink
from outreach_abm.model import OutreachModel
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.policies.plugins import Plugin, as_plugins
from outreach_abm.scenario.changes import Changes
from outreach_abm.scenario.load import Source, load_variants
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.interrupted import Interrupted
from outreach_abm.store.views import arm_key
from outreach_abm.store.writer import StudyWriter
from outreach_abm.studies.jobs import Analysis, Job
from outreach_abm.studies.runner import Runner, ShowProgress

Events: TypeAlias = Literal["first", "all", "none"]

MAX_RUNS = 2_000_000  # Each one's metrics stay in memory.


class SharedOptions(TypedDict, total=False):
    """The keywords of every function that simulates: `Options(scenario, **options)` takes them."""

    policies: Sequence[str] | None
    set: Changes | None
    replications: int | None
    seed: int | None
    workers: int | None
    events: Events
    out: str | Path | Literal[False] | None
    patient_class: type[PatientAgent] | None
    plugins: Sequence[str | Path | type]
    progress: ShowProgress
    resume: bool
    cluster: str | None


@dataclass(frozen=True)
class Options:
    """The options of every command that simulates, as `outreach_abm.run` describes them."""

    scenario: Source
    policies: Sequence[str] | None = None
    set: Changes | None = None
    replications: int | None = None
    seed: int | None = None
    workers: int | None = None
    events: Events = "first"
    out: str | Path | Literal[False] | None = None
    patient_class: type[PatientAgent] | None = None
    plugins: Sequence[str | Path | type] = ()
    progress: ShowProgress = True
    resume: bool = False
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.events not in get_args(Events):
            fix = suggest(str(self.events), get_args(Events))
            raise InputError(f'is "{self.events}"; {fix}', Place(key="events"))
        if self.workers is not None and not (
            isinstance(self.workers, Integral) and self.workers >= 1
        ):
            raise InputError(f"is {self.workers!r}; give 1 or more", Place(key="workers"))
        if self.resume and self.out is False:
            raise InputError("needs the study's database; leave out out=False", Place(key="resume"))
        if self.cluster is not None and not (isinstance(self.cluster, str) and self.cluster):
            fix = "give a Dask scheduler's address, such as tcp://10.0.0.5:8786"
            raise InputError(f"is {self.cluster!r}; {fix}", Place(key="cluster"))

    def changes(self) -> Changes:
        """`set`, followed by the seed and the replications where they are given."""
        given = {"seed": self.seed, "replications": self.replications}
        extra = {key: value for key, value in given.items() if value is not None}
        if self.set is None or isinstance(self.set, Mapping):
            return {**(self.set or {}), **extra}
        return [*_listed(self.set), *(f"{key}={value}" for key, value in extra.items())]

    def arguments(self) -> dict[str, object]:
        """What it takes to repeat the study."""
        incidental = ("workers", "out", "progress", "resume", "cluster")
        given = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in incidental}
        return given | {"plugins": [str(plugin) for plugin in self.loaded_plugins]}

    @cached_property
    def loaded_plugins(self) -> tuple[Plugin, ...]:
        return as_plugins(self.plugins)


@dataclass
class Arm:
    """One policy under one variant, with its results so far, by replication."""

    variant: str
    scenario: Scenario
    policy: str
    metrics: dict[int, dict[str, float | None]] = field(default_factory=dict)
    flags: dict[int, tuple[Flag, ...]] = field(default_factory=dict)
    analysis: Analysis | None = None  # Runs in the worker, and gives each run's metrics.

    @property
    def key(self) -> str:
        return arm_key(self.variant, self.policy)

    def frame(self) -> pd.DataFrame:
        """A row for each replication and a column for each metric, whichever finished first."""
        order = sorted(self.metrics)
        return pd.DataFrame([self.metrics[each] for each in order], index=order, dtype=float)


def model_of(
    arm: Arm, options: Options, replication: int, log: LogSink | None = None
) -> OutreachModel:
    """For a run that a study needs in its own process, and does not store."""
    return OutreachModel(
        arm.scenario,
        arm.policy,
        replication,
        patient_class=options.patient_class or PatientAgent,
        plugins=options.loaded_plugins,
        log=log,
    )


def load_arms(options: Options) -> list[Arm]:
    """Each chosen policy under each of the file's variants."""
    return arms_of(load_variants(options.scenario, changes=options.changes()), options.policies)


def arms_of(variants: Mapping[str, Scenario], policies: Sequence[str] | None) -> list[Arm]:
    """Each of `policies`, in that order, under each variant that has it; by default all."""
    chosen = list(dict.fromkeys(_listed(policies or ())))
    known = [name for scenario in variants.values() for name in scenario.policies]
    for name in chosen:
        if name not in known:
            raise InputError(f'no policy is named "{name}"; {suggest(name, known)}')
    arms: dict[str, Arm] = {}
    for variant, scenario in variants.items():
        for policy in chosen or scenario.policies:
            if policy in scenario.policies:
                arm = Arm(variant, scenario, policy)
                if arms.setdefault(arm.key, arm) is not arm:
                    raise InputError(f'two policies would be shown as "{arm.key}"; rename one')
    return list(arms.values())


def notices_of(arms: Iterable[Arm]) -> list[str]:
    """What loading their scenarios had to say, each thing once."""
    return list(dict.fromkeys(text for arm in arms for text in arm.scenario.notices))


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
        except (KeyboardInterrupt, SystemExit, BrokenExecutor):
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


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts
