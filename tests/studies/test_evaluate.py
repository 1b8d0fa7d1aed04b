import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import DAY, load, share, simulate, write_scenario

from outreach_abm import InputError, OutreachModel, evaluate, run
from outreach_abm.analysis.off_policy import cross_fitted, one_step_values
from outreach_abm.cli.main import main

# Half of the patients never respond. A text is worth 0.4 to the old and 0.1 to others, a call 0.25.
CLINIC = """
    days: 12
    replications: 1
    population: {size: 200, traits: {old: bernoulli(0.5), language: {choice: {en: 1, es: 1}}}}
    patients: {hidden: {luck: {uniform: {low: 0, high: 1}}}}
    channels: {sms: {kind: message}}
    actions:
      text: {channel: sms, respond: (luck < 0.5) * (0.8 if old else 0.2)}
      call: {channel: sms, respond: (luck < 0.5) * 0.5}
    outcomes: {ever: responded}
    policies:
      random:
        {kind: random, actions: {none: 2, text: 1, call: 1}, reward: responded,
         record: [contacts(3)]}
      linucb: {kind: linucb, actions: [none, text, call], reward: responded, features: [old]}
      greedy:
        {kind: epsilon_greedy, epsilon: 0.6, actions: [none, text, call], reward: responded,
         features: [old], budgets: {call: 60}}
      spent:
        {kind: epsilon_greedy, epsilon: 1, actions: [none, call], reward: responded,
         at: ["09:00", "15:00"], after: 1 h, budgets: {call: 50}}
      bare: {kind: random, actions: [none, text]}
"""
BEST, BEST_VALUE = ["text when old", "call"], (0.4 + 0.25) / 2


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    run(write_scenario(folder, CLINIC), out=folder / "results.sqlite", workers=1)
    return folder / "results.sqlite"


def saved(folder, rows):
    pd.DataFrame(rows).to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


def synthetic(rng, patients=150):
    """Calls add 1 + x, where x is normal, so calling when x > -1 is worth Φ(1) + φ(1)."""
    patient = np.repeat(np.arange(patients), rng.integers(1, 20, patients))
    level, x = rng.normal(size=(2, patients))[:, patient]
    chance = np.where(x > 0, 0.2, 0.6)
    called = rng.random(len(x)) < chance
    return {
        "patient": patient,
        "x": x,
        "action": np.where(called, "call", "none"),
        "probability": np.where(called, chance, 1 - chance),
        "reward": level + called * (1 + x) + rng.normal(size=len(x)),
    }


