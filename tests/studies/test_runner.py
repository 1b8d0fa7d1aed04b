"""What has finished is kept, and the engine is compiled only where it must be."""

import sqlite3
from concurrent.futures import Future
from contextlib import closing

import pytest

import outreach_abm
from outreach_abm.channels.loop import entries
from outreach_abm.store import writer
from outreach_abm.studies.running import compiling, runner
from outreach_abm.studies.running.jobs import simulate_batch

SCENARIO = {"days": 3, "population": {"size": 1}, "policies": {"p": {"kind": "none"}}}


def stored_runs(path):
    if not path.exists():
        return 0
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT count(*) FROM runs").fetchone()[0]


def test_a_finished_run_is_committed_during_the_next(tmp_path, monkeypatch):
    path, seen = tmp_path / "out.sqlite", []
    monkeypatch.setattr(runner, "_GLANCE_S", -1)

    class Watcher(outreach_abm.PatientAgent):
        def step(self):
            seen.append(stored_runs(path))
            # A commit is never due as a run ends, and always due on the days before.
            monkeypatch.setattr(writer, "COMMIT_EVERY_S", 0 if len(seen) % 3 else 1e9)

    outreach_abm.run(SCENARIO, replications=2, workers=1, out=path, patient_class=Watcher)
    assert seen == [0, 0, 0, 0, 1, 1]


def test_ctrl_c_keeps_what_a_pool_had_finished(tmp_path, monkeypatch, interrupt):
    class Instant(runner.Pool):
        def __init__(self, size, folder):
            self.size, self.folder = size, folder

        def submit(self, jobs):
            batch = Future()
            batch.set_result(simulate_batch(jobs, self.folder))
            return batch

        def close(self):
            pass

    monkeypatch.setattr(runner, "Pool", Instant)
    path = tmp_path / "out.sqlite"
    interrupt(1, lambda: outreach_abm.run(SCENARIO, replications=5, workers=2, out=path))
    assert stored_runs(path) == 5


def test_one_small_run_compiles_every_entry_and_is_then_skipped(monkeypatch):
    names = [
        n for n, f in vars(entries).items() if getattr(f, "__module__", "") == entries.__name__
    ]
    called = set()

    def spy(name, function):
        return lambda *arguments: called.add(name) or function(*arguments)

    with monkeypatch.context() as patch:
        for name in names:
            patch.setattr(entries, name, spy(name, getattr(entries, name)))
        outreach_abm.run(compiling._SMALLEST, replications=1, workers=1, out=False)
    assert called == set(names) > {"run"}
    monkeypatch.setattr(compiling, "OutreachModel", pytest.fail)
    compiling.compile_engine()
