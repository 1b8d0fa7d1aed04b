import numpy as np
import pytest
from support import DAY, load, replicate, simulate

from outreach_abm import InputError, OutreachModel, load_scenario

# Six calls fit in a day, and the 5% of overbooking lets a seventh be ordered.
CALLS = """
    days: 1
    population: {size: 40}
    channels:
      human: {kind: call, shifts: [{hours: 09:00-10:00, staff: 1}], talk_time: 10 min}
    actions:
      call: {channel: human, respond: patient / 1e6}
    policies:
      only: {kind: index, actions: [call]}
"""


def index(**keys):
    return {"policies": {"only": keys}}


def ordered(run, placed_from=0):
    return sorted(set(run.contacts[run.contacts.ordered_min >= placed_from].patient))


def test_fills_the_day_with_those_likeliest_to_respond():
    assert ordered(simulate(CALLS)) == list(range(33, 40))


def test_luck_chooses_among_all_who_are_tied():
    tied = "actions: {call: {respond: 1e-9}}"
    runs = [simulate(CALLS, tied, "population: {size: 20}", replication=r) for r in range(20)]
    assert {patient for run in runs for patient in ordered(run)} == set(range(20))


def test_a_backlog_takes_its_share_of_the_day():
    backlog = "scheduled: [{action: call, who: patient < 4}]"
    assert ordered(simulate(CALLS, backlog)) == [0, 1, 2, 3, 37, 38, 39]


def test_orders_nothing_without_staff_before_the_next_wake():
    assert ordered(simulate(CALLS, "start: 2027-01-09", shifts(weekdays="Mon-Fri"))) == []


def test_a_retry_that_is_not_yet_due_takes_no_room():
    layer = """
        days: 2
        channels:
          human: {answer: 1e-6, no_answer_time: 10 min, retry: {attempts: 2, after: 3 days}}
    """
    run = simulate(CALLS, layer, shifts(hours="09:00-09:55"))
    assert ordered(run, placed_from=DAY) == list(range(28, 34))


def test_an_ease_is_not_renewed_while_waiting_would_gain_more():
    # Patient 0 gains 3 times as much. Half of the ease would be left tonight, so renewal adds
    # 3 x 0.5 fresh eases of patient 1, but its index is 3 x (0.5 + 0.5 log 0.5) = 0.46.
    layer = """
        days: 2
        population: {size: 2}
        patients:
          barriers: {level: 0.4 if patient == 0 else 0.8, profiles: [{share: 1, has: [cost]}]}
        actions: {call: {respond: 0, eases: {barrier: cost, by: 0.5, half_life: 39 h}}}
    """
    assert simulate(CALLS, layer, shifts(hours="09:00-09:05")).called() == [0, 1]


def shifts(**shift):
    return {"channels": {"human": {"shifts": [{"hours": "09:00-10:00", "staff": 1, **shift}]}}}


def test_ranks_by_gain_for_each_minute_and_not_by_gain():
    # Even patients gain 0.5 x 0.4 in 0.5 x 10 + 0.5 x 10 min; odd ones 0.3 in 10 min.
    layer = """
        channels: {human: {answer: 0.5 if patient % 2 == 0 else 1, no_answer_time: 10 min}}
        actions: {call: {respond: 0.4 if patient % 2 == 0 else 0.3}}
    """
    assert {patient % 2 for patient in ordered(simulate(CALLS, layer))} == {1}
    # With free misses, even patients gain 0.2 in 5 min.
    free = "channels: {human: {no_answer_time: 0 s}}"
    assert {patient % 2 for patient in ordered(simulate(CALLS, layer, free))} == {0}


def test_skips_patients_whom_nobody_on_duty_can_serve():
    needs = {"channels": {"human": {"needs": "'es' if patient >= 30 else 'en'"}}}
    assert ordered(simulate(CALLS, needs, shifts(skills="en"))) == list(range(23, 30))


def test_worth_leaves_out_calls_that_cost_more_than_they_gain():
    priced = "actions: {call: {cost: 37.5}}"
    assert ordered(simulate(CALLS, priced, index(worth=1e6))) == [38, 39]


def test_a_floor_gives_each_group_its_share():
    run = simulate(CALLS, index(floor={"by": "patient < 20", "share": 0.8}))
    # Each half is owed 0.8 x 35 = 28 min, which takes three calls.
    assert ordered(run) == [17, 18, 19, 36, 37, 38, 39]


def test_longest_gap_brings_everybody_round():
    assert min(ordered(simulate(CALLS, "days: 12"))) > 30
    run = simulate(CALLS, "days: 12", index(longest_gap="3 days"))
    assert set(run.called()) == set(range(40))
    assert set(run.contacts[run.contacts.ordered_min < 3 * DAY].source) == {"index"}


def test_believes_changes_choices_and_not_patients():
    run = simulate(CALLS, index(believes={"actions.call.respond": "1 - patient / 100"}))
    assert ordered(run) == list(range(7))
    assert run.metrics["responded"] == 0


