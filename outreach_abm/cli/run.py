"""`outreach run`."""

from typing import TYPE_CHECKING

from outreach_abm.cli.answer import answer
from outreach_abm.cli.options import JsonOption, simulates
from outreach_abm.report.text import tell_notices

if TYPE_CHECKING:
    from outreach_abm.studies.running.options import Options


@simulates
def run(options: Options, as_json: JsonOption = False) -> None:
    """Simulate a scenario's policies and compare them."""
    from outreach_abm.report.terminal import comparison_lines
    from outreach_abm.studies.run import compare
    from outreach_abm.studies.running.arms import load_arms, notices_of

    arms = load_arms(options)
    tell_notices(notices_of(arms))
    comparison = compare("run", arms, options)
    answer(comparison.to_dict(), lambda: comparison_lines(comparison), as_json)
