"""`outreach calibrate`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.core.errors import InputError
from outreach_abm.report.text import show, show_json, tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


def _for_log(text: str, metavar: str = "E") -> Any:
    return Option(metavar=metavar, help=f"Log: {text}")


@simulates
def calibrate(
    options: Options,
    talk: Annotated[str | None, _for_log("how long an answered call lasted.")] = None,
    wait: Annotated[str | None, _for_log("how long the caller was in the queue.")] = None,
    abandoned: Annotated[str | None, _for_log("whether the caller hung up.")] = None,
    answered: Annotated[str | None, _for_log("whether an outbound call was answered.")] = None,
    arrival: Annotated[str | None, _for_log("when it began, such as 'date + time'.")] = None,
    where: Annotated[str | None, _for_log("the rows to use.")] = None,
    unit: Annotated[str | None, _for_log("the unit of plain numbers.", "s|min|h|ms")] = None,
    date_format: Annotated[str | None, _for_log("such as %d/%m/%y.", "PATTERN")] = None,
    origin: Annotated[str | None, _for_log("what numeric arrivals count from.", "DATE")] = None,
    channel: Annotated[str | None, _for_log("the fragment's. Default: human.", "NAME")] = None,
    fit: Annotated[
        list[str] | None, Option(metavar="NAME=LOW..HIGH", help="A parameter to fit. Repeatable.")
    ] = None,
    observed: Annotated[
        list[str] | None, Option(metavar="METRIC=X", help="A figure to match. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate settings from a call log, or fit a scenario's parameters.

    For a log, give its file in place of SCENARIO. Each E is an expression on its columns, and
    --out FILE.yaml saves the settings as a scenario fragment.

    \b
    outreach calibrate calls.csv --talk talk --wait wait --unit s \\
        --abandoned "outcome == 'hang up'" --arrival "date + time"
    outreach calibrate my.yaml --fit talk=2..8 --observed human.utilization=0.8
    """
    from outreach_abm.report.calibration import fit_lines, log_lines

    for_log = {
        "talk": talk,
        "wait": wait,
        "abandoned": abandoned,
        "answered": answered,
        "arrival": arrival,
        "where": where,
        "unit": unit,
        "date_format": date_format,
        "origin": origin,
        "channel": channel,
    }
    given = {name: value for name, value in for_log.items() if value is not None}
    if fit or observed:
        from outreach_abm.studies.calibrate.parameters import fit_parameters

        if given:
            name = next(iter(given)).replace("_", "-")
            raise InputError(
                f"--{name} is for a call log, and --fit for a scenario; run them apart"
            )
        fitted = fit_parameters(options, fit or [], observed or [])
        notices, document, lines = fitted.notices, fitted.to_dict(), fit_lines(fitted)
    else:
        from outreach_abm.studies.calibrate.study import calibrate

        if given and replace(options, out=None) != type(options)(options.scenario):
            raise InputError(
                "reading a call log simulates nothing; leave out --set, --seed, --workers and the "
                "other options of `run`"
            )
        result = calibrate(str(options.scenario), out=options.out or None, **given)
        notices, document, lines = result.notices, result.to_dict(), log_lines(result, options.out)
    tell_notices(notices)
    if fit or observed:
        answer(document, lambda: lines, as_json)
    elif as_json:
        show_json(document)
    else:
        show(lines)
