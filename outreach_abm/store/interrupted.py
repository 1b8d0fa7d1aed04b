"""What an interrupted study left in a results file, and whether a command may finish it."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.records import Flag
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.database import reading, require_ours
from outreach_abm.store.versions import version_conflict

_RUNS = "variant CROSS JOIN run ON run.variant_id = variant.id"


class StoredRun(NamedTuple):
    metrics: dict[str, float | None]
    flags: tuple[Flag, ...]


class Interrupted:
    """The latest study of a kind that has no summary. Reads the file, and never writes it.

    Raises InputError if there is none, or if it began with other arguments or other software.
    """

    def __init__(self, path: Path, kind: str, arguments: str) -> None:
        self._place = Place(str(path))
        if not path.exists() or not path.stat().st_size:
            raise self._nothing("no study is stored here")
        require_ours(path)
        with reading(path) as connection:
            connection.execute("BEGIN")
            self._read_heading(connection, kind, arguments)
            self._read_runs(connection)
        self._unasked_variants = set(self._variants)
        self._unasked_runs = set(self._runs)

    def check_scenario(self, variant: str, scenario: Scenario) -> None:
        """Refuse a scenario that is not the one stored under this name."""
        if variant not in self._variants:
            return
        self._unasked_variants.discard(variant)
        resolved, digests = self._variants[variant]
        if (file := _first_change(json.loads(digests), scenario.digests)) is not None:
            raise self.refusal(f"{file} has changed since it began")
        if resolved != json.dumps(scenario.resolved):
            raise self.refusal("the scenario has changed since it began")

    def take(self, variant: str, policy: str, replication: int) -> StoredRun | None:
        """A run, if it was stored."""
        self._unasked_runs.discard((variant, policy, replication))
        return self._runs.get((variant, policy, replication))

    def require_replayed(self) -> None:
        """Call before going past the stored runs: a faithful replay has asked for all of them."""
        if self._unasked_runs or self._unasked_variants:
            raise self.refusal(
                "it holds runs that this scenario and these arguments do not ask for"
            )

    def refusal(self, reason: str, fix: str = "undo the change") -> InputError:
        return InputError(
            f"study {self.study} cannot be resumed: {reason}; "
            f"{fix}, or leave out --resume to start a new study",
            self._place,
        )

    def _nothing(self, reason: str) -> InputError:
        return InputError(
            f"there is nothing to resume: {reason}; leave out --resume to start one", self._place
        )

    def _read_heading(self, connection: sqlite3.Connection, kind: str, arguments: str) -> None:
        found = connection.execute(
            "SELECT id, token, arguments, versions FROM study "
            "WHERE kind = ? AND summary IS NULL ORDER BY id DESC",
            (kind,),
        ).fetchone()
        if found is None:
            raise self._nothing(f'no "{kind}" study here was interrupted')
        self.study: int = found[0]
        self.token: str = found[1]
        before, now = _deciding(found[2]), _deciding(arguments)
        if (name := _first_change(before, now)) is not None:
            raise self.refusal(
                f"{name} was {_shown(before.get(name))} and is now {_shown(now.get(name))}",
                "give the same arguments",
            )
        if conflict := version_conflict(json.loads(found[3])):
            raise self.refusal(f"it began with {conflict}", "install what it began with")

    def _read_runs(self, connection: sqlite3.Connection) -> None:
        def rows(query: str) -> sqlite3.Cursor:
            return connection.execute(f"{query} WHERE study_id = ?", (self.study,))

        self._variants: dict[str, tuple[str, str]] = {
            name: (scenario, digests)
            for name, scenario, digests in rows("SELECT name, scenario, digests FROM variant")
        }
        names: dict[str, str] = {}  # Runs share one copy of each name.
        values = defaultdict(list)
        for run, position, name, value in rows(
            f"SELECT run.id, position, metric, value FROM {_RUNS} "
            "CROSS JOIN metric_value ON run_id = run.id"
        ):
            values[run].append((position, names.setdefault(name, name), value))
        self._runs = {
            (variant, policy, replication): StoredRun(
                {name: value for _, name, value in sorted(values.pop(run, ()))},
                tuple(Flag(**flag) for flag in json.loads(flags)),
            )
            for run, variant, policy, replication, flags in rows(
                f"SELECT run.id, name, policy, replication, flags FROM {_RUNS}"
            )
        }


def _deciding(arguments: str) -> dict[str, Any]:
    """A scenario file is known by its digest, however its path is spelled."""
    given: dict[str, Any] = json.loads(arguments)
    if isinstance(given.get("scenario"), str):
        given["scenario"] = "a file"
    return given


def _first_change(before: Mapping[str, object], now: Mapping[str, object]) -> str | None:
    # As text, so that order counts and NaN equals itself.
    changed = (k for k in (*now, *before) if json.dumps(before.get(k)) != json.dumps(now.get(k)))
    return next(changed, None)


def _shown(value: object) -> str:
    text = "not given" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
