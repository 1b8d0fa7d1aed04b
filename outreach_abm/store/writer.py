"""Adding one study to a results file."""

import json
import sqlite3
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Self
from uuid import uuid4

from outreach_abm.core.errors import InputError
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.database import require_writable, transaction
from outreach_abm.store.interrupted import Interrupted
from outreach_abm.store.runs import RunInserter, delete_study
from outreach_abm.store.spool import FinishedRun
from outreach_abm.store.versions import versions

# Runs that finish this close together share a transaction, and so one wait for the disk.
COMMIT_EVERY_S = 1.0
# Bad input nearly always shows in a policy's first run, so the file is left alone until every
# policy has had one, or for this long. More would put too much at risk if the process were killed.
TRIAL_S = 30.0


class StudyWriter:
    """Writes a study's runs, each whole or not at all. Use it in a `with` block.

    If the block raises InputError the study is withdrawn, along with a file that was made for it.
    After any other exception, Ctrl-C too, the runs that were added are kept.
    With `resume`, it adds to the file's latest interrupted study, which is never withdrawn.
    """

    def __init__(
        self,
        path: Path,
        kind: str,
        name: str,
        arguments: Mapping[str, object],
        resume: bool = False,
    ) -> None:
        require_writable(path)
        self.path = path
        self.study: int | None = None  # Its number in the file, once something is written.
        self._made_file = not path.exists()
        self._token = uuid4().hex
        given = json.dumps(arguments, default=str)
        self.interrupted = Interrupted(path, kind, given) if resume else None
        if self.interrupted:
            self.study, self._token = self.interrupted.study, self.interrupted.token
        self._heading = (
            kind,
            name,
            datetime.now(UTC).isoformat(timespec="seconds"),
            given,
            json.dumps(versions()),
        )
        self._variants: dict[str, Scenario] = {}
        self._untried: set[tuple[str, str]] = set()
        self._runs: list[FinishedRun] = []
        self._committed_at = time.monotonic()
        self._is_finished = False

    @property
    def is_resumable(self) -> bool:
        return self.study is not None and not self._is_finished

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, InputError):
            self._withdraw()
        elif self._runs:
            self._commit()

    def expect(self, variant: str, scenario: Scenario, policy: str) -> None:
        """Announce a policy under a variant, before adding its runs."""
        self._variants[variant] = scenario
        self._untried.add((variant, policy))

    def add(self, run: FinishedRun) -> None:
        self._runs.append(run)
        self._untried.discard((run.variant, run.policy))
        self.commit_if_due()

    def commit_if_due(self) -> None:
        """Call this between runs too, so that a finished one does not wait out a long one."""
        on_trial = self.study is None and self._untried
        wait_s = TRIAL_S if on_trial else COMMIT_EVERY_S
        if self._runs and time.monotonic() - self._committed_at >= wait_s:
            self._commit()

    def finish(self, summary: Mapping[str, object]) -> None:
        """Write what is left, and mark the study as finished."""
        if self.interrupted:
            self.interrupted.require_replayed()
        self._commit(json.dumps(summary))
        self._is_finished = True

    def _commit(self, summary: str | None = None) -> None:
        # Every statement is safe to repeat, since Ctrl-C can come just after the commit.
        require_writable(self.path)
        with transaction(self.path) as connection:
            study = self._insert_heading(connection)
            inserter = RunInserter(connection, study)
            for run in self._runs:
                inserter.insert(run)
            if summary is not None:
                connection.execute("UPDATE study SET summary = ? WHERE id = ?", (summary, study))
        self.study = study
        written, self._runs, self._variants = self._runs, [], {}
        for run in written:
            if run.log is not None:
                run.log.delete()
        self._committed_at = time.monotonic()

    def _insert_heading(self, connection: sqlite3.Connection) -> int:
        connection.execute(
            "INSERT OR IGNORE INTO study (token, kind, name, started, arguments, versions) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (self._token, *self._heading),
        )
        found = connection.execute("SELECT id FROM study WHERE token = ?", (self._token,))
        study: int = found.fetchone()[0]
        connection.executemany(
            "INSERT OR IGNORE INTO variant (study_id, name, seed, scenario, digests) "
            "VALUES (?, ?, ?, ?, ?)",
            [
                (study, name, each.seed, json.dumps(each.resolved), json.dumps(each.digests))
                for name, each in self._variants.items()
            ],
        )
        return study

    def _withdraw(self) -> None:
        if self.study is None or self.interrupted:
            return
        with transaction(self.path) as connection:
            delete_study(connection, self.study)
            is_empty = not connection.execute("SELECT 1 FROM study").fetchone()
        if self._made_file and is_empty:
            self.path.unlink()
