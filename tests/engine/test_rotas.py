"""Rotas, skills, caseloads, limits and callers, worked by hand. Minute 0 is a Monday's midnight."""

import numpy as np
import pytest
from pytest import approx
from support import DAY, HOUR, run_logged, share, simulate, write_scenario

import outreach_abm
from outreach_abm.scenario.load import load_scenario

LINE = """
days: 1
population: {size: 1}
channels: {human: {kind: call, talk_time: 10 min}}
actions: {call: {channel: human}}
scheduled: [{action: call, at: 0 min}]
policies: {only: {kind: none}}
"""
OFFICE = "{weekdays: Mon-Fri, hours: 09:00-17:00, staff: 1}"


def team(*shifts, **keys):
    others = "".join(f", {key}: {value}" for key, value in keys.items())
    return f"channels: {{human: {{shifts: [{', '.join(shifts)}]{others}}}}}"


def orders(*pairs):
    """Pairs of a patient and the minute at which their call is ordered."""
    listed = [{"action": "call", "at": f"{at} min", "who": f"patient == {p}"} for p, at in pairs]
    return {"population": {"size": max(pairs)[0] + 1}, "scheduled": listed}


def speaking(*languages):
    choices = " else ".join(f"'{each}' if patient == {n}" for n, each in enumerate(languages))
    traits = {"language": f"{choices} else 'en'"}
    return {"population": {"traits": traits}, "channels": {"human": {"needs": "language"}}}


def calls(run):
    return list(run.attempts()[["patient", "worker", "start_min"]].itertuples(False, None))


def test_rota_file_is_worked_as_written(tmp_path):
    (tmp_path / "rota.csv").write_text(
        "name,weekdays,hours,breaks,skills,from,until\n"
        "A,Mon-Fri,09:00-10:00,09:10-09:40,EN,,2027-01-04\n"
        'B,"Tue,Thu",13:00-14:00,,"en,es",2027-01-06,\n'
    )
    path = write_scenario(
        tmp_path,
        LINE,
        "{days: 7, channels: {human: {rota: rota.csv}}}",
        orders((0, 0), (1, 1), (2, 2), (3, 3), (4, 4)),
        speaking("es"),
    )
    run, thursday = run_logged(load_scenario(path)), 3 * DAY + 13 * HOUR
    assert calls(run) == [
        *((1, "A", 540), (2, "A", 580), (3, "A", 590)),
        *((0, "B", thursday), (4, "B", thursday + 10)),
    ]
    assert run.of("human", "staff_hours utilization overtime_min") == approx([1.5, 50 / 90, 0])


def test_call_into_a_break_is_finished_as_overtime():
    shift = "{name: A, hours: 00:00-02:00, breaks: 00:30-01:00}"
    line = team(shift, talk_time="40 min", cost="{per_staff_hour: 60}")
    run = simulate(LINE, line, orders((0, 0), (1, 0)))
    assert run.starts() == [0, 60]
    assert run.of("human", "overtime_min utilization cost") == approx([10, 70 / 90, 100])


def test_night_shift_has_its_break_after_midnight_and_outlasts_until():
    shift = (
        "{name: A, hours: 22:00-06:00, breaks: 01:00-02:00, from: 2027-01-04, until: 2027-01-04}"
    )
    run = simulate(LINE, "days: 3", team(shift), orders((0, 0), (1, 25 * HOUR), (2, 30 * HOUR)))
    assert run.starts() == [22 * HOUR, 26 * HOUR]
    assert run.daily["human.staff_hours"].tolist() == [2, 5, 0]


def test_closed_date_cuts_night_shifts_at_both_midnights():
    line = team("{hours: 22:00-06:00, staff: 1}", closed="[2027-01-05]")
    run = simulate(LINE, "days: 3", line, orders((0, DAY)))
    assert run.starts() == [2 * DAY]
    assert run.daily["human.staff_hours"].tolist() == [8, 0, 8]


def test_overlapping_unnamed_shifts_add_up_and_the_highest_number_leaves():
    line = team(
        "{hours: 00:00-02:00, staff: 1}", "{hours: 01:00-03:00, staff: 1}", talk_time="50 min"
    )
    run = simulate(LINE, line, orders(*((n, n) for n in range(7))))
    assert [call[1:] for call in calls(run)] == [
        *(("1", 0), ("1", 50), ("2", 60)),
        *(("1", 100), ("2", 110), ("1", 150)),
    ]
    assert run.metrics["human.overtime_min"] == 40 + 20


