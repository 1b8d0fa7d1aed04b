"""One attempt, by a call or a message, from its start to its effects."""

from outreach_abm.channels.loop.heaps import remove
from outreach_abm.channels.loop.orders import close, drop, fetch_order, hold, time_out, write
from outreach_abm.channels.loop.patients import (
    note,
    play_effects,
    read,
    read_effects,
    read_for_step,
    touch,
)
from outreach_abm.channels.loop.records import (
    CANCELED,
    END,
    REACHED,
    RETRIED,
    UNREACHED,
    Action,
    Channel,
    Desk,
    Order,
    Worker,
)
from outreach_abm.core.compiler import compiled, flags, floats, ints, prefetch, tell
from outreach_abm.core.uniforms import draw
from outreach_abm.patients.history import Marking


@compiled
def opens_ms(timed: Action | Channel, now_ms: int) -> int:
    """When its hours next allow work. They are pairs of times, and it steps past those gone by."""
    while ints(timed.hours)[1] <= now_ms:
        timed.hours += 2 * 8  # Bytes.
    return max(now_ms, int(ints(timed.hours)[0]))


@compiled
def _allowed_from_ms(desk: Desk, action: Action, row: int, now_ms: int) -> int:
    allowed_ms, number = opens_ms(action, now_ms) if action.hours else now_ms, action.on_attempt
    while desk.marks[number].kind != END:
        mark = desk.marks[number]
        if mark.kind == Marking.LIMIT:
            allowed_ms = max(allowed_ms, ints(mark.column)[mark.width * row])
        number += 1
    return allowed_ms


@compiled
def _take_turn(channel: Channel, worker: Worker, row: int) -> int:
    """Give the worker the luck of this patient's next attempt."""
    turn: int = ints(channel.attempts_had)[row]
    if channel.luck_width > 1:
        if flags(channel.luck_is_used)[row]:
            tell(channel.draw_luck, 0, 0, 0)
        flags(channel.luck_is_used)[row] = 1
        for position in range(1, channel.luck_width):
            floats(worker.luck)[position] = floats(channel.luck)[
                row * channel.luck_width + position
            ]
    floats(worker.luck)[0] = turn
    ints(channel.attempts_had)[row] += 1
    return turn


@compiled
def _effects_of(action: Action, outcome: int) -> int:
    if outcome == REACHED:
        return action.reached
    return action.missed if outcome == RETRIED else action.exhausted


@compiled
def _fetch_patient(desk: Desk, channel: Channel, order: Order) -> None:
    """Patients come in random order, and waiting for memory would take longer than the work."""
    action, row = desk.actions[order.action], order.patient
    prefetch(action.orders, row)
    prefetch(channel.attempts_had, row)
    number = action.reached
    while desk.effects[number].kind != END:
        effect = desk.effects[number]
        prefetch(effect.column, row)
        prefetch(effect.timing, row)
        prefetch(desk.readings[effect.reading].column, row)
        number += 1


@compiled
def pick(desk: Desk, worker_number: int, number: int, now_ms: int) -> bool:
    """Start an attempt at an order, unless it must wait or is no longer needed."""
    worker, order = desk.workers[worker_number], desk.orders[number]
    channel, action, row = desk.channels[worker.channel], desk.actions[order.action], order.patient
    heap = desk.heaps[desk.nodes[number].heap]
    remove(desk.nodes, desk.heaps, number)
    fetch_order(desk, number, heap.first)
    _fetch_patient(desk, channel, desk.orders[heap.first])
    allowed_ms = _allowed_from_ms(desk, action, row, now_ms)
    if allowed_ms > now_ms:
        hold(desk, channel, number, allowed_ms)
        return False
    if read_for_step(desk, action.cancel_when, row, now_ms):
        drop(desk, number, now_ms, CANCELED)
        return False

    turn = _take_turn(channel, worker, row)
    order.attempts += 1
    order.first_ms = min(order.first_ms, now_ms)
    if draw(channel.answer_key, row, turn) < read(desk, channel.answer, row, turn, now_ms):
        worker.outcome = REACHED
    else:
        worker.outcome = RETRIED if order.attempts < action.most_attempts else UNREACHED
    worker.order, worker.patient, worker.action = number, row, order.action
    begin(desk, worker, now_ms)
    channel.in_hand += 1
    note(desk.marks, action.on_attempt, row, now_ms)
    touch(desk, row)
    return True


@compiled
def begin(desk: Desk, worker: Worker, now_ms: int) -> None:
    """The worker has the patient, the action, the luck and the outcome."""
    action, luck = desk.actions[worker.action], floats(worker.luck)
    read_effects(desk, worker, _effects_of(action, worker.outcome), now_ms)
    worker.is_talking = 1
    worker.start_ms = worker.done_ms = worker.free_ms = now_ms
    if action.talk and worker.outcome == REACHED:
        worker.done_ms += int(luck[action.talk])
        worker.free_ms = worker.done_ms + int(luck[action.wrap])
    elif action.talk:
        worker.done_ms = worker.free_ms = now_ms + int(luck[action.no_answer])


@compiled
def write_attempt(desk: Desk, worker_number: int, now_ms: int, outcome: int) -> None:
    worker = desk.workers[worker_number]
    channel, order = desk.channels[worker.channel], desk.orders[worker.order]
    who = worker_number - channel.first_worker if channel.is_team else -1
    write(channel, order, (order.attempts, worker.start_ms, now_ms, worker.free_ms, who, outcome))


@compiled
def conclude(desk: Desk, worker_number: int, now_ms: int) -> None:
    """The talk is over, or nobody answered."""
    worker = desk.workers[worker_number]
    channel, action = desk.channels[worker.channel], desk.actions[worker.action]
    number, worker.is_talking = worker.order, 0
    if number:
        channel.in_hand -= 1
        write_attempt(desk, worker_number, now_ms, worker.outcome)
        if worker.outcome != RETRIED:
            close(desk, number, now_ms)
        elif desk.orders[number].ending:
            drop(desk, number, now_ms, desk.orders[number].ending)
        elif channel.find_deadline and desk.nodes[len(desk.orders) + number].key <= now_ms:
            time_out(desk, number, now_ms)
        else:
            hold(desk, channel, number, now_ms + action.retry_after_ms)
    if worker.outcome == REACHED:
        note(desk.marks, action.on_reach, worker.patient, now_ms)
    play_effects(desk, worker_number, _effects_of(action, worker.outcome), now_ms)
