"""`staff` through the engine, against hand arithmetic, Erlang C and exhaustive search."""

import json
import sqlite3
from contextlib import closing
from math import exp, factorial

import pytest
from support import write_scenario

import outreach_abm
from outreach_abm import InputError
from outreach_abm.cli.main import main
from outreach_abm.report.staffing import staffing_lines

QUIET = {"out": False, "workers": 1, "progress": False}
# 12 calls of 20 min, all due at midnight: n people start 3n of them within 50 min.
BATCH = """
days: 1
replications: 5
population: {size: 12, traits: {language: "'es' if patient >= 9 else 'en'"}}
channels:
  human:
    {kind: call, staff: 2, talk_time: 20 min, service_target: 50 min, cost: {per_staff_hour: 1}}
actions:
  call: {channel: human}
policies:
  everybody: {kind: rules, at: "00:00", rules: [{when: "1", action: call, priority: -patient}]}
report: {by: [language]}
"""
LINE = """
days: 2
replications: 5
channels:
  human:
    kind: call
    staff: 2
    talk_time: {exponential: {mean: 30 min}}
    inbound: {per_hour: 5, service_target: 5 min, patience: {exponential: {mean: 20 min}}}
policies:
  answer: {kind: none}
"""


@pytest.fixture
def staff(tmp_path):
    def find(targets, *layers, channel="human", **options):
        path = write_scenario(tmp_path, *(layers or [BATCH]))
        return outreach_abm.staff(path, channel=channel, targets=targets, **QUIET | options)

    return find


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (["human.service_level >= 75%"], 3),
        (["human.service_level > 75%"], 4),
        (["human.service_level[language=en] >= 60%"], 2),
        (["human.service_level[language=*] >= 60%"], 4),
        (["human.wait_mean_min <= 0"], 12),
        (["human.service_level >= 75%", "cost <= 72", "human.utilization >= 5%"], 3),
        (["human.utilization <= 1%"], 17),  # 240 min of 1,440 n
        (["human.utilization >= 5%"], 1),
    ],
)
def test_worked_by_hand(staff, targets, expected):
    assert staff(targets).staff == expected


@pytest.mark.parametrize(
    ("targets", "options", "why"),
    [
        (["human.service_level >= 75%", "cost < 72"], {}, "worse with more. With fewer than 3"),
        (["human.reached >= 13"], {}, "more would have nothing to do"),
        (["human.wait_mean_min <= 0"], {"max_staff": 11}, "even with 11 staff, the most"),
    ],
)
def test_no_number_will_do(staff, targets, options, why):
    found = staff(targets, **options)
    document = found.to_dict()
    assert (document["staff"], document["confirmed"]) == (None, {})
    assert why in document["why_none"]
    assert "no number of staff meets every target" in " ".join(staffing_lines(found))


def test_what_one_person_buys(staff):
    found = staff(["human.service_level >= 75%"])
    changes = found.differences.set_index(["metric", "staff"])["mean"]
    assert changes["human.service_level"].to_dict() == {2: -0.25, 4: 0.25}
    assert changes["cost"].to_dict() == {2: -24, 4: 24}
    assert found.confirmed.query("metric == 'cost'")["mean"].tolist() == [48, 72, 96]
    assert found.tried.query("stage == 'confirm'").staff.unique().tolist() == [3, 2, 4]


def test_a_growing_backlog_is_never_met(staff):
    # 4.5 hours of calls arrive each hour and nobody hangs up, so 4 people fall ever further behind.
    line = {"inbound": {"per_hour": 10, "patience": None}, "talk_time": "27 min"}
    found = staff(
        ["cost <= 1", "human.inbound.calls > 0"], LINE, {"days": 4, "channels": {"human": line}}
    )
    assert found.staff == 5
    assert "that counts as a miss" in " ".join(" ".join(staffing_lines(found)).split())


