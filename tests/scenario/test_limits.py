"""Input past a limit is refused at once, in a process with little memory and time to spare."""

import json
import subprocess
import sys

import pytest

from outreach_abm.scenario.load import load_scenario

BASE = """\
days: 3
population: {size: 20}
patients: {lapse: {rate_per_day: 0.1, lasts: 2 days}}
channels:
  sms: {kind: message}
  human: {kind: call, staff: 2, talk_time: 5 min}
actions:
  text: {channel: sms}
  call: {channel: human}
policies:
  p: {kind: random, actions: [text, call]}
"""
LOOP = "takes no time"
CENTURY, EVERYBODY = "days=36525", "population.size=1e7"


def texts_again(after):
    return f"actions.text.then={{upon: reached, action: text, after: {after}}}"


def redials(*chances):
    entries = (f"{{upon: expired, calls_in: call, after: 10 min, chance: {c}}}" for c in chances)
    return f"actions.call.then=[{', '.join(entries)}]"


def doubling(form, times):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {form.replace('*', f'*a{n}')}\n" for n in range(times)
    )


# Words that the refusal must hold, and then a whole file, or changes to BASE.
CASES = {
    "file size": ("over 2 MB", "#" * 2_000_001),
    "aliases": ("100,000 values", doubling("[*, *]", 25)),
    "merges": ("100,000 values", doubling("{<<: * , y: * , z: * }", 25)),
    "nesting": ("over 30 deep", "days: " + "[" * 500_000),
    "patients": ("10,000,000", ["population.size=10000001"]),
    "enrollment": ("10,000,000", ["population={enroll_per_day: 1e300}"]),
    "days": ("36,525", ["days=36526"]),
    "replications": ("1,000,000", ["replications=1000001"]),
    "runs": ("2,000,000 runs", ["replications=1e6", "variants={a: {}, b: {}, c: {}}"]),
    "step of 0": ("1 min or more", ["step=0 min"]),
    "every 0": ("1 min or more", ["policies.p.every=0 min"]),
    "power as a number": ("finite", ["days=9**9**9"]),
    "power as a condition": ("finite", ["policies.p.who=9**9**9"]),
    "power as a duration": ("finite", ["step=9**9**9 min"]),
    "brackets": ("syntax is wrong", [f"policies.p.who={'(' * 5000}1{')' * 5000}"]),
    "depth": ("over 100 deep", ["policies.p.who=day" + "+1" * 101]),
    "far more depth": ("over 100 deep", ["policies.p.who=1+" + "-" * 19_000 + "1"]),
    "chains": ("over 100 deep", [f"policies.p.who={'0 < (' * 40}day{') < 1' * 40}"]),
    "length": ("20,000 characters", ["policies.p.who=day" + " or day" * 3000]),
    "duration": ("1,000 years", ["channels.human.talk_time=1e300 min"]),
    "waited": ("36,525", ["scheduled={action: call, waited: 40000 days}"]),
    "actions": ("1,001 actions", [f"actions.a{n}={{channel: sms}}" for n in range(999)]),
    "patients by actions": (
        "values in memory",
        [EVERYBODY, *(f"actions.a{n}={{channel: sms}}" for n in range(99))],
    ),
    "attempts": ("1 to 1,000", ["limits={attempts: 1001, per: 1 day}"]),
    "patients by attempts": ("values in memory", [EVERYBODY, "limits={attempts: 99, per: 1 day}"]),
    "patients by window": (
        "values in memory",
        [EVERYBODY, "days=365", "policies.p.who=adherence(99) < 1"],
    ),
    "steps": ("events in a run", [EVERYBODY, "days=7", "step=1 min"]),
    "wakes": ("events in a run", [EVERYBODY, "days=7", "policies.p.every=1 min"]),
    "staff": ("100,000", ["channels.human.staff=100001"]),
    "staff in all": (
        "staff in all shifts",
        ["channels.human.staff=null", f"channels.human.shifts=[{'{staff: 1e5}, ' * 11}]"],
    ),
    "staff by days": ("shifts worked", [CENTURY, "channels.human.staff=3000"]),
    "rate": ("callers an hour", ["channels.human.inbound={per_hour: 1000001}"]),
    "rate by days": ("callers in a run", [CENTURY, "channels.human.inbound={per_hour: 115}"]),
    "loop": (LOOP, [texts_again("0 min")]),
    "loop of 1 ms": (LOOP, [texts_again("1 ms")]),
    "loop of skewed draws": (LOOP, [texts_again("{gamma: {mean: 1 min, sd: 600 days}}")]),
    "loop with a rare wait": (LOOP, [texts_again("{choice: {0 min: 1e6, 900 days: 1}}")]),
    "loop of negative draws": (LOOP, [texts_again("{normal: {mean: 0 min, sd: 1 ms}}")]),
    "loop at a vast rate": (LOOP, [texts_again("0 min"), "channels.sms.per_second=1e300"]),
    "loop through retries": (
        LOOP,
        [
            "channels.sms.retry={attempts: 1000, after: 0 min}",
            "actions.text.then={upon: exhausted, action: text}",
        ],
    ),
    "loop through no answer": (LOOP, ["actions.call.then={upon: unanswered, action: call}"]),
    "loop through expiry": (
        LOOP,
        ["channels.human.expires=1 ms", "actions.call.then={upon: expired, action: call}"],
    ),
    "loop through calling in": (
        LOOP,
        ["channels.human.talk_time=0 min", "actions.call.then={upon: reached, calls_in: call}"],
    ),
    "loop through a closed line": (LOOP, ["actions.call.then={upon: expired, calls_in: call}"]),
    "calls that multiply": ("leads to 1.2 more", [redials(0.6, 0.6)]),
}

# Each case may take 500 MB and 20 CPU-seconds beyond what has been used before it.
CAPPED = """
import json, pathlib, resource, sys, time
import psutil
from outreach_abm.core.errors import InputError
from outreach_abm.studies.run import run

for name, (text, changes) in json.load(sys.stdin).items():
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20, -1))
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 500 * 10**6, -1))
    pathlib.Path("s.yaml").write_text(text)
    try:
        run("s.yaml", set=changes, workers=1)
    except InputError as error:
        print(json.dumps([name, error.problem]), flush=True)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as only Linux does")
def test_past_each_limit(tmp_path):
    given = {n: (c, []) if isinstance(c, str) else (BASE, c) for n, (_, c) in CASES.items()}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(given),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-500:]
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]
    refusals = dict(map(json.loads, done.stdout.splitlines()))
    for name, (words, _) in CASES.items():
        assert words in refusals[name] and len(refusals[name]) < 250, name


@pytest.mark.parametrize(
    "changes",
    [
        ["population.size=1e6", "days=730", "step=1 h", "limits={attempts: 30, per: 30 days}"],
        [EVERYBODY, "days=365", "policies.p.who=adherence(90) < adherence(30)"],
        ["days=3650", "channels.human.staff=10000", "channels.human.inbound={per_hour: 1000}"],
        [texts_again("{choice: {0 min: 9, 1 h: 1}}")],
        [texts_again("{exponential: {mean: 2 s}}")],
        [redials(1)],
        [redials(0.5, 0.5)],
    ],
)
def test_large_programs_and_real_loops_are_allowed(tmp_path, changes):
    (path := tmp_path / "s.yaml").write_text(BASE)
    assert load_scenario(path, changes=changes).most_patients >= 20
