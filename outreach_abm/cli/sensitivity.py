"""`outreach sensitivity`."""

import inspect
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import Better, Events, JsonOption, simulates
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


class Method(StrEnum):
    tornado = "tornado"
    morris = "morris"
    sobol = "sobol"


@simulates
def sensitivity(
    options: Options,
    ranges: Annotated[
        list[str] | None,
        Option(
            "--range",
            metavar="KEY=LOW..HIGH",
            help='A dotted key or parameter, and its range: 0.2..0.6 or "2..8 min". Repeatable. '
            "Default: each parameter, or else each effect, rate and mean, ±20%.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="A metric, or arithmetic on them. Default: the first outcome."),
    ] = None,
    better: Annotated[
        Better | None, Option(help="Default: what is usual for the metric, or else higher.")
    ] = None,
    method: Annotated[
        Method, Option(help="A tornado moves one assumption at a time; the others, all together.")
    ] = Method.tornado,
    samples: Annotated[
        int | None, Option(metavar="N", help="Default: 10 for morris, 128 for sobol.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find which assumptions move the answer, or change the best policy."""
    from outreach_abm.report.sensitivity import sensitivity_lines
    from outreach_abm.studies.sensitivity.study import run_sensitivity

    result = run_sensitivity(
        options, ranges or (), metric, better.value if better else None, method.value, samples
    )
    tell_notices(result.notices)
    answer(result.to_dict(), lambda: sensitivity_lines(result), as_json)


# A log for each of hundreds of points would fill the disk.
sensitivity.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        each.replace(default=Events.none) if each.name == "events" else each
        for each in inspect.signature(sensitivity).parameters.values()
    ]
)
