"""Gaps between groups, worked by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import outreach_abm
from outreach_abm.analysis.equity import gaps, groups_in
from outreach_abm.analysis.intervals import bands, estimate
from outreach_abm.report.terminal import comparison_lines

T_2 = 4.302653  # Student's t for 95% on 2 degrees of freedom.
LUCK = np.array([0.0, 0.3, -0.2])  # What a replication does to every group and policy alike.
NOISE = np.array([-0.01, 0.0, 0.01])  # Its SD is 0.01.


def runs_with(gap):
    sizes = {"patients[g=big]": 9.0, "patients[g=small]": 2.0}
    return pd.DataFrame({**sizes, "y": 0.0, "y[g=big]": LUCK, "y[g=small]": LUCK + gap})


def test_a_gap_is_taken_within_each_replication_from_the_largest_group():
    [found] = gaps(runs_with(-0.1 + NOISE), ["g"])
    margin = T_2 * 0.01 / 3**0.5
    assert (found["group"], found["reference"], found["verdict"]) == ("small", "big", None)
    assert found["gap"] == approx({"mean": -0.1, "low": -0.1 - margin, "high": -0.1 + margin})


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (0.1, 0.2 + NOISE, "widens"),
        (-0.1, -0.2 + NOISE, "widens"),
        (0.0, -0.2 + NOISE, "widens"),
        (0.1, -0.3 + NOISE, "widens"),
        (-0.2, -0.1 + NOISE, "narrows"),
        (0.3, -0.1 + NOISE, "narrows"),
        (0.1, -0.1 + NOISE, "shifts"),
        (0.1, 0.11 + NOISE, "no clear change"),
        (0.1, 0.1 + 1e-15, "no clear change"),
    ],
)
def test_a_gap_widens_when_it_moves_away_from_zero(before, after, verdict):
    [found] = gaps(runs_with(after), ["g"], ("usual", runs_with(before)))
    assert (found["verdict"], found["against"]) == (verdict, "usual")
    assert found["change"]["mean"] == approx(np.mean(after) - before, abs=1e-12)


def test_a_label_that_begins_with_another_keeps_its_own_groups():
    names = ["patients[a=x=]]", "patients[a=y]", "patients[a=='y'=true]"]
    assert groups_in(names, ["a", "a=='y'"]) == {"a": ["x=]", "y"], "a=='y'": ["true"]}


def test_bands_are_the_estimates_of_each_column():
    values = np.array([[1, 5, np.nan], [2, np.nan, np.nan], [6, np.nan, np.nan]])
    expected = pd.DataFrame(map(estimate, values.T), dtype=float)
    pd.testing.assert_frame_equal(bands(values), expected)


def test_a_policy_that_serves_one_group_widens_the_gap_in_every_output():
    text = {"kind": "random", "actions": ["text"]}
    scenario = {
        "days": 2,
        "replications": 2,
        "population": {"size": 10},
        "channels": {"sms": {"kind": "message"}},
        "actions": {"text": {"channel": "sms", "respond": 1}},
        "policies": {"all": text, "most": text | {"who": "patient >= 3"}},
        "report": {"by": {"[bold]": "patient < 4"}},
    }
    result = outreach_abm.run(scenario, out=False, workers=1)
    # One of the four responds, against six of the six.
    row = result.equity.set_index(["policy", "metric"]).loc["most", "responded"]
    assert (row.group, row.reference, row.verdict) == ("true", "false", "widens")
    assert (row.gap, row.gap_low, row.change_high) == (-0.75, -0.75, -0.75)
    stored = {gap["metric"]: gap for gap in result.to_dict()["equity"]["most"]}
    assert stored["never_reached"]["gap"]["mean"] == 0.75
    lines = [" ".join(line.split()) for line in comparison_lines(result)]
    assert "Responded, share of patients, by [bold]" in lines
    assert "most 25.0% 100.0% -75.0 pts (-75.0 to -75.0) widens" in lines
