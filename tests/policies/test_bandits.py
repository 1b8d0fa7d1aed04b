import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from support import DAY, load, share, simulate

from outreach_abm import InputError
from outreach_abm.policies import chances
from outreach_abm.policies.ridge import OwnModels, SharedModels

KINDS = ["linucb", "thompson", "epsilon_greedy"]
PAYING = """
    days: 30
    population: {size: 60}
    channels: {sms: {kind: message}}
    actions:
      best: {channel: sms, respond: 0.9}
      poor: {channel: sms, respond: 0.1}
      useless: {channel: sms}
    policies:
      only: {kind: linucb, actions: [useless, poor, best], reward: responded}
"""


def bandit(kind, **keys):
    return {"policies": {"only": {"kind": kind, **keys}}}


def responding(**chance):
    return {"actions": {name: {"respond": value} for name, value in chance.items()}}


def late(run, day=20):
    return run.decisions[run.decisions.time_min > day * DAY]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keys", [{}, {"reward": "responded / (patient % 2)"}])
def test_ends_on_the_action_that_pays_most(kind, keys):
    chosen = late(simulate(PAYING, bandit(kind, **keys))).action == "best"
    if kind == "epsilon_greedy":
        assert chosen.mean() == share(0.9 + 0.1 / 3, len(chosen))
    else:
        assert chosen.mean() > 0.99


@pytest.mark.parametrize("kind", KINDS)
def test_a_late_reward_teaches_only_once_it_is_read(kind):
    arriving = "population: {size: null, enroll_per_day: 60}"
    run = simulate(PAYING, arriving, bandit(kind, once=True, after="5 days"))
    early = run.decisions[run.decisions.time_min < 5 * DAY]
    assert early.probability.tolist() == pytest.approx([1 / 3] * 300)
    assert (late(run).action == "best").mean() > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_a_reward_that_never_comes_teaches_nothing(kind):
    run = simulate(PAYING, bandit(kind, reward="log(-1 - patient)"))
    assert run.decisions.probability.tolist() == pytest.approx([1 / 3] * 1800)


def test_per_patient_models_find_what_no_feature_shows():
    split = responding(best="patient % 2", poor="1 - patient % 2")
    choices = late(simulate(PAYING, split, bandit("linucb", per_patient=True, exploration=0.5)))
    assert ((choices.action == "best") == (choices.patient % 2 == 1)).all()


def test_forgetting_follows_a_change():
    change = "days: 60", responding(best="0.9 if day < 40 else 0.3", poor=0.6)

    def switched(**keys):
        run = simulate(PAYING, *change, bandit("thompson", **keys))
        return (late(run, 50).action == "poor").mean()

    # Unfaded, 40 days at 0.9 outweigh 20 at 0.3: the mean stays at 0.7.
    assert switched() < 0.3 < 0.8 < switched(half_life="3 days")


def test_a_cost_must_be_earned():
    chosen = late(simulate(PAYING, bandit("linucb", costs={"best": 1, "useless": 0.2}))).action
    assert (chosen == "poor").mean() > 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_a_budget_holds_and_goes_where_it_gains_most(kind):
    keys = {"budgets": {"best": 10, "poor": 20}, "features": ["patient < 15"]}
    keys["at"] = ["09:00", "15:00"]
    uneven = responding(best="0.9 if patient < 15 else 0.3")
    run = simulate(PAYING, uneven, bandit(kind, after="1 h", **keys))
    daily = run.contacts.groupby(["action", run.contacts.ordered_min // DAY]).size()
    assert daily["best"].max() == 10
    assert daily["poor"].max() == 20
    assert (late(run).query("action == 'best'").patient < 15).mean() > 0.8


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("budgets", [{}, {"best": 25, "poor": 12}])
def test_logged_chances_are_the_real_ones(kind, budgets):
    alike = responding(best=0.5, poor=0.5, useless=0.5)
    keys = {"budgets": budgets, "reward": "log(-1 - patient)" if budgets else "responded"}
    log = simulate(PAYING, alike, "days: 100", bandit(kind, **keys)).decisions
    for action in ("best", "poor", "useless"):
        # An inverse-probability weight has mean 1 exactly when the chance is right.
        weights = (log.action == action) / log.probability
        assert weights.mean() == pytest.approx(1, abs=4 * weights.sem())


@given(st.floats(-3, 3), st.floats(1e-4, 3), st.floats(1e-4, 3))
def test_the_chance_of_being_best_matches_the_formula_for_two(gap, first, second):
    found = chances.chance_of_best(np.array([[gap], [0.0]]), np.array([[first], [second]]))
    assert found[0, 0] == pytest.approx(ndtr(gap / np.hypot(first, second)), abs=0.012)


def test_both_kinds_of_model_are_ridge_regression():
    rng = np.random.default_rng(0)
    features, rewards, new = rng.normal(size=(3, 20)), rng.normal(size=20), rng.normal(size=(3, 1))
    inverse = np.linalg.inv(features @ features.T + 2 * np.eye(3))
    first = np.zeros(1, int)
    for models in SharedModels((1,), 3, 2), OwnModels((1, 1), 3, 2):
        for turn in range(20):
            models.learn(first, features[:, [turn]], first, rewards[[turn]])
        expected, sd = models.predict(first, new)
        assert expected.item() == pytest.approx((new.T @ inverse @ features @ rewards).item())
        assert sd.item() ** 2 == pytest.approx((new.T @ inverse @ new).item())


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"budgets": {"best": 1, "poor": 1, "useless": 1}}, "when budgets run out"),
        ({"costs": {"bets": 1}}, 'did you mean "best"'),
        ({"epsilon": 0.1}, "unknown key"),
    ],
)
def test_bad_keys_are_refused(keys, problem):
    with pytest.raises(InputError, match=problem):
        load(PAYING, bandit("linucb", **keys))
