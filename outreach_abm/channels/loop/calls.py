"""A team takes callers first, and then orders. Its lowest idle worker is offered each call."""

from outreach_abm.channels.loop.attempts import begin, conclude, pick
from outreach_abm.channels.loop.heaps import due_ms, precedes, push, remove
from outreach_abm.channels.loop.orders import make_ready, queue, release_held
from outreach_abm.channels.loop.records import (
    ANSWERED_BY,
    ANSWERED_MS,
    ANYBODY,
    ARRIVED_MS,
    BUSY,
    BUSY_MS,
    CALLER_WIDTH,
    HANG_UP_MS,
    Channel,
    Desk,
)
from outreach_abm.core.compiler import ask, compiled, ints, lowest_bit, tell


@compiled
def _idle_worker(team: Channel, lane: int) -> int:
    """The first who is idle and may serve a lane, or -1."""
    for word in range(team.words):
        members = ints(team.members)[lane * team.words + word]
        idle = members & ints(team.on_duty)[word] & ~ints(team.busy)[word]
        if idle:
            return 64 * word + lowest_bit(idle)
    return -1


@compiled
def _keep_busy(desk: Desk, number: int, until_ms: int) -> None:
    push(
        desk.nodes, desk.heaps, BUSY, 2 * len(desk.orders) + number, (float(until_ms), number, 0.0)
    )


@compiled
def end_call(desk: Desk, now_ms: int) -> None:
    """The worker who is first due ends a talk, or a wrap-up."""
    node = desk.heaps[BUSY].first
    remove(desk.nodes, desk.heaps, node)
    number = node - 2 * len(desk.orders)
    worker = desk.workers[number]
    if worker.is_talking:
        conclude(desk, number, now_ms)
    if worker.free_ms > now_ms:
        _keep_busy(desk, number, worker.free_ms)
    else:
        team = desk.channels[worker.channel]
        member = number - team.first_worker
        ints(team.busy)[member >> 6] ^= 1 << (member & 63)
        team.wake_ms = now_ms


@compiled
def offer_work(desk: Desk, team: Channel, now_ms: int) -> int:
    """Give every idle worker a call, if there is one. Return when to look again."""
    if now_ms >= team.duty_ends_ms:
        _change_duty(desk, team, now_ms)
    release_held(desk, team, now_ms)
    if team.must_assign:
        _assign(desk, team, now_ms)
    while _idle_worker(team, ANYBODY) >= 0:
        caller = ints(team.callers + 8 * CALLER_WIDTH * team.next_caller)
        arrived_ms, member = caller[ARRIVED_MS], -1
        if team.patients_ringing:
            member = int(ask(team.answer_patient, arrived_ms, 0, now_ms))
        if member >= 0:
            begin(desk, desk.workers[team.first_worker + member], now_ms)
        elif arrived_ms <= now_ms:
            team.next_caller += 1
            # With no patience at all, a caller still gets a worker who is free on arrival.
            if caller[HANG_UP_MS] <= now_ms and arrived_ms < now_ms:
                continue
            member = caller[ANSWERED_BY] = _idle_worker(team, ANYBODY)
            caller[ANSWERED_MS] = now_ms
            worker = desk.workers[team.first_worker + member]
            worker.done_ms = worker.free_ms = now_ms + caller[BUSY_MS]
        else:
            number, member = _best_order(desk, team)
            if not number:
                if _is_caught_up(desk, team):
                    team.caught_up_ms = now_ms
                return min(team.duty_ends_ms, due_ms(desk, team.held), int(arrived_ms))
            if not pick(desk, team.first_worker + member, number, now_ms):
                continue
        worker = desk.workers[team.first_worker + member]
        ints(team.busy)[member >> 6] ^= 1 << (member & 63)
        team.started_ms += worker.free_ms - now_ms
        _keep_busy(desk, team.first_worker + member, worker.done_ms)
    return team.duty_ends_ms


@compiled
def _best_order(desk: Desk, team: Channel) -> tuple[int, int]:
    """The first order that an idle worker may take, or 0, and that worker."""
    if team.worker_of:
        for member in range(team.workers):
            idle = ints(team.on_duty)[member >> 6] & ~ints(team.busy)[member >> 6]
            number = desk.heaps[team.first_caseload + member].first
            if number and idle >> (member & 63) & 1:
                return number, member
    best, taker = 0, -1
    for lane in range(team.lanes):
        number = desk.heaps[team.first_lane + lane].first
        if number and (not best or precedes(desk.nodes, number, best)):
            member = _idle_worker(team, lane)
            if member >= 0:
                best, taker = number, member
    return best, taker


@compiled
def _is_caught_up(desk: Desk, team: Channel) -> bool:
    # A team's heaps of ready orders are numbered one after another.
    count = 2 * team.lanes + team.workers if team.worker_of else team.lanes
    ready = 0
    for heap in range(team.first_lane, team.first_lane + count):
        ready |= desk.heaps[heap].first
    return not ready


@compiled
def _change_duty(desk: Desk, team: Channel, now_ms: int) -> None:
    tell(team.change_duty, 0, 0, now_ms)
    if team.worker_of:
        team.must_assign = 1
        for member in range(team.workers):
            if desk.workers[team.first_worker + member].leaves_ms <= now_ms:
                caseload = desk.heaps[team.first_caseload + member]
                while caseload.first:
                    make_ready(desk, team, caseload.first, now_ms)


@compiled
def _assign(desk: Desk, team: Channel, now_ms: int) -> None:
    """Find a worker for the patients who have none, in queue order."""
    team.must_assign = 0
    for lane in range(team.lanes):
        desk.heaps[team.first_unassigned + lane].is_full = 0
    while True:
        best = best_lane = 0
        for lane in range(team.lanes):
            heap = desk.heaps[team.first_unassigned + lane]
            is_open = heap.first and not heap.is_full
            if is_open and (not best or precedes(desk.nodes, heap.first, best)):
                best, best_lane = heap.first, lane
        if not best:
            return
        row = desk.orders[best].patient
        member = int(ask(team.find_worker, row, best_lane, now_ms))
        if member < 0:
            desk.heaps[team.first_unassigned + best_lane].is_full = 1
            continue
        # The patient's other orders must not wait behind those whom nobody can take on.
        for kind in range(len(desk.actions)):
            orders = desk.actions[kind].orders
            number = ints(orders)[row] if orders else 0
            if 0 <= desk.nodes[number].heap - team.first_unassigned < team.lanes:
                queue(desk, team.first_caseload + member, number)
