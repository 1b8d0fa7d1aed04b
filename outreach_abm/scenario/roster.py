"""A file of patients, cut down to the rows and values that the scenario names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from outreach_abm.core.arrays import Categories, Column, Floats, Ints
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario.binding import Binding, Values, column_name, from_file
from outreach_abm.scenario.cells import DateOrder
from outreach_abm.scenario.evaluation import Compiled
from outreach_abm.scenario.expressions import Expression, Reference
from outreach_abm.scenario.operations import is_date
from outreach_abm.scenario.tables import Dates, Table, quote, read_table
from outreach_abm.scenario.usage import Use, texts_compared, uses


@dataclass(frozen=True, eq=False)
class Roster:
    """The rows that pass `where` and join during the run, in the file's order."""

    size: int
    start: date
    digest: str
    notices: tuple[str, ...]
    ids: Categories | None
    joined_ms: Ints | None  # None without `joins`.
    # For each trait, what its expression takes from the file. A birth date is only its years.
    values: Mapping[str, Values]
    # For a trait that is text only because of a few cells, the error that names the first.
    strays: Mapping[str, InputError]
    copied: Values  # The traits that are a column as it stands.

    def __len__(self) -> int:
        return self.size

    def check_use(self, expression: Expression, result: Use = "number") -> None:
        """Raise the error of a trait's stray cell if the expression takes the trait as a number."""
        _check_use(self.strays, expression, result)

    def unmatched_texts(self, expression: Expression) -> Iterator[str]:
        """A notice for each text that a trait is compared with, and that no patient has."""
        return _unmatched_texts(expression, self.copied)


def read_roster(
    path: Path,
    place: Place,
    *,
    where: Expression | None = None,
    id: str | None = None,
    joins: Expression | None = None,
    traits: Mapping[str, object],
    start: date | None = None,
    default_start: date,
    days: int,
    date_order: DateOrder | None = None,
) -> Roster:
    """Read a roster. Traits that are not expressions are distributions, and need nothing of it."""
    named = {
        name: from_file(trait, "result", earlier=list(traits)[:at])
        for at, (name, trait) in enumerate(traits.items())
        if isinstance(trait, Expression)
    }
    wanted = [*named.values(), from_file(where, "number"), from_file(joins, "date")]
    expect = [column_name(reference) for each in wanted for reference in each]
    table = read_table(path, place, [*expect, *([id] if id else [])], date_order=date_order)
    if not len(table):
        raise InputError(f"{path} has column names but no patients; add a row for each", place)

    first_day = np.datetime64(start or default_start, "ms")
    source = _Source(table, np.full(len(table), first_day))
    joined = None
    if joins:
        joined = source.joining_dates(joins)
        source = _Source(table, np.where(np.isnat(joined), first_day, joined))
    rows = source.select(where)
    if id:
        table.require(id, Place(place.file, place.line, "population.id"))
        _check_ids(table, id, rows, joined)

    notices: list[str] = []
    if where:
        notices += _unmatched_texts(where, source.values(where, from_file(where, "number")))
    joined_ms = None
    if joins and joined is not None:
        _check_joins(table, joins, rows, joined)
        if start is None:
            first_day = joined[rows].min().astype("datetime64[D]")
        joined_ms = (joined[rows] - first_day).astype(np.int64)
        inside, left_out = _within_run(joined_ms, days, joins, table.file)
        notices += left_out
        rows, joined_ms = rows[inside], joined_ms[inside]
        for reference in from_file(joins, "date"):
            notices += table.utc_notices(column_name(reference))

    values: dict[str, Values] = {}
    strays: dict[str, InputError] = {}
    copied: Values = {}
    for name, trait in traits.items():
        if isinstance(trait, Expression):
            _check_use(strays, trait, "result")
            found = source.values(trait, named[name])
            values[name] = {reference: _keep(column, rows) for reference, column in found.items()}
            notices += _unmatched_texts(trait, copied | found)
            if trait.tree.kind == "reference":
                copied |= {Reference(name): column for column in values[name].values()}
                notices += _gaps(name, values[name], table.file)
                if stray := source.stray(found):
                    strays[name] = stray
    return Roster(
        size=len(rows),
        start=first_day.astype("datetime64[D]").item(),
        digest=table.digest,
        notices=tuple(notices),
        ids=_keep(table.verbatim(id), rows) if id else None,
        joined_ms=joined_ms,
        values=values,
        strays=strays,
        copied=copied,
    )


def completed_years(since: Dates, until: Dates) -> Floats:
    """Whole years between dates, as an age is told. February 29 comes round on March 1."""
    years = []
    places = []
    for moments in (since, until):
        year, month, day = (moments.astype(f"datetime64[{unit}]") for unit in "YMD")
        years.append(year.astype(np.int64).astype(np.float64))
        places.append((month - year).astype(np.int64) * 32 + (day - month).astype(np.int64))
    return np.where(np.isnat(since), np.nan, years[1] - years[0] - (places[1] < places[0]))


