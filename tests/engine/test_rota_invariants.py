"""Random rotas, checked against the event log minute by minute. Every time is a whole minute."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import DAY, HOUR, simulate, write_scenario

import outreach_abm

DAYS, START = 4, date(2027, 1, 4)
END = DAYS * DAY
WEEKDAYS = {"Mon-Sun": range(7), "Mon,Wed": [0, 2], "Sun,Tue": [6, 1]}
LANGUAGES = ("en", "es", "en", "vi")
RETRY_MIN, TARGET_MIN = 45, 5
pick = st.sampled_from


def keys(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


WORKER = keys(
    {
        "weekdays": pick(list(WEEKDAYS)),
        "opens_h": pick([9, 0, 21]),
        "length_h": pick([8, 3, 14]),
        "skills": pick([["en"], ["en", "es"], ["es"], ["es", "vi"]]),
    },
    break_after_h=pick([1, 2]),
    first_day=pick([1, 0]),
    last_day=pick([1, 2]),
)
PLAN = keys(
    {
        "workers": st.lists(WORKER, min_size=1, max_size=4),
        "size": pick([12, 3, 30]),
        "talk_min": pick([25, 7, 100]),
        "seed": st.integers(0, 1000),
        "limits": st.lists(st.tuples(pick([1, 2]), pick([300, DAY])), max_size=2),
        "closed": st.lists(pick([1, 2]), max_size=1),
        "caseload": pick([None, 2, None, 6]),
        "call_backs": st.booleans(),
    }
)


def shift_of(name, worker):
    def hours(first_h, length_h):
        return f"{first_h % 24:02}:00-{(first_h + length_h) % 24:02}:00"

    shift = {key: worker[key] for key in ("weekdays", "skills")}
    shift |= {"name": name, "hours": hours(worker["opens_h"], worker["length_h"])}
    if "break_after_h" in worker:
        shift["breaks"] = hours(worker["opens_h"] + worker["break_after_h"], 1)
    for key, day in (("from", "first_day"), ("until", "last_day")):
        if day in worker:
            shift[key] = str(START + timedelta(worker[day]))
    return shift


def workers_of(plan):
    return {f"Seat {number}": worker for number, worker in enumerate(plan["workers"])}


def scenario_of(plan):
    language = " else ".join(f"'{each}' if patient % 4 == {n}" for n, each in enumerate(LANGUAGES))
    human = {
        "kind": "call",
        "shifts": [shift_of(*each) for each in workers_of(plan).items()],
        "closed": [str(START + timedelta(day)) for day in plan["closed"]] or None,
        "needs": "language",
        "caseload": plan["caseload"],
        "answer": 0.5,
        "talk_time": f"{plan['talk_min']} min",
        "no_answer_time": "2 min",
        "retry": {"attempts": 2, "after": f"{RETRY_MIN} min"},
        "inbound": {"patience": "20 min", "service_target": f"{TARGET_MIN} min"},
    }
    call_back = {"upon": "unanswered", "chance": 0.5, "after": "9 min", "calls_in": "call"}
    return {
        "days": DAYS,
        "seed": plan["seed"],
        "population": {"size": plan["size"], "traits": {"language": f"{language} else ''"}},
        "channels": {"human": human},
        "limits": [{"attempts": n, "per": f"{per} min"} for n, per in plan["limits"]] or None,
        "actions": {"call": {"channel": "human", "then": [call_back] * plan["call_backs"] or None}},
        "policies": {"only": {"kind": "random", "actions": ["call", "none"], "every": "7 h"}},
    }


def on_duty(plan, worker):
    """Whether the worker is on duty in each minute of the run."""
    minutes = np.arange(END)
    day, into = np.divmod(minutes - worker["opens_h"] * HOUR, DAY)
    return (
        np.isin(day % 7, WEEKDAYS[worker["weekdays"]])
        & (into < worker["length_h"] * HOUR)
        & (into // HOUR != worker.get("break_after_h", -1))
        & (day >= worker.get("first_day", -1))
        & (day <= worker.get("last_day", DAYS))
        & ~np.isin(minutes // DAY, plan["closed"])
    )


def whole(minutes):
    return minutes.fillna(END).round().astype(int)


def work_of(run):
    answered = run.inbound[run.inbound.outcome == "answered"]
    answered = answered.assign(start_min=answered.time_min + answered.wait_min)
    work = pd.concat([run.attempts(), answered])
    return list(
        zip(work.patient, work.worker, whole(work.start_min), whole(work.end_min), strict=True)
    )


def ready_minutes(plan, rows):
    """When a patient with these contact rows had an order that waited and was allowed."""
    ready = np.zeros(END, bool)
    made = rows[rows.start_min.notna()]
    for ordered, start in zip(whole(rows.ordered_min), whole(rows.start_min), strict=True):
        ready[ordered:start] = True
    for end, outcome, attempt in zip(whole(made.end_min), made.outcome, made.attempt, strict=True):
        if outcome == "unanswered" and attempt == 1:
            ready[end - 2 : end + RETRY_MIN] = False
    starts = whole(made.start_min).tolist()
    for attempts, per_min in plan["limits"]:
        for oldest, newest in zip(starts, starts[attempts - 1 :], strict=False):
            ready[newest : oldest + per_min] = False
        assert all(b - a >= per_min for a, b in zip(starts, starts[attempts:], strict=False))
    return ready


def holders(plan, own):
    """The workers who called a patient, each of whom must have left before the next began."""
    names = own.worker.drop_duplicates().tolist()
    for name in names[:-1]:
        worker = workers_of(plan)[name]
        left_min = (worker["last_day"] + 1) * DAY
        later = own[own.worker.isin(names[names.index(name) + 1 :])]
        assert later.start_min.min() >= max(left_min, own[own.worker == name].start_min.max())
    return names


@settings(max_examples=35)
@given(PLAN)
def test_no_rule_is_broken_and_nobody_idles_beside_work(plan):
    run, workers = simulate(scenario_of(plan)), workers_of(plan)
    idle = {name: on_duty(plan, worker) for name, worker in workers.items()}
    for patient, name, start, end in work_of(run):
        assert LANGUAGES[patient % 4] in workers[name]["skills"]
        assert idle[name][start], "off duty, on a break or on another call"
        idle[name][start:end] = False

    def skilled(patient):
        return [name for name in workers if LANGUAGES[patient % 4] in workers[name]["skills"]]

    for caller in run.inbound.itertuples():
        waiting = slice(round(caller.time_min), round(caller.time_min + caller.wait_min))
        assert not any(idle[name][waiting].any() for name in skilled(caller.patient))
    for patient, rows in run.contacts.sort_values("start_min").groupby("patient"):
        ready, able = ready_minutes(plan, rows), skilled(patient)
        if plan["caseload"]:
            own = rows[rows.start_min.notna()]
            able = holders(plan, own)[:1]
        assert not any((idle[name] & ready).any() for name in able)
    if plan["caseload"]:
        assert (run.attempts().groupby("worker").patient.nunique() <= plan["caseload"]).all()
    staffed = {s for w in workers.values() if on_duty(plan, w).any() for s in w["skills"]}
    unserved = {p for p in run.contacts.patient if LANGUAGES[p % 4] not in staffed}
    assert run.metrics["human.no_skill"] == len(unserved)


WORK_SQL = """
SELECT worker, start_min, COALESCE(end_min, :end) FROM contacts WHERE start_min IS NOT NULL
UNION ALL
SELECT worker, time_min + wait_min, COALESCE(end_min, :end)
FROM inbound_calls WHERE outcome = 'answered'
"""
INBOUND_SQL = """
SELECT COUNT(*), AVG(outcome = 'abandoned'), AVG(wait_min),
       AVG(outcome = 'answered' AND wait_min <= :target) FILTER (WHERE time_min + :target < :end)
