"""Arguments and options that commands share. Imports nothing heavy, so that help is quick."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from enum import Enum, StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


class Events(StrEnum):
    first = "first"
    all = "all"
    none = "none"


class Better(Enum):  # A StrEnum cannot have a member named like str.lower.
    higher = "higher"
    lower = "lower"


def option(metavar: str, text: str, *names: str) -> Any:
    """An option in few enough words to stand on its parameter's line."""
    return Option(*names, metavar=metavar, help=text)


ScenarioArgument = Annotated[
    str,
    Argument(metavar="SCENARIO", help="A scenario file, or a bundled name such as clinic."),
]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Replace a dotted key's value. Repeatable."),
]
PluginOption = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="Load your own policy classes. Repeatable."),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
DatabaseArgument = Annotated[Path, Argument(metavar="DB", help="A results database.")]
StudyOption = Annotated[int | None, option("N", "The study to read. Default: the latest.")]
BetterOption = Annotated[Better | None, Option(help="Needed where the metric's name does not say.")]

# For commands that read either a table or one run of a results file.
RunStudy = Annotated[int | None, option("N", "Results file: the run's study.")]
RunVariant = Annotated[str | None, option("NAME", "Results file: its variant.")]
RunPolicy = Annotated[str | None, option("NAME", "Results file: its policy.")]
RunReplication = Annotated[int | None, option("N", "Results file: its replication.")]
RunController = Annotated[str | None, option("NAME", "Results file: who decided.")]


def _shared_options(
    scenario: ScenarioArgument,
    policy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Run only this policy. Repeatable; the first is the baseline."),
    ] = None,
    changes: SetOption = None,
    replications: Annotated[
        int | None, Option(min=1, metavar="N", help="Replace the scenario's replications.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Replace the scenario's seed.")] = None,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Processes to use. Default: all cores.")
    ] = None,
    events: Annotated[
        Events, Option(help="The replications that keep their event log.")
    ] = Events.first,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The database to add to. Default: results/NAME.sqlite."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Finish this command's latest interrupted study.")
    ] = False,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    plugin: PluginOption = None,
) -> Options:
    from outreach_abm.studies.running.options import Options

    return Options(
        scenario,
        policies=policy,
        set=changes,
        replications=replications,
        seed=seed,
        workers=workers,
        events=events.value,
        out=out,
        resume=resume,
        cluster=cluster,
        plugins=plugin or (),
    )


def simulates(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options. They arrive as one `Options`, its first parameter."""
    shared = inspect.signature(_shared_options, annotation_format=Format.FORWARDREF).parameters
    own = list(inspect.signature(command, annotation_format=Format.FORWARDREF).parameters.values())[
        1:
    ]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]

    @wraps(command)
    def with_options(**given: Any) -> None:
        try:
            command(_shared_options(**{name: given.pop(name) for name in shared}), **given)
        except BaseException as error:
            tell_notices(getattr(error, "__notes__", ()))
            raise

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
