"""The engine is compiled once, whatever it runs."""

from outreach_abm.channels.loop import entries
from outreach_abm.metrics.tally import add_rows
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario


def test_no_scenario_needs_the_loop_compiled_anew():
    for name in ("clinic", "campaign", "program", "discharge", "screening", "learning"):
        scenario = load_scenario(name, changes={"days": 8, "warmup": "0 days"})
        for policy in scenario.policies:
            OutreachModel(scenario, policy).run()
    compiled = [entries.run, entries.draw_turns, entries.place_all, entries.place_one]
    compiled += [entries.end, entries.finish, add_rows]
    assert [len(each.signatures) for each in compiled] == [1] * len(compiled)
