"""`outreach evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from outreach_abm.cli.answer import show_result
from outreach_abm.cli.options import (
    JsonOption,
    RunController,
    RunPolicy,
    RunReplication,
    RunStudy,
    RunVariant,
    option,
)
from outreach_abm.core.errors import InputError, Place


def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help="A results file, or a table.")],
    target: Annotated[
        list[str], option("RULE", "The policy to value. Repeatable; the first that holds decides.")
    ],
    reward: Annotated[str | None, option("E", "What to average. Default: reward.")] = None,
    where: Annotated[str | None, option("E", "The decisions to use.")] = None,
    control: Annotated[
        list[str] | None, option("E", "A predictor of the reward. Repeatable.")
    ] = None,
    trim: Annotated[bool, Option("--trim", help="Use only the decisions with overlap.")] = False,
    study: RunStudy = None,
    variant: RunVariant = None,
    policy: RunPolicy = None,
    replication: RunReplication = None,
    controller: RunController = None,
    patient: Annotated[
        str | None, option("COLUMN", "Table: the patient. Default: patient.", "--id")
    ] = None,
    action: Annotated[str | None, option("COLUMN", "Table: the choice. Default: action.")] = None,
    probability: Annotated[
        str | None, option("COLUMN", "Table: that choice's chance. Default: probability.")
    ] = None,
    chance: Annotated[
        list[str] | None, option("ACTION=COLUMN", "Table: an action's chance. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate a policy's one-step value from another's logged decisions.

    A RULE is an action (call), weights (none=3,call=1) or an expression that gives an action,
    perhaps with a condition: "call when adherence(7) < 0.5". Each E is an expression on the log's
    columns.
    """
    from outreach_abm.report.evaluation import evaluation_lines
    from outreach_abm.studies.evaluate.study import evaluate as estimate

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
    show_result(result, evaluation_lines, as_json)
