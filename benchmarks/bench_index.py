"""The clinic under `index`, against threshold rules that make about as many calls."""

from benchmarks.timing import Ratio, interleave
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

INDEX = {"policies.stepped.1": {"kind": "index", "actions": ["counsel", "check_in"]}}
# `stepped` makes as many voice calls as `index` only with a looser rule for check-ins.
RULES = {"policies.stepped.1.rules.1.when": "missed_days >= 1 and days_since_reached('voice') > 3"}
ALLOWED_GAP = 0.1


def measure(repeats):
    def side(changes):
        # Whatever is imported on first use loads here, off the clock.
        OutreachModel(load_scenario("clinic", changes=changes | {"days": 7}), "stepped").run()
        scenario = load_scenario("clinic", changes=changes)
        return lambda repeat: OutreachModel(scenario, "stepped", repeat).run().metrics

    index, rules = interleave(repeats, side(INDEX), side(RULES))
    for metric in ("voice.attempts", "human.attempts"):
        ours, other = (sum(run[metric] for run in each.results) for each in (index, rules))
        if abs(ours / other - 1) > ALLOWED_GAP:
            raise SystemExit(f"The sides differ in {metric}: {ours:,.0f} and {other:,.0f}.")
    name = "clinic index v. rules, same calls"
    yield Ratio(name, index.median_s, rules.median_s, target=2, is_cost=True)
