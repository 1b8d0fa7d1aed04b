"""Surveys, protection and forecasts."""

import json
from math import exp, log

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import mannwhitneyu
from support import DAY, HOUR, assert_mean, load, replicate, share, simulate

from outreach_abm import InputError, OutreachModel
from outreach_abm.patients.signals import replay
from outreach_abm.patients.signals.features import Moments, feature_list
from outreach_abm.scenario.evaluation import Frame

BASE = """
    days: 3
    step: 1 h
    population: {size: 1}
    patients:
      lapse: {rate_per_day: 0, lasts: 1 h}
      surveys:
        check: {at: ["08:00", "20:00"], items: {mood: 10 * day + hour}}
    channels: {sms: {kind: message}}
    actions: {text: {channel: sms}}
    policies: {only: {kind: none}}
"""
NOISY = """
    days: 12
    population: {size: 25}
    patients:
      lapse: {rate_per_day: 0.5, lasts: 3 h}
      surveys:
        check:
          at: ["08:00", "12:00", "20:00"]
          completed: 0.6
          items: {mood: "normal(patient, 1)", plan: {value: uniform(), at: "08:00"}}
        place: {at: "23:30", passive: true, completed: 0.9, items: {risky: uniform()}}
"""


def survey(**keys):
    return {"patients": {"surveys": {"check": keys}}}


def lapse(**keys):
    return {"patients": {"lapse": keys}}


def watched(expression, *layers, **controller):
    """The expression's value at each wake, as a table by wake and patient."""
    seen = []
    watcher = type("Watcher", (), {"decide": lambda self, view: seen.append(view["it"])})
    keys = {
        "kind": "custom",
        "class": "Watcher",
        "actions": ["text"],
        "observes": {"it": expression},
    }
    run = simulate(BASE, *layers, {"policies": {"only": keys | controller}}, plugins=[watcher])
    return np.array(seen), run


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("mood", [np.nan, 20, 20]),
        ("mean_answer('mood', 1)", [np.nan, 20, np.nan]),
        ("missed_surveys(1)", [1, 1, 2]),
        ("missed_surveys(30)", [1, 2, 4]),
        ("days_since_survey", [np.inf, 13 / 24, 37 / 24]),
    ],
)
def test_what_a_policy_reads_when_only_one_prompt_is_answered(expression, expected):
    seen, _ = watched(expression, survey(completed="day == 0 and hour == 20"))
    assert seen[:, 0].tolist() == approx(expected, nan_ok=True)


def test_a_mean_covers_its_days():
    assert watched("mean_answer('mood', 2)")[0][:, 0].tolist() == approx([8, 46 / 3, 96 / 4])


def test_a_lapse_is_known_only_once_a_survey_is_completed():
    layers = lapse(rate_per_day="1e9 * (day == 0 and hour == 9)"), survey(completed="day >= 1")
    sensor = {"patients": {"surveys": {"sensor": {"at": "12:00", "passive": True}}}}
    seen, run = watched("days_since_reported_lapse", *layers, sensor, at="22:00")
    assert seen[:, 0].tolist() == approx([np.inf, 1.5, 2.5])
    assert run.events_like("lapse_reported").time_min.tolist() == [DAY + 8 * HOUR]
    assert watched("reported_lapses(2)", *layers, at="22:00")[0][:, 0].tolist() == [0, 1, 0]


