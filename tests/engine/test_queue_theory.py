"""Long runs against the formulas of queueing theory."""

import numpy as np
import pytest
from pytest import approx
from support import DAY, assert_mean, load, replicate

from outreach_abm.scenario.load import load_scenario


def erlang_a_abandoned(staff, per_min, talk_min, patience_min):
    """From the birth-death chain of the number of callers present."""
    present = np.arange(1, 2000)
    waiting = np.maximum(present - staff, 0)
    leaving = np.minimum(present, staff) / talk_min + waiting / patience_min
    weights = np.cumprod(per_min / leaving)
    return (weights @ waiting) / (1 + weights.sum()) / patience_min / per_min


def test_bundled_queue_matches_erlang_c():
    runs = replicate(load_scenario("queue"), 10)
    assert_mean(runs["human.inbound.service_level"], 0.888350, resolves=0.02)
    assert_mean(runs["human.inbound.wait_mean_min"], 0.130599, resolves=0.03)
    assert_mean(runs["human.utilization"], 0.714286, resolves=0.01)
    assert_mean(runs["human.inbound.calls"], 200 * 24 * 29, resolves=1500)
    assert (runs["human.inbound.abandoned"] == 0).all()


@pytest.mark.parametrize(
    ("staff", "per_min", "talk_min", "patience_min", "days", "abandoned"),
    [(13, 200 / 60, 3, 5, 8, 0.024963), (100, 102, 1, 1, 1, 0.0499)],
)
def test_hang_ups_match_erlang_a(staff, per_min, talk_min, patience_min, days, abandoned):
    exact = erlang_a_abandoned(staff, per_min, talk_min, patience_min)
    assert exact == approx(abandoned, rel=1e-3)
    scenario = load(f"""
        days: {days}
        warmup: 1 h
        channels:
          human:
            kind: call
            staff: {staff}
            talk_time: {{exponential: {{mean: {talk_min} min}}}}
            inbound:
              per_hour: {per_min * 60}
              patience: {{exponential: {{mean: {patience_min} min}}}}
        policies: {{only: {{kind: none}}}}
    """)
    runs = replicate(scenario, 10)
    assert_mean(runs["human.inbound.abandoned"], exact, resolves=0.25 * exact)
    # Callers hang up at rate 1 / patience for as long as they wait.
    assert_mean(runs["human.inbound.wait_mean_min"], exact * patience_min, resolves=0.03)


@pytest.mark.parametrize(
    ("talk_time", "variance"),
    [
        ("3 min", 0),
        ("{uniform: {low: 1 min, high: 5 min}}", 16 / 12),
        ("{lognormal: {mean: 3 min, sd: 2 min}}", 4),
        ("{gamma: {mean: 3 min, sd: 4 min}}", 16),
    ],
)
def test_one_worker_matches_pollaczek_khinchine(talk_time, variance):
    scenario = load(f"""
        days: 40
        warmup: 1 day
        channels:
          human:
            kind: call
            staff: 1
            talk_time: {talk_time}
            wrap_time: 1 min
            inbound: {{per_hour: 7.5}}
        policies: {{only: {{kind: none}}}}
    """)
    per_min, busy = 7.5 / 60, 0.5
    wait_min = per_min * (4**2 + variance) / (2 * (1 - busy))
    runs = replicate(scenario, 16)
    assert_mean(runs["human.inbound.wait_mean_min"], wait_min, resolves=0.15 * wait_min)
    assert_mean(runs["human.utilization"], busy, resolves=0.02)


def poisson_orders(size, days):
    """Each patient's call is ordered at a uniform time, which makes a Poisson stream."""
    after = {"uniform": {"low": "0 days", "high": f"{days} days"}}
    then = [
        {"upon": "reached", "chance": chance, "after": after, "action": action}
        for chance, action in [("urgent", "urgent_call"), ("1 - urgent", "routine_call")]
    ]
    return {
        "days": days,
        "population": {"size": size, "traits": {"urgent": {"bernoulli": 0.4}}},
        "channels": {"sms": {"kind": "message"}, "human": {"kind": "call", "staff": 1}},
        "actions": {
            "text": {"channel": "sms", "then": then},
            "urgent_call": {"channel": "human"},
            "routine_call": {"channel": "human"},
        },
        "scheduled": [{"action": "text", "at": "0 min"}],
        "policies": {"only": {"kind": "none"}},
    }


def test_priority_classes_match_cobham():
    scenario = load(
        poisson_orders(size=3600, days=25),
        """
        channels: {human: {talk_time: {exponential: {mean: 6 min}}}}
        actions: {urgent_call: {priority: 1, talk_time: 5 min}}
        report: {by: [urgent]}
        """,
    )
    per_min = 3600 / (25 * DAY)
    urgent_load, whole_load = 0.4 * per_min * 5, per_min * (0.4 * 5 + 0.6 * 6)
    residual_min = per_min * (0.4 * 5**2 + 0.6 * 2 * 6**2) / 2
    urgent_min = residual_min / (1 - urgent_load)
    runs = replicate(scenario, 16)
    routine, urgent = sorted(name for name in runs if name.startswith("human.wait_mean_min["))
    assert_mean(runs[urgent], urgent_min, resolves=0.5)
    assert_mean(runs[routine], urgent_min / (1 - whole_load), resolves=1.5)


def test_backlog_seen_each_night_obeys_littles_law():
    scenario = load(
        poisson_orders(size=600, days=200),
        """
        channels: {human: {talk_time: {exponential: {mean: 6 h}}}}
        patients: {state: {seen: {start: 0, update: "seen + backlog('human')"}}}
        outcomes: {mean_backlog: seen / 200}
        """,
    )
    runs = replicate(scenario, 12)
    rate_times_wait = runs["human.orders"] / (200 * DAY) * runs["human.wait_mean_min"]
    assert runs["mean_backlog"].mean() > 1
    assert_mean(runs["mean_backlog"] - rate_times_wait, 0, resolves=0.2)
