"""Call channels, on timelines worked by hand. Minute 0 is midnight on a Monday."""

import numpy as np
import pytest
from pytest import approx
from support import DAY, HOUR, share, simulate

LINE = """
days: 1
population: {size: 1}
channels: {human: {kind: call, staff: 1, talk_time: 10 min}}
actions: {call: {channel: human}}
scheduled: [{action: call, at: 0 min}]
policies: {only: {kind: none}}
"""
NO_ANSWER = "channels: {human: {answer: 0, no_answer_time: 2 min}}"


def patients(size):
    return {"population": {"size": size}}


def human(**keys):
    return {"channels": {"human": keys}}


def shifts(*rows, **keys):
    """Rows of weekdays, hours, and a number of staff or a name."""
    listed = [
        {"weekdays": weekdays, "hours": hours, "name" if isinstance(who, str) else "staff": who}
        for weekdays, hours, who in rows
    ]
    return human(staff=None, shifts=listed, **keys)


def orders_at(*minutes):
    """Patient n's call is ordered at the nth time."""
    scheduled = [
        {"action": "call", "at": f"{minute} min", "who": f"patient == {patient}"}
        for patient, minute in enumerate(minutes)
    ]
    return patients(len(minutes)) | {"scheduled": scheduled}


def test_unserved_order_counts_in_the_mean_wait():
    run = simulate(LINE, orders_at(*[DAY - 25] * 4))
    assert run.of("human", "orders reached in_service backlog never_attempted") == [4, 2, 1, 1, 1]
    assert run.metrics["human.wait_mean_min"] == approx((0 + 10 + 20 + 25) / 4)
    assert sorted(run.contacts.outcome) == ["in_service", "reached", "reached", "waiting"]


def test_two_workers_share_a_batch():
    run = simulate(LINE, patients(30), human(staff=2, talk_time="20 min"))
    assert run.contacts.end_min.max() == 300
    assert run.contacts.worker.value_counts().tolist() == [15, 15]
    assert run.metrics["human.wait_mean_min"] == approx(140)
    assert run.metrics["human.wait_p90_min"] == approx(260, rel=0.01)
    assert run.metrics["human.utilization"] == approx(300 / DAY)


@pytest.mark.parametrize(("target", "met"), [("24 h", 0), ({"open": "1 h"}, 1)])
def test_friday_evening_order_waits_for_monday(target, met):
    office = shifts(("Mon-Fri", "09:00-17:00", 1), service_target=target)
    run = simulate(LINE, "days: 8", office, orders_at(4 * DAY + 17.5 * HOUR))
    assert run.starts() == [7 * DAY + 9 * HOUR]
    assert run.of("human", "wait_mean_min service_level") == approx([63.5 * HOUR, met])


def test_added_staff_start_at_once():
    rota = shifts(("Mon", "00:00-00:10", 1), ("Mon", "00:10-24:00", 4), talk_time="100 min")
    assert simulate(LINE, patients(4), rota).starts() == [0, 10, 10, 10]


@pytest.mark.parametrize(("first", "second", "start"), [(1, 1, 80), ("Early", "Late", 60)])
def test_handover_between_shifts(first, second, start):
    rota = shifts(("Mon", "00:00-01:00", first), ("Mon", "01:00-02:00", second), talk_time="80 min")
    run = simulate(LINE, patients(2), rota)
    assert run.starts() == [0, start]
    assert run.metrics["human.overtime_min"] == approx(40)


def test_overtime_is_paid_but_is_not_utilization():
    rota = shifts(("Mon", "00:00-01:00", 1), talk_time="80 min", cost={"per_staff_hour": 30})
    run = simulate(LINE, rota)
    assert run.of("human", "utilization overtime_min staff_hours cost") == approx([1, 20, 1, 40])


def test_sunday_night_shift_covers_the_first_monday():
    rota = shifts(("Sun", "22:00-06:00", 1))
    run = simulate(LINE, "days: 8", rota, orders_at(0, 6 * HOUR, 7 * DAY + 5 * HOUR))
    assert run.starts() == [0, 6 * DAY + 22 * HOUR, 7 * DAY + 5 * HOUR]
    assert run.metrics["human.staff_hours"] == approx(6 + 8)