def test_days_are_skipped_whole():
    log = simulate(BASE, "population: {size: 500}", survey(skips_day=0.3)).surveys
    prompts = log[log["item"] == ""]
    done = prompts.groupby([prompts.patient, prompts.time_min // DAY]).value.sum()
    assert set(done) == {0, 2}
    assert (done == 0).mean() == share(0.3, 1500)


def test_prompts_tire():
    tiring = "patients: {fatigue: {half_life: 12 h}}", survey(tires=0.5, completed=0)
    seen, _ = watched("fatigue", *tiring, at="20:00", oracle=True)
    assert seen[0, 0] == approx(0.25 + 0.5 * 0.75)


@pytest.mark.parametrize("half_life", [None, "6 h"])
def test_protection_cuts_the_rate(half_life):
    layer = f"""
        days: 2
        population: {{size: 4000}}
        patients: {{lapse: {{rate_per_day: 0.6}}}}
        actions: {{text: {{protects: {{by: 0.9, half_life: {half_life or "null"}}}}}}}
        outcomes: {{spared: lapses == 0}}
        policies: {{only: {{kind: random, actions: [text], at: "00:00", once: true}}}}
    """
    hours = np.arange(1, 49)
    cut = 0.9 * (0.5 ** (hours / 6) if half_life else hours <= 24)
    assert simulate(BASE, layer).metrics["spared"] == share(
        exp(-(0.6 / 24 * (1 - cut)).sum()), 4000
    )


@pytest.mark.parametrize(("step", "steps_a_day"), [("1 h", 24), ("1 day", 1)])
def test_each_step_has_its_exact_share_of_time_lapsed(step, steps_a_day):
    layer = {"step": step, "days": 24, "warmup": "12 days", "population": {"size": 1500}}
    layers = layer, lapse(rate_per_day=0.3, lasts="2 days"), "patients: {surveys: null}"
    # A lapse holds at n step ends, and then (1 - p) / p pass on average before the next.
    n, p = 2 * steps_a_day, 1 - exp(-0.3 / steps_a_day)
    assert_mean(replicate(load(BASE, *layers), 10).lapsed, n / (n + (1 - p) / p), resolves=0.025)


@pytest.mark.parametrize(("step", "is_short"), [("1 h", False), ("1 day", True)])
def test_lapses_too_short_for_the_step_get_a_notice(step, is_short):
    notices = " ".join(load(BASE, {"step": step}, lapse(lasts="8 h")).notices)
    assert ("last 24 h in place of 8 h" in notices) == is_short


def test_features_in_a_run_equal_those_from_its_log():
    scenario = load(BASE, NOISY)
    model, tables, times_ms = OutreachModel(scenario), [], []
    rows = np.arange(25)
    for hour in range(0, 12 * 24, 4):
        times_ms.append(hour * 3_600_000)
        model.run_until_phase(times_ms[-1], 1_000)
        frame = Frame(rows, now_ms=times_ms[-1])
        tables.append(model.cohort.surveys.feature_table(["check", "place"], frame, 0))

    run = simulate(BASE, NOISY)
    log = run.surveys.assign(ms=(run.surveys.time_min * 60_000).astype(int))
    answers = []
    for items in ["mood", "plan"], ["risky"]:
        wide = log[log["item"].isin(items)].pivot(index=["patient", "ms"], columns="item")["value"]
        patients, at_ms = (wide.index.get_level_values(n).to_numpy() for n in (0, 1))
        answers.append(replay.answer_entries(patients, at_ms, wide[items].to_numpy().T))
    asked = log[(log["item"] == "") & (log.survey == "check")]
    prompts = replay.prompt_entries(asked.patient.values, asked.ms.values, asked.value.values == 1)
    onsets = run.events[run.events.kind == "lapse"]
    onset_ms = (onsets.time_min.values * 60_000).astype(int)
    lapses = replay.lapse_entries(onsets.patient.values, onset_ms, prompts)
    at = Moments(np.tile(rows, len(times_ms)), np.repeat(times_ms, 25), np.zeros(25 * 72, int))
    afterward = replay.logged_features(answers, lapses, prompts, at, 0)
    np.testing.assert_array_equal(afterward, np.hstack(tables))
    assert len(afterward) == len(feature_list({"a": ["mood", "plan"], "b": ["risky"]})) == 92
    assert np.isfinite(afterward).any(axis=1).all()


def test_features_worked_by_hand():
    model = OutreachModel(load(BASE, survey(completed="not (day == 1 and hour == 8)")))
    model.run_until_phase(now_ms := 57 * 3_600_000, 1_000)  # Answers so far: 8, 20, 30 and 28.
    table = model.cohort.surveys.feature_table(["check"], Frame(np.arange(1), now_ms=now_ms), 0)
    found = {
        f.name: value for f, value in zip(feature_list({"": ["mood"]}), table[:, 0], strict=True)
    }
    expected = {
        "mood latest vs usual": 28 - 21.5,
        "mood min 48 h": 20,
        "mood max 12 h": 28,
        "mood median 72 h": 24,
        "mood median vs usual 24 h": 29 - 21.5,
        "missed surveys rate": 1 / 5,
        "missed surveys rate vs usual 48 h": 1 / 4 - 1 / 5,
        "hours since a survey": 1,
        "hour": 9,
        "weekday": 2,
    }
    assert {name: found[name] for name in expected} == approx(expected)


def saved(folder, **changes):
    model = {"window_min": DAY, "lead_min": 0, "intercept": log(0.25), "slope": 2}
    model |= {"features": ["mood latest", "hour"], "sources": ["mood", "time"]}
    model["scorer"] = {"centers": [18, 0], "weights": [0.1, 0.01]}
    (path := folder / "model.json").write_text(json.dumps(model | changes))
    return {"models": {"risk": {"file": str(path)}}}


def test_a_fitted_model_gives_its_chance_and_top_source(tmp_path):
    scores = np.array([-1, 0, 1]) + 0.09
    assert watched("risk", saved(tmp_path))[0][:, 0] == approx(expit(log(0.25) + 2 * scores))
    assert watched("top_risk('risk')", saved(tmp_path))[0][:, 0].tolist() == [
        "time",
        "time",
        "mood",
    ]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [({"features": ["sleep latest", "hour"]}, "sleep latest"), ({"sources": []}, "not a model")],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, changes, problem):
    with pytest.raises(InputError, match=problem):
        watched("risk", saved(tmp_path, **changes))


def test_a_forecast_has_its_chosen_quality_in_each_group_and_is_calibrated():
    layer = """
        days: 30
        population: {size: 900}
        patients: {lapse: {rate_per_day: 0.1}, surveys: null}
        models:
          risk: {auroc: "1 if patient < 300 else 0.9 if patient < 600 else 0.7", lead: 1 day}
    """
    seen, run = watched("risk", layer, at="00:00")
    onsets = run.events[run.events.kind == "lapse"]
    lapsed = np.zeros((30, 900), bool)
    lapsed[((onsets.time_min - 1) // DAY).astype(int), onsets.patient] = True
    seen, lapsed = seen[:-1], lapsed[1:]
    for first, auroc in (0, 1), (300, 0.9), (600, 0.7):
        chances, hits = seen[:, first : first + 300], lapsed[:, first : first + 300]
        found = mannwhitneyu(chances[hits], chances[~hits]).statistic / hits.sum() / (~hits).sum()
        assert found == share(auroc, hits.sum())  # No auROC varies more than this share does.
    assert lapsed[seen > 0.3].mean() == share(seen[seen > 0.3].mean(), (seen > 0.3).sum())
