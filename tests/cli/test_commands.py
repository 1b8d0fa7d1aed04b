"""The command line, in this process where that can show it."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import outreach_abm
from outreach_abm.cli.main import main

SMALL = ("--set", "population.size=50", "--set", "days=10", "--replications", "2")


@pytest.fixture
def outreach(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(arguments))
        return ended.value.code, *capsys.readouterr()

    return call


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "outreach_abm", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "mesa", "sqlalchemy"}


def test_version_and_exports(outreach):
    assert outreach("--version") == (0, f"outreach {version('outreach-abm')}\n", "")
    for name in set(outreach_abm.__all__) - {"__version__"}:
        assert getattr(outreach_abm, name).__name__ == name


def test_run_prints_a_table(outreach):
    status, table, errors = outreach("run", "clinic", *SMALL)
    assert (status, errors) == (0, "")
    assert max(map(len, table.splitlines())) <= 80
    for words in ("Adherence", "Total cost", "human: backlog", "mean wait", "clinic.sqlite"):
        assert words in table


def test_json_is_all_that_is_printed_and_each_command_adds_a_study(outreach):
    for study in (1, 2):
        status, printed, _ = outreach("run", "clinic", *SMALL, "--policy", "texts", "--json")
        document = json.loads(printed)
        assert (status, document["study"], list(document["policies"])) == (0, study, ["texts"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run", "SCENARIO"),
        ("run nowhere.yaml", "nowhere.yaml"),
        ("run clinic --policy text", 'did you mean "texts"?'),
        ("run clinic --workers 0", "--workers"),
        ("run clinic --events some", "--events"),
        ("run clinic --set dayz=3", "days"),
        ("run clinic --out .", "is not a file"),
        ("run clinic --resume", "nothing to resume"),
        ("run clinic --cluster=", "scheduler's address"),
        ("run clinic --plugin mine.py", "mine.py: cannot be read"),
        ("check campaign --set actions.factual.respond=age", "respond"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(outreach, arguments, words):
    status, printed, errors = outreach(*arguments.split())
    assert (status, printed) == (2, "")
    assert words in errors
    assert list(Path().iterdir()) == []


def test_names_cannot_drive_the_terminal(outreach):
    assert r"\x1b[2J[red]" in outreach("run", "clinic", "--policy", "\x1b[2J[red]")[2]


def test_check_restates_the_file(outreach):
    status, printed, _ = outreach("check", "clinic", "--set", "days=2")
    printed = " ".join(printed.split())
    assert status == 0
    for words in ("2 days from Monday", "5,000 patients", "4 staff (Mon-Fri 09:00-17:00)"):
        assert words in printed


def test_init_writes_a_scenario_that_runs_and_never_overwrites(outreach):
    assert outreach("init", "mine")[0] == 0
    status, printed, _ = outreach("run", "mine.yaml", "--replications", "2", "--json")
    assert status == 0
    assert json.loads(printed)["differences"]["text_then_calls"]["responded"]["mean"] > 0
    Path("mine.yaml").write_text("edited")
    status, _, errors = outreach("init", "mine")
    assert (status, Path("mine.yaml").read_text()) == (2, "edited")
    assert "already exists" in errors
