"""Integer programs over how many people work each shift. The same input gives the same answer."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ortools.sat.python import cp_model

type Counts = tuple[int, ...]
# The fewest people that each set of shifts must hold between them.
type Needs = Mapping[tuple[int, ...], int]

_SCALE = 10**6
_EFFORT = 5.0  # In the solver's own count of work, which no clock affects.


@dataclass(frozen=True)
class Move:
    """A change to one shift, and what it alone adds to the margin by which each target is met."""

    shift: int
    people: int
    gains: tuple[float, ...]


@dataclass(frozen=True)
class Slopes:
    """The margin by which `base` meets each target, and the moves from there."""

    base: Counts
    margins: Sequence[float]
    moves: Sequence[Move]


class Covering:
    """Shifts with a cost for each person and a limit. Every answer satisfies `floors`."""

    def __init__(self, costs: Sequence[float], most: Sequence[int], floors: Needs) -> None:
        dearest = max(costs) or 1
        # Even a free shift takes nobody who is not needed.
        self._prices = [max(1, round(cost / dearest * _SCALE)) for cost in costs]
        self._costs, self.most, self._floors = costs, most, floors

    def cost(self, counts: Counts) -> float:
        return sum(cost * count for cost, count in zip(self._costs, counts, strict=True))

    def allows(self, counts: Counts) -> bool:
        within = all(0 <= count <= most for count, most in zip(counts, self.most, strict=True))
        return within and all(
            sum(counts[shift] for shift in shifts) >= need for shifts, need in self._floors.items()
        )

    def can_cover(self, needs: Needs) -> bool:
        return all(need <= self._room(shifts) for shifts, need in needs.items())

    def cover(self, needs: Needs) -> Counts:
        """The cheapest counts that meet each need, or as much of it as the limits allow."""
        model, people = self._model()
        for shifts, need in needs.items():
            model.add(sum(people[shift] for shift in shifts) >= min(need, self._room(shifts)))
        model.minimize(self._price(people))
        largest = max([0, *needs.values(), *self._floors.values()])
        return _solve(model, people) or tuple(min(largest, most) for most in self.most)

    def cheaper(
        self,
        best: Counts,
        slopes: Slopes,
        failed: Iterable[Counts],
        most_moves: int,
        *,
        safest: bool,
    ) -> Counts | None:
        """Counts that cost less than `best`, by up to `most_moves` moves whose gains add up.

        They are the cheapest that leave every margin at 0 or more or, with `safest`, those that
        leave the least margin largest. Counts that add nobody to one of `failed` are passed over.
        """
        model, people = self._model()
        moves = slopes.moves
        taken = [model.new_bool_var("") for _ in moves]
        model.add(sum(taken) <= most_moves)
        for shift, count in enumerate(slopes.base):
            own = [(m.people, t) for m, t in zip(moves, taken, strict=True) if m.shift == shift]
            model.add_at_most_one(take for _, take in own)
            model.add(people[shift] == count + sum(change * take for change, take in own))
        for other in failed:
            if all(count <= limit for count, limit in zip(best, other, strict=True)):
                continue  # Luck, or more staff did harm: it says nothing about those below.
            above = [model.new_bool_var("") for _ in best]
            for person, limit, is_above in zip(people, other, above, strict=True):
                model.add(person > limit).only_enforce_if(is_above)
            model.add_bool_or(above)
        # Rounding the prices must not make an equal cost look like a saving.
        saving = min(most_moves * max((abs(m.people) for m in moves), default=1), min(self._prices))
        model.add(self._price(people) <= self._price(best) - saving)
        # Nor must rounding the gains turn a margin of exactly 0 into a miss.
        least = model.new_int_var(-(most_moves + 1) * (_SCALE if safest else 1), _SCALE, "")
        for target, margin in enumerate(slopes.margins):
            gains = [move.gains[target] for move in moves]
            if size := max(map(abs, [margin, *gains])):
                left = sum(round(g / size * _SCALE) * t for g, t in zip(gains, taken, strict=True))
                model.add(left + round(margin / size * _SCALE) >= least)
        model.minimize(-least if safest else self._price(people))
        return _solve(model, people)

    def _room(self, shifts: Collection[int]) -> int:
        return sum(self.most[shift] for shift in shifts)

    def _price(self, people: Sequence[cp_model.IntVar] | Counts) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum(list(people), self._prices)

    def _model(self) -> tuple[cp_model.CpModel, list[cp_model.IntVar]]:
        model = cp_model.CpModel()
        people = [model.new_int_var(0, most, "") for most in self.most]
        for shifts, need in self._floors.items():
            model.add(sum(people[shift] for shift in shifts) >= need)
        return model, people


def _solve(model: cp_model.CpModel, people: Sequence[cp_model.IntVar]) -> Counts | None:
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.max_deterministic_time = _EFFORT
    solver.parameters.catch_sigint_signal = False
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None
    return tuple(solver.value(person) for person in people)
