"""The barrier filter: what it may know, what it logs, and what it learns."""

import numpy as np
import pytest
from pytest import approx
from support import DAY, load, run_logged, simulate

from benchmarks import learning
from outreach_abm.core.errors import InputError
from outreach_abm.model import OutreachModel
from outreach_abm.policies.barrier_filter.beliefs import States
from outreach_abm.policies.barrier_filter.habituation import MODELS, NO_REST, Family, after_day
from outreach_abm.scenario.load import load_scenario

# Even patients have barrier a, and odd ones b. Everybody reports a.
BASE = """
    days: 40
    population: {size: 60}
    patients:
      barriers:
        level: 0.3
        has: {a: patient % 2 == 0, b: patient % 2 == 1}
        reports: {a: 1, b: 0}
    channels: {sms: {kind: message}}
    actions:
      for_a: {channel: sms, eases: {barrier: a, by: 0.9}}
      for_b: {channel: sms, eases: {barrier: b, by: 0.9}}
    policies: {filter: {kind: barrier_filter, actions: [for_a, for_b]}}
"""
# A text on the day after another does nothing, and so does every later one until a rest.
TIRING = """
    patients: {state: {fresh: {start: 1, update: contacts(1) == 0}}}
    actions:
      for_a: {eases: {by: 0.9 * fresh}}
      for_b: {eases: {by: 0.9 * fresh}}
"""


def keys(**given):
    return {"policies": {"filter": given}}


def late(run, from_day=30):
    return run.decisions[run.decisions.time_min > from_day * DAY]


def suits(decisions):
    return decisions.action == np.where(decisions.patient % 2, "for_b", "for_a")


def test_chances_of_a_dose_by_hand():
    table = States(np.eye(2, dtype=bool)).table(np.array([0.5, 0.8]))
    both = 10  # The last set, at the usual severity. Chances are pulled into 0.02-0.98.
    assert table.base[both] == approx(0.02 + 0.96 * 0.5 * 0.8)
    assert table.room[:, both] == approx(0.96 * np.array([0.8 - 0.4, 0.5 - 0.4, 0]))


def test_plans_the_best_cycle_for_a_known_rule():
    family, only_second = Family(), np.eye(MODELS)[1]
    assert family.best_cycle(np.eye(MODELS)[0], np.ones(MODELS)) == NO_REST
    # Attention is lost after three days in a row, and is back after one day off.
    tired = np.arange(128) & 0b111 == 0b111
    family.slope[:, 1], family.step[:, 1] = 0, ~tired
    assert family.best_cycle(only_second, np.ones(MODELS)) == (3, 1)


def test_attention_stays_a_share_in_every_model():
    family, attention, patterns = Family(), np.ones((8, MODELS), np.float32), np.zeros(8, int)
    for contacted in np.random.default_rng(1).random((200, 8)) < np.linspace(0, 1, 8):
        patterns = after_day(patterns, contacted)
        family.move(attention, patterns)
        assert 0 < attention.min() <= attention.max() <= 1
    assert (attention[0] == 1).all()  # Never contacted.
    assert (attention[:, 0] == 1).all()  # Nobody tires.


def test_finds_the_barrier_behind_a_wrong_report():
    assert suits(late(simulate(BASE))).mean() > 0.95


def test_learns_to_send_every_other_day():
    run = simulate(BASE, TIRING)
    assert (late(run).action == "none").mean() == approx(0.5, abs=0.05)
    # At best 0.3 + 0.7 * 0.9 / 2. Daily texts would give 0.3.
    assert run.daily["adherence"][30:].mean() == approx(0.615, abs=0.06)


def test_listing_none_changes_nothing_and_rest_false_forbids_it():
    short = {"days": 20}
    plain = simulate(BASE, TIRING, short).decisions
    listed = simulate(BASE, TIRING, short, keys(actions=["none", "for_a", "for_b"])).decisions
    assert "none" in set(plain.action)
    assert plain.equals(listed)
    assert "none" not in set(simulate(BASE, TIRING, short, keys(rest=False)).decisions.action)


def test_leaves_alone_those_whom_a_text_would_not_help():
    healthy = """
        patients: {barriers: {has: {b: 0}, reports: {a: patient % 2 == 0}}}
        actions: {for_a: {eases: {by: 0.6}}}
    """
    decisions = late(simulate(BASE, healthy))
    rested = (decisions.action == "none").groupby(decisions.patient % 2).mean()
    assert rested[0] < 0.05
    assert rested[1] > 0.9


def test_logged_probabilities_are_those_of_its_draws():
    # A choice weighted by 1 / probability has a mean of 1 for each action.
    run = simulate(BASE, {"days": 2, "population": {"size": 4000}}, keys(rest=False))
    assert len(run.decisions) == 8000
    for action in ("for_a", "for_b"):
        weights = (run.decisions.action == action) / run.decisions.probability
        assert weights.mean() == approx(1, abs=4 * weights.sem())
        assert weights.sem() < 0.05


