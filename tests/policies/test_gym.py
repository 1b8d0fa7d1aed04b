import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

from outreach_abm import InputError, OutreachModel, load_scenario
from outreach_abm.gym import LARGEST, OutreachEnv

SMALL = {"population.size": 40, "days": 12}


def clinic(**options):
    defaults = {"actions": ["counsel", "check_in"], "reward": "adherence(1)", "set": SMALL}
    observes = ["missed_days", "days_since_reached('human')"]
    return OutreachEnv("clinic", **(defaults | {"observes": observes} | options))


def play(env, choose, replication=0):
    observation, _ = env.reset(options={"replication": replication})
    rewards, over = [], False
    while not over:
        observation, reward, _, over, info = env.step(choose(observation))
        rewards.append(reward)
    return rewards, info["metrics"]


def test_passes_gymnasiums_checker():
    check_env(clinic(), skip_render_check=True)


def test_an_episode_equals_the_run_of_the_same_rule():
    rule = {"kind": "rules", "rules": [{"when": "missed_days >= 2", "action": "counsel"}]}
    scenario = load_scenario("clinic", changes=SMALL | {"policies.stepped.1": rule})
    expected = OutreachModel(scenario, "stepped", 3).run().metrics
    env = clinic(actions=["counsel"], beside="texts")
    rewards, metrics = play(env, lambda seen: (seen[:, 1] >= 2) * 1, replication=3)
    assert metrics == expected
    assert expected["human.reached"] > 0
    # Each day's dose is paid out once, at the next morning's wake or the run's end.
    assert len(rewards) == 12
    assert sum(rewards) == pytest.approx(expected["adherence"] * 40 * 12)


def test_received_counts_from_the_decision():
    changes = SMALL | {"channels.sms.delivered": 1, "patients.fatigue.opt_out": 0}
    env = clinic(actions=["reminder"], reward="received('reminder')", set=changes)
    turns = iter([1, 0] * 6)
    rewards, _ = play(env, lambda seen: np.full(40, next(turns)))
    assert rewards == [40, 0] * 6


def test_only_selected_patients_are_shown_and_contacted():
    env = clinic(actions=["reminder"], controller={"who": "patient < 5", "every": "2 days"})
    observation, _ = env.reset(seed=1)
    assert observation[:5].tolist() == [[1, 0, LARGEST]] * 5
    assert not observation[5:].any()
    _, metrics = play(env, lambda seen: np.ones(40, int))
    assert metrics["sms.orders"] == 5 * 6


def test_hidden_state_needs_an_oracle():
    with pytest.raises(InputError, match="hidden"):
        clinic(observes=["lapsed"])
    assert clinic(observes=["lapsed"], controller={"oracle": True}).scenario.is_oracle("gymnasium")


def test_misuse_is_named():
    env = clinic()
    with pytest.raises(ResetNeeded):
        env.step(np.zeros(40, int))
    env.reset(seed=1)
    with pytest.raises(InputError, match="from 0 to 2"):
        env.step(np.full(40, 3))