def test_no_call_starts_as_the_shift_ends():
    run = simulate(LINE, patients(7), shifts(("Mon", "00:00-01:00", 1)))
    assert run.of("human", "reached backlog overtime_min") == [6, 1, 0]


def test_call_that_ends_with_the_run_is_done_and_no_other_starts():
    run = simulate(LINE, orders_at(DAY - 10, DAY - 10))
    assert run.of("human", "reached in_service backlog") == [1, 0, 1]


def test_no_staff_serves_nothing():
    run = simulate(LINE, human(staff=0, expires="12 h"), orders_at(0, 0, 13 * HOUR))
    assert run.of("human", "attempts expired backlog utilization") == [0, 2, 1, None]
    assert run.metrics["human.wait_mean_min"] == approx((12 + 12 + 11) * HOUR / 3)
    assert "expiring" in run.flags


@pytest.mark.parametrize(("talk_time", "is_flagged"), [("60 min", True), ("10 min", False)])
def test_growing_backlog_is_flagged(talk_time, is_flagged):
    run = simulate(
        LINE,
        human(talk_time=talk_time),
        """
        days: 28
        population: {size: 1120}
        scheduled: null
        policies: {only: {kind: random, actions: [call], who: patient % 28 == day}}
        """,
    )
    assert ("backlog_growing" in run.flags) == is_flagged


@pytest.mark.parametrize("start", ["2027-03-12", "2027-11-05"])
def test_shifts_keep_clock_time_across_daylight_saving(start):
    rota = shifts(("Mon-Sun", "09:00-17:00", 1))
    run = simulate(LINE, f"{{days: 4, start: {start}}}", rota, orders_at(0, DAY, 2 * DAY, 3 * DAY))
    assert run.starts() == [day * DAY + 9 * HOUR for day in range(4)]


def test_weekdays_follow_the_start_date():
    run = simulate(LINE, "{days: 4, start: 2027-01-09}", shifts(("Mon-Fri", "09:00-17:00", 1)))
    assert run.starts() == [2 * DAY + 9 * HOUR]  # From a Saturday.


def test_only_an_answered_call_has_talk_and_wrap_up():
    run = simulate(
        LINE,
        NO_ANSWER,
        human(answer="patient != 1", wrap_time="3 min"),
        orders_at(0, 1, 2),
    )
    assert run.starts() == [0, 13, 15]
    assert run.attempts().end_min.tolist() == [13, 15, 28]
    assert run.attempts().outcome.tolist() == ["reached", "unanswered", "reached"]


def test_retries_count_from_the_end_of_the_last_attempt():
    run = simulate(LINE, NO_ANSWER, human(retry={"attempts": 3, "after": "1 h"}))
    assert run.starts() == [0, 62, 124]
    assert run.attempts().attempt.tolist() == [1, 2, 3]
    assert run.of("human", "orders attempts unreached wait_mean_min") == [1, 3, 1, 0]


def test_retry_keeps_its_place_in_the_queue():
    retrying = human(answer="patient != 0", retry={"attempts": 2, "after": "5 min"})
    run = simulate(LINE, NO_ANSWER, retrying, orders_at(0, 1, 1.5))
    assert run.called() == [0, 1, 0, 2]
    assert run.starts() == [0, 2, 12, 14]


def test_each_attempt_has_its_own_luck():
    retrying = human(answer=0.3, staff=50, retry={"attempts": 3, "after": "1 min"})
    run = simulate(LINE, NO_ANSWER, retrying, patients(3000))
    assert run.metrics["human.reached"] / 3000 == share(1 - 0.7**3, 3000)


def test_order_expires_while_it_waits_for_a_retry():
    retrying = human(retry={"attempts": 3, "after": "1 h"}, expires="90 min")
    run = simulate(LINE, NO_ANSWER, retrying)
    assert run.starts() == [0, 62]
    assert run.of("human", "expired unreached never_attempted") == [1, 0, 0]
    assert run.contacts.query("outcome == 'expired'").end_min.tolist() == [90]


def test_expiry_comes_before_picking_and_spares_a_call_in_hand():
    run = simulate(LINE, patients(3), human(expires="20 min"))
    assert run.of("human", "reached expired") == [2, 1]
    run = simulate(LINE, human(expires="5 min"))
    assert run.of("human", "reached expired") == [1, 0]


