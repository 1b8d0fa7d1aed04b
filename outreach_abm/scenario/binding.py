"""Expressions whose names are the columns of a table."""

from collections.abc import Mapping

import numpy as np

from outreach_abm.core.arrays import Column, Ints
from outreach_abm.core.draws import Draws
from outreach_abm.scenario.cells import is_code
from outreach_abm.scenario.evaluation import Compiled, Frame, compile_expression
from outreach_abm.scenario.expressions import Expression, Reference
from outreach_abm.scenario.tables import Dates, Table
from outreach_abm.scenario.usage import Use, uses
from outreach_abm.scenario.vocabulary import VOCABULARY

PATIENT = Reference("patient")

type Values = dict[Reference, Column | Dates]


def from_file(
    expression: Expression | None, result: Use, earlier: list[str] | None = None
) -> dict[Reference, Use]:
    """The references that are to the file, and not to an earlier trait or the row number."""
    if expression is None:
        return {}
    known = {PATIENT, *map(Reference, earlier or ())}
    found = {ref: use for ref, use in uses(expression, result).items() if ref not in known}
    for name, args in found:
        if args is not None and VOCABULARY[name].access != "roster":
            raise expression.error(f"{name}() has no value before the run; use the file's columns")
    return found


def column_name(reference: Reference) -> str:
    return str(reference.args[0]) if reference.args else reference.name


class Binding:
    """Gives expressions their columns, each read as the expression uses it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.frame = Frame(np.arange(len(table)), everybody=True)
        self._read: dict[tuple[str, str], Column | Dates] = {}

    def values(self, expression: Expression, wanted: Mapping[Reference, Use]) -> Values:
        found: Values = {}
        for reference, use in wanted.items():
            name = column_name(reference)
            self.table.require(name, expression.place)
            how = "years" if reference.name == "years_since" else use
            if (name, how) not in self._read:
                self._read[name, how] = self.column(name, how)
            found[reference] = self._read[name, how]
        return found

    def compile(self, expression: Expression, result: Use) -> Compiled:
        """The expression, which holds no draw, ready to read over `frame`."""
        found = self.values(expression, from_file(expression, result))
        found[PATIENT] = self.frame.rows.astype(np.float64)
        return compile_expression(expression, lambda ref: lambda _: found[ref], Draws(0, 0))

    def select(self, where: Expression | None) -> Ints:
        """The rows for which `where` holds. None at all is an error."""
        if where is None:
            return self.frame.rows
        rows = np.flatnonzero(self.compile(where, "number").holds(self.frame))
        if not len(rows):
            raise where.error(
                f"none of the {len(self.table):,} rows of {self.table.file} passes; "
                "check the condition against the file's values"
            )
        return rows

    def column(self, name: str, use: str) -> Column | Dates:
        table = self.table
        if use == "missing":
            return np.where(table.missing(name), np.nan, 0.0)
        if use in ("text", "result"):
            return table.column(name)
        kind = "date" if use == "date" else table.kind(name, share=0.5)
        if kind == "date":
            return table.dates(name)
        if use == "compared" and (kind == "text" or any(map(is_code, table.verbatim(name).labels))):
            return table.categories(name)
        return table.numbers(name)
