"""What each name in an expression gives, as a policy reads it over five mornings."""

import json

import pytest
from pytest import approx
from support import share, simulate

# The patient takes the dose on days 0 and 3 only. Texts arrive on days 0 and 2 at noon. A call is
# ordered on day 1 at 08:00, goes unanswered, and is answered on day 2 from 10:00 to 10:10.
STORY = """
start: 2027-01-08
days: 5
parameters: {weight: 3}
population: {size: 1, traits: {age: 40}}
patients:
  barriers:
    level: 0
    has: {habit: "day in (1, 2, 4)"}
    reports: {habit: 1}
channels:
  sms: {kind: message}
  human:
    kind: call
    staff: 1
    answer: day == 2
    talk_time: 10 min
    no_answer_time: 1 min
    retry: {attempts: 2, after: 1559 min}
actions:
  text: {channel: sms}
  call: {channel: human, respond: 1}
scheduled:
  - {action: text, at: 12 h}
  - {action: call, at: 32 h}
  - {action: text, at: 60 h}
"""
NEVER = 99


def read_each_morning(expression):
    """A one-stage trial starts each morning, and records the expression."""
    stages = [{"options": ["none"], "record": {"seen": expression}}]
    trials = [{"kind": "smart", "who": f"day == {day}", "stages": stages} for day in range(5)]
    run = simulate(STORY, {"policies": {"only": trials}})
    return [json.loads(row)["seen"] for row in run.decisions.sort_values("time_min").recorded]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("day", [0, 1, 2, 3, 4]),
        ("weekday", [4, 5, 6, 0, 1]),
        ("hour", [9] * 5),
        ("weight * age + patient", [120] * 5),
        ("missed_days", [0, 0, 1, 2, 0]),
        ("adherence(3)", [1, 1, 1 / 2, 1 / 3, 1 / 3]),
        ("adherence_after('text', 2, 0.4)", [0.4, 0.7, 0.7, 0.5, 0.5]),
        ("adherence_after('text', 1, 0.4)", [0.4, 1, 1, 0, 0]),
        ("responded", [0, 0, 0, 1, 1]),
        ("reports('habit')", [1] * 5),
        ("assigned('call')", [0, 1, 1, 1, 1]),
        ("received('call')", [0, 0, 0, 1, 1]),
        ("open('call')", [0, 1, 1, 0, 0]),
        ("backlog('human')", [0, 1, 1, 0, 0]),
        ("min(99, days_since_reached('text'))", [NEVER, 0, 1, 0, 1]),
        ("min(99, days_since_reached('human'))", [NEVER, NEVER, NEVER, 0, 1]),
        ("min(99, days_since_attempt('call'))", [NEVER, 0, 1, 0, 1]),
        ("contacts(1)", [0, 0, 0, 0, 0]),
        ("contacts(2)", [0, 1, 0, 2, 0]),
        ("attempts(1)", [0, 1, 0, 0, 0]),
        ("attempts(3)", [0, 2, 2, 3, 2]),
    ],
)
def test_name(expression, expected):
    assert read_each_morning(expression) == approx(expected)


def test_draws_differ_by_patient_step_and_place():
    run = simulate("""
        days: 2
        population: {size: 10000}
        patients:
          state:
            heads: {start: 0, update: heads + bernoulli(0.5)}
        outcomes:
          one_head: heads == 1
          both_low: uniform() < 0.5 and uniform() < 0.5
          high: normal(10, 2) > 12
        policies: {only: {kind: none}}
    """)
    measured = [run.metrics[name] for name in ("one_head", "both_low", "high")]
    assert measured == share([0.5, 0.25, 0.158655], 10_000)
