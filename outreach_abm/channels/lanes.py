"""Who may take which call: skills and caseloads."""

from collections.abc import Sequence

import numpy as np

from outreach_abm.channels.loop.records import ANYBODY, NOBODY
from outreach_abm.channels.rota import Worker
from outreach_abm.core.arrays import Flags, Ints, as_labels
from outreach_abm.patients.scope import Scope, Term
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Compiled, Frame


class Lanes:
    """A lane is the patients who need one skill. Its `members` are bits of an integer."""

    def __init__(
        self, name: str, spec: schema.CallChannel, workers: Sequence[Worker], scope: Scope
    ) -> None:
        self._step_ms, self._workers = scope.step_ms, workers
        self.needs: Term | None = None
        if spec.needs is not None:
            self.needs = scope.term(spec.needs, f"{name}/needs", self._read_needs)
            self.needs.constant = None  # A number names a skill, and is not yet its lane.
        skills = sorted({skill for each in workers for skill in each.skills if self.needs})
        self._lane_of = {"": ANYBODY} | {skill: n for n, skill in enumerate(skills, NOBODY + 1)}
        self._skilled = [list(range(len(workers))), []]
        self._skilled += [[k for k, w in enumerate(workers) if s in w.skills] for s in skills]
        self.members = [sum(1 << k for k in skilled) for skilled in self._skilled]
        self.without_skill: Flags = np.zeros(scope.size, np.bool_)

        self._caseload = spec.caseload
        self.worker_of = np.full(0 if spec.caseload is None else scope.size, -1)
        self._loads = [0] * len(workers)

    def _read_needs(self, needs: Compiled, frame: Frame) -> Ints:
        column = as_labels(needs.column(frame))
        lanes = [self._lane_of.get(label.strip().casefold(), NOBODY) for label in column.labels]
        return np.array(lanes, np.int64)[column.codes]

    def lane_of(self, row: int, now_ms: int) -> int:
        lane = int(self.needs.one(row, now_ms, now_ms // self._step_ms)) if self.needs else ANYBODY
        self.without_skill[row] |= lane == NOBODY
        return lane

    def needing(self, rows: Ints, now_ms: int) -> dict[str, Flags]:
        """For each skill on the rota, which of these patients need it."""
        if not self.needs or not len(rows):
            return {}
        lanes = self.needs.many(rows, now_ms, now_ms // self._step_ms)
        return {skill: lanes == lane for skill, lane in self._lane_of.items() if skill}

    def find_worker(self, row: int, lane: int, now_ms: int) -> int:
        """The patient's worker, or else the skilled one with the fewest; -1 if all are full."""
        if self.worker_of[row] < 0:
            workers = self._workers
            employed = (
                k for k in self._skilled[lane] if workers[k].from_ms <= now_ms < workers[k].until_ms
            )
            worker = min(employed, key=self._loads.__getitem__, default=None)
            if worker is not None and self._loads[worker] != self._caseload:
                self.worker_of[row] = worker
                self._loads[worker] += 1
        return int(self.worker_of[row])

    def discharge(self, row: int) -> bool:
        """Free the patient's place in a caseload. Return whether they had one."""
        if self._caseload is None or self.worker_of[row] < 0:
            return False
        self._loads[self.worker_of[row]] -= 1
        self.worker_of[row] = -1
        return True

    def turn_over(self, now_ms: int) -> None:
        """Workers who have left give up their patients."""
        if self._caseload is not None:
            for k, worker in enumerate(self._workers):
                if self._loads[k] and worker.until_ms <= now_ms:
                    self.worker_of[self.worker_of == k], self._loads[k] = -1, 0
