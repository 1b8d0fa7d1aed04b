"""Murphy et al. 2007, Figure 2: B is the better start, though A has the better early response."""

import pytest
from pytest import approx

from outreach_abm import InputError, reproduce

QUIET = {"workers": 1, "progress": False}


def test_figure_2_and_the_choices_that_follow(tmp_path):
    result = reproduce("murphy", replications=3, out=tmp_path / "m.sqlite", **QUIET)
    rows = result.rows
    assert rows.published[:8].tolist() == [58, 42, 16, 65, 40, 25, 65, 65]
    # A regime's standard error is 1.3 points in one trial, so 0.75 over three.
    assert rows.ours[:8].tolist() == approx(rows.published[:8].tolist(), abs=3)
    assert rows.ours[8:].tolist() == [100, 100, 100, 0]
    assert rows.agrees[8:].tolist() == [True, True, True, False] and "backwards" in rows.why[11]
    page = result.report.read_text(encoding="utf-8")
    assert "Figure 1: the SMART" in page and f"{rows.ours[0]:.1f} ±" in page


def test_rows_follow_the_simulation_and_not_the_paper():
    changes = {"parameters.responder_b": 0.3, "population.size": 1000}
    rows = reproduce("murphy", replications=2, set=changes, out=False, **QUIET).rows
    picks_b = rows.set_index("what").loc["Q-learning picks B (trials)"]
    assert (picks_b.ours, picks_b.agrees) == (0, False) and "was changed" in picks_b.why
    assert rows.ours[3] == approx(15 + 25, abs=8)


@pytest.mark.parametrize("options", [{"policies": ["smart"]}, {"replications": 1}])
def test_options_that_cannot_apply_store_nothing(options, tmp_path):
    with pytest.raises(InputError):
        reproduce("murphy", out=tmp_path / "m.sqlite", **QUIET, **options)
    assert not list(tmp_path.iterdir())
