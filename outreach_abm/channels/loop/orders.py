"""An order's life on any channel: placed, queued, held and closed."""

from math import isnan

from outreach_abm.channels.loop.heaps import due_ms, push, remove
from outreach_abm.channels.loop.patients import note, read_for_step, touch
from outreach_abm.channels.loop.records import (
    EXPIRED,
    EXPIRING,
    NOBODY,
    TAPE_ROWS,
    Channel,
    Desk,
    Order,
)
from outreach_abm.channels.loop.tables import address_of
from outreach_abm.core.compiler import ask, compiled, flags, ints, prefetch, tell
from outreach_abm.core.uniforms import draw
from outreach_abm.core.units import DAY_MS, NEVER_MS


@compiled
def channel_of(desk: Desk, order: Order) -> Channel:
    return desk.channels[desk.actions[order.action].channel]


@compiled
def next_tie(channel: Channel, row: int) -> float:
    return draw(channel.tie_key, row, ints(channel.orders_had)[row])


@compiled
def fetch_order(desk: Desk, current: int, following: int) -> None:
    """A batch's numbers run up or down, so two of them tell which are to come."""
    number = current + 16 * (following - current)
    prefetch(address_of(desk.orders[number]), 0)
    prefetch(address_of(desk.orders[number]), 8)
    prefetch(address_of(desk.nodes[number]), 0)


@compiled
def place(
    desk: Desk, row: int, kind: int, priority: float, source: int, ordered_ms: int, now_ms: int
) -> bool:
    """Order an action, if it may be. A priority of NaN stands for the action's own."""
    board, action = desk.board[0], desk.actions[kind]
    channel = desk.channels[action.channel]
    is_free = not ints(action.orders)[row] and not flags(board.stopped)[row]
    is_placed = is_free and read_for_step(desk, channel.eligible, row, now_ms) != 0
    if is_placed and isnan(priority):
        priority = read_for_step(desk, action.priority, row, now_ms)
    counts = ints(channel.placed if is_placed else channel.not_placed)
    counts[2 * min(now_ms // DAY_MS, board.days - 1) + (ordered_ms >= board.measured_from_ms)] += 1
    flags(action.assigned)[row] = 1
    touch(desk, row)
    if not is_placed:
        return False

    number = board.unused_order
    if number:
        board.unused_order = desk.orders[number].next_unused
    else:
        number = board.highest_order = board.highest_order + 1
    fetch_order(desk, number, board.unused_order)
    order = desk.orders[number]
    order.patient, order.action, order.source = row, kind, source
    order.rank, order.ordered_ms, order.tie = -priority, ordered_ms, next_tie(channel, row)
    order.first_ms, order.attempts, order.ending = NEVER_MS, 0, 0
    ints(channel.orders_had)[row] += 1
    ints(action.orders)[row] = number
    channel.open_orders += 1
    if channel.find_deadline:
        if channel.deadline_of_ms != ordered_ms:
            channel.deadline_ms = int(ask(channel.find_deadline, ordered_ms, 0, 0))
            channel.deadline_of_ms = ordered_ms
        keys = (float(max(now_ms, channel.deadline_ms)), ordered_ms, order.tie)
        push(desk.nodes, desk.heaps, EXPIRING, len(desk.orders) + number, keys)
    make_ready(desk, channel, number, now_ms)
    channel.wake_ms = min(channel.wake_ms, now_ms)
    return True


@compiled
def queue(desk: Desk, heap: int, number: int) -> None:
    order = desk.orders[number]
    remove(desk.nodes, desk.heaps, number)
    push(desk.nodes, desk.heaps, heap, number, (order.rank, order.ordered_ms, order.tie))


@compiled
def make_ready(desk: Desk, channel: Channel, number: int, now_ms: int) -> None:
    """Queue an order for the patient's own worker, or else for those with the skill."""
    row = desk.orders[number].patient
    if channel.worker_of and ints(channel.worker_of)[row] >= 0:
        heap = channel.first_caseload + ints(channel.worker_of)[row]
    else:
        lane = int(read_for_step(desk, channel.needs, row, now_ms))
        if lane == NOBODY:
            flags(channel.without_skill)[row] = 1
        heap = lane + (channel.first_unassigned if channel.worker_of else channel.first_lane)
        channel.must_assign = channel.worker_of != 0
    queue(desk, heap, number)


@compiled
def hold(desk: Desk, channel: Channel, number: int, until_ms: int) -> None:
    order = desk.orders[number]
    push(
        desk.nodes, desk.heaps, channel.held, number, (float(until_ms), order.ordered_ms, order.tie)
    )


@compiled
def release_held(desk: Desk, channel: Channel, now_ms: int) -> None:
    while due_ms(desk, channel.held) <= now_ms:
        make_ready(desk, channel, desk.heaps[channel.held].first, now_ms)


@compiled
def write(channel: Channel, order: Order, attempt: tuple[int, int, int, int, int, int]) -> None:
    """Add a row to the tape, as `ContactRows` lays it out."""
    count, start_ms, done_ms, end_ms, worker, outcome = attempt
    cells = (order.patient, order.action, count, order.ordered_ms, order.first_ms)
    cells_after = (start_ms, done_ms, end_ms, worker, outcome, order.source)
    for column, cell in enumerate(cells + cells_after):
        ints(channel.tape)[column * TAPE_ROWS + channel.tape_rows] = cell
    channel.tape_rows += 1
    if channel.tape_rows == TAPE_ROWS:
        tell(channel.drain_tape, 0, 0, 0)


@compiled
def write_unattended(channel: Channel, order: Order, now_ms: int, outcome: int) -> None:
    write(channel, order, (-1, NEVER_MS, now_ms, now_ms, -1, outcome))


@compiled
def close(desk: Desk, number: int, now_ms: int) -> None:
    board, order = desk.board[0], desk.orders[number]
    action, channel = desk.actions[order.action], channel_of(desk, order)
    if channel.find_deadline:
        remove(desk.nodes, desk.heaps, len(desk.orders) + number)
    ints(action.orders)[order.patient] = 0
    channel.open_orders -= 1
    note(desk.marks, action.on_closing, order.patient, now_ms)
    touch(desk, order.patient)
    order.next_unused, board.unused_order = board.unused_order, number


@compiled
def drop(desk: Desk, number: int, now_ms: int, outcome: int) -> None:
    """Close an order that has no attempt in hand."""
    order = desk.orders[number]
    remove(desk.nodes, desk.heaps, number)
    write_unattended(channel_of(desk, order), order, now_ms, outcome)
    close(desk, number, now_ms)


@compiled
def time_out(desk: Desk, number: int, now_ms: int) -> None:
    order = desk.orders[number]
    drop(desk, number, now_ms, EXPIRED)
    expire = desk.actions[order.action].expire
    if expire:
        tell(expire, order.patient, 0, now_ms)
