"""What `init` makes of a roster and a rota. Each choice is also put in words, to be checked."""

import math
import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from outreach_abm.core.arrays import Ints
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import HOUR_MS
from outreach_abm.scenario.cells import DateOrder
from outreach_abm.scenario.context import DEFAULT_START, Context
from outreach_abm.scenario.nodes import Scalar
from outreach_abm.scenario.schema.shifts import Shift, read_rota
from outreach_abm.scenario.sheets import holds_values
from outreach_abm.scenario.tables import Dates, Table, read_table

_HEADINGS = {
    "id": "mrn, medical record number, patient id, member id, patient number, nhs number, id",
    "joins": "referral date, referred, referred on, date referred, discharge date, discharged, "
    "date discharged, date of referral, date of discharge, date added, joined, joins",
    "born": "date of birth, birth date, dob",
    "age": "age",
    "language": "language, preferred language, primary language, spoken language",
}
_SPREAD_DAYS = 28  # Over which patients with no date of their own enter outreach.
_FINISH_DAYS = 14  # For the last of them to get through the ladder.
_STEADY_DAYS = 21  # Dates that span this long show a flow of patients, and not one batch.
_LONGEST_DAYS = 364
_STRAY_SHARE = 0.05  # Of a typical week's patients, and of all of them.
_PATIENTS_A_LINE = 150  # A day's patients that leave a voice line well short of full.


@dataclass
class Starter:
    """The values for starter.yaml.jinja."""

    path: Path
    pickup: float
    talk_min: float
    start: date = DEFAULT_START
    days: int = _SPREAD_DAYS + _FINISH_DAYS
    per_day: int | None = 100
    lines: int = 3
    roster: dict[str, str] = field(default_factory=dict)
    traits: dict[str, str] = field(default_factory=dict)
    groups: list[str] = field(default_factory=lambda: ["language"])
    rota: str | None = None
    needs: str | None = None
    languages: list[str] = field(default_factory=list)  # The roster's, the commonest first.
    skills: list[str] = field(default_factory=list)  # Those of them that the team speaks.
    said: dict[str, list[str]] = field(default_factory=dict)

    def take_roster(self, file: Path, date_order: DateOrder | None) -> None:
        headings = {role: names.split(", ") for role, names in _HEADINGS.items()}
        expect = [name for names in headings.values() for name in names]
        table = read_table(file, Place("--roster"), expect, date_order=date_order)
        if not len(table) or holds_values(list(table.names)):
            problem = "needs a row of column names, and then a row for each patient"
            raise InputError(problem, Place(str(file)))
        columns = {
            role: table.place(0, name).key
            for role, names in headings.items()
            if (name := next(filter(table.has, names), None))
        }
        if "joins" in columns and not _is_meant_as_dates(table, columns["joins"]):
            del columns["joins"]
        said = self.said[f"Patients, from {file}"] = [f"{len(table):,} rows, each a patient."]
        self.roster, self.groups = {"file": self._from_scenario(file)}, []
        if date_order:
            self.roster["date_order"] = date_order
        if "id" in columns:
            self.roster["id"] = columns["id"]
            said.append(f'"{columns["id"]}" is the id, which the results keep.')
        said += self._join(table, columns["joins"]) if "joins" in columns else self._spread(table)
        said += self._take_age(table, columns)
        if "language" in columns:
            self.traits["language"] = f"col({columns['language']!r})"
            self.groups.append("language")
            spoken = Counter(table.categories(columns["language"]).texts())
            self.languages = [language for language, _ in spoken.most_common() if language]
            said.append(f'"{columns["language"]}" is the language.')
        if unused := [name for name in table.names if name not in columns.values()]:
            said.append(f"Not used: {', '.join(unused)}.")

    def _join(self, table: Table, column: str) -> list[str]:
        every = table.dates(column).astype("datetime64[D]")
        days = np.sort(every[~np.isnat(every)])
        first, last = _without_strays(days)
        self.start = max(first, last - timedelta(_LONGEST_DAYS))
        self.days = (last - self.start).days + 1
        self.per_day = None
        self._provide_lines(int(np.unique(days, return_counts=True)[1].max()))
        self.roster["joins"] = f"col({column!r})"
        said = [f'Each enters outreach on their "{column}", from {self.start} to {last}.']
        # Idle weeks at the end would let a team that is falling behind catch up, and so pass.
        if self.days >= _STEADY_DAYS:
            said.append("This flow is taken to go on, so the run ends then, with some in progress.")
        else:
            self.days += _FINISH_DAYS
            said.append("So short a span is taken as one batch, with two more weeks to finish it.")
        if early := int((days < np.datetime64(self.start)).sum()):
            why = "over a year before the last" if first < self.start else "long before the rest"
            said.append(f"Left out: {early:,} from {why}.")
        if late := int((days >= np.datetime64(self.start + timedelta(self.days))).sum()):
            said.append(f"Left out: {late:,} from long after the rest.")
        if len(days) < len(every):
            self.roster["where"] = f"not missing(col({column!r}))"
            said.append(f"Left out: {len(every) - len(days):,} with no such date.")
        return said

    def _spread(self, table: Table) -> list[str]:
        today = date.today()
        self.start = today + timedelta(-today.weekday() % 7)
        self.per_day = math.ceil(len(table) / _SPREAD_DAYS)
        self._provide_lines(self.per_day)
        return [
            f'There is no column such as "Referral date", so {self.per_day:,} a day enter outreach '
            f"from {self.start}, as one campaign of up to four weeks. The staff that you need "
            "depend on this pace: it is parameters.per_day."
        ]

    def _provide_lines(self, patients_a_day: int) -> None:
        # Too few lines would hold patients back from the team, and so hide its work.
        self.lines = max(self.lines, math.ceil(patients_a_day / _PATIENTS_A_LINE))

    def _take_age(self, table: Table, columns: dict[str, str]) -> list[str]:
        """Age only groups the results, so a column that cannot be read does not stop `init`."""
        if "born" in columns:
            columns.pop("age", None)
        role = "born" if "born" in columns else "age"
        if (column := columns.get(role)) is None:
            return []
        try:
            (table.dates if role == "born" else table.numbers)(column)
        except InputError as error:
            return [f"Results are not given by age. {error}."]
        written = f"col({column!r})"
        self.traits["age"] = f"years_since({written})" if role == "born" else written
        self.groups.append("age >= 65")
        return [f'"{column}" gives the age.']

    def take_rota(self, file: Path, date_order: DateOrder | None) -> None:
        context = Context(date_order=date_order)
        shifts = read_rota(Scalar(str(file), Place("--rota")), context)
        self.rota = self._from_scenario(file)
        last_day = self.start + timedelta(self.days - 1)
        working = [
            shift
            for shift in shifts
            if shift.staff
            and (shift.from_ or date.min) <= last_day
            and (shift.until or date.max) >= self.start
        ]
        hours = sum(map(_weekly_ms, working)) / HOUR_MS
        names = {shift.name for shift in working} - {None}
        who = f"{len(names):,} named, " if names else ""
        said = [f"{who}{hours:,.1f} hours a week, less breaks.", *context.notices]
        if len(working) < len(shifts):
            said.append(
                f"{len(shifts) - len(working):,} of {len(shifts):,} shifts have nobody on them "
                f"between {self.start} and {last_day}, and are not counted."
            )
        self.said[f"Team, from {file}"] = said + self._match_languages(working)

    def _match_languages(self, shifts: list[Shift]) -> list[str]:
        skills = {skill for shift in shifts for skill in shift.skills}
        spoken = [language for language in self.languages if language.casefold() in skills]
        if not skills:
            return []
        # "Spanish" alone may mean "Spanish as well", and that person must not sit idle.
        if (
            not spoken
            or spoken[0] != self.languages[0]
            or not all(shift.skills & {each.casefold() for each in spoken} for shift in shifts)
        ):
            return [
                "Anybody calls any patient. To match by language, list all of each person's "
                "languages, spelled as in the roster."
            ]
        self.skills = spoken
        self.needs = f"language if language in {tuple(spoken)!r} else {spoken[0]!r}"
        said = f"Each patient is called by somebody who lists their language: {', '.join(spoken)}."
        return [f"{said} Any other goes to those who list {spoken[0]}."]

    def _from_scenario(self, file: Path) -> str:
        if file.is_absolute():
            return str(file)
        return Path(os.path.relpath(file.resolve(), self.path.parent.resolve())).as_posix()


