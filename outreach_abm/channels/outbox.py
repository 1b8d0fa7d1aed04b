"""A message channel. It sends in batches wherever that gives what one by one would."""

from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from outreach_abm.channels.channel import Channel
from outreach_abm.channels.luck import OCCURRENCE
from outreach_abm.channels.orders import Entry, Outcome
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.clock import Process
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

    def entry(self, position: int) -> Entry:
        return cast(Entry, tuple([column.item(position) for column in self]))

    def entries(self) -> list[Entry]:
        return list(zip(*(column.tolist() for column in self), strict=True))

    def in_order(self) -> "Lot":
        if self.rank.min() == self.rank.max() and self.ordered_ms.min() == self.ordered_ms.max():
            return self.part(self.tie.argsort())
        return self.part(np.lexsort((self.tie, self.ordered_ms, self.rank)))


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
        self._sent = 0

    @property
    def is_self_contained(self) -> bool:
        """Whether a message can neither add work nor change when another is sent."""
        terms = [self._answer]
        for action in self.actions.values():
            spec, effects = action.spec, action.effects
            if spec.then or spec.cancel_when or spec.respond_after_ms.constant != 0:
                return False
            if action.most_attempts > 1 or effects.after_reach:
                return False
            terms += [term for _, term in effects.reached.varying]
        names = {name.name for term in terms for name in term.expression.references}
        return not self.limits and "backlog" not in names

    def _queue_many(
        self, rank: Floats, ordered_ms: int, tie: Floats, slots: Ints, tickets: Ints, now_ms: int
    ) -> None:
        self._lots.append(Lot(rank, np.full(len(slots), ordered_ms), tie, slots, tickets))
        self._alarm.bring_forward(now_ms, self._phase)

    def _queue_one(self, entry: Entry, now_ms: int) -> None:
        heappush(self._ready, entry)
        plan = self._planned
        if plan is None or entry < plan.entry(-1):
            self._alarm.bring_forward(now_ms, self._phase)

    def _work(self) -> Process:
        env, now_ms, wake_ms = self._board.env, 0, 0
        while True:
            if env.peek() <= wake_ms:
                yield self._alarm.set(wake_ms, self._phase)
                wake_ms = int(env.now)
            now_ms = wake_ms
            if self._planned is not None:
                self.replan(now_ms + (now_ms == int(self._planned_ms[-1])))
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
        if waiting >= SMALLEST_BATCH and (self.may_plan or not self.gap_ms):
            return self._send_batch(self._gather(), now_ms, closes_ms)
        while self._lots:
            for entry in self._lots.pop().entries():
                heappush(self._ready, entry)
        if attempt := self._pick(heappop(self._ready), now_ms):
            self._run_length += 1
            self._conclude(attempt, now_ms, now_ms, -1)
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
        if self.gap_ms:
            lot = lot.in_order()
        if self._repeats_a_patient(lot):
            if self.gap_ms:
                # A patient's first message could cancel the second and move all that follow.
                self.may_plan = False
                self._lots.append(lot)
                return now_ms
            lot = lot.in_order()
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
        rows, positions = lot.slot % self._size, np.arange(len(lot.slot))
        self._position[rows] = positions
        return bool((self._position[rows] != positions).any())

    def _gate(self, lot: Lot, number: int, now_ms: int) -> Lot:
        """Hold or cancel those orders for one action that may not go now."""
        action = self.actions[number]
        mine = (lot.slot // self._size == number).nonzero()[0]
        if not len(mine):
            return lot
        rows = lot.slot[mine] % self._size
        allowed_ms = np.broadcast_to(self._allowed_from(action, rows, now_ms), len(rows))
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
        positions = self._run_length + np.arange(len(lot.slot))
        at_ms = self._run_from_ms + (positions * self.gap_ms + 1e-6).astype(np.int64)
        fit = int(at_ms.searchsorted(closes_ms))
        if fit < len(at_ms):
            self._lots.append(lot.part(slice(fit, None)))
        self._planned, self._planned_ms, self._sent = lot.part(slice(fit)), at_ms[:fit], 0
        rows = self._planned.slot % self._size
        self._board.due_ms[rows] = self._planned_ms
        self._position[rows] = np.arange(fit)
        return int(at_ms[fit - 1])

    def catch_up(self, now_ms: int) -> None:
        """Send the planned messages that were due before now."""
        if self._planned is None:
            return
        due = slice(self._sent, max(self._sent, int(self._planned_ms.searchsorted(now_ms))))
        self._sent = due.stop
        lot, at_ms = self._planned.part(due), self._planned_ms[due]
        unsent = (self._book.ticket[lot.slot] == lot.ticket).nonzero()[0]
        self._board.due_ms[lot.slot % self._size] = NEVER_MS
        if len(unsent):
            self._send(lot.part(unsent), at_ms[unsent])

    def catch_up_patient(self, row: int) -> None:
        """Send one patient's planned message, which is due."""
        assert self._planned is not None
        at_ms, self._due_ms[row] = self._due_ms[row], NEVER_MS
        position = self._position[row]
        if attempt := self._pick(self._planned.entry(position), at_ms):
            self._conclude(attempt, at_ms, at_ms, -1)

    def replan(self, now_ms: int) -> None:
        """Catch up, and put the rest of the plan back in the queue."""
        if self._planned is None:
            return
        self.catch_up(now_ms)
        rest, self._planned = self._planned.part(slice(self._sent, None)), None
        self._run_length += self._sent
        if len(rest.slot):
            self._board.due_ms[rest.slot % self._size] = NEVER_MS
            self._lots.append(rest)
        self._alarm.bring_forward(now_ms, self._phase)

    def _send(self, lot: Lot, at_ms: Ints) -> None:
        """Attempt orders for distinct patients. The few that fail go the way of a missed call."""
        book = self._book
        numbers = lot.slot // self._size
        rows = lot.slot - numbers * self._size
        luck = self._luck.many(rows)
        delivered = np.ones(len(rows), np.bool_)
        if self._answer_draw is not None:
            turns = luck[OCCURRENCE].astype(np.int64)
            delivered = luck[self._answer_draw] < self._answer.many(rows, at_ms, turns)

        slots, sent_ms = lot.slot[delivered], at_ms[delivered]
        book.tape.write_many(
            len(slots),
            *(slots, book.attempts[slots] + 1, lot.ordered_ms[delivered]),
            *(np.minimum(book.first_ms[slots], sent_ms), sent_ms, sent_ms, sent_ms),
            *(-1, Outcome.REACHED, book.source[slots]),
        )
        for number, action in self.actions.items():
            if len(mine := (delivered & (numbers == number)).nonzero()[0]):
                their_rows, their_ms, their_luck = rows[mine], at_ms[mine], luck.take(mine, axis=1)
                effects = action.effects
                values = effects.reached.read_many(their_rows, their_ms, their_luck[OCCURRENCE])
                for note in action.on_attempt:
                    note(their_rows, their_ms)
                book.ticket[lot.slot[mine]] = 0
                self._closed(action, their_rows, len(mine), their_ms)
                effects.land(their_rows, their_ms, values, their_luck)

        if len(failed := (~delivered).nonzero()[0]):
            cases = lot.part(failed).entries(), at_ms[failed].tolist(), luck[:, failed].T.tolist()
            for entry, now_ms, own_luck in zip(*cases, strict=True):
                number, row = divmod(entry[3], self._size)
                attempt = self._begin(entry, self.actions[number], row, now_ms, False, own_luck)
                self._conclude(attempt, now_ms, now_ms, -1)
