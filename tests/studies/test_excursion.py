"""Excursion effects against published values, known truths and untidy tables."""

import json
from math import exp, log
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import outreach_abm
from outreach_abm import InputError
from outreach_abm.cli.main import main

DATA = Path(__file__).parents[3] / "shared" / "data"
published = pytest.mark.skipif(
    not (DATA / "mrt-binary.csv").exists(), reason="the trials are not in ../shared/data"
)
ROLES = {"id": "id", "outcome": "y", "treatment": "a", "probability": "p", "available": "avail"}


def trial(seed, patients=30, decisions=30, binary=False):
    """Effects differ by patient, chances follow the state, and no control model is right."""
    rng, shape = np.random.default_rng(seed), (patients, decisions)
    state, own = rng.integers(0, 2, shape), rng.uniform(-1, 1, (patients, 1))
    p, avail = 0.3 + 0.4 * state, rng.random(shape) < 0.8
    a = avail & (rng.random(shape) < p)
    before = np.pad(a, ((0, 0), (1, 0)))[:, :-1]
    if binary:
        risk = 0.4 * expit(own + state - before) * np.exp(0.4 * a)
        y = rng.random(shape) < risk
    else:
        y = own + state - before + a * (0.2 + 0.6 * state + 0.5 * own) + rng.normal(size=shape)
    ids, times = np.indices(shape)
    columns = {"id": ids, "time": times, "y": y, "a": a, "p": p, "avail": avail, "state": state}
    return pd.DataFrame({name: values.ravel() * 1.0 for name, values in columns.items()})


def analyze(table, **given):
    return outreach_abm.excursion(table, **ROLES | given)


@published
def test_heartsteps_to_its_digits(capsys):
    def printed(*more):
        options = "--id userid --outcome logstep_30min --treatment intervention --available avail"
        options += " --probability rand_prob --controls logstep_pre30min --json"
        with pytest.raises(SystemExit, match="0"):
            main(["excursion", str(DATA / "mrt-heartsteps.csv"), *options.split(), *more])
        return json.loads(capsys.readouterr().out)

    found = printed("--numerator", "0.5")
    figures = [found[key] for key in ("effect", "se_plain", "se", "df", "decisions")]
    assert figures == approx([0.157447, 0.060517, 0.062219, 34, 6254], abs=5e-7)
    assert printed()["effect"] == approx(0.157444, abs=5e-7)  # The mean chance is 0.6.


@published
def test_emee_matches_the_r_package_mrtanalysis():
    found = outreach_abm.excursion(
        DATA / "mrt-binary.csv",
        **ROLES | {"id": "userid", "probability": "rand_prob"},
        controls=["time_var1", "time_var2"],
        moderators=["time_var1"],
        numerator=0.5,
    ).effects
    assert found.loc["overall", ["effect", "low", "df"]].tolist() == approx(
        [0.341, 0.241, 96], abs=5e-4
    )
    expected = np.array([[0.08114495, -0.1802007, 0.3424906], [0.42931332, 0.0510328, 0.8075939]])
    assert found[["effect", "low", "high"]].to_numpy()[1:] == approx(expected, abs=1e-6)


def test_with_no_controls_effects_compare_weighted_means():
    table = trial(1, binary=True)
    used = table[table.avail == 1]
    arms = (used[used.a == a] for a in (1, 0))
    one, zero = (np.average(r.y, weights=1 / r.p.where(r.a == 1, 1 - r.p)) for r in arms)
    assert analyze(table).effect == approx(log(one / zero))
    assert analyze(table, method="wcls").effect == approx(one - zero)


def test_order_units_and_idle_controls_change_nothing():
    table = trial(2)
    plain = analyze(table, controls=["time"], moderators=["state"])
    table = table.sample(frac=1, random_state=0).assign(site=7, twice=2 * table.time)
    table = table.assign(ms=1.8e12 + 864e5 * table.time, state=np.where(table.state, "out", "in"))
    other = analyze(table, controls=["site", "ms", "twice"], moderators=["state"])
    assert other.effects.to_numpy() == approx(plain.effects.to_numpy())
    assert other.effects.index[-1] == "state=out"
    assert [notice.split()[1] for notice in other.notices] == ["site", "twice"]


