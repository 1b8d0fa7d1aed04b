"""What every study that simulates shares: its options, one runner and one place in a database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from numbers import Integral
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict, get_args

import pandas as pd

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.records import Flag
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.scenario.changes import Changes
from outreach_abm.scenario.load import Source, load_variants
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.writer import StudyWriter
from outreach_abm.studies.jobs import Job
from outreach_abm.studies.runner import Runner

Events: TypeAlias = Literal["first", "all", "none"]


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
    progress: bool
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
    progress: bool = True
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
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in incidental}


@dataclass
class Arm:
    """One policy under one variant, with its results so far, by replication."""

    variant: str
    scenario: Scenario
    policy: str
    metrics: dict[int, dict[str, float | None]] = field(default_factory=dict)
    flags: dict[int, tuple[Flag, ...]] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.variant}/{self.policy}" if self.variant else self.policy

    def frame(self) -> pd.DataFrame:
        """A row for each replication and a column for each metric, whichever finished first."""
        order = sorted(self.metrics)
        return pd.DataFrame([self.metrics[each] for each in order], index=order, dtype=float)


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


class Study:
    """A study in progress. Call `simulate` for as many rounds as the question needs."""

    def __init__(self, options: Options, runner: Runner, writer: StudyWriter | None) -> None:
        self.writer = writer
        self._options = options
        self._runner = runner

    def simulate(self, wanted: Iterable[tuple[Arm, Iterable[int]]]) -> None:
        """Run and store the given replications of each arm, but for those that it has."""
        arms: dict[tuple[str, str], Arm] = {}
        jobs: list[Job] = []
        for arm, replications in wanted:
            if missing := [each for each in replications if each not in arm.metrics]:
                arms[arm.variant, arm.policy] = arm
                jobs += [self._job(arm, each) for each in missing]
                if self.writer:
                    self.writer.expect(arm.variant, arm.scenario, arm.policy)
        # An interrupted study then holds pairs, and a fault in any policy shows early.
        jobs.sort(key=lambda job: job.replication)
        for run in self._runner.run(jobs):
            arm = arms[run.variant, run.policy]
            arm.metrics[run.replication] = run.result.metrics
            arm.flags[run.replication] = run.result.flags
            if self.writer:
                self.writer.add(run)

    def _job(self, arm: Arm, replication: int) -> Job:
        events = self._options.events if self.writer else "none"
        keep_log = events == "all" or (events == "first" and replication == 0)
        patient_class = self._options.patient_class or PatientAgent
        return Job(arm.variant, arm.scenario, arm.policy, replication, keep_log, patient_class)


@contextmanager
def open_study(kind: str, name: str, options: Options, **arguments: object) -> Iterator[Study]:
    """Start a study. `arguments` are those of its own, kept beside the shared options."""
    with ExitStack() as stack:
        # The writer closes first, while the runner still holds the logs.
        runner = stack.enter_context(Runner(options.workers, options.progress))
        writer = None
        if options.out is not False:
            path = Path(f"results/{name}.sqlite" if options.out is None else options.out)
            writer = StudyWriter(path.expanduser(), kind, name, options.arguments() | arguments)
            stack.enter_context(writer)
        yield Study(options, runner, writer)


def _listed(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts
