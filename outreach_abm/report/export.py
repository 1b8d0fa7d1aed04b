"""`export`: a study's views as CSV, Parquet or Excel."""

import json
import os
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.extras import require_extra
from outreach_abm.core.tabular import Tabular
from outreach_abm.report.columns import Column, table_lines
from outreach_abm.report.export_formats import write_csv, write_excel, write_parquet
from outreach_abm.report.text import wrap
from outreach_abm.scenario import values
from outreach_abm.store.logged_run import latest_study, narrow
from outreach_abm.store.stream import Kind, Stream, snapshot, stream_view
from outreach_abm.store.views import VIEWS, arm_key

MOST_EXCEL_ROWS = 5_000_000
_SUFFIXES = {"csv": ".csv", "parquet": ".parquet", "excel": ".xlsx", "xlsx": ".xlsx"}
_NEEDS = {".csv": (), ".parquet": ("pyarrow",), ".xlsx": ("xlsxwriter",)}
_SUMMARY = "summary"
_ENDS = ("mean", "low", "high")
_OUT = Place("--out")


@dataclass(frozen=True)
class Export(Tabular):
    path: Path  # The folder, or the one file.
    study: int
    written: list[dict[str, Any]]  # The view, rows and file of each table.
    notices: list[str]

    _shown = ("tables",)

    @property
    def tables(self) -> pd.DataFrame:
        """`rows` and `file`, indexed by view."""
        return pd.DataFrame(self.written).set_index("view")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        own = {"study": self.study, "tables": self.written, "notices": self.notices}
        return {"path": str(self.path), **own}


def export(
    database: str | Path,
    *,
    out: str | Path | None = None,
    format: str | None = None,
    views: Sequence[str] = (),
    study: int | None = None,
    variant: str | None = None,
    policy: str | None = None,
    replication: int | None = None,
) -> Export:
    """Write one study's tables to new files. No file is ever replaced.

    Args:
        database: A results file.
        out: A workbook, a folder, or a .csv or .parquet file for one view. By default it is
            beside the database.
        format: "csv", "parquet" or "excel"; by default as `out` ends, or else CSV.
        views: Such as "summary" and "contacts"; by default all that have rows.
        study: By default the latest.
        variant: Only this variant's runs.
        policy: Only this policy's.
        replication: Only this replication's.
    """
    path, given = Path(database).expanduser(), None if out is None else Path(out).expanduser()
    suffix = _suffix(format, given)
    require_extra("export", *_NEEDS[suffix])
    known = [_SUMMARY, *VIEWS]
    asked = [views] if isinstance(views, str) else dict.fromkeys(views)
    names = [values.known(name, known, "view", Place("--view")) for name in asked]
    if _SUMMARY in names and replication is not None:
        raise InputError("the summary is over all replications; leave out --replication")

    study = latest_study(path, study)
    chosen = {"study": study, "variant": variant, "policy": policy, "replication": replication}
    equal_to = {name: value for name, value in chosen.items() if value is not None}
    target = given or path.with_name(f"{path.stem}-{study}{'.xlsx' * (suffix == '.xlsx')}")
    if given and suffix == ".xlsx" and target.suffix.lower() != suffix:
        raise InputError(f"{target} is no workbook's name; end it with .xlsx", _OUT)
    with snapshot(path) as connection:
        runs = pd.read_sql_query("SELECT * FROM runs WHERE study = ?", connection, params=(study,))
        runs = narrow(runs, equal_to, "runs", Place(str(path))) if len(equal_to) > 1 else runs
        [stored] = connection.execute("SELECT summary FROM studies WHERE study = ?", (study,))
        summary = _summary(stored[0] if replication is None else None, study, runs)
        streams = _streams(connection, summary, names, equal_to)
        files = _files(target, suffix, streams)
        notices = _write(streams, files, suffix)
    if stored[0] is None:
        notices.append(f"Study {study} was not finished, so it lacks some runs and its summary.")
    if not runs["logged"].all() and any("patient" in each.columns for each in streams):
        logged = f"{runs['logged'].sum():,} of the {len(runs):,} runs"
        notices.append(f"Rows for patients are from the {logged} that kept a log (see --events).")
    written = [
        {"view": each.name, "rows": each.rows, "file": str(files[each.name])} for each in streams
    ]
    return Export(target, study, written, notices)


