"""The command keeps identities out of the results, and bad input away from the database."""

import csv
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from outreach_abm.cli.main import main

REPOSITORY = Path(__file__).parents[2]
SHARED = REPOSITORY.parent / "shared"
SYNTHEA = SHARED / "data/synthea-patients.csv"

ROSTER = """\
Id,FIRST,LAST,SSN,BIRTHDATE,DEATHDATE,CITY
a1,Quillon,Vasterby,999-12-3456,1950-03-14,,Añasco
a2,Ysolde,Marrowick,999-65-4321,1988-11-02,,Besançon
a3,Thaddric,Oxenholt,999-77-1234,1931-07-29,2020-01-05,Añasco
"""
SCENARIO = """\
days: 2
replications: 2
population: {file: roster.csv, traits: {age: years_since(birthdate), city: city}}
patients: {hidden: {frailty: {normal: {mean: 0, sd: 1}}}}
channels:
  human: {kind: call, staff: 1, talk_time: 5 min, answer: 0.5}
actions: {call: {channel: human}}
policies:
  José: {kind: random, actions: [call], who: age > 18}
report: {by: [city]}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("roster.csv").write_text(ROSTER, "utf-8")
    Path("mine.yaml").write_text(SCENARIO, "utf-8")


def status_of_run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["run", *arguments, "--workers", "1", "--out", "out.sqlite"])
    return ended.value.code


@pytest.mark.parametrize(("roster", "living"), [(Path("roster.csv"), 2), (SYNTHEA, 100)])
def test_no_name_ssn_or_birth_date_reaches_the_database(roster, living, capsys):
    if not roster.exists():
        pytest.skip("the Synthea export is not beside the repository")
    population = {
        "file": str(roster.resolve()),
        "where": "missing(deathdate)",
        "id": "id",
        "traits": {"age": "years_since(birthdate)", "language": "'en'", "chronic": "age > 50"},
    }
    changes = "--set", f"population={json.dumps(population)}", "--set", "days=10"
    assert status_of_run("clinic", *changes, "--replications", "1", "--json") == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["policies"]["stepped"]["patients"]["mean"] == living

    kept = Path("out.sqlite").read_bytes() + "".join(printed).encode()
    rows = list(csv.DictReader(roster.read_text("utf-8").splitlines()))
    private = {row[key] for row in rows for key in ("FIRST", "LAST", "SSN", "BIRTHDATE")}
    assert [value for value in private if value.encode() in kept] == []
    # The search does find what was asked for.
    assert [row["Id"].encode() in kept for row in rows if not row["DEATHDATE"]] == [True] * living
    with closing(sqlite3.connect("out.sqlite")) as database:
        ids = {row[0] for row in database.execute("SELECT id FROM patients")}
    assert ids == {row["Id"] for row in rows if not row["DEATHDATE"]}


@pytest.mark.parametrize(
    ("old", "new", "line", "fix"),
    [
        ("talk_time", "talk_tme", 6, 'did you mean "talk_time"'),
        ("5 min", "5", 6, 'try "5 min"'),
        ("0.5", "1.5", 6, "0 to 1"),
        ("[call]", "[cal]", 9, 'did you mean "call"'),
        ("(birthdate)", "(birthdat)", 3, 'did you mean "BIRTHDATE"'),
        ("age > 18", "frailty > 0", 9, "oracle: true"),
        ("age > 18", "__import__('os').mkdir('made')", 9, "runs no code"),
        ("0.5", "0.5 + day", 6, "clip("),
    ],
)
def test_bad_input_leaves_the_database_as_it_was(old, new, line, fix, capsys):
    assert status_of_run("mine.yaml") == 0
    Path("mine.yaml").write_text(SCENARIO.replace(old, new), "utf-8")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    capsys.readouterr()
    assert status_of_run("mine.yaml") == 2
    printed, errors = capsys.readouterr()
    errors = " ".join(errors.split())
    assert printed == ""
    assert f"mine.yaml:{line}" in errors
    assert fix in errors
    assert len(errors) < 300
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "run"])
def test_accents_survive_an_ascii_locale(command):
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(
        [sys.executable, "-m", "outreach_abm", command, "mine.yaml"],
        env=os.environ | ascii_only,
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"Jos" in done.stdout
    if command == "run":
        with closing(sqlite3.connect("results/mine.sqlite")) as database:
            found = set(database.execute("SELECT policy, city FROM patients"))
        assert found == {("José", "Añasco"), ("José", "Besançon")}
