"""`outreach regimes` and `outreach qlearn`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from outreach_abm.cli.options import JsonOption
from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.text import show, show_json, tell


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


Data = Annotated[Path, Argument(metavar="DATA", help="A trial's table, or a results file.")]
Outcome = Annotated[str, _option("Y", "The column of the final outcome.")]
Stages = Annotated[str | None, _option("A1,A2", "The columns of arms. Default for a run: all.")]
Responder = Annotated[str | None, _option("R", "The column of responses between each two stages.")]
Minimize = Annotated[bool, Option("--minimize", help="A lower outcome is better.")]
Id = Annotated[str | None, _option("COLUMN", "The patient, who must not repeat.", "--id")]
Study = Annotated[int | None, _option("N", "Results file: the run's study.")]
Variant = Annotated[str | None, _option("NAME", "Results file: its variant.")]
Policy = Annotated[str | None, _option("NAME", "Results file: its policy.")]
Replication = Annotated[int | None, _option("N", "Results file: its replication.")]


def regimes(
    data: Data,
    outcome: Outcome,
    stages: Stages = None,
    responder: Responder = None,
    probability: Annotated[
        str | None,
        _option("P", "Known chances, for all stages or each: 0.5, ARM=0.67 or a column."),
    ] = None,
    minimize: Minimize = False,
    patient: Id = None,
    study: Study = None,
    variant: Variant = None,
    policy: Policy = None,
    replication: Replication = None,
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
    for notice in result.notices:
        tell(f"note: {notice}")
    if as_json:
        show_json(result.to_dict())
    else:
        show(regimes_lines(result))


def qlearn(
    data: Data,
    outcome: Outcome,
    stages: Stages = None,
    responder: Responder = None,
    covariates: Annotated[
        list[str] | None, _option("[STAGE=]a,b", "Columns that predict the outcome. Repeatable.")
    ] = None,
    tailoring: Annotated[
        list[str] | None, _option("[STAGE=]a,b", "Columns that a choice may use. Repeatable.")
    ] = None,
    minimize: Minimize = False,
    export: Annotated[Path | None, _option("FILE", "Save the rules as a policy.")] = None,
    wait: Annotated[str | None, _option("TIME", "A table's export: time between stages.")] = None,
    rename: Annotated[
        list[str] | None,
        _option("OLD=NEW", "Export: STAGE:ARM=ACTION or COLUMN=EXPRESSION. Repeatable."),
    ] = None,
    patient: Id = None,
    study: Study = None,
    variant: Variant = None,
    policy: Policy = None,
    replication: Replication = None,
    as_json: JsonOption = False,
) -> None:
    """Learn which arm to give whom at each stage of a SMART, by Q-learning.

    \b
    outreach qlearn trial.csv --outcome Y --stages A1,A2 --responder R \\
        --covariates severity --tailoring A1=age --tailoring A2=A1,side_effects
    """
    from outreach_abm.report.smart import qlearn_lines
    from outreach_abm.studies.qlearn import qlearn as learn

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
    for notice in result.notices:
        tell(f"note: {notice}")
    if as_json:
        show_json(result.to_dict())
    else:
        show(qlearn_lines(result))
