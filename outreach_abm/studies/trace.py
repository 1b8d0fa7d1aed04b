"""`trace`: one patient's story in time order, under each policy."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import inf, isfinite
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.tabular import Tabular
from outreach_abm.core.units import DAY_MS, MINUTE_MS
from outreach_abm.scenario.nodes import quote
from outreach_abm.scenario.schema import NO_ACTION
from outreach_abm.store.logged_run import LoggedRun, latest_study, narrow
from outreach_abm.store.reader import read_view
from outreach_abm.store.views import RUN_COLUMNS
from outreach_abm.studies.trace_reasons import follow_ups, reasons

type Row = dict[str, Any]
# The minute, the place among what happens in that instant, and the place in the log.
type When = tuple[float, float, float]

MOST_STORIES = 12
_ADVANCE, _DECIDE, _ORDER, _EFFECT, _FOLLOW_UP = range(5)
_LEADING = ["study", "variant", "policy", "replication", "patient", "time_min", "time", "kind"]


@dataclass(frozen=True, repr=False)
class Trace(Tabular):
    database: Path
    stories: list[Row]  # For each run: its key, `patient`, `id`, `values` and `entries`.

    _shown = ("timeline",)

    def __repr__(self) -> str:
        return f"Trace(patient {self.stories[0]['patient']}; {len(self.stories)} runs)"

    @property
    def timeline(self) -> pd.DataFrame:
        """A row for each entry of each story, in time order within each."""
        rows = [
            {name: story[name] for name in (*RUN_COLUMNS, "patient")} | entry
            for story in self.stories
            for entry in story["entries"]
        ]
        columns = dict.fromkeys([*_LEADING, *(name for row in rows for name in row)])
        return pd.DataFrame(rows, columns=list(columns))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"database": str(self.database), "stories": self.stories}


def trace(
    database: str | Path,
    *,
    patient: int | None = None,
    id: str | None = None,
    study: int | None = None,
    variant: str | None = None,
    policy: str | None = None,
    replication: int | None = None,
) -> Trace:
    """Give one patient's decisions, orders, contacts and events, with why each order was placed.

    Args:
        database: A results file.
        patient: The patient's number, from 0.
        id: Or the patient's id in the roster.
        study: By default the latest.
        variant: By default each.
        policy: By default each.
        replication: By default the first that kept its log.
    """
    if (patient is None) == (id is None):
        raise InputError("name one patient, with either --patient N or --id ROSTER_ID")
    if patient is not None and not (isinstance(patient, Integral) and 0 <= int(patient) < 2**63):
        raise InputError(f"is {patient!r}; give a whole number from 0", Place("--patient"))
    path = Path(database).expanduser()
    study, place = latest_study(path, study), Place(str(path))
    runs = read_view(path, "runs", study=study, logged=1)
    if runs.empty:
        raise InputError(f"study {study} kept no event log; run it with --events first", place)
    wanted = {"variant": variant, "policy": policy, "replication": replication}
    runs = narrow(runs, wanted, "runs with a log", place)
    runs = runs[runs["replication"] == runs["replication"].min()]
    if len(runs) > MOST_STORIES:
        first = runs.iloc[0]
        example = f"--variant {quote(first['variant'])} " * bool(first["variant"])
        example += f"--policy {quote(first['policy'])}"
        raise InputError(f"{len(runs):,} runs fit; choose one, as with {example}", place)
    logged = [LoggedRun(path, key) for key in _rows(runs[list(RUN_COLUMNS)])]
    return Trace(path, [_story(run, _find(run, patient, id)) for run in _in_order(logged)])


def _in_order(runs: list[LoggedRun]) -> list[LoggedRun]:
    """As the scenario lists its policies, whichever finished first."""

    def position(run: LoggedRun) -> tuple[str, int]:
        names = [*run.scenario()["policies"], run.key["policy"]]
        return run.key["variant"], names.index(run.key["policy"])

    return sorted(runs, key=position)


def _rows(table: pd.DataFrame) -> list[Row]:
    """Plain values that JSON can hold, with None for what is missing."""

    def plain(value: Any) -> Any:
        if isinstance(value, float) and not isfinite(value):
            return str(value) if value == value else None
        return value

    return [{str(k): plain(v) for k, v in row.items()} for row in table.to_dict("records")]


def _read(run: LoggedRun, view: str, **equal_to: str | int) -> list[Row]:
    return _rows(read_view(run.path, view, **run.key, **equal_to).drop(columns=list(RUN_COLUMNS)))


def _find(run: LoggedRun, patient: int | None, roster_id: str | None) -> Row:
    """The patient's row of `patients`."""
    place = Place(str(run))
    if patient is not None:
        if found := _read(run, "patients", patient=int(patient)):
            return found[0]
        fix = "patients are numbered from 0, and a roster's id goes in --id"
        raise InputError(f"has no patient {patient}; {fix}", place)
    text = str(roster_id).strip()
    found = _read(run, "patients", id=text)
    if len(found) > 1:
        numbers = ", ".join(str(row["patient"]) for row in found[:10]) + ", ..." * (len(found) > 10)
        problem = f"has id {quote(text)} {len(found):,} times, since the roster was resampled"
        raise InputError(f"{problem}; choose with --patient ({numbers})", place)
    if not found:
        has_ids = (run.scenario().get("population") or {}).get("id")
        fix = "write it as the roster does" if has_ids else 'its scenario names no "population.id"'
        raise InputError(f"has no id {quote(text)}; {fix}", place)
    return found[0]


