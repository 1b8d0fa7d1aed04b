"""The synthetic cohort against the figures that it was fitted to."""

import pytest
from pytest import approx

import outreach_abm

pytestmark = pytest.mark.slow


def test_ten_cohorts_match_the_published_day():
    found = outreach_abm.predict("curtin", drop_near="24 h", out=False, workers=1).estimates
    assert found["auroc"]["mean"] == approx(0.899, abs=0.03)
    assert found["positive_share"]["mean"] == approx(0.077, rel=0.2)


def test_the_output_owns_up_to_the_fitting_and_shows_both_scorings(tmp_path):
    changes = {"population.size": 70, "population.follow_up": "30 days", "days": 34}
    result = outreach_abm.reproduce("curtin", replications=1, set=changes, out=tmp_path / "x.db")
    page = result.report.read_text(encoding="utf-8")
    assert "was fitted to these figures" in page and "is an assumption" in page
    ours = result.rows.set_index("what").ours
    assert ours["auROC, hour"] > ours["auROC, hour, every window"] > 0.5
