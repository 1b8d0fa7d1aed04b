"""One finished study, read back from its results file."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from outreach_abm.core.arrays import Floats
from outreach_abm.core.errors import InputError, Place
from outreach_abm.store.database import reading
from outreach_abm.store.logged_run import latest_study
from outreach_abm.store.views import arm_key

_RUNS = (
    "FROM variant CROSS JOIN run ON run.variant_id = variant.id {} "
    "WHERE study_id = ? AND variant.name = ? AND policy = ? AND replication BETWEEN ? AND ?"
)


class Runs(NamedTuple):
    """Some replications of one policy under one variant."""

    variant: str
    policy: str
    replications: range = range(2**62)


class StoredStudy:
    """The study numbered `study`, or else the file's latest."""

    def __init__(self, path: Path, study: int | None = None) -> None:
        self.path, self.number = path, latest_study(path, study)
        columns = "kind, name, started, arguments, versions, summary"
        [row] = self.query(f"SELECT {columns} FROM studies WHERE study = ?", self.number)
        if row[-1] is None:
            raise InputError(
                f"study {self.number} was cut short; finish it by adding --resume to its command, "
                "or name another with --study",
                Place(str(path)),
            )
        self.kind: str = row[0]
        self.name: str = row[1]
        self.started: str = row[2]
        self.arguments: dict[str, Any] = json.loads(row[3])
        self.versions: dict[str, str] = json.loads(row[4])
        self.summary: dict[str, Any] = json.loads(row[5])

    def query(self, sql: str, *values: object) -> list[Any]:
        with reading(self.path) as connection:
            return connection.execute(sql, values).fetchall()

    @cached_property
    def variants(self) -> list[str]:
        rows = self.query("SELECT name FROM variant WHERE study_id = ? ORDER BY id", self.number)
        return [name for (name,) in rows]

    @cached_property
    def arms(self) -> dict[str, Runs]:
        """Each policy under each variant, by the name that results give it."""
        rows = self.query("SELECT DISTINCT variant, policy FROM runs WHERE study = ?", self.number)
        return {arm_key(v, policy): Runs(v, policy) for v, policy in rows}

    def scenario(self, variant: str) -> dict[str, Any]:
        """After every change, as plain data."""
        return self._of_variant("scenario", variant)

    def digests(self, variant: str) -> dict[str, str]:
        return self._of_variant("digests", variant)

    def metrics(self, runs: Runs) -> pd.DataFrame:
        """A row for each replication and a column for each metric."""
        found: dict[int, dict[str, float | None]] = {}
        join = "CROSS JOIN metric_value ON run_id = run.id"
        for replication, metric, value in self.of_runs(runs, "replication, metric, value", join):
            found.setdefault(replication, {})[metric] = value
        return pd.DataFrame(list(found.values()), index=list(found), dtype=float)

    def daily(self, runs: Runs, metric: str) -> Floats:
        """A row for each replication that has the metric, and a column for each day."""
        join = "CROSS JOIN daily_series ON run_id = run.id AND metric = ?"
        rows = self.of_runs(runs, "series", join, [metric])
        return np.array([json.loads(series) for (series,) in rows], np.float64, ndmin=2)

    def of_runs(
        self, runs: Runs, columns: str, join: str, values: Sequence[object] = ()
    ) -> list[Any]:
        """`columns` from the runs and a `join` to them, whose parameters are `values`."""
        ends = runs.replications.start, runs.replications.stop - 1
        sql = f"SELECT {columns} {_RUNS.format(join)} ORDER BY replication"
        return self.query(sql, *values, self.number, runs.variant, runs.policy, *ends)

    def _of_variant(self, column: str, variant: str) -> dict[str, Any]:
        sql = f"SELECT {column} FROM variants WHERE study = ? AND variant = ?"
        found: dict[str, Any] = json.loads(self.query(sql, self.number, variant)[0][0])
        return found
