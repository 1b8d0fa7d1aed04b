"""One trial of `campaign`, with its queues, against plain statsmodels scripts that have none."""

from math import inf
from statistics import fmean

import numpy as np
import statsmodels.api as sm
from scipy.linalg import block_diag

from benchmarks.timing import Ratio, interleave, require_agreement
from outreach_abm.studies.power.design import Question, plan_analysis
from outreach_abm.studies.running.arms import load_arms
from outreach_abm.studies.running.jobs import Job, simulate
from outreach_abm.studies.running.options import Options

SIZE, TRIALS = 1000, 5
TERMS = {"main": [6], "age": [7], "race": [8, 9, 10], "chronic": [11]}
SD_BETWEEN_TRIALS = {"responded": 0.016, "rejected": 0.7}


def plain_trial(seed):
    """Each stage's patients, design matrix and responses."""
    rng = np.random.default_rng(seed)
    age, race, chronic = (rng.integers(*ends, SIZE) for ends in ((18, 91), (0, 4), (0, 2)))
    traits = np.column_stack([age, race == 1, race == 2, race == 3, chronic])
    rows, stages = np.arange(SIZE), []
    for suits_second in (age > 50, race < 2, chronic == 1):
        arm = rng.integers(0, 2, len(rows))
        responded = rng.random(len(rows)) < 0.15 + 0.15 * (arm == suits_second[rows])
        terms = np.column_stack([np.ones(len(rows)), traits[rows] - traits[rows].mean(axis=0)])
        stages.append((rows, np.hstack([terms, arm[:, None] * terms]), responded.astype(float)))
        rows = rows[~responded]
    return stages, 1 - len(rows) / SIZE


def wald_tests(fit, stage, first=0):
    picks = np.eye(len(fit.params))[first:]
    return {
        f"p.stage{stage}.{name}": fit.wald_test(picks[terms], scalar=True).pvalue
        for name, terms in TERMS.items()
    }


def by_glm(seed):
    stages, responded = plain_trial(seed)
    found = {"responded": responded}
    for number, (_, design, outcome) in enumerate(stages, 1):
        found |= wald_tests(sm.GLM(outcome, design, sm.families.Binomial()).fit(), number)
    return found


def by_gee(seed):
    stages, responded = plain_trial(seed)
    rows, designs, outcomes = zip(*stages, strict=True)
    fit = sm.GEE(
        np.concatenate(outcomes),
        block_diag(*designs),
        np.concatenate(rows),
        family=sm.families.Binomial(),
        cov_struct=sm.cov_struct.Exchangeable(),
    ).fit()
    found = {"responded": responded}
    for number in (1, 2, 3):
        found |= wald_tests(fit, number, first=12 * (number - 1))
    return found


def batch(trial, count):
    """A side that does `count` trials, and gives the share responding and the tests rejected."""

    def side(repeat):
        trials = [trial(repeat * count + each) for each in range(count)]
        return {
            "responded": fmean(each["responded"] for each in trials),
            "rejected": fmean(
                sum(p < 0.05 for name, p in each.items() if name.startswith("p."))
                for each in trials
            ),
        }

    return side


def measure(repeats):
    question = Question(moderators=("age", "race", "chronic"))
    arm, analysis = plan_analysis(load_arms(Options("campaign"))[0], question)

    def ours(replication):
        job = Job("", arm.scenario, arm.policy, replication, analysis=analysis)
        return simulate(job, None).result.metrics

    ours(0), by_glm(0)  # Whatever loads on first use does so off the clock.
    mine, glm, gee = interleave(
        repeats, batch(ours, TRIALS), batch(by_glm, TRIALS), batch(by_gee, 1)
    )
    require_agreement(mine.results, glm.results + gee.results, SD_BETWEEN_TRIALS)
    ours_s = mine.median_s / TRIALS
    yield Ratio("trial v. GEE script", ours_s, gee.median_s, target=20)
    yield Ratio("trial v. GLM script", ours_s, glm.median_s / TRIALS, inf, goal=0.5, is_cost=True)
