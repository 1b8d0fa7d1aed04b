"""The kinds of value that many keys take."""

from typing import Annotated

from outreach_abm.scenario import times, values
from outreach_abm.scenario.distributions import Constant, Distribution
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.schema.base import reads
from outreach_abm.scenario.schema.drawn import drawn_duration

Flag = Annotated[bool, reads(values.flag)]
Amount = Annotated[float, reads(values.amount)]
Duration = Annotated[int, reads(values.duration)]
PositiveDuration = Annotated[int, reads(values.positive_duration)]
OptionalDuration = Annotated[int | None, reads(values.positive_duration)]
DrawnDuration = Annotated[Distribution, reads(drawn_duration)]
OptionalDrawnDuration = Annotated[Distribution | None, reads(drawn_duration)]
Formula = Annotated[Expression, reads(values.expression)]
OptionalFormula = Annotated[Expression | None, reads(values.expression)]
Chance = Annotated[Expression, reads(values.chance)]
Rate = Annotated[Expression, reads(values.rate)]
Formulas = Annotated[dict[str, Expression], reads(values.named(values.expression))]
Labeled = Annotated[dict[str, Expression], reads(values.labeled_expressions)]
Weekdays = Annotated[frozenset[int], reads(times.weekdays)]
Hours = Annotated[tuple[times.Span, ...], reads(times.hours)]

ZERO = values.fixed(0.0)
ONE = values.fixed(1.0)
AT_ONCE = Constant(0.0)
