"""One compiled pass over a channel's tape, for its counts, costs and waits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outreach_abm.channels.loop.records import CANCELED, REACHED, RETRIED, ContactRows, Outcome
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.compiler import entry, prefetch
from outreach_abm.core.units import DAY_MS, NEVER_MS

# What is summed: the rows with each outcome, and then these.
ATTEMPTS, COST, SUMS = range(len(Outcome), len(Outcome) + 3)
# What became of an order.
NEVER_ATTEMPTED, DUE, TRIED_IN_TIME, REACHED_IN_TIME, FATES = range(5)
# A bin of waits holds their count and their sum. With 128 for each doubling, none is 1% wide.
BINS = 43 * 128
_index: Any = np.uint64
_DAY_MS, _AHEAD = _index(DAY_MS), _index(16)


class Tally(NamedTuple):
    """All but `daily` leave out the orders of the warm-up."""

    daily: Floats  # By sum and day.
    totals: Floats
    groups: NDArray[np.int32]  # By patient and grouping: a row of the next two tables.
    waits_ms: Floats
    fates: Floats
    reached: Flags  # By patient.


@entry
def add_rows(
    tally: Tally, rows: ContactRows, cost: Floats, deadline_ms: Ints, measured_from_ms: int
) -> None:
    end_ms, last = tally.daily.shape[1] * DAY_MS, _index(len(cost) - 1)
    groups_at, groups_step = np.int64(tally.groups.ctypes.data), tally.groups.strides[0]
    # An unsigned index is quicker, as it is not checked for its sign.
    for row in range(_index(len(cost))):
        prefetch(int(groups_at + groups_step * rows.patient[min(row + _AHEAD, last)]), 0)
        outcome, start_ms, done_ms = (
            _index(rows.outcome[row]),
            rows.start_ms[row],
            rows.done_ms[row],
        )
        ordered_ms, first_ms = rows.ordered_ms[row], rows.first_ms[row]
        is_measured = ordered_ms >= measured_from_ms
        # What ends at midnight belongs to the day before, unless it also began then.
        ended_ms = min(max(done_ms - 1, ordered_ms, 0), end_ms - 1)
        if start_ms != NEVER_MS:
            ended_ms, day = max(ended_ms, start_ms), _index(start_ms) // _DAY_MS
            tally.daily[ATTEMPTS, day] += 1
            tally.daily[COST, day] += cost[row]
            tally.totals[ATTEMPTS] += is_measured
            tally.totals[COST] += is_measured * cost[row]
        tally.daily[outcome, _index(ended_ms) // _DAY_MS] += 1
        tally.totals[outcome] += is_measured
        if not is_measured or rows.outcome[row] == RETRIED:
            continue

        patient, is_reached = _index(rows.patient[row]), rows.outcome[row] == REACHED
        if is_reached:
            tally.reached[patient] = True
        wait_ms = max(min(first_ms, done_ms) - ordered_ms, 0)
        # A float's top bits are its doubling, from 127, and then which 128th of that it is in.
        wait_bin = _index(min((np.float32(wait_ms + 1).view(np.int32) >> 16) - 127 * 128, BINS - 1))
        is_due = deadline_ms[row] < end_ms and rows.outcome[row] != CANCELED
        for grouping in range(_index(tally.groups.shape[1])):
            group = _index(tally.groups[patient, grouping])
            tally.waits_ms[group, wait_bin, 0] += 1
            tally.waits_ms[group, wait_bin, 1] += wait_ms
            if first_ms == NEVER_MS:
                tally.fates[group, NEVER_ATTEMPTED] += 1
            if is_due:
                tally.fates[group, DUE] += 1
                tally.fates[group, TRIED_IN_TIME] += first_ms <= deadline_ms[row]
                tally.fates[group, REACHED_IN_TIME] += is_reached and start_ms <= deadline_ms[row]