@pytest.mark.parametrize(
    ("believes", "problem"),
    [
        ({"days": 3}, "no belief about this key"),
        ({"actions.call.respond": 2}, "0 to 1"),
        ({"actions.call.then": [{"upon": "reached", "action": "call"}]}, "which barriers or"),
    ],
)
def test_bad_beliefs_are_refused(believes, problem):
    with pytest.raises(InputError, match=problem):
        load(CALLS, index(believes=believes))


def test_hidden_values_do_not_steer_it():
    layer = """
        patients: {hidden: {keen: {uniform: {low: 0, high: 1}}}}
        actions: {call: {respond: keen * patient / 1e6}}
    """
    for replication in range(3):
        assert ordered(simulate(CALLS, layer, replication=replication)) == list(range(33, 40))


def test_learns_who_answers():
    layer = """
        days: 30
        patients: {hidden: {home: {bernoulli: 0.25}}}
        channels: {human: {answer: home, no_answer_time: 10 min}}
        actions: {call: {respond: 1e-9}}
    """
    calls = simulate(CALLS, layer).attempts()
    assert (calls[calls.start_min > 15 * DAY].outcome == "reached").all()


# A call does nothing but halve the lapse rate until midnight.
PROTECTS = """
    patients: {lapse: {rate_per_day: (patient + 1) / 1e4, lasts: {exponential: {mean: 10 days}}}}
    actions: {call: {respond: 0, protects: {by: 0.5}}}
"""


def test_protection_is_worth_the_doses_of_the_lapses_that_it_prevents():
    # At a rate of 0.0036, 0.0018 lapses are prevented, of 1 / (1 - exp(-0.1036)) = 10.16 days.
    # So patient 35 gains 0.01824 doses, and patient 36 gains 0.01873.
    priced = "actions: {call: {cost: 1.85}}"
    assert ordered(simulate(CALLS, PROTECTS, priced, index(worth=100))) == [36, 37, 38, 39]


def test_protection_is_not_renewed_while_it_lasts():
    lasting = "{days: 3, actions: {call: {protects: {half_life: 60 days}}}}"
    called = simulate(CALLS, PROTECTS, lasting).called()
    assert len(called) == len(set(called)) == 18


def test_believes_in_another_protection():
    believes = {"actions.call.protects.by": "1 if patient < 3 else 0"}
    assert ordered(simulate(CALLS, PROTECTS, index(believes=believes))) == [0, 1, 2]


def test_a_protected_patient_who_misses_doses_is_not_taken_for_lapsed():
    layer = """
        days: 5
        population: {size: 6}
        patients:
          barriers: {level: 0.2, profiles: [{share: 1, has: [cost]}]}
          lapse: {rate_per_day: 0.2}
        actions: {call: {protects: {by: patient < 3}}}
    """
    model = OutreachModel(load(CALLS, PROTECTS, layer))
    model.run()
    lapsed = model.controllers[0].policy.beliefs.lapsed
    assert not lapsed[:3].any()
    assert lapsed[3:].max() > 0.5


@pytest.mark.parametrize(
    ("follow_up", "actions", "texted"),
    [("action", ["text"], 40), ("action", ["text", "call"], 0), ("calls_in", ["text", "call"], 33)],
)
def test_a_follow_up_counts_unless_it_could_be_ordered_directly(follow_up, actions, texted):
    # Where it may call, 7 patients are called. A call in takes half the minutes of a call out.
    layer = f"""
        channels: {{sms: {{kind: message}}, human: {{answer: 0.5, no_answer_time: 10 min}}}}
        actions:
          call: {{respond: 0.5}}
          text: {{channel: sms, then: [{{upon: reached, chance: 0.01, {follow_up}: call}}]}}
    """
    assert len(simulate(CALLS, layer, index(actions=actions)).called("text")) == texted


def test_beliefs_about_lapses_are_calibrated():
    changes = {"population.size": 3000, "days": 60, "channels.human.shifts.0.staff": 1}
    changes["policies.stepped.1"] = {"kind": "index", "actions": ["counsel"]}
    changes["patients.lapse.rate_per_day"] = 0.01
    model = OutreachModel(load_scenario("clinic", changes=changes), "stepped")
    model.run()
    believed, lapsed = model.controllers[1].policy.beliefs.lapsed, model.cohort.lapses.lapsed
    for low, high in [(0, 0.05), (0.05, 0.6), (0.6, 1)]:
        chances = believed[(low <= believed) & (believed <= high)]
        found = lapsed[(low <= believed) & (believed <= high)].sum()
        assert len(chances) > 100
        assert found == pytest.approx(chances.sum(), abs=4 * np.sqrt(chances @ (1 - chances)) + 1)


@pytest.mark.slow
def test_beats_stepped_with_fewer_staff():
    def adherence(staff, controller=None):
        changes = {"channels.human.shifts.0.staff": staff}
        changes |= {"policies.stepped.1": controller} if controller else {}
        return replicate(load_scenario("clinic", changes=changes), 4, "stepped").adherence

    stepped, spec = adherence(4), {"kind": "index", "actions": ["counsel", "check_in"]}
    for staff, margin in [(4, 0.01), (3, 0), (2, -0.003)]:
        gain = adherence(staff, spec) - stepped
        assert gain.mean() - 3.18 * gain.sem() > margin  # The 95% interval for four pairs.
