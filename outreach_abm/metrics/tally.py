"""One compiled pass over a channel's tape, for its counts, costs and waits."""

from math import log
from typing import NamedTuple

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
# Each bin of waits is 1% wide, and holds their count and their sum.
BINS, _BINS_PER_E = 3_000, 1 / log(1.01)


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
    days = tally.daily.shape[1]
    groups_at, groups_step = np.int64(tally.groups.ctypes.data), tally.groups.strides[0]
    for row in range(len(cost)):
        prefetch(int(groups_at + groups_step * rows.patient[min(row + 16, len(cost) - 1)]), 0)
        outcome, start_ms, done_ms = rows.outcome[row], rows.start_ms[row], rows.done_ms[row]
        is_measured = rows.ordered_ms[row] >= measured_from_ms
        # What ends at midnight belongs to the day before, unless it also began then.
        ended_ms = min(max(done_ms - 1, rows.ordered_ms[row], 0), days * DAY_MS - 1)
        if start_ms != NEVER_MS:
            ended_ms, day = max(ended_ms, start_ms), start_ms // DAY_MS
            tally.daily[ATTEMPTS, day] += 1
            tally.daily[COST, day] += cost[row]
            tally.totals[ATTEMPTS] += is_measured
            tally.totals[COST] += is_measured * cost[row]
        tally.daily[outcome, ended_ms // DAY_MS] += 1
        tally.totals[outcome] += is_measured
        if not is_measured or outcome == RETRIED:
            continue

        patient, first_ms = rows.patient[row], rows.first_ms[row]
        if outcome == REACHED:
            tally.reached[patient] = True
        wait_ms = max(min(first_ms, done_ms) - rows.ordered_ms[row], 0)
        wait_bin = min(int(log(np.float32(wait_ms + 1)) * _BINS_PER_E), BINS - 1)
        for grouping in range(tally.groups.shape[1]):
            group = tally.groups[patient, grouping]
            tally.waits_ms[group, wait_bin, 0] += 1
            tally.waits_ms[group, wait_bin, 1] += wait_ms
            if first_ms == NEVER_MS:
                tally.fates[group, NEVER_ATTEMPTED] += 1
            if deadline_ms[row] < days * DAY_MS and outcome != CANCELED:
                tally.fates[group, DUE] += 1
                tally.fates[group, TRIED_IN_TIME] += first_ms <= deadline_ms[row]
                is_in_time = outcome == REACHED and start_ms <= deadline_ms[row]
                tally.fates[group, REACHED_IN_TIME] += is_in_time
