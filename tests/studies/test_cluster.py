"""Studies on a Dask scheduler. Everything here listens on loopback only, on free ports."""

import json
import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest
from pandas.testing import assert_frame_equal

import outreach_abm
from outreach_abm import InputError
from outreach_abm.store.versions import versions
from outreach_abm.store.writer import StudyWriter
from outreach_abm.studies.running import cluster
from outreach_abm.studies.running.jobs import Job, simulate, simulate_remotely

# Dask serves a status page even without a dashboard, by default on every interface.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
PRIVATE = (b"MRN-", b"Surname", b"-03-17", b"roster.csv", b"Roster")


class Dask:
    """A scheduler and its workers, started as users start them, each in a folder of its own."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self.processes = folder, stack, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
        self._wait(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, **environment):
        arguments = ("worker", self.address, "--nthreads", "1", "--no-nanny")
        workers = [self._start(*arguments, **environment) for _ in range(count)]
        with cluster.Client(self.address, set_as_default=False) as client:
            self._wait(lambda: len(client.nthreads()) == len(self.processes) - 1)
        for process in self.processes:
            sockets = psutil.Process(process.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        return workers

    def _start(self, *arguments, **environment):
        home = self._folder / f"process{len(self.processes)}"
        home.mkdir()
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
            cwd=home,
            env=os.environ | {"TMPDIR": str(home)} | environment,
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self.processes.append(process)
        return process

    def _wait(self, is_ready):
        give_up = time.monotonic() + 90
        while not is_ready():
            assert time.monotonic() < give_up and all(p.poll() is None for p in self.processes)
            time.sleep(0.1)


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Dask(tmp_path, stack)


def after_runs(monkeypatch, runs, act):
    add, added = StudyWriter.add, []

    def add_and_act(writer, run):
        add(writer, run)
        added.append(run)
        if len(added) == runs:
            act()

    monkeypatch.setattr(StudyWriter, "add", add_and_act)


def assert_same(study, other):
    assert json.dumps(study.to_dict() | {"database": 0}) == json.dumps(
        other.to_dict() | {"database": 0}
    )
    for view in ("metrics", "daily", "contacts", "decisions", "events", "patients"):
        frames = [each.view(view) for each in (study, other)]
        assert len(frames[0])
        ordered = [f.sort_values(["policy", "replication"], ignore_index=True) for f in frames]
        assert_frame_equal(*ordered, check_exact=True)


@pytest.mark.slow
def test_a_workers_address_or_a_status_page_is_not_taken_for_a_scheduler(dask, rostered):
    [worker] = dask.add_workers(1)
    for process in (dask.scheduler, worker):
        for each in psutil.Process(process.pid).net_connections():
            address = f"tcp://127.0.0.1:{each.laddr.port}"
            if each.status == "LISTEN" and address != dask.address:
                with pytest.raises(InputError, match="no Dask scheduler answers"):
                    outreach_abm.run(rostered, cluster=address, out=False)


def test_a_job_without_its_roster_holds_only_traits_and_gives_the_same_run(rostered):
    job = Job("", outreach_abm.load_scenario(rostered), "texts", 2, keep_log=True)
    assert all(text in pickle.dumps(job) for text in (b"MRN-", b"roster.csv", b"Roster"))
    [sent], [ids] = cluster.without_rosters([job])
    assert [text for text in PRIVATE if text in pickle.dumps(sent)] == []
    assert list(sent.population.traits) == ["age", "language", "keen"]
    here, there = (simulate(each, None).result for each in (job, sent))
    assert there.metrics == here.metrics
    assert ids.texts().tolist() == here.patients["id"].texts().tolist()
    assert cluster.without_rosters([replace(job, keep_log=False)])[1] == [None]


def test_a_worker_that_joins_late_with_other_versions_does_no_run():
    with pytest.raises(OSError, match="other package versions"):
        simulate_remotely([], versions() | {"outreach-abm": "0.0.1"})


def test_a_scheduler_that_does_not_answer_is_bad_input(rostered, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "ANSWER_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for step in (lambda: None, silent.listen):
            step()
            with pytest.raises(InputError, match=f'no Dask scheduler answers at "{address}"'):
                outreach_abm.run(rostered, cluster=address, out=tmp_path / "out.sqlite")
    assert not (tmp_path / "out.sqlite").exists()


@pytest.mark.slow
def test_a_cluster_gives_the_local_result_though_a_worker_is_ended_midway(
    dask, rostered, tmp_path, monkeypatch
):
    workers = dask.add_workers(2)
    options = {"replications": 60, "events": "all"}
    local = outreach_abm.run(rostered, out=tmp_path / "local.sqlite", workers=1, **options)

    payloads, dumps = [], cluster.cloudpickle.dumps

    def record(*given, **named):
        payloads.append(dumps(*given, **named))
        return payloads[-1]

    monkeypatch.setattr(cluster.cloudpickle, "dumps", record)
    options["cluster"] = dask.address
    assert_same(outreach_abm.run(rostered, out=tmp_path / "both.sqlite", **options), local)
    after_runs(monkeypatch, 30, workers[0].kill)
    assert_same(outreach_abm.run(rostered, out=tmp_path / "one.sqlite", **options), local)
    assert workers[0].wait(10) == -9
    assert any(b"Population" in payload for payload in payloads)
    assert [text for text in PRIVATE if text in b"".join(payloads)] == []


@pytest.mark.slow
def test_a_lost_scheduler_leaves_a_study_that_resumes_here(dask, rostered, tmp_path, monkeypatch):
    dask.add_workers(1)
    options = {"replications": 30, "out": tmp_path / "out.sqlite"}
    with pytest.raises(InputError, match="respond"):
        changes = {"actions.text.respond": "age"}
        outreach_abm.run(rostered, cluster=dask.address, set=changes, **options)
    after_runs(monkeypatch, 5, dask.scheduler.kill)
    with pytest.raises(ConnectionError, match="lost the Dask scheduler"):
        outreach_abm.run(rostered, cluster=dask.address, **options)
    resumed = outreach_abm.run(rostered, resume=True, workers=1, **options)
    options["out"] = tmp_path / "local.sqlite"
    assert_same(resumed, outreach_abm.run(rostered, workers=1, **options))


@pytest.mark.slow
def test_no_workers_and_a_worker_of_another_version_are_refused(dask, rostered, tmp_path):
    with pytest.raises(InputError, match="has no workers"):
        outreach_abm.run(rostered, cluster=dask.address, out=False)
    older = tmp_path / "older" / "outreach_abm-0.0.1.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Name: outreach-abm\nVersion: 0.0.1\n")
    dask.add_workers(1, PYTHONPATH=str(older.parent))
    with pytest.raises(InputError, match=r"worker tcp://.* has outreach-abm 0\.0\.1"):
        outreach_abm.run(rostered, cluster=dask.address, out=False)
