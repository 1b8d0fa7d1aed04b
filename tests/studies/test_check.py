"""`check`'s offered load, worked by hand, and the flags and examples that go with rotas."""

import json
import runpy
from pathlib import Path

import pytest
from pytest import approx
from support import run_logged, write_scenario

import outreach_abm
from outreach_abm.cli.main import main
from outreach_abm.scenario.load import bundled_path, load_scenario
from outreach_abm.studies.starting import offered

# Ten patients are each tried twice every Monday, for 30 minutes a time, by a team with 7 hours.
TEAM = """
days: 14
population:
  size: 10
  traits: {language: "'es' if patient < 2 else 'en'"}
channels:
  sms: {kind: message, hours: 09:00-10:00, per_second: 0.01}
  human:
    kind: call
    needs: language
    answer: 0
    talk_time: 1 min
    no_answer_time: 30 min
    retry: {attempts: 2, after: 1 min}
    shifts:
      - {name: A, weekdays: Mon, hours: 09:00-15:00, breaks: 12:00-13:00, skills: [en]}
      - {name: B, weekdays: Mon, hours: 09:00-11:00, skills: [en, es]}
actions: {call: {channel: human}, text: {channel: sms}}
policies:
  calls: {kind: random, actions: [call], every: 7 days}
  texts: {kind: random, actions: [text]}
"""
UNSKILLED = """population: {traits: {language: "'vi' if patient < 2 else 'en'"}}"""


def loads(folder, *layers, columns="attempts offered_h rostered_h load"):
    frame = outreach_abm.check(write_scenario(folder, TEAM, *layers)).load
    frame["skill"] = frame["skill"].fillna("")
    rows = frame.set_index(["policy", "channel", "skill"])[columns.split()]
    return {key: row.tolist() for key, row in rows.iterrows()}


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    assert not ended.value.code
    return capsys.readouterr().out


def test_load_counts_work_that_the_team_could_not_do(tmp_path):
    assert loads(tmp_path) == {
        ("calls", "human", ""): approx([40, 20, 14, 20 / 14]),
        ("calls", "human", "en"): approx([32, 16, 14, 16 / 14]),
        ("calls", "human", "es"): approx([8, 4, 4, 1]),
        ("texts", "sms", ""): approx([140, 140 / 36, 14, 10 / 36]),
    }


def test_load_follows_variants_and_leaves_out_the_warmup(tmp_path):
    variants = "variants: {today: {}, once: {channels.human.retry.attempts: 1}}"
    found = loads(tmp_path, variants, "warmup: 7 days")
    assert found["today/calls", "human", ""] == approx([20, 10, 7, 10 / 7])
    assert found["once/calls", "human", ""] == approx([10, 5, 7, 5 / 7])


def test_busiest_week_shows_a_campaign_that_the_mean_hides(tmp_path):
    found = loads(tmp_path, "policies: {calls: {once: true}}", columns="load busiest_week_load")
    assert found["calls", "human", ""] == approx([10 / 14, 10 / 7])


def test_inbound_load_is_erlangs_over_staff_even_if_callers_would_hang_up():
    changes = {"days": 8, "channels.human.staff": 5, "channels.human.inbound.patience": "10 s"}
    (load,) = outreach_abm.check("queue", set=changes).offered_load
    # A compound Poisson sum of exponential times has a relative variance of 2 / calls.
    assert load.load == approx(200 * 3 / 60 / 5, rel=4 * (2 / (200 * 24 * 7)) ** 0.5)


def test_channel_without_staff_still_shows_its_work(tmp_path):
    nobody = "channels: {human: {shifts: null, needs: null, staff: 0}}"
    load = outreach_abm.check(write_scenario(tmp_path, TEAM, nobody)).offered_load[0]
    assert (load.offered_h, load.rostered_h, load.load) == (20, 0, None)


def test_large_run_is_cut_at_a_week_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(offered, "MOST_PATIENT_DAYS", 50)
    found = loads(tmp_path, columns="days offered_h rostered_h")
    assert found["calls", "human", ""] == approx([7, 10, 7])
    assert "only up to day 7" in command(capsys, "check", tmp_path / "scenario.yaml")


def test_check_prints_the_load_and_the_missing_skill(tmp_path, capsys):
    path = write_scenario(tmp_path, TEAM, UNSKILLED)
    printed = command(capsys, "check", path)
    assert max(map(len, printed.splitlines()[1:])) <= 80
    for words in ("human 32 16.0 14.0 114% 114%", "2 patients need a skill", "answered never"):
        assert words in " ".join(printed.split())
    first = json.loads(command(capsys, "check", path, "--json"))["offered_load"][0]
    assert (first["load"], first["no_skill"]) == (approx(16 / 14), 2)


def test_run_counts_and_flags_a_missing_skill(tmp_path, capsys):
    path = write_scenario(tmp_path, TEAM, UNSKILLED, "{replications: 2, policies: {texts: null}}")
    arguments = ("run", path, "--workers", 1, "--out", tmp_path / "results.sqlite")
    assert "2 patients need a skill" in " ".join(command(capsys, *arguments).split())
    document = json.loads(command(capsys, *arguments, "--json"))
    assert document["policies"]["calls"]["human.no_skill"]["mean"] == 2
    assert '"no_skill"' in json.dumps(document["flags"])


def test_bundled_rosters_are_what_their_script_writes(tmp_path):
    folder = bundled_path("program").parent
    runpy.run_path(folder / "make_rosters.py")["write_rosters"](tmp_path)
    for name in ("program-roster.csv", "discharge-roster.csv"):
        assert (tmp_path / name).read_text() == (folder / name).read_text()


def test_program_sends_spanish_calls_to_those_who_speak_it():
    run = run_logged(load_scenario("program", variant="second_speaker"))
    calls = run.attempts("book")
    spanish = run.patients["language"].labels.index("es")
    needs_spanish = run.patients["language"].codes[calls.patient] == spanish
    assert set(calls.worker[needs_spanish]) == {"Seat 3", "Seat 5"}


def test_discharge_orders_one_call_for_each_row():
    scenario = load_scenario("discharge")
    assert run_logged(scenario).metrics["nurse.orders"] == len(scenario.roster)


def test_screening_goes_out_in_six_weekly_waves():
    run = run_logged(load_scenario("screening"), "weekly_waves")
    invites = run.attempts("invite")
    assert (invites.ordered_min == invites.patient % 6 * 7 * 24 * 60 + 9 * 60).all()
    assert invites.ordered_min.nunique() == 6


def test_program_runs_on_a_synthea_export():
    path = Path(__file__).parents[3] / "shared/scenarios/program.yaml"
    if not path.exists():
        pytest.skip("the Synthea export is kept outside the repository, in ../shared")
    run = run_logged(load_scenario(path, variant="today"))
    ends = "reached unreached expired canceled in_service backlog"
    assert run.metrics["human.orders"] == sum(run.of("human", ends)) > 200
    assert run.metrics["human.no_skill"] == 0
