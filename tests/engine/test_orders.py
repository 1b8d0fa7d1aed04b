"""Messages, and what happens to an order on any channel, on timelines worked by hand."""

import pytest
from pytest import approx
from support import DAY, HOUR, share, simulate

PROGRAM = """
days: 3
population: {size: 1}
channels:
  sms: {kind: message}
  human: {kind: call, staff: 1, talk_time: 10 min, no_answer_time: 2 min}
actions: {text: {channel: sms}, other_text: {channel: sms}, call: {channel: human}}
scheduled: [{action: text, at: 0 min}]
policies: {only: {kind: none}}
"""
CALL = "scheduled: [{action: call, at: 0 min}]"
SLOW_TEXTS = "channels: {sms: {per_second: 0.1}}"


def scheduled(*orders):
    return {"scheduled": [{"action": action, "at": f"{at} min"} for action, at in orders]}


def then(name, *entries):
    return f"actions: {{{name}: {{then: [{', '.join(entries)}]}}}}"


def test_unlimited_messages_all_go_at_once():
    run = simulate(PROGRAM, "population: {size: 500}")
    assert run.starts() == [0] * 500
    assert run.of("sms", "reached wait_mean_min") == [500, 0]


def test_messages_go_at_their_rate_within_their_hours():
    narrow = "{population: {size: 8}, channels: {sms: {hours: 08:00-08:01}}}"
    seconds = [0, 10, 20, 30, 40, 50, 86_400, 86_410]
    expected = [8 * HOUR + second / 60 for second in seconds]
    assert simulate(PROGRAM, SLOW_TEXTS, narrow).starts() == approx(expected)


def test_rate_that_is_no_whole_number_of_milliseconds_does_not_drift():
    run = simulate(PROGRAM, "{population: {size: 9001}, channels: {sms: {per_second: 300}}}")
    assert run.starts()[-1] == approx(0.5, abs=1 / 60_000)


def test_urgent_message_overtakes_a_batch_being_sent():
    run = simulate(
        PROGRAM,
        SLOW_TEXTS,
        """
        population: {size: 5}
        scheduled:
          - {action: text, at: 0 min}
          - {action: other_text, at: 15 s, who: patient == 0, priority: 1}
        """,
    )
    assert run.attempts().action.tolist() == ["text"] * 2 + ["other_text"] + ["text"] * 3
    assert run.starts() == approx([step / 6 for step in range(6)])


def test_message_is_not_visible_before_it_is_sent():
    run = simulate(
        PROGRAM,
        SLOW_TEXTS,
        """
        population: {size: 20}
        scheduled:
          - {action: text, at: 0 min}
          - {action: call, at: 45 s, who: "received('text')"}
        """,
    )
    assert sorted(run.called("call")) == sorted(run.called("text")[:5])


def test_undelivered_message_costs_the_same_and_has_no_effect():
    run = simulate(
        PROGRAM,
        """
        population: {size: 4000}
        channels: {sms: {delivered: 0.75, cost: {per_attempt: 0.01}}}
        actions: {text: {cost: 0.02, respond: 1}}
        """,
    )
    reached, unreached, cost = run.of("sms", "reached unreached cost")
    assert reached / 4000 == share(0.75, 4000)
    assert (reached + unreached, cost) == approx((4000, 120))
    assert run.metrics["responded"] == approx(reached / 4000)
    assert run.metrics["never_reached"] == approx(unreached / 4000)


@pytest.mark.parametrize("action", ["text", "call"])
def test_held_order_waits_for_its_days_and_hours(action):
    held = {"actions": {action: {"weekdays": "Wed", "hours": "17:00-24:00"}}}
    run = simulate(PROGRAM, held, scheduled((action, 0), ("other_text", 5)))
    assert run.starts() == [5, 2 * DAY + 17 * HOUR]


def test_call_still_queued_when_its_hours_end_waits_for_tomorrow():
    run = simulate(PROGRAM, CALL, "{population: {size: 3}, actions: {call: {hours: 09:00-09:20}}}")
    assert run.starts() == [540, 550, DAY + 540]


def test_scheduled_order_at_a_date_and_time():
    run = simulate(PROGRAM, "scheduled: [{action: text, at: '2027-01-05 14:30'}]")
    assert run.starts() == [DAY + 14.5 * HOUR]


def test_second_order_is_not_placed_until_the_talk_ends():
    wrap_up = "channels: {human: {wrap_time: 5 min}}"
    run = simulate(PROGRAM, wrap_up, scheduled(("call", 0), ("call", 9), ("call", 10)))
    assert run.of("human", "orders not_placed") == [2, 1]
    assert run.starts() == [0, 15]


