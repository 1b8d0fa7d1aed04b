"""Which workers may take which calls: a lane for each skill, and one for each caseload."""

from collections.abc import Callable, Sequence
from heapq import heapify, heappop, heappush

import numpy as np

from outreach_abm.channels.orders import Entry
from outreach_abm.channels.rota import Worker
from outreach_abm.core.arrays import Categories, Flags, Ints
from outreach_abm.patients.scope import Scope
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Compiled, Frame

ANYBODY, NOBODY = 0, 1


class Lanes:
    """Ready orders, in heaps. Sets of workers are bits of an integer."""

    def __init__(
        self, name: str, spec: schema.CallChannel, workers: Sequence[Worker], scope: Scope
    ) -> None:
        self._size, self._step_ms = scope.size, scope.step_ms
        self._workers = workers
        skills = sorted({skill for worker in workers for skill in worker.skills})
        self._lane_of = {"": ANYBODY} | {skill: n for n, skill in enumerate(skills, NOBODY + 1)}
        self._members = [list(range(len(workers))), []]
        self._members += [[k for k, w in enumerate(workers) if s in w.skills] for s in skills]
        self._shared: list[tuple[list[Entry], int]] = [
            ([], sum(1 << k for k in members)) for members in self._members
        ]
        self._needs = spec.needs and scope.term(spec.needs, f"{name}/needs", self._read_needs)
        self._served = (
            [lane for lane in self._shared if lane[1]] if self._needs else self._shared[:1]
        )
        self._nothing: list[Entry] = []
        self.without_skill: set[int] = set()

        self._caseload = spec.caseload
        self._worker_of: dict[int, int] = {}
        self._loads = [0] * len(workers)
        self._own: list[list[Entry]] = [[] for _ in workers]
        self._has_own = 0
        self._unassigned: list[list[Entry]] = [[] for _ in self._shared]
        # The one heap, if every worker may take every call.
        self.only_lane = None if self._needs or self._caseload else self._shared[ANYBODY][0]
        self.must_assign = False

    def _read_needs(self, needs: Compiled, frame: Frame) -> Ints:
        column = needs.column(frame)
        if not isinstance(column, Categories):
            numbers, codes = np.unique(column, return_inverse=True)
            column = Categories(codes, tuple("" if n != n else f"{n:g}" for n in numbers))
        lanes = [self._lane_of.get(label.strip().casefold(), NOBODY) for label in column.labels]
        return np.array(lanes, np.int64)[column.codes]

    def _lane(self, row: int, now_ms: int) -> int:
        if not self._needs:
            return ANYBODY
        lane: int = self._needs.one(row, now_ms, now_ms // self._step_ms)
        if lane == NOBODY:
            self.without_skill.add(row)
        return lane

    def needing(self, rows: Ints, now_ms: int) -> dict[str, Flags]:
        """For each skill on the rota, which of these patients need it."""
        if not self._needs or not len(rows):
            return {}
        lanes = self._needs.many(rows, now_ms, now_ms // self._step_ms)
        return {skill: lanes == lane for skill, lane in self._lane_of.items() if skill}

    def add_many(self, entries: list[Entry], now_ms: int) -> None:
        heap = self.only_lane
        if heap is not None and 4 * len(entries) > len(heap):
            heap += entries
            heapify(heap)
        else:
            for entry in entries:
                self.add(entry, now_ms)

    def add(self, entry: Entry, now_ms: int) -> None:
        if self.only_lane is not None:
            heappush(self.only_lane, entry)
            return
        row = entry[3] % self._size
        if self._caseload is None:
            heappush(self._shared[self._lane(row, now_ms)][0], entry)
        elif row in self._worker_of:
            self._give(entry, self._worker_of[row])
        else:
            heappush(self._unassigned[self._lane(row, now_ms)], entry)
            self.must_assign = True

    def add_caller(self, entry: Entry, row: int, now_ms: int) -> None:
        """Anybody with the skill answers a patient who rings, whoever holds their case."""
        heappush(self._shared[self._lane(row, now_ms)][0], entry)

    def _give(self, entry: Entry, worker: int) -> None:
        heappush(self._own[worker], entry)
        self._has_own |= 1 << worker

    def best(self, idle: int) -> tuple[list[Entry], int]:
        """The heap with the first order that an idle worker may take, and those who may."""
        best, able = self._nothing, 0
        for heap, members in self._served:
            if heap and members & idle and (not able or heap[0] < best[0]):
                best, able = heap, members & idle
        while not able and (owners := self._has_own & idle):
            worker = owners & -owners
            if heap := self._own[worker.bit_length() - 1]:
                return heap, worker
            self._has_own ^= worker
        return best, able

    def assign(self, is_open: Callable[[Entry], bool], now_ms: int) -> None:
        """Give waiting patients, in queue order, to the skilled worker with the fewest."""
        self.must_assign = False
        lanes = [lane for lane, heap in enumerate(self._unassigned) if heap]
        while lanes:
            lane = min(lanes, key=lambda lane: self._unassigned[lane][0])
            heap = self._unassigned[lane]
            row = heap[0][3] % self._size
            if not is_open(heap[0]):
                heappop(heap)
            elif row in self._worker_of or self._take_on(row, lane, now_ms):
                self._give(heappop(heap), self._worker_of[row])
            else:
                heap = []
            if not heap:
                lanes.remove(lane)

    def _take_on(self, row: int, lane: int, now_ms: int) -> bool:
        workers = self._workers
        employed = (
            k for k in self._members[lane] if workers[k].from_ms <= now_ms < workers[k].until_ms
        )
        worker = min(employed, key=self._loads.__getitem__, default=None)
        if worker is None or self._loads[worker] == self._caseload:
            return False
        self._worker_of[row] = worker
        self._loads[worker] += 1
        return True

    def discharge(self, row: int) -> bool:
        """Free the patient's place in a caseload. Return whether they had one."""
        if row not in self._worker_of:
            return False
        self._loads[self._worker_of.pop(row)] -= 1
        self.must_assign = True
        return True

    def turn_over(self, now_ms: int) -> None:
        """Workers may have started or left: those who left give up their patients."""
        if self._caseload is None:
            return
        self.must_assign = True
        for k, worker in enumerate(self._workers):
            if self._loads[k] and worker.until_ms <= now_ms:
                for row in [row for row, holder in self._worker_of.items() if holder == k]:
                    self.discharge(row)
                entries, self._own[k] = self._own[k], []
                self.add_many(entries, now_ms)

    def compact(self, is_open: Callable[[Entry], bool], open_orders: int) -> None:
        """Clear out closed orders, which pile up where nobody pops them."""
        heaps = [*(heap for heap, _ in self._shared), *self._own, *self._unassigned]
        if sum(map(len, heaps)) > 2 * open_orders + 1000:
            for heap in heaps:
                heap[:] = filter(is_open, heap)
                heapify(heap)
