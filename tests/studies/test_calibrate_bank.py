"""Real logs: the Technion's Anonymous Bank (Mandelbaum and Guedj), and UCI Bank Marketing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from outreach_abm import calibrate, calibrate_parameters, run

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
BANK = DATA / "bank-calls-1999-01.txt.gz"
pytestmark = pytest.mark.skipif(not BANK.exists(), reason="the logs are not in ../shared/data")

COLUMNS = {"talk": "ser_time", "wait": "q_time", "abandoned": "outcome == 'HANG'", "unit": "s"}
REAL = "outcome != 'PHANTOM'"


def test_the_banks_talk_time_and_patience():
    found = calibrate(BANK, **COLUMNS, where=REAL, arrival="date + vru_entry").to_dict()
    assert found["talk"]["calls"] == 26_783
    assert found["talk_mean_min"] * 60 == approx(185.35, abs=0.005)
    assert found["patience_mean_min"] * 60 == approx(368.9, abs=0.05)
    queue = found["queue"]
    assert (queue["queued"], queue["hang_ups"], queue["never_queued"]) == (16_665, 3_080, 1_219)
    assert queue["queued_wait_mean_min"] * 60 == approx(68.18, abs=0.005)
    assert queue["abandoned_of_queued"]["mean"] == approx(0.1848, abs=5e-5)
    assert (found["arrival"]["first"], found["arrival"]["last"]) == ("1999-01-01", "1999-01-31")


def test_the_banks_queued_calls():
    found = calibrate(BANK, **COLUMNS, where=f"{REAL} and q_time > 0").to_dict()
    assert found["abandoned"] == approx(0.1848, abs=5e-5)
    assert found["patience_mean_min"] * 60 == approx(368.9, abs=0.05)


def test_the_semicolon_file():
    path = DATA / "bank-marketing.csv"
    talk = calibrate(path, talk="duration", unit="s").talk
    assert (talk["mean_min"]["mean"] * 60, talk["sd_min"] * 60) == approx(
        (263.96, 259.86), abs=0.005
    )
    assert talk["log_seconds"] == approx({"mu": 5.1755, "sigma": 0.9506}, abs=5e-5)
    sales = {"cellular": 416 / 2896, "telephone": 44 / 301, "unknown": 61 / 1324}
    for line, sold in sales.items():
        found = calibrate(path, answered="y == 'yes'", where=f"contact == '{line}'")
        assert found.to_dict()["answered"] == approx(sold)


SLOT_S = 900
AWAY_S = 900


def rota(calls):
    """The log has no rota. An agent is on duty from call to call, unless 15 minutes pass."""
    served = calls[
        (calls.outcome == "AGENT") & (calls.ser_time > 0) & (calls.server != "NO_SERVER")
    ]
    served = served.assign(start=pd.to_timedelta(served.ser_start).dt.total_seconds().astype(int))
    shifts = []
    for day, rows in served.sort_values("start").groupby("date"):
        on_duty = np.zeros(86_400)
        for _, own in rows.groupby("server"):
            present, ends = np.zeros(86_400, bool), (own.start + own.ser_time).to_numpy()
            for start, end, following in zip(
                own.start, ends, [*own.start[1:], np.inf], strict=True
            ):
                present[start : max(end, following) if following - end < AWAY_S else end] = True
            on_duty += present
        date = f"1999-01-{day % 100:02}"
        for slot, agents in enumerate(on_duty.reshape(-1, SLOT_S).mean(axis=1)):
            if agents:
                hours = "-".join(f"{at // 4:02}:{at % 4 * 15:02}" for at in (slot, slot + 1))
                staff = max(1, round(agents))
                shifts.append({"from": date, "until": date, "hours": hours, "staff": staff})
    return shifts


def half(calls, first, last):
    """A scenario with those days' agents, and what the log says of those days."""
    found = calibrate(
        BANK,
        **COLUMNS,
        arrival="date + vru_exit",
        where=f"{REAL} and 9901{first:02} <= date <= 9901{last:02}",
    )
    shifts = rota(calls[(calls.date % 100).between(first, last)])
    scenario = {
        "start": f"1999-01-{first:02}",
        "days": last - first + 1,
        "parameters": {"wrap": 0},
        "channels": {"human": {"kind": "call", "shifts": shifts, "wrap_time": "wrap s"}},
        "policies": {"answer": {"kind": "none"}},
    }
    return scenario, found


def row(label, calls, abandoned, wait_min):
    return f"| {label} | {calls:,.0f} | {abandoned:.1%} | {wait_min * 60:.1f} s |"


@pytest.mark.slow
def test_the_second_half_of_january_from_the_first():
    """Prints the table in docs/calibration.md (with -s), and holds the page to it."""
    calls = pd.read_csv(BANK, sep="\t")
    (early, fitted), (late, actual) = half(calls, 1, 15), half(calls, 16, 31)
    options = {"out": False, "workers": 1}
    wrap = calibrate_parameters(
        early,
        {"wrap": (0, 90)},
        {"human.inbound.abandoned": fitted.queue["abandoned"]["mean"]},
        set=fitted.settings,
        replications=5,
        **options,
    ).settings

    def simulated(label, scenario, settings):
        means = run(scenario, set=settings, replications=20, **options).means["answer"]
        figures = [
            means[f"human.inbound.{name}"] for name in ("calls", "abandoned", "wait_mean_min")
        ]
        return row(label, *(each["mean"] for each in figures))

    def observed(label, found):
        queue = found.queue
        return row(label, queue["calls"], queue["abandoned"]["mean"], queue["wait_mean_min"])

    def own(*names):
        return {key: value for key, value in actual.settings.items() if key.endswith(names)}

    predicted = fitted.settings | wrap
    rows = [
        observed("January 1-15, observed", fitted),
        simulated("January 1-15, log only", early, fitted.settings),
        simulated("January 1-15, with fitted wrap-up", early, predicted),
        observed("**January 16-31, observed**", actual),
        simulated("**January 16-31, predicted**", late, predicted),
        simulated("... without wrap-up", late, fitted.settings),
        simulated("... with its own arrival rates", late, predicted | own("per_hour")),
        simulated("... and its own talk time", late, predicted | own("per_hour", "talk_time")),
        simulated("... and its own patience", late, actual.settings | wrap),
    ]
    print(*rows, wrap, sep="\n")
    page = (ROOT / "docs" / "calibration.md").read_text(encoding="utf-8")
    assert [each for each in rows if each not in page] == []
