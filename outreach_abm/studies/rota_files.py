"""The table of allowed shifts that goes in, and the rota file that comes out."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import count
from pathlib import Path

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Items, Scalar, Section, quote
from outreach_abm.scenario.schema.shifts import MAX_STAFF, Shift, read_shifts
from outreach_abm.scenario.tables import Table

MAX_SHIFTS = 500
_WHEN = ("weekdays", "hours")
_DETAILS = ("name", "skills", "breaks", "from", "until")
_NUMBERS = ("most", "staff", "cost")
_COLUMNS = (*_WHEN, *_DETAILS, *_NUMBERS)
_OUT = Place("--rota-out")

Row = dict[str, str | int]


@dataclass(frozen=True)
class Allowed:
    """A row of allowed shifts. A split shift has several `parts`, worked by the same people."""

    cells: Mapping[str, str]
    parts: tuple[Shift, ...]
    most: int
    cost: float | None  # Of one person, each time that the shift is worked.

    def row(self, staff: int) -> Row:
        """As a row of a rota."""
        return {name: self.cells[name] for name in _WHEN} | {"staff": staff, **self.cells}


def read_allowed(path: str | Path, context: Context) -> list[Allowed]:
    """The file's digest, and what it has to remark, go to `context`."""
    node = Scalar(str(path), Place("--shifts"))
    table = context.table(node, _COLUMNS)
    _check_shape(table, node.place, context)
    cells = {name: table.texts(name) for name in (*_WHEN, *_DETAILS) if table.has(name)}
    for name in ("from", "until"):
        if name in cells:
            days = table.dates(name).astype("datetime64[D]").tolist()
            cells[name] = ["" if day is None else str(day) for day in days]
    numbers = {name: table.numbers(name).tolist() for name in _NUMBERS if table.has(name)}
    allowed, sections = [], []
    for row in range(len(table)):
        texts = {
            name: column[row] for name, column in cells.items() if column[row] or name in _WHEN
        }
        entries = {name: Scalar(text, table.place(row, name)) for name, text in texts.items()}
        place = replace(table.place(row, "hours"), key="")
        sections.append(Section({**entries, "staff": Scalar("1", place)}, place))
        given = {
            name: Scalar(f"{column[row]:.15g}", table.place(row, name))
            for name, column in numbers.items()
            if not math.isnan(column[row])
        }
        limit = given.get("most") or given.get("staff")
        most = values.whole(0, MAX_STAFF)(limit, context) if limit else MAX_STAFF
        cost = values.amount(given["cost"], context) if "cost" in given else None
        parts = read_shifts(sections[-1], context)
        allowed.append(Allowed(texts, parts, min(most, 1) if "name" in texts else most, cost))
    # Read together, so that nobody could be rostered twice at once.
    read_shifts(Items(tuple(sections), node.place), context)
    return allowed


def _check_shape(table: Table, place: Place, context: Context) -> None:
    header = Place(table.file)
    if not 0 < len(table) <= MAX_SHIFTS:
        raise InputError(f"there are {len(table):,} shifts; allow from 1 to {MAX_SHIFTS}", header)
    for name in table.names:
        near = get_close_matches(name.casefold(), _COLUMNS, n=1, cutoff=0.75)
        if near and not table.has(near[0]):
            raise InputError(f'unknown column {quote(name)}; did you mean "{near[0]}"?', header)
        if not near or (near[0] in _NUMBERS and near[0] != name.casefold()):
            context.notices.append(f"{table.file}: column {quote(name)} is not used.")
    for name in _WHEN:
        table.require(name, place)
    if table.has("staff"):
        if table.has("most"):
            raise InputError('"staff" and "most" both limit a shift; keep one', header)
        context.notices.append(f'{table.file}: "staff" is read as the most for each shift.')


def free_path(given: str | Path | None, name: str) -> Path:
    """Where the rota can go without replacing any file: by default, results/NAME-rota.csv."""
    if given is None:
        numbers = ("" if number == 1 else f"-{number}" for number in count(1))
        paths = (Path(f"results/{name}-rota{number}.csv") for number in numbers)
        return next(path for path in paths if not path.exists())
    path = Path(given).expanduser()
    if path.exists():
        raise InputError(f"{path} exists, and is never replaced; give a new name", _OUT)
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} would hold CSV; end its name in .csv", _OUT)
    if not (folder := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise InputError(f"{folder} is a file, not a folder; give another path", _OUT)
    return path


def write_rota(path: Path, rows: Sequence[Row]) -> None:
    """Write a new file that `rota:` reads, and in which a spreadsheet finds no formula."""
    columns = [name for name in (*_WHEN, "staff", *_DETAILS) if any(name in row for row in rows)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(name, "")) for name in columns] for row in rows)


def _as_text(cell: str | int) -> str:
    # The table reader drops a leading space, where it would keep an apostrophe.
    return f" {cell}" if str(cell).startswith(("=", "+", "-", "@")) else str(cell)
