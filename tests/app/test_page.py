"""The app's page, without a browser."""

import html
import io
import re
import sqlite3
import stat
import sys
import tempfile
from contextlib import closing
from zipfile import ZipFile

import pytest
from streamlit.testing.v1 import AppTest

import outreach_abm
from outreach_abm.app.folder import private_folder
from outreach_abm.app.plan import Edits, Plan
from outreach_abm.app.server import SCRIPT
from outreach_abm.app.sources import staffed_channels
from outreach_abm.scenario.load import bundled_names, load_variants, open_draft

# Everybody is called on Monday at 09:00, for exactly an hour.
SCENARIO = """\
days: 1
replications: 2
population:
  size: 12
  traits:
    language: {choice: {en: 1}}
channels:
  human:
    kind: call
    shifts:
      - {weekdays: Mon-Fri, hours: 09:00-13:00, staff: 1}
    talk_time: 1 h
    service_target: 230 min
    cost: {per_staff_hour: 10}
actions:
  call: {channel: human, respond: 1}
policies:
  everybody: {kind: rules, once: true, rules: [{action: call}]}
report:
  by: [language]
"""
ROSTER = "name,Language\nAda Secret,en\nBo Secret,es\nCy Secret,es\n"


@pytest.fixture
def app(tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(sys, "argv", ["script.py", "--workers=1"])
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit replaces it.
    monkeypatch.chdir(tmp_path)
    page = AppTest.from_file(str(SCRIPT), default_timeout=300).run()
    upload(page, "scenario_file", "mine.yaml", SCENARIO)
    yield page
    assert not page.exception
    assert not list(temporary.glob("outreach-*"))


def upload(app, key, name, text):
    app.file_uploader(key=key).set_value((name, text.encode(), "text/plain")).run()


def field(fields, label):
    [found] = [each for each in fields if each.label == label]
    return found


def said(app, tone):
    bodies = " ".join(each.proto.body for each in app.get("html"))
    return [html.unescape(text) for text in re.findall(f'said {tone}"[^>]*>([^<]*)</p>', bodies)]


def press_run(app):
    app.button(key="run").click().run()
    assert said(app, "error") == []
    return app.session_state["answer"]


def means(answer, metric):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(answer.database.content)
        sql = "SELECT variant, avg(value) FROM metrics WHERE metric = ? GROUP BY variant"
        return dict(database.execute(sql, [metric]))


def test_a_change_runs_beside_the_scenario_and_its_download_repeats_it(app, tmp_path):
    field(app.number_input, "Staff").set_value(2)
    field(app.text_input, "Hours").set_value("09:00-14:00")
    answer = press_run(app)
    assert means(answer, "human.attempts") == {"current": 4, "changed": 10}
    assert means(answer, "cost") == {"current": 40, "changed": 100}
    assert "total cost is 60" in said(app, "plain")[0]
    assert str(tmp_path) not in answer.report.content.decode()

    (tmp_path / "again.yaml").write_bytes(answer.scenario.content)
    again = outreach_abm.run("again.yaml", out=False, workers=1)
    assert [each["cost"]["mean"] for each in again.means.values()] == [40, 100]

    assert said(app, "note") == []
    field(app.number_input, "Staff").set_value(3).run()
    assert "earlier settings" in said(app, "note")[0]


@pytest.mark.slow
def test_the_fewest_staff_follow_the_edited_hours_and_rules(app):
    app.radio(key="kind").set_value("Find the fewest staff").run()
    field(app.number_input, "Limit").set_value(100)
    field(app.text_input, "Hours").set_value("09:00-11:00")
    rules = "{kind: rules, once: true, who: patient < 10, rules: [{action: call}]}"
    field(app.text_area, "` everybody `").set_value(rules)
    assert "It takes 5 staff on human" in press_run(app).report.content.decode()


def test_a_roster_and_rota_are_used_and_no_name_is_kept(app):
    upload(app, "roster", "patients.csv", ROSTER)
    upload(app, "rota", "rota.csv", "name,weekdays,hours\nSeat 1,Mon-Fri,09:00-11:00\n")
    answer = press_run(app)
    assert means(answer, "patients[language=es]") == {"": 2}
    assert means(answer, "cost") == {"": 20}
    for download in (answer.scenario, answer.report, answer.database):
        assert b"Ada Secret" not in download.content

    app.radio(key="kind").set_value("Find the fewest staff").run()
    press_run(app)  # Two of the three calls fit the rota, so it takes one person more.
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(app.session_state["answer"].database.content)
        [(summary,)] = database.execute("SELECT summary FROM studies")
    assert re.search(r'"staff": ?(\d+)', summary)[1] == "1"


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("talk_time: 1 h", "talk_time: 60", "mine.yaml:12: channels.human.talk_time: "),
        ("days: 1", "days: !!python/object/apply:os.mkdir [made]", "mine.yaml:1: days: a tag"),
        ("respond: 1", "respond: \"__import__('os').mkdir('made')\"", "mine.yaml:16: "),
        ("size: 12", "file: FOLDER/private.csv", "mine.yaml:4: population.file: there is no file"),
        ("{kind: rules, once: true, rules: [{action: call}]}", "{file: FOLDER/private.csv}", "up"),
    ],
)
def test_a_bad_scenario_gets_a_short_error_and_reaches_nothing(app, tmp_path, old, new, error):
    (tmp_path / "private.csv").write_text(ROSTER)
    text = SCENARIO.replace(old, new.replace("FOLDER", str(tmp_path)))
    upload(app, "scenario_file", "mine.yaml", text)
    [shown] = said(app, "error")
    assert shown.endswith("upload it") if error == "up" else shown.startswith(error)
    assert not (tmp_path / "made").exists()