class _Source(Binding):
    """A roster's columns, with ages as of each patient's `today`."""

    def __init__(self, table: Table, today: Dates) -> None:
        super().__init__(table)
        self._today = today

    def values(self, expression: Expression, wanted: Mapping[Reference, Use]) -> Values:
        for reference, use in wanted.items():
            if use == "result" and reference.name != "years_since":
                self.table.require(column_name(reference), expression.place)
                self._refuse_date(expression, reference)
        return super().values(expression, wanted)

    def joining_dates(self, joins: Expression) -> Dates:
        joined: Dates = self.compile(joins, "date").value(self.frame)
        if not is_date(joined):
            raise joins.error("the value is not a date; name a column of dates")
        return joined

    def stray(self, found: Values) -> InputError | None:
        """Why the column that a trait copies is not numbers, if most of it is."""
        for reference, column in found.items():
            name = column_name(reference)
            if isinstance(column, Categories) and self.table.kind(name, share=0.5) != "text":
                try:
                    self.table.numbers(name)
                except InputError as error:
                    return InputError(error.problem, error.place)
        return None

    def compile(self, expression: Expression, result: Use) -> Compiled:
        if expression.draws:
            raise expression.error("a draw would change the roster between runs; use a trait")
        return super().compile(expression, result)

    def _refuse_date(self, trait: Expression, reference: Reference) -> None:
        name = column_name(reference)
        if self.table.kind(name, share=0.5) == "date":
            column = f"col({name!r})" if reference.args else name
            raise trait.error(f"a trait cannot be a date; try years_since({column})")

    def column(self, name: str, use: str) -> Column | Dates:
        if use == "years":
            return completed_years(self.table.dates(name), self._today)
        return super().column(name, use)


def _check_use(strays: Mapping[str, InputError], expression: Expression, result: Use) -> None:
    for reference, use in uses(expression, result).items():
        if use == "number" and reference.args is None and reference.name in strays:
            raise strays[reference.name]


def _unmatched_texts(expression: Expression, columns: Values) -> Iterator[str]:
    """Only a notice, since the next export may well have such a row."""
    for reference, texts in texts_compared(expression):
        if isinstance(column := columns.get(reference), Categories):
            known = {"", *map(str.casefold, column.labels)}
            for text in (text for text in texts if text.casefold() not in known):
                name = column_name(reference)
                yield f"{expression.place}: nobody in the roster has {quote(text)} as {name}."


def _gaps(trait: str, found: Values, file: str) -> list[str]:
    """A notice for missing numbers, which quietly fail every comparison."""
    return [
        f"{Path(file).name}: {trait} is missing in {gaps:,} of {len(column):,} rows."
        for column in found.values()
        if not isinstance(column, Categories) and (gaps := np.isnan(column).sum())
    ]


def _check_ids(table: Table, name: str, rows: Ints, joined: Dates | None) -> None:
    ids = table.verbatim(name)
    codes = ids.codes[rows]
    if "" in ids.labels and len(empty := rows[codes == ids.labels.index("")]):
        raise InputError("the id is empty; fill it in", table.place(int(empty[0]), name))
    moments = np.zeros(len(rows), np.int64) if joined is None else joined[rows].astype(np.int64)
    order = np.lexsort((moments, codes))
    codes, moments, rows = codes[order], moments[order], rows[order]
    if len(repeats := np.flatnonzero((codes[1:] == codes[:-1]) & (moments[1:] == moments[:-1]))):
        at = repeats[np.argmin(rows[repeats + 1])]
        line = table.place(int(rows[at]), name).line
        fix = (
            "; remove one, or set `joins` if each row is a new episode"
            if joined is None
            else ", joining at the same time; remove one"
        )
        problem = f"{quote(ids.labels[codes[at]])} is also on line {line}{fix}"
        raise InputError(problem, table.place(int(rows[at + 1]), name))


def _check_joins(table: Table, joins: Expression, rows: Ints, joined: Dates) -> None:
    if len(undated := rows[np.isnat(joined[rows])]):
        fix = f"fill it in, or leave such rows out with `where: not missing({joins.text})`"
        raise InputError(f"there is no date; {fix}", table.place(int(undated[0]), joins.text))


def _within_run(joined_ms: Ints, days: int, joins: Expression, file: str) -> tuple[Ints, list[str]]:
    """The positions of those who join during the run, and a notice of the others."""
    early, late = joined_ms < 0, joined_ms >= days * DAY_MS
    inside = np.flatnonzero(~early & ~late)
    counts = f"{early.sum():,} before it starts, {late.sum():,} after it ends"
    if not len(inside):
        raise joins.error(f"nobody joins during the run ({counts}); change `start` or `days`")
    left_out = len(joined_ms) - len(inside)
    notice = (
        f"{Path(file).name}: left out {left_out:,} of {len(joined_ms):,} rows "
        f"that join outside the run ({counts})."
    )
    return inside, [notice] if left_out else []


def _keep(column: Any, rows: Ints) -> Any:
    """These rows, without any label that only the others have."""
    if not isinstance(column, Categories):
        return column[rows]
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    return Categories(codes, tuple(column.labels[code] for code in used.tolist()))
