"""The one loader of trial data: a table, a data frame, or one run of a results database."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from outreach_abm.core.arrays import Categories, Column, Flags, Floats, Ints, as_labels
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario import cells
from outreach_abm.scenario.tables import Table, quote, read_table
from outreach_abm.store import logged_run
from outreach_abm.store.logged_run import LoggedRun, choose_run
from outreach_abm.store.reader import read_view

type Data = str | Path | pd.DataFrame

_ROWS_NAMED = 5
# "none" is an arm, and never a gap.
_NO_LABEL = cells.NO_VALUE - {"none", "-", "--"}


class RunOptions(TypedDict, total=False):
    """Which run of a results database to read."""

    study: int | None
    variant: str | None
    policy: str | None
    replication: int | None


@dataclass(frozen=True)
class Exclusion:
    reason: str
    count: int
    rows: str  # The first few, such as "lines 4 and 9".


class _FrameColumns:
    """A data frame that reads as a `Table` does."""

    def __init__(self, frame: pd.DataFrame, source: str, row_name: Callable[[int], str]) -> None:
        self._frame, self._source, self._row_name = frame, source, row_name
        self.names = tuple(map(str, frame.columns))

    def __len__(self) -> int:
        return len(self._frame)

    def _positions(self, name: str) -> list[int]:
        for key in (str, cells.name_key):
            if found := [at for at, own in enumerate(self.names) if key(own) == key(name)]:
                return found
        return []

    def has(self, name: str) -> bool:
        return bool(self._positions(name))

    def _series(self, name: str) -> pd.Series[float]:
        found = self._positions(name)
        if len(found) > 1:
            problem = f'has {len(found)} columns named "{name}"; rename all but one'
            raise InputError(f"{self._source} {problem}")
        if not found:
            raise InputError(f'{self._source} has no column "{name}"; {suggest(name, self.names)}')
        return self._frame.iloc[:, found[0]]

    def column(self, name: str) -> Column:
        series = self._series(name).infer_objects()
        if pd.api.types.is_numeric_dtype(series):
            return np.asarray(series.to_numpy(np.float64, na_value=np.nan), np.float64)
        codes, values = pd.factorize(series, use_na_sentinel=False)
        texts = ["" if pd.isna(value) else cells.tidy(str(value)) for value in values]
        return _merged(codes.astype(np.int64), texts)

    def numbers(self, name: str) -> Floats:
        column = self.column(name)
        if isinstance(column, Categories):
            read = [
                cells.YES_NO.get(label.lower(), cells.read_number(label, "."))
                for label in column.labels
            ]
            gaps = np.array([label.lower() in cells.NO_VALUE for label in column.labels], bool)
            numbers = np.array(read, np.float64)[column.codes]
            bad = np.isnan(numbers) & ~gaps[column.codes]
        else:
            numbers, bad = column, np.isinf(column)
        if bad.any():
            row = int(bad.argmax())
            value = quote(str(self._series(name).iloc[row]))
            place = Place(self._source, key=f"{self._row_name(row)}: {name}")
            raise InputError(f"{value} is not a number; give a number or leave it empty", place)
        return numbers


class TrialData:
    """Columns by name, in any letter case, over the rows that have not been excluded.

    Every mask is over those rows too, so read columns again after `exclude`.
    """

    def __init__(
        self, data: Table | pd.DataFrame, source: str, run: LoggedRun | None = None
    ) -> None:
        self.source = source
        self.run = run
        self.is_run = is_run = run is not None
        self.exclusions: list[Exclusion] = []
        self._columns: Table | _FrameColumns
        self._number: Callable[[int], object]
        if isinstance(data, Table):
            self._columns, self._unit = data, "line"
            self._number = lambda row: data.place(row, "").line
        else:
            self._unit = "patient" if is_run else "row"
            keys = pd.Index(data["patient"]) if is_run else data.index
            self._number = keys.__getitem__
            self._columns = _FrameColumns(data, source, lambda row: f"{self._unit} {keys[row]}")
        self.names = self._columns.names
        self.rows_read = len(self._columns)
        self.kept: Ints = np.arange(self.rows_read)
        if not self.rows_read:
            raise InputError("has no rows; give one for each patient", Place(source))

    def __len__(self) -> int:
        return len(self.kept)

    def has(self, name: str) -> bool:
        return self._columns.has(name)

    def numbers(self, name: str) -> Floats:
        """Numbers, with NaN where missing. Yes and no are 1 and 0; other text is an error."""
        return self._columns.numbers(name)[self.kept]

    def flags(self, name: str) -> Floats:
        """As `numbers`, for a column that must hold only 1 and 0."""
        values = self.numbers(name)
        other = ~np.isnan(values) & (values != 0) & (values != 1)
        if other.any():
            self.refuse(other, f"{name} is {values[other][0]:g}", "write 1 for yes and 0 for no")
        return values

    def labels(self, name: str) -> Categories:
        """Arms or IDs as text, with "" where missing. 1, +1 and 1.0 are one label."""
        if isinstance(self._columns, Table):
            column: Column = self._columns.categories(name)
        else:
            column = self._columns.column(name)
        if not isinstance(column, Categories):
            return as_labels(column)[self.kept]
        texts = ["" if label.lower() in _NO_LABEL else label for label in column.labels]
        if all(_plain(text) is not None for text in texts if text.strip("-")):
            texts = [_plain(text) or "" for text in texts]
        return _merged(column.codes, texts)[self.kept]

    def column(self, name: str) -> Column:
        """A covariate: numbers where most values are numbers or yes and no, and otherwise text."""
        if isinstance(self._columns, Table):
            is_text = self._columns.kind(name, share=0.5) in ("text", "date")
        else:
            is_text = isinstance(self._columns.column(name), Categories)
        return self.labels(name) if is_text else self.numbers(name)

    def name_rows(self, which: Flags) -> str:
        """Such as "lines 4, 9 and 12", or "lines 4, 9, 12, 13, 20 and 7 more"."""
        rows = self.kept[which]
        named = [str(self._number(row)) for row in rows[:_ROWS_NAMED].tolist()]
        if len(rows) > _ROWS_NAMED:
            named.append(f"{len(rows) - _ROWS_NAMED:,} more")
        if len(named) == 1:
            return f"{self._unit} {named[0]}"
        return f"{self._unit}s {', '.join(named[:-1])} and {named[-1]}"

    def refuse(self, which: Flags, problem: str, fix: str) -> None:
        """Raise an error that names these rows, if there are any."""
        if which.any():
            raise InputError(f"{problem} ({self.name_rows(which)}); {fix}", Place(self.source))

    def exclude(self, which: Flags, reason: str) -> None:
        """Leave these rows out from now on, and count them. To leave none is an error."""
        if which.all():
            raise InputError(f"no row is left after those with {reason}", Place(self.source))
        if which.any():
            self.exclusions.append(Exclusion(reason, int(which.sum()), self.name_rows(which)))
            self.kept = self.kept[~which]

    def exclude_missing(self, *names: str) -> None:
        for name in names:
            self.exclude(is_missing(self.column(name)), f"no {name}")

    def require_distinct(self, name: str) -> None:
        """Refuse an ID that stands on several rows."""
        ids = self.labels(name)
        repeated = (np.bincount(ids.codes)[ids.codes] > 1) & ~is_missing(ids)
        if repeated.any():
            code = ids.codes[repeated][0]
            others = len(np.unique(ids.codes[repeated])) - 1
            more = f", as are {others:,} more" if others else ""
            problem = f"{name} {quote(ids.labels[code])} is repeated{more}"
            self.refuse(ids.codes == code, problem, "keep one row for each patient")


def is_missing(column: Column) -> Flags:
    if isinstance(column, Categories):
        return np.array([not label for label in column.labels], bool)[column.codes]
    return np.isnan(column)


def is_database(data: Data) -> bool:
    return not isinstance(data, pd.DataFrame) and logged_run.is_database(Path(data))


def load_trial(data: Data, names: Sequence[str], **run: Unpack[RunOptions]) -> TrialData:
    """Open trial data. `names` are the columns that will be asked for; they need not all exist.

    From a results database this is the `patients` view of one run, and `responded` if it is named.
    """
    if unknown := sorted(run.keys() - RunOptions.__optional_keys__):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    if not isinstance(data, pd.DataFrame) and is_database(data):
        chosen = choose_run(Path(data), **run)
        # The view has the columns of every study in the file.
        patients = chosen.view("patients").dropna(axis=1, how="all")
        if "responded" in set(map(str.lower, names)) - set(map(str.lower, patients.columns)):
            patients["responded"] = _ever_responded(chosen, patients["patient"])
        return TrialData(patients, str(chosen), chosen)
    for option, value in run.items():
        if value is not None:
            raise InputError(f"--{option} chooses a run of a results database; leave it out")
    if isinstance(data, pd.DataFrame):
        return TrialData(data, "the data frame")
    return TrialData(read_table(Path(data), Place(), names), str(data))


def _ever_responded(run: LoggedRun, patients: pd.Series[int]) -> Floats:
    """By the run's end. Leaving out only the dropouts who had not responded would inflate it."""
    responses = read_view(run.path, "events", kind="response", **run.key)
    return np.isin(patients, responses["patient"]).astype(np.float64)


def _plain(text: str) -> str | None:
    """One spelling for each number. Digits that a number would lose stay as they are."""
    if cells.is_code(text):
        return text
    number = cells.read_number(text, ".")
    number = cells.read_number(text, ",") if number is None else number
    return None if number is None else f"{number + 0.0:.15g}"


def _merged(codes: Ints, texts: list[str]) -> Categories:
    code_of = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return Categories(np.array([code_of[text] for text in texts], np.int64)[codes], tuple(code_of))