def test_a_bad_field_stays_on_the_page_to_be_put_right(app):
    field(app.text_input, "Hours").set_value("<b>late</b>").run()
    [shown] = said(app, "error")
    assert shown.startswith("Staff: channels.human.shifts.0.hours: expected hours such as")
    assert '"<b>late</b>"' in shown
    field(app.text_input, "Hours").set_value("09:00-17:00").run()
    assert said(app, "error") == []


@pytest.mark.slow
def test_an_examples_tables_are_in_its_download(app):
    app.file_uploader(key="scenario_file").set_value(None).run()
    app.selectbox(key="example").set_value("program").run()
    field(app.multiselect, "Variants to run (your changes start from the first)").set_value(
        ["second_speaker"]
    )
    for label in ("Patients", "Days", "Replications"):
        field(app.number_input, label).set_value(2)
    names = ZipFile(io.BytesIO(press_run(app).scenario.content)).namelist()
    assert sorted(names) == ["program-roster.csv", "program-rota-plus.csv", "program.yaml"]


def test_uploads_lie_where_only_the_user_can_read_and_go_even_after_an_error():
    with pytest.raises(KeyboardInterrupt), private_folder() as folder:
        path = folder.add("../roster.csv", b"id\n1\n")
        assert path.parent == folder.uploads
        assert stat.S_IMODE(path.parent.parent.stat().st_mode) == 0o700
        raise KeyboardInterrupt
    assert not path.parent.parent.exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled_names())
def test_shifts_and_files_mean_the_same_after_the_page_has_held_them(name, tmp_path):
    def meaning(scenario):
        shifts = (getattr(channel, "shifts", ()) for channel in scenario.channels.values())
        return [[each.model_dump(exclude={"place"}) for each in some] for some in shifts]

    plan = Plan(open_draft(name, ()))
    edited = plan.edited(Edits({each: plan.shifts(each) for each in staffed_channels(plan)}))
    with private_folder() as folder:
        tables = outreach_abm.scenario.load.bundled_path(name).parent.glob("*.csv")
        folder.files.update({table.name: table for table in tables})
        saved = list(load_variants(folder.add("saved.yaml", edited.yaml().encode())).values())
    assert [each.resolved for each in saved] == [each.resolved for each in edited.scenarios]
    if edited.is_edited:
        assert meaning(saved[-1]) == meaning(plan.scenarios[0])
