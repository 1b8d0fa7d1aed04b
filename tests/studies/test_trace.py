"""A patient's story, against timelines worked by hand."""

import json

import pandas as pd
import pytest

import outreach_abm
from outreach_abm import InputError
from outreach_abm.cli.main import main

NAMES = ["<script>", "=1+1", "[bold]", "'; --", "007"]
# One worker has time for two calls, at 10:00 and 10:30 on Monday. Texts go at 09:00.
SCENARIO = {
    "start": "2027-3-1",
    "days": 3,
    "replications": 2,
    "population": {"id": "mrn", "traits": {"age": "60 + patient"}},
    "channels": {
        "sms": {"kind": "message", "eligible": "patient < 4"},
        "human": {
            "kind": "call",
            "shifts": [{"weekdays": "Mon", "hours": "10:00-11:00", "name": "[red]"}],
            "talk_time": "30 min",
            "expires": "1 day",
        },
    },
    "actions": {
        "text": {"channel": "sms", "then": [{"upon": "reached", "action": "call"}]},
        "call": {"channel": "human", "respond": 1},
        "thanks": {"channel": "sms", "respond": 1},
    },
    "policies": {
        "usual": {"kind": "none"},
        "<b>'; --": {
            "kind": "rules",
            "name": "=1+1",
            "once": True,
            "record": ["age"],
            "rules": [
                {"when": "age > 99", "action": "call"},
                {"when": "age > 9", "action": "text"},
            ],
        },
        "staged": [
            {"kind": "ladder", "who": "patient in (0, 4)", "stages": [{"action": "thanks"}]},
            {
                "kind": "smart",
                "who": "patient == 1",
                "stages": [{"action": "none", "wait": "1 day"}, {"options": ["thanks"]}],
            },
        ],
    },
}
RULES = "<b>'; --"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    pd.DataFrame({"mrn": NAMES}).to_csv(folder / "roster.csv", index=False)

    def database(name, changes=(), **options):
        changes = {"population.file": f"{folder}/roster.csv", **dict(changes)}
        return outreach_abm.run(
            SCENARIO, set=changes, workers=1, out=folder / name, **options
        ).database

    return database


@pytest.fixture(scope="module")
def database(run):
    return run("t.sqlite")


def printed(capsys, database, *more):
    with pytest.raises(SystemExit, match="0"):
        main(["trace", str(database), *more])
    return capsys.readouterr().out


def test_a_story_in_words(database, capsys):
    assert printed(capsys, database, "--id", "=1+1", "--policy", RULES).splitlines() == [
        "Patient 1 (id =1+1) under <b>'; -- (study 1, replication 0)",
        "  age: 61",
        "Day 0, Mon 2027-03-01",
        '  09:00  "=1+1" chose text (age: 61)',
        "  09:00  text by sms: reached",
        '         Why: rule 2 of "=1+1", since age > 9',
        "  09:00  Ordered call by human",
        "         Why: a follow-up, after text reached the patient",
        "  10:30  call by human: reached (waited 90 min; took 30 min; worker [red])",
        "  11:00  Responded, after call",
    ]


def test_orders_that_came_to_nothing(run, database, capsys):
    expired = printed(capsys, database, "--patient", "2")
    assert "Day 1, Tue 2027-03-02\n  09:00  The order for call expired after 24.0 h" in expired
    assert "No order was placed" in printed(capsys, database, "--id", "007")
    waits = run("w.sqlite", {"channels.human.expires": None}, policies=[RULES], replications=1)
    assert "call still waiting, after 2.6 days" in printed(capsys, waits, "--patient", "2")


def test_each_policy_has_its_story_and_a_response_follows_its_contact(database):
    found = outreach_abm.trace(database, patient=1)
    assert [story["policy"] for story in found.stories] == list(SCENARIO["policies"])
    staged = found.timeline.query("policy == 'staged'")
    assert staged["kind"].tolist() == ["decision", "decision", "contact", "event"]
    assert staged["time"].tolist()[1:] == ["2027-03-02T09:00:00"] * 3
    assert staged["why"].iloc[2].startswith('stage 2 of "smart')
    assert staged["why"].iloc[2].endswith("not responded, among patients with: patient == 1")
    assert outreach_abm.trace(database, patient=1, policy="usual").timeline.empty


@pytest.mark.parametrize("number", range(len(NAMES)))
def test_any_id_is_found_and_stays_text(database, capsys, number):
    [story] = json.loads(
        printed(capsys, database, f"--id={NAMES[number]}", "--policy", RULES, "--json")
    )["stories"]
    assert (story["patient"], story["id"], story["policy"]) == (number, NAMES[number], RULES)


def test_a_busy_program_loses_no_row_and_explains_every_order(tmp_path, capsys):
    changes = {"population.size": 30, "variants": None, "parameters.callback": 1, "days": 30}
    changes["scheduled.0.who"] = "patient < 3"
    out = tmp_path / "p.sqlite"
    result = outreach_abm.run("program", set=changes, replications=1, workers=1, out=out)
    caller = int(result.view("inbound_calls")["patient"].max())
    for patient in (0, caller):
        timeline = outreach_abm.trace(out, patient=patient).timeline
        kinds = timeline["kind"].replace({"closed": "contact", "waiting": "contact"}).tolist()
        assert timeline["time_min"].is_monotonic_increasing
        assert kinds.count("contact") == len(result.view("contacts", patient=patient))
        events = kinds.count("event") + kinds.count("inbound_call")
        assert events == len(result.view("events", patient=patient))
        assert (timeline["why"].dropna() != timeline["source"].dropna()).all()
    assert "Called human: " in printed(capsys, out, "--patient", str(caller))
    assert "Day -3, Fri 2027-01-01" in printed(capsys, out, "--patient", "0")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either --patient"),
        ({"patient": 1, "id": "007"}, "either --patient"),
        ({"patient": -1}, "from 0"),
        ({"patient": 7}, "a roster's id goes in --id"),
        ({"id": "7"}, 'has no id "7"'),
        ({"patient": 0, "replication": 1}, "--replication 1; choose from 0"),
        ({"patient": 0, "study": 2}, "no study 2"),
    ],
)
def test_refusals(database, given, message):
    with pytest.raises(InputError, match=message):
        outreach_abm.trace(database, **given)


def test_a_resampled_id_and_a_missing_log_are_explained(run):
    few = {"policies": ["usual"], "replications": 1}
    with pytest.raises(InputError, match="choose with --patient"):
        outreach_abm.trace(run("more.sqlite", {"population.size": 200}, **few), id="007")
    with pytest.raises(InputError, match="--events first"):
        outreach_abm.trace(run("more.sqlite", events="none", **few), patient=0)
