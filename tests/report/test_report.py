"""What the report says, for scenarios whose results arithmetic gives."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest
from support import write_scenario
from typer.testing import CliRunner

import outreach_abm
from outreach_abm import InputError
from outreach_abm.cli.main import app


def once(action, who="true"):
    return {"kind": "rules", "rules": [{"when": f"day == 0 and {who}", "action": action}]}


# A text costs 1 and a call 10. Whoever gets either responds.
TEN = {
    "name": "ten",
    "start": "2027-01-06",  # A Wednesday.
    "days": 3,
    "replications": 2,
    "population": {"size": 10},
    "channels": {
        "sms": {"kind": "message"},
        "human": {
            "kind": "call",
            "talk_time": "20 min",
            "shifts": [{"hours": "13:00-17:00", "staff": 1}],
        },
    },
    "actions": {
        "text": {"channel": "sms", "cost": 1, "respond": 1},
        "call": {"channel": "human", "cost": 10, "respond": 1},
    },
    "report": {"by": {"young": "patient < 4"}},
}
HALF = once("text", "patient >= 5")


@pytest.fixture
def report(tmp_path):
    def build(policies, changes=None, **asked):
        scenario = TEN | {"policies": policies} | (changes or {})
        result = outreach_abm.run(scenario, out=tmp_path / "ten.sqlite", workers=1)
        return outreach_abm.report(result.database, out=False, **asked)

    return build


def chart(found, caption):
    [figure] = (each.figure for each in found.charts if each.caption == caption)
    return figure


def test_it_says_which_option_by_how_much_at_what_cost_and_for_whom(report):
    found = report({"half": HALF, "most": once("call", "patient >= 3")})
    assert found.finding.headline == "most does best on response: 20.0 points higher than half."
    text = " ".join(found.finding.paragraphs)
    assert "most costs 70.0 over the run. half costs 5.0, which is 65.0 less." in text
    # One of four against six of six, where half has none of four against five of six.
    assert "Under most, response is 75.0 points lower where young is true" in text
    assert "most narrows that gap" in text
    # Seven calls of 20 minutes from 13:00, and no data for the days that the run lacks.
    week = chart(found, "Calls an hour on human: most").data[0]["z"]
    assert (week[2][12:17], sum(week[3]), set(week[0])) == ([0, 3, 3, 1, 0], 0, {None})
    paths = [each["text"] for each in chart(found, "most").layout["annotations"]]
    assert paths == ["human: 7 (70%)", "No contact: 3 (30%)"]
    assert chart(found, "Response").data[1]["y"] == [50, 50, 50]


def test_a_gap_in_waits_may_come_from_a_rosters_dates(report, tmp_path):
    roster = tmp_path / "p.csv"
    roster.write_text("joined\n" + "2027-01-06\n" * 4 + "2027-01-07\n" * 6)
    policies = {"calls": {"kind": "ladder", "stages": [{"action": "call"}]}}
    found = report(policies, {"population": {"file": str(roster), "joins": "joined"}})
    # Four calls of 20 minutes wait 30 on average once the shift begins, and six wait 50.
    assert "20 minutes lower where young is true" in found.finding.paragraphs[-1]
    assert "the days on which each group happened to join" in found.finding.paragraphs[-1]


def test_a_tie_is_no_clear_difference_and_names_the_cheaper(report):
    found = report({"half": HALF, "calls": once("call"), "texts": once("text")}).finding
    assert found.headline.startswith("There is no clear difference in response between calls and")
    assert found.paragraphs[1].endswith("texts is the cheapest.")


def test_an_oracle_is_flagged_and_never_recommended(report):
    policies = {"none": {"kind": "none"}, "half": HALF, "seer": once("text") | {"oracle": True}}
    found = report(policies).finding
    assert found.headline.startswith("half does best")
    assert found.warnings == ["seer reads hidden state, which no real program could."]


def test_overload_and_one_replication_come_first(report):
    daily = {"kind": "random", "actions": ["call"]}
    human = TEN["channels"]["human"] | {"expires": "5 h"}
    changes = {"replications": 1, "channels": TEN["channels"] | {"human": human}}
    found = report({"half": HALF, "daily": daily}, changes).finding
    assert found.headline.endswith("but that may be luck.")
    assert "on human, over a tenth of orders expire" in found.warnings[0]


def test_an_outcome_has_no_best_until_its_direction_is_given(report, tmp_path):
    found = report({"all": once("text"), "half": HALF}, {"outcomes": {"upset": "responded"}})
    assert found.finding.headline.startswith("upset is highest under all")
    lower = outreach_abm.report(found.database, better="lower", out=tmp_path / "new" / "a.html")
    assert lower.finding.headline == "half does best on upset: 0.50 lower than all."
    assert lower.finding.headline in lower.path.read_text("utf-8")


def test_bad_input_is_refused_and_nothing_is_overwritten(report):
    database = report({"half": HALF}).database
    for asked, words in (
        ({"out": database}, "ends in .html"),
        ({"study": 7}, "the latest is 1"),
        ({"metric": "respnded"}, 'did you mean "responded"'),
    ):
        with pytest.raises(InputError, match=words):
            outreach_abm.report(database, **asked)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE study SET summary = NULL")
    with pytest.raises(InputError, match="--resume"):
        outreach_abm.report(database)


def test_the_command_in_the_report_repeats_the_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_scenario(tmp_path, TEN | {"policies": {"it's": HALF, "other": once("call")}})
    changes = {"actions.text.respond": 0.5, "report.by": ["patient < 2"]}
    vary = {"channels.human.shifts.0.hours": ["09:00-10:00", "10:00-17:00"]}
    first = outreach_abm.sweep(path, vary, set=changes, seed=7, policies=["it's"], workers=1)
    _, *words = shlex.split(outreach_abm.report(first.database, out=False).command)
    again = json.loads(CliRunner().invoke(app, [*words, "--workers", "1", "--json"]).stdout)
    assert again["policies"] == first.means
    assert (tmp_path / again["report"]).name == "ten-2.html"
    assert (tmp_path / again["report"]).stat().st_size < 10**7


def test_the_answer_survives_a_report_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results" / "ten-1.html").mkdir(parents=True)
    path = write_scenario(tmp_path, TEN | {"policies": {"half": HALF}})
    done = CliRunner().invoke(app, ["run", str(path), "--workers", "1", "--json"])
    assert (done.exit_code, json.loads(done.stdout)["report"]) == (0, None)
    assert "the report was not written" in done.stderr


def test_a_later_variant_is_set_against_the_first(report):
    variants = {"cheap": {}, "dear": {"actions.call.cost": 12}}
    found = report({"half": HALF, "all": once("call")}, {"variants": variants}).finding
    assert found.paragraphs[-1].endswith(
        "From cheap/all to dear/all, there is no clear difference in response, "
        "and total cost is 20 higher."
    )
