"""What one run's event log adds up to: each patient's channels, and the calls in each hour."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outreach_abm.core.arrays import Flags, Ints
from outreach_abm.core.units import HOUR_MS, NEVER_MS
from outreach_abm.store.stored_study import Runs, StoredStudy
from outreach_abm.store.tables import log_table

_CHUNK_ROWS = 250_000


@dataclass(frozen=True)
class ContactTotals:
    """Attempts and inbound calls alike, from the whole run."""

    replication: int
    first_ms: dict[str, Ints]  # By channel, for each patient; NEVER_MS without a contact.
    by_hour: dict[str, Ints]  # By channel, for each hour of the run.
    reached: Flags
    responded: Flags


def contact_totals(study: StoredStudy, runs: Runs, days: int) -> ContactTotals | None:
    """Of the first of these runs that kept its log, if any did."""
    rows = study.of_runs(
        runs, "replication, log_table, first_row, last_row", "CROSS JOIN span ON run_id = run.id"
    )
    if not rows:
        return None
    spans = {table: range(first, last + 1) for n, table, first, last in rows if n == rows[0][0]}
    names = dict(study.query("SELECT id, text FROM label WHERE study_id = ?", study.number))
    codes = {text: code for code, text in names.items()}
    size = len(spans.get(log_table("patients"), ()))
    totals = ContactTotals(rows[0][0], {}, {}, np.zeros(size, np.bool_), np.zeros(size, np.bool_))

    def read(log: str, where: str, *columns: str) -> Iterator[list[Ints]]:
        # As one text for each column, which is several times as fast as a tuple for each row.
        table, joined = log_table(log), ", ".join(f"group_concat({each})" for each in columns)
        span = spans.get(table, range(0))
        for first in span[::_CHUNK_ROWS]:
            sql = f"SELECT {joined} FROM {table} WHERE row_id >= ? AND row_id < ? AND {where}"
            [texts] = study.query(sql, first, min(first + _CHUNK_ROWS, span.stop))
            if texts[0] is not None:
                yield [np.fromstring(text, np.int64, sep=",") for text in texts]

    for log, time, success in (
        ("contacts", "start_ms", "reached"),
        ("inbound", "time_ms", "answered"),
    ):
        mark = f"2 * channel + (outcome = {codes.get(success, -2)})"
        for patients, times_ms, marks in read(log, f"{time} < {NEVER_MS}", "patient", time, mark):
            known, channels = patients >= 0, marks >> 1  # A caller may be nobody's patient.
            totals.reached[patients[known & (marks & 1 == 1)]] = True
            for code in np.unique(channels).tolist():
                name, own = names[code], channels == code
                hours = np.bincount(times_ms[own] // HOUR_MS, minlength=24 * days)[: 24 * days]
                totals.by_hour[name] = totals.by_hour.get(name, 0) + hours
                first_ms = totals.first_ms.setdefault(name, np.full(size, NEVER_MS))
                np.minimum.at(first_ms, patients[own & known], times_ms[own & known])
    for (patients,) in read("events", f"kind = {codes.get('response', -2)}", "patient"):
        totals.responded[patients] = True
    return totals
