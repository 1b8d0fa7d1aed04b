"""`outreach staff`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


@simulates
def staff(
    options: Options,
    channel: Annotated[str, Option(metavar="NAME", help="The call channel to staff.")],
    target: Annotated[
        list[str],
        Option(metavar="TEXT", help='In quotes, as "human.service_level >= 80%". Repeatable.'),
    ],
    vary: Annotated[
        str | None,
        Option(metavar="KEY", help="The key or parameter that holds the number of staff."),
    ] = None,
    add: Annotated[
        str | None,
        Option(
            metavar="SHIFT",
            help='How many to add to the team, on "weekdays: Mon-Fri, hours: 09:00-17:00".',
        ),
    ] = None,
    max_staff: Annotated[
        int | None, Option(metavar="N", help="The most staff to try. Default: 10,000.")
    ] = None,
    max_replications: Annotated[
        int | None,
        Option(metavar="N", help="The most for a close call. Default: 8 times the replications."),
    ] = None,
    shifts: Annotated[
        str | None,
        Option(metavar="FILE", help="A table of allowed shifts: find the cheapest rota from them."),
    ] = None,
    rota_out: Annotated[
        str | None,
        Option(metavar="FILE", help="A new file for that rota. Default: results/NAME-rota.csv."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the fewest staff that meet every target, or the cheapest rota."""
    if shifts is not None:
        for option, value in (("--vary", vary), ("--add", add), ("--max-staff", max_staff)):
            if value is not None:
                problem = 'cannot go with --shifts; limit each shift in a column "most"'
                raise InputError(problem, Place(option))
        _rota(options, channel, target, shifts, rota_out, max_replications, as_json)
        return
    if rota_out is not None:
        raise InputError("only --shifts finds a rota; add it, or remove this", Place("--rota-out"))
    from outreach_abm.report.staffing import staffing_lines
    from outreach_abm.studies.staff.study import fewest_staff
    from outreach_abm.studies.staff.targets import parse_targets

    targets = parse_targets(target)
    staffing = fewest_staff(options, channel, targets, vary, max_staff, max_replications, add)
    tell_notices(staffing.notices)
    answer(staffing.to_dict(), lambda: staffing_lines(staffing), as_json)


def _rota(
    options: Options,
    channel: str,
    targets: list[str],
    shifts: str,
    rota_out: str | None,
    max_replications: int | None,
    as_json: bool,
) -> None:
    from outreach_abm.report.rota import rota_lines
    from outreach_abm.studies.rota.study import cheapest_rota

    found = cheapest_rota(options, channel, targets, shifts, rota_out, max_replications)
    tell_notices(found.notices)
    answer(found.to_dict(), lambda: rota_lines(found), as_json)