def export_lines(result: Export) -> list[str]:
    names = Column(["View"], [each["view"] for each in result.written], left=True)
    rows = Column(["Rows"], [f"{each['rows']:,}" for each in result.written])
    notices = [line for text in result.notices for line in wrap(text, hang=2)]
    return [
        *table_lines([names], [rows]),
        "",
        *notices,
        f"Study {result.study} is in {result.path}",
    ]


def _suffix(format: str | None, out: Path | None) -> str:
    ending = out.suffix.lower() if out else ""
    if ending in (".xls", ".xlsm", ".ods", ".tsv", ".txt", ".json", ".gz", ".sqlite"):
        raise InputError(f"cannot write {ending}; name a folder, .csv, .parquet or .xlsx", _OUT)
    if format is None:
        return ending if ending in _NEEDS else ".csv"
    suffix = _SUFFIXES[values.known(format.lower(), _SUFFIXES, "format", Place("--format"))]
    if ending in _NEEDS and ending != suffix:
        raise InputError(f"{out} is not {format}; change it, or leave out --format", _OUT)
    return suffix


def _summary(stored: str | None, study: int, runs: pd.DataFrame) -> Stream:
    """The means and paired differences that the study gave, if it was a comparison."""
    document, rows = json.loads(stored or "{}"), []
    means = document.get("policies", {})
    pairs = zip(runs["variant"], runs["policy"], strict=True)
    arms = {arm_key(variant, policy): (variant, policy) for variant, policy in pairs}
    for key in filter(arms.__contains__, means):
        differences = document.get("differences", {}).get(key, {})
        for metric, mean in means[key].items():
            difference = differences.get(metric, {})
            numbers = (each.get(end) for each in (mean, difference) for end in _ENDS)
            against = next(iter(means)) if difference else None
            rows.append((study, *arms[key], metric, *numbers, against))
    columns: dict[str, Kind] = {"study": "whole"}
    columns |= dict.fromkeys(("variant", "policy", "metric"), "text")
    columns |= dict.fromkeys((*_ENDS, "difference", "difference_low", "difference_high"), "number")
    return Stream(_SUMMARY, columns | {"against": "text"}, len(rows), lambda: iter([rows]))


def _streams(
    connection: sqlite3.Connection, summary: Stream, names: list[str], equal_to: dict[str, Any]
) -> list[Stream]:
    if _SUMMARY in names and not summary.rows:
        fix = "export metrics for each run, or studies for its answer as JSON"
        raise InputError(f"study {equal_to['study']} is no finished comparison; {fix}")
    streams = [
        summary if name == _SUMMARY else stream_view(connection, name, equal_to)
        for name in names or (_SUMMARY, *VIEWS)
    ]
    return [each for each in streams if each.rows or names]


def _files(target: Path, suffix: str, streams: Sequence[Stream]) -> dict[str, Path]:
    """Where each table goes. Refuses what could not be written, before any work."""
    is_file = target.suffix.lower() == suffix
    if is_file and suffix != ".xlsx" and len(streams) > 1:
        raise InputError(f"{target} holds one table; give one --view, or name a folder", _OUT)
    if suffix == ".xlsx" and (rows := sum(each.rows for each in streams)) > MOST_EXCEL_ROWS:
        raise InputError(
            f"{rows:,} rows are too many for a workbook, whose limit is {MOST_EXCEL_ROWS:,}; "
            "choose some with --view or --policy, or use --format parquet"
        )
    files = {each.name: target if is_file else target / (each.name + suffix) for each in streams}
    _require_free(files)
    within = (target if is_file else target / "file").absolute().parents
    folder = next(parent for parent in within if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that you can write to; name another", _OUT)
    return files


def _require_free(files: dict[str, Path]) -> None:
    for file in files.values():
        if os.path.lexists(file):
            raise InputError(f"{file} exists; remove it, or name another place with --out")


def _write(streams: Sequence[Stream], files: dict[str, Path], suffix: str) -> list[str]:
    """Files get their names only once all are whole, so that a part never passes for the whole."""
    folder = next(iter(files.values())).parent
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".outreach-", dir=folder) as scratch:
        drafts = {name: Path(scratch, file.name) for name, file in files.items()}
        if suffix == ".xlsx":
            notices = write_excel(streams, drafts[streams[0].name])
        else:
            write = write_csv if suffix == ".csv" else write_parquet
            notices = [notice for each in streams for notice in write(each, drafts[each.name])]
        _require_free(files)
        for draft in set(drafts.values()):
            draft.rename(folder / draft.name)
    return notices
