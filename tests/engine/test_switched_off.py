"""Parts of a policy that can never act, and choices that can come about in several ways."""

import pytest
from support import simulate

BASE = """
    days: 2
    population: {size: 200}
    channels:
      sms: {kind: message}
      human: {kind: call, staff: 2, talk_time: 1 min, cost: {per_staff_hour: 30}}
    actions: {text: {channel: sms}, call: {channel: human}}
"""


@pytest.mark.parametrize(
    "controller",
    [
        "{kind: random, actions: [call], who: false}",
        "{kind: random, actions: {call: 0, text: 1}}",
        "{kind: rules, rules: [{when: false, action: call}, {action: text}]}",
        "{kind: ladder, stages: [{action: text}, {action: text, who: false}, {action: call}]}",
    ],
)
def test_a_channel_that_is_switched_off_costs_nothing(controller):
    assert simulate(BASE, f"policies: {{only: {controller}}}").metrics["cost"] == 0


def test_the_logged_chance_adds_up_the_ways_to_an_action():
    layer = """
        channels: {sms: {eligible: patient < 100}}
        policies:
          only:
            kind: rules
            once: true
            rules: [{options: [text, call]}, {options: {call: 1, none: 3}}]
    """
    log = simulate(BASE, layer).decisions
    found = log.groupby([log.patient < 100, "action"]).probability.unique().map(list).to_dict()
    assert len(log) == 200
    assert found == {
        (True, "text"): [0.5],
        (True, "call"): [0.5],
        (False, "call"): [0.5 + 0.5 * 0.25],
        (False, "none"): [0.5 * 0.75],
    }


def test_what_patients_do_in_the_warmup_is_left_out():
    layer = """
        warmup: 1 day
        actions: {text: {respond: 1}}
        policies: {only: {kind: random, actions: [text], who: day == 0 or patient < 50}}
    """
    metrics = simulate(BASE, layer).metrics
    assert (metrics["responded"], metrics["never_reached"]) == (0.25, 0.75)
