"""The options that every study that simulates shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Literal, TypedDict, get_args

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.policies.plugins import Plugin, as_plugins
from outreach_abm.scenario.changes import Changes
from outreach_abm.scenario.load import Source
from outreach_abm.studies.running.runner import ShowProgress

Events = Literal["first", "all", "none"]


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
        return [*as_sequence(self.set), *(f"{key}={value}" for key, value in extra.items())]

    def arguments(self) -> dict[str, object]:
        """What it takes to repeat the study."""
        incidental = ("workers", "out", "progress", "resume", "cluster")
        given = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in incidental}
        return given | {"plugins": [str(plugin) for plugin in self.loaded_plugins]}

    @cached_property
    def loaded_plugins(self) -> tuple[Plugin, ...]:
        return as_plugins(self.plugins)


def as_sequence(texts: Sequence[str]) -> Sequence[str]:
    """One text stands for a list of one."""
    return [texts] if isinstance(texts, str) else texts
