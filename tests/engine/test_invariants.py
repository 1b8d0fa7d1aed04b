"""What must hold in any scenario, tried on random ones."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import DAY, HOUR, simulate, write_scenario

import outreach_abm

# Follow-ups lead only to later actions, so no chain is endless.
ACTIONS = {"text": "sms", "note": "app", "robot": "voice", "nudge": "sms", "call": "human"}
CHANNELS = ("sms", "app", "voice", "human")
ENDS = ("reached", "unreached", "expired", "canceled", "in_service", "backlog")
TARGET_MIN = 97
ROUNDING_MIN = 1e-7
pick = st.sampled_from


def minutes(*values):
    return pick([f"{value} min" for value in values])


def in_min(duration):
    return float(duration.removesuffix(" min"))


def keys(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def shift(weekdays, opens_h, length_h, staff):
    hours = f"{opens_h:02}:00-{(opens_h + length_h) % 24:02}:00"
    return {"weekdays": weekdays, "hours": hours, "staff": staff}


WEEKDAYS = {"Mon-Sun": range(7), "Mon": [0], "Tue-Wed": [1, 2], "Sun": [6]}
SHIFT = st.builds(shift, pick(list(WEEKDAYS)), pick([9, 0, 22]), pick([8, 1, 13]), pick([1, 2, 3]))
LENGTH = minutes(20, 1, 180) | pick([{"exponential": {"mean": "15 min"}}])
TARGET = st.just(f"{TARGET_MIN} min")
EXPIRES = minutes(60, 2, 1440)
MESSAGE = keys(
    {"kind": st.just("message"), "service_target": TARGET, "cost": st.just({"per_attempt": 0.01})},
    per_second=pick([0.001, 0.05, 3]),
    hours=pick(["08:00-21:00", "09:00-10:00"]),
    delivered=pick([0.7, "patient % 2"]),
    eligible=pick(["patient % 4 > 0"]),
    expires=EXPIRES,
)
CALL = keys(
    {
        "kind": st.just("call"),
        "shifts": st.lists(SHIFT, min_size=1, max_size=2),
        "talk_time": LENGTH,
        "no_answer_time": minutes(1, 20),
        "answer": pick([0.5, 1, "0.9 if hour >= 10 else 0.2"]),
        "service_target": TARGET,
        "cost": st.just({"per_attempt": 0.5, "per_busy_minute": 0.1, "per_staff_hour": 30}),
    },
    wrap_time=minutes(5),
    retry=keys({"attempts": pick([2, 3]), "after": minutes(30, 0, 1440)}),
    expires=EXPIRES,
)


def actions(name, follow_ups, call_backs):
    options = {
        "respond": pick([0.3, 1]),
        "priority": pick([1, -1]),
        "cancel_when": pick(["contacts(1) >= 2", "responded"]),
        "hours": pick(["10:00-12:00"]),
    }
    later = list(ACTIONS)[list(ACTIONS).index(name) + 1 :]
    if later and follow_ups:
        common = {"upon": pick(["reached", "unanswered", "exhausted", "expired"])}
        timing = {"chance": pick([0.5]), "after": minutes(10, 600)}
        entry = keys(common | {"action": pick(later)}, **timing)
        if call_backs:
            entry |= keys(common | {"calls_in": st.just("call"), "patience": minutes(15)}, **timing)
        options["then"] = st.lists(entry, min_size=1, max_size=2)
    return keys({"channel": st.just(ACTIONS[name]), "tires": st.just(0.2)}, **options)


def scenarios(follow_ups=True, call_backs=True, warmup=False):
    controller = keys(
        {
            "kind": st.just("random"),
            "actions": st.lists(pick(list(ACTIONS)), min_size=2, unique=True),
        },
        every=minutes(300, 720),
    )
    limit = keys(
        {"attempts": pick([1, 2]), "per": minutes(1440, 45)},
        channels=st.lists(pick(CHANNELS), min_size=1, unique=True),
    )
    fatigue = {"half_life": st.just("1 day"), "opt_out": pick([0.2, 0, 1, "0.5 * fatigue"])}
    response = keys({"ends_outreach": st.booleans()}, rate_per_day=pick([0.2]))
    return keys(
        {
            "days": pick([3, 1, 2]),
            "warmup": minutes(0, 600) if warmup else minutes(0),
            "seed": st.integers(0, 1000),
            "population": keys({"size": pick([25, 3, 60])}, follow_up=minutes(2880)),
            "patients": keys({"fatigue": keys(fatigue), "response": response}),
            "channels": keys({"sms": MESSAGE, "app": MESSAGE, "voice": CALL, "human": CALL}),
            "actions": keys({name: actions(name, follow_ups, call_backs) for name in ACTIONS}),
            "policies": keys({"only": st.lists(controller, min_size=1, max_size=3)}),
        },
        limits=st.lists(limit, min_size=1, max_size=2),
    )


def rostered(shifts, time_min):
    """How many staff the shifts ask for at a time."""
    staff = 0
    for row in shifts:
        opens_h, closes_h = (int(end[:2]) for end in row["hours"].split("-"))
        day, into_min = divmod(time_min - opens_h * HOUR, DAY)
        if day % 7 in WEEKDAYS[row["weekdays"]] and into_min < (closes_h - opens_h) % 24 * HOUR:
            staff += row["staff"]
    return staff


def within(hours, times_min):
    opens, closes = (int(end[:2]) * HOUR for end in hours.split("-"))
    return (times_min % DAY).between(opens, closes, inclusive="left").all()


def check_orders_are_conserved(scenario, run):
    for channel in CHANNELS:
        assert run.metrics[f"{channel}.orders"] == sum(run.of(channel, " ".join(ENDS)))


def check_workers(scenario, run):
    answered = run.inbound[run.inbound.outcome == "answered"]
    answered = answered.assign(start_min=answered.time_min + answered.wait_min)
    for channel in ("voice", "human"):
        calls = pd.concat([rows[rows.channel == channel] for rows in (run.attempts(), answered)])
        calls = calls.sort_values("start_min")
        for worker, own in calls.groupby("worker"):
            ends = own.end_min.fillna(np.inf).to_numpy()
            assert (own.start_min.to_numpy()[1:] >= ends[:-1] - ROUNDING_MIN).all()
            number = int("".join(filter(str.isdigit, worker)))
            shifts = scenario["channels"][channel]["shifts"]
            assert all(1 <= number <= rostered(shifts, t + ROUNDING_MIN) for t in own.start_min)


def check_nobody_is_contacted_after_leaving(scenario, run):
    opt_outs, responses = run.events_like("opt"), run.events_like("respon")
    size = scenario["population"]["size"]
    assert len(opt_outs) == round(run.metrics["opted_out"] * size)
    assert responses.patient.nunique() == round(run.metrics["responded"] * size)
    ends_outreach = scenario["patients"]["response"]["ends_outreach"]
    left = pd.concat([opt_outs, responses]) if ends_outreach else opt_outs
    left_min = left.groupby("patient").time_min.min()
    attempts = run.attempts()
    assert not (attempts.start_min > attempts.patient.map(left_min)).any()
    if scenario["patients"]["fatigue"]["opt_out"] == 1:
        # Not even by a second message in the same instant.
        delivered = attempts.query("channel in ('sms', 'app') and outcome == 'reached'")
        assert delivered.patient.is_unique


def check_limits(scenario, run):
    attempts = run.attempts()
    for limit in scenario.get("limits", []):
        counted = attempts[attempts.channel.isin(limit.get("channels", CHANNELS))]
        gaps = counted.groupby("patient").start_min.diff(limit["attempts"])
        assert not (gaps < in_min(limit["per"]) - ROUNDING_MIN).any()


def check_timing(scenario, run):
    attempts = run.attempts()
    assert (attempts.start_min >= attempts.ordered_min).all()
    assert (attempts.start_min < scenario["days"] * DAY).all()
    if follow_up := scenario["population"].get("follow_up"):
        assert (attempts.start_min < in_min(follow_up)).all()
    for name, action in scenario["actions"].items():
        assert "hours" not in action or within(action["hours"], run.attempts(name).start_min)
    for name, channel in scenario["channels"].items():
        rows = attempts[attempts.channel == name]
        assert "hours" not in channel or within(channel["hours"], rows.start_min)
        assert "eligible" not in channel or (rows.patient % 4 > 0).all()
        if "per_second" in channel:
            gap_ms = rows.start_min.diff() * 60_000
            assert not (gap_ms < 1000 / channel["per_second"] - 1).any()
        if "expires" in channel:
            waited_min = rows.start_min - rows.ordered_min
            assert (waited_min < in_min(channel["expires"]) - ROUNDING_MIN).all()
        retry = channel.get("retry", {"attempts": 1, "after": "0 min"})
        assert (rows.attempt <= retry["attempts"]).all()
        since_last = rows.start_min - rows.groupby(["patient", "action"]).end_min.shift()
        assert (since_last[rows.attempt > 1] >= in_min(retry["after"]) - ROUNDING_MIN).all()


@settings(max_examples=120)
@given(scenarios())
def test_rules_hold_in_any_scenario(scenario):
    run = simulate(scenario)
    check_orders_are_conserved(scenario, run)
    check_workers(scenario, run)
    check_nobody_is_contacted_after_leaving(scenario, run)
    check_limits(scenario, run)
    check_timing(scenario, run)


@settings(max_examples=25)
@given(scenarios(follow_ups=False))
def test_every_decision_is_an_order_or_is_not_placed(scenario):
    run = simulate(scenario)
    chosen = run.decisions.action.map(ACTIONS)
    for channel in CHANNELS:
        assert sum(run.of(channel, "orders not_placed")) == (chosen == channel).sum()


COUNTS_SQL = """
SELECT COUNT(start_min) AS attempts,
       TOTAL(outcome = 'reached') AS reached,
       TOTAL(outcome = 'unanswered' AND attempt = :last) AS unreached,
       TOTAL(outcome = 'expired') AS expired,
       TOTAL(outcome = 'canceled') AS canceled,
       TOTAL(outcome = 'in_service') AS in_service,
       TOTAL(outcome = 'waiting') AS backlog,
       TOTAL(cost) AS cost
