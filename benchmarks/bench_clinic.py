"""The clinic against the same model written plainly in Mesa and SimPy."""

from benchmarks.plain_clinic import Clinic
from benchmarks.timing import Ratio, interleave, require_agreement
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

# SDs between runs of 5,000 patients, from 24 seeds of the plain model.
SD_BETWEEN_RUNS = {
    "texts": {
        "adherence": 0.003,
        "lapsed": 0.0025,
        "opted_out": 0.0015,
        "sms.attempts": 3116,
        "cost": 37,
    },
    "stepped": {
        "adherence": 0.0022,
        "lapsed": 0.0013,
        "opted_out": 0.0021,
        "sms.attempts": 3113,
        "cost": 239,
        "voice.attempts": 412,
        "voice.reached": 225,
        "voice.wait_mean_min": 2.9,
        "human.orders": 141,
        "human.attempts": 342,
        "human.reached": 106,
        "human.overtime_min": 228,
        "human.utilization": 0.0058,
        "human.wait_mean_min": 112,
    },
}


def measure(repeats):
    yield compare("stepped", 5000, repeats, target=10, goal=20)
    yield compare("texts", 50_000, repeats, target=30)


def compare(policy, size, repeats, target, goal=None):
    scenario = load_scenario("clinic", changes={"population.size": size})
    # Whatever either side imports on first use loads here, off the clock.
    OutreachModel(load_scenario("clinic", changes={"days": 7}), policy).run()
    Clinic(policy, seed=0, days=7).run()
    ours, plain = interleave(
        repeats,
        lambda repeat: OutreachModel(scenario, policy, repeat).run().metrics,
        lambda repeat: Clinic(policy, seed=repeat, size=size).run(),
    )
    # Patients are independent under `texts`, the only policy that runs at another size.
    scale = (size / 5000) ** 0.5
    sds = {
        metric: sd / scale if metric in ("adherence", "lapsed", "opted_out") else sd * scale
        for metric, sd in SD_BETWEEN_RUNS[policy].items()
    }
    require_agreement(ours.results, plain.results, sds)
    name = f"clinic {policy}, {size:,}, v. plain Mesa"
    return Ratio(name, ours.median_s, plain.median_s, target, goal)
