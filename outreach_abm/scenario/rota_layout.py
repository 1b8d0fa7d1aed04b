"""Find a shift's keys in a rota, under the headings and layouts that teams really use."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.cells import NO_VALUE, tidy
from outreach_abm.scenario.nodes import Node, Scalar, Section, quote
from outreach_abm.scenario.tables import Kind, Table

_ALSO_HEADED = {
    "weekdays": "weekday, day, days, work days, working days",
    "hours": "shift, shift hours, working hours",
    "start": "start time, shift start, time in",
    "end": "end time, shift end, finish, finish time, time out",
    "staff": "headcount, number of staff, staff count, people",
    "name": "employee, employee name, staff name, staff member, team member, worker, agent",
    "skills": "skill, language, languages",
    "breaks": "break, lunch, lunch break",
    "break start": "lunch start",
    "break end": "lunch end",
    "from": "start date",
    "until": "end date",
}
HEADINGS = {key: (key, *others.split(", ")) for key, others in _ALSO_HEADED.items()}
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ENDS = ("start", "end")
_BREAK_ENDS = ("break start", "break end")
_DAY_OFF = NO_VALUE | {"off", "day off"}
EXPECTED = (*(each for headings in HEADINGS.values() for each in headings), *_DAYS)
EXPECTED += tuple(day[:3] for day in _DAYS)


class RotaLayout:
    """A row for each shift, or a row for each person with a column for each weekday."""

    def __init__(self, table: Table, numbers: Sequence[str]) -> None:
        self._table = table
        self._numbers = ("staff", *numbers)
        headings = {**HEADINGS, **{name: (name,) for name in numbers}}
        found = {key: next(filter(table.has, names), "") for key, names in headings.items()}
        self._columns = columns = {key: name for key, name in found.items() if name}
        self._days = {} if "weekdays" in columns else _weekday_columns(table)
        if "name" not in columns and self._holds("staff", "text", share=0.5):
            columns["name"] = columns.pop("staff")
        # Times such as 0900 look like numbers, and so does an empty column.
        kinds = ("text",) if self._holds("hours", "text") else ("text", "number")
        has_ends = all(self._holds(key, *kinds) for key in _ENDS)
        if "breaks" in columns or not all(key in columns for key in _BREAK_ENDS):
            for key in _BREAK_ENDS:
                columns.pop(key, None)
        if self._days or not has_ends:
            for key in _ENDS:
                columns.pop(key, None)
        if self._days or has_ends:  # Beside these, "Hours" is a total and "Shift" a label.
            columns.pop("hours", None)

        header = Place(table.file)
        used = {table.place(0, name).key for name in (*columns.values(), *self._days.values())}
        self.unused = [name for name in table.names if name not in used]
        absent = [key for key in headings if not found[key] and key not in _ENDS + _BREAK_ENDS]
        for name in self.unused:
            # A slip keeps its first letter: "Remarks" is no misspelling of "breaks".
            alike = [key for key in absent if key[0] == name[0].casefold()]
            if near := get_close_matches(name.casefold(), alike, n=1, cutoff=0.75):
                raise InputError(f'unknown column {quote(name)}; did you mean "{near[0]}"?', header)
        if table.has("date"):
            fix = 'keep one week with its weekdays, and remove the column "date"'
            raise InputError(f"a rota repeats every week, so its rows have no date; {fix}", header)
        if not self._days and "weekdays" not in columns:
            fix = 'head one "Days", or give each weekday a column headed like "Mon"'
            raise InputError(f"no column gives the weekdays; {fix}", header)
        if not (self._days or has_ends or "hours" in columns):
            fix = 'head one "Hours", or two "Start" and "End"'
            raise InputError(f"no column gives the hours; {fix}", header)

    def _holds(self, key: str, *kinds: Kind, share: float = 1) -> bool:
        return key in self._columns and self._table.kind(self._columns[key], share) in kinds

    def shifts(self) -> Iterator[Section]:
        """Each shift, as it would be written in a scenario."""
        cells = {key: self._texts(key) for key in self._columns}
        by_day = {day: self._table.texts(name) for day, name in self._days.items()}
        for row in range(len(self._table)):
            entries: dict[str, Scalar] = {
                key: Scalar(texts[row], self._table.place(row, self._columns[key]))
                for key, texts in cells.items()
                # An empty cell under these is a slip, and must not mean around the clock.
                if texts[row] or key in ("weekdays", "hours", *_ENDS)
            }
            for key, ends in (("hours", _ENDS), ("breaks", _BREAK_ENDS)):
                if given := [entries.pop(end) for end in ends if end in entries]:
                    entries[key] = Scalar("-".join(end.text for end in given), given[0].place)
            if not by_day:
                yield _section(entries)
            days_of: dict[str, list[str]] = {}
            for day, texts in by_day.items():
                if texts[row].casefold() not in _DAY_OFF:
                    days_of.setdefault(texts[row], []).append(day)
            for hours, days in days_of.items():
                place = self._table.place(row, self._days[days[0]])
                if not re.search("[0-9]", hours):
                    fix = 'write the usual hours, like "09:00-17:00", or "off"'
                    raise InputError(f"{quote(hours)} is not a shift; {fix}", place)
                when = {"weekdays": Scalar(",".join(days), place), "hours": Scalar(hours, place)}
                yield _section(entries | when)

    def _texts(self, key: str) -> list[str]:
        name = self._columns[key]
        if key in ("from", "until"):
            days = self._table.dates(name).astype("datetime64[D]").tolist()
            return ["" if day is None else str(day) for day in days]
        if key in self._numbers:
            amounts = self._table.numbers(name).tolist()
            return ["" if math.isnan(amount) else f"{amount:.15g}" for amount in amounts]
        if key == "skills":
            return _skill_lists(self._table.texts(name))
        texts = self._table.texts(name)
        if key in ("breaks", *_BREAK_ENDS):
            return ["" if text.casefold() in NO_VALUE else text for text in texts]
        if key in _ENDS and self._table.is_workbook:
            # A typed 5:00 is stored as 05:00, which would pass for a 24-hour clock.
            return [re.sub(r"^0([1-9]:[0-9]{2})$", r"\1", text) for text in texts]
        return list(map(tidy, texts)) if key == "name" else texts


def _skill_lists(cells: list[str]) -> list[str]:
    """Part "en/es" and trim "en." where the rota has "en" by itself, but leave "HIV/AIDS" whole."""
    lists = [[tidy(skill).casefold() for skill in re.split(r"[,;|\r\n]", cell)] for cell in cells]
    alone = {skill for skills in lists for skill in skills} - {""}

    def parted(skill: str) -> str:
        parts = [part.strip() for part in re.split(r"[/&+]|\band\b|\.$", skill)]
        return skill if alone.isdisjoint(parts) else ",".join(parts)

    return [",".join(map(parted, skills)) for skills in lists]


def _section(entries: dict[str, Scalar]) -> Section:
    nodes: dict[str, Node] = {**entries}
    return Section(nodes, replace(entries["hours"].place, key=""))


def _weekday_columns(table: Table) -> dict[str, str]:
    """The column of each weekday, headed like "Tue", "Tuesday" or "Tue 5 Jan"."""
    columns: dict[str, str] = {}
    for name in table.names:
        word = re.fullmatch(r"([a-z]{3,})\.?(?:,? [0-9].*)?", name.casefold())
        for day in (day[:3].title() for day in _DAYS if word and day.startswith(word[1])):
            if day in columns:
                problem = f"there are two columns for {day}; a rota repeats, so keep one week"
                raise InputError(problem, Place(table.file))
            columns[day] = name
    return columns
