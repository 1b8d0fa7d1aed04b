"""`regimes` against published analyses, hand arithmetic and trials whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from smart_trials import DATA, ROLES, SMALL, draw_trial, needs_data, true_regimes

from outreach_abm import InputError, qlearn, regimes, run
from outreach_abm.cli.main import main

QUIET = {"workers": 1, "progress": False}


@needs_data
def test_adhd_means_and_sandwich_errors():
    table = regimes(DATA / "adhd-smart.csv", **ROLES | {"outcome": "Y2"}, probability=0.5).regimes
    assert table["mean"].round(4).tolist() == [2.6660, 2.1713, 3.8330, 2.9664]
    assert table["se"].round(3).tolist() == [0.216, 0.274, 0.240, 0.261]
    assert table["label"][2] == "A1=1; A2=-1 if R=0"


@needs_data
def test_codiacs_randomizes_responders_too():
    table = regimes(DATA / "codiacs-smart.csv", **ROLES | {"responder": "O2"}).regimes
    assert table["mean"].round(2).tolist() == [6.27, 3.33, 10.69, 7.76, 15.45, 9.46, 14.23, 8.24]


@needs_data
def test_autism_randomizes_again_after_one_arm_only():
    result = regimes(DATA / "autism-smart.csv", **ROLES | {"outcome": "Y2"})
    again = result.design.query("stage == 'A2' and randomized")
    assert set(again.history) == {"A1=1, R=0"} and len(result.regimes) == 3


def test_means_by_hand():
    # After a: a third respond, with mean 9. After b: half, with mean 5.
    assert regimes(SMALL, **ROLES).regimes["mean"].tolist() == approx([13 / 3, 7, 4, 5.5])
    # At even chances a non-responder weighs twice as much as a responder.
    known = regimes(SMALL, **ROLES, probability=0.5).regimes["mean"]
    assert known.tolist() == approx([26 / 6, 42 / 6, 32 / 8, 44 / 8])
    uneven = regimes(SMALL, **ROLES, probability="0.5,x=0.25").regimes["mean"]
    assert uneven[0] == approx((18 + 4 * 4) / (2 + 4 * 2))
    assert regimes(SMALL, **ROLES, minimize=True).best == "A1=b; A2=x if R=0"


def test_one_stage_is_welchs_comparison():
    table = draw_trial(np.random.default_rng(1), 60)
    contrast = regimes(table, outcome="Y", stages="A1").contrasts.iloc[0]
    arms = table.groupby("A1").Y
    assert contrast["difference"] == approx(arms.mean().diff().iloc[1])
    assert contrast["se"] == approx(np.sqrt((arms.sem() ** 2).sum()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("probability", "binary"), [(None, False), ("0.5,1=0.67", False), (None, True)]
)
def test_intervals_cover_95_percent_of_the_time(probability, binary):
    rng, truth = np.random.default_rng(1), true_regimes(binary)
    means, contrasts, best = [], [], []
    for _ in range(1000):
        table = draw_trial(rng, 300, second=0.67, binary=binary)
        result = regimes(table, **ROLES, probability=probability)
        rows, pair = result.regimes, result.contrasts.iloc[0]
        means.append((rows.low <= truth) & (truth <= rows.high))
        contrasts.append(pair.low <= truth[1] - truth[0] <= pair.high)
        best.append(rows.could_be_best[truth.argmax()])
    assert np.mean(means, 0) == approx([0.95] * 4, abs=0.02)
    assert np.mean(contrasts) == approx(0.95, abs=0.02)
    assert np.mean(best) >= 0.93


@pytest.mark.slow
def test_one_of_two_equally_best_regimes_is_seldom_ruled_out():
    rng = np.random.default_rng(1)
    trials = (draw_trial(rng, 300, effect=0) for _ in range(400))
    kept = np.mean([regimes(table, **ROLES).regimes.could_be_best for table in trials], 0)
    assert kept[2:].min() > 0.92 and kept[:2].max() < 0.3


@pytest.fixture(params=[regimes, qlearn])
def analyze(request, tmp_path):
    def saved(table, **options):
        table.to_csv(tmp_path / "trial.csv", index=False)
        return request.param(tmp_path / "trial.csv", **ROLES | options)

    return saved


def numbers(result):
    table = result.regimes if hasattr(result, "regimes") else result.coefficients
    return table.select_dtypes("number").to_numpy().ravel().tolist()


def test_missing_outcomes_are_counted_and_named(analyze):
    table = draw_trial(np.random.default_rng(2), 80)
    result = analyze(table.assign(Y=table.Y.mask(table.index.isin([0, 5]))))
    [left_out] = result.exclusions
    assert (left_out.count, left_out.rows, result.patients) == (2, "lines 2 and 7", 78)
    assert numbers(result) == approx(numbers(analyze(table.drop([0, 5]))))


def test_an_arm_that_nobody_got_is_not_estimated(analyze):
    result = analyze(SMALL.query("not (A1 == 'b' and A2 == 'y')"))
    assert "A1=b, R=0, nobody got A2=y" in result.notices[0]
    if hasattr(result, "regimes"):
        assert result.regimes["mean"].tolist() == approx([13 / 3, 7, 26 / 6])
    else:
        assert result.value["mean"] == approx(7)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([SMALL, SMALL[2:3]]), r'"3" is repeated \(lines 4 and 16\)'),
        (SMALL.assign(Y=1), "Y is 1 in every row"),
        (SMALL.assign(A1="a", A2=None), "nothing to compare"),
        (SMALL.assign(Y=SMALL.Y.where(SMALL.R == 0)), r"R=1 has no Y \(lines 2 and 3\)"),
        (SMALL.assign(R=SMALL.R.mask(SMALL.ID == 4)), r"R is missing .* \(line 5\)"),
        (SMALL.assign(Y=SMALL.Y.astype(str).mask(SMALL.ID == 4, "high")), r"5.*high"),
        (SMALL.rename(columns={"A2": "A_two"}), "A2"),
    ],
)
def test_a_table_that_cannot_be_analyzed_says_why(analyze, table, message):
    with pytest.raises(InputError, match=message):
        analyze(table)


def test_a_run_gives_its_stages_and_its_overall_response(tmp_path, capsys):
    out = tmp_path / "campaign.sqlite"
    study = run("campaign", replications=2, events="all", out=out, **QUIET)
    with pytest.raises(InputError, match=r"--policy .* and --replication"):
        regimes(out, outcome="responded")
    chosen = "--outcome responded --policy smart --replication 1 --json"
    with pytest.raises(SystemExit, match="0"):
        main(["regimes", str(out), *chosen.split()])
    printed = json.loads(capsys.readouterr().out)
    assert printed["patients"] == 1000 and len(printed["regimes"]) == 8
    assert all(row["mean"] == approx(0.5345, abs=4 * row["se"]) for row in printed["regimes"])
    learned = qlearn(out, outcome="responded", policy="smart", replication=1)
    stored = study.view("metrics", policy="smart", replication=1, metric="responded")
    assert learned.trial_mean == approx(stored.value[0])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"action": "drug_a"}, {"action": "drug_b"}], "set by a rule"),
        ([{"options": ["drug_a", "none"]}, {"options": ["drug_b", "none"]}], "same options"),
    ],
)
def test_arms_that_depend_on_a_trait_are_not_compared(tmp_path, rules, message):
    stage = {"rules": [{"when": "side_effects > 5"} | rules[0], rules[1]]}
    changes = {"policies.smart.stages": [stage], "population.size": 100, "days": 2}
    out = tmp_path / "m.sqlite"
    run("murphy", policies=["smart"], set=changes, replications=1, out=out, **QUIET)
    with pytest.raises(InputError, match=message):
        regimes(out, outcome="remission")


def test_the_terminal_shows_the_design_in_80_columns(tmp_path, capsys):
    SMALL.to_csv(tmp_path / "t.csv", index=False)
    for command in ("regimes", "qlearn"):
        with pytest.raises(SystemExit, match="0"):
            main([command, str(tmp_path / "t.csv"), *(f"--{k}={v}" for k, v in ROLES.items())])
        lines = capsys.readouterr().out.splitlines()
        assert "  A2 after A1=a, R=1: 2 not randomized again" in lines
        assert max(len(line) for line in lines if "t.csv" not in line) <= 80
