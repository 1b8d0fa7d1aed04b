"""What keeping the event log adds to a run, against a bare `executemany` of the same rows."""

import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import outreach_abm
from benchmarks.timing import Ratio, interleave


def run_clinic(out, events):
    outreach_abm.run(
        "clinic", policies=["stepped"], replications=1, workers=1, events=events, out=out
    )


def read_tables(path):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: database.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in names}


def insert_bare(path, tables):
    """Write ready-made rows in one transaction, to tables with no types, keys or indexes."""
    with closing(sqlite3.connect(path)) as database, database:
        for name, rows in tables.items():
            columns = [f"c{index}" for index in range(len(rows[0]))]
            database.execute(f'CREATE TABLE "{name}" ({", ".join(columns)})')
            marks = ", ".join("?" * len(columns))
            database.executemany(f'INSERT INTO "{name}" VALUES ({marks})', rows)


def measure(repeats):
    with TemporaryDirectory() as directory:
        folder = Path(directory)
        for events in ("all", "none"):
            run_clinic(folder / f"{events}.sqlite", events)
        without = read_tables(folder / "none.sqlite")
        log = {
            name: rows
            for name, rows in read_tables(folder / "all.sqlite").items()
            if len(rows) > len(without.get(name, ()))
        }
        kept, dropped, bare = interleave(
            repeats,
            lambda repeat: run_clinic(folder / f"kept{repeat}.sqlite", "all"),
            lambda repeat: run_clinic(folder / f"dropped{repeat}.sqlite", "none"),
            lambda repeat: insert_bare(folder / f"bare{repeat}.sqlite", log),
        )
    added_s = median(a - b for a, b in zip(kept.times_s, dropped.times_s, strict=True))
    name = f"log of {sum(map(len, log.values())):,} rows v. executemany"
    yield Ratio(name, added_s, bare.median_s, target=2, is_cost=True)
