"""`power` against theory, and what it says of trials that go wrong."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtr
from scipy.stats import chi2
from support import share, write_scenario

from outreach_abm import InputError, power
from outreach_abm.analysis.moderation import Randomized, regression
from outreach_abm.cli.main import main

QUIET = {"workers": 1, "progress": False, "out": False}
# The score has an SD of 1 under every regime, and 40% respond to either first arm.
SMART = """
days: 2
parameters: {d: 0.3, rho: 0, noise: 1, late: 0}
population:
  size: 100
  traits:
    baseline: {normal: {mean: 0, sd: 1}}
    site: {choice: {north: 1, south: 1, west: 1}}
channels:
  sms: {kind: message}
actions:
  a: {channel: sms, respond: 0.4}
  b: {channel: sms, respond: 0.4}
  c: {channel: sms, respond: 0.3}
  e: {channel: sms, respond: 0.3}
outcomes:
  score: >-
    d * received('a') + late * received('c') + rho * baseline + noise * normal(0, 1)
policies:
  trial:
    kind: smart
    stages:
      - {options: [a, b], wait: {from_order: 1 day}}
      - {options: [c, e]}
"""
STAGE = "policies.trial.stages"
PLACES = ("database", "study", "report")


@pytest.fixture
def smart(tmp_path):
    return write_scenario(tmp_path, SMART)


def rates(result, field="power"):
    return {f"{row.stage}.{row.test}": row.mean for row in getattr(result, field).itertuples()}


def test_the_command_prints_and_stores_one_summary(smart, tmp_path, capsys):
    out = tmp_path / "power.sqlite"
    arguments = ["power", str(smart), "--size", "80,40", "--trials", "4", "--moderators", "site"]
    printed = []
    for more in (["--json"], ["--regimes"]):
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, "--workers", "1", "--out", str(out), *more])
        printed.append(capsys.readouterr().out)
    document = json.loads(printed[0])
    assert list(document["power"]) == ["40", "80"]
    assert list(document["power"]["40"]["stage2"]) == ["main", "site"]
    assert document["fits"]["80"]["stage1"]["patients"] == 80
    with closing(sqlite3.connect(out)) as connection:
        [stored] = connection.execute("SELECT summary FROM study WHERE id = 1").fetchone()
    assert json.loads(stored) == {key: document[key] for key in list(document) if key not in PLACES}
    assert "3: b; c if no response" in printed[1]
    assert max(len(line) for line in printed[1].split("Saved as")[0].splitlines()) <= 80


def test_a_large_effect_is_found_and_shuffling_removes_it(smart):
    changes = {"parameters.d": 3, "parameters.late": 2}
    asked = {"outcome": "score", "regimes": True, "trials": 20, "set": changes, **QUIET}
    result = power(smart, size=200, **asked)
    assert rates(result)["stage1.main"] == rates(result)["regimes.best"] == 1
    assert max(rates(result, "false_positive").values()) <= 0.3
    # 60% go on to the second stage.
    assert result.regimes["mean"].tolist() == approx([4.2, 3, 1.2, 0], abs=0.15)
    assert result.regimes["is_best"].tolist() == [True, False, False, False]
    lowest = power(smart, size=200, minimize=True, within=1.5, **asked | {"trials": 5}).regimes
    assert lowest["is_best"].tolist() == [False, False, True, True]
    assert lowest["picked"].tolist() == [0, 0, 0, 1]


def test_fits_that_fail_or_separate_are_counted(smart):
    changes = {"actions.a.respond": 0, "actions.c.respond": 0, "actions.e.respond": 0}
    result = power(smart, trials=6, set=changes, **QUIET)
    assert result.fits[["failed", "separated"]].to_numpy().tolist() == [[0, 6], [6, 0]]
    assert result.summary["fits"]["100"]["stage2"]["untested"] == {"main": 6}
    assert rates(result)["stage2.main"] == 0


def test_an_arm_in_which_nobody_responds_is_seen_to_differ():
    # 0 of 10 against 6 of 10: G = 2 (10 ln(10/7) + 6 ln(6/3) + 4 ln(4/7)) = 10.974.
    arms, outcome = np.repeat([0, 1], 10), np.repeat([0.0, 1.0], [14, 6])
    model = regression([Randomized(np.arange(20), arms, outcome, {})])
    assert model.p_value(model.fit(), "main") == approx(chi2.sf(10.974, 1), rel=1e-3)


def test_dropouts_are_counted_as_missing(smart):
    changes = {"patients.dropout.rate_per_day": 0.2}
    first = power(smart, size=500, trials=4, outcome="score", set=changes, **QUIET).fits.iloc[0]
    assert first.patients + first.missing == 500
    assert first.missing / 500 == share(0.33, 2000)  # 1 - exp(-0.2 * 2)


def test_dropouts_who_never_responded_still_count_toward_a_response_rate(smart):
    changes = {"patients.dropout.rate_per_day": 1, f"{STAGE}.1.options": ["c", "none"]}
    changes["actions.c.respond"] = 0
    result = power(smart, size=1000, trials=2, regimes=True, set=changes, **QUIET)
    assert result.regimes["mean"].tolist() == [share(0.4, 1000)] * 4


def test_only_arms_that_were_drawn_against_each_other_are_compared(smart):
    """Pooled, c would look far better than none, since only those who had a can get it."""
    rules = [
        {"when": "assigned('a')", "options": ["c", "e"]},
        {"when": True, "options": ["e", "none"]},
    ]
    changes = {f"{STAGE}.1": {"rules": rules}, "parameters.d": 5}
    result = power(smart, trials=20, outcome="score", regimes=True, set=changes, **QUIET)
    assert rates(result)["stage2.main"] <= 0.3
    assert result.regimes["mean"].tolist() == approx([5, 5, 0, 0], abs=0.2)


def test_gee_fits_both_stages(smart):
    changes = {"actions.a.respond": 0.8, "actions.b.respond": 0.2}
    result = power(smart, size=80, trials=1, gee=True, set=changes, **QUIET)
    assert rates(result)["stage1.main"] == 1
    assert result.fits["failed"].tolist() == [0, 0]


def test_an_interrupted_search_resumes_to_the_same_answer(smart, tmp_path, interrupt):
    asked = {"outcome": "score", "power": 0.8, "trials": 20, "set": {"parameters.d": 0.6}, **QUIET}
    whole = power(smart, **asked)
    asked["out"] = tmp_path / "power.sqlite"
    interrupt(25, lambda: power(smart, **asked))
    assert power(smart, resume=True, **asked).summary == whole.summary


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"size": "1,000"}, "write 1000 without one"),
        ({"size": "many"}, "give whole numbers"),
        ({"moderators": "sight"}, "site"),
        ({"moderators": "score"}, "not a trait"),
        ({"outcome": "scor"}, "score"),
        ({"power": 80}, "such as 0.8"),
        ({"power": 0.8, "test": "stage3.main"}, "no test is named"),
        ({"holm": True}, "only for --power"),
        ({"within": 0.1}, "only for --regimes"),
        ({"trials": 0}, "give 1 to"),
        ({"trials": 5, "replications": 6}, "give one of them"),
        ({"gee": True, "outcome": "score"}, "measured once"),
        ({"set": {"policies.trial": {"kind": "none"}}}, "nothing is randomized"),
        ({"size": 50, "set": {"population.enroll_per_day": 10}}, "only 20 of 50"),
    ],
)
def test_bad_input_names_its_fix_and_writes_nothing(smart, tmp_path, asked, message):
    with pytest.raises(InputError, match=message):
        power(smart, **QUIET | asked | {"out": tmp_path / "power.sqlite"})
    assert not (tmp_path / "power.sqlite").exists()


@pytest.mark.slow
@pytest.mark.parametrize("outcome", [None, "score"])
def test_with_no_effect_each_test_rejects_one_time_in_twenty(smart, outcome):
    asked = {"moderators": "baseline,site", "regimes": True, "set": {"parameters.d": 0}}
    result = power(smart, size=600, trials=500, outcome=outcome, **asked, **QUIET)
    found = rates(result)
    del found["regimes.best"]
    for tests in (found, rates(result, "false_positive")):
        assert list(tests.values()) == share([0.05] * 12, 500)
        # The six stage tests are nearly independent, so together they are a sharper check.
        assert sum(list(tests.values())[:6]) / 6 == share(0.05, 3000)
    assert result.regimes["picked"].tolist() == share([0.25] * 4, 500)
    pooled = result.summary["any_false_positive"]["600"]["stages"]
    assert [way["mean"] for way in pooled.values()] == share([1 - 0.95**6, 0.05], 500)


@pytest.mark.slow
@pytest.mark.parametrize(("rho", "size"), [(0, 559), (0.6, 358)])
def test_regimes_have_the_formulas_power(smart, rho, size):
    changes = {"parameters.rho": rho, "parameters.noise": (1 - rho**2) ** 0.5}
    asked = {"controls": "baseline", "regimes": True, "set": changes}
    found = rates(power(smart, size=size, trials=400, outcome="score", **asked, **QUIET))
    assert [found["regimes.1v3"], found["regimes.2v4"]] == share([0.8, 0.8], 400)
    assert found["stage1.main"] == share(ndtr(0.15 * (size / (1 - rho**2)) ** 0.5 - 1.96), 400)


@pytest.mark.slow
@pytest.mark.parametrize(("test", "size", "factor"), [(None, 349, 4), ("regimes.1v3", 559, 6.4)])
def test_the_smallest_size_is_the_formulas(smart, test, size, factor):
    found = power(smart, outcome="score", power=0.8, test=test, trials=300, **QUIET).smallest
    # With 300 trials, the two sizes have standard errors of 6% and 4%.
    assert found["size"] == approx(size, rel=0.24)
    assert found["formula"]["size"] == approx(size, rel=0.16)
    assert found["formula"]["weights"] == approx(factor, rel=0.02)
