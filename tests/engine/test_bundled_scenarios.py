"""The bundled scenarios against exact values, and against an independent implementation."""

import numpy as np
import pytest
from pytest import approx
from support import assert_mean, replicate, share

from outreach_abm.scenario.load import load_scenario

# The clinic from a separate, plain implementation: the mean of 8 seeds, and the SD between them.
CLINIC = {
    ("no_outreach", 4): {
        "adherence": (0.6616, 0.0025),
        "lapsed": (0.1117, 0.0016),
        "opted_out": (0, 0),
        "cost": (0, 0),
        "sms.attempts": (0, 0),
        "voice.attempts": (0, 0),
        "human.orders": (0, 0),
    },
    ("texts", 4): {
        "adherence": (0.6890, 0.0023),
        "lapsed": (0.1115, 0.0020),
        "opted_out": (0.0137, 0.0016),
        "cost": (2789, 32),
        "sms.attempts": (232_396, 2701),
        "voice.attempts": (0, 0),
        "human.orders": (0, 0),
    },
    ("stepped", 4): {
        "adherence": (0.7682, 0.0026),
        "lapsed": (0.0491, 0.0020),
        "opted_out": (0.0173, 0.0018),
        "cost": (160_834, 237),
        "sms.attempts": (231_927, 2660),
        "voice.attempts": (40_033, 453),
        "voice.reached": (14_950, 103),
        "voice.expired": (0, 0),
        "human.orders": (16_412, 129),
        "human.attempts": (33_828, 403),
        "human.reached": (10_950, 79),
        "human.expired": (0, 0),
        "human.backlog": (156, 24),
        "human.wait_mean_min": (1636, 93),
        "human.service_level": (0.3259, 0.0332),
        "human.utilization": (0.9596, 0.0054),
        "human.overtime_min": (3953, 266),
    },
    ("stepped", 2): {
        "adherence": (0.7348, 0.0036),
        "lapsed": (0.0773, 0.0028),
        "opted_out": (0.0164, 0.0017),
        "cost": (86_577, 152),
        "sms.attempts": (232_058, 2634),
        "voice.attempts": (37_352, 291),
        "voice.reached": (14_287, 156),
        "voice.expired": (0, 0),
        "human.orders": (19_858, 422),
        "human.attempts": (16_092, 202),
        "human.reached": (5766, 40),
        "human.expired": (13_191, 394),
        "human.backlog": (778, 31),
        "human.wait_mean_min": (8633, 36),
        "human.service_level": (0.0075, 0.0004),
        "human.utilization": (0.9778, 0.0003),
        "human.overtime_min": (2338, 95),
    },
}


@pytest.mark.parametrize(("policy", "staff"), CLINIC)
def test_clinic_is_within_four_standard_errors(policy, staff):
    scenario = load_scenario("clinic", changes={"channels.human.shifts.0.staff": staff})
    runs = replicate(scenario, 8, policy)
    expected = {
        metric: approx(mean, abs=4 * ((sd**2 + runs[metric].var()) / 8) ** 0.5)
        for metric, (mean, sd) in CLINIC[policy, staff].items()
    }
    assert {metric: runs[metric].mean() for metric in expected} == expected


# Half of each stage's patients get the option that suits them: 0.15 + 0.15 / 2 respond.
# The ladder's first text suits those over 50, who are 40 of the 73 ages.
@pytest.mark.parametrize(
    ("policy", "first", "prices"),
    [("smart", 0.225, (0.93, 0.03, 3.43)), ("ladder", 0.15 + 0.15 * 40 / 73, (1.23, 0.03, 5.63))],
)
def test_campaign_matches_its_exact_values(policy, first, prices):
    *entering, never = np.cumprod([1, 1 - first, 0.775, 0.775])
    cost = 8.975 + np.dot(entering, prices)
    if policy == "smart":
        assert (round(1 - never, 4), round(cost, 2)) == (0.5345, 11.99)
    runs = replicate(load_scenario("campaign"), 60, policy)
    assert runs["responded"].mean() == share(1 - never, 60 * 1000)
    assert_mean(runs["cost"] / 1000, cost, resolves=0.1)


def test_learning_wears_out_daily_texts_and_the_bandit_beats_silence():
    # Attention first falls on the third night. A third of patients have a second barrier.
    attention = 0.95 ** np.maximum(np.arange(180) - 2, 0)
    adherence = (0.65 + 0.35 * 0.7 * attention).mean() * (2 + 0.65) / 3
    scenario = load_scenario("learning")
    tailored = replicate(scenario, 20, "tailored")["adherence"]
    assert tailored.mean() == share(adherence, 20 * 60 * 180)
    silence = 0.65 * (2 + 0.65) / 3
    error = (0.25 / (3 * 60 * 180)) ** 0.5
    assert replicate(scenario, 3, "bandit")["adherence"].mean() > silence + 4 * error
