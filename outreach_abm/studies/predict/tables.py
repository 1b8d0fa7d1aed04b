"""A user's own survey and lapse tables as a diary."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from outreach_abm.analysis.prediction.windows import Diary
from outreach_abm.core.arrays import Categories, Flags, Floats, Ints, OneOrMany
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.metrics.groups import MAX_GROUPS, Grouping
from outreach_abm.patients.signals import replay
from outreach_abm.scenario import cells
from outreach_abm.scenario.tables import quote
from outreach_abm.studies.predict.timed_table import TimedTable, on_one_clock
from outreach_abm.studies.trial_data import Data, is_missing

COMPLETED, END, REPORTED = "completed", "end", "reported"
MAX_ITEMS, MAX_ANSWER = 100, 1e30
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class OwnData:
    diary: Diary
    ids: Sequence[str]  # By row.
    start: date  # The diary's times count from this day's midnight.
    notices: Sequence[str]


def read_diary(
    surveys: Data,
    lapses: Data,
    id: str,
    time: str,
    onset: str,
    items: Sequence[str],
    by: Sequence[str],
    timezone: str | None,
    date_order: cells.DateOrder | None,
) -> OwnData:
    """Neither the order of rows and columns nor an exact repeat changes the diary."""
    asked = TimedTable(surveys, "the survey table", (id, time), date_order, wants_all=True)
    lapsed = TimedTable(lapses, "the lapse table", (id, onset, END, REPORTED), date_order)
    notices: list[str] = []
    ids, rows, lapse_rows = _people(asked, lapsed, id)
    onset = onset if lapsed.has(onset) or not lapsed.has(time) else time
    extras = [name for name in (END, REPORTED) if lapsed.has(name)]
    columns = [(asked, time, rows), *((lapsed, name, lapse_rows) for name in (onset, *extras))]
    at_ms, onset_ms, *others = on_one_clock(columns, timezone)
    asked.refuse(at_ms == NEVER_MS, f"{time} is empty", "fill it in or delete the row")
    lapsed.refuse(onset_ms == NEVER_MS, f"{onset} is empty", "fill it in or delete the row")
    later = dict.fromkeys((END, REPORTED), np.full(len(lapsed), NEVER_MS))
    later |= zip(extras, others, strict=True)
    for name, times_ms in later.items():
        lapsed.refuse(times_ms < onset_ms, f"{name} is before {onset}", "correct it")
    zero_ms = int(at_ms.min()) // DAY_MS * DAY_MS

    names = sorted(
        set(items) or _items(asked, (id, time, COMPLETED, *by), notices), key=cells.name_key
    )
    values = _answers(asked, names)
    done = _completed(asked, values)
    kept = _distinct(asked, rows, at_ms, [done, *values], notices)
    groups = [_grouping(asked, name, rows, len(ids)) for name in dict.fromkeys(by)]
    rows, at_ms, done, values = rows[kept], at_ms[kept] - zero_ms, done[kept], values[:, kept]
    prompts = replay.prompt_entries(rows, at_ms, done)
    # A lapse after a person's last answer could not have been recorded.
    until_ms = np.zeros(len(ids), np.int64)
    np.maximum.at(until_ms, rows[done], at_ms[done])

    kept = _distinct(lapsed, lapse_rows, onset_ms, list(later.values()), notices)
    ends_ms = np.where(later[END] == NEVER_MS, onset_ms, later[END])[kept] - zero_ms
    entries = replay.lapse_entries(lapse_rows[kept], onset_ms[kept] - zero_ms, prompts)
    reported_ms = later[REPORTED][kept]
    known_ms: OneOrMany = np.where(reported_ms == NEVER_MS, entries.known_ms, reported_ms - zero_ms)
    known_ms = pd.Series(known_ms).groupby(entries.rows).cummax().to_numpy(np.int64)
    joined_ms = at_ms[rows.searchsorted(np.arange(len(ids)))]
    since_ms = onset_ms - zero_ms
    if (outside := (since_ms < joined_ms[lapse_rows]) | (since_ms > until_ms[lapse_rows])).any():
        notices.append(
            f"{lapsed.source}: lapses before the person's first survey or after their last answer "
            f"are not scored: {np.count_nonzero(outside[kept]):,} ({lapsed.name_rows(outside)})"
        )
    start = date.fromordinal(_EPOCH + zero_ms // DAY_MS)
    diary = Diary(
        items={"surveys": names},
        answers=[replay.answer_entries(rows[done], at_ms[done], values[:, done])],
        prompts=prompts,
        lapses=entries._replace(known_ms=known_ms),
        lapse_ends_ms=ends_ms,
        joined_ms=joined_ms,
        followed_until_ms=until_ms,
        first_weekday=start.weekday(),
        groups=[Grouping(np.zeros(len(ids), np.int64), ("",)), *groups],
    )
    return OwnData(diary, ids, start, notices)


def _people(asked: TimedTable, lapsed: TimedTable, id: str) -> tuple[list[str], Ints, Ints]:
    """Everybody's ID in order, and the person of each row of both tables."""
    own, theirs = asked.labels(id), lapsed.labels(id)
    for table, column in (asked, own), (lapsed, theirs):
        table.refuse(is_missing(column), f"{id} is empty", "fill it in or delete the row")
    ids = dict(sorted((label.casefold(), label) for label in own.labels))
    row_of = {key: row for row, key in enumerate(ids)}
    rows, lapse_rows = (
        np.array([row_of.get(label.casefold(), -1) for label in column.labels])[column.codes]
        for column in (own, theirs)
    )
    if (unknown := lapse_rows < 0).any():
        problem = f"{id} {quote(theirs.texts()[unknown.argmax()])} has no row in {asked.source}"
        lapsed.refuse(unknown, problem, "write IDs alike in both tables, or delete the row")
    return list(ids.values()), rows, lapse_rows