def test_knows_the_truth_only_through_doses():
    # These patients differ in every hidden way, but nobody ever takes a dose.
    never = {"days": 10, "patients": {"lapse": {"rate_per_day": 1000, "lasts": "99 days"}}}
    other = """
        patients:
          barriers: {level: 0.8, effect: add, has: {a: 0, b: 1}}
          fatigue: {half_life: 3 days}
        actions: {for_a: {eases: {by: 0.1}, tires: 0.9}}
    """
    one, two = simulate(BASE, never), simulate(BASE, never, other)
    assert one.metrics["adherence"] == two.metrics["adherence"] == 0
    assert one.decisions.equals(two.decisions)


def test_reports_of_those_yet_to_join_play_no_part():
    joining = {"days": 12, "population": {"enroll_per_day": 5}}
    other = {"patients": {"barriers": {"reports": {"b": "patient >= 50"}}}}
    one, two = (simulate(BASE, joining, more).decisions[:275] for more in ({}, other))
    assert one.action.equals(two.action)
    assert one.probability.to_numpy() == approx(two.probability.to_numpy(), rel=1e-3)


def test_keeps_learning_as_patients_come_and_go():
    # The first 200 fill the pooled model's seats, and leave before they can tire.
    rolling = """
        population: {size: 1000, enroll_per_day: 25, follow_up: 10 days}
        policies: {filter: {who: patient >= 200 or days_enrolled == 9}}
    """
    # Daily texts would give 0.3 + 0.7 * 0.9 / 10 = 0.363, with an error of 0.014.
    assert simulate(BASE, TIRING, rolling).daily["adherence"][35:].mean() > 0.42


@pytest.mark.parametrize("rest", [True, False])
def test_chooses_only_what_a_patient_is_eligible_for(rest):
    channels = """
        days: 3
        channels: {sms: {eligible: patient < 20}, mail: {kind: message, eligible: patient < 40}}
        actions: {for_b: {channel: mail}}
    """
    decisions = simulate(BASE, channels, keys(rest=rest)).decisions
    chosen = decisions.groupby(decisions.patient // 20).action.agg(set).tolist()
    assert chosen == [{"for_a", "for_b"}, {"for_b"}, {"none"}]


@pytest.mark.parametrize(
    ("layer", "decisions"),
    [
        ({"population": {"size": 0}}, 0),
        ({"population": {"size": 1}}, 12),
        ({"population": {"follow_up": "2 days"}}, 120),
        ({"actions": {"for_b": {"eases": {"barrier": "any"}}}}, 720),
        (keys(actions=["for_b"]), 720),
        (keys(at=["09:00", "17:00"]), 1440),
        (keys(who="day >= 10"), 120),
    ],
)
def test_edge_cases_give_proper_probabilities(layer, decisions):
    logged = simulate(BASE, {"days": 12}, layer).decisions
    assert len(logged) == decisions
    assert ((logged.probability > 0) & (logged.probability <= 1 + 1e-12)).all()


def test_runs_in_the_clinic_only_when_allowed():
    texts = {"kind": "barrier_filter", "actions": list(learning.TEXTS), "who": "weekday in (0, 2)"}
    changes = {"days": 21, "population.size": 300, "policies.stepped.0": texts}
    run = run_logged(load_scenario("clinic", changes=changes), "stepped")
    assert set(run.decisions.time_min // DAY % 7) == {0, 2}
    assert set(run.decisions.action) >= set(learning.TEXTS)


MANY = {f"b{n}": 1 for n in range(9)}


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (keys(actions=["none"]), "add an action that eases a barrier"),
        (keys(actions=["for_a", "none"], rest=False), '"none" is for resting'),
        (keys(least_gain=0.1, rest=False), '"least_gain" is for resting'),
        (keys(least_gain=5), "such as 0.01"),
        ({"actions": {"for_a": {"eases": None}}}, '"for_a" eases no barrier'),
        (
            {
                "patients": {"barriers": {"has": MANY, "reports": MANY}},
                "actions": {"for_a": {"eases": [{"barrier": b, "by": 1} for b in MANY]}},
            },
            "aimed at 10 barriers",
        ),
    ],
)
def test_refusals(layer, message):
    with pytest.raises(InputError, match=message):
        load(BASE, layer)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "ratio"),
    # `restless` misses the target of 0.7, as docs/barrier-filter.md says; it must not get worse.
    [("piette1", 0.5), ("piette2", 0.5), ("hard", 0.7), ("restless", 0.79)],
)
def test_regret_is_a_fraction_of_linucbs(name, ratio):
    ours, theirs = learning.regrets(learning.POPULATIONS[name], 20)
    assert 0 < ours <= ratio * theirs


@pytest.mark.slow
def test_learns_when_to_rest_under_three_rules():
    def mean(name, policy="barrier_filter"):
        return learning.late_adherence(learning.RULES[name], policy, 20).mean()

    assert mean("piette3") >= 70
    best, *_ = learning.best_cycle(learning.RULES["second_day"])
    assert mean("second_day") >= (mean("second_day", "tailored") + best) / 2
    assert mean("fatigue") >= mean("fatigue", "tailored") - 2


@pytest.mark.slow
def test_beats_tailored_texts_in_the_clinic():
    scenario = load_scenario("clinic")
    learning_texts = load_scenario("clinic", changes={"policies.texts.kind": "barrier_filter"})
    ours, theirs = (OutreachModel(s, "texts", 0).run().metrics for s in (learning_texts, scenario))
    # The runs share their draws, so the difference has an error of well under 0.1 points.
    assert ours["adherence"] > theirs["adherence"] + 0.004
