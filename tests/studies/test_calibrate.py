"""Settings from call logs whose truth is known, and parameters from metrics."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import load, share, simulate, write_scenario

from outreach_abm import InputError, calibrate, calibrate_parameters, run
from outreach_abm.analysis.call_rates import count_arrivals
from outreach_abm.analysis.durations import fit_durations
from outreach_abm.cli.main import main
from outreach_abm.scenario.cells import read_clock

REST = "{days: 7, channels: {human: {staff: 2}}, policies: {usual: {kind: none}}}"
LOG = """day,time,wait,talk,result
2027-01-04,09:10:00,0,100,served
2027-01-04,09:20:00,30,200,served
2027-01-04,10:30:00,60,0,hang
2027-01-04,10:40:00,0,0,hang
2027-01-05,09:50:00,90,0,served
2027-01-11,09:15:00,120,600,served
2027-01-11,09:45:00,20,5,hang
"""
COLUMNS = {"talk": "talk", "wait": "wait", "abandoned": "result == 'hang'", "unit": "s"}


@pytest.fixture
def from_text(tmp_path):
    def read(text, **options):
        (tmp_path / "log.csv").write_text(text)
        return calibrate(tmp_path / "log.csv", **options)

    return read


def test_a_log_worked_by_hand(from_text):
    result = from_text(LOG, **COLUMNS, arrival="day + time")
    found = result.to_dict()
    assert found["talk_mean_min"] == approx(5)  # 100, 200 and 600 s.
    assert found["patience_mean_min"] == approx(320 / 2 / 60)
    assert found["abandoned"] == approx(2 / 6)
    assert (found["queue"]["never_queued"], found["talk"]["zero"]) == (1, 1)
    # One of five leaves at 20 s, and one of the three who are left at 60 s.
    assert result.patience_curve.observed.tolist() == approx([1 / 5, 7 / 15, 7 / 15])
    rates = load(result.fragment, REST).channels["human"].inbound.per_hour
    assert (rates[0][9], rates[0][10], rates[1][9], np.sum(rates)) == (2, 0.5, 1, 3.5)


@pytest.mark.parametrize("heading", ["Talk Time", "Duration (s)"])
def test_a_column_may_be_named_as_it_is_headed(from_text, heading):
    result = from_text(f"Agent,{heading}\nA,100\nB,200\nA,600\n", talk=heading, unit="s")
    assert result.to_dict()["talk_mean_min"] == approx(5)


def test_known_settings_come_back_from_a_simulated_log(from_text):
    calls = simulate("""
        days: 28
        channels:
          human:
            kind: call
            staff: 3
            talk_time: {lognormal: {mean: 4 min, sd: 3 min}}
            inbound:
              per_hour: {Mon-Fri: {"08:00-12:00": 60, "12:00-17:00": 30}}
              patience: {exponential: {mean: 5 min}}
        policies: {usual: {kind: none}}
    """).inbound
    log = pd.DataFrame(
        {
            "at": calls.time_min,
            "wait": calls.wait_min,
            "talk": calls.end_min - calls.time_min - calls.wait_min,
            "gone": calls.outcome == "abandoned",
        }
    )
    options = {"abandoned": "gone", "unit": "min", "arrival": "at", "origin": "2027-01-04"}
    result = from_text(log.to_csv(index=False), **COLUMNS | options)
    channel = load(result.fragment, REST).channels["human"]
    talk, served = channel.talk_time_ms, (~log.gone).sum()
    assert result.talk["best"] == "lognormal"
    assert talk.mean / 60_000 == approx(4, abs=4 * 3 / served**0.5)
    assert talk.sd / 60_000 == approx(3, rel=4 * 1.5 / served**0.5)  # By the delta method.
    assert channel.inbound.patience_ms.mean / 60_000 == approx(5, rel=4 / log.gone.sum() ** 0.5)
    rates = np.array(channel.inbound.per_hour)
    assert rates[:5, 8:12] == approx(60, abs=4 * (60 / 4) ** 0.5)
    assert rates[:5, 12:17].mean() == approx(30, abs=4 * (30 / 100) ** 0.5)
    assert rates.sum() == approx(rates[:5, 8:17].sum())


@pytest.mark.parametrize(
    ("family", "arguments"),
    [("gamma", (3, 2)), ("lognormal", (1, 0.7)), ("normal", (10, 2)), ("uniform", (2, 6))],
)
def test_the_true_family_fits_best(family, arguments):
    times = getattr(np.random.default_rng(0), family)(*arguments, 3000)
    best = fit_durations(times)[0]
    assert best.family == family
    assert best.gap < 1.95 / 3000**0.5  # Kolmogorov's 99.9% point.


def test_answer_rates_by_hour_load_and_act(from_text):
    rows = [(9, at < 10) for at in range(40)] + [(18, at < 30) for at in range(40)] + [(12, False)]
    text = "at,ok\n" + "".join(f"2027-01-04 {hour}:30,{ok}\n" for hour, ok in rows)
    result = from_text(text, answered="ok", arrival="at")
    assert result.settings == {
        "channels.human.answer": "0.25 if hour == 9 else 0.75 if hour == 18 else 0.4938"
    }
    calling = """
        days: 1
        population: {size: 1000}
        channels: {human: {staff: 50, talk_time: 1 s}}
        actions: {ring: {channel: human}}
        policies: {all: {kind: random, actions: [ring], at: "18:00"}}
    """
    assert simulate(result.fragment, calling).metrics["human.reached"] / 1000 == share(0.75, 1000)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ("990131,14:05:00", {"arrival": "a + b"}),
        ("19990131,2:05 PM", {"arrival": "b + a"}),
        ("31.01.1999 14:05,", {"arrival": "a"}),
        ("1/31/99 14:05,", {"arrival": "a", "date_format": "%m/%d/%y %H:%M"}),
        ("1999-01-31,845", {"arrival": "a + b", "unit": "min"}),
        ("917791500,", {"arrival": "a", "unit": "s", "origin": "1970-01-01"}),
    ],
)
def test_spellings_of_an_arrival(from_text, cells, options):
    result = from_text(f"a,b\n{cells}\n", **options)
    assert result.arrival["first"] == "1999-01-31"
    assert result.arrivals.query("calls > 0")[["weekday", "hour"]].values.tolist() == [["Sun", 14]]


def test_lengths_as_clocks_or_between_dates(from_text):
    text = (
        "length,start,end\n0:02:00,2027-01-04 23:59,2027-01-05 00:01\n"
        "0:04:00,2027-01-05 09:00,2027-01-05 09:04\n"
    )
    for talk in ("length", "end - start"):
        assert from_text(text, talk=talk).to_dict()["talk_mean_min"] == approx(3)


@given(st.times())
def test_a_clock_reads_as_written(time):
    expected = (time.hour * 3600 + time.minute * 60 + time.second) * 1000
    moment = datetime.combine(datetime(2027, 1, 4), time)
    assert {read_clock(f"{moment:{each}}") for each in ("%H:%M:%S", "%I:%M:%S %p")} == {expected}


def test_a_holiday_and_a_late_start_do_not_dilute_busy_rates():
    hours = np.setdiff1d(np.arange(12, 21 * 24), np.arange(8 * 24, 9 * 24))
    counted = count_arrivals(np.repeat(hours + 0.5, 2) * 3_600_000)
    assert counted.per_hour == approx(2)
    assert counted.days_left_out.tolist() == [0, 8]
    assert count_arrivals(np.array([0.5, 14 * 24 + 0.5]) * 3_600_000).per_hour[3, 0] == approx(
        2 / 3
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LOG, {"talk": "talk"}, "talk has no unit"),
        (LOG, {"talk": "tlk", "unit": "s"}, 'did you mean "talk"'),
        (LOG, {"talk": "talk - wait", "unit": "s"}, "log.csv:4: talk: --talk is -60 s"),
        (LOG, {"arrival": "time"}, "there is no date"),
        (LOG, {"arrival": "day", "date_format": "%d/%m/%y"}, "fits no column"),
        (LOG, {"where": "talk > 0"}, "nothing to estimate"),
        ("a\n010203\n", {"arrival": "a"}, "give the right one as --date-format"),
        ("a\n01/02/2027\n", {"arrival": "a"}, "month first; give its spelling"),
        ("a\n3:09\n4:10\n", {"talk": "a"}, "hours or in minutes"),
    ],
)
def test_bad_logs(from_text, text, options, message):
    with pytest.raises(InputError, match=message):
        from_text(text, **options)


def test_what_is_missing_is_said(from_text):
    result = from_text(LOG, **COLUMNS | {"abandoned": "result == 'hung'"}, arrival="day")
    assert result.to_dict()["patience_mean_min"] is None
    assert list(result.settings) == ["channels.human.talk_time"]
    for words in ('no row has "hung"', "Nobody hung up", "no time of day"):
        assert words in " ".join(result.notices)
    result = from_text(LOG.replace("5,hang", "5,hang up"), **COLUMNS)
    assert '--abandoned: result "hang up" does not count as "hang".' in result.notices


LINE = """
    days: 1
    replications: 6
    parameters: {talk: 3, wrap: 0.5, patience: 4, team: 4}
    channels:
      human:
        kind: call
        staff: team
        talk_time: {exponential: {mean: talk min}}
        wrap_time: wrap min
        inbound: {per_hour: 60, patience: {exponential: {mean: patience min}}}
    policies: {usual: {kind: none}}
