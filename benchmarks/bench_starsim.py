"""The clinic's patients, left alone, against the same dynamics in Starsim."""

import numpy as np
import starsim as ss

from benchmarks.timing import Ratio, interleave, require_agreement
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

DAYS = 180
# The chance of a dose under each of five equally likely profiles of barriers.
DOSE_CHANCES = 0.65 ** np.array([0, 0, 1, 1, 2])
STRAIN_KEPT = np.exp(-1 / 35)
# SDs between runs of 5,000 patients, from 24 seeds of the plain Mesa model.
SD_BETWEEN_RUNS = {"adherence": 0.0035, "lapsed": 0.0025}


class Adherence(ss.Module):
    """Written as Starsim's guide does it, with its states and its distributions."""

    def __init__(self):
        super().__init__()
        self.define_pars(
            shock=ss.normal(0, np.sqrt(1 - STRAIN_KEPT**2)),
            changes=ss.bernoulli(0.003),
            new_profile=ss.randint(0, len(DOSE_CHANCES)),
            lapses=ss.bernoulli(0),
            lasts_days=ss.expon(45),
            takes=ss.bernoulli(0),
        )
        self.define_states(
            ss.FloatArr("frailty", default=ss.normal(0, 1)),
            ss.FloatArr("strain", default=ss.normal(0, 1)),
            ss.FloatArr("dose_chance"),
            ss.FloatArr("lapse_ends", default=0),
            ss.BoolState("lapsed"),
        )

    def init_results(self):
        super().init_results()
        self.define_results(ss.Result("doses", dtype=int))

    def init_post(self):
        super().init_post()
        self.draw_profiles(self.sim.people.auids)

    def draw_profiles(self, uids):
        self.dose_chance[uids] = DOSE_CHANCES[self.pars.new_profile.rvs(uids)]

    def step(self):
        pars, everybody = self.pars, self.sim.people.auids
        self.strain[:] = STRAIN_KEPT * self.strain.values + pars.shock.rvs(everybody)
        self.draw_profiles(pars.changes.filter(everybody))
        self.lapsed[self.lapsed & (self.lapse_ends <= self.ti)] = False
        well = (~self.lapsed).uids
        rate = np.exp(-6 + 0.8 * self.frailty[well] + 0.6 * self.strain[well])
        pars.lapses.set(p=1 - np.exp(-rate))
        struck = pars.lapses.filter(well)
        self.lapsed[struck] = True
        self.lapse_ends[struck] = self.ti + pars.lasts_days.rvs(struck)
        well = (~self.lapsed).uids
        pars.takes.set(p=self.dose_chance[well])
        self.results.doses[self.ti] = np.count_nonzero(pars.takes.rvs(well))


def run_starsim(size, seed):
    sim = ss.Sim(
        n_agents=size,
        custom=Adherence(),
        start=ss.days(1),
        stop=ss.days(DAYS),
        dt=ss.days(1),
        rand_seed=seed,
        verbose=0,
    )
    results = sim.run().results.adherence
    return {"adherence": results.doses.mean() / size, "lapsed": results.n_lapsed.mean() / size}


def measure(repeats):
    # Whatever either side imports or compiles on first use loads here, off the clock.
    run_starsim(100, 0)
    OutreachModel(load_scenario("clinic", changes={"days": 7}), "no_outreach").run()
    for size in (1000, 20_000, 200_000):
        yield compare(size, repeats)


def compare(size, repeats):
    # Both sides leave out what only calls and reports would read.
    hidden = {
        "frailty": {"normal": {"mean": 0, "sd": 1}},
        "strain": {"drift": {"memory": "35 days"}},
    }
    changes = {"population": {"size": size}, "patients.hidden": hidden, "report.by": []}
    changes |= {"channels": {}, "actions": {}, "policies": {"none": {"kind": "none"}}}
    scenario = load_scenario("clinic", changes=changes)
    ours, theirs = interleave(
        repeats,
        lambda repeat: OutreachModel(scenario, None, repeat).run().metrics,
        lambda repeat: run_starsim(size, repeat),
    )
    sds = {metric: sd * (5000 / size) ** 0.5 for metric, sd in SD_BETWEEN_RUNS.items()}
    require_agreement(ours.results, theirs.results, sds)
    return Ratio(f"{size:,} patients v. Starsim", ours.median_s, theirs.median_s, target=2)
