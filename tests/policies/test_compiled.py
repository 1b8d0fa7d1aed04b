"""The policies' compiled loops, against plain formulas, for more patients than fill one block."""

import numpy as np
import pytest
from support import simulate

from outreach_abm.patients.barriers import dose_chance
from outreach_abm.policies import ridge
from outreach_abm.policies.index import filtering, outlook
from outreach_abm.studies.running import compiling

SIZE = 1100


@pytest.mark.parametrize("adds", [False, True])
def test_the_outlook_follows_the_patients_own_rule(adds):
    rng = np.random.default_rng(0)
    gaps, usual, levels = rng.random((3, 2, SIZE), np.float32)
    often = rng.random(SIZE, np.float32)
    # The first ease is on the first barrier and lasts a day. The second is on both, and halves.
    acts_on, left = np.array([[True, False], [True, True]]), np.float32([[1, 0], [1, 0.5]])
    today, later = outlook.Outlook(gaps, often, usual, adds, acts_on, left).doses(levels)
    assert today == pytest.approx(dose_chance(gaps, [levels.max(0), levels[1]], adds), abs=1e-6)
    alone = dose_chance(gaps, [levels[1] / 2] * 2, adds)
    texted = dose_chance(gaps, np.maximum(levels[1] / 2, usual), adds)
    assert later == pytest.approx((1 - often) * alone + often * texted, abs=1e-6)


def test_a_missed_dose_is_weighed_by_bayes_rule():
    # A fifth are drawn anew, so the profiles go from 1 and 0 to 0.9 and 0.1. Then a tenth lapse.
    weights, has, scratch = np.zeros((2, 2, SIZE)), np.empty((1, SIZE)), np.empty(SIZE)
    weights[0, 0] = 1
    day = filtering.Day(
        change=np.full(SIZE, 0.2),
        shares=np.full((2, SIZE), 0.5),
        by_rules=False,
        lapse_begins=np.full(SIZE, 0.1),
        lapse_ends=0.0,
        dose_chance=np.full((2, SIZE), [[0.9], [0.5]]),
        taken=np.zeros(SIZE),
    )
    filtering.observe(weights, day, scratch)
    filtering.normalize(weights, np.array([[False, True]]), has, scratch)
    joint = np.array([[0.81 * 0.101, 0.09 * 0.501], [0.09, 0.01]])  # With 0.001 of doubt.
    assert np.allclose(weights, joint[:, :, None] / joint.sum())
    assert np.allclose(has, joint[:, 1].sum() / joint.sum())


@pytest.mark.parametrize("count", [1, 3, 4, 11])
def test_shared_models_predict_by_the_formula(count):
    rng = np.random.default_rng(0)
    features, rewards, rows = rng.normal(size=(count, SIZE)), rng.random(SIZE), np.arange(SIZE)
    models = ridge.SharedModels((2,), count, 1)
    models.learn(rows, features, rows % 2, rewards)
    for action, (expected, sd) in enumerate(zip(*models.predict(rows, features), strict=True)):
        theirs = features[:, action::2]
        solved = np.linalg.solve(theirs @ theirs.T + np.eye(count), features)
        assert expected == pytest.approx(theirs @ rewards[action::2] @ solved)
        assert sd**2 == pytest.approx((solved * features).sum(axis=0))


def test_one_small_run_compiles_every_entry(monkeypatch):
    called = set()

    def spy(function):
        return lambda *arguments: called.add(function) or function(*arguments)

    for module in ridge, filtering, outlook:
        for name, function in list(vars(module).items()):
            if hasattr(function, "py_func") and not name.startswith("_"):
                monkeypatch.setattr(module, name, spy(function))
    simulate(compiling._SMALLEST_LEARNERS)
    assert called == set(compiling._POLICY_ENTRIES)
    assert {len(function.signatures) for function in called} == {1}
