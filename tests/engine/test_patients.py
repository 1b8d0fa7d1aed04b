"""What contacts and time do to patients, against values worked by hand."""

from math import exp, sqrt

import numpy as np
import pytest
from pytest import approx
from support import DAY, HOUR, load, run_logged, share, simulate, write_scenario

from outreach_abm.core.errors import InputError
from outreach_abm.scenario.load import load_scenario

SIZE = 20_000
COHORT = f"""
days: 3
population: {{size: {SIZE}}}
channels:
  sms: {{kind: message}}
  human: {{kind: call, staff: 1, talk_time: 6 h, wrap_time: 2 h}}
actions: {{text: {{channel: sms}}, other_text: {{channel: sms}}, call: {{channel: human}}}}
policies: {{only: {{kind: none}}}}
"""
ONE = "population: {size: 1}"
TWO_BARRIERS = "patients: {barriers: {level: 0.5, profiles: [{share: 1, has: [cost, habit]}]}}"
FATIGUE = "patients: {fatigue: {half_life: 1 day}}"
# With a rate this high, a lapse is certain on the first night and impossible later.
LAPSE = "patients: {lapse: {rate_per_day: 1000 * (day == 0), lasts: 100 days}}"


def scheduled(*orders):
    return {"scheduled": [{"action": action, "at": f"{at} h"} for action, at in orders]}


def by_day(run, metric):
    return run.daily[metric].tolist()


def test_fatigue_adds_a_share_of_what_is_left_and_halves():
    tiring = "{days: 2, actions: {text: {tires: 0.4}}, outcomes: {tired: fatigue}}"
    run = simulate(COHORT, ONE, FATIGUE, tiring, scheduled(("text", 12), ("text", 36)))
    assert run.metrics["tired"] == approx((0.2 + 0.4 * 0.8) * sqrt(0.5))


def test_fatigue_fades_from_the_end_of_the_talk():
    tiring = "{days: 1, actions: {call: {tires: 0.4}}, outcomes: {tired: fatigue}}"
    run = simulate(COHORT, ONE, FATIGUE, tiring, scheduled(("call", 6)))
    assert run.metrics["tired"] == approx(0.4 * sqrt(0.5))


def test_two_messages_of_one_instant_both_tire():
    tiring = "{actions: {text: {tires: 0.5}, other_text: {tires: 0.5}}, outcomes: {tired: fatigue}}"
    run = simulate(COHORT, ONE, FATIGUE, tiring, scheduled(("text", 0), ("other_text", 0)))
    assert run.metrics["tired"] == approx(0.75 / 8)


def test_fatigue_at_the_contact_weakens_every_effect():
    run = simulate(
        COHORT,
        FATIGUE,
        """
        days: 1
        patients: {barriers: {level: 0.2, profiles: [{share: 1, has: [habit]}]}}
        actions:
          text: {tires: 0.8}
          other_text: {respond: 0.9, eases: {barrier: habit, by: 1}, tires: 0.9}
        """,
        scheduled(("text", 0), ("other_text", 12)),
    )
    strength = 1 - 0.8 * sqrt(0.5)
    assert run.metrics["responded"] == share(0.9 * strength, SIZE)
    assert run.metrics["adherence"] == share(0.2 + 0.8 * strength, SIZE)


def test_opt_out_reads_fatigue_from_the_start_of_the_day():
    run = simulate(
        COHORT,
        ONE,
        FATIGUE,
        "{patients: {fatigue: {opt_out: 1 if fatigue > 0 else 0}}, actions: {text: {tires: 0.5}}}",
        scheduled(("text", 1), ("text", 2), ("text", 25), ("text", 26)),
    )
    assert run.starts() == [HOUR, 2 * HOUR, 25 * HOUR]
    assert run.events_like("opt").time_min.tolist() == [25 * HOUR]