def test_each_person_misses_shifts_independently():
    line = team(*(f"{{name: {name}, hours: 09:00-10:00}}" for name in "AB"), absent=0.3)
    daily = "{days: 400, population: {size: 2}, scheduled: null}"
    policy = "policies: {only: {kind: random, actions: [call], at: '08:00'}}"
    run = simulate(LINE, line, daily, policy)
    rows = run.attempts()
    present = rows.groupby(rows.start_min // DAY).worker.nunique()
    assert [(present == n).sum() / 400 for n in (2, 1)] == share([0.49, 0.42], 400)
    assert run.metrics["human.staff_hours"] == 800


def test_absence_may_depend_on_the_weekday():
    run = simulate(LINE, "days: 2", team(OFFICE, absent="weekday == 0"))
    assert run.starts() == [DAY + 9 * HOUR]


def test_worker_with_fewer_skills_is_asked_first():
    line = team("{name: Both, skills: [en, es]}", "{name: One, skills: [en]}")
    run = simulate(LINE, line, orders((0, 0), (1, 1)), speaking("en", "es"))
    assert calls(run) == [(0, "One", 0), (1, "Both", 1)]


def test_worker_with_two_skills_takes_the_oldest_order_of_either():
    line = team("{staff: 1, hours: 01:00-02:00, skills: [en, es]}")
    run = simulate(LINE, line, orders((0, 2), (1, 1), (2, 3)), speaking("en", "es", "es"))
    assert run.called() == [1, 0, 2]


@pytest.mark.parametrize("caseload", ["null", 5])
def test_patient_whose_skill_nobody_has_is_counted_once_and_kept(caseload):
    line = team("{name: A, skills: [en]}", caseload=caseload, service_target="1 h")
    run = simulate(LINE, line, orders((0, 0), (1, 0), (0, 5)), speaking("vi"))
    assert run.of("human", "orders reached backlog no_skill service_level") == [2, 1, 1, 1, 0.5]
    assert "no_skill" in run.flags


def test_skill_of_somebody_who_never_works_in_the_run_is_nobodys():
    line = team("{name: A, skills: [en]}", "{name: B, skills: [vi], from: 2027-06-01}")
    assert simulate(LINE, line, speaking("vi")).metrics["human.no_skill"] == 1


def test_only_a_patients_own_worker_calls_them():
    line = team("{name: A, weekdays: 'Mon,Wed'}", "{name: B}", caseload=5)
    run = simulate(LINE, "days: 3", line, orders((0, 0), (1, 1), (0, DAY), (1, DAY)))
    assert calls(run) == [(0, "A", 0), (1, "B", 1), (1, "B", DAY), (0, "A", 2 * DAY)]


def test_caseload_goes_to_the_skilled_worker_with_the_fewest():
    line = team("{name: A, skills: [en]}", "{name: B, skills: [en, es]}", caseload=2)
    placed = orders(*((n, 20 * n) for n in range(5)))
    run = simulate(LINE, line, placed, speaking("es", "es", "es", "en", "en"))
    assert calls(run) == [(0, "B", 0), (1, "B", 20), (3, "A", 60), (4, "A", 80)]


def test_caseload_passes_on_when_its_worker_leaves():
    line = team("{name: A, until: 2027-01-05}", "{name: B, from: 2027-01-05}", caseload=1)
    run = simulate(LINE, "days: 3", line, orders((0, 0), (0, DAY), (0, 2 * DAY)))
    assert [call[1] for call in calls(run)] == ["A", "A", "B"]


def test_end_of_follow_up_frees_a_place_in_a_caseload(tmp_path):
    (tmp_path / "joins.csv").write_text("joined\n2027-01-04 00:00\n2027-01-04 06:00\n")
    path = write_scenario(
        tmp_path,
        LINE,
        team("{name: A}", caseload=1),
        orders((0, 0), (1, 6 * HOUR)),
        "{days: 3, population: {size: null, file: joins.csv, joins: joined, follow_up: 1 day}}",
    )
    assert run_logged(load_scenario(path)).starts() == [0, DAY]


def test_daily_and_weekly_limits_hold_retries_together():
    line = team("{staff: 1}", answer=0, retry="{attempts: 5, after: 1 h}")
    limits = "{days: 10, limits: [{attempts: 1, per: 24 h}, {attempts: 3, per: 7 days}]}"
    assert simulate(LINE, line, limits).starts() == [day * DAY for day in (0, 1, 2, 7, 8)]


@pytest.mark.parametrize(("target_h", "met"), [(3, 1), (2.99, 0)])
def test_open_hours_count_breaks_and_skip_closed_dates(target_h, met):
    # Friday 16:00-17:00 and Tuesday 09:00-11:00 are the three open hours before the call.
    shift = "{name: A, weekdays: Mon-Fri, hours: 09:00-17:00, breaks: '09:00-11:00, 16:00-17:00'}"
    line = team(shift, closed="[2027-01-11]", service_target=f"{{open: {target_h} h}}")
    run = simulate(LINE, "days: 10", line, orders((0, 4 * DAY + 16 * HOUR)))
    assert run.starts() == [8 * DAY + 11 * HOUR]
    assert run.metrics["human.service_level"] == met


def test_order_expires_in_open_hours_counted_from_before_the_run():
    # Ordered on Friday at midnight: eight open hours then, and two on Monday.
    line = team(OFFICE, absent=1, expires="{open: 10 h}")
    run = simulate(LINE, line, "scheduled: [{action: call, at: 0 min, waited: 3 days}]")
    assert run.contacts.end_min.tolist() == [11 * HOUR]


@pytest.mark.parametrize(
    ("ordered_day", "works", "met"),
    [(0, "Wed", 1), (0, "Thu", 0), (4, "Tue", 1), (4, "Wed", 0), (5, "Tue", 1), (6, "Wed", 0)],
)
def test_two_business_days_end_at_the_second_ones_midnight(ordered_day, works, met):
    shift = f"{{staff: 1, weekdays: {works}, hours: 23:00-24:00}}"
    line = team(shift, service_target="{business_days: 2}")
    run = simulate(LINE, "days: 14", line, orders((0, ordered_day * DAY + 10 * HOUR)))
    assert run.metrics["human.service_level"] == met


def test_callers_follow_the_table_from_the_starts_weekday():
    table = "{per_hour: {Wed: {9: 400, 14: 1600}, Thu: {9: 900}, Mon: {9: 5000}}}"
    line = team("{staff: 9}", talk_time="1 s", inbound=table)
    run = simulate(LINE, "{days: 2, start: 2027-01-06, scheduled: null}", line)
    counts = (run.inbound.time_min // HOUR).value_counts().to_dict()
    assert counts == {h: approx(n, abs=4 * n**0.5) for h, n in {9: 400, 14: 1600, 33: 900}.items()}


def test_callers_wait_for_a_shift_and_are_cut_off_after_it():
    inbound = "{per_hour: 60, hours: 08:00-10:00}"
    line = team("{staff: 1, hours: 09:00-11:00}", talk_time="30 min", inbound=inbound)
    rows = simulate(LINE, "scheduled: null", line).inbound
    left_min = rows.time_min + rows.wait_min
    assert rows.time_min.between(8 * HOUR, 10 * HOUR).all()
    assert left_min[rows.outcome == "answered"].tolist() == approx([540, 570, 600, 630])
    assert np.allclose(left_min[rows.outcome != "answered"], 11 * HOUR)
    assert set(rows.outcome) == {"answered", "abandoned"}


TRANSFER = """
channels: {voice: {kind: call, staff: 9, talk_time: 3 min}}
actions:
  robot: {channel: voice, then: [{upon: reached, calls_in: call, patience: 5 min}]}
  call: {respond: 1}
scheduled: [{action: robot, at: 0 min}]
"""


def test_warm_transfer_needs_the_skill_and_a_free_worker():
    line = team("{name: A, skills: [en]}", "{name: B, skills: [es]}", wrap_time="2 min")
    run = simulate(LINE, line, TRANSFER, "population: {size: 3}", speaking("es", "es", "vi"))
    rows = run.inbound.sort_values("wait_min")
    assert rows[["worker", "wait_min", "end_min"]].values.tolist() == [
        ["B", 0, 15],
        ["", 5, 8],
        ["", 5, 8],
    ]
    assert run.events_like("respon").time_min.tolist() == [13]
    assert run.of("human", "no_skill orders inbound.abandoned") == approx([1, 0, 2 / 3])


def test_variants_share_their_draws_and_keep_their_changes_apart(tmp_path):
    variants = """
    population: {size: 60}
    variants:
      today: {}
      more: {channels.human.shifts.0.staff: 2}
      short: {channels.human.talk_time: 5 min}
    """
    line = team("{staff: 1}", answer=0.5)
    path = write_scenario(tmp_path, LINE, line, variants)
    runs = [run_logged(load_scenario(path, variant=name)) for name in ("today", "more", "short")]
    reached = [set(run.contacts.query("outcome == 'reached'").patient) for run in runs]
    assert reached[0] == reached[1] == reached[2]
    busy = len(reached[0]) * 10 / DAY
    assert [run.metrics["human.utilization"] for run in runs] == approx([busy, busy / 2, busy / 2])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("B,Mnday,09:00-17:00,,,,", ["mnday", "Mon"]),
        ('B,Mon,09:00-17:00,"12:00-13:00,12:30-14:00",,,', ["overlap", "join"]),
        ("B,Mon,9 to late,,,,", ["9 to late", "09:00"]),
        ("B,Mon,,,,,", ["hours", "09:00"]),
        ("B,Mon,09:00-25:00,,,,", ["25:00"]),
        ("B,Mon,09:00-17:00,18:00-18:30,,,", ["break", "move it"]),
        ("B,Mon,09:00-17:00,,2027-02-01,2027-01-01,", ["swap"]),
        ("B,Mon,09:00-17:00,,2027-02-30,,", ["2027-02-30"]),
        ("B,Mon,09:00-17:00,,,,3", ["one person", "remove"]),
        (",Mon,09:00-17:00,,,,", ["staff", "name"]),
        (",Mon,09:00-17:00,,,,1.5", ["1.5", "whole"]),
        (",Mon,09:00-17:00,,,,-1", ["-1"]),
        ("a,Mon,16:00-20:00,,,,", ["already works", "change the hours"]),
    ],
)
def test_bad_rota_row_is_named_with_its_fix(tmp_path, row, words):
    header = "name,weekdays,hours,breaks,from,until,staff\nA,Mon,09:00-17:00,,,,\n"
    (tmp_path / "rota.csv").write_text(f"{header}{row}\n")
    path = write_scenario(tmp_path, LINE, "channels: {human: {rota: rota.csv}}")
    with pytest.raises(outreach_abm.InputError, match=r"rota\.csv\W+(row )?3") as caught:
        load_scenario(path)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("target", "fix"),
    [("soon", "min"), ("{opne: 2 h}", '"open"'), ("{business_days: 1.5}", "whole")],
)
def test_unreadable_target_is_named_with_its_fix(target, fix):
    with pytest.raises(outreach_abm.InputError, match=rf"yaml:\d+: .*service_target.*{fix}"):
        simulate(LINE, team(OFFICE, service_target=target))


@pytest.mark.parametrize(("skill", "workers"), [(1, ["A"]), (2, ["B"]), (0, []), (4, [])])
def test_a_number_can_name_the_skill_that_everybody_needs(skill, workers):
    shifts = [
        f"{{weekdays: Mon, hours: 09:00-17:00, name: {name}, skills: ['{own}']}}"
        for name, own in (("A", 1), ("B", 2))
    ]
    run = simulate(LINE, team(*shifts, needs=skill))
    assert run.attempts().worker.tolist() == workers
    assert run.metrics["human.no_skill"] == (not workers)


def test_a_patient_with_a_worker_gets_every_call_though_others_wait_for_a_place():
    both = [{"action": action, "at": "0 min"} for action in ("call", "visit")]
    more = {"population": {"size": 40}, "actions": {"visit": {"channel": "human"}}}
    run = simulate(LINE, more | {"scheduled": both}, "channels: {human: {staff: 2, caseload: 10}}")
    assert run.attempts().patient.value_counts().tolist() == [2] * 20