def test_answer_is_read_when_the_attempt_starts():
    afternoons = human(answer="hour >= 12", talk_time="1 h", no_answer_time="1 h")
    run = simulate(LINE, afternoons, patients(20))
    assert run.attempts().outcome.tolist() == ["unanswered"] * 12 + ["reached"] * 8


def test_answer_sees_a_text_that_arrived_while_the_call_waited():
    run = simulate(
        LINE,
        NO_ANSWER,
        """
        population: {size: 4}
        channels: {sms: {kind: message}, human: {answer: "received('text')"}}
        actions: {text: {channel: sms}}
        scheduled: [{action: call, at: 0 min}, {action: text, at: 3 min}]
        """,
    )
    assert run.attempts("call").outcome.tolist() == ["unanswered"] * 2 + ["reached"] * 2


def test_priority_then_age_of_order():
    run = simulate(
        LINE,
        """
        population: {size: 5}
        actions: {urgent: {channel: human, priority: 2, talk_time: 1 min}}
        scheduled:
          - {action: call, at: 0 min, who: patient == 0}
          - {action: call, at: 1 min, who: patient == 1}
          - {action: call, at: 2 min, who: patient == 2, waited: 1 h}
          - {action: call, at: 3 min, who: patient == 3, priority: 1}
          - {action: urgent, at: 4 min, who: patient == 4}
        """,
    )
    assert run.called() == [0, 4, 3, 2, 1]
    assert run.starts() == [0, 10, 11, 21, 31]
    assert run.metrics["human.wait_mean_min"] == approx((0 + 6 + 8 + 79 + 30) / 5)


def test_no_patient_is_always_last():
    daily = "{days: 300, scheduled: null, policies: {only: {kind: random, actions: [call]}}}"
    last = np.array(simulate(LINE, patients(3), daily).called()[2::3])
    assert [np.mean(last == patient) for patient in range(3)] == share([1 / 3] * 3, 300)


def test_action_overrides_the_channels_retry():
    run = simulate(
        LINE,
        NO_ANSWER,
        human(retry={"attempts": 5, "after": "1 h"}),
        "actions: {call: {retry: {attempts: 2, after: 8 min}}}",
    )
    assert run.starts() == [0, 10]


def test_service_target_is_inclusive_and_reaching_is_stricter():
    # Starts at 0, 10, 20 and 30. The last order's target lies beyond the run.
    line = human(answer="patient != 1", no_answer_time="10 min", service_target="23 min")
    run = simulate(LINE, line, orders_at(0, 1, 2, 7, 8, DAY - 5))
    assert run.metrics["human.service_level"] == approx(4 / 5)
    run = simulate(LINE, line, human(service_target="30 min"), orders_at(0, 1, 2))
    assert run.of("human", "service_level reached_in_target") == approx([1, 2 / 3])


def test_business_days_skip_weekends_and_closed_dates():
    # Ordered on Friday, with Monday closed: the second business day is Wednesday.
    run = simulate(
        LINE,
        "{days: 14, channels: {human: {closed: [2027-01-11]}}}",
        human(staff=0, expires={"business_days": 2}),
        orders_at(4 * DAY + 10 * HOUR),
    )
    assert run.contacts.end_min.tolist() == [10 * DAY]


def test_costs_add_up():
    run = simulate(
        LINE,
        NO_ANSWER,
        shifts(("Mon", "00:00-08:00", 2), answer="patient == 0", wrap_time="5 min"),
        """
        population: {size: 2, cost: 1000}
        channels: {human: {cost: {per_attempt: 0.25, per_busy_minute: 2, per_staff_hour: 10}}}
        actions: {call: {cost: 3}}
        """,
    )
    channel = 2 * (0.25 + 3) + 2 * (15 + 2) + 10 * 16
    assert run.metrics["human.cost"] == approx(channel)
    assert run.metrics["cost"] == approx(2000 + channel)
    assert run.daily["cost"].sum() == approx(2000 + channel)