def _items(asked: TimedTable, taken: Sequence[str], notices: list[str]) -> list[str]:
    keys = set(map(cells.name_key, taken))
    others = [name for name in asked.names if cells.name_key(name) not in keys]
    texts = [name for name in others if isinstance(asked.column(name), Categories)]
    items = [name for name in others if name not in texts]
    notices.append(f"the items are {', '.join(items) or 'none'}; --items chooses others")
    if texts:
        notices.append(f"left out, since they are not numbers: {', '.join(texts)}")
    return items


def _answers(asked: TimedTable, names: Sequence[str]) -> Floats:
    if len(names) > MAX_ITEMS:
        problem = f"has {len(names):,} items, and the limit is {MAX_ITEMS}; choose with --items"
        raise InputError(problem, Place(asked.source))
    values = np.array([asked.numbers(name) for name in names]).reshape(len(names), len(asked))
    for name, column in zip(names, values, strict=True):
        asked.refuse(abs(column) > MAX_ANSWER, f"{name} is too large", "leave it empty")
    return values


def _completed(asked: TimedTable, values: Floats) -> Flags:
    answered: Flags = (values == values).sum(axis=0) > 0
    if not asked.has(COMPLETED):
        if not answered.any():
            problem = "has no answers; give a row for each survey, and a column for each item"
            raise InputError(problem, Place(asked.source))
        return answered
    flags = asked.flags(COMPLETED)
    done: Flags = np.where(np.isnan(flags), answered, flags == 1)
    return done


def _distinct(
    table: TimedTable, rows: Ints, at_ms: Ints, columns: Sequence[OneOrMany], notices: list[str]
) -> Ints:
    """Positions in order of person and time, without repeats."""
    key = ["row", "at_ms"]
    frame = pd.DataFrame(dict(enumerate(columns))).assign(row=rows, at_ms=at_ms)
    unique = frame.drop_duplicates()
    if (clashes := unique.duplicated(key, keep=False)).any():
        first = int(unique.index[clashes][0])
        table.refuse(
            (rows == rows[first]) & (at_ms == at_ms[first]),
            "these rows are for one person at one time, but differ",
            "keep one of them",
        )
    if repeats := len(frame) - len(unique):
        notices.append(f"{table.source}: exact repeats of a row were counted once: {repeats:,}")
    return unique.sort_values(key).index.to_numpy()


def _grouping(asked: TimedTable, name: str, rows: Ints, size: int) -> Grouping:
    column = asked.labels(name)
    labels, codes = np.unique(["", *column.texts()], return_inverse=True)
    own = np.zeros(size, np.int64)
    np.maximum.at(own, rows, codes[1:])
    changes = (codes[1:] != own[rows]) & ~is_missing(column)
    asked.refuse(changes, f"{name} changes within a person", "give each person one value")
    used, own = np.unique(own, return_inverse=True)
    if len(used) > MAX_GROUPS:
        problem = f"{name} has {len(used):,} groups, and the limit is {MAX_GROUPS}; merge some"
        raise InputError(problem, Place(asked.source))
    return Grouping(own, tuple(f"[{name}={label or '(missing)'}]" for label in labels[used]))
