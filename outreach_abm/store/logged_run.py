"""One run with an event log, chosen from a results file, for analyses of its decisions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import from_json

from outreach_abm.core.errors import InputError, Place
from outreach_abm.store.database import SQLITE_HEADER
from outreach_abm.store.reader import read_view
from outreach_abm.store.views import RUN_COLUMNS


def is_database(path: Path) -> bool:
    """Whether a file is SQLite's. One that cannot be opened is not."""
    try:
        with path.open("rb") as file:
            return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    except OSError:
        return False


@dataclass(frozen=True)
class LoggedRun:
    path: Path
    key: dict[str, Any]  # Its study, variant, policy and replication.

    def __str__(self) -> str:
        parts = (f"{name} {value}" for name, value in self.key.items() if value != "")
        return f"{self.path} ({', '.join(parts)})"

    def view(self, name: str) -> pd.DataFrame:
        """This run's rows of a view, without the columns that name the run."""
        return read_view(self.path, name, **self.key).drop(columns=list(RUN_COLUMNS))

    def scenario(self) -> Any:
        """The run's resolved scenario, as plain data."""
        chosen = {name: self.key[name] for name in ("study", "variant")}
        return json.loads(read_view(self.path, "variants", **chosen)["scenario"][0])

    def decisions(self, controller: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """One controller's rows of `decisions`, and a column for each value recorded with them."""
        rows = self.view("decisions")
        place = Place(str(self.path))
        if rows.empty:
            raise InputError(
                f'policy "{self.key["policy"]}" logged no decisions; choose one that randomizes, '
                "such as random or epsilon_greedy",
                place,
            )
        rows = _settle(rows, {"controller": controller}, "decisions", place)
        rows = rows.reset_index(drop=True)
        texts = rows.pop("recorded").fillna("{}").tolist()
        return rows, pd.DataFrame(from_json(f"[{','.join(texts)}]"), index=rows.index)

    def patients(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Traits, which come before every decision, and outcomes. Both are indexed by patient."""
        scenario = self.scenario()
        # A column is spelled as in the first study that had it.
        table = self.view("patients").set_index("patient").rename(columns=str.lower)

        def named(names: Sequence[str]) -> pd.DataFrame:
            found = {name: table[name.lower()] for name in names if name.lower() in table}
            return pd.DataFrame(found, index=table.index)

        traits = (scenario.get("population") or {}).get("traits") or ()
        return named(traits), named(scenario.get("outcomes") or ())


def choose_run(
    path: Path,
    *,
    study: int | None = None,
    variant: str | None = None,
    policy: str | None = None,
    replication: int | None = None,
) -> LoggedRun:
    """The one logged run that fits. If none or several do, the error gives the choices."""
    runs = read_view(path, "runs", logged=1)
    place = Place(str(path))
    if runs.empty:
        raise InputError("no run here kept its event log; run again with --events first", place)
    wanted = dict(zip(RUN_COLUMNS, (study, variant, policy, replication), strict=True))
    run = _settle(runs, wanted, "runs with a log", place)
    return LoggedRun(path, {name: run[name].tolist()[0] for name in RUN_COLUMNS})


def latest_study(path: Path, study: int | None = None) -> int:
    """`study`, which must be in the file, or else the latest."""
    numbers = read_view(path, "studies")["study"].tolist()
    if not numbers:
        raise InputError("holds no study; run a scenario first", Place(str(path)))
    if study is not None and study not in numbers:
        problem = f"{path} has no study {study}; the latest is {max(numbers)}"
        raise InputError(problem, Place("--study"))
    return int(max(numbers) if study is None else study)


def narrow(rows: pd.DataFrame, wanted: dict[str, Any], what: str, place: Place) -> pd.DataFrame:
    """The rows that have each wanted value that is not None. To leave none is an error."""
    for name, value in wanted.items():
        if value is not None:
            if not (fits := rows[name] == value).any():
                problem = (
                    f"there are no {what} for --{name} {json.dumps(value, ensure_ascii=False)}"
                )
                raise InputError(f"{problem}; choose from {_choices(rows, name)}", place)
            rows = rows[fits]
    return rows


def _settle(rows: pd.DataFrame, wanted: dict[str, Any], what: str, place: Place) -> pd.DataFrame:
    rows = narrow(rows, wanted, what, place)
    if open_names := [name for name in wanted if rows[name].nunique() > 1]:
        options = " and ".join(f"--{name} ({_choices(rows, name)})" for name in open_names)
        raise InputError(f"several {what} fit; choose with {options}", place)
    return rows


def _choices(rows: pd.DataFrame, name: str) -> str:
    values = [json.dumps(v, ensure_ascii=False) for v in sorted(rows[name].unique().tolist())]
    return ", ".join(values[:10]) + (", ..." if len(values) > 10 else "")
