"""Who is in one replication: their traits, and when each joins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from outreach_abm.core.arrays import Categories, Column, Ints
from outreach_abm.core.draws import Draws
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario.binding import PATIENT
from outreach_abm.scenario.evaluation import Frame, compile_expression
from outreach_abm.scenario.expressions import Expression, Reference
from outreach_abm.scenario.operations import Value

if TYPE_CHECKING:
    from outreach_abm.scenario.schema.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Population:
    """The patients who join before the run ends. Columns may be shared: never change them."""

    size: int
    traits: dict[str, Column]
    joined_ms: Ints  # In a roster's own order, so not always rising.
    ids: Categories | None


def draw_population(scenario: Scenario, draws: Draws) -> Population:
    """Patient n is the same whatever the population's size and the run's length."""
    section, roster = scenario.population, scenario.roster
    if section is None:
        return Population(0, {}, np.zeros(0, np.int64), None)

    rows = np.arange(len(roster or ()) if section.size is None else section.size)
    joined_ms = np.zeros(len(rows), np.int64)
    if section.enroll_per_day is not None:
        # The margin keeps 33 / 1.1, which is just under 30 as a float, on day 30.
        day = np.floor(rows / section.enroll_per_day + 1e-9)
        rows = rows[: np.searchsorted(day, scenario.days)]
        joined_ms = day[: len(rows)].astype(np.int64) * DAY_MS

    picks: Ints | slice = slice(len(rows))
    ids = None
    if roster is not None:
        if section.size is not None:
            picks = (draws.stream("population/row").uniform(rows) * len(roster)).astype(np.int64)
        if roster.joined_ms is not None:
            joined_ms = roster.joined_ms[picks]
        if roster.ids is not None:
            ids = roster.ids[picks]

    traits: dict[str, Column] = {}
    known: dict[Reference, Value] = {PATIENT: rows.astype(np.float64)}
    for name, trait in section.traits.items():
        purpose = f"trait/{name}"
        if isinstance(trait, Expression):
            from_file = roster.values[name] if roster else {}
            values = known | {reference: column[picks] for reference, column in from_file.items()}
            traits[name] = _evaluate(trait, values, rows, draws, purpose)
        else:
            traits[name] = trait.column(draws.stream(purpose).uniform(rows))
        known[Reference(name)] = traits[name]
    return Population(len(rows), traits, joined_ms, ids)


def _evaluate(
    trait: Expression, values: Mapping[Reference, Value], rows: Ints, draws: Draws, purpose: str
) -> Column:
    compiled = compile_expression(trait, lambda name: lambda _: values[name], draws, purpose)
    return compiled.column(Frame(rows, everybody=True))
