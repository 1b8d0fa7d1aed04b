"""`outreach power`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


@simulates
def power(
    options: Options,
    size: Annotated[
        list[str] | None,
        Option(metavar="N,N", help="Numbers of patients. Default: the scenario's."),
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Trials to simulate at each size. Default: 1,000.")
    ] = None,
    moderators: Annotated[
        list[str] | None, Option(metavar="A,B", help="Test whether these change an arm's effect.")
    ] = None,
    outcome: Annotated[
        str | None,
        Option(metavar="NAME", help="One of `outcomes`. Default: response before the next stage."),
    ] = None,
    controls: Annotated[
        list[str] | None, Option(metavar="A,B", help="Baseline columns to adjust for.")
    ] = None,
    alpha: Annotated[float, Option(metavar="P", help="Each test's two-sided level.")] = 0.05,
    gee: Annotated[
        bool, Option("--gee", help="Fit all stages in one exchangeable GEE. Far slower.")
    ] = False,
    regimes: Annotated[
        bool, Option("--regimes", help="Also compare the embedded regimes, and pick the best.")
    ] = False,
    minimize: Annotated[
        bool, Option("--minimize", help="The best regime has the lowest outcome.")
    ] = False,
    within: Annotated[
        float | None, Option(metavar="X", help="A regime this close to the best counts as best.")
    ] = None,
    target: Annotated[
        float | None,
        Option("--power", metavar="P", help="Find the smallest size with this power, such as 0.8."),
    ] = None,
    test: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What --power is for, such as stage2.race, regimes.1v3 or regimes.best. "
            "Default: the first main effect.",
        ),
    ] = None,
    holm: Annotated[
        bool, Option("--holm", help="--power must hold after Holm's correction.")
    ] = False,
    max_size: Annotated[
        int | None, Option(metavar="N", help="Where --power gives up. Default: 20,000.")
    ] = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="The scenario's variant. Default: the first.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find a trial's power, or how many patients it needs."""
    from outreach_abm.report.power import power_lines
    from outreach_abm.studies.power.study import Request, run_power

    request = Request(
        size=size,
        trials=trials,
        moderators=",".join(moderators or ()),
        outcome=outcome,
        controls=",".join(controls or ()),
        alpha=alpha,
        gee=gee,
        regimes=regimes,
        minimize=minimize,
        within=within,
        power=target,
        test=test,
        holm=holm,
        max_size=max_size,
        variant=variant,
    )
    result = run_power(options, request)
    tell_notices(result.notices)
    document = result.to_dict()
    answer(document, lambda: power_lines(document), as_json)
