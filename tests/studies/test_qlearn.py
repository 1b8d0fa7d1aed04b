"""`qlearn` against a published analysis and known truths, and its rules run as policies."""

import numpy as np
import pytest
from pytest import approx
from smart_trials import DATA, ROLES, SMALL, draw_trial, needs_data
from support import share

from outreach_abm import InputError, qlearn, run

QUIET = {"workers": 1, "progress": False, "replications": 1}


def terms(result):
    return result.coefficients.set_index(["stage", "term"])


@needs_data
def test_adhd_coefficients():
    baseline = "odd,severity,priormed,race"
    result = qlearn(
        DATA / "adhd-smart.csv",
        **ROLES | {"outcome": "Y2"},
        covariates={"A1": baseline, "A2": baseline},
        tailoring=["A1=priormed", "A2=A1,adherence"],
    )
    wanted = [("A2", "A2"), ("A2", "A2*adherence"), ("A1", "A1"), ("A1", "A1*priormed")]
    assert terms(result).estimate[wanted].round(4).tolist() == [-1.1725, 1.7331, 0.6947, -0.9072]


def test_rules_and_value_by_hand():
    highest, lowest = qlearn(SMALL, **ROLES), qlearn(SMALL, **ROLES, minimize=True)
    assert highest.rules.choose.tolist() == ["a", "y", "y"]
    assert highest.rules.gain.tolist() == approx([7 - 5.5, 4, 3])
    assert highest.value["mean"] == approx(7)
    assert lowest.rules.choose.tolist() == ["b", "x", "x"]
    assert lowest.value["mean"] == approx(4)


def test_a_threshold_is_found_and_stated_once():
    table = draw_trial(np.random.default_rng(1), 4000, slope=1)
    result = qlearn(table, **ROLES, tailoring="A2=x")
    fitted = terms(result).estimate
    cut = -fitted["A2", "A2"] / fitted["A2", "A2*x"]
    assert cut == approx(-0.4, abs=0.1)  # Four standard errors.
    second = result.rules.query("stage == 'A2'")
    assert second.when.tolist() == [f"R=0, x < {cut:.4g}", f"R=0, x > {cut:.4g}"]
    assert second.choose.tolist() == ["-1", "1"]


def test_a_constant_column_is_left_out_and_a_gap_costs_only_those_who_need_it():
    table = draw_trial(np.random.default_rng(1), 100)
    plain = qlearn(table, **ROLES, tailoring="A2=x")
    gappy = table.assign(site=7, x=table.x.where(table.R == 0))
    result = qlearn(gappy, **ROLES, tailoring="A2=x,site")
    assert "site is constant" in result.notices[0] and not result.exclusions
    assert result.value == approx(plain.value)


def test_the_order_of_rows_changes_no_interval():
    table = draw_trial(np.random.default_rng(1), 200)
    one, other = (qlearn(each, **ROLES, tailoring="A2=x") for each in (table, table[::-1]))
    assert other.value == approx(one.value)
    assert other.coefficients.low.tolist() == approx(one.coefficients.low.tolist())


def test_a_misspelled_argument_is_named():
    with pytest.raises(TypeError, match="unexpected keyword argument 'tailor'"):
        qlearn(SMALL, **ROLES, tailor="x")


def test_a_choice_cannot_use_what_comes_after_it():
    with pytest.raises(InputError, match="R is not known when A1 is chosen"):
        qlearn(SMALL, **ROLES, tailoring="R")


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "slope"), [(0, 0), (0.1, 0), (0, 1)])
def test_intervals_cover_at_a_tie_near_one_and_away_from_it(effect, slope):
    best = effect + slope / 2  # The mean of |effect + slope * x|, as one of the two is 0.
    after = {a1: 0.2 * a1 + (0.4 + 0.1 * a1) + (0.6 - 0.1 * a1) * best for a1 in (-1, 1)}
    truth = {
        ("A1", "intercept"): (after[1] + after[-1]) / 2,
        ("A1", "A1"): (after[1] - after[-1]) / 2,
        ("A2", "A2"): effect,
        ("A2", "A2*x"): slope,
    }
    rng, covered = np.random.default_rng(1), []
    for _ in range(1000):
        result = qlearn(draw_trial(rng, 200, effect=effect, slope=slope), **ROLES, tailoring="A2=x")
        ends = {(row.stage, row.term): row for row in result.coefficients.itertuples()}
        covered.append([ends[key].low <= value <= ends[key].high for key, value in truth.items()])
        covered[-1].append(result.value["low"] <= after[1] <= result.value["high"])
    assert np.mean(covered, 0).min() >= 0.93


