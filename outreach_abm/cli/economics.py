"""`outreach economics`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from outreach_abm.cli.options import JsonOption
from outreach_abm.cli.sensitivity import Better
from outreach_abm.report.text import show, show_json


def economics(
    database: Annotated[Path, Argument(metavar="DB", help="A results database.")],
    outcome: Annotated[
        str, Option(metavar="METRIC", help="What the money buys, such as responded.")
    ],
    worth: Annotated[
        float | None, Option(metavar="AMOUNT", help="What one outcome is worth to you.")
    ] = None,
    better: Annotated[
        Better | None, Option(help="Needed where the metric's name does not say.")
    ] = None,
    study: Annotated[
        int | None, Option(metavar="N", help="The study to read. Default: the latest.")
    ] = None,
    variant: Annotated[
        list[str] | None, Option(metavar="NAME", help="Compare only this variant. Repeatable.")
    ] = None,
    policy: Annotated[
        list[str] | None, Option(metavar="NAME", help="Compare only this policy. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find what each added outcome costs, in a stored comparison."""
    from outreach_abm.report.economics import economics_lines
    from outreach_abm.studies.economics import economics

    result = economics(
        database,
        outcome=outcome,
        worth=worth,
        better=better.value if better else None,
        study=study,
        variants=variant or (),
        policies=policy or (),
    )
    if as_json:
        show_json(result.to_dict())
    else:
        show(economics_lines(result))