@pytest.mark.parametrize(("policy", "cost"), [("only", 0), ("idle", 240)])
def test_channel_is_paid_for_only_if_the_policy_could_use_it(policy, cost):
    idle = "{scheduled: null, policies: {idle: {kind: random, actions: [call], who: day > 5}}}"
    run = simulate(LINE, human(cost={"per_staff_hour": 10}), idle, policy=policy)
    assert run.metrics["cost"] == approx(cost)


def test_warmup_leaves_out_its_orders_and_its_hours():
    run = simulate(
        LINE,
        "{days: 2, warmup: 1 day}",
        human(cost={"per_staff_hour": 1}),
        orders_at(0, DAY - 5, DAY),
    )
    assert run.of("human", "orders reached attempts wait_mean_min") == [1, 1, 1, 5]
    assert run.of("human", "staff_hours cost utilization") == approx([24, 24, 15 / DAY])


def test_breaks_closed_dates_and_contracts_are_off_duty():
    run = simulate(
        LINE,
        orders_at(12 * HOUR, DAY, 3 * DAY),
        """
        days: 5
        channels:
          human:
            staff: null
            closed: [2027-01-05]
            shifts:
              - {name: A, weekdays: Mon-Wed, hours: 09:00-17:00, breaks: 12:00-12:30}
              - {name: B, weekdays: Mon-Fri, hours: 10:00-11:00, from: 2027-01-08}
        """,
    )
    assert run.starts() == [12.5 * HOUR, 2 * DAY + 9 * HOUR, 4 * DAY + 10 * HOUR]
    assert run.metrics["human.staff_hours"] == approx(2 * 7.5 + 1)


def test_absent_worker_is_paid_and_makes_no_call():
    run = simulate(LINE, shifts(("Mon", "09:00-17:00", 1), absent=1, cost={"per_staff_hour": 10}))
    assert run.of("human", "attempts cost utilization") == [0, 80, None]


def test_call_waits_for_its_skill_and_blocks_nobody():
    run = simulate(
        LINE,
        orders_at(0, 1),
        """
        population: {traits: {language: "'es' if patient == 0 else 'en'"}}
        channels:
          human:
            staff: null
            needs: language
            shifts:
              - {name: A, weekdays: Mon, hours: 00:00-08:00, skills: [en]}
              - {name: B, weekdays: Mon, hours: 02:00-08:00, skills: [en, es]}
        """,
    )
    assert run.attempts()[["patient", "worker", "start_min"]].values.tolist() == [
        [1, "A", 1],
        [0, "B", 120],
    ]


def test_full_caseloads_leave_orders_waiting():
    rota = shifts(("Mon", "00:00-08:00", "A"), ("Mon", "00:00-08:00", "B"), caseload=2)
    run = simulate(LINE, patients(5), rota)
    assert run.attempts().worker.value_counts().tolist() == [2, 2]
    assert run.metrics["human.backlog"] == 1


def test_callers_come_only_while_someone_is_on_shift():
    line = shifts(("Mon", "09:00-17:00", 30), talk_time="1 s", inbound={"per_hour": 500})
    run = simulate(LINE, "{days: 2, scheduled: null}", line)
    assert run.inbound.time_min.between(9 * HOUR, 17 * HOUR, inclusive="left").all()
    assert run.metrics["human.inbound.calls"] == approx(4000, abs=4 * 4000**0.5)


@pytest.mark.parametrize(("talk_time", "is_flagged"), [("1 min", False), ("7 min", True)])
def test_retries_that_pile_up_are_overload_only_if_the_team_never_catches_up(talk_time, is_flagged):
    # Of 220 orders a day, 11 go unanswered and stay for the rest of the run. The other 209 take
    # 1,463 minutes at 7 each, which is just over a day.
    keys = {"talk_time": talk_time, "no_answer_time": "0 min", "answer": "patient // 28 % 20 > 0"}
    run = simulate(
        LINE,
        {"channels": {"human": keys | {"retry": {"attempts": 2, "after": "60 days"}}}},
        """
        days: 28
        population: {size: 6160}
        scheduled: null
        policies: {only: {kind: random, actions: [call], who: patient % 28 == day}}
        """,
    )
    assert run.daily["human.backlog"][-1] - run.daily["human.backlog"][-8] >= 77
    assert ("backlog_growing" in run.flags) == is_flagged
