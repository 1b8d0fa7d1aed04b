"""What the loop works on. Each class gives the fields of one table's rows.

An instance is only a row's first values: once the desk is laid out, Python reaches the row itself
through `wiring.cell`.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from outreach_abm.channels.loop.tables import Key, Table, opener
from outreach_abm.core.arrays import Ints
from outreach_abm.core.compiler import constant
from outreach_abm.core.units import NEVER_MS

type Address = int  # Of an array that Python keeps alive; a column has an item per patient.
type Callback = int  # The `id` of a function that Python keeps alive, or 0.


# Heaps that every run has. No node is in heap 0.
BUSY, EXPIRING, FIRST_OWN_HEAP = map(constant, (1, 2, 3))
# Lanes that every channel has. Those of its skills follow.
ANYBODY, NOBODY = map(constant, (0, 1))
END = 0  # The kind that closes a list of marks or effects.
TAPE_ROWS = 8_200  # At a power of two, the columns would compete for one line of the cache.


class Outcome(IntEnum):
    """Each order has exactly one row with an outcome before RETRIED."""

    REACHED = 0
    UNREACHED = 1
    EXPIRED = 2
    CANCELED = 3
    IN_SERVICE = 4
    BACKLOG = 5
    RETRIED = 6  # Unanswered, with attempts left.


REACHED, UNREACHED, EXPIRED, CANCELED, IN_SERVICE, BACKLOG, RETRIED = map(constant, Outcome)


class ContactRows(NamedTuple):
    """The columns of the contact tape. A time that does not apply is NEVER_MS."""

    patient: Ints
    action: Ints
    attempt: Ints
    ordered_ms: Ints
    first_ms: Ints  # The start of the order's first attempt.
    start_ms: Ints
    done_ms: Ints  # When the talk ended, or the order left the queue.
    end_ms: Ints  # When the worker was free again.
    worker: Ints
    outcome: Ints
    source: Ints


# The columns of a line's anonymous callers. The loop fills in the last two.
ARRIVED_MS, HANG_UP_MS, BUSY_MS, ANSWERED_MS, ANSWERED_BY, CALLER_WIDTH = range(6)
# The columns of what was read ahead for each patient, and of what it was read for.
VALUE, UNTIL_MS, FOR_OCCURRENCE, FOR_VERSION, AHEAD_WIDTH = range(5)


@dataclass(slots=True)
class Board:
    patients: int
    days: int
    step_ms: int
    measured_from_ms: int
    stopped: Address
    horizon_ms: Address  # Of one number: when SimPy next has something to do.
    versions: Address  # How often each patient has been touched; 0 if nothing needs to know.
    highest_order: int = 0
    unused_order: int = 0  # The first of a chain.


@dataclass(slots=True)
class Channel:
    wake_ms: int = NEVER_MS  # When it next looks for work.
    open_orders: int = 0
    in_hand: int = 0
    first_worker: int = 0
    workers: int = 0  # 0 for messages, though one worker's row holds the one being sent.
    is_team: int = 0
    # Readings.
    eligible: int = 0
    answer: int = 0
    needs: int = 0
    # Draws.
    answer_key: Key = 0
    tie_key: Key = 0
    orders_had: Address = 0
    attempts_had: Address = 0
    luck: Address = 0
    luck_width: int = 0
    luck_is_used: Address = 0
    draw_luck: Callback = 0
    # Heaps.
    held: int = 0
    first_lane: int = 0
    lanes: int = 0
    first_unassigned: int = 0
    first_caseload: int = 0
    # When an order that is placed at `deadline_of_ms` expires.
    deadline_ms: int = NEVER_MS
    deadline_of_ms: int = NEVER_MS
    find_deadline: Callback = 0
    # Counts, by day and then by whether the order is measured.
    placed: Address = 0
    not_placed: Address = 0
    tape: Address = 0
    tape_rows: int = 0
    drain_tape: Callback = 0

    # Messages are timed from the start of their unbroken run, so that no rounding builds up.
    hours: Address = 0
    gap_ms: float = 0.0
    run_from_ms: int = 0
    run_length: int = 0

    # A set of workers is `words` numbers, with a bit for each.
    words: int = 0
    on_duty: Address = 0
    busy: Address = 0
    members: Address = 0  # A set for each lane.
    duty_ends_ms: int = 0
    change_duty: Callback = 0
    started_ms: int = 0  # The length of the calls begun since duty last changed.
    caught_up_ms: int = -NEVER_MS  # When somebody was last idle with no order ready for anybody.
    without_skill: Address = 0
    worker_of: Address = 0  # Whose caseload each patient is in, or -1; 0 without caseloads.
    must_assign: int = 0
    find_worker: Callback = 0
    callers: Address = 0  # Python replaces the table each day.
    next_caller: int = 0
    patients_ringing: int = 0
    answer_patient: Callback = 0


@dataclass(slots=True)
class Action:
    channel: int = -1
    orders: Address = 0  # Each patient's open order, or 0.
    assigned: Address = 0
    most_attempts: int = 0
    retry_after_ms: int = 0
    hours: Address = 0  # Of the first pair of opening and closing times that is not yet over.
    # Readings.
    priority: int = 0
    cancel_when: int = 0
    # Positions in a call's luck.
    talk: int = 0
    wrap: int = 0
    no_answer: int = 0
    # The first of each list of marks, and then of effects.
    on_attempt: int = 0
    on_reach: int = 0
    on_closing: int = 0
    reached: int = 0
    missed: int = 0
    exhausted: int = 0
    expire: Callback = 0


@dataclass(slots=True)
class Reading:
    """An expression on a contact. Number 0 is the constant 0."""

    value: float = 0.0
    read_anew: Callback = 0  # 0 if the value is constant.
    column: Address = 0  # Python points it at a new one whenever it reads anew.
    until_ms: int = 0  # How long the column holds.
    ahead: Address = 0


@dataclass(slots=True)
class Mark:
    kind: int = END
    column: Address = 0
    value: int = 0
    width: int = 1


class Change(IntEnum):
    TIRE = 1
    FADE = 2
    CHANCE = 3
    WEAKENED_CHANCE = 4  # By fatigue.


@dataclass(slots=True)
class Effect:
    kind: int = END
    reading: int = 0
    column: Address = 0  # For a chance, it may flag the only patients whom it would change.
    timing: Address = 0  # When each patient's fatigue was set, or a fading effect's period.
    half_life_ms: float = 0.0
    key: Key = 0
    call_in_key: Key = 0
    happen: Callback = 0


@dataclass(slots=True)
class Order:
    """Order k waits as node k, and is due to expire as the node `len(orders)` further on."""

    patient: int
    action: int
    rank: float  # Minus its priority.
    ordered_ms: int
    tie: float
    first_ms: int
    attempts: int
    source: int
    ending: int  # How it ends if the attempt in hand goes unanswered; 0 if it may go on.
    next_unused: int


@dataclass(slots=True)
class Worker:
    """Worker k is busy as node `2 * len(orders) + k`."""

    channel: int
    luck: Address  # For the attempt in hand.
    values: Address  # Of its effects, which are read as it starts.
    leaves_ms: int
    is_talking: int
    order: int  # 0 for a patient who has called in.
    patient: int
    action: int
    outcome: int
    start_ms: int
    done_ms: int
    free_ms: int


@dataclass(slots=True)
class Node:
    """Node 0 stands for none, and its key is NEVER_MS."""

    key: float
    second_key: int
    third_key: float
    heap: int
    child: int
    sibling: int
    before: int  # Its previous sibling, or else its parent.


@dataclass(slots=True)
class Heap:
    first: int
    latest: int  # To be pushed; it may have left since.
    is_full: int  # For patients with no worker yet: whether nobody can take them on.


class Desk(NamedTuple):
    board: Table[Board]
    channels: Table[Channel]
    actions: Table[Action]
    readings: Table[Reading]
    marks: Table[Mark]
    effects: Table[Effect]
    orders: Table[Order]
    workers: Table[Worker]
    nodes: Table[Node]
    heaps: Table[Heap]


open_desk = opener(Desk)
