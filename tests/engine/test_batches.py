"""Sending messages in batches, or planning them ahead, gives what sending one by one does."""

from math import inf
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import load, run_logged

from outreach_abm.channels import outbox

# Follow-ups lead only to later actions, so no chain is endless.
ACTIONS = {"text": "sms", "note": "app", "nudge": "sms", "call": "human"}
pick = st.sampled_from


def keys(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def minutes(*values):
    return pick([f"{value} min" for value in values])


def message_channels(plain):
    # Whole minutes between sends make messages and calls fall at the same instants.
    rates = pick([1 / 60, 1 / 600, 0.013, 3])
    extras = {} if plain else {"retry": keys({"attempts": st.just(2), "after": minutes(0, 30)})}
    options = {
        "hours": pick(["09:00-10:00", "08:00-21:00"]),
        "delivered": pick([0.7, "0.9 if contacts(1) == 0 else 0.4", "0.5 + 0.4 * open('call')"]),
        "expires": minutes(20, 600),
        **extras,
    }
    fixed = {"kind": st.just("message"), "service_target": minutes(15)}
    return keys(fixed | {"per_second": rates}, **options) | keys(fixed, **options)


CALL = keys(
    {
        "kind": st.just("call"),
        "staff": pick([3, 1, 20]),
        "talk_time": minutes(2, 45) | pick([{"exponential": {"mean": "5 min"}}]),
        "no_answer_time": minutes(1),
        "answer": pick([0.6, "0.9 if received('text') else 0.3"]),
    },
    retry=keys({"attempts": st.just(2), "after": minutes(0, 7)}),
    expires=minutes(30),
)


def actions(name, plain):
    """A plain message has nothing that would keep its channel from planning."""
    later = list(ACTIONS)[list(ACTIONS).index(name) + 1 :]
    options = {"priority": pick([1, "patient % 3"]), "hours": pick(["09:10-09:40"])}
    if name == "call" or not plain:
        options["cancel_when"] = pick(["responded", "contacts(1) >= 2", "backlog('sms') > 20"])
        options["respond_after"] = minutes(5)
        upon = pick(["reached", "responded", "unanswered", "expired"])
        if name == "call":
            entry = keys({"upon": upon, "action": st.just("text")}, after=minutes(3))
            entry = entry.map(lambda then: then | {"chance": 0.5})
        else:
            entry = keys({"upon": upon, "action": pick(later)}, after=minutes(3))
        options["then"] = st.lists(entry, min_size=1, max_size=1)
    fixed = {"channel": ACTIONS[name], "tires": 0.3, "restores": 0.5}
    fixed["eases"] = {"barrier": "any", "by": 0.8, "half_life": "1 day"}
    required = {key: st.just(value) for key, value in fixed.items()}
    return keys(required | {"respond": pick([0.3, 0.05])}, **options)


def scenarios(plain):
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
    channels = keys({"sms": message_channels(plain), "app": message_channels(plain), "human": CALL})
    fatigue = keys({"half_life": st.just("1 day"), "opt_out": pick([0.2, 0, "0.5 * fatigue"])})
    patients = {
        "fatigue": fatigue,
        "response": keys({"ends_outreach": st.booleans()}, rate_per_day=st.just(0.2)),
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
            "actions": keys({name: actions(name, plain) for name in ACTIONS}),
            "policies": keys({"only": controllers}),
        },
        step=pick(["1 h"]),
        **({} if plain else {"limits": st.lists(limit, min_size=1, max_size=1)}),
    )


def in_order(log):
    return log.sort_values(list(log.columns)).reset_index(drop=True)


def check_batches_change_nothing(document):
    scenario = load(document)
    with patch.object(outbox, "SMALLEST_BATCH", inf):
        expected = run_logged(scenario)
    for smallest in (1, 10):
        with patch.object(outbox, "SMALLEST_BATCH", smallest):
            batched = run_logged(scenario)
        for log in ("contacts", "events", "decisions"):
            pd.testing.assert_frame_equal(
                in_order(getattr(batched, log)), in_order(getattr(expected, log)), check_exact=True
            )
        # Sums are taken in another order, so their last digits may differ.
        assert batched.metrics == approx(expected.metrics, abs=1e-7)
        for name, values in expected.daily.items():
            np.testing.assert_allclose(batched.daily[name], values, rtol=1e-9)


@settings(max_examples=20)
@given(scenarios(plain=True) | scenarios(plain=False))
def test_batches_change_nothing(document):
    check_batches_change_nothing(document)


@pytest.mark.slow
@pytest.mark.parametrize("plain", [True, False])
@settings(max_examples=120)
@given(data=st.data())
def test_batches_change_nothing_in_more_scenarios(plain, data):
    check_batches_change_nothing(data.draw(scenarios(plain)))


def test_a_text_and_a_call_at_one_instant_keep_their_order():
    check_batches_change_nothing("""
        days: 2
        population: {size: 40}
        patients: {fatigue: {half_life: 1 day, opt_out: 0.2}}
        channels:
          sms: {kind: message, per_second: 1 / 60}
          human: {kind: call, staff: 3, talk_time: 2 min}
        actions: {text: {channel: sms}, call: {channel: human}}
        policies: {only: [{kind: random, actions: [text]}, {kind: random, actions: [call]}]}
    """)


def test_each_message_sees_the_backlog_that_the_last_one_left():
    scenario = load("""
        days: 1
        population: {size: 90}
        channels: {sms: {kind: message}}
        actions: {text: {channel: sms, cancel_when: backlog('sms') > 20}}
        policies: {only: {kind: random, actions: [text]}}
    """)
    assert run_logged(scenario).of("sms", "canceled reached") == [70, 20]
