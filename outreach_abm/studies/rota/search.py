"""The search for a cheap rota: a solver proposes, and the simulation checks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from outreach_abm.analysis.covering import Counts, Covering, Move, Needs, Slopes
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.study import Study
from outreach_abm.studies.staff.targets import Target
from outreach_abm.studies.staff.verdict import Check, Verdict, judge, settle

LEVELS = (0, *(2**power for power in range(2, 13)))
# The same draws under two rotas show a change's direction in very few runs.
_PROBE_RUNS = 3
_LONG_SHOTS = 8
_LONG_SHOT_MOVES = 4
_SHORT_BASES = 2
_MOST_TRADED = 6


class Search:
    """Each rota is judged on `first` replications, and on up to `most` while it is close."""

    def __init__(
        self,
        study: Study,
        arm_of: Callable[[Counts], Arm],
        covering: Covering,
        targets: Sequence[Target],
        first: int,
        most: int,
    ) -> None:
        self._study, self._arm_of, self._covering = study, arm_of, covering
        self._targets, self._first, self._most = targets, first, most
        self.verdicts: dict[Counts, Verdict] = {}

    @property
    def accepted(self) -> list[Counts]:
        """The rotas that clearly met the targets, cheapest first."""
        return sorted(filter(self.meets, self.verdicts), key=self._covering.cost)

    def meets(self, counts: Counts) -> bool:
        # Among many rotas near the limit some pass by luck, so a close verdict is not enough.
        if counts not in self.verdicts:
            self.verdicts[counts] = settle(
                self._study, self._arm_of(counts), self._targets, first=self._first, most=self._most
            )
        checks = self.verdicts[counts].checks
        return all(each.passes if each.is_overload else each.status == "met" for each in checks)

    def climb(self, needs: Callable[[int], Needs]) -> Counts:
        """The cover of the lowest level of `needs` that meets the targets, or of the highest."""
        low = -1
        for high in LEVELS:
            if self.meets(counts := self._covering.cover(needs(high))):
                break
            low = high
        while high - low > 1:
            middle = (low + high) // 2
            if self.meets(lower := self._covering.cover(needs(middle))):
                high, counts = middle, lower
            else:
                low = middle
        return counts

    def descend(self, counts: Counts) -> None:
        """Accept cheaper and cheaper rotas, to one from which nobody can be dropped."""
        step = max(1, max(counts) // 4)
        while step:
            if (cheaper := next(filter(self.meets, self._proposals(counts, step)), None)) is None:
                step //= 2
            else:
                counts = cheaper

    def finalists(self, needs: Callable[[int], Needs]) -> Iterator[Counts]:
        """The accepted rotas, cheapest first, and then any dearer covers whose means pass."""
        accepted = self.accepted
        yield from accepted
        dearest = self._covering.cost(accepted[-1]) if accepted else -1.0
        for counts in (self._covering.cover(needs(level)) for level in LEVELS):
            if (cost := self._covering.cost(counts)) > dearest:
                dearest = cost
                if self.meets(counts) or self.verdicts[counts].passes:
                    yield counts

    def _proposals(self, counts: Counts, step: int) -> Iterator[Counts]:
        """Cheaper rotas near `counts`, boldest first. Ask for one after the last has failed."""
        if not any(counts):
            return
        near = self._probe(counts, counts, step)
        yield from self._foreseen(counts, near)
        if step > 1:
            return
        # Gains do not quite add up: a swap between shifts that overlap does better than foreseen.
        for _ in range(_LONG_SHOTS):
            if (proposal := self._propose(counts, near, _LONG_SHOT_MOVES, safest=True)) is None:
                break
            yield proposal
        drops = [_moved(counts, shift, -1) for shift, count in enumerate(counts) if count]
        drops.sort(key=self._covering.cost)
        yield from filter(self._covering.allows, drops)
        # Where everybody is served, more staff show no gain. One person short, they do.
        for short in drops[:_SHORT_BASES]:
            slopes = self._probe(counts, short, 1)
            moves = [
                Move(move.shift, times * move.people, tuple(times * gain for gain in move.gains))
                for move in slopes.moves
                for times in range(1, _MOST_TRADED + 1)
            ]
            yield from self._foreseen(counts, replace(slopes, moves=moves))

    def _foreseen(self, counts: Counts, slopes: Slopes) -> Iterator[Counts]:
        """The cheapest that `slopes` expects to pass, with half as many moves after each miss."""
        most_moves = len(counts)
        while most_moves and (proposal := self._propose(counts, slopes, most_moves, safest=False)):
            yield proposal
            most_moves = sum(a != b for a, b in zip(slopes.base, proposal, strict=True)) // 2

    def _propose(
        self, best: Counts, slopes: Slopes, most_moves: int, safest: bool
    ) -> Counts | None:
        failed = [each for each in self.verdicts if not self.meets(each)]
        return self._covering.cheaper(best, slopes, failed, most_moves, safest=safest)

    def _probe(self, best: Counts, base: Counts, step: int) -> Slopes:
        """What `step` people more and fewer than `base`, on each shift, do to each target."""
        changes = [
            (shift, people)
            for shift, count in enumerate(base)
            for people in (-min(step, count), min(step, self._covering.most[shift] - count))
            if people
        ]
        rotas = [best, base, *(_moved(base, *change) for change in changes)]
        runs = range(min(self._first, _PROBE_RUNS))
        self._study.simulate((self._arm_of(each), runs) for each in dict.fromkeys(rotas))
        at_best, at_base, *moved = (
            {check.target: _margin(check) for check in judge(arm, self._targets, runs).checks}
            for arm in map(self._arm_of, rotas)
        )
        checks = self.verdicts[best].checks
        targets = [check.target for check in checks]
        moves = [
            Move(*change, tuple(_gain(at_base.get(each), after.get(each)) for each in targets))
            for change, after in zip(changes, moved, strict=True)
        ]
        margins = [
            (_margin(check) or 0.0) + _gain(at_best.get(check.target), at_base.get(check.target))
            for check in checks
        ]
        return Slopes(base, margins, moves)


def _moved(counts: Counts, shift: int, people: int) -> Counts:
    return (*counts[:shift], counts[shift] + people, *counts[shift + 1 :])


def _margin(check: Check) -> float | None:
    if (mean := check.estimate["mean"]) is None:
        return None
    return mean - check.target.limit if check.target.wants_more else check.target.limit - mean


def _gain(before: float | None, after: float | None) -> float:
    return 0.0 if before is None or after is None else after - before