def covers(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def test_estimates_by_hand(tmp_path):
    rows = {
        "patient": np.repeat(np.arange(20), 3),
        "action": ["Call", "none", "none"] * 20,
        "probability": [0.25, 0.75, 0.75] * 10 + [0.5] * 30,
        "reward": [1, 0, 0] * 10 + [0, 1, 0] * 10,
    }
    result = evaluate(saved(tmp_path, rows), "call")
    assert result.logging["mean"] == approx(20 / 60)
    assert result.value["ips"]["mean"] == approx(40 / 60)
    assert result.value["self_normalized"]["mean"] == approx(40 / (40 + 20))
    assert result.effective_decisions == approx(60**2 / (10 * 16 + 10 * 4))
    # Every fold has two patients of each sort, so a call is predicted as 8 of 16, shrunk to 1/3.
    predicted = (8 + 5 / 3) / (16 + 5)
    robust = predicted + (40 * (1 - predicted) - 20 * predicted) / 60
    assert result.value["doubly_robust"]["mean"] == approx(robust)
    # Patients' means are 4/3 or 0; t has 18 - 1 degrees of freedom.
    assert result.value["ips"]["high"] == approx(2 / 3 + 2.1098 * (2 / 3) / 19**0.5, abs=1e-4)
    assert result.estimates.loc["ips", "difference_mean"] == approx(1 / 3)


def test_a_patients_own_rewards_never_enter_their_prediction():
    rng = np.random.default_rng(0)
    patient, action = np.arange(200) // 4, rng.integers(2, size=200)
    reward, x = rng.normal(size=(2, 200))
    before = cross_fitted(patient, action, reward, 2, [x])
    after = cross_fitted(patient, action, reward + 9 * (patient == 7), 2, [x])
    assert after[:, patient == 7] == approx(before[:, patient == 7])
    assert after[:, patient == 8] != approx(before[:, patient == 8])


def test_ways_to_state_one_target_agree_in_any_row_order(tmp_path):
    rows = pd.DataFrame(synthetic(np.random.default_rng(1)))
    expected = evaluate(saved(tmp_path, rows), "call when x > -1").estimates
    path = saved(tmp_path, rows[::-1])
    for target in ("'call' if x > -1 else 'none'", ["none when x <= -1", "call=2,none=0"]):
        pd.testing.assert_frame_equal(evaluate(path, target).estimates, expected)
    mixed, call, none = (
        evaluate(path, each).value["ips"]["mean"]
        for each in ({"call": 1, "none": 3}, "call", "none")
    )
    assert mixed == approx(0.25 * call + 0.75 * none)


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        ({}, "cal", 'none of them logged it; did you mean "call"'),
        ({}, "call when reward > 0", "reward was not known before the choice"),
        ({}, "call=1,none=-1", "cannot be read as weights"),
        ({}, ["call", "none"], "leaves nobody for the next rule"),
        ({}, "call when uniform() < 0.5", "nothing may be drawn"),
        ({"probability": 0}, "call", "log.csv:2: probability: give the chance"),
        ({"probability": 1}, "call", "no overlap: in .* first on line"),
        ({"probability": 0.1}, "call", "give the chance of the action that was chosen, and a row"),
        (
            {"action": lambda log: log.action.where(log.x < 0, "none")},
            "call",
            'no overlap: weighted by their chances, the logged choices of "call"',
        ),
        (
            {"reward": lambda log: log.reward.where((log.action == "call") | (log.x > 0))},
            "call",
            "whether a reward is missing depends on the action",
        ),
        ({"patient": lambda log: log.patient % 9}, "call", "too little overlap"),
    ],
)
def test_tables_that_cannot_answer_are_refused(tmp_path, change, target, message):
    rows = pd.DataFrame(synthetic(np.random.default_rng(2), 400)).assign(**change)
    with pytest.raises(InputError, match=message):
        evaluate(saved(tmp_path, rows), target)


def test_a_rule_may_read_a_date(tmp_path):
    rows = pd.DataFrame(synthetic(np.random.default_rng(1)))
    path = saved(tmp_path, rows.assign(seen=np.where(rows.x > 0, "2026-03-14", "2025-03-14")))
    by_date = evaluate(path, "call when seen > '2026-01-01'")
    assert by_date.value["ips"] == evaluate(path, "call when x > 0").value["ips"]


def test_columns_of_chances_let_a_table_be_trimmed(tmp_path):
    rows = pd.DataFrame(synthetic(np.random.default_rng(3))).assign(p=0.6)
    rows.loc[rows.x > 0, ["action", "probability", "p"]] = "none", 1, 0
    path = saved(tmp_path, rows)
    with pytest.raises(InputError, match="add --chance"):
        evaluate(path, "call", trim=True)
    trimmed = evaluate(path, "call", trim=True, chances={"call": "p"})
    assert trimmed.left_out["trim"] == (rows.x > 0).sum()
    assert trimmed.value == evaluate(path, "call", where="x <= 0").value


def test_the_log_holds_context_from_before_and_the_reward_from_after():
    keys = {"kind": "random", "actions": ["text"], "reward": "times_received('text')"}
    keys |= {"after": "39 h", "record": {"50%": "times_received('text')", 'a "b"': "'x,y'"}}
    log = simulate(
        "{days: 3, population: {size: 1}, channels: {sms: {kind: message}}}",
        {"actions": {"text": {"channel": "sms"}}, "policies": {"only": keys}},
    ).decisions
    assert log.time_min.tolist() == [540, DAY + 540, 2 * DAY + 540]
    assert list(map(json.loads, log.recorded)) == [{"50%": n, 'a "b"': "x,y"} for n in range(3)]
    # The second reward falls due just as the run ends, and the third after it.
    assert log.reward.tolist() == approx([2, 2, np.nan], nan_ok=True)


