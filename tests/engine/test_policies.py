"""Controllers: when they wake, whom they pick and what they choose."""

import json

import pytest
from pytest import approx
from support import DAY, HOUR, share, simulate

PROGRAM = """
days: 3
population: {size: 1}
channels:
  sms: {kind: message}
  human: {kind: call, staff: 1, talk_time: 10 min, no_answer_time: 2 min}
actions:
  text: {channel: sms}
  other_text: {channel: sms}
  call: {channel: human}
"""
NINE = 9 * HOUR
MANY = "{days: 1, population: {size: 6000}}"


def policy(*controllers):
    return f"policies: {{only: [{', '.join(controllers)}]}}"


def ladder(*stages, kind="ladder"):
    return policy(f"{{kind: {kind}, stages: [{', '.join(stages)}]}}")


@pytest.mark.parametrize(
    ("keys", "hours"),
    [
        ("", [9, 33, 57]),
        ("at: [17:00, 06:00], who: day < 2", [6, 17, 30, 41]),
        ("every: 20 h", [0, 20, 40, 60]),
        ("who: day > 0, once: true", [33]),
    ],
)
def test_wakes(keys, hours):
    run = simulate(PROGRAM, policy(f"{{kind: random, actions: [text], {keys}}}"))
    assert run.starts() == [hour * HOUR for hour in hours]


def test_once_is_for_each_patient():
    once = policy("{kind: random, actions: [text], who: patient <= day, once: true}")
    assert simulate(PROGRAM, "population: {size: 3}", once).called() == [0, 1, 2]


def test_controllers_decide_in_list_order_and_before_workers_pick():
    first = "{kind: random, actions: [call], once: true}"
    second = """{kind: random, actions: [text], once: true, who: "backlog('human') == 1"}"""
    assert simulate(PROGRAM, policy(first, second)).starts("text") == [NINE]
    assert simulate(PROGRAM, policy(second, first)).starts("text") == []


def test_controller_at_midnight_sees_the_day_that_just_ended():
    run = simulate(
        PROGRAM,
        "patients: {barriers: {level: 0, has: {habit: 1}}}",
        policy("{kind: random, actions: [text], at: 00:00, who: missed_days == 1}"),
    )
    assert run.starts() == [DAY]


def test_controllers_skip_those_who_opted_out():
    leaving = "patients: {fatigue: {half_life: 1 day, opt_out: 1}}"
    run = simulate(PROGRAM, leaving, policy("{kind: random, actions: [text, other_text]}"))
    assert run.of("sms", "orders not_placed") == [1, 0]
    assert len(run.decisions) == 1


def test_random_follows_its_weights_and_logs_every_choice():
    weighted = policy("{kind: random, actions: {text: 3, other_text: 1, none: 4}}")
    run = simulate(PROGRAM, MANY, weighted)
    chances = {"text": 3 / 8, "other_text": 1 / 8, "none": 1 / 2}
    counts = run.decisions.action.value_counts()
    assert [counts[action] / 6000 for action in chances] == share([*chances.values()], 6000)
    assert run.decisions.probability.tolist() == approx(run.decisions.action.map(chances).tolist())
    assert run.metrics["sms.orders"] == 6000 - counts["none"]


def test_two_controllers_draw_apart():
    coins = policy(
        *[f"{{kind: random, actions: [{name}, none]}}" for name in ("text", "other_text")]
    )
    assert simulate(PROGRAM, MANY, coins).metrics["never_reached"] == share(0.25, 6000)


def test_tailored_draws_evenly_among_what_was_reported():
    run = simulate(
        PROGRAM,
        MANY,
        policy("{kind: tailored, actions: [text, other_text]}"),
        """
        patients:
          barriers:
            level: 0.5
            has: {cost: 1, habit: 1}
            reports: {cost: patient % 3 > 0, habit: patient % 3 == 2}
        actions:
          text: {eases: {barrier: cost, by: 1}}
          other_text: {eases: {barrier: habit, by: 1}}
        """,
    )
    counts = run.contacts.groupby([run.contacts.patient % 3, "action"]).size().to_dict()
    assert counts.keys() == {(1, "text"), (2, "text"), (2, "other_text")}
    assert counts[1, "text"] == counts[2, "text"] + counts[2, "other_text"] == 2000
    assert counts[2, "text"] / 2000 == share(0.5, 2000)


def test_first_rule_wins_and_only_eligibility_falls_through():
    run = simulate(
        PROGRAM,
        """
        days: 1
        population: {size: 5}
        channels: {human: {eligible: patient != 1}}
        scheduled: [{action: call, at: 535 min, who: patient == 2}]
        policies:
          only:
            kind: rules
            rules:
              - {when: patient < 3, action: call}
              - {when: patient < 4, action: text}
        """,
    )
    assert (run.called("call"), sorted(run.called("text"))) == ([2, 0], [1, 3])
    assert run.metrics["human.not_placed"] == 1


def test_rule_gives_priority():
    ranked = policy("{kind: rules, rules: [{when: day == 0, action: call, priority: patient}]}")
    assert simulate(PROGRAM, "population: {size: 6}", ranked).called() == [5, 4, 3, 2, 1, 0]


def test_oracle_may_read_hidden_state():
    run = simulate(
        PROGRAM,
        "patients: {lapse: {rate_per_day: 1000 * (day == 0), lasts: 1 day}}",
        policy("{kind: random, actions: [text], who: lapsed, oracle: true}"),
    )
    assert run.starts() == [DAY + NINE]


