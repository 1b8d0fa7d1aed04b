"""LinUCB's choosing and learning against MABWiser's, on the same batches of patients."""

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

from benchmarks.timing import Ratio, interleave
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.load import load_scenario

PATIENTS, BATCHES = 10_000, 60
ACTIONS, FEATURES = 4, 6  # As in piette3, with the intercept.


def make_batches():
    """Each day's features, and the reward that each action would bring each patient."""
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(FEATURES), ACTIONS)
    for _ in range(BATCHES):
        features = np.vstack([np.ones(PATIENTS), rng.random((FEATURES - 1, PATIENTS))])
        yield features, (rng.random((ACTIONS, PATIENTS)) < weights @ features).astype(float)


def measure(repeats):
    scenario = load_scenario("piette3", changes={"population.size": PATIENTS})
    policies = [OutreachModel(scenario, "linucb").controllers[0].policy for _ in range(repeats)]
    rows = np.arange(PATIENTS)
    # Untrained actions tie, and the two break ties differently, so both start from one batch.
    (first, first_rewards), *batches = make_batches()
    spread = rows % ACTIONS
    contexts = [np.ascontiguousarray(features.T) for features, _ in batches]

    def earned(rewards, picked):
        return rewards.take(picked * PATIENTS + rows)

    def ours(repeat):
        policy, choices = policies[repeat], []
        policy.models.learn(rows, first, spread, first_rewards[spread, rows])
        for day, (features, rewards) in enumerate(batches):
            predicted = policy.models.predict(rows, features)
            picked, *_ = policy._choose(Frame(rows, day, 0), *predicted)
            policy.models.learn(rows, features, picked, earned(rewards, picked))
            choices.append(picked)
        return choices

    def mabwiser(_):
        bandit, choices = MAB(list(range(ACTIONS)), LearningPolicy.LinUCB(1.0, 1.0)), []
        bandit.fit(spread, first_rewards[spread, rows], first.T)
        for context, (_, rewards) in zip(contexts, batches, strict=True):
            picked = np.array(bandit.predict(context))
            bandit.partial_fit(picked, earned(rewards, picked), context)
            choices.append(picked)
        return choices

    our, other = interleave(repeats, ours, mabwiser)
    if differing := np.count_nonzero(np.array(our.results) != np.array(other.results)):
        raise SystemExit(f"The sides disagree on {differing:,} choices.")
    yield Ratio("linucb v. MABWiser", our.median_s, other.median_s, target=5)
