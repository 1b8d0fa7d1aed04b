"""Reading expressions ahead, for all who wait, gives what reading each at its attempt does."""

from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import load, run_logged

from outreach_abm.channels import readings

# Follow-ups lead only to later actions, so no chain is endless.
ACTIONS = {"text": "sms", "note": "app", "nudge": "sms", "call": "human"}
pick = st.sampled_from


def keys(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def minutes(*values):
    return pick([f"{value} min" for value in values])


CHANCES = pick(
    [
        0.7,
        "0.9 if contacts(1) == 0 else 0.4",
        "0.5 + 0.4 * open('call')",
        "0.9 if days_since_attempt('sms') >= 1 else 0.2",
        "0.9 if hour > 9 and not responded else 0.3",
        "uniform() * (1 - fatigue)",
        "0.2 if mood else 0.9",
        "0.9 if days_since_survey < 0.01 else 0.3",
    ]
)
MESSAGE = keys(
    {"kind": st.just("message"), "service_target": minutes(15), "delivered": CHANCES},
    # Whole minutes between sends make messages and calls fall at the same instants.
    per_second=pick([1 / 60, 1 / 600, 0.013, 3]),
    hours=pick(["09:00-10:00", "08:00-21:00"]),
    expires=minutes(20, 600),
    retry=keys({"attempts": st.just(2), "after": minutes(0, 30)}),
)
CALL = keys(
    {
        "kind": st.just("call"),
        "staff": pick([3, 1, 20]),
        "talk_time": minutes(2, 45) | pick([{"exponential": {"mean": "5 min"}}]),
        "no_answer_time": minutes(1),
        "answer": CHANCES,
    },
    retry=keys({"attempts": st.just(2), "after": minutes(0, 7)}),
    expires=minutes(30),
)


def actions(name):
    later = list(ACTIONS)[list(ACTIONS).index(name) + 1 :]
    upon = pick(["reached", "responded", "unanswered", "expired"])
    follows = keys({"action": pick(later or ["text"]), "chance": st.just(0.5)})
    sets = st.just({"sets": {"mood": "1 - mood"}})
    timing = keys({"upon": upon}, after=minutes(3))
    options = {
        "priority": pick([1, "patient % 3"]),
        "hours": pick(["09:10-09:40"]),
        "cancel_when": pick(["responded", "contacts(1) >= 2", "backlog('sms') > 20"]),
        "respond_after": minutes(5),
        "then": st.lists(st.builds(dict.__or__, timing, follows | sets), min_size=1, max_size=2),
    }
    fixed = {"channel": ACTIONS[name], "tires": 0.3, "restores": 0.5}
    fixed["eases"] = {"barrier": "any", "by": 0.8, "half_life": "1 day"}
    required = {key: st.just(value) for key, value in fixed.items()}
    return keys(required | {"respond": pick([0.3, 0.05]) | CHANCES}, **options)


def scenarios():
    def controller(actions):
        return keys(
            {"kind": st.just("random"), "actions": actions},
            at=pick(["09:05", "23:50"]),
            every=minutes(300),
        )

    anything = controller(st.lists(pick(list(ACTIONS)), min_size=1, unique=True))
    controllers = st.tuples(
        controller(pick([["text"], ["text", "nudge"]])),
        controller(pick([["call"], ["call", "note"]])),
        st.lists(anything, max_size=1),
    ).map(lambda parts: [parts[0], parts[1], *parts[2]])
    channels = keys({"sms": MESSAGE, "app": MESSAGE, "human": CALL})
    fatigue = keys({"half_life": st.just("1 day"), "opt_out": pick([0.2, 0, "0.5 * fatigue"])})
    patients = {
        "fatigue": fatigue,
        "response": keys({"ends_outreach": st.booleans()}, rate_per_day=st.just(0.2)),
        "state": st.just({"mood": {"start": 0, "observed": True}}),
        "surveys": st.just(
            {"check": {"at": "09:15", "completed": 0.5, "items": {"low": "lapsed"}}}
        ),
        "barriers": st.just({"level": 0.4, "has": {"cost": "patient % 2"}}),
        "lapse": st.just({"rate_per_day": 0.3, "lasts": "2 days"}),
    }
    limit = keys({"attempts": pick([1, 2]), "per": minutes(45)})
    return keys(
        {
            "days": st.just(2),
            "seed": st.integers(0, 1000),
            "population": keys({"size": pick([40, 90])}),
            "patients": keys(patients),
            # The order of the channels settles who goes first at one instant.
            "channels": channels.flatmap(lambda c: st.permutations(list(c.items()))).map(dict),
            "actions": keys({name: actions(name) for name in ACTIONS}),
            "policies": keys({"only": controllers}),
        },
        step=pick(["1 h"]),
        limits=st.lists(limit, min_size=1, max_size=1),
    )


def check_reading_ahead_changes_nothing(document):
    scenario = load(document)
    with patch.object(readings, "_SCANNED_FOR_ONE", 1e-9):
        expected = run_logged(scenario)
    ahead = run_logged(scenario)
    for log in ("contacts", "events", "decisions"):
        pd.testing.assert_frame_equal(getattr(ahead, log), getattr(expected, log), check_exact=True)


@settings(max_examples=20)
@given(scenarios())
def test_reading_ahead_changes_nothing(document):
    check_reading_ahead_changes_nothing(document)


@pytest.mark.slow
@settings(max_examples=200)
@given(scenarios())
def test_reading_ahead_changes_nothing_in_more_scenarios(document):
    check_reading_ahead_changes_nothing(document)


def test_a_value_read_ahead_runs_out_when_a_whole_day_has_passed():
    # Texts go at 09:00, 09:01... and a day later notes go in another order, at the same times.
    run = run_logged(
        load("""
        days: 2
        population: {size: 50}
        channels:
          sms: {kind: message, per_second: 1 / 60}
          app: {kind: message, per_second: 1 / 60, delivered: "days_since_reached('sms')"}
        actions: {text: {channel: sms}, note: {channel: app}}
        scheduled: [{action: text, at: 9 h}, {action: note, at: 33 h}]
        policies: {only: {kind: none}}
        """)
    )
    texts, notes = (run.attempts(action).set_index("patient") for action in ("text", "note"))
    a_day_later = (notes.start_min - texts.start_min >= 24 * 60).sort_index()
    assert 10 < a_day_later.sum() < 40
    assert (notes.outcome == "reached").sort_index().tolist() == a_day_later.tolist()


def test_each_message_sees_the_backlog_that_the_last_one_left():
    scenario = load("""
        days: 1
        population: {size: 90}
        channels: {sms: {kind: message}}
        actions: {text: {channel: sms, cancel_when: backlog('sms') > 20}}
        policies: {only: {kind: random, actions: [text]}}
    """)
    assert run_logged(scenario).of("sms", "canceled reached") == [70, 20]
