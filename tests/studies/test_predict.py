"""Forecasts: nothing leaks, and the scores are what they claim to be."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import brier_score_loss, precision_score, recall_score, roc_auc_score
from support import load, write_scenario

import outreach_abm
from outreach_abm import InputError, OutreachModel
from outreach_abm.analysis.prediction import fitting, validation
from outreach_abm.analysis.prediction.scores import Scores
from outreach_abm.analysis.prediction.validation import sample_of, validate
from outreach_abm.analysis.prediction.windows import Question, every_window, thinned
from outreach_abm.cli.main import main
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.signals import replay
from outreach_abm.patients.signals.order import order_statistics
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.fitted import FittedModel, read_model
from outreach_abm.store.spool import Spool
from outreach_abm.studies.predict.log import diary_of_run

COHORT = """
    days: 12
    step: 1 h
    replications: 2
    population: {size: 40, traits: {site: {choice: {north: 1, south: 1}}}}
    patients:
      hidden: {strain: {drift: {memory: 3 days}}}
      lapse: {rate_per_day: 0.2 * exp(strain), lasts: 3 h}
      surveys:
        check:
          at: ["08:00", "20:00"]
          completed: 0.8
          items: {craving: "normal(strain, 0.3)", noise: {value: uniform(), at: "08:00"}}
        place: {at: "23:30", passive: true, items: {risky: uniform()}}
    report: {by: [site]}
    policies: {only: {kind: none}}
