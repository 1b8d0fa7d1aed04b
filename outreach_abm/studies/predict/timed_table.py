"""Tables whose times must be compared with each other, whatever time zones they carry."""

import re
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from outreach_abm.core.arrays import Categories, Floats, Ints, as_labels
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.units import HOUR_MS, MINUTE_MS, NEVER_MS
from outreach_abm.scenario import cells
from outreach_abm.scenario.tables import Dates, Table, read_table
from outreach_abm.studies.trial_data import Data, TrialData

AS_WRITTEN = "as-written"
_ZONE = re.compile(r":\d\d(?:[.,]\d+)? ?(?:[ap]\.?m\.?)? ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)$")


class TimedTable(TrialData):
    def __init__(
        self,
        data: Data,
        name: str,
        expect: Sequence[str],
        date_order: cells.DateOrder | None,
        wants_all: bool = False,
    ) -> None:
        table: Table | pd.DataFrame
        if isinstance(data, pd.DataFrame):
            table = data
        else:
            table, name = read_table(Path(data), Place(), expect, date_order=date_order), str(data)
            if wants_all:  # In one more pass, and not in one for each column.
                table = read_table(Path(data), Place(), table.names, date_order=date_order)
        if not len(table):
            raise InputError("has no rows, which is too few to validate a forecast", Place(name))
        super().__init__(table, name)

    def times(self, name: str) -> tuple[Ints, Floats]:
        """The clock as written, with NEVER_MS where empty; and each offset from UTC, or NaN."""
        if isinstance(table := self._columns, Table):
            written, dates = table.verbatim(name), table.dates(name)
        else:
            written = as_labels(table.column(name))
            dates = self._plain_dates(name, written)
        texts = [cells.tidy(label).lower() for label in written.labels]
        known = ~np.isnat(dates)
        clock_ms = np.where(known, dates.astype(np.int64), NEVER_MS)
        if not (dates != dates.astype("datetime64[D]"))[known].any():
            # Midnight would put an evening's answers before that afternoon's lapse.
            self.refuse(known, f"{name} has no time of day", "write it like 2027-01-31 14:05")
        return clock_ms, np.array([_offset_ms(text) for text in texts])[written.codes]

    def _plain_dates(self, name: str, written: Categories) -> Dates:
        readings = [cells.read_date(label) for label in written.labels]
        clear = [
            each.day_first if each.day_first == each.month_first else None for each in readings
        ]
        dates = np.array(clear, "datetime64[ms]")[written.codes]
        unread = np.isnat(dates) & (written.texts() != "")
        self.refuse(unread, f"{name} is not a date and time", "convert it with pandas.to_datetime")
        return dates


def _offset_ms(text: str) -> float:
    if (zone := _ZONE.search(text)) is None:
        return np.nan
    size_ms = int(zone[2] or 0) * HOUR_MS + int(zone[3] or 0) * MINUTE_MS
    return -size_ms if zone[1] == "-" else size_ms


def on_one_clock(
    columns: Sequence[tuple[TimedTable, str, Ints]], timezone: str | None
) -> list[Ints]:
    """Local times for each (table, column, person of each row). One without a zone is local."""
    read = [table.times(name) for table, name, _ in columns]
    if timezone is None:
        _require_local(columns, read)
    if timezone in (None, AS_WRITTEN):
        return [clock_ms for clock_ms, _ in read]
    if timezone not in (known := available_timezones()):
        fix = suggest(timezone, known) if "/" in timezone else "write it like America/Chicago"
        raise InputError(f'"{timezone}" is not a time zone; {fix}', Place("--timezone"))
    for clock_ms, offset_ms in read:
        zoned = ~np.isnan(offset_ms)
        utc = pd.to_datetime(clock_ms[zoned] - offset_ms[zoned].astype(int), unit="ms", utc=True)
        local = utc.tz_convert(ZoneInfo(timezone)).tz_localize(None)
        clock_ms[zoned] = local.to_numpy("datetime64[ms]").astype(np.int64)
    return [clock_ms for clock_ms, _ in read]


def _require_local(
    columns: Sequence[tuple[TimedTable, str, Ints]], read: Sequence[tuple[Ints, Floats]]
) -> None:
    """Clocks can be taken as written if each person's times share one zone that is not UTC."""
    fix = f"give the local zone, as in --timezone America/Chicago, or --timezone {AS_WRITTEN}"
    usual = np.full(columns[0][2].max() + 1, np.nan)
    usual[columns[0][2][::-1]] = read[0][1][::-1]
    for (table, name, rows), (clock_ms, offset_ms) in zip(columns, read, strict=True):
        differs = ~np.isclose(offset_ms, usual[rows], equal_nan=True) & (clock_ms != NEVER_MS)
        problem = f"{name} has another time zone than that person's first survey"
        table.refuse(differs, problem, fix)
    table, name, rows = columns[0]
    problem = f"{name} is in UTC, so the local hour is unknown"
    table.refuse(usual[rows] == 0, problem, fix)