TRICKLE = """
days: 14
population: {size: 200}
channels:
  human: {kind: call, shifts: [{hours: "09:00-12:00", staff: 1}], talk_time: 90 min}
actions:
  call: {channel: human}
policies:
  few: {kind: rules, rules: [{when: "patient // 3 == day", action: call}]}
"""


@pytest.mark.parametrize("days", [5, 10, 14])
def test_end_load_worked_by_hand(staff, days):
    # A person does 2 of each day's 3 orders.
    found = staff(["human.reached > 0"], TRICKLE, {"days": days})
    loads = found.confirmed.query("metric == 'human.end_load'").set_index("staff")["mean"]
    assert found.staff == 2
    assert loads.to_dict() == pytest.approx({1: 1.5, 2: 0.75, 3: 0.5})


def test_overload_too_slight_for_the_flag_is_a_miss(staff):
    # 15 orders a week, and time for 14.
    extra = "patient // 2 == day or (patient >= 100 and patient - 100 == day and weekday == 0)"
    found = staff(["human.reached > 0"], TRICKLE, {"policies": {"few": {"rules": [
        {"when": extra, "action": "call"}
    ]}}})  # fmt: skip
    fewer = found.to_dict()["policies"]["few"]["one_fewer"]
    assert (found.staff, fewer["flags"]) == (2, [])
    assert fewer["metrics"]["human.end_load"]["mean"] == pytest.approx(15 / 14)
    lines = staffing_lines(found)
    assert "human gets 107.1% of the work" in " ".join(lines)
    assert next(line for line in lines if line.split()[:1] == ["1"]).endswith("overloaded")


def test_a_wait_is_not_met_by_letting_orders_expire(staff):
    # Nobody waits over 50 min, whatever the staff. With 3, a quarter expire; with 4, none.
    expiring, wait = "channels: {human: {expires: 50 min}}", "human.wait_p90_min <= 1 h"
    found = staff([wait], BATCH, expiring)
    assert (found.staff, found.to_dict()["warnings"]) == (4, [])
    allowed = staff([wait, "human.expired <= 3"], BATCH, expiring)
    assert allowed.staff == 3
    assert "25% of orders expire untried" in allowed.to_dict()["warnings"][0]


@pytest.mark.parametrize(
    ("team", "expected"),
    [
        ({"staff": 1}, 3),
        ({"staff": None, "shifts": [{"name": "Ana"}, {"staff": 1}]}, 2),
        ({"staff": None, "rota": "rota.csv"}, 1),
        ({"staff": 5}, 0),
    ],
)
def test_how_many_more_of_a_shift(staff, tmp_path, team, expected):
    (tmp_path / "rota.csv").write_text(
        "Name;Weekdays;Hours;Staff;Until\nAna;Mon;0:00-8:00;;\n;Mon;0:00-8:00;2;\n"
        "Bo;Mon;0:00-8:00;;2026-12-31\n"
    )
    layer = {"channels": {"human": team}}
    add = "weekdays: Mon, hours: 00:00-04:00"
    found = staff(["human.service_level >= 100%"], BATCH, layer, add=add)
    assert found.staff == expected  # It takes 4 in all.
    assert f"{expected} more staff" in " ".join(staffing_lines(found))


def test_slips_in_the_added_shift_are_pointed_out(staff):
    shift = {"weekdays": "Mon", "hours": "00:00-04:00", "staff": 1, "skills": "en, es"}
    layer = {"channels": {"human": {"staff": None, "shifts": [shift], "needs": "language"}}}

    def notices(add):
        return staff(["human.service_level >= 10%"], BATCH, layer, add=add).notices

    for add, message in (
        ("hours: 00:00-04:00, skills: en", 'add "weekdays'),
        ("weekdays: Mon, skills: en", 'add "hours'),
        ("weekdays: Mon, hours: 00:00-04:00", r"skills: \[en, es\]"),
    ):
        with pytest.raises(InputError, match=message):
            notices(add)
    (notice,) = notices("weekdays: Mon, hours: 00:00-04:00, skills: [EN, sp]")
    assert 'the added skill "sp"' in notice