"""
DAY_AHEAD = Question(DAY_MS)


def diary_of(*layers):
    model = OutreachModel(load(COHORT, *layers), log=(log := Spool(None)))
    return diary_of_run(model, model.run(), log)


@pytest.fixture(scope="module")
def diary():
    return diary_of()


@pytest.fixture(scope="module")
def held(diary):
    return validate(sample_of(diary, DAY_AHEAD), "logistic")


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 70), st.floats(0, 1))
@example(260, 0)
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_order_statistics_match_numpy(length, missing):
    rng = np.random.default_rng(length)
    values = np.where(rng.random((length, 30)) < missing, np.nan, rng.normal(size=(length, 30)))
    expected = [each(values, axis=0) for each in (np.nanmin, np.nanmax, np.nanmedian)]
    order_statistics(values, *(found := np.empty((3, 30))))
    np.testing.assert_array_equal(found, expected)


def test_changing_the_future_changes_no_feature(diary):
    now_ms = 6 * DAY_MS + 11 * HOUR_MS
    other = diary_of(
        """
        patients:
          lapse: {rate_per_day: "0.2 * exp(strain) if 24 * day + hour < 155 else 3"}
          surveys:
            check:
              completed: 0.8 if 24 * day + hour <= 155 else 0.3
              items: {craving: "normal(strain, 0.3) + 9 * (24 * day + hour > 155)"}
        """
    )
    rows = np.repeat(np.arange(40), 156)
    times_ms = np.tile(np.arange(0, now_ms + 1, HOUR_MS), 40)
    np.testing.assert_array_equal(*(each.feature_table(rows, times_ms) for each in (diary, other)))
    later = [each.feature_table(rows, times_ms + DAY_MS) for each in (diary, other)]
    assert not np.array_equal(*later, equal_nan=True)


def test_features_for_fitting_equal_those_in_the_run(diary):
    model, rows = OutreachModel(load(COHORT)), np.arange(40)
    for now_ms in range(0, 12 * DAY_MS, 13 * HOUR_MS):
        model.run_until_phase(now_ms, 1_000)
        live = model.cohort.surveys.feature_table(["check", "place"], Frame(rows, now_ms=now_ms), 0)
        np.testing.assert_array_equal(diary.feature_table(rows, np.full(40, now_ms)), live)


def test_nobody_is_scored_by_a_model_that_learned_from_them(diary, monkeypatch):
    """Each model is a stand-in whose chance is its number, so a score tells who made it."""
    taught = []

    def fit(table, windows, features, question, learner, among):
        taught.append(set(windows.rows[among]))
        number = len(taught) - 1
        return type("Model", (), {"chance": lambda self, table: number})()

    monkeypatch.setattr(validation, "fit", fit)
    held = validate(sample_of(diary, DAY_AHEAD), "logistic")
    scored = [set(held.sample.windows.rows[held.chances == number]) for number in range(5)]
    for own, others in zip(scored, taught, strict=True):
        assert len(own) == 8 and not own & others and len(own | others) == 40


def test_a_persons_outcomes_do_not_change_the_model_that_scores_them(held):
    sample, tested = held.sample, held.folds[held.sample.windows.rows] == 0
    flipped = sample.windows._replace(positive=sample.windows.positive ^ tested)
    table = np.where(tested, 99, sample.table)
    again = fitting.fit(table, flipped, sample.diary.features, DAY_AHEAD, "logistic", ~tested)
    assert again == held.models[0]


@pytest.mark.parametrize("learner", ["logistic", pytest.param("boosted", marks=pytest.mark.slow)])
def test_shuffled_outcomes_give_an_auroc_of_a_half(held, learner):
    windows = held.sample.windows
    shuffled = np.random.default_rng(1).permutation(windows.positive)
    sample = replace(held.sample, windows=windows._replace(positive=shuffled))
    hits, misses = shuffled.sum(), (~shuffled).sum()
    error = ((hits + misses + 1) / (12 * hits * misses)) ** 0.5  # Mann and Whitney's.
    assert Scores(validate(sample, learner)).accuracy()["auroc"] == approx(0.5, abs=4 * error)
    assert Scores(held).accuracy()["auroc"] > 0.5 + 20 * error


def test_a_sensor_alone_reports_no_lapse_and_a_survey_needs_no_items():
    rows, now_ms = np.arange(40), np.full(40, 4 * DAY_MS)
    sensed = diary_of("{days: 5, patients: {surveys: {check: null}}}")
    bare = diary_of("{days: 5, patients: {surveys: {check: {items: null}, place: null}}}")
    for diary, knows in (sensed, False), (bare, True):
        table = dict(zip(diary.features, diary.feature_table(rows, now_ms), strict=True))
        assert table["past lapses rate", "past lapses"].any() == knows


def test_windows_worked_by_hand(diary):
    """One lapse lasts from hour 60 to 63, and follow-up ends at hour 96."""
    one, at_ms = np.zeros(1, int), np.array([60 * HOUR_MS])
    own = replace(
        diary,
        lapses=replay.lapse_entries(one, at_ms, diary.prompts),
        lapse_ends_ms=at_ms + 3 * HOUR_MS,
        joined_ms=one,
        followed_until_ms=one + 96 * HOUR_MS,
    )
    windows = every_window(own, Question(4 * HOUR_MS, 2 * HOUR_MS))
    assert (windows.now_ms / HOUR_MS).tolist() == list(range(24, 91))
    assert (windows.now_ms[windows.positive] / HOUR_MS).tolist() == [54, 55, 56, 57]
    kept = every_window(own, Question(4 * HOUR_MS, 2 * HOUR_MS, 10 * HOUR_MS)).now_ms / HOUR_MS
    assert kept.tolist() == [*range(24, 44), 54, 55, 56, 57, *range(71, 91)]


def test_a_sample_keeps_each_outcomes_total(diary):
    every = every_window(diary, DAY_AHEAD)
    kept, weights = thinned(every, 100, 300)
    assert np.bincount(every.positive[kept]).tolist() == [300, 100]
    assert np.bincount(every.positive[kept], weights) == approx(np.bincount(every.positive))


def test_scores_match_scikit_learn(held):
    kept, weights = thinned(held.sample.windows, 900, 900)
    windows, chances = held.sample.windows.only(kept), held.chances[kept].round(2)  # With ties.
    sample = replace(held.sample, windows=windows._replace(weights=weights))
    sample = replace(sample, table=sample.table[:, kept])
    found = Scores(replace(held, sample=sample, chances=chances), 0.25).metrics()
    site = held.sample.diary.groups[1]
    among = site.codes[windows.rows] == 1
    rows, truth, chances, weights = (
        x[among] for x in (windows.rows, windows.positive, chances, weights)
    )
    people = [rows == row for row in set(rows[truth]) & set(rows[~truth])]
    expected = {
        "auroc": roc_auc_score(truth, chances, sample_weight=weights),
        "within_person_auroc": np.mean([roc_auc_score(truth[p], chances[p]) for p in people]),
        "sensitivity": recall_score(truth, chances >= 0.25),
        "specificity": recall_score(~truth, chances < 0.25),
        "ppv": precision_score(truth, chances >= 0.25, sample_weight=weights),
        "brier": brier_score_loss(truth, chances, sample_weight=weights),
    }
    assert {name: found[name + site.suffixes[1]] for name in expected} == approx(expected)


def test_saved_trees_give_scikit_learns_chances(held):
    table, positive = held.sample.table[:, ::5], held.sample.windows.positive[::5]
    estimator = fitting.boosted_estimator().fit(table.T, positive)
    scorer, intercept = fitting.as_trees(estimator)
    saved = held.models[0].model_copy(update={"scorer": scorer, "intercept": intercept})
    model = FittedModel.model_validate_json(saved.model_dump_json())
    table = held.sample.table[:, 1::5]
    assert model.chance(table) == approx(estimator.predict_proba(table.T)[:, 1])
    # Contributions explain all that sets one forecast apart from another.
    assert np.ptp(estimator.decision_function(table.T) - model.contributions(table).sum(0)) < 1e-9


def test_the_command_stores_its_answer_and_saves_a_model_that_a_policy_can_name(tmp_path, capsys):
    scenario, out, model = write_scenario(tmp_path, COHORT), tmp_path / "x.db", tmp_path / "m.json"
    options = f"--model logistic --workers 1 --out {out} --save {model} --explain 3".split()
    with pytest.raises(SystemExit) as stop:
        main(["predict", str(scenario), *options, "--at", "100 h", "--lead", "1 h", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (stop.value.code, found["study"]) == (0, 1)
    assert found["windows"]["mean"] == 40 * (12 * 24 - 24 - 25 + 1)
    assert list(found["groups"]) == ["site=north", "site=south"]
    assert next(iter(found["importance"])) == "craving"
    assert (found["forecast"]["patient"], found["forecast"]["time"]) == (3, "2027-01-08 04:00")
    assert read_model(model)[0].lead_min == 60
    acting = f"""
        models: {{risk: {{file: "{model}"}}}}
        channels: {{sms: {{kind: message}}}}
        actions: {{text: {{channel: sms}}}}
        policies: {{only: {{kind: rules, rules: [{{when: risk > 0.3, action: text}}]}}}}
    """
    assert 0 < OutreachModel(load(COHORT, acting)).run().metrics["sms.orders"] < 40 * 12 / 2


@pytest.mark.slow
@pytest.mark.parametrize("model", ["logistic", "boosted"])
def test_a_known_risk_is_recovered(tmp_path, model):
    """Half the people answer 1 and lapse at four times the rate, and nothing else matters."""
    layer = """
        population: {size: 400}
        patients:
          lapse: {rate_per_day: 0.1 + 0.3 * (patient % 2), lasts: 1 h}
          surveys: {check: {items: {craving: patient % 2}}}
    """
    path = write_scenario(tmp_path, COHORT, layer)
    found = outreach_abm.predict(path, model=model, out=False, workers=1).to_dict()
    low, high = 1 - np.exp(-0.1), 1 - np.exp(-0.4)
    sensitivity, specificity = high / (low + high), (1 - low) / (2 - low - high)
    # 8,000 person-days give each of these a standard error of 0.008 or less.
    expected = {
        "positive_share": (low + high) / 2,
        "mean_forecast": (low + high) / 2,
        "auroc": (sensitivity + specificity) / 2,
        "within_person_auroc": 0.5,
    }
    assert {name: found[name]["mean"] for name in expected} == approx(expected, abs=0.032)


@pytest.mark.parametrize(
    ("keywords", "problem"),
    [
        ({"set": {"patients.lapse.rate_per_day": 0.005}}, "too few lapses to validate"),
        ({"window": "30 days"}, "no window fits"),
        ({"window": "24"}, "--window"),
        ({"window": "1 h", "set": {"step": "1 day"}}, "whole number of steps"),
        ({"model": "forest"}, "--model"),
        ({"threshold": 30}, "between 0 and 1"),
        ({"timezone": "UTC"}, "for your own tables"),
        ({"explain": 40}, "from 0 to 39"),
    ],
)
def test_what_cannot_be_answered_is_refused(tmp_path, keywords, problem):
    out = tmp_path / "x.db"
    with pytest.raises(InputError, match=problem):
        outreach_abm.predict(write_scenario(tmp_path, COHORT), out=out, workers=1, **keywords)
    assert not out.exists()


def test_saving_replaces_no_other_file(tmp_path):
    path = write_scenario(tmp_path, COHORT)
    with pytest.raises(InputError, match="is not a model"):
        outreach_abm.predict(path, save=path, out=False)
    assert "patients" in path.read_text()