FROM inbound_calls WHERE time_min >= :warmup
"""


@settings(max_examples=10)
@given(PLAN, pick([3, 0]), pick([0, 600]))
def test_staff_time_and_inbound_metrics_equal_sql_on_the_log(plan, per_hour, warmup_min):
    extra = {"channels": {"human": {"inbound": {"per_hour": per_hour}}}}
    values = {"end": END, "target": TARGET_MIN, "warmup": warmup_min}
    with TemporaryDirectory() as folder:
        path = write_scenario(folder, scenario_of(plan), extra, f"warmup: {warmup_min} min")
        out = Path(folder) / "results.sqlite"
        outreach_abm.run(path, out=out, replications=1, workers=1, progress=False)
        with closing(sqlite3.connect(out)) as database:
            stored = dict(database.execute("SELECT metric, value FROM metrics"))
            work = database.execute(WORK_SQL, values).fetchall()
            inbound = database.execute(INBOUND_SQL, values).fetchone()

    duty = {name: on_duty(plan, worker) for name, worker in workers_of(plan).items()}
    so_far = {name: np.concatenate([[0], flags.cumsum()]) for name, flags in duty.items()}
    busy_min = within_min = 0
    for name, *ends in work:
        start, end = np.maximum(ends, warmup_min)
        busy_min += end - start
        within_min += np.ptp(np.interp([start, end], np.arange(END + 1), so_far[name]))
    duty_min = sum(flags[warmup_min:].sum() for flags in duty.values())
    names = ["inbound.calls", "inbound.abandoned", "inbound.wait_mean_min", "inbound.service_level"]
    expected = dict(zip(names, inbound, strict=True)) | {
        "staff_hours": duty_min / HOUR,
        "overtime_min": busy_min - within_min,
        "utilization": within_min / duty_min if duty_min else None,
    }
    assert {name: stored.get(f"human.{name}") for name in expected} == approx(expected, abs=1e-6)
