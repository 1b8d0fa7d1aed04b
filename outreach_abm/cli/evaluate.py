"""`outreach evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from outreach_abm.cli.options import JsonOption
from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.text import show, show_json


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help="A results file, or a table.")],
    target: Annotated[
        list[str], _option("RULE", "The policy to value. Repeatable; the first that holds decides.")
    ],
    reward: Annotated[str | None, _option("E", "What to average. Default: reward.")] = None,
    where: Annotated[str | None, _option("E", "The decisions to use.")] = None,
    control: Annotated[
        list[str] | None, _option("E", "A predictor of the reward. Repeatable.")
    ] = None,
    trim: Annotated[bool, Option("--trim", help="Use only the decisions with overlap.")] = False,
    study: Annotated[int | None, _option("N", "Results file: the run's study.")] = None,
    variant: Annotated[str | None, _option("NAME", "Results file: its variant.")] = None,
    policy: Annotated[str | None, _option("NAME", "Results file: its policy.")] = None,
    replication: Annotated[int | None, _option("N", "Results file: its replication.")] = None,
    controller: Annotated[str | None, _option("NAME", "Results file: who decided.")] = None,
    patient: Annotated[
        str | None, _option("COLUMN", "Table: the patient. Default: patient.", "--id")
    ] = None,
    action: Annotated[str | None, _option("COLUMN", "Table: the choice. Default: action.")] = None,
    probability: Annotated[
        str | None, _option("COLUMN", "Table: that choice's chance. Default: probability.")
    ] = None,
    chance: Annotated[
        list[str] | None, _option("ACTION=COLUMN", "Table: an action's chance. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate a policy's one-step value from another's logged decisions.

    A RULE is an action (call), weights (none=3,call=1) or an expression that gives an action,
    perhaps with a condition: "call when adherence(7) < 0.5". Each E is an expression on the log's
    columns.
    """
    from outreach_abm.report.evaluation import evaluation_lines
    from outreach_abm.studies.evaluate import evaluate as estimate

    for text in chance or ():
        if "=" not in text:
            raise InputError(f'"{text}" names no column; write ACTION=COLUMN', Place("--chance"))
    result = estimate(
        data,
        target,
        reward=reward,
        where=where,
        controls=control,
        trim=trim,
        study=study,
        variant=variant,
        policy=policy,
        replication=replication,
        controller=controller,
        id=patient,
        action=action,
        probability=probability,
        chances=dict(text.split("=", 1) for text in chance or ()),
    )
    if as_json:
        show_json(result.to_dict())
    else:
        show(evaluation_lines(result))
