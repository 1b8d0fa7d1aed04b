"""The cheapest rota, against hand arithmetic, exhaustive search and Erlang C with covering."""

import csv
import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import LinearConstraint, milp
from support import assert_mean, replicate, write_scenario
from typer.testing import CliRunner

from outreach_abm.analysis import erlang
from outreach_abm.analysis.covering import Covering
from outreach_abm.cli.main import app
from outreach_abm.core.errors import InputError
from outreach_abm.report.rota import rota_lines
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.load import bundled_path, load_scenario
from outreach_abm.studies.rota.files import read_allowed
from outreach_abm.studies.rota.study import cheapest_rota
from outreach_abm.studies.running.options import Options

ANSWERED = "human.inbound.service_level"
IN_TIME = "human.service_level >= 100%"
# 60 calls of half an hour, ordered at 09:00 and due by 17:00: 30 hours of work.
OUTBOUND = """
days: 1
replications: 2
population: {size: 60, traits: {language: "'es' if patient < 6 else 'en'"}}
channels:
  human: {kind: call, staff: 1, talk_time: 30 min, service_target: 8 h, cost: {per_staff_hour: 10}}
actions: {call: {channel: human}}
policies: {everybody: {kind: random, actions: [call], once: true}}
"""
NEEDS = "channels: {human: {needs: language}}"
LINE = """
days: 1
replications: 4
channels:
  human:
    kind: call
    staff: 1
    talk_time: {exponential: {mean: 5 min}}
    inbound: {per_hour: {9: 60, 10: 60, 11: 2}, service_target: 30 s}
policies: {answer: {kind: none}}
"""


def find(folder, shifts, *layers, targets=(IN_TIME,), rota_out="rota.csv"):
    (folder / "shifts.csv").write_text(shifts, encoding="utf-8")
    options = Options(write_scenario(folder, *layers), workers=1, out=False)
    return cheapest_rota(options, "human", targets, folder / "shifts.csv", folder / rota_out)


def with_rota(source, path, **changes):
    team = {"channels.human.staff": None, "channels.human.shifts": None}
    return load_scenario(source, changes={**team, "channels.human.rota": str(path), **changes})


def test_erlang_c_by_hand():
    # One server: the chance of waiting is the load. Two at a load of 1: a third.
    assert erlang.chance_of_waiting(1, 0.6) == approx(0.6)
    assert erlang.chance_of_waiting(2, 1) == approx(1 / 3)
    assert erlang.service_level(14, 10, 3, 1 / 3) == approx(0.888350, abs=1e-6)
    assert erlang.service_level(10, 10, 3, 1 / 3) == 0
    assert [erlang.fewest_staff(load, 3, 1 / 3, 0.8) for load in (0, 10)] == [0, 14]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 9), min_size=3, max_size=3),
    st.dictionaries(st.sets(st.integers(0, 2), min_size=1).map(tuple), st.integers(0, 4)),
)
def test_covering_equals_exhaustive_search(costs, needs):
    covering = Covering(costs, [4] * 3, {})

    def covers(counts):
        return all(sum(counts[s] for s in shifts) >= need for shifts, need in needs.items())

    found = covering.cover(needs)
    assert covers(found)
    assert covering.cost(found) == min(
        map(covering.cost, filter(covers, product(range(5), repeat=3)))
    )


@pytest.mark.slow
def test_peak_rota_beats_erlang_c_with_covering_and_holds_in_fresh_runs(tmp_path):
    shifts = bundled_path("peak").with_name("peak-shifts.csv")
    options = Options("peak", workers=1, out=False)
    found = cheapest_rota(options, "human", [f"{ANSWERED} >= 80%"], shifts, tmp_path / "rota.csv")

    # The textbook rota again, by half hours and with another solver.
    rates = np.repeat([50, 110, 150, 120, 80, 70, 85, 70, 45, 25], 2)
    needs = [erlang.fewest_staff(rate / 12, 5, 0.5, 0.8) for rate in rates]
    hours = [(8, 16, 12), (9, 17, 12.5), (10, 18, 13.5)]
    hours += [(start, start + 4, None) for start in (8, 9, 10, 12, 14)]
    on = np.array([[a <= t < b and t != pause for a, b, pause in hours] for t in np.r_[8:18:0.5]])
    textbook = milp(
        on.sum(axis=0) / 2 * 5 * 40, constraints=LinearConstraint(on, needs), integrality=1
    )
    assert found.erlang_cost == approx(textbook.fun)
    assert found.cost <= textbook.fun

    runs = replicate(with_rota("peak", found.path, seed=2), 200)
    assert runs[ANSWERED].mean() >= 0.8
    assert_mean(runs["human.staff_hours"] * 40, found.cost, resolves=1)


def test_outbound_rota_holds_just_the_hours_of_work(tmp_path):
    shifts = "weekdays,hours\nMon-Fri,09:00-17:00\nMon-Fri,09:00-12:00\nMon-Fri,18:00-20:00\n"
    found = find(tmp_path, shifts, OUTBOUND)
    # 30 hours, as 3 x 8 + 2 x 3 or 10 x 3. The evening comes too late.
    assert (found.cost, found.staff_hours) == (300, 30)
    assert found.confirmed.loc["human.service_level", "mean"] == 1
    assert found.staff == found.rota.staff.sum()
    again = replicate(with_rota(tmp_path / "scenario.yaml", found.path), 1)
    assert again.loc[0, ["human.service_level", "human.cost"]].tolist() == [1, 300]
    assert max(map(len, rota_lines(found)[:-1])) <= 80


