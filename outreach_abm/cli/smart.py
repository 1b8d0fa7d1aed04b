"""`outreach regimes` and `outreach qlearn`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from outreach_abm.cli.answer import show_result
from outreach_abm.cli.options import (
    JsonOption,
    RunPolicy,
    RunReplication,
    RunStudy,
    RunVariant,
    option,
)
from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.text import tell_notices

Data = Annotated[Path, Argument(metavar="DATA", help="A trial's table, or a results file.")]
Outcome = Annotated[str, option("Y", "The column of the final outcome.")]
Stages = Annotated[str | None, option("A1,A2", "The columns of arms. Default for a run: all.")]
Responder = Annotated[str | None, option("R", "The column of responses between each two stages.")]
Minimize = Annotated[bool, Option("--minimize", help="A lower outcome is better.")]
Id = Annotated[str | None, option("COLUMN", "The patient, who must not repeat.", "--id")]


def regimes(
    data: Data,
    outcome: Outcome,
    stages: Stages = None,
    responder: Responder = None,
    probability: Annotated[
        str | None,
        option("P", "Known chances, for all stages or each: 0.5, ARM=0.67 or a column."),
    ] = None,
    minimize: Minimize = False,
    patient: Id = None,
    study: RunStudy = None,
    variant: RunVariant = None,
    policy: RunPolicy = None,
    replication: RunReplication = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate and compare the regimes embedded in a SMART.

    \b
    outreach regimes trial.csv --outcome Y --stages A1,A2 --responder R
    """
    from outreach_abm.report.smart import regimes_lines
    from outreach_abm.studies.regimes import regimes as estimate

    result = estimate(
        data,
        outcome=outcome,
        stages=stages,
        responder=responder,
        probability=probability,
        minimize=minimize,
        id=patient,
        study=study,
        variant=variant,
        policy=policy,
        replication=replication,
    )
    tell_notices(result.notices)
    show_result(result, regimes_lines, as_json)


def qlearn(
    data: Data,
    outcome: Outcome,
    stages: Stages = None,
    responder: Responder = None,
    covariates: Annotated[
        list[str] | None, option("[STAGE=]a,b", "Columns that predict the outcome. Repeatable.")
    ] = None,
    tailoring: Annotated[
        list[str] | None, option("[STAGE=]a,b", "Columns that a choice may use. Repeatable.")
    ] = None,
    minimize: Minimize = False,
    export: Annotated[Path | None, option("FILE", "Save the rules as a policy.")] = None,
    wait: Annotated[str | None, option("TIME", "A table's export: time between stages.")] = None,
    rename: Annotated[
        list[str] | None,
        option("OLD=NEW", "Export: STAGE:ARM=ACTION or COLUMN=EXPRESSION. Repeatable."),
    ] = None,
    patient: Id = None,
    study: RunStudy = None,
    variant: RunVariant = None,
    policy: RunPolicy = None,
    replication: RunReplication = None,
    as_json: JsonOption = False,
) -> None:
    """Learn which arm to give whom at each stage of a SMART, by Q-learning.

    \b
    outreach qlearn trial.csv --outcome Y --stages A1,A2 --responder R \\
        --covariates severity --tailoring A1=age --tailoring A2=A1,side_effects
    """
    from outreach_abm.report.smart import qlearn_lines
    from outreach_abm.studies.qlearn.study import qlearn as learn

    renamed = {}
    for text in rename or ():
        old, _, new = (part.strip() for part in text.partition("="))
        if not (old and new):
            raise InputError(f'is "{text}"; write it like "A1:1=call"', Place("--rename"))
        renamed[old] = new
    result = learn(
        data,
        outcome=outcome,
        stages=stages,
        responder=responder,
        covariates=covariates,
        tailoring=tailoring,
        minimize=minimize,
        id=patient,
        export=export,
        wait=wait,
        rename=renamed,
        study=study,
        variant=variant,
        policy=policy,
        replication=replication,
    )
    tell_notices(result.notices)
    show_result(result, qlearn_lines, as_json)
