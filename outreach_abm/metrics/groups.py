"""The groups of `report.by`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Categories, Floats, Ints, OneOrMany, as_labels
from outreach_abm.patients.scope import Scope
from outreach_abm.scenario.expressions import Expression

MAX_GROUPS = 200

type Metrics = dict[str, float | None]


class Grouping(NamedTuple):
    """One way to split the patients. A metric's name takes its group's suffix."""

    codes: Ints
    suffixes: tuple[str, ...]

    def totals(self, values: OneOrMany) -> Floats:
        return np.bincount(self.codes, values, len(self.suffixes)).astype(np.float64)


def groupings(scope: Scope, by: Mapping[str, Expression]) -> list[Grouping]:
    """Everybody together, and then each grouping of `by`."""
    return [Grouping(np.zeros(scope.size, np.int64), ("",)), *_split(scope, by)]


def _split(scope: Scope, by: Mapping[str, Expression]) -> Iterator[Grouping]:
    for name, expression in by.items():
        compiled, frame = scope.bind(expression, f"report/{name}"), scope.everybody(0)
        column = compiled.column(frame)
        if not isinstance(column, Categories) and compiled.value(frame).dtype == np.bool_:
            column = Categories(column.astype(np.int64), ("false", "true"))
        column = as_labels(column)
        if len(column.labels) > MAX_GROUPS:
            raise expression.error(
                f"there are {len(column.labels):,} groups, and the limit is {MAX_GROUPS}; "
                'group by a condition, such as "age >= 65"'
            )
        yield Grouping(column.codes, tuple(f"[{name}={x or '(missing)'}]" for x in column.labels))


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