def test_costs_and_limits_of_shifts_decide(tmp_path):
    shifts = "weekdays,hours,most,cost\nMon,09:00-17:00,,200\nMon,09:00-12:00,2,20\n"
    found = find(tmp_path, shifts, OUTBOUND)
    assert (found.rota.staff.tolist(), found.cost) == ([3, 2], 640)


def test_a_rare_skill_is_kept_even_if_the_target_could_do_without(tmp_path):
    shifts = "weekdays,hours,skills,cost\nMon,09:00-17:00,en,80\nMon,09:00-17:00,es,90\n"
    shifts += "Mon,09:00-17:00,fr,10\n"
    found = find(tmp_path, shifts, OUTBOUND, NEEDS, targets=["human.service_level >= 50%"])
    # One of each tries 16 + 6 of the 60; a second English speaker makes it 38.
    assert dict(zip(found.rota.skills, found.rota.staff, strict=True)) == {"en": 2, "es": 1}


def test_a_skill_that_no_shift_has_is_flagged(tmp_path):
    shifts = "weekdays,hours,skills\nMon,09:00-17:00,en\n"
    found = find(tmp_path, shifts, OUTBOUND, NEEDS, targets=["human.service_level >= 80%"])
    assert found.staff == 3
    assert "6 patients need a skill that nobody has" in " ".join(found.flags)


def test_a_quiet_hour_is_not_closed_to_hide_its_callers(tmp_path):
    shifts = "weekdays,hours\nMon,09:00-11:00\nMon,11:00-12:00\n"
    found = find(tmp_path, shifts, LINE, targets=[f"{ANSWERED} >= 70%"])
    assert found.rota.hours.tolist() == ["09:00-11:00", "11:00-12:00"]
    assert found.rota.staff[0] > 5  # The load.
    assert found.to_dict()["cost_unit"] == "staff_hours"


@pytest.mark.parametrize(
    ("shifts", "targets"),
    [
        ("weekdays,hours,most\nMon,09:00-17:00,3\n", [IN_TIME]),
        ("weekdays,hours\nMon,18:00-20:00\n", [IN_TIME]),
        ("weekdays,hours\nMon,09:00-17:00\n", [IN_TIME, "cost <= 319"]),
    ],
)
def test_no_rota_can_meet_the_targets(tmp_path, shifts, targets):
    found = find(tmp_path, shifts, OUTBOUND, targets=targets)
    assert (found.to_dict()["staff"], found.path) == (None, None)
    assert not (tmp_path / "rota.csv").exists()
    assert "No rota" in " ".join(rota_lines(found))


def test_names_stay_text_and_read_back(tmp_path):
    shifts = "weekdays,hours,name\nMon,09:00-17:00,=1+1\nMon,09:00-17:00,@Zoë\n"
    found = find(tmp_path, shifts, OUTBOUND, targets=["human.service_level >= 50%"])
    cells = [cell for row in csv.reader(found.path.read_text("utf-8").splitlines()) for cell in row]
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    rota = with_rota(tmp_path / "scenario.yaml", found.path).channels["human"].shifts
    assert [shift.name for shift in rota] == ["=1+1", "@Zoë"]


def test_shifts_are_found_beside_a_bundled_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(read_allowed("peak-shifts.csv", "peak", Context())) == 8
    with pytest.raises(InputError, match="there is no file"):
        read_allowed("peak-shifts.csv", "mine.yaml", Context())
    (tmp_path / "peak-shifts.csv").write_text("weekdays,hours\nMon,09:00-17:00\n")
    assert len(read_allowed("peak-shifts.csv", "peak", Context())) == 1


def test_no_file_is_replaced(tmp_path):
    shifts = "weekdays,hours\nMon,09:00-17:00\n"
    with pytest.raises(InputError, match="never replaced"):
        find(tmp_path, shifts, OUTBOUND, rota_out="shifts.csv")
    assert (tmp_path / "shifts.csv").read_text() == shifts


@pytest.mark.parametrize(
    ("shifts", "message"),
    [
        ("weekdays,hours\nMon,09:00-17:00\nMun,09:00-17:00\n", r"csv:3: weekdays.*not a weekday"),
        ("weekdays,hours\nMon,\n", r"csv:2: hours.*09:00-17:00"),
        ("weekdays,hours,most\nMon,09:00-17:00,1.5\n", r"csv:2: most"),
        ("weekdays,hours,cost\nMon,09:00-17:00,-4\n", r"csv:2: cost"),
        ("weekdays,hours,brakes\nMon,09:00-17:00,12:00-13:00\n", 'did you mean "breaks"'),
        ("weekdays,hours\nSat,09:00-17:00\n", "nobody can work any of these shifts"),
    ],
)
def test_bad_shifts_give_the_row_and_the_fix(tmp_path, shifts, message):
    with pytest.raises(InputError, match=message):
        find(tmp_path, shifts, OUTBOUND)


def test_command_prints_one_object_and_repeats_its_answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shifts.csv").write_text("Weekdays;Hours\nmon;9am-5pm\n")
    command = ["staff", str(write_scenario(tmp_path, OUTBOUND)), "--channel", "human", "--json"]
    command += ["--target", IN_TIME, "--shifts", "shifts.csv", "--workers", "1"]
    first, second = (json.loads(CliRunner().invoke(app, command).stdout) for _ in range(2))
    assert (first["staff"], first["cost"]) == (4, 320)
    assert first["confirmed"]["human.service_level"]["mean"] == 1
    assert Path(first["path"]).name == "scenario-rota.csv"
    assert Path(second["path"]).name == "scenario-rota-2.csv"
    assert Path(first["path"]).read_text() == Path(second["path"]).read_text()