def _without_strays(days: Dates) -> tuple[date, date]:
    """The first and last of some sorted dates, less a few that lie apart from the rest.

    One mistyped date would add idle weeks to the run, and they would hide a team's overload.
    """
    week = np.timedelta64(7, "D")
    up_to = days.searchsorted(days, "right") - days.searchsorted(days - week, "right")
    onward = days.searchsorted(days + week) - days.searchsorted(days)

    def edge(inward: Dates, in_week: Ints) -> date:
        strays = int(np.argmax(in_week >= _STRAY_SHARE * np.median(in_week)))
        is_apart = abs(inward[strays] - inward[0]) > np.timedelta64(2, "D")  # Not just a weekend.
        day: date = inward[strays if is_apart and strays <= _STRAY_SHARE * len(days) else 0].item()
        return day

    return edge(days, up_to), edge(days[::-1], onward[::-1])


def _is_meant_as_dates(table: Table, column: str) -> bool:
    """Not a yes or no under "Referred". Unreadable dates count, so that they are refused."""
    if table.missing(column).all():
        return False
    is_named = "date" in column.casefold()
    return is_named or table.has_day_numbers(column) or table.kind(column, share=0.5) == "date"


def _weekly_ms(shift: Shift) -> int:
    length_ms = shift.hours[1] - shift.hours[0] - sum(end - start for start, end in shift.breaks)
    return length_ms * len(shift.weekdays) * shift.staff