def test_those_who_opt_out_still_count():
    leaving = "patients: {fatigue: {opt_out: 0.3}}"
    run = simulate(COHORT, TWO_BARRIERS, FATIGUE, leaving, scheduled(("text", 1), ("text", 2)))
    assert run.metrics["opted_out"] == share(1 - 0.7**2, SIZE)
    assert run.metrics["patients"] == SIZE
    assert run.metrics["adherence"] == share(0.25, 3 * SIZE)


@pytest.mark.parametrize(
    ("eases", "expected"),
    [
        ("{barrier: habit, by: 0.6}", [0.5 * 0.8, 0.25, 0.25]),
        ("{barrier: any, by: 0.6}", [0.8**2, 0.25, 0.25]),
        ("{barrier: habit, by: 0.8, half_life: 1 day}", [0.5 * 0.7, 0.5 * 0.6, 0.5 * 0.55]),
    ],
)
def test_ease_lasts_for_the_day_or_fades(eases, expected):
    easing = f"actions: {{text: {{eases: {eases}}}}}"
    run = simulate(COHORT, TWO_BARRIERS, easing, scheduled(("text", 0)))
    assert by_day(run, "adherence") == share(expected, SIZE)


def test_strongest_of_two_actions_counts():
    run = simulate(
        COHORT,
        TWO_BARRIERS,
        """
        actions:
          text: {eases: {barrier: habit, by: 0.8}}
          other_text: {eases: {barrier: any, by: 0.4}}
        """,
        scheduled(("text", 1), ("other_text", 2)),
    )
    assert by_day(run, "adherence")[0] == share(0.9 * 0.7, SIZE)


def test_action_replaces_its_own_ease_even_with_a_weaker_one():
    easing = "actions: {text: {eases: {barrier: habit, by: 1 if hour < 5 else 0.2}}}"
    run = simulate(COHORT, TWO_BARRIERS, easing, scheduled(("text", 1), ("text", 9)))
    assert by_day(run, "adherence")[0] == share(0.5 * 0.6, SIZE)


def test_additive_effect_uses_the_strongest_ease_once():
    adding = (
        "{patients: {barriers: {effect: add}}, actions: {text: {eases: {barrier: any, by: 0.6}}}}"
    )
    run = simulate(COHORT, TWO_BARRIERS, adding, scheduled(("text", 1)))
    assert by_day(run, "adherence")[0] == share(0.25 + 0.6 * 0.5, SIZE)


@pytest.mark.parametrize(("start_h", "expected"), [(18, [1, 0, 0]), (19, [0, 1, 0])])
def test_call_helps_the_day_in_which_its_talk_ends(start_h, expected):
    certain = "{patients: {barriers: {level: 0}}, actions: {call: {eases: {barrier: any, by: 1}}}}"
    run = simulate(COHORT, ONE, TWO_BARRIERS, certain, scheduled(("call", start_h)))
    assert by_day(run, "adherence") == expected


def test_profiles_reports_and_changes():
    run = simulate(
        COHORT,
        """
        patients:
          barriers:
            level: 0.5
            profiles: [{share: 3, has: []}, {share: 1, has: [habit]}]
            redraw_report: 0.4
            change_per_day: 0.1
        outcomes:
          really: has('habit')
          said: reports('habit')
          both: has('habit') and reports('habit')
        """,
    )
    linked = 0.6 * 0.9**3
    expected = [0.25, 0.25, linked * 0.25 + (1 - linked) * 0.25**2]
    assert [run.metrics[name] for name in ("really", "said", "both")] == share(expected, SIZE)


def test_has_is_taken_every_step_and_reports_once():
    run = simulate(
        COHORT,
        ONE,
        """
        patients: {barriers: {level: 0, has: {habit: day == 1}, reports: {habit: day == 0}}}
        outcomes: {said: "reports('habit')"}
        """,
    )
    assert (by_day(run, "adherence"), run.metrics["said"]) == ([1, 0, 1], 1)


@pytest.mark.parametrize(
    ("lasts", "expected"), [("1 h", [1, 0, 0]), ("1 day", [1, 0, 0]), ("25 h", [1, 1, 0])]
)
def test_lapse_runs_to_the_first_step_end_at_or_after_its_time(lasts, expected):
    run = simulate(COHORT, ONE, LAPSE, {"patients": {"lapse": {"lasts": lasts}}})
    assert by_day(run, "lapsed") == expected
    assert by_day(run, "adherence") == [1 - lapsed for lapsed in expected]