FROM contacts WHERE channel = :channel AND ordered_min >= :warmup
"""
# A row for each order: its first attempt, or how it left the queue without one.
ORDERS_SQL = """
WITH own AS (SELECT * FROM contacts WHERE channel = :channel AND ordered_min >= :warmup),
retried AS (
    SELECT patient, action, ordered_min FROM own WHERE outcome = 'unanswered' AND attempt < :last
)
SELECT ordered_min, start_min IS NOT NULL AS attempted,
       COALESCE(start_min, end_min, :end) - ordered_min AS wait_min,
       outcome = 'canceled' OR (
           (patient, action, ordered_min) IN retried AND (patient, action, ordered_min) IN (
               SELECT patient, action, ordered_min FROM own WHERE outcome = 'canceled'
           )
       ) AS canceled
FROM own
WHERE IIF(start_min IS NULL, (patient, action, ordered_min) NOT IN retried, attempt = 1)
"""


def metrics_by_sql(database, scenario, channel):
    end_min = scenario["days"] * DAY
    values = {
        "channel": channel,
        "last": scenario["channels"][channel].get("retry", {"attempts": 1})["attempts"],
        "warmup": in_min(scenario["warmup"]),
        "end": end_min,
    }
    metrics = pd.read_sql(COUNTS_SQL, database, params=values).iloc[0].to_dict()
    orders = pd.read_sql(ORDERS_SQL, database, params=values)
    due = orders[(orders.canceled == 0) & (orders.ordered_min + TARGET_MIN < end_min)]
    in_time = (due.attempted == 1) & (due.wait_min <= TARGET_MIN + ROUNDING_MIN)
    return metrics | {
        "orders": len(orders),
        "never_attempted": (orders.attempted == 0).sum(),
        "wait_mean_min": orders.wait_min.mean() if len(orders) else None,
        "wait_p90_min": np.quantile(orders.wait_min, 0.9) if len(orders) else None,
        "service_level": in_time.mean() if len(due) else None,
    }


def run_to_database(folder, scenario, **options):
    out = Path(folder) / f"{options['workers']}.sqlite"
    outreach_abm.run(write_scenario(folder, scenario), out=out, events="all", **options)
    return closing(sqlite3.connect(out))


@settings(max_examples=40)
@given(scenarios(call_backs=False, warmup=True))
def test_metrics_equal_sql_on_the_event_log(scenario):
    with (
        TemporaryDirectory() as folder,
        run_to_database(folder, scenario, replications=1, workers=1) as database,
    ):
        stored = dict(database.execute("SELECT metric, value FROM metrics"))
        for channel in CHANNELS:
            expected = metrics_by_sql(database, scenario, channel)
            ours = {name: stored.get(f"{channel}.{name}") for name in expected}
            if channel in ("voice", "human"):
                paid_h = stored[f"{channel}.staff_hours"] + stored[f"{channel}.overtime_min"] / 60
                expected["cost"] += 30 * paid_h
            p90 = expected.pop("wait_p90_min")
            assert ours.pop("wait_p90_min") == (p90 and approx(p90, rel=0.01))
            assert ours == approx(expected)
        assert stored["cost"] == approx(sum(stored[f"{channel}.cost"] for channel in CHANNELS))


def check_processes_change_nothing(scenario):
    dumps = []
    with TemporaryDirectory() as folder:
        for workers in (1, 2):
            with run_to_database(folder, scenario, replications=3, workers=workers) as database:
                views = ("metrics", "daily", "contacts", "decisions", "events", "patients")
                dumps.append(
                    [sorted(map(repr, database.execute(f"SELECT * FROM {v}"))) for v in views]
                )
    assert dumps[0] == dumps[1]


@settings(max_examples=2)
@given(scenarios())
def test_number_of_processes_changes_nothing(scenario):
    check_processes_change_nothing(scenario)


@pytest.mark.slow
@settings(max_examples=10)
@given(scenarios(warmup=True))
def test_number_of_processes_changes_nothing_in_more_scenarios(scenario):
    check_processes_change_nothing(scenario)
