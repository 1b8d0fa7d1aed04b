"""`outreach rollout`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


@simulates
def rollout(
    options: Options,
    stage: Annotated[
        int | None, Option(min=1, metavar="N", help="The randomized stage. Default: the first.")
    ] = None,
    outcome: Annotated[
        str | None,
        Option(metavar="NAME", help="An outcome, or responded. Default: the first of these."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="ARM", help="The control arm. Default: none, or the first.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Set a trial's effect beside the effect when everybody gets an arm."""
    from outreach_abm.report.rollout import rollout_lines
    from outreach_abm.studies.rollout import roll_out

    result = roll_out(options, stage, outcome, against)
    tell_notices(result.comparison.notices)
    answer(result.to_dict(), lambda: rollout_lines(result), as_json)
