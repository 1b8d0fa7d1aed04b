"""`outreach init` and `outreach samples`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from outreach_abm.report.text import show, under_headings, wrap


class Order(StrEnum):
    day_first = "day_first"
    month_first = "month_first"


def init(
    name: Annotated[str, Argument(metavar="NAME", help="The file to write, as NAME.yaml.")],
    roster: Annotated[
        Path | None, Option(metavar="FILE", help="Your patients, a row each: CSV or Excel.")
    ] = None,
    rota: Annotated[
        Path | None, Option(metavar="FILE", help="Who works when in a week: CSV or Excel.")
    ] = None,
    date_order: Annotated[
        Order | None, Option(help="How to read dates such as 01/02/2027.")
    ] = None,
    pickup: Annotated[
        float | None, Option(metavar="P", help="The share of calls answered. Default: 0.27.")
    ] = None,
    talk: Annotated[
        float | None, Option(metavar="MINUTES", help="Staff's mean talk time. Default: 8.")
    ] = None,
) -> None:
    """Write a commented scenario to start from, with your roster and rota."""
    from outreach_abm.studies.starting.init import write_starter

    starter = write_starter(
        name, roster, rota, date_order.value if date_order else None, pickup, talk
    )
    lines = wrap(f"Wrote {starter.path}.")
    lines += under_headings(starter.said)
    file = shlex.quote(str(starter.path))
    staff = [f"outreach staff {file} --channel human", '--target "human.service_level >= 80%"']
    if starter.rota:
        skills = f", skills: [{', '.join(starter.skills)}]" if starter.skills else ""
        staff.append("--add " + shlex.quote(f"weekdays: Mon-Fri, hours: 09:00-17:00{skills}"))
    more = "more " if starter.rota else ""
    assumed = (
        f"It assumes that {starter.pickup:.0%} of calls are answered (--pickup), and that staff "
        f"then talk for {starter.talk_min:g} minutes (--talk). Its other values are assumptions "
        "too: put in your own before you act on an answer."
    )
    show(
        [
            *lines,
            "",
            *wrap(assumed),
            "",
            f"How many {more}staff would try 80% of patients within two business days:",
            "  " + " \\\n    ".join(staff),
            "Which policy does best with the team as it is:",
            f"  outreach run {file}",
        ]
    )


def samples(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write them.")] = Path(),
) -> None:
    """Write a made-up roster, rota and logs to try the other commands on."""
    from outreach_abm.studies.starting.samples import samples

    show(f"Wrote {path}." for path in samples(folder))
