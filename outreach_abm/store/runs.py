"""Writing one run's rows, and deleting a study's, inside the caller's transaction."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from outreach_abm.core.arrays import Categories, Column, Ints
from outreach_abm.core.records import LOG_COLUMNS
from outreach_abm.store.bulk import insert_columns
from outreach_abm.store.spool import FinishedRun, Spool
from outreach_abm.store.tables import log_table
from outreach_abm.store.views import RUN_COLUMNS, TRAIT_PREFIX, patients_view, quote

_LOG_TABLES = tuple(log_table(log) for log in (*LOG_COLUMNS, "patients"))
_PATIENT_KEYS = ("patient", "id")


class RunInserter:
    """Adds runs to one study, for the length of one transaction."""

    def __init__(self, connection: sqlite3.Connection, study: int) -> None:
        self._connection = connection
        self._study = study
        self._variants = self._ids("SELECT name, id FROM variant WHERE study_id = ?")
        self._labels = self._ids("SELECT text, id FROM label WHERE study_id = ?")

    def insert(self, run: FinishedRun) -> None:
        """Add a run, unless the study has it already."""
        flags = json.dumps([asdict(flag) for flag in run.result.flags])
        added = self._connection.execute(
            "INSERT OR IGNORE INTO run (variant_id, policy, replication, oracle, flags) "
            "VALUES (?, ?, ?, ?, ?)",
            (self._variants[run.variant], run.policy, run.replication, run.oracle, flags),
        )
        if not added.rowcount:
            return
        run_id = added.lastrowid
        self._connection.executemany(
            "INSERT INTO metric_value (run_id, metric, value, position) VALUES (?, ?, ?, ?)",
            [
                (run_id, name, None if value is None else float(value), position)
                for position, (name, value) in enumerate(run.result.metrics.items())
            ],
        )
        self._connection.executemany(
            "INSERT INTO daily_series (run_id, metric, series) VALUES (?, ?, ?)",
            [
                (run_id, name, to_json(days.tolist(), inf_nan_mode="null").decode())
                for name, days in run.result.daily.items()
            ],
        )
        if run.log is not None:
            first_rows = {table: self._last_row(table) + 1 for table in _LOG_TABLES}
            self._insert_log(run.log, self._label_ids(run.result.labels))
            self._insert_patients(run.result.patients)
            self._connection.executemany(
                "INSERT INTO span (run_id, log_table, first_row, last_row) VALUES (?, ?, ?, ?)",
                [(run_id, table, row, self._last_row(table)) for table, row in first_rows.items()],
            )

    def _ids(self, query: str) -> dict[str, int]:
        return dict(self._connection.execute(query, (self._study,)))

    def _last_row(self, table: str) -> int:
        return self._connection.execute(f"SELECT max(row_id) FROM {table}").fetchone()[0] or 0

    def _label_ids(self, labels: Sequence[str]) -> Ints:
        """The id of each label, then -1, so that the code -1 stays -1."""
        for text in labels:
            if text not in self._labels:
                added = self._connection.execute(
                    "INSERT INTO label (study_id, text) VALUES (?, ?)", (self._study, text)
                )
                self._labels[text] = added.lastrowid or 0
        return np.array([*(self._labels[text] for text in labels), -1])

    def _insert_log(self, spool: Spool, label_ids: Ints) -> None:
        for log, chunk in spool:
            columns = {
                name: label_ids[chunk[name]] if coding == "label" else chunk[name]
                for name, coding in LOG_COLUMNS[log].items()
            }
            insert_columns(self._connection, log_table(log), columns)

    def _insert_patients(self, patients: Mapping[str, Column]) -> None:
        if not patients:
            return
        traits = _column_names([name for name in patients if name not in _PATIENT_KEYS])
        known = {name.lower(): name for name in _stored_traits(self._connection)}
        if new := [name for name in traits.values() if name.lower() not in known]:
            for name in new:
                # With no declared type, "007" stays text even where another study has numbers.
                self._connection.execute(
                    f"ALTER TABLE patients_log ADD COLUMN {quote(TRAIT_PREFIX + name)}"
                )
            _rebuild_patients_view(self._connection)
        stored = {
            trait: TRAIT_PREFIX + known.get(name.lower(), name) for trait, name in traits.items()
        }
        columns = {stored.get(name, name): _values(column) for name, column in patients.items()}
        insert_columns(self._connection, "patients_log", columns)


def delete_study(connection: sqlite3.Connection, study: int) -> None:
    """Remove every row of a study."""
    variants = "SELECT id FROM variant WHERE study_id = :study"
    runs = f"SELECT id FROM run WHERE variant_id IN ({variants})"
    spans = f"SELECT log_table, first_row, last_row FROM span WHERE run_id IN ({runs})"
    for table, *rows in connection.execute(spans, {"study": study}).fetchall():
        connection.execute(f"DELETE FROM {quote(table)} WHERE row_id BETWEEN ? AND ?", rows)
    for rows_of_study in (
        *(
            f"{table} WHERE run_id IN ({runs})"
            for table in ("span", "metric_value", "daily_series")
        ),
        f"run WHERE variant_id IN ({variants})",
        "variant WHERE study_id = :study",
        "label WHERE study_id = :study",
        "study WHERE id = :study",
    ):
        connection.execute(f"DELETE FROM {rows_of_study}", {"study": study})


def _column_names(traits: Sequence[str]) -> dict[str, str]:
    """Each trait's name in the view. SQL ignores letter case, and a taken name gains a "_"."""
    taken = {*RUN_COLUMNS, *_PATIENT_KEYS}
    own = {trait.lower() for trait in traits}
    names = {}
    for trait in traits:
        name = trait
        while name.lower() in taken or (name != trait and name.lower() in own):
            name += "_"
        taken.add(name.lower())
        names[trait] = name
    return names


def _stored_traits(connection: sqlite3.Connection) -> list[str]:
    columns = [row[1] for row in connection.execute("PRAGMA table_info(patients_log)")]
    return [name.removeprefix(TRAIT_PREFIX) for name in columns if name.startswith(TRAIT_PREFIX)]


def _rebuild_patients_view(connection: sqlite3.Connection) -> None:
    connection.execute("DROP VIEW patients")
    connection.execute(f"CREATE VIEW patients AS {patients_view(_stored_traits(connection))}")


def _values(column: Column) -> NDArray[Any]:
    if isinstance(column, Categories):
        return np.array([label or None for label in column.labels], dtype=object)[column.codes]
    return column