def test_missing_outcomes_are_counted(tmp_path):
    table = trial(3)
    gaps = table.index[table.avail == 1][:3]
    table.assign(y=table.y.drop(gaps)).to_csv(tmp_path / "trial.csv", index=False)
    found = analyze(tmp_path / "trial.csv")
    assert found.effect == approx(analyze(table.drop(gaps)).effect)
    assert [each.count for each in found.exclusions] == [(table.avail == 0).sum(), 3]
    assert found.exclusions[1].rows == "lines {}, {} and {}".format(*gaps + 2)


def test_a_chance_that_does_not_fit_the_treatments_is_noticed():
    assert not analyze(trial(4)).notices
    assert "may be biased" in analyze(trial(4), probability="0.2").notices[0]


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        (lambda t: t.assign(a=0), {}, r"a is 0 at every usable decision \(rows"),
        (lambda t: pd.concat([t, t[:2]], ignore_index=True), {}, "rows 0, 1, 900 and 901"),
        (lambda t: t.assign(y=1), {}, "y is 1 at every"),
        (lambda t: t.assign(site=1), {"moderators": ["site"]}, "site is constant"),
        (lambda t: t.assign(a=1), {}, "treated while unavailable"),
        (lambda t: t.assign(p=60), {}, "p is not between 0 and 1"),
        (lambda t: t.assign(y=t.a * t.state), {}, "no relative risk"),
        (lambda t: t.assign(y=(1 - t.a) * t.state), {}, "no relative risk"),
        (lambda t: t.assign(one=t.id == 0), {"moderators": ["one"]}, "only one patient .rows"),
        (lambda t: t.assign(g=np.where(t.id == 3, "a", "b")), {"controls": ["g"]}, 'g is "a" for'),
        (lambda t: t.assign(g=t.a * t.state), {"moderators": ["g"]}, "in only one arm"),
        (lambda t: t[t.id < 2], {}, "too few"),
        (lambda t: t, {"available": None}, "add --available avail"),
        (lambda t: t, {"controls": ["Y"]}, "not known before"),
        (lambda t: t, {"method": "emee"}, "neither 0 nor 1"),
        (lambda t: t, {"numerator": 1}, "--numerator"),
        (lambda t: t, {"policy": "trial"}, "results database"),
    ],
)
def test_refusals(change, given, message):
    with pytest.raises(InputError, match=message):
        analyze(change(trial(5)), **given)


@pytest.mark.parametrize("others", [{}, {"blank": 2}])
def test_a_simulated_trial_gives_the_scenario_s_effect(tmp_path, capsys, others):
    changes = {
        "parameters.wears_off": 0,
        "population.size": 150,
        "actions.blank": {"channel": "sms"},
        "policies.trial.actions": {"nudge": 2, "none": 3, **others},
    }
    out = tmp_path / "m.sqlite"
    outreach_abm.run("micro-randomized", set=changes, replications=1, workers=1, out=out)
    untreated = 1 - exp(-0.8 / 4)
    treated = 1 - (1 - untreated) * (1 - 0.25)
    for method, truth in ("emee", log(treated / untreated)), ("wcls", treated - untreated):
        found = outreach_abm.excursion(
            out, treatment="nudge", method=method, controls=["age", "recent_texts"]
        )
        assert found.effect == approx(truth, abs=4 * found.se)
        assert (found.se < truth / 10, found.numerator, found.notices) == (True, approx(0.4), [])
    with pytest.raises(SystemExit, match="2" if others else "0"):
        main(["excursion", str(out), "--moderators", "day"])
    text, error = capsys.readouterr()
    assert "add --treatment" in error if others else "Relative risk" in text
    with pytest.raises(InputError, match=r"^--outcome: .*steps"):
        outreach_abm.excursion(out, treatment="nudge", outcome="steps")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("binary", "truths"), [(False, [0.5, 0.2, 0.6]), (True, [0.4, 0.4, 0])], ids=["wcls", "emee"]
)
def test_intervals_cover_the_truth(binary, truths):
    covered = []
    for seed in range(2000):
        found = analyze(trial(seed, binary=binary), controls=["time"], moderators=["state"]).effects
        covered.append((found["low"] <= truths) & (truths <= found["high"]))
    assert np.mean(covered, axis=0) == approx([0.95] * 3, abs=0.02)
