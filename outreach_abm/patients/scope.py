"""What the names in expressions mean during a run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany
from outreach_abm.core.draws import Draws
from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, HOUR_MS, NEVER_MS
from outreach_abm.scenario.evaluation import Compiled, Frame, Reader, compile_expression
from outreach_abm.scenario.expressions import Expression, Reference


class Changes(IntEnum):
    """How often a value can change, and so how long it may be remembered."""

    NEVER = 0
    EACH_STEP = 1
    EACH_DAY = 2  # And each step: it is whichever comes first.
    EACH_HOUR = 3
    ON_CONTACT = 4  # And whenever anything else happens to that patient.
    ANY_TIME = 5
    WITH_OTHERS = 6  # Even within an instant, as other patients are contacted.


class Meaning(NamedTuple):
    read: Reader
    changes: Changes
    days_from_ms: Ints | Floats | None = None  # It also changes at each whole day from these times.


# Takes the literal arguments of a name. Asking for a history is what starts recording it.
type Definition = Callable[..., Meaning]
type Check = Callable[[Compiled, Frame], OneOrMany]


class Scope:
    """The parts of the model define names here, and bind expressions to them."""

    def __init__(self, size: int, draws: Draws, step_ms: int) -> None:
        self.size = size
        self.draws = draws
        self.step_ms = step_ms
        self.rows: Ints = np.arange(size, dtype=np.int64)
        # A user's agent class can change any column, so it shortens what may be remembered.
        self.least_change = Changes.NEVER
        self._definitions: dict[str, Definition] = {}
        self._on_contact: dict[str, Definition] = {}
        self._terms: dict[tuple[int, object], Term] = {}
        self.on_forget: list[Callable[[], None]] = []

    def define(self, name: str, definition: Definition) -> None:
        self._definitions[name] = definition

    def define_value(self, name: str, read: Reader, changes: Changes) -> None:
        self.define(name, lambda: Meaning(read, changes))

    def define_column(self, name: str, column: OneOrMany, changes: Changes) -> None:
        """The column must from now on be changed only in place."""
        self.define_value(name, lambda frame: frame.of(column), changes)

    def define_hidden(self, name: str, now: Reader, at_step_start: Reader) -> None:
        """Hidden state that changes within a step, which contacts read as the step found it."""
        self.define_value(name, now, Changes.ANY_TIME)
        self._on_contact[name] = lambda: Meaning(at_step_start, Changes.EACH_STEP)

    def defines(self, name: str) -> bool:
        return name in self._definitions

    def meaning(self, reference: Reference, on_contact: bool = False) -> Meaning:
        name, args = reference
        frozen = on_contact and name in self._on_contact
        return (self._on_contact if frozen else self._definitions)[name](*args or ())

    def bind(
        self,
        expression: Expression,
        purpose: str,
        on_contact: bool = False,
        instead: Mapping[Reference, Reader] | None = None,
    ) -> Compiled:
        """`purpose` keys the expression's draws. `instead` gives some names another meaning."""

        def resolve(reference: Reference) -> Reader:
            if instead and reference in instead:
                return instead[reference]
            if not self.defines(reference.name):
                raise expression.error(f'"{reference.name}" has no value in this scenario')
            return self.meaning(reference, on_contact).read

        return compile_expression(expression, resolve, self.draws, purpose)

    def term(self, expression: Expression, purpose: str, check: Check = Compiled.chances) -> Term:
        """Bind an expression on a contact. `check` is how to read it: as chances, say."""
        # Without draws, an expression means the same wherever it is used.
        key = id(expression), purpose if expression.draws else check
        if key not in self._terms:
            compiled = self.bind(expression, purpose, on_contact=True)
            meanings = [self.meaning(name, on_contact=True) for name in expression.references]
            self._terms[key] = Term(self, compiled, check, meanings)
        return self._terms[key]

    def everybody(self, now_ms: int, occurrence: int = 0, ending: bool = False) -> Frame:
        return Frame(self.rows, occurrence, now_ms, ending, everybody=True)

    def uniform_for_all(self, purpose: str, frame: Frame) -> Floats:
        """A draw for every patient, at the frame's occurrence."""
        return self.draws.in_turn(purpose, int(frame.occurrence)).random(self.size)

    def forget(self) -> None:
        """Patients have advanced, so what was remembered for the step no longer holds."""
        for forget in self.on_forget:
            forget()


class Term:
    """An expression on a contact, read for a batch or for one patient.

    Reading one patient through NumPy is slow, so everybody is read at once and remembered
    for as long as the value cannot change.
    """

    def __init__(
        self, scope: Scope, compiled: Compiled, check: Check, meanings: Sequence[Meaning]
    ) -> None:
        self.expression = compiled.expression
        self.constant = compiled.expression.constant
        self._scope, self._compiled, self._check = scope, compiled, check
        changes = {scope.least_change, *(meaning.changes for meaning in meanings)}
        self.changes = max(changes | {Changes.ON_CONTACT} if self.expression.draws else changes)
        self._period_ms = NEVER_MS
        if changes & {Changes.EACH_HOUR, Changes.EACH_DAY}:
            self._period_ms = HOUR_MS if Changes.EACH_HOUR in changes else DAY_MS
        self._days_from_ms = [m.days_from_ms for m in meanings if m.days_from_ms is not None]
        self._until_ms = 0
        self._remembered: Floats | None = None
        if self.changes > Changes.NEVER:
            scope.on_forget.append(self._forget)

    def many(self, rows: Ints, now_ms: OneOrMany, occurrence: OneOrMany) -> OneOrMany:
        return self._check(self._compiled, Frame(rows, occurrence, now_ms))

    def one(self, row: int, now_ms: int, occurrence: float) -> float:
        """Time must not go back from one call to the next."""
        column = self.remembered(now_ms)[0]
        if column is None:
            return float(self.many(np.array([row], np.int64), now_ms, int(occurrence))[0])
        return column.item(row)

    def remembered(self, now_ms: int) -> tuple[Floats | None, int]:
        """Everybody's values, if they can be kept, and until when unless the step ends first."""
        if now_ms >= self._until_ms and self.changes < Changes.ON_CONTACT:
            self._until_ms, self._remembered = self._period_ends_ms(now_ms), None
            with suppress(InputError):  # A bad value matters only for a patient who is contacted.
                values = self._check(self._compiled, self._scope.everybody(now_ms))
                self._remembered = np.array(values, np.float64)
        return self._remembered, self._until_ms

    def holds_until_ms(self, rows: Ints, now_ms: int) -> OneOrMany:
        """When these patients' values may next change, if nothing happens to them."""
        if self.changes > Changes.ON_CONTACT:
            return now_ms + 1
        until_ms: OneOrMany = self._period_ends_ms(now_ms)
        for from_ms in self._days_from_ms:
            since_ms = np.minimum(now_ms - from_ms[rows], NEVER_MS)
            until_ms = np.minimum(until_ms, now_ms + DAY_MS - since_ms % DAY_MS)
        return until_ms

    def _period_ends_ms(self, now_ms: int) -> int:
        return now_ms - now_ms % self._period_ms + self._period_ms

    def _forget(self) -> None:
        self._until_ms = 0
