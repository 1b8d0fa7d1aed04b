"""`outreach economics`."""

from typing import Annotated

from typer import Option

from outreach_abm.cli.answer import show_result
from outreach_abm.cli.options import BetterOption, DatabaseArgument, JsonOption, StudyOption


def economics(
    database: DatabaseArgument,
    outcome: Annotated[
        str, Option(metavar="METRIC", help="What the money buys, such as responded.")
    ],
    worth: Annotated[
        float | None, Option(metavar="AMOUNT", help="What one outcome is worth to you.")
    ] = None,
    better: BetterOption = None,
    study: StudyOption = None,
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
    show_result(result, economics_lines, as_json)
