"""The store, fed runs that are made by hand."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from outreach_abm.core.arrays import Categories
from outreach_abm.core.errors import InputError
from outreach_abm.core.records import LOG_COLUMNS, Flag, RunResult
from outreach_abm.core.units import NEVER_MS
from outreach_abm.scenario.load import load_scenario
from outreach_abm.store import reader as reader_module
from outreach_abm.store import writer as writer_module
from outreach_abm.store.bulk import insert_columns
from outreach_abm.store.reader import read_view
from outreach_abm.store.spool import FinishedRun, Spool
from outreach_abm.store.views import VIEWS
from outreach_abm.store.writer import StudyWriter

SCENARIO = load_scenario({"days": 2, "seed": 7, "policies": {"p": {"kind": "none"}}})
LABELS = ("call", "human", "reached", "waiting", "it's me", "abandoned", "lapse")
ROWS = {
    "contacts": [
        (3, 0, 1, 1, -60_000, 90_000, 120_000, 4, 2, 1.5, 4),
        (4, 0, 1, -1, 0, NEVER_MS, NEVER_MS, -1, 3, 0.0, -1),
    ],
    "decisions": [(60_000, 3, 4, -1, 0, 0.5, '{"age": 3}', 0.25, -1)],
    "events": [(0, 3, 6, -1)],
    "inbound": [(30_000, -1, 1, -1, 15_000, 45_000, -1, 5, 0.0)],
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "COMMIT_EVERY_S", 0)
    return tmp_path / "results #1?.sqlite"


def finished(path, replication=0, labels=LABELS, patients=None, policy="p"):
    spool = Spool(path.parent)
    for log, rows in ROWS.items():
        spool(log, dict(zip(LOG_COLUMNS[log], map(np.array, zip(*rows, strict=True)), strict=True)))
    result = RunResult(
        {"cost": 1.5, "wait": None},
        {"cost": np.array([0.25, np.nan])},
        (Flag("expiring", "human", "too many"),),
        labels,
        {"patient": np.array([0.0]), **(patients or {})},
    )
    return FinishedRun("", policy, replication, False, result, spool)


def write(path, *runs, then_raise=None):
    with StudyWriter(path, "run", "test", {"seed": 7}) as writer:
        for run in runs:
            writer.expect("", SCENARIO, run.policy)
        for run in runs:
            writer.add(run)
        if then_raise:
            raise then_raise
        writer.finish({"done": True})


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def everything(path):
    return {view: query(path, f"SELECT * FROM {view}") for view in VIEWS}


def text(value):
    return Categories(np.array([0]), (value,))


def test_views_give_names_minutes_and_nulls(path):
    write(path, finished(path))
    views = everything(path)
    expected = {
        "metrics": [("cost", 1.5), ("wait", None)],
        "daily": [(0, "cost", 0.25), (1, "cost", None)],
        "contacts": [
            (3, "call", "human", 1, -1, 1.5, 2, "it's me", "reached", 1.5, "it's me"),
            (4, "call", "human", None, 0, None, None, None, "waiting", 0, None),
        ],
        "decisions": [(1, 3, "it's me", None, "call", 0.5, '{"age": 3}', 0.25, None)],
        "events": [(0, 3, "lapse", None), (0.5, None, "inbound_call", "abandoned")],
        "inbound_calls": [(0.5, None, "human", None, 0.25, 0.75, None, "abandoned", 0)],
        "flags": [("expiring", "human", "too many")],
        "patients": [(0, None)],
    }
    for view, rows in expected.items():
        assert views[view] == [(1, "", "p", 0, *row) for row in rows]
    assert query(path, "PRAGMA user_version") == [(1,)]
    assert query(path, "PRAGMA journal_mode") == [("delete",)]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("view", "columns"),
    [
        ("metrics", "metric value"),
        ("daily", "day metric value"),
        (
            "contacts",
            "patient action channel attempt ordered_min start_min end_min worker outcome cost "
            "source",
        ),
        (
            "decisions",
            "time_min patient controller stage action probability recorded reward possible",
        ),
        ("events", "time_min patient kind detail"),
        ("patients", "patient id"),
    ],
)
def test_public_columns(path, view, columns):
    write(path, finished(path))
    assert " ".join(read_view(path, view)) == f"study variant policy replication {columns}"


def test_a_study_keeps_what_would_repeat_it(path):
    write(path, finished(path))
    study, variant = read_view(path, "studies").iloc[0], read_view(path, "variants").iloc[0]
    assert json.loads(study["arguments"]) == {"seed": 7}
    assert json.loads(study["versions"])["numpy"] == np.__version__
    assert json.loads(study["summary"]) == {"done": True}
    assert load_scenario(json.loads(variant["scenario"])).seed == variant["seed"] == 7


def test_each_run_has_its_own_label_numbers(path):
    write(path, finished(path), finished(path, 1, labels=LABELS[::-1]))
    assert query(path, "SELECT action FROM decisions") == [("call",), ("lapse",)]
    assert read_view(path, "decisions", replication=1)["action"].tolist() == ["lapse"]


def test_studies_with_different_traits_share_a_file(path):
    odd = 'a "b"; DROP TABLE run --'
    first = {"zip": np.array([7.0]), "Age": np.array([30.0]), odd: text("x")}
    second = {"id": text("007"), "zip": text("007"), "age": np.array([np.nan]), "AGE": text("old")}
    write(path, finished(path, patients=first))
    write(path, finished(path, patients=second | {"policy": text("HMO"), "row_id": text("")}))
    assert query(path, "SELECT policy, id, zip, age, age_, policy_, row_id FROM patients") == [
        ("p", None, 7, 30, None, None, None),
        ("p", "007", "007", None, "old", "HMO", None),
    ]
    assert read_view(path, "patients", study=1)[odd].tolist() == ["x"]


@pytest.mark.parametrize("length", [0, 1, 498, 499, 500, 499 * 64 + 501])
def test_bulk_insert_keeps_every_row_in_order(length):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (a, b)")
        insert_columns(connection, "t", {"a": np.arange(length), "b": np.arange(length) / 2})
        assert connection.execute("SELECT * FROM t").fetchall() == [
            (row, row / 2) for row in range(length)
        ]


def test_filtering_by_run_reads_only_its_rows(path):
    write(path, finished(path))
    for view in ("contacts", "decisions", "events", "patients", "metrics", "daily"):
        where = "study = 1 AND variant = '' AND policy = 'p' AND replication = 0"
        plan = query(path, f"EXPLAIN QUERY PLAN SELECT * FROM {view} WHERE {where}")
        steps = [step[-1] for step in plan if step[-1].startswith("SCAN")]
        assert not [step for step in steps if "days" not in step and view not in step]


def test_late_bad_input_withdraws_the_study(path):
    with pytest.raises(InputError):
        write(path, finished(path), then_raise=InputError("bad"))
    assert not path.exists()
    write(path, finished(path))
    before = everything(path)
    with pytest.raises(InputError):
        write(path, finished(path), finished(path, 1), then_raise=InputError("bad"))
    assert everything(path) == before
    assert query(path, "SELECT count(*) FROM contacts_log") == [(2,)]


def test_nothing_is_written_until_every_policy_has_run(path):
    with StudyWriter(path, "run", "test", {}) as writer:
        writer.expect("", SCENARIO, "p")
        writer.expect("", SCENARIO, "q")
        writer.add(finished(path))
        assert not path.exists()
        writer.add(finished(path, policy="q"))
        assert query(path, "SELECT policy FROM runs") == [("p",), ("q",)]


def test_ctrl_c_keeps_runs_that_awaited_a_commit(path, monkeypatch):
    monkeypatch.setattr(writer_module, "COMMIT_EVERY_S", 1e9)
    with pytest.raises(KeyboardInterrupt):
        write(path, finished(path), finished(path, 1), then_raise=KeyboardInterrupt())
    assert query(path, "SELECT replication FROM runs") == [(0,), (1,)]
    assert query(path, "SELECT summary FROM studies") == [(None,)]


def test_a_run_that_fails_to_write_leaves_no_part(path):
    broken = finished(path, 1)
    broken.log.delete()
    with pytest.raises(OSError):
        write(path, finished(path), broken)
    assert query(path, "SELECT DISTINCT replication FROM metrics") == [(0,)]


def test_writers_take_turns(path):
    def study(name):
        write(path, *(finished(path, each, (name, *LABELS[1:]), policy=name) for each in range(8)))

    with ThreadPoolExecutor() as threads:
        list(threads.map(study, "abc"))
    counts = query(path, "SELECT policy, action, count(*) FROM contacts GROUP BY study, 1, 2")
    assert sorted(counts) == [(name, name, 16) for name in "abc"]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_other_files_are_refused_untouched(path, kind):
    if kind == "text":
        path.write_text("id,name\n")
    elif kind == "foreign":
        query(path, "CREATE TABLE mine (a)")
    else:
        write(path, finished(path))
        query(path, "PRAGMA user_version = 2")
    before = path.read_bytes()
    with pytest.raises(InputError, match="format 2" if kind == "newer" else "not an outreach"):
        write(path, finished(path))
    assert path.read_bytes() == before


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_the_same_in_chunks_of_any_size(path, view, monkeypatch):
    write(path, finished(path), finished(path, 1))
    with closing(sqlite3.connect(path)) as connection:
        expected = pd.read_sql_query(f"SELECT * FROM {view} WHERE study = 1", connection)
    for rows in (1, 3, 1000):
        monkeypatch.setattr(reader_module, "CHUNK_ROWS", rows)
        found = read_view(path, view, study=np.int64(1))
        pd.testing.assert_frame_equal(found, expected, check_index_type=False)


def test_a_damaged_file_is_named(path):
    write(path, finished(path))
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(InputError, match="cannot be read: database disk image is malformed"):
        read_view(path, "contacts")
