"""`outreach check`."""

from outreach_abm.cli.options import JsonOption, PluginOption, ScenarioArgument, SetOption
from outreach_abm.report.text import show, show_json, tell_notices, under_headings, wrap


def check(
    scenario: ScenarioArgument,
    changes: SetOption = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether a scenario is valid, what it means, and how much work it makes."""
    from outreach_abm.report.offered import load_lines
    from outreach_abm.studies.starting.check import check

    checked = check(scenario, set=changes, plugins=plugin or ())
    tell_notices(checked.notices)
    if as_json:
        show_json(checked.to_dict())
        return
    lines = wrap(f"{scenario} is valid.")
    lines += under_headings(checked.meaning)
    if checked.offered_load:
        lines += ["", *load_lines(checked.offered_load)]
    show(lines)