def test_idle_days_after_a_rosters_last_date_are_pointed_out(staff, tmp_path):
    (tmp_path / "p.csv").write_text("joined\n2027-01-04\n2027-01-13\n")
    layer = {"population": {"size": None, "file": "p.csv", "joins": "joined"}}
    targets = ["human.service_level >= 75%"]
    assert not staff(targets, BATCH, layer, {"days": 12}).notices
    (notice,) = staff(targets, BATCH, layer, {"days": 17}).notices
    assert "last 7 days" in notice
    assert "days=10." in notice


def test_no_work_needs_nobody_but_a_shut_line_is_not_idle(staff):
    found = staff(["human.service_level >= 75%"], BATCH, "policies: {nobody: {kind: none}}")
    assert found.summary.staff.tolist() == [3, 0]
    assert found.staff == 3
    assert "nobody: 0 staff, as this policy gives human no work." in staffing_lines(found)
    assert staff(["human.inbound.abandoned <= 99%"], LINE).staff == 1


def test_variants_and_a_parameter(staff):
    layer = """
    parameters: {pairs: 1}
    channels: {human: {staff: 2 * pairs}}
    variants: {now: {}, slow: {channels.human.talk_time: 40 min, channels.human.cost: null}}
    """
    found = staff(["human.service_level >= 100%"], BATCH, layer, vary="pairs")
    assert dict(zip(found.summary.variant, found.summary.staff, strict=True)) == {
        "now": 2,
        "slow": 3,
    }


def test_the_only_shift_is_varied_even_if_a_variant_sets_it(staff):
    layer = """
    channels: {human: {staff: null, shifts: [{hours: "00:00-08:00", staff: 1}]}}
    variants: {big: {channels.human.shifts.0.staff: 9}}
    """
    found = staff(["human.service_level >= 75%"], BATCH, layer)
    assert found.staff == 3
    assert "variant big" in found.notices[0]


TWO_SHIFTS = "channels: {human: {staff: null, shifts: [{staff: 1}, {staff: 1}]}}"


@pytest.mark.parametrize(
    ("target", "layer", "options", "fix"),
    [
        ("human.servce_level >= 0.8", {}, {}, 'did you mean "human.service_level"'),
        ("human.service_level >= 0.8", "channels: {human: {service_target: null}}", {}, "set chan"),
        ("cost < 1", {}, {"channel": "humans"}, 'did you mean "human"'),
        ("cost < 1", "channels: {sms: {kind: message}}", {"channel": "sms"}, "has no staff"),
        ("cost < 1", TWO_SHIFTS, {}, "--vary channels.human.shifts.0.staff"),
        ("cost < 1", {}, {"add": "Mon-Fri 09:00-17:00"}, 'like "weekdays: Mon-Fri, hours'),
        ("cost < 1", {}, {"add": "hours: 09:00-17:00, staff: 2"}, 'remove "staff"'),
        ("cost < 1", "channels: {human: {needs: language}}", {"add": {"weekdays": "Mon"}}, "skill"),
        ("cost < 1", {}, {"vary": "days"}, "adds no staff"),
        ("cost < 1", {}, {"max_replications": 2}, "from 5 to"),
        ("cost < 1", {}, {"max_staff": 0}, "from 1 to"),
    ],
)
def test_bad_input_gives_the_fix_and_stores_nothing(staff, tmp_path, target, layer, options, fix):
    with pytest.raises(InputError, match=fix):
        staff([target], BATCH, layer, out=tmp_path / "out.sqlite", **options)
    assert not (tmp_path / "out.sqlite").exists()


