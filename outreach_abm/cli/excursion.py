"""`outreach excursion`."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from outreach_abm.cli.answer import show_result
from outreach_abm.cli.options import (
    JsonOption,
    RunController,
    RunPolicy,
    RunReplication,
    RunStudy,
    RunVariant,
)


class Method(Enum):
    wcls = "wcls"
    emee = "emee"


def _column(text: str, *names: str) -> Any:
    return Option(*names, metavar="COLUMN", help=text)


def _columns(text: str) -> Any:
    return Option(metavar="A,B", help=f"Columns known before the decision, {text}.")


def excursion(
    data: Annotated[
        Path, Argument(metavar="DATA", help="A table with a row a decision, or a results file.")
    ],
    patient: Annotated[str | None, _column("The patient.", "--id")] = None,
    outcome: Annotated[str | None, _column("What followed. For a run: its reward.")] = None,
    treatment: Annotated[str | None, _column("1 if treated. For a run: the action.")] = None,
    probability: Annotated[str | None, _column("The chance of treatment, or a number.")] = None,
    available: Annotated[str | None, _column("1 where the patient could be treated.")] = None,
    time: Annotated[str | None, _column("The decision's number, to catch repeats.")] = None,
    controls: Annotated[list[str] | None, _columns("which cut noise")] = None,
    moderators: Annotated[list[str] | None, _columns("which may change the effect")] = None,
    numerator: Annotated[
        float | None, Option(metavar="P", help="Of the weights. Default: the mean chance.")
    ] = None,
    method: Annotated[
        Method | None, Option(help="Default: emee for a 0/1 outcome, and otherwise wcls.")
    ] = None,
    study: RunStudy = None,
    variant: RunVariant = None,
    policy: RunPolicy = None,
    replication: RunReplication = None,
    controller: RunController = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate the effect of treating now, in a micro-randomized trial."""
    from outreach_abm.report.excursion import excursion_lines
    from outreach_abm.studies.excursion import excursion

    result = excursion(
        data,
        id=patient,
        outcome=outcome,
        treatment=treatment,
        probability=probability,
        available=available,
        time=time,
        controls=_split(controls),
        moderators=_split(moderators),
        numerator=numerator,
        method=method.value if method else None,
        controller=controller,
        study=study,
        variant=variant,
        policy=policy,
        replication=replication,
    )
    show_result(result, excursion_lines, as_json)


def _split(texts: list[str] | None) -> list[str]:
    return [name.strip() for text in texts or () for name in text.split(",") if name.strip()]
