"""Basu's designs against exact and independently simulated values, and the command."""

import pytest
from pytest import approx
from support import share

import outreach_abm
from outreach_abm import InputError
from outreach_abm.papers.basu_trials import MODERATORS, Measures, Setting, arms_by_setting
from outreach_abm.papers.display import reproduction_lines
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import open_study

QUIET = {"workers": 1, "progress": False}
# Power is from 2,000 trials of a separate implementation. Cost and net benefit are exact.
EXPECTED = {
    Setting("ab", 0.1, 0.15): ((0.80, 0.79, 0.91), 59.65, 5.3),
    Setting("smart", 0.1, 0.05): ((0.44, 0.33, 0.40), 31.57, 31.4),
    Setting("smart", 0.3, 0.15): ((0.98, 0.85, 0.80), 14.55, 76.7),
}


@pytest.mark.slow
def test_power_cost_and_net_benefit_match():
    options, trials = Options("basu", out=False, **QUIET), 250
    arms = arms_by_setting(options)
    with open_study("reproduce", "basu", options) as study:
        study.simulate((arms[setting], range(trials)) for setting in EXPECTED)
    for setting, (powers, cost, benefit) in EXPECTED.items():
        found = Measures(arms[setting].frame(), base=0.05)
        ours = [found.power(moderator)["mean"] / 100 for moderator in MODERATORS]
        assert ours == share(powers, 1 / (1 / trials + 1 / 2000))
        assert found.cost["mean"] == approx(cost, rel=0.02)
        assert found.net_benefit["mean"] == approx(benefit, abs=0.55)
        assert found.pooled_false_positives("age")["mean"] / 100 == share(0.0975, trials)


@pytest.mark.slow
def test_each_difference_is_shown_with_its_cause(tmp_path):
    result = outreach_abm.reproduce("basu", replications=2, out=tmp_path / "basu.sqlite", **QUIET)
    rows = result.rows.set_index("what")
    assert ((rows["why"] == "") == rows["agrees"]).all()
    assert "do not follow from the prices" in rows.loc["SMART cost, main 0.1", "why"]
    assert rows.loc["SMART power, chronic", "published"] == 97.2
    assert [len(table) for table in result.tables.values()] == [12]
    assert max(map(len, reproduction_lines(result)[:-2])) <= 80
    assert "Figure 2: cost-effectiveness against size" in result.report.read_text()


def test_a_design_that_the_paper_lacks_is_refused():
    with pytest.raises(InputError, match='no design "ladder"'):
        outreach_abm.reproduce("basu", policies=["ladder"], out=False)
