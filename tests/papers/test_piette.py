"""Piette's simulations against exact values and the paper, and the command that shows them."""

import json

import numpy as np
import pytest
from pytest import approx
from support import share

import outreach_abm
from outreach_abm import InputError, OutreachModel, load_scenario
from outreach_abm.cli.main import main

QUIET = {"workers": 1, "progress": False}
GAIN = 0.7 * 0.35  # What a text adds to the barrier that it addresses.
# How often each of the three groups gets a text for a barrier that it has, at the end.
MATCHED = {"tailored": (1, 0, 1), "random": (1 / 3, 1 / 3, 2 / 3), "reminders": (0, 0, 1)}
EXACT = {
    "product": {"tailored": 70.89, "random": 66.40, "reminders": 62.73},
    "additive": {"tailored": 73.75, "random": 68.31, "reminders": 65.58},
}


def exact(form, matched, attention=1.0):
    """The third group's other barrier scales its gain, in the product form only."""
    scale = (1, 1, 0.65 if form == "product" else 1)
    return (0.65 + 0.65 + 0.65**2) / 3 + attention * GAIN * np.dot(matched, scale) / 3


def daily_adherence(simulation, form, policy, size):
    scenario = load_scenario(f"piette{simulation}", changes={"population.size": size}, variant=form)
    return OutreachModel(scenario, policy).run().daily["adherence"]


@pytest.mark.parametrize("form", EXACT)
@pytest.mark.parametrize("policy", MATCHED)
@pytest.mark.parametrize("simulation", [1, 2])
def test_fixed_policies_match_their_exact_values(simulation, policy, form):
    late = exact(form, MATCHED[policy])
    assert 100 * late == approx(EXACT[form][policy], abs=0.0051)
    # Until the barrier changes on day 90, every report in simulation 2 is true.
    early = exact(form, (1, 1, 1)) if (simulation, policy) == (2, "tailored") else late
    days = daily_adherence(simulation, form, policy, 3000)
    assert [days[:90].mean(), days[90:].mean()] == share([early, late], 3000 * 90)


@pytest.mark.parametrize("form", EXACT)
@pytest.mark.parametrize("policy", MATCHED)
def test_daily_texts_wear_off_by_a_twentieth_a_day(policy, form):
    attention = 0.95 ** np.maximum(np.arange(180) - 2, 0)
    expected = exact(form, (1, 1, 1) if policy == "tailored" else MATCHED[policy], attention)
    assert round(100 * expected[-1], 1) == 57.4
    days = daily_adherence(3, form, policy, 3000)
    assert days[:20].mean() == share(expected[:20].mean(), 3000 * 20)
    assert days[90:].mean() == share(expected[90:].mean(), 3000 * 90)


@pytest.mark.slow
def test_linucb_ends_within_two_points_of_the_paper():
    result = outreach_abm.reproduce(
        "piette", policies=["linucb"], replications=60, out=False, **QUIET
    )
    rows = result.rows.set_index("what")
    for simulation in (1, 2):
        row = rows.loc[f"Simulation {simulation}, product form, linucb"]
        assert 76 < row.low < row.high < 80
    tired = rows.loc["Simulation 3, product form, linucb"]
    assert not tired.agrees and "later days" in tired.why


def test_rows_are_the_stored_runs_and_each_difference_has_its_cause(tmp_path):
    result = outreach_abm.reproduce(
        "piette", policies=["reminders"], replications=2, out=tmp_path / "p.sqlite", **QUIET
    )
    late = result.view("daily", metric="adherence").query("day >= 152")
    stored = 100 * late.groupby("variant", sort=False).value.mean()
    variants = [f"piette{number} {form}" for number in (1, 2, 3) for form in EXACT]
    assert result.rows.ours.tolist() == approx(stored[variants].tolist())
    assert result.rows.published.tolist() == [66, 66, 66, 66, 56, 56]
    assert (result.rows.agrees == (result.rows.why == "")).all()
    assert json.loads(result.view("studies").summary[0])["rows"] == result.findings
    page = result.report.read_text(encoding="utf-8")
    assert result.report.parent == tmp_path and page.count('<div class="chart"') == 6
    assert f">{result.rows.ours[0]:.1f} ±" in page


@pytest.mark.slow
def test_only_the_additive_form_gives_the_papers_reminders():
    result = outreach_abm.reproduce("piette", policies=["reminders"], out=False, **QUIET)
    assert result.rows.agrees.tolist()[:4] == [False, True, False, True]
    assert "62.7" in result.rows.why[0] and result.report is None


def test_command_blames_a_changed_scenario_and_not_the_paper(tmp_path, capsys):
    arguments = "reproduce Piette --policy random --replications 1 --workers 1 --json --set days=9"
    changed = ["--set", "patients.barriers.level=0.1", "--out", str(tmp_path / "p.sqlite")]
    with pytest.raises(SystemExit, match="0"):
        main([*arguments.split(), *changed])
    printed = json.loads(capsys.readouterr().out)
    assert printed["report"] == str(tmp_path / "p-1.html") and len(printed["rows"]) == 6
    assert all(not row["agrees"] and "was changed" in row["why"] for row in printed["rows"])


@pytest.mark.parametrize(
    ("paper", "policy", "fix"), [("piete", "random", "piette"), ("piette", "linucv", "linucb")]
)
def test_a_wrong_name_stores_nothing(paper, policy, fix, tmp_path):
    with pytest.raises(InputError, match=fix):
        outreach_abm.reproduce(paper, policies=[policy], out=tmp_path / "p.sqlite", **QUIET)
    assert not list(tmp_path.iterdir())
