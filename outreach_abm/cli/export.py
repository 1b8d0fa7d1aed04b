"""`outreach export` and `outreach trace`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from outreach_abm.cli.answer import show_result
from outreach_abm.cli.options import DatabaseArgument, JsonOption, StudyOption

Variant = Annotated[str | None, Option(metavar="NAME", help="Only this variant.")]
Policy = Annotated[str | None, Option(metavar="NAME", help="Only this policy.")]
Replication = Annotated[int | None, Option(metavar="N", help="Only this replication, from 0.")]


def export(
    database: DatabaseArgument,
    format: Annotated[
        str | None,
        Option(metavar="csv|parquet|excel", help="Default: as --out ends, or else csv."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A new file, or a folder. Default: beside the database."),
    ] = None,
    view: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Such as summary or contacts. Repeatable. Default: all."),
    ] = None,
    study: StudyOption = None,
    variant: Variant = None,
    policy: Policy = None,
    replication: Replication = None,
    as_json: JsonOption = False,
) -> None:
    """Write a study's tables as CSV, Parquet or Excel."""
    from outreach_abm.report.export import export, export_lines

    result = export(
        database,
        out=out,
        format=format,
        views=[name.strip() for text in view or () for name in text.split(",")],
        study=study,
        variant=variant,
        policy=policy,
        replication=replication,
    )
    show_result(result, export_lines, as_json)


def trace(
    database: DatabaseArgument,
    patient: Annotated[
        int | None, Option(metavar="N", help="The patient's number, from 0.")
    ] = None,
    roster_id: Annotated[
        str | None, Option("--id", metavar="ID", help="Or the patient's id in the roster.")
    ] = None,
    study: StudyOption = None,
    variant: Variant = None,
    policy: Policy = None,
    replication: Replication = None,
    as_json: JsonOption = False,
) -> None:
    """Tell one patient's story, with why each contact was ordered."""
    from outreach_abm.report.trace import trace_lines
    from outreach_abm.studies.trace import trace

    result = trace(
        database,
        patient=patient,
        id=roster_id,
        study=study,
        variant=variant,
        policy=policy,
        replication=replication,
    )
    show_result(result, trace_lines, as_json)
