"""`outreach sweep`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.core.errors import InputError
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


@simulates
def sweep(
    options: Options,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUES",
            help='A dotted key or parameter, and its values: a,b,c or 1..20 or "2..8 min by 2". '
            "Repeatable.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Show this metric in the table. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a grid of what-ifs on the same draws."""
    if metric and as_json:
        raise InputError("--json gives every metric; leave out --metric")

    from outreach_abm.report.grid import sweep_lines
    from outreach_abm.studies.sweep import run_sweep

    result = run_sweep(options, vary or (), metric or ())
    tell_notices(result.notices)
    answer(result.to_dict(), lambda: sweep_lines(result, metric or ()), as_json)