@pytest.mark.parametrize(
    ("first", "day"),
    [
        ("{action: other_text, wait: 1 day}", 1),
        ("{action: none, wait: 1 day}", 1),
        ("{action: call, wait: 1 day}", 2),  # The talk ends at 09:10.
        ("{action: call, wait: 1430 min}", 1),
        ("{action: call, wait: {from_order: 1 day}}", 1),
    ],
)
def test_next_stage_is_at_the_first_wake_after_the_wait(first, day):
    run = simulate(PROGRAM, ladder(first, "{action: text}"))
    assert run.starts("text") == [day * DAY + NINE]


def test_stage_that_was_not_placed_closes_at_once():
    stages = ladder("{action: call, wait: 1 day}", "{action: text}")
    run = simulate(PROGRAM, "channels: {human: {eligible: 0}}", stages)
    assert run.starts() == [DAY + NINE]


@pytest.mark.parametrize(
    ("keys", "day"),
    [("staff: 0, expires: 30 h", 3), ("answer: 0, retry: {attempts: 3, after: 1 day}", 4)],
)
def test_wait_counts_from_expiry_or_the_last_attempt(keys, day):
    stages = ladder("{action: call, wait: 1 day}", "{action: text}")
    run = simulate(PROGRAM, f"{{days: 6, channels: {{human: {{{keys}}}}}}}", stages)
    assert run.starts("text") == [day * DAY + NINE]


def test_wait_from_order_cancels_an_order_still_waiting():
    stages = ladder("{action: call, wait: {from_order: 2 days}}", "{action: text}")
    run = simulate(PROGRAM, "channels: {human: {staff: 0}}", stages)
    assert run.starts() == [2 * DAY + NINE]
    assert run.of("human", "canceled backlog") == [1, 0]


def test_responders_stop_unless_the_stage_says_otherwise():
    responding = "{population: {size: 2}, actions: {text: {respond: patient}}}"
    first = "{action: text, wait: 1 day}"
    assert simulate(PROGRAM, responding, ladder(first, "{action: call}")).called("call") == [0]
    only_responders = ladder(first, "{action: call, who: responded}")
    assert simulate(PROGRAM, responding, only_responders).called("call") == [1]


def test_stage_reads_who_only_once():
    stages = ladder("{action: text, wait: 1 day}", "{action: call, who: day == 2}")
    assert simulate(PROGRAM, stages).starts("call") == []


@pytest.mark.parametrize(("days", "is_flagged"), [(1, False), (5, True)])
def test_patients_between_stages_are_flagged(days, is_flagged):
    run = simulate(PROGRAM, ladder(f"{{action: text, wait: {days} days}}", "{action: call}"))
    assert ("between_stages" in run.flags) == is_flagged


def test_smart_randomizes_each_stage_afresh_and_records():
    stages = ladder(
        "{options: [text, none], wait: 1 day}",
        """{options: {other_text: 1, none: 3}, record: {first: "received('text')"}}""",
        kind="smart",
    )
    run = simulate(PROGRAM, MANY, "days: 3", stages)
    first, second = (rows.sort_values("patient") for _, rows in run.decisions.groupby("stage"))
    got_first = (first.action == "text").to_numpy()
    got_second = (second.action == "other_text").to_numpy()
    assert (got_first & got_second).mean() == share(1 / 8, 6000)
    assert set(second.probability) == {0.25, 0.75}
    assert [json.loads(row)["first"] for row in second.recorded] == got_first.tolist()


BANDIT = """
days: 60
population: {size: 50}
channels: {sms: {kind: message}}
patients: {barriers: {level: 0, has: {habit: 1}}}
actions:
  useless: {channel: sms}
  weak: {channel: sms, eases: {barrier: habit, by: 0.1}}
  strong: {channel: sms, eases: {barrier: habit, by: 0.9}}
policies:
  only:
    kind: linucb
    actions: [useless, weak, strong]
    features: [patient % 2]
    reward: adherence(1)
    after: 1 day
"""


def last_choices(run):
    return run.contacts[run.contacts.start_min > 50 * DAY]


def test_bandit_ends_on_the_best_action():
    assert (last_choices(simulate(BANDIT)).action == "strong").mean() > 0.95


def test_bandit_learns_from_its_features():
    run = simulate(
        BANDIT,
        """
        actions:
          weak: {eases: {by: 0.1 if patient % 2 else 0.9}}
          strong: {eases: {by: 0.9 if patient % 2 else 0.1}}
        """,
    )
    chosen = last_choices(run)
    best = (chosen.patient % 2).map({0: "weak", 1: "strong"})
    assert (chosen.action == best).mean() > 0.95


def test_missing_reward_teaches_nothing():
    # Counted as 0, the missing rewards would put `strong` (0.9 for 1 in 10) below `weak` (0.4).
    run = simulate(
        BANDIT,
        """
        actions: {weak: {eases: {by: 0.4}}}
        policies:
          only:
            features: []
            reward: "log(-1) if received('strong') and patient >= 5 else adherence(1)"
        """,
    )
    assert (last_choices(run).action == "strong").mean() > 0.95


def test_choice_that_was_not_placed_teaches_nothing():
    run = simulate(
        BANDIT,
        """
        channels: {app: {kind: message, eligible: patient < 5}}
        actions: {weak: {eases: {by: 0.4}}, strong: {channel: app}}
        policies: {only: {features: []}}
        """,
    )
    chosen = last_choices(run)
    assert (chosen[chosen.patient < 5].action == "strong").mean() > 0.95


def test_received_in_a_reward_counts_from_that_decision():
    # Everybody has received `weak` before the bandit starts; only `strong` gets through later.
    run = simulate(
        BANDIT,
        """
        channels: {app: {kind: message, delivered: hour == 0}}
        actions: {weak: {channel: app}}
        scheduled: [{action: weak, at: 0 min}]
        policies: {only: {reward: "received('weak') or 0.5 * received('strong')"}}
        """,
    )
    assert (last_choices(run).action == "strong").mean() > 0.95
