"""What Python can ask of the loop. Each takes the address of the desk's directory."""

import numpy as np

from outreach_abm.channels.loop.attempts import write_attempt
from outreach_abm.channels.loop.calls import end_call, offer_work
from outreach_abm.channels.loop.heaps import due_ms, remove
from outreach_abm.channels.loop.messages import send
from outreach_abm.channels.loop.orders import (
    channel_of,
    drop,
    next_tie,
    place,
    time_out,
    write_unattended,
)
from outreach_abm.channels.loop.records import (
    BACKLOG,
    BUSY,
    EXPIRING,
    IN_SERVICE,
    Address,
    open_desk,
)
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.clock import Phase
from outreach_abm.core.compiler import entry, ints, prefetch

_POSITION = 2**32 - 1
_CALLS_END, _EXPIRY, _PICKS = map(int, (Phase.CALLS_END, Phase.EXPIRY, Phase.PICKS))


@entry
def run(at: Address, woken_ms: int, woken_phase: int) -> tuple[int, int]:
    """Work ahead of the clock until SimPy has something due. Return the next time and phase."""
    desk = open_desk(at)
    horizon_ms = ints(desk.board[0].horizon_ms)
    while True:
        now_ms, phase = due_ms(desk, BUSY), _CALLS_END
        if due_ms(desk, EXPIRING) < now_ms:
            now_ms, phase = due_ms(desk, EXPIRING), _EXPIRY
        for number in range(len(desk.channels)):
            if desk.channels[number].wake_ms < now_ms:
                now_ms, phase = desk.channels[number].wake_ms, _PICKS + number
        if now_ms >= horizon_ms[0] and (now_ms, phase) > (woken_ms, woken_phase):
            return now_ms, phase
        woken_ms = -1

        if phase == _CALLS_END:
            end_call(desk, now_ms)
        elif phase == _EXPIRY:
            timer = desk.heaps[EXPIRING].first
            remove(desk.nodes, desk.heaps, timer)
            # An order that is in no heap has an attempt in hand, which is always finished.
            if desk.nodes[timer - len(desk.orders)].heap:
                time_out(desk, timer - len(desk.orders), now_ms)
        else:
            channel = desk.channels[phase - _PICKS]
            if channel.is_team:
                channel.wake_ms = offer_work(desk, channel, now_ms)
            else:
                channel.wake_ms = send(desk, channel, now_ms)


@entry
def draw_turns(at: Address, rows: Ints, kinds: Ints, turns: Ints) -> None:
    """For each order, its draw for ties, and its position in the lowest bits, to be sorted.

    Every batch passes here, and so is checked here.
    """
    desk = open_desk(at)
    for position in range(len(rows)):
        assert 0 <= rows[position] < desk.board[0].patients, "a policy named an unknown patient"
        assert 0 <= kinds[position] < len(desk.actions), "a policy named an unknown action"
        channel = desk.actions[kinds[position]].channel
        assert channel >= 0, "a policy ordered an action that it had not declared"
        tie = next_tie(desk.channels[channel], rows[position])
        turns[position] = (int(tie * 2**31) << 32) + position


@entry
def place_all(
    at: Address,
    orders: tuple[Ints, Ints, Floats, Ints],
    turns: Ints,
    ordered_ms: int,
    now_ms: int,
    placed: Flags,
) -> None:
    """Orders are patients, actions, priorities and sources; of the last two, one may serve all."""
    desk, (rows, kinds, priority, source) = open_desk(at), orders
    for turn in range(len(turns)):
        coming = np.uint64(turns[min(turn + 8, len(turns) - 1)] & _POSITION)
        action = desk.actions[kinds[coming]]
        prefetch(action.orders, rows[coming])
        prefetch(desk.channels[action.channel].orders_had, rows[coming])
        k = np.uint64(turns[turn] & _POSITION)
        its_priority = priority[k] if len(priority) > 1 else priority[0]
        its_source = source[k] if len(source) > 1 else source[0]
        placed[k] = place(desk, rows[k], kinds[k], its_priority, its_source, ordered_ms, now_ms)


@entry
def place_one(at: Address, row: int, kind: int, source: int, now_ms: int) -> None:
    place(open_desk(at), row, kind, np.nan, source, now_ms, now_ms)


@entry
def end(at: Address, number: int, now_ms: int, outcome: int) -> None:
    """End an open order: now if it waits, or else if the attempt in hand goes unanswered."""
    desk = open_desk(at)
    if desk.nodes[number].heap:
        drop(desk, number, now_ms, outcome)
    elif not desk.orders[number].ending:
        desk.orders[number].ending = outcome


@entry
def finish(at: Address, now_ms: int) -> None:
    """Write down the orders that the run leaves open."""
    desk = open_desk(at)
    for number in range(len(desk.workers)):
        if desk.workers[number].is_talking and desk.workers[number].order:
            write_attempt(desk, number, now_ms, IN_SERVICE)
    for number in range(1, desk.board[0].highest_order + 1):
        if desk.nodes[number].heap:
            order = desk.orders[number]
            write_unattended(channel_of(desk, order), order, now_ms, BACKLOG)