def rerun(scenario, path, size, tmp_path):
    changes = {"policies.learned": {"file": str(path)}, "population.size": size}
    return run(scenario, policies=["learned"], set=changes, out=tmp_path / "again.sqlite", **QUIET)


def test_a_runs_outcomes_and_later_records_are_no_covariates(tmp_path):
    second = {"options": ["augment", "switch"], "who": True, "record": {"seen": "uniform()"}}
    changes = {"population.size": 200, "policies.smart.stages.1": second}
    out = tmp_path / "trial.sqlite"
    run("murphy", policies=["smart"], set=changes, out=out, **QUIET)
    for late in ("remission", "responded", "responded2", "seen"):
        with pytest.raises(InputError, match=f"{late} is not known when stage1"):
            qlearn(out, outcome="depression", covariates=late)
    with pytest.raises(InputError, match="remission is not known when stage2"):
        qlearn(out, outcome="depression", tailoring="stage2=remission")
    known = qlearn(out, outcome="depression", covariates=["side_effects", "stage2=seen"])
    assert {"side_effects", "seen"} < set(known.coefficients.term)


def test_a_recorded_response_does_not_stand_in_for_the_final_one(tmp_path):
    changes = {"population.size": 300, "policies.smart.stages.1.record": ["responded"]}
    out = tmp_path / "trial.sqlite"
    trial = run("campaign", policies=["smart"], set=changes, out=out, **QUIET)
    assert trial.view("patients").responded_before.max() == 0
    assert qlearn(out, outcome="responded").trial_mean == approx(trial.metrics.responded.item())


def test_three_stages_of_exported_rules_choose_as_was_learned(tmp_path):
    out, path = tmp_path / "trial.sqlite", tmp_path / "rules.yaml"
    trial = run("campaign", policies=["smart"], set={"parameters.hte": 0.4}, out=out, **QUIET)
    tailoring = {"stage1": "age", "stage2": "race,stage1", "stage3": "chronic"}
    learned = qlearn(out, outcome="responded", tailoring=tailoring, export=path)
    again = rerun("campaign", path, 1000, tmp_path).view("patients")
    assert again.stage1.tolist() == learned.choices.stage1.tolist()
    same_start = again.stage1 == trial.view("patients").stage1
    for stage in ("stage2", "stage3"):
        both = again[stage].notna() & learned.choices[stage].notna() & same_start
        assert both.sum() > 50 and (again[stage] == learned.choices[stage])[both].all()
    with pytest.raises(InputError, match="already exists"):
        qlearn(out, outcome="responded", export=path)


@pytest.mark.parametrize("from_table", [False, True])
def test_the_exported_rule_gets_its_estimated_value(tmp_path, from_table):
    out, path = tmp_path / "trial.sqlite", tmp_path / "rules.yaml"
    patients = run("murphy", policies=["smart"], out=out, **QUIET).view("patients")
    options = {"outcome": "depression", "minimize": True, "tailoring": "stage2=side_effects"}
    if from_table:
        coded = patients.assign(stage1=(patients.stage1 == "drug_a") * 1)
        options |= {"stages": "stage1,stage2", "responder": "responded1", "wait": "8 weeks"}
        with pytest.raises(InputError, match="--rename"):
            qlearn(coded, **options, export=path)
        options["rename"] = {"stage1:1": "drug_a", "stage1:0": "drug_b"}
    value = qlearn(coded if from_table else out, **options, export=path).value
    again = rerun("murphy", path, 8000, tmp_path).view("patients")
    # B, then the better of two: 14 - 3 - 2, and half of (2 - 1).
    assert again.depression.mean() == approx(9.5, abs=4 * again.depression.sem())
    assert again.depression.mean() == approx(value["mean"], abs=value["high"] - value["low"])
    assert again.stage2.notna().mean() == share(0.5, 8000)
