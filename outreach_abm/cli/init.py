"""`outreach init`."""

import shlex
from typing import Annotated

from typer import Argument

from outreach_abm.report.text import show


def init(
    name: Annotated[str, Argument(metavar="NAME", help="The file to write, as NAME.yaml.")],
) -> None:
    """Write a commented scenario to start from."""
    from outreach_abm.studies.init import init

    path = init(name)
    show([f"Wrote {path}. Edit it, then:", f"  outreach run {shlex.quote(str(path))}"])
