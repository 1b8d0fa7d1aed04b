"""A message channel. It sends in batches wherever that gives what one by one would."""

from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from outreach_abm.channels.channel import Channel
from outreach_abm.channels.luck import OCCURRENCE
from outreach_abm.channels.orders import Entry, Outcome
from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany
from outreach_abm.core.clock import Phase, Process
from outreach_abm.core.units import DAY_MS, NEVER_MS, SECOND_MS
from outreach_abm.scenario import schema, times

if TYPE_CHECKING:
    from outreach_abm.channels.switchboard import Switchboard

# Fewer messages than this go faster one by one.
SMALLEST_BATCH = 24


class Lot(NamedTuple):
    """Queue entries, as columns."""

    rank: Floats
    ordered_ms: Ints
    tie: Floats
    slot: Ints
    ticket: Ints

    def part(self, chosen: Ints | Flags | slice) -> "Lot":
        return Lot._make(column[chosen] for column in self)

    def row(self, size: int) -> Ints:
        # NumPy divides several times as fast as it takes a remainder.
        return self.slot - self.slot // size * size

    def entry(self, position: int) -> Entry:
        return cast(Entry, tuple([column.item(position) for column in self]))

    def entries(self) -> list[Entry]:
        return list(zip(*(column.tolist() for column in self), strict=True))

    def queue_order(self) -> Ints:
        if self.rank.min() == self.rank.max() and self.ordered_ms.min() == self.ordered_ms.max():
            return self.tie.argsort()
        return np.lexsort((self.tie, self.ordered_ms, self.rank))


