"""`outreach report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from outreach_abm.cli.options import BetterOption, DatabaseArgument, JsonOption
from outreach_abm.report.text import show, show_json, wrap


def report(
    database: DatabaseArgument,
    study: Annotated[
        int | None, Option(metavar="N", help="The study to show. Default: the latest.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What a run or sweep is judged by. Default: its outcome."),
    ] = None,
    better: BetterOption = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Default: NAME-STUDY.html, beside the database."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a stored study as one HTML page that works offline."""
    from outreach_abm.reporting import report

    result = report(
        database, study=study, metric=metric, better=better.value if better else None, out=out
    )
    if as_json:
        show_json(result.to_dict())
        return
    finding = result.finding
    warnings = [f"! {text}" for text in finding.warnings]
    texts = (finding.headline, *warnings, *finding.paragraphs)
    show([*(line for text in texts for line in (*wrap(text), "")), f"Report: {result.path}"])
