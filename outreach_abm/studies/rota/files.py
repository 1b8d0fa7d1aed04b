"""The table of allowed shifts that goes in, and the rota file that comes out."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.load import Source, bundled_names, bundled_path
from outreach_abm.scenario.nodes import Items, Scalar, Section
from outreach_abm.scenario.schema.shifts import MAX_STAFF, Shift, read_shifts, rota_rows

MAX_SHIFTS = 500
_WHEN = ("weekdays", "hours")
_DETAILS = ("name", "skills", "breaks", "from", "until")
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
        return {**{name: self.cells[name] for name in _WHEN}, "staff": staff, **self.cells}


def read_allowed(path: str | Path, scenario: Source, context: Context) -> list[Allowed]:
    """The file's digest, and what it has to remark, go to `context`.

    With a bundled scenario, a file that is not at `path` is looked for among the bundled ones.
    """
    node = Scalar(str(path), Place("--shifts"))
    if scenario in bundled_names() and not Path(path).exists():
        folder = bundled_path(str(scenario)).parent
        node = replace(node, folder=folder) if (folder / path).is_file() else node
    rows = rota_rows(node, context, ("most", "cost"), MAX_SHIFTS)
    header, filled = Place(rows[0].place.file), {name for row in rows for name in row.entries}
    if "staff" in filled:
        if "most" in filled:
            raise InputError('"staff" and "most" both limit a shift; keep one', header)
        context.notices.append(f'{header.file}: "staff" is read as the most for each shift.')
    allowed, sections = [], []
    for row in rows:
        given = row.entries
        shift = {name: given[name] for name in (*_WHEN, *_DETAILS) if name in given}
        sections.append(Section({**shift, "staff": Scalar("1", row.place)}, row.place))
        limit = given.get("most") or given.get("staff")
        most = values.whole(0, MAX_STAFF)(limit, context) if limit else MAX_STAFF
        cost = values.amount(given["cost"], context) if "cost" in given else None
        parts = read_shifts(sections[-1], context)
        texts = {name: values.text(cell, context) for name, cell in shift.items()}
        allowed.append(Allowed(texts, parts, min(most, 1) if "name" in texts else most, cost))
    # Read together, so that nobody could be rostered twice at once.
    read_shifts(Items(tuple(sections), node.place), context)
    return allowed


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
