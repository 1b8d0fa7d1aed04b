"""Randomization in permuted blocks, within strata."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, as_labels
from outreach_abm.policies.base import Lottery, Observer
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.expressions import Expression

MAX_STRATA = 1_000


class Blocks(Lottery):
    """Each block holds the options in their exact proportions, in an order drawn by key.

    Patients take places as they enter, and by row number when they enter together.
    """

    def __init__(
        self,
        options: schema.Options,
        size: int,
        stratify: Sequence[Expression],
        observer: Observer,
        purpose: str,
    ) -> None:
        super().__init__(options, observer, purpose)
        self._observer, self._purpose = observer, purpose
        counts = np.rint(np.array(options.probabilities) * size).astype(np.int64)
        self._block = np.repeat(np.arange(len(counts)), counts)
        self._strata = [observer.bind(e, f"{purpose}/stratum {n}") for n, e in enumerate(stratify)]
        self._filled: Counter[tuple[str, ...]] = Counter()

    def draw(self, frame: Frame) -> tuple[Ints, Floats]:
        columns = [as_labels(stratum.column(frame)) for stratum in self._strata]
        codes = np.array([np.zeros(len(frame.rows), np.int64), *(c.codes for c in columns)])
        _, firsts, strata = np.unique(codes, axis=1, return_index=True, return_inverse=True)
        drawn = np.zeros(len(frame.rows), np.int64)
        for number, first in enumerate(firsts):
            members = (strata.ravel() == number).nonzero()[0]
            stratum = tuple(column.labels[column.codes[first]] for column in columns)
            drawn[members] = self._next_places(stratum, len(members))
            if len(self._filled) > MAX_STRATA:
                problem = (
                    f'there are over {MAX_STRATA:,} strata; use a condition such as "age >= 65"'
                )
                raise self._strata[0].expression.error(problem)
        return self._numbers[drawn], self._chances[drawn]

    def _next_places(self, stratum: tuple[str, ...], count: int) -> Ints:
        size, taken = len(self._block), self._filled[stratum]
        self._filled[stratum] += count
        places = np.arange(taken - taken % size, -(-(taken + count) // size) * size)
        luck = self._observer.stream(f"{self._purpose}/block {stratum}").uniform(places)
        shuffled: Ints = self._block[luck.reshape(-1, size).argsort(axis=1)].ravel()
        return shuffled[taken % size :][:count]
