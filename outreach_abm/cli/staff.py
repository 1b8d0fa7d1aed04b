"""`outreach staff`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.report.text import show, show_json, tell

if TYPE_CHECKING:
    from outreach_abm.studies.study import Options


@simulates
def staff(
    options: "Options",
    channel: Annotated[str, Option(metavar="NAME", help="The call channel to staff.")],
    target: Annotated[
        list[str],
        Option(metavar="TEXT", help='In quotes, as "human.service_level >= 80%". Repeatable.'),
    ],
    vary: Annotated[
        str | None,
        Option(metavar="KEY", help="The key or parameter that holds the number of staff."),
    ] = None,
    max_staff: Annotated[
        int | None, Option(metavar="N", help="The most staff to try. Default: 10,000.")
    ] = None,
    max_replications: Annotated[
        int | None,
        Option(metavar="N", help="The most for a close call. Default: 8 times the replications."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the fewest staff that meet every target."""
    from outreach_abm.report.staffing import staffing_lines
    from outreach_abm.studies.staff import fewest_staff
    from outreach_abm.studies.targets import parse_targets

    targets = parse_targets(target)
    staffing = fewest_staff(options, channel, targets, vary, max_staff, max_replications)
    for notice in staffing.notices:
        tell(f"note: {notice}")
    if as_json:
        show_json(staffing.to_dict())
    else:
        show(staffing_lines(staffing))