def test_ineligible_patient_is_assigned_but_gets_no_order():
    run = simulate(
        PROGRAM,
        """
        population: {size: 4}
        channels: {sms: {eligible: patient == 2}}
        outcomes: {meant: "assigned('text')", got: "received('text')"}
        """,
    )
    assert run.called() == [2]
    assert run.of("sms", "orders not_placed") == [1, 3]
    assert (run.metrics["meant"], run.metrics["got"]) == (1, 0.25)


def test_cancel_when_is_read_at_the_pick_and_takes_no_time():
    run = simulate(
        PROGRAM,
        """
        population: {size: 3}
        channels: {human: {service_target: 15 min}}
        actions: {call: {cancel_when: "received('text')"}}
        scheduled:
          - {action: call, at: 0 min, who: patient == 0}
          - {action: call, at: 1 min, who: patient == 1}
          - {action: call, at: 2 min, who: patient == 2}
          - {action: text, at: 5 min, who: patient < 2}
        """,
    )
    assert (run.called("call"), run.starts("call")) == ([0, 2], [0, 10])
    assert run.of("human", "canceled service_level") == [1, 1]


LEAVING = [
    "patients: {fatigue: {half_life: 1 day, opt_out: 1}}",
    """
    patients: {response: {ends_outreach: true}}
    actions: {text: {respond: 1}, other_text: {respond: 1}}
    """,
]


@pytest.mark.parametrize("leaving", LEAVING, ids=["opt_out", "response"])
def test_leaving_cancels_waiting_orders_and_refuses_new_ones(leaving):
    later = "actions: {call: {hours: 09:00-17:00}}"
    run = simulate(PROGRAM, leaving, later, scheduled(("call", 0), ("text", 30), ("call", 60)))
    assert run.of("human", "orders canceled not_placed attempts") == [1, 1, 1, 0]
    assert run.contacts.query("outcome == 'canceled'").end_min.tolist() == [30]


@pytest.mark.parametrize("rate", ["{}", SLOW_TEXTS], ids=["unlimited", "limited"])
@pytest.mark.parametrize("leaving", LEAVING, ids=["opt_out", "response"])
def test_leaving_stops_a_second_message_of_the_same_batch(leaving, rate):
    both = scheduled(("text", 0), ("other_text", 0))
    run = simulate(PROGRAM, "population: {size: 6}", leaving, rate, both)
    assert sorted(run.called()) == list(range(6))
    assert run.metrics["sms.canceled"] == 6


def test_follow_up_order_is_placed_when_the_talk_ends():
    run = simulate(
        PROGRAM,
        CALL,
        "channels: {human: {wrap_time: 5 min}}",
        then(
            "call",
            "{upon: reached, action: text}",
            "{upon: reached, after: 1 h, action: other_text}",
        ),
    )
    assert run.attempts()[["ordered_min", "start_min"]].values.tolist() == [
        [0, 0],
        [10, 10],
        [70, 70],
    ]


def test_each_message_of_a_batch_is_followed_up_at_its_own_time():
    run = simulate(
        PROGRAM,
        SLOW_TEXTS,
        "{population: {size: 4}, channels: {human: {staff: 4}}}",
        then("text", "{upon: reached, action: call}"),
    )
    assert run.starts("call") == approx([0, 1 / 6, 2 / 6, 3 / 6])
    assert run.called("call") == run.called("text")


def test_unanswered_follows_each_attempt_and_exhausted_the_last():
    run = simulate(
        PROGRAM,
        CALL,
        "channels: {human: {answer: 0, retry: {attempts: 2, after: 1 h}}}",
        then("call", "{upon: unanswered, action: text}", "{upon: exhausted, action: other_text}"),
    )
    assert (run.starts("text"), run.starts("other_text")) == ([2, 64], [64])


def test_follow_up_upon_expiry_comes_at_its_instant():
    unstaffed = "channels: {human: {staff: 0, expires: 100 min}}"
    run = simulate(PROGRAM, CALL, unstaffed, then("call", "{upon: expired, action: text}"))
    assert run.starts() == [100]


def test_follow_up_upon_a_late_response():
    late = "actions: {text: {respond: 1, respond_after: 3 h}}"
    run = simulate(PROGRAM, late, then("text", "{upon: responded, action: call}"))
    assert run.events_like("respon").time_min.tolist() == [180]
    assert run.starts("call") == [180]


def test_follow_ups_draw_their_chances_apart():
    run = simulate(
        PROGRAM,
        """
        population: {size: 4000}
        actions: {third_text: {channel: sms}}
        outcomes: {both: "received('other_text') and received('third_text')"}
        """,
        then(
            "text",
            "{upon: reached, chance: 0.5, action: other_text}",
            "{upon: reached, chance: 0.4, action: third_text}",
        ),
    )
    assert run.metrics["both"] == share(0.2, 4000)


