"""Real processes: scripts without a guard, Ctrl-C, and a killed parent."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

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


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("killed", [False, True])
def test_interruption_keeps_whole_runs_and_leaves_no_process(tmp_path, killed):
    path = tmp_path / "out.sqlite"
    arguments = "run learning --replications 2000 --workers 2 --events all --out out.sqlite"
    command = subprocess.Popen(
        [sys.executable, "-m", "outreach_abm", *arguments.split()],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A background job inherits an ignored SIGINT; a command at a terminal does not.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        give_up = time.monotonic() + 120
        while not (path.exists() and path.stat().st_size and query(path, "SELECT 1 FROM runs")):
            assert command.poll() is None and time.monotonic() < give_up
            time.sleep(0.1)
        if killed:
            command.kill()
        else:
            os.killpg(command.pid, signal.SIGINT)
        # Every worker holds this pipe, so it closes only when the last of them has gone.
        _, errors = command.communicate(timeout=60)
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
        raise
    if not killed:
        assert (command.returncode, errors.strip()) == (130, "")
        assert list(tmp_path.iterdir()) == [path]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    [(runs,)] = query(path, "SELECT count(*) FROM runs")
    assert query(path, "SELECT count(*) FROM patients") == [(60 * runs,)]
    assert query(path, "SELECT count(*) FROM metrics WHERE metric = 'cost'") == [(runs,)]
