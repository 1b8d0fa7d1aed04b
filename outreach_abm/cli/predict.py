"""`outreach predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, option, simulates
from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options

_TABLES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods")


Text = str | None


@simulates
def predict(
    options: Options,
    window: Annotated[str, option("TIME", "Foresee a lapse within this long.")] = "24 h",
    lead: Annotated[str, option("TIME", "How long before the window starts.")] = "0 h",
    drop_near: Annotated[
        Text, option("TIME", "Leave out negative windows this close to a lapse.")
    ] = None,
    model: Annotated[str, option("boosted|logistic", "What to fit.", "--model")] = "boosted",
    threshold: Annotated[
        float | None, option("P", "The chance that raises an alarm. Default: the base rate.")
    ] = None,
    by: Annotated[list[str] | None, option("NAME", "Also score by this. Repeatable.")] = None,
    explain: Annotated[Text, option("PATIENT", "Explain this patient's forecast.")] = None,
    at: Annotated[Text, option("WHEN", "That forecast's time. Default: its highest.")] = None,
    save: Annotated[Path | None, option("FILE", "Save the model, as JSON.")] = None,
    variant: Annotated[Text, option("NAME", "Scenario: its variant. Default: the first.")] = None,
    lapses: Annotated[Path | None, option("FILE", "Tables: a row for each lapse.")] = None,
    person: Annotated[Text, option("COLUMN", "Tables: the person. Default: id.", "--id")] = None,
    time: Annotated[Text, option("COLUMN", "Tables: a survey's time. Default: time.")] = None,
    onset: Annotated[Text, option("COLUMN", "Tables: a lapse's time. Default: onset.")] = None,
    items: Annotated[Text, option("A,B", "Tables: the answers. Default: all numbers.")] = None,
    timezone: Annotated[Text, option("ZONE", "Tables: convert times to this zone.")] = None,
    date_order: Annotated[Text, option("ORDER", "Tables: day_first or month_first.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find how well surveys foresee lapses, and save the model for policies.

    For your own data, give the table of surveys in place of SCENARIO, and --lapses.

    \b
    outreach predict curtin --window "7 days" --save week.json
    outreach predict surveys.csv --lapses lapses.csv --by sex
    """
    from outreach_abm.report.prediction import prediction_lines
    from outreach_abm.studies.predict.request import Request
    from outreach_abm.studies.predict.study import predict_scenario, predict_tables

    names = None if items is None else [name.strip() for name in items.split(",")]
    request = Request(
        *(window, lead, drop_near, cast(Any, model), threshold, by or (), explain, at, variant),
        *(person, time, onset, names, timezone, cast(Any, date_order)),
    )
    source = str(options.scenario)
    if lapses is not None:
        result = predict_tables(source, lapses, options, request, save)
    elif source.lower().endswith(_TABLES):
        raise InputError("a table of surveys needs its lapses; add --lapses FILE", Place(source))
    else:
        result = predict_scenario(options, request, save)
    tell_notices(result.notices)
    document = result.to_dict()
    answer(document, lambda: prediction_lines(document), as_json)