@pytest.mark.parametrize(("action", "at"), [("text", 0), ("call", 10)])
def test_sets_changes_state_at_the_contact(action, at):
    run = simulate(
        PROGRAM,
        scheduled((action, 0)),
        then(action, "{upon: reached, after: 270 s, sets: {score: score + 2}}"),
        """
        patients: {state: {score: {start: 1, observed: true}}}
        policies: {only: {kind: random, actions: [other_text], every: 1 min, who: score == 3}}
        days: 1
        """,
    )
    assert run.starts("other_text")[:3] == [at + 5, at + 6, at + 7]


CALL_BACK = """
population: {size: 3}
channels: {human: {inbound: {patience: 6 min, service_target: 1 min}}}
actions:
  text: {then: [{upon: reached, calls_in: book}]}
  book: {channel: human, respond: 1, then: [{upon: expired, action: other_text}]}
scheduled:
  - {action: call, at: 0 min, who: patient < 2}
  - {action: text, at: 5 min, who: patient == 2}
"""


def test_caller_goes_ahead_of_outbound_work():
    run = simulate(PROGRAM, CALL_BACK)
    assert run.starts("call") == [0, 20]
    assert run.starts("book") == []
    assert run.events_like("respon").time_min.tolist() == [20]
    assert run.of("human.inbound", "calls abandoned wait_mean_min service_level") == [1, 0, 5, 0]


@pytest.mark.parametrize("patience", [2, 5])
def test_caller_who_hangs_up_fires_expired(patience):
    impatient = then("text", f"{{upon: reached, calls_in: book, patience: {patience} min}}")
    run = simulate(PROGRAM, CALL_BACK, impatient)
    assert run.starts("call") == [0, 10]
    assert run.starts("other_text") == [5 + patience]
    assert (run.metrics["human.inbound.abandoned"], run.metrics["responded"]) == (1, 0)


def test_call_to_a_closed_line_is_abandoned():
    closed = (
        "channels: {human: {staff: null, shifts: [{weekdays: Tue, hours: 09:00-17:00, staff: 1}]}}"
    )
    run = simulate(PROGRAM, CALL_BACK, closed)
    assert run.starts("other_text") == [5]
    assert run.metrics["human.inbound.abandoned"] == 1


def test_caller_ignores_limits():
    run = simulate(PROGRAM, CALL_BACK, "limits: [{attempts: 1, per: 7 days}]")
    assert run.events_like("respon").time_min.tolist() == [20]


def test_limit_holds_an_order_without_blocking_others():
    run = simulate(
        PROGRAM,
        """
        population: {size: 2}
        limits: [{attempts: 1, per: 24 h}]
        scheduled:
          - {action: text, at: 0 min, who: patient == 0}
          - {action: call, at: 1 min, who: patient == 0}
          - {action: call, at: 2 min, who: patient == 1}
        """,
    )
    assert (run.called("call"), run.starts("call")) == ([1, 0], [2, DAY])


def test_limit_separates_two_messages_of_one_instant():
    both = scheduled(("text", 0), ("other_text", 0), ("call", 0))
    run = simulate(PROGRAM, both, "limits: [{attempts: 1, per: 5 h, channels: [sms]}]")
    assert run.starts() == [0, 0, 5 * HOUR]
    assert run.starts("call") == [0]


def test_order_held_by_a_limit_can_expire():
    limited = "{limits: [{attempts: 1, per: 24 h}], channels: {human: {expires: 3 h}}}"
    run = simulate(PROGRAM, limited, scheduled(("text", 0), ("call", 1)))
    assert run.contacts.query("outcome == 'expired'").end_min.tolist() == [181]


@pytest.mark.parametrize(
    ("sequel", "metric"), [("action: call", "backlog"), ("calls_in: call", "inbound.calls")]
)
def test_a_call_that_ends_with_the_run_still_has_its_sequel(sequel, metric):
    last_call = scheduled(("call", 3 * DAY - 10))
    run = simulate(PROGRAM, last_call, then("call", f"{{upon: reached, {sequel}}}"))
    assert run.of("human", f"reached {metric}") == [1, 1]


def test_each_day_ends_with_its_backlog_the_last_too():
    nobody = "{population: {size: 4}, channels: {human: {staff: 0}}}"
    assert simulate(PROGRAM, CALL, nobody).daily["human.backlog"].tolist() == [4, 4, 4]


def test_an_order_that_comes_and_goes_at_midnight_belongs_to_the_new_day():
    run = simulate(PROGRAM, scheduled(("text", DAY)), "actions: {text: {cancel_when: 1}}")
    assert run.daily["sms.orders"].tolist() == run.daily["sms.canceled"].tolist() == [0, 1, 0]
