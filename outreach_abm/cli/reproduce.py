"""`outreach reproduce`."""

import inspect
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from outreach_abm.cli.answer import show_result
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options

PaperArgument = Annotated[str, Argument(metavar="PAPER", help="Its first author, such as piette.")]


@simulates
def reproduce(options: Options, as_json: JsonOption = False) -> None:
    """Set a paper's published figures beside ours."""
    from outreach_abm.papers.display import reproduction_lines
    from outreach_abm.papers.reproduce import run_reproduction

    result = run_reproduction(options)
    tell_notices(result.notices)
    show_result(result, reproduction_lines, as_json)


# A paper stands where other commands take a scenario.
_scenario, *_others = inspect.signature(reproduce).parameters.values()
reproduce.__annotations__[_scenario.name] = PaperArgument
reproduce.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [_scenario.replace(annotation=PaperArgument), *_others]
)
