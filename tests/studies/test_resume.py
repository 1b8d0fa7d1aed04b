"""Finishing an interrupted study, and refusing to finish a different one."""

import json
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from pandas.testing import assert_frame_equal

import outreach_abm
from outreach_abm import InputError
from outreach_abm.store.reader import read_view
from outreach_abm.studies.running import runner
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import open_study


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.sqlite"


@pytest.fixture
def run(rostered, path):
    return partial(outreach_abm.run, rostered, out=path, workers=1, events="all")


@pytest.fixture
def simulated(monkeypatch):
    jobs, simulate = [], runner.simulate
    monkeypatch.setattr(runner, "simulate", lambda *given: jobs.append(given) or simulate(*given))
    return jobs


def assert_refused(path, call, message):
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        call(resume=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize("stops", [[1], [3, 2], [8]])
def test_the_result_is_the_uninterrupted_one_and_no_run_is_repeated(
    run, interrupt, simulated, tmp_path, stops
):
    run = partial(run, set={"population.follow_up": "20 days", "outcomes.old": "age > 50"})
    for count, runs in enumerate(stops):
        interrupt(runs, partial(run, resume=count > 0))
    resumed = run(resume=True)
    assert len(simulated) == 8
    whole = run(out=tmp_path / "whole.sqlite")
    assert len(whole.flags)
    resumed.database, database = whole.database, resumed.database
    assert json.dumps(resumed.to_dict()) == json.dumps(whole.to_dict())
    for view in ("metrics", "daily", "contacts", "decisions", "events", "patients", "variants"):
        assert_frame_equal(read_view(database, view), whole.view(view), check_exact=True)


def search(scenario, out, resume=False, start=0.5):
    """Bisect for the chance at which half respond. Each step depends on the last one's runs."""
    options = Options(scenario, out=out, workers=1, resume=resume)
    chance, step, trail = start, 0.25, []
    with open_study("search", "test", options) as study:
        for _ in range(3):
            changes = {"actions.text.respond": chance}
            arm = Arm(str(chance), outreach_abm.load_scenario(scenario, changes=changes), "texts")
            for replications in (2, 3):
                study.simulate([(arm, range(replications))])
            trail.append((chance, float(arm.frame().responded.mean())))
            chance += step if trail[-1][1] < 0.5 else -step
            step /= 2
        study.writer.finish({"trail": trail})
    return trail


@pytest.mark.parametrize("runs", [2, 4, 7])
def test_a_search_replays_from_its_stored_runs(rostered, path, interrupt, simulated, runs):
    interrupt(runs, partial(search, rostered, path))
    trail = search(rostered, path, resume=True)
    assert len(simulated) == 9
    assert trail == search(rostered, path)


def test_a_search_that_takes_another_path_is_refused(rostered, path, interrupt):
    interrupt(4, partial(search, rostered, path))
    assert_refused(path, partial(search, rostered, path, start=0.4), "do not ask for")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("rostered.yaml", "days: 12", "days: 13"), ("roster.csv", "1945", "1946")],
)
def test_a_changed_file_is_refused_until_it_is_put_back(run, path, interrupt, file, old, new):
    interrupt(3, run)
    changed = path.parent / file
    text = changed.read_text()
    changed.write_text(text.replace(old, new))
    assert_refused(path, run, f"{file} has changed")
    changed.write_text(text)
    assert run(resume=True).study == 1


def test_changed_arguments_are_refused(run, path, interrupt):
    interrupt(3, run)
    changes = {"seed": 2, "replications": 5, "events": "none", "policies": ["texts"]}
    for name, value in (changes | {"set": {"days": 3}}).items():
        assert_refused(path, partial(run, **{name: value}), f"{name} was .* and is now")


def test_other_software_is_refused(run, path, interrupt):
    interrupt(3, run)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE study SET versions = json_set(versions, '$.numpy', '1.0')")
    assert_refused(path, run, "began with numpy 1.0")


def test_a_patient_class_that_now_acts_otherwise_is_refused(run, path, interrupt):
    class Mine(outreach_abm.PatientAgent):
        gives_up = False

        def step(self):
            if self.gives_up:
                self.opted_out = True

    run = partial(run, patient_class=Mine)
    interrupt(3, run)
    Mine.gives_up = True
    assert_refused(path, run, "patient_class or a plugin no longer")
    Mine.gives_up = False
    assert len(run(resume=True).metrics) == 8


def test_it_takes_the_latest_interrupted_study_of_its_own_command(run, rostered, path, interrupt):
    interrupt(1, run)
    interrupt(2, run)
    run()
    interrupt(1, partial(search, rostered, path))
    assert [run(resume=True).study for _ in range(2)] == [2, 1]
    assert_refused(path, run, 'nothing to resume: no "run" study here was interrupted')


def test_with_no_file_there_is_nothing_to_resume(run, path):
    with pytest.raises(InputError, match="nothing to resume"):
        run(resume=True)
    assert not path.exists()
    with pytest.raises(InputError, match="out=False"):
        run(resume=True, out=False)


LINE = {
    "days": 1,
    "replications": 4,
    "parameters": {"calls": 10},
    "channels": {
        "human": {
            "kind": "call",
            "staff": 2,
            "talk_time": {"exponential": {"mean": "5 min"}},
            "inbound": {"hours": "09:00-12:00", "per_hour": "calls", "service_target": "30 s"},
        }
    },
    "policies": {"answer": {"kind": "none"}},
}
ANSWERED = "human.inbound.service_level"
GOAL = {"channel": "human", "targets": [f"{ANSWERED} >= 0.8"]}
STUDIES = {
    "sweep": {"vary": ["calls=5,10,20"]},
    "staff": GOAL,
    "sensitivity": {"ranges": ["calls=5..20"], "metric": ANSWERED},
    "calibrate_parameters": {"fit": ["calls=5..40"], "observed": {"human.inbound.calls": 60}},
    "rota": GOAL | {"shifts": "shifts.csv"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_every_kind_of_study_resumes(name, tmp_path, monkeypatch, interrupt, simulated):
    for folder in (tmp_path / "whole", tmp_path / "resumed"):
        folder.mkdir()
        (folder / "shifts.csv").write_text("weekdays,hours\nMon,09:00-12:00\nMon,10:00-12:00\n")
    study = partial(getattr(outreach_abm, name), LINE, workers=1, **STUDIES[name])
    monkeypatch.chdir(tmp_path / "whole")
    whole, runs = study(), len(simulated)
    monkeypatch.chdir(tmp_path / "resumed")
    interrupt(runs // 3, study)
    interrupt(runs // 3, partial(study, resume=True))
    assert json.dumps(study(resume=True).to_dict()) == json.dumps(whole.to_dict())
    assert len(simulated) == 2 * runs