@pytest.mark.parametrize("policy", ["random", "greedy"])
def test_keeping_a_log_changes_no_result(policy):
    unlogged = OutreachModel(load(CLINIC), policy).run()
    assert simulate(CLINIC, policy=policy).metrics == unlogged.metrics


def test_after_needs_a_reward():
    with pytest.raises(InputError, match='add "reward"'):
        load(CLINIC, {"policies": {"bare": {"after": "1 day"}}})


def test_a_run_is_read_with_its_traits_and_records(results):
    target = ["none when contacts(3) > 3 or language == 'fr'", *BEST]
    result = evaluate(results, target, policy="random")
    assert (result.decisions, result.left_out["no_reward"]) == (200 * 11, 200)
    assert result.controls == ["old", "language", "contacts(3)"]
    assert result.value == evaluate(results, BEST, policy="random").value
    robust = result.value["doubly_robust"]
    assert robust["mean"] == approx(BEST_VALUE, abs=robust["high"] - robust["low"])


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ({}, "call", 'several runs with a log fit; choose with --policy \\("bare", "greedy"'),
        ({"policy": "random", "study": 2}, "call", "for --study 2; choose from 1"),
        ({"policy": "bare"}, "text", "logged no reward"),
        ({"policy": "linucb"}, "none", "no overlap: in 2,200 of 2,400 .* days 1 to 11"),
        ({"policy": "spent"}, "call", "no overlap: in 2,400 of 4,800 .* no budget"),
        ({"policy": "spent"}, "text", "none of them logged it"),
        ({"policy": "random"}, "call when ever", "ever was not known before"),
        ({"policy": "random"}, "call when contacts(7) > 1", "does not hold this contacts"),
        ({"policy": "random", "action": "a"}, "call", "--action: this names a table's column"),
    ],
)
def test_runs_that_cannot_answer_are_refused(results, options, target, message):
    with pytest.raises(InputError, match=message):
        evaluate(results, target, **options)


def test_the_command_trims_to_where_the_budget_lasted(results, capsys):
    arguments = ["evaluate", str(results), "--policy", "spent", "--target", "call", "--trim"]
    for extra in (["--json"], []):
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, *extra])
        printed = capsys.readouterr().out
        if extra:
            assert json.loads(printed)["left_out"]["trim"] == 2400
    assert "2,400 without overlap" in printed
    assert max(map(len, printed.splitlines())) <= 80


@pytest.mark.slow
def test_intervals_cover_the_truth_in_synthetic_logs():
    rng, logs, hits = np.random.default_rng(4), 4000, []
    value = 0.841345 + 0.241971
    logging = 0.2 * (0.5 + 0.398942) + 0.6 * (0.5 - 0.398942)
    for _ in range(logs):
        log = synthetic(rng)
        action, calls = 1 * (log["action"] == "call"), log["x"] > -1
        weights = (action == calls) / log["probability"]
        target = np.array([~calls, calls], float)
        found = one_step_values(log["patient"], action, weights, log["reward"], target, [log["x"]])
        hits.append(
            [covers(found.logging, logging)]
            + [covers(each, value) for each in found.target.values()]
            + [covers(each, value - logging) for each in found.difference.values()]
        )
    print(np.mean(hits, axis=0))
    assert np.mean(hits, axis=0).tolist() == [share(0.95, logs)] * 7


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["random", "greedy"])
def test_intervals_cover_the_truth_through_the_engine(tmp_path, policy):
    logs, out = 300, tmp_path / "results.sqlite"
    scenario = write_scenario(tmp_path, CLINIC)
    run(scenario, policies=[policy], replications=logs, events="all", out=out, workers=1)
    results = [evaluate(out, BEST, replication=number) for number in range(logs)]
    hits = [[covers(each, BEST_VALUE) for each in result.value.values()] for result in results]
    print(np.mean(hits, axis=0))
    assert np.mean(hits, axis=0).tolist() == [share(0.95, logs)] * 3
    means = np.array([result.estimates["mean"] for result in results])
    assert (abs(means.mean(axis=0) - BEST_VALUE) < 4 * means.std(axis=0) / logs**0.5).all()


def test_a_data_frame_is_refused_with_its_fix():
    with pytest.raises(InputError, match="to_csv"):
        evaluate(pd.DataFrame({"action": ["call"]}), "call")
