"""The bundled M/M/14 line against the same queue in Ciw."""

import ciw

from benchmarks.timing import Ratio, interleave, require_agreement
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

DAY_MIN = 24 * 60
# SDs between runs: of a Poisson count, and from 20 seeds in Ciw.
SD_BETWEEN_RUNS = {
    "human.inbound.calls": 373,
    "human.inbound.wait_mean_min": 0.0066,
    "human.inbound.service_level": 0.004,
}


def run_ciw(seed, days=30):
    ciw.seed(seed)
    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(200 / 60)],
        service_distributions=[ciw.dists.Exponential(1 / 3)],
        number_of_servers=[14],
    )
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(days * DAY_MIN)
    waits = [
        record.waiting_time
        for record in simulation.get_all_records()
        if record.arrival_date >= DAY_MIN
    ]
    return {
        "human.inbound.calls": len(waits),
        "human.inbound.wait_mean_min": sum(waits) / len(waits),
        "human.inbound.service_level": sum(wait <= 20 / 60 for wait in waits) / len(waits),
    }


def measure(repeats):
    scenario = load_scenario("queue")
    # Whatever either side imports on first use loads here, off the clock.
    OutreachModel(load_scenario("queue", changes={"days": 2})).run()
    run_ciw(0, days=2)
    ours, theirs = interleave(
        repeats, lambda repeat: OutreachModel(scenario, None, repeat).run().metrics, run_ciw
    )
    require_agreement(ours.results, theirs.results, SD_BETWEEN_RUNS)
    yield Ratio("queue v. Ciw", ours.median_s, theirs.median_s, target=3, goal=5)