@pytest.mark.parametrize("step", ["1 day", "1 h"])
def test_rates_are_per_day_whatever_the_step(step):
    run = simulate(
        COHORT,
        LAPSE,
        {"step": step},
        """
        patients: {lapse: {rate_per_day: 0.5}, response: {rate_per_day: 0.3}}
        outcomes: {ever: lapses}
        """,
    )
    assert run.metrics["ever"] == share(1 - exp(-1.5), SIZE)
    assert run.metrics["responded"] == share(1 - exp(-0.9), SIZE)


def test_lapse_history():
    history = "outcomes: {count: lapses, since: days_since_lapse, missed: missed_days}"
    run = simulate(COHORT, ONE, LAPSE, history)
    assert [run.metrics[name] for name in ("count", "since", "missed")] == [1, 2, 3]


def test_restoring_ends_a_lapse_less_often_when_tired():
    run = simulate(
        COHORT,
        LAPSE,
        FATIGUE,
        "actions: {text: {tires: 1}, other_text: {restores: 0.8}}",
        scheduled(("text", 6), ("other_text", 30)),
    )
    assert by_day(run, "lapsed") == share([1, 0.6, 0.6], SIZE)


def test_contact_reads_lapsed_from_the_start_of_the_day():
    reading = "actions: {text: {restores: 1}, other_text: {respond: lapsed}}"
    run = simulate(COHORT, ONE, LAPSE, reading, scheduled(("text", 25), ("other_text", 26)))
    assert (by_day(run, "lapsed"), run.metrics["responded"]) == ([1, 0, 0], 1)


def test_response_comes_after_its_delay_and_need_not_end_outreach():
    late = "actions: {text: {respond: 1, respond_after: 30 h}}"
    run = simulate(COHORT, ONE, late, scheduled(("text", 0), ("other_text", 40)))
    assert run.events_like("respon").time_min.tolist() == [30 * HOUR]
    assert run.starts("other_text") == [40 * HOUR]
    assert simulate(COHORT, ONE, late, scheduled(("text", 48))).metrics["responded"] == 0


@pytest.mark.parametrize("step", ["1 day", "6 h"])
def test_drift_is_stationary_with_the_stated_memory(step):
    run = simulate(
        COHORT,
        {"step": step},
        """
        patients:
          hidden: {mood: {drift: {memory: 4 days}}, grit: {normal: {mean: 5, sd: 2}}}
          state: {earlier: {start: 0, update: mood if day == 0 else earlier}}
        outcomes:
          mean: mood
          square: mood * mood
          product: mood * earlier
          spread: (grit - 5) * (grit - 5)
        """,
    )
    error = 4 * sqrt(2 / SIZE)  # No product of standard normals has a variance above 2.
    measured = [run.metrics[name] for name in ("mean", "square", "product")]
    assert measured == approx([0, 1, exp(-2 / 4)], abs=error)
    assert run.metrics["spread"] == approx(4, abs=4 * error)


def test_state_updates_after_the_dose_with_the_day_that_is_ending():
    run = simulate(
        COHORT,
        ONE,
        LAPSE,
        """
        patients:
          state:
            days_seen: {start: 7, update: 10 * days_seen + day}
            misses_seen: {start: 0, update: 10 * misses_seen + missed_days}
            texts_seen: {start: 0, update: 10 * texts_seen + contacts(1)}
        outcomes: {a: days_seen, b: misses_seen, c: texts_seen}
        """,
        scheduled(("text", 1), ("text", 23), ("text", 48)),
    )
    assert [run.metrics[name] for name in "abc"] == [7012, 123, 201]