def test_command_prints_and_stores_the_answer(tmp_path, capsys):
    out = tmp_path / "out.sqlite"
    command = ["staff", str(write_scenario(tmp_path, BATCH)), "--channel", "human"]
    command += ["--target", "human.service_level[language=*] >= 60%", "--out", str(out)]

    def call(*more):
        with pytest.raises(SystemExit) as ended:
            main([*command, "--workers", "1", *more])
        assert ended.value.code == 0
        return capsys.readouterr().out

    document = json.loads(call("--json"))
    assert document["staff"] == 4
    assert document["confirmed"]["human.service_level"] == {"mean": 1, "low": 1, "high": 1}
    with closing(sqlite3.connect(out)) as connection:
        [(summary,)] = connection.execute("SELECT summary FROM study")
        [(runs,)] = connection.execute("SELECT count(*) FROM metrics WHERE metric = 'cost'")
    assert (json.loads(summary)["staff"], runs) == (4, document["runs"])
    lines = call().splitlines()
    assert "everybody: 4 staff, confirmed on 5 fresh replications." in lines
    assert max(map(len, lines[:-2])) <= 80  # The last two hold paths.


def grid(scenario, key, numbers, **options):
    """Each metric's mean at each number of staff, from plain runs."""
    changes = options.pop("set", {})
    runs = (outreach_abm.run(scenario, set=changes | {key: n}, **QUIET, **options) for n in numbers)
    return {n: run.metrics.mean() for n, run in zip(numbers, runs, strict=True)}


@pytest.mark.slow
def test_equals_exhaustive_search_on_a_random_line(staff, tmp_path):
    means = grid(
        write_scenario(tmp_path, LINE), "channels.human.staff", range(1, 9), replications=60
    )
    for metric, sign in (("service_level", ">="), ("abandoned", "<="), ("wait_mean_min", "<=")):
        name = f"human.inbound.{metric}"
        for expected in (2, 3, 4, 5):
            limit = (means[expected - 1][name] + means[expected][name]) / 2
            meeting = [n for n in means if (means[n][name] >= limit) == (sign == ">=")]
            assert staff([f"{name} {sign} {limit}"], LINE).staff == min(meeting) == expected


def erlang_c_service_level(agents, load=10, talk_s=180, within_s=20):
    queued = load**agents / factorial(agents) * agents / (agents - load)
    waiting = queued / (queued + sum(load**k / factorial(k) for k in range(agents)))
    return 1 - waiting * exp(-(agents - load) * within_s / talk_s)


@pytest.mark.slow
def test_queue_needs_what_erlang_c_says():
    metric = "human.inbound.service_level"
    found = outreach_abm.staff("queue", channel="human", targets=[f"{metric} >= 0.8"], **QUIET)
    assert found.staff == next(n for n in range(11, 20) if erlang_c_service_level(n) >= 0.8) == 14
    estimate = found.to_dict()["confirmed"][metric]
    margin = estimate["high"] - estimate["low"]
    assert estimate["mean"] == pytest.approx(erlang_c_service_level(14), abs=margin)
    assert margin < 0.03


@pytest.mark.slow
def test_a_small_clinic_takes_a_third_of_the_runs_of_a_grid():
    small = {"population.size": 1000, "days": 42, "channels.human.shifts.0.hours": "09:00-10:00"}
    options = {"policies": ["stepped"], "set": small}
    for limit in (0.5, 0.6):
        targets = [f"human.service_level >= {limit}"]
        found = outreach_abm.staff("clinic", channel="human", targets=targets, **options, **QUIET)
        # To be as sure of the closest number, a grid gives every number that many replications.
        runs, replications = found.summary.runs[0], found.tried.replications.max()
        print(f"{targets[0]}: {found.staff} staff, {runs} runs, {20 * replications} for a grid")
        assert runs <= 20 * replications / 3
    means = grid("clinic", "channels.human.shifts.0.staff", range(1, 21), replications=3, **options)
    assert found.staff == min(n for n in means if means[n]["human.service_level"] >= limit)


def test_a_large_team_that_would_sit_idle_is_pointed_out(staff):
    # To start all 12 calls at once takes 12 people, each busy for 20 min of the day.
    found = staff(["human.wait_mean_min <= 0"])
    assert found.staff == 12
    assert "12 staff would be busy only 1% of the time" in " ".join(staffing_lines(found))
    assert not staff(["human.service_level >= 75%"]).to_dict()["warnings"]
