"""Real processes: scripts without a guard, and each way to be interrupted."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

import outreach_abm

pytestmark = pytest.mark.slow

UNGUARDED = """
import os
import pathlib
import outreach_abm

class Mine(outreach_abm.PatientAgent):
    def step(self):
        pathlib.Path(f"stepped-by-{os.getpid()}").touch()

outreach_abm.run("learning", set={"days": 2}, replications=2, workers=2, patient_class=Mine)
print(os.getpid())
"""


def test_a_script_needs_no_guard_and_its_class_reaches_the_workers(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    steppers = {path.name.removeprefix("stepped-by-") for path in tmp_path.glob("stepped-by-*")}
    assert steppers
    assert done.stdout.strip() not in steppers


def query(path, sql):
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        return connection.execute(sql).fetchall()


RUNS = 160
OPTIONS = {"set": ["days=30"], "replications": RUNS // 2, "events": "all"}
COMMAND = [
    *(sys.executable, "-m", "outreach_abm", "run", "learning", "--set", "days=30"),
    *f"--replications {RUNS // 2} --events all --out out.sqlite --json".split(),
]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "out.sqlite"
    return outreach_abm.run("learning", out=path, workers=1, **OPTIONS)


def kill_a_worker(command):
    children = psutil.Process(command.pid).children()
    next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()


FAULTS = {
    "Ctrl-C": (lambda command: os.killpg(command.pid, signal.SIGINT), 130),
    "SIGTERM": (lambda command: command.terminate(), 143),
    "killed parent": (lambda command: command.kill(), -9),
    "killed worker": (kill_a_worker, 1),
}


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("fault", FAULTS)
def test_an_interrupted_study_leaves_only_whole_runs_and_resumes(tmp_path, fault, uninterrupted):
    interrupt, status = FAULTS[fault]
    path, temporary = tmp_path / "out.sqlite", tmp_path / "temporary"
    temporary.mkdir()
    command = subprocess.Popen(
        [*COMMAND, "--workers", "2"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A background job inherits an ignored SIGINT; a command at a terminal does not.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        give_up = time.monotonic() + 120
        while not (
            path.exists()
            and path.stat().st_size
            and query(path, "SELECT count(*) FROM runs")[0][0] > 10
        ):
            assert command.poll() is None and time.monotonic() < give_up
            time.sleep(0.1)
        interrupt(command)
        # Every worker holds this pipe, so it closes only when the last of them has gone.
        _, errors = command.communicate(timeout=60)
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
        raise
    assert command.returncode == status
    if fault != "killed parent":
        assert "--resume" in errors and "Traceback" not in errors
    assert list(temporary.iterdir()) == []
    assert_whole_and_resumes(path, uninterrupted)


def assert_whole_and_resumes(path, uninterrupted):
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    [(runs,)] = query(path, "SELECT count(*) FROM runs")
    assert 0 < runs < RUNS
    assert query(path, "SELECT count(*) FROM patients") == [(60 * runs,)]
    assert query(path, "SELECT count(*) FROM metrics WHERE metric = 'cost'") == [(runs,)]

    resumed = subprocess.run(
        [*COMMAND, "--workers", "1", "--resume"], cwd=path.parent, capture_output=True, timeout=120
    )
    assert (resumed.returncode, resumed.stderr) == (0, b"")
    paths = {"database": "out.sqlite", "report": "out-1.html"}
    assert json.loads(resumed.stdout) == uninterrupted.to_dict() | paths
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    contacts = "SELECT policy, replication, count(*), sum(patient) FROM contacts GROUP BY 1, 2"
    assert query(path, contacts) == query(uninterrupted.database, contacts)


def with_room_for(size):
    """A write past that size fails in any file, as on a full disk."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_keeps_whole_runs_and_resumes(tmp_path, uninterrupted):
    # A commit for each run, so that some fit on a machine of any speed.
    eager = "from outreach_abm.store import writer; writer.COMMIT_EVERY_S = 0"
    script = f"{eager}; from outreach_abm.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *COMMAND[3:], "--workers", "1"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=with_room_for(uninterrupted.database.stat().st_size * 3 // 4),
    )
    assert done.returncode == 1
    assert "error: out.sqlite: could not be written" in done.stderr
    assert "--resume" in done.stderr and "Traceback" not in done.stderr
    assert_whole_and_resumes(tmp_path / "out.sqlite", uninterrupted)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_temporary_folder_is_named(tmp_path, uninterrupted):
    done = subprocess.run(
        [*COMMAND, "--workers", "1"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        preexec_fn=with_room_for(20_000),
    )
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {tmp_path} cannot hold an event log")
    assert list(tmp_path.iterdir()) == []


def test_two_commands_share_a_new_database(tmp_path, uninterrupted):
    commands = [
        subprocess.Popen([*COMMAND, "--workers", "1"], cwd=tmp_path, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    results = [json.loads(command.communicate()[0]) for command in commands]
    assert sorted(result["study"] for result in results) == [1, 2]
    path = tmp_path / "out.sqlite"
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    contacts = (
        "SELECT policy, replication, action, count(*), sum(patient) FROM contacts "
        "WHERE study = {} GROUP BY 1, 2, 3"
    )
    for result in results:
        assert result["policies"] == uninterrupted.to_dict()["policies"]
        found = query(path, contacts.format(result["study"]))
        assert found == query(uninterrupted.database, contacts.format(1))


SPAWNED = """
import json
import multiprocessing

import outreach_abm

def policies(workers):
    result = outreach_abm.run("learning", set={"days": 2}, workers=workers, out=False)
    return result.to_dict()["policies"]

def by_default():
    from outreach_abm.studies.running import runner

    runner.POOL_START_S = runner._GLANCE_S = 0  # Any work is then worth a pool.
    return policies(None)

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    with multiprocessing.Pool(1) as own:
        print(json.dumps([policies(2), own.apply(by_default)]))
"""


def test_spawn_and_a_callers_own_pool_change_nothing(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNED)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    alone = outreach_abm.run("learning", set={"days": 2}, workers=1, out=False)
    assert json.loads(done.stdout) == [alone.to_dict()["policies"]] * 2


@pytest.mark.skipif(os.name != "posix", reason="workers may not share standard error")
def test_with_a_cold_cache_only_the_parent_compiles(tmp_path):
    def errors_of_a_run():
        return subprocess.run(
            [*COMMAND, "--replications", "2", "--workers", "2"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
            check=True,
        ).stderr

    assert errors_of_a_run().count("Compiling the engine") == 1
    assert errors_of_a_run() == ""