def test_enrollment_follow_up_and_outcomes():
    run = simulate(
        COHORT,
        """
        days: 5
        population: {size: 100, enroll_per_day: 2, follow_up: 3 days, cost: 10}
        policies: {only: {kind: random, actions: [text], at: "23:59"}}
        outcomes: {texts: contacts(30), stay: days_enrolled}
        """,
    )
    enrolled = run.metrics["patients"]
    assert enrolled == 10
    assert run.metrics["cost"] == approx(100)
    assert run.attempts().groupby("patient").size().tolist() == [3] * 6 + [2, 2, 1, 1]
    assert run.metrics["texts"] == 3
    assert "unfinished" in run.flags


def test_roster_patients_count_from_joining_to_the_end_of_follow_up(tmp_path):
    (tmp_path / "roster.csv").write_text("joined\n2027-01-04\n2027-01-06\n2027-01-08\n")
    path = write_scenario(
        tmp_path,
        COHORT,
        """
        days: 5
        population: {size: null, file: roster.csv, joins: joined, follow_up: 2 days}
        patients: {barriers: {level: 0, has: {habit: patient == 1}, reports: {habit: 0}}}
        channels: {human: {staff: 0}}
        policies: {only: {kind: random, actions: [call], once: true}}
        outcomes: {row: patient}
        """,
    )
    run = run_logged(load_scenario(path))
    assert by_day(run, "adherence") == [1, 1, 0, 0, 1]
    assert (run.metrics["adherence"], run.metrics["row"]) == approx((3 / 5, 0.5))
    assert run.contacts.query("outcome == 'expired'").end_min.tolist() == [2 * DAY, 4 * DAY]
    assert run.metrics["human.backlog"] == 1


def test_warmup_is_left_out_of_patient_days():
    short = "{warmup: 1 day, patients: {lapse: {lasts: 2 days}}}"
    run = simulate(COHORT, ONE, LAPSE, short)
    assert (by_day(run, "lapsed"), run.metrics["lapsed"]) == ([1, 1, 0], 0.5)


def test_groups_have_their_own_metrics():
    run = simulate(
        COHORT,
        """
        population: {size: 3, traits: {language: "'es' if patient == 0 else 'en'"}}
        patients: {barriers: {level: 0, has: {habit: patient < 2}, reports: {habit: 0}}}
        scheduled:
          - {action: call, at: 0 h, who: patient > 0}
          - {action: call, at: 1 h, who: patient == 0}
        report: {by: [language]}
        """,
    )
    names = [
        f"{m}[language={g}]" for m in ("adherence", "human.wait_mean_min") for g in ("en", "es")
    ]
    assert [run.metrics[name] for name in names] == approx([0.5, 0, 4 * HOUR, 15 * HOUR])


def test_empty_group_and_idle_channel_are_null_or_zero():
    run = simulate(COHORT, ONE, TWO_BARRIERS, "report: {by: [patient > 5]}", scheduled(("text", 1)))
    assert run.of("human", "orders wait_mean_min wait_p90_min") == [0, None, None]
    assert all(value is None or np.isfinite(value) for value in run.metrics.values())


@pytest.mark.parametrize("chance", ["0.6 + patient", "log(patient - 1)"])
def test_impossible_chance_names_its_key(chance):
    scenario = load(COHORT, {"actions": {"text": {"respond": chance}}}, scheduled(("text", 1)))
    with pytest.raises(InputError, match="respond"):
        run_logged(scenario)


@pytest.mark.parametrize("step", ["1 day", "1 h"])
def test_a_rate_written_as_exp_strikes_those_whom_it_would_otherwise(step):
    def onsets(rate):
        lapse = {"rate_per_day": rate, "lasts": "1 day"}
        program = {"days": 5, "step": step, "population": {"size": 400}}
        run = simulate(program, {"patients": {"lapse": lapse}}, "policies: {only: {kind: none}}")
        return run.events[["time_min", "patient", "kind"]].to_numpy().tolist()

    found = onsets("exp(patient / 40 - 7)")
    assert len(found) > 500
    assert found == onsets("0 + exp(patient / 40 - 7)")
    with pytest.raises(InputError, match="not a number for patient 0"):
        onsets("exp(log(patient - 1))")