def _story(run: LoggedRun, row: Row) -> Row:
    scenario, patient = run.scenario(), row.pop("patient")
    start = datetime.fromisoformat(scenario["start"])
    entries = []
    for (minute, *_), kind, fields in sorted(_entries(run, patient), key=lambda each: each[0]):
        fields.pop("patient", None)
        time = (start + timedelta(minutes=minute)).isoformat(timespec="seconds")
        entries.append({"time_min": minute, "time": time, "kind": kind} | fields)
    own = {"patient": patient, "id": row.pop("id")}
    values = {name: value for name, value in row.items() if value is not None}
    return run.key | own | {"values": values, "entries": entries}


def _entries(run: LoggedRun, patient: int) -> Iterator[tuple[When, str, Row]]:
    contacts, scenario = _read(run, "contacts", patient=patient), run.scenario()
    contacts.sort(key=lambda row: inf if row["start_min"] is None else row["start_min"])
    following = follow_ups(scenario)
    why = following | reasons(scenario, run.key["policy"])
    ordered: set[tuple[str, float, str]] = set()
    causes: dict[tuple[str, float], When] = {}
    for at, row in enumerate(contacts):
        action, ordered_min, source = order = row["action"], row["ordered_min"], row["source"]
        row |= {"why": why.get(source, source), "attempt": _whole(row["attempt"])}
        turn = _FOLLOW_UP if source in following else _ORDER
        # A contact that is made at once stands for its order too.
        if order not in ordered and row["start_min"] != ordered_min:
            fields = {name: row[name] for name in ("action", "channel", "source", "why")}
            yield (ordered_min, turn, at - 0.5), "order", fields
        ordered.add(order)
        if (start_min := row["start_min"]) is not None:
            causes[action, start_min] = start_min, turn, at
            yield causes[action, start_min], "contact", row
        elif row["end_min"] is not None:
            # An older order expires before anything else happens at that instant.
            is_first = row["outcome"] == "expired" and ordered_min < row["end_min"]
            yield (row["end_min"], _ADVANCE - 1 if is_first else turn, at), "closed", row
        else:
            yield (_end_min(run), _FOLLOW_UP + 1, at), "waiting", row

    placed = {order[:2] for order in ordered}
    for at, row in enumerate(_read(run, "decisions", patient=patient)):
        row |= {name: json.loads(row[name] or "null") for name in ("recorded", "possible")}
        minute, action = row.pop("time_min"), row["action"]
        row["stage"] = _whole(row["stage"])
        row["placed"] = None if action == NO_ACTION else (action, minute) in placed
        yield (minute, _DECIDE, at), "decision", row
    for at, row in enumerate(_read(run, "events", patient=patient)):
        minute, event = row.pop("time_min"), row.pop("kind")
        cause = None if event == "barrier_change" else row["detail"]
        when: When = minute, _EFFECT if cause else _ADVANCE, at
        if made := causes.get((cause or "", minute)):
            when = minute, made[1], made[2] + 0.25
        if event != "inbound_call":
            yield when, "event", {"event": event} | row
    for at, row in enumerate(_read(run, "inbound_calls", patient=patient)):
        yield (row.pop("time_min"), _FOLLOW_UP, len(contacts) + at), "inbound_call", row
    for at, row in enumerate(_read(run, "surveys", patient=patient)):
        yield (row.pop("time_min"), _ADVANCE + 0.5, at), "survey", row


def _end_min(run: LoggedRun) -> float:
    # From the daily series, since "days" may be written as a formula.
    days = len(read_view(run.path, "daily", **run.key, metric="cost"))
    return days * DAY_MS / MINUTE_MS


def _whole(number: float | None) -> int | None:
    return None if number is None else int(number)
