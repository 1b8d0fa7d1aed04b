"""The kinds of value that many keys take."""

from typing import Annotated, TypeAlias

from outreach_abm.scenario import times, values
from outreach_abm.scenario.distributions import Constant, Distribution
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.schema.base import reads
from outreach_abm.scenario.schema.drawn import drawn_duration

Flag: TypeAlias = Annotated[bool, reads(values.flag)]
Amount: TypeAlias = Annotated[float, reads(values.amount)]
Duration: TypeAlias = Annotated[int, reads(values.duration)]
PositiveDuration: TypeAlias = Annotated[int, reads(values.positive_duration)]
OptionalDuration: TypeAlias = Annotated[int | None, reads(values.positive_duration)]
DrawnDuration: TypeAlias = Annotated[Distribution, reads(drawn_duration)]
OptionalDrawnDuration: TypeAlias = Annotated[Distribution | None, reads(drawn_duration)]
Formula: TypeAlias = Annotated[Expression, reads(values.expression)]
OptionalFormula: TypeAlias = Annotated[Expression | None, reads(values.expression)]
Chance: TypeAlias = Annotated[Expression, reads(values.chance)]
Rate: TypeAlias = Annotated[Expression, reads(values.rate)]
Formulas: TypeAlias = Annotated[dict[str, Expression], reads(values.named(values.expression))]
Labeled: TypeAlias = Annotated[dict[str, Expression], reads(values.labeled_expressions)]
Weekdays: TypeAlias = Annotated[frozenset[int], reads(times.weekdays)]
Hours: TypeAlias = Annotated[tuple[times.Span, ...], reads(times.hours)]

ZERO = values.fixed(0.0)
ONE = values.fixed(1.0)
AT_ONCE = Constant(0.0)