"""
QUIET = {"out": False, "workers": 1}


def erlang_a(service_min, patience_min, staff):
    """Utilization and the share abandoned, at one call a minute."""
    present = np.arange(200)
    busy = np.minimum(present, staff)
    chances = np.cumprod([1, *(1 / (busy / service_min + (present - busy) / patience_min)[1:])])
    chances /= chances.sum()
    abandoned = chances @ (present - busy) / patience_min
    return {"human.utilization": chances @ busy / staff, "human.inbound.abandoned": abandoned}


@pytest.mark.slow
def test_parameters_come_back_from_queueing_theory(tmp_path):
    path = write_scenario(tmp_path, LINE, {"parameters": {"wrap": 0}})
    observed = erlang_a(3.5, 2, 4)
    observed["human.inbound.wait_mean_min"] = observed["human.inbound.abandoned"] * 2
    fit = calibrate_parameters(path, {"talk": (1, 6), "patience": (0.5, 9)}, observed, **QUIET)
    for name, truth in {"talk": 3.5, "patience": 2}.items():
        assert (
            truth * 0.5 < fit.fitted[name]["low"] < truth < fit.fitted[name]["high"] < truth * 1.5
        )
    assert fit.metrics.agrees.all() and not fit.warnings
    again = run(path, set=fit.settings, **QUIET).means["usual"]["human.utilization"]
    assert again["mean"] == fit.confirmed["human.utilization"]["mean"]


@pytest.mark.slow
def test_talk_and_wrap_up_cannot_be_told_apart(tmp_path):
    path = write_scenario(tmp_path, LINE)
    fit = calibrate_parameters(path, ["talk=1..5", "wrap=0..2"], erlang_a(3.5, 4, 4), **QUIET)
    assert fit.confounded == [["talk", "wrap"]]
    assert not fit.parameters.determined.any()


@pytest.mark.slow
def test_a_whole_number_and_a_miss(tmp_path):
    path = write_scenario(tmp_path, LINE, "{parameters: {wrap: 0}, replications: 3}")
    fit = calibrate_parameters(path, ["team=1..12"], erlang_a(3, 4, 3), **QUIET)
    assert fit.settings == {"parameters.team": 3}
    fit = calibrate_parameters(path, ["talk=0.5..1"], erlang_a(3, 4, 4), **QUIET)
    assert fit.fitted["talk"]["at_edge"] and not fit.metrics.agrees.any()


def test_the_command(tmp_path, monkeypatch, capsys):
    def outreach(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["calibrate", *arguments])
        return ended.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)
    log = ["log.csv", *(f"--{key}={text}" for key, text in COLUMNS.items()), "--arrival=day+time"]
    status, text, _ = outreach(*log)
    assert status == 0 and max(map(len, text.splitlines())) <= 80
    found = json.loads(outreach(*log, "--json", "--out=found.yaml")[1])
    assert (tmp_path / "found.yaml").read_text() == found["fragment"]
    for extra in ("--out=found.yaml", "--seed=3", "--fit=talk=1..2"):
        assert outreach(*log, extra)[0] == 2

    fit = [
        str(write_scenario(tmp_path, LINE)),
        "--replications=3",
        "--workers=1",
        "--fit=talk=1..5",
    ]
    status, _, error = outreach(*fit, "--observed=human.utilisation=0.5")
    assert status == 2 and 'did you mean "human.utilization"' in error
    found = json.loads(outreach(*fit, "--observed=human.utilization=0.5", "--json")[1])
    with closing(sqlite3.connect(found["database"])) as database:
        ((summary,),) = database.execute("SELECT summary FROM study")
    assert json.loads(summary)["fitted"] == found["fitted"]