class Outbox(Channel):
    """Without a rate, a batch goes at one instant.

    With one, a batch takes time, and calls go on meanwhile. If its messages can touch nothing
    but their own patients, it is planned: each has a time in `due_ms`, and is sent, as of that
    time, when anything next reads or calls the patient.
    """

    def __init__(self, name: str, spec: schema.MessageChannel, board: "Switchboard") -> None:
        super().__init__(name, board, spec.delivered)
        self.hours = self.calendar.weekly(times.EVERY_DAY, spec.hours)
        self.gap_ms = 0.0 if spec.per_second is None else SECOND_MS / spec.per_second
        self.may_plan = False
        self._ready: list[Entry] = []
        self._lots: list[Lot] = []
        self._held_lots: list[tuple[int, int, Lot]] = []
        self._serial = count()
        self._position = np.zeros(self._size, np.int32)
        # Sends are timed from the start of their unbroken run, so that no rounding builds up.
        self._run_from_ms = self._run_length = 0
        self._planned: Lot | None = None
        self._planned_ms: Ints = np.zeros(0, np.int64)
        self._plan_ends_ms = self._caught_up_ms = 0
        self._last_planned: Entry | None = None

    @property
    def is_self_contained(self) -> bool:
        """Whether a message can neither add work nor change when another is sent."""
        for action in self.actions.values():
            spec, effects = action.spec, action.effects
            if spec.then or spec.cancel_when or spec.respond_after_ms.constant != 0:
                return False
            if action.most_attempts > 1 or effects.after_reach:
                return False
        return not self.limits and not self._reads_backlog

    @cached_property
    def _reads_backlog(self) -> bool:
        """Each message changes the backlog, so the next cannot be read along with it."""
        terms = [self._answer]
        for action in self.actions.values():
            terms += [term for _, term in action.effects.reached.varying]
            terms += [action.cancel_when] if action.cancel_when else []
        return any(name.name == "backlog" for term in terms for name in term.expression.references)

    def become_planner(self) -> None:
        """A planned message shows only after its instant, so this channel goes last in each."""
        self.may_plan = True
        self._phase = Phase.PICKS + len(self._board.scenario.channels)

    def _queue_many(
        self, rank: Floats, ordered_ms: int, tie: Floats, slots: Ints, tickets: Ints, now_ms: int
    ) -> None:
        self._lots.append(Lot(rank, np.full(len(slots), ordered_ms), tie, slots, tickets))
        self._alarm.bring_forward(now_ms, self._phase)

    def _queue_one(self, entry: Entry, now_ms: int) -> None:
        heappush(self._ready, entry)
        if self._last_planned is None or entry < self._last_planned:
            self._alarm.bring_forward(now_ms, self._phase)

    def _work(self) -> Process:
        env, now_ms, wake_ms = self._board.env, 0, 0
        while True:
            if env.peek() <= wake_ms:
                yield self._alarm.set(wake_ms, self._phase)
                wake_ms = int(env.now)
            now_ms = wake_ms
            if self._planned is not None:
                self.replan(now_ms + (now_ms == self._plan_ends_ms))
            while self._held and self._held[0][0] <= now_ms:
                heappush(self._ready, heappop(self._held)[1])
            while self._held_lots and self._held_lots[0][0] <= now_ms:
                self._lots.append(heappop(self._held_lots)[2])
            wake_ms = min(self._send_next(now_ms), now_ms + DAY_MS)
            for held in (self._held, self._held_lots):
                wake_ms = min(wake_ms, held[0][0]) if held else wake_ms

    def _time_of(self, position: int) -> int:
        return self._run_from_ms + int(position * self.gap_ms + 1e-6)

    def _send_next(self, now_ms: int) -> int:
        """Send what can go now, or plan it. Return when to look again."""
        if not self._ready and not self._lots:
            return NEVER_MS
        opens_ms, closes_ms = self.hours.window(now_ms)
        free_ms = self._time_of(self._run_length)
        if max(opens_ms, free_ms) > now_ms:
            return max(opens_ms, free_ms)
        if free_ms < now_ms:
            self._run_from_ms, self._run_length = now_ms, 0
        self._board.catch_up(now_ms)
        waiting = len(self._ready) + sum(len(lot.slot) for lot in self._lots)
        may_batch = self.may_plan if self.gap_ms else not self._reads_backlog
        if waiting >= SMALLEST_BATCH and may_batch:
            return self._send_batch(self._gather(), now_ms, closes_ms)
        while self._lots:
            for entry in self._lots.pop().entries():
                heappush(self._ready, entry)
        self._run_length += self._send_one(heappop(self._ready), now_ms)
        return now_ms

    def _gather(self) -> Lot:
        """Take every ready order that is still open."""
        lots, self._lots = self._lots, []
        if self._ready:
            lots.append(Lot._make(map(np.array, zip(*self._ready, strict=True))))
            self._ready = []
        lot = lots[0] if len(lots) == 1 else Lot._make(map(np.concatenate, zip(*lots, strict=True)))
        is_open = self._book.ticket[lot.slot] == lot.ticket
        return lot if is_open.all() else lot.part(is_open)

    def _send_batch(self, lot: Lot, now_ms: int, closes_ms: int) -> int:
        if not len(lot.slot):
            return now_ms
        if self._repeats_a_patient(lot):
            if self.gap_ms:
                # A patient's first message could cancel the second and move all that follow.
                self.may_plan = False
                self._lots.append(lot)
                return now_ms
            lot = lot.part(lot.queue_order())
            first = np.zeros(len(lot.slot), np.bool_)
            first[np.unique(lot.slot % self._size, return_index=True)[1]] = True
            self._lots.append(lot.part(~first))
            lot = lot.part(first)
        for action in self.actions.values():
            if action.is_gated:
                lot = self._gate(lot, action.number, now_ms)
                if action.hours and (window := action.hours.window(now_ms))[0] <= now_ms:
                    closes_ms = min(closes_ms, window[1])
        if not len(lot.slot):
            return now_ms
        if not self.gap_ms:
            self._send(lot, np.full(len(lot.slot), now_ms))
            return now_ms
        return self._plan(lot, closes_ms)

    def _repeats_a_patient(self, lot: Lot) -> bool:
        rows, positions = lot.row(self._size), np.arange(len(lot.slot), dtype=np.int32)
        self._position[rows] = positions
        return bool((self._position[rows] != positions).any())

    def _gate(self, lot: Lot, number: int, now_ms: int) -> Lot:
        """Hold or cancel those orders for one action that may not go now."""
        action = self.actions[number]
        mine = (lot.slot // self._size == number).nonzero()[0]
        if not len(mine):
            return lot
        rows = lot.slot[mine] % self._size
        allowed_ms = np.broadcast_to(self.allowed_from(action, rows, now_ms), len(rows))
        out = allowed_ms > now_ms
        self._hold(lot.part(mine[out]), allowed_ms[out])
        if action.cancel_when:
            free = (~out).nonzero()[0]
            holds = action.cancel_when.many(rows[free], now_ms, now_ms // self._step_ms)
            canceled = free.compress(holds)
            for slot in lot.slot[mine[canceled]].tolist():
                self.drop(slot, now_ms, Outcome.CANCELED)
            out[canceled] = True
        return lot.part(np.delete(np.arange(len(lot.slot)), mine[out]))

    def _hold(self, lot: Lot, until_ms: Ints) -> None:
        if len(until_ms) and until_ms.min() == until_ms.max():
            heappush(self._held_lots, (int(until_ms[0]), next(self._serial), lot))
        else:
            for held in zip(until_ms.tolist(), lot.entries(), strict=True):
                heappush(self._held, held)

    def _plan(self, lot: Lot, closes_ms: int) -> int:
        # The lot stays in patient order, in which columns are read fastest.
        order = lot.queue_order()
        positions = self._run_length + np.arange(len(order))
        in_turn_ms = self._run_from_ms + (positions * self.gap_ms + 1e-6).astype(np.int64)
        fit = int(in_turn_ms.searchsorted(closes_ms))
        self._last_planned, self._plan_ends_ms = lot.entry(order[fit - 1]), int(in_turn_ms[fit - 1])
        at_ms = np.empty_like(in_turn_ms)
        at_ms[order] = in_turn_ms
        if fit < len(order):
            self._lots.append(lot.part(order[fit:]))
            fits = (at_ms < closes_ms).nonzero()[0]
            lot, at_ms = lot.part(fits), at_ms[fits]
        self._planned, self._planned_ms, self._caught_up_ms = lot, at_ms, int(in_turn_ms[0])
        rows = lot.row(self._size)
        self._board.due_ms[rows] = at_ms
        self._board.has_plan = True
        self._position[rows] = np.arange(fit)
        return self._plan_ends_ms

    def catch_up(self, now_ms: int) -> None:
        """Send the planned messages that were due before now."""
        if self._planned is None or now_ms <= self._caught_up_ms:
            return
        self._caught_up_ms = now_ms
        lot, at_ms = self._planned, self._planned_ms
        rows = lot.row(self._size)
        due = self._board.due_ms[rows] < now_ms
        if not due.all():
            some = due.nonzero()[0]
            lot, at_ms, rows = lot.part(some), at_ms[some], rows[some]
        self._board.due_ms[rows] = NEVER_MS
        if len(rows):
            self._send(lot, at_ms)

    def catch_up_patient(self, row: int) -> None:
        """Send one patient's planned message, which is due."""
        assert self._planned is not None
        at_ms, self._due_ms[row] = self._due_ms[row], NEVER_MS
        self._send_one(self._planned.entry(self._position[row]), at_ms)

    def replan(self, now_ms: int) -> None:
        """Catch up, and put the rest of the plan back in the queue."""
        if self._planned is None:
            return
        self.catch_up(now_ms)
        rest = self._planned.part((self._planned_ms >= now_ms).nonzero()[0])
        self._run_length += len(self._planned_ms) - len(rest.slot)
        self._planned = self._last_planned = None
        self._board.has_plan = False
        if len(rest.slot):
            self._board.due_ms[rest.row(self._size)] = NEVER_MS
            self._lots.append(rest)
        self._alarm.bring_forward(now_ms, self._phase)

    def _send_one(self, entry: Entry, now_ms: int) -> bool:
        if attempt := self._pick(entry, -1, now_ms):
            self._conclude(attempt)
        return attempt is not None

    def _send(self, lot: Lot, at_ms: Ints) -> None:
        """Attempt orders for distinct patients. A failure with a sequel goes the way of a call."""
        book, slots = self._book, lot.slot
        numbers = slots // self._size
        rows = slots - numbers * self._size
        luck = self._luck.many(rows)
        delivered = np.ones(len(rows), np.bool_)
        if self._answer_draw is not None:
            chance = self._answer.constant
            if chance is None:
                chance = self._answer.many(rows, at_ms, luck[OCCURRENCE].astype(np.int64))
            delivered = luck[self._answer_draw] < chance
        if self._failures_have_sequels and not delivered.all():
            failed = ~delivered
            self._luck.give_back(rows[failed])
            for case in zip(lot.part(failed).entries(), at_ms[failed].tolist(), strict=True):
                self._send_one(*case)
            lot, at_ms, luck = lot.part(delivered), at_ms[delivered], luck[:, delivered]
            slots, numbers, rows = lot.slot, numbers[delivered], rows[delivered]
            delivered = delivered[delivered]

        attempts: OneOrMany = 1
        first_ms = at_ms
        if self._failures_have_sequels:
            attempts, first_ms = book.attempts[slots] + 1, np.minimum(book.first_ms[slots], at_ms)
        outcome = np.where(delivered, Outcome.REACHED, Outcome.UNREACHED)
        self.tape.write_many(
            len(slots),
            *(slots, attempts, lot.ordered_ms, first_ms, at_ms, at_ms, at_ms),
            *(-1, outcome, book.source[slots]),
        )
        for number, action in self.actions.items():
            is_mine = numbers == number
            if not len(mine := is_mine.nonzero()[0]):
                continue
            got = (is_mine & delivered).nonzero()[0]
            their_rows, their_ms, their_luck = rows[got], at_ms[got], luck.take(got, axis=1)
            values = action.effects.reached.read_many(their_rows, their_ms, their_luck[OCCURRENCE])
            for note in action.on_attempt:
                note(rows[mine], at_ms[mine])
            book.ticket[slots[mine]] = 0
            self.open_orders -= len(mine)
            if action.closing_times:
                action.note_closing(rows[mine], at_ms[mine])
            action.effects.land(their_rows, their_ms, values, their_luck)

    @cached_property
    def _failures_have_sequels(self) -> bool:
        return any(
            action.most_attempts > 1 or action.effects.exhausted.consequences
            for action in self.actions.values()
        )
