"""The scenario's expressions as a program can know them: averaged over what is hidden."""

import numpy as np

from outreach_abm.core.arrays import Floats, OneOrMany
from outreach_abm.core.draws import Draws
from outreach_abm.patients.scope import Changes
from outreach_abm.policies.base import Observer
from outreach_abm.scenario import schema
from outreach_abm.scenario.distributions import Distribution, Normal
from outreach_abm.scenario.evaluation import Frame, Reader
from outreach_abm.scenario.expressions import Expression, Reference
from outreach_abm.scenario.operations import number
from outreach_abm.scenario.vocabulary import VOCABULARY

SAMPLES = 32
_NEVER_LAPSED = {"lapses": 0.0, "days_since_lapse": np.inf}


class Assumptions:
    """Binds expressions so that every hidden name means a sample or a belief, never the truth."""

    def __init__(self, observer: Observer, patients: schema.Patients) -> None:
        self.observer = observer
        self._patients = patients
        # What is believed of fatigue, unobserved state and barriers; `Beliefs` fills it.
        self.believed: dict[Reference, Floats] = {}
        self.sample = 0
        self.lapsed = False

    def _luck(self, name: str) -> Floats:
        """Evenly spread, and shuffled for each name so that two are nearly independent."""
        return (Draws(0, 0).in_turn(name, 0).permutation(SAMPLES) + 0.5) / SAMPLES

    def _stand_in(self, reference: Reference) -> tuple[Reader, bool] | None:
        """A reader for a hidden name, and whether it is sampled. None if the name is observed."""
        name, patients = reference.name, self._patients
        if name in patients.hidden:
            hidden = patients.hidden[name]
            drawn = hidden if isinstance(hidden, Distribution) else Normal(0, 1)
            values = drawn.column(self._luck(name))
            return lambda frame: values[self.sample : self.sample + 1], True
        if name == "has":
            luck = self._luck(str(reference))
            return lambda frame: luck[self.sample] < frame.of(self.believed[reference]), True
        if name == "lapsed":
            return lambda frame: np.bool_(self.lapsed), False
        if name in _NEVER_LAPSED:
            return lambda frame: np.float64(_NEVER_LAPSED[name]), False
        real = self.observer.scenario.patients.state.get(name)
        unobserved = name in patients.state and not (real and real.observed)
        if unobserved or (name in VOCABULARY and VOCABULARY[name].access == "hidden"):
            return lambda frame: frame.of(self.believed[reference]), False
        return None

    def expect(self, expression: Expression, most: float = 1.0) -> Expected:
        """Values are kept from 0 to `most`, since a belief may stray where the truth cannot."""
        found = {name: self._stand_in(name) for name in expression.references}
        stand_ins = {name: stand_in for name, stand_in in found.items() if stand_in}
        is_sampled = expression.draws or any(sampled for _, sampled in stand_ins.values())
        scope = self.observer.board.cohort.scope
        is_fixed = all(
            name.name in (*self._patients.hidden, "lapsed")
            if name in stand_ins
            else scope.defines(name.name) and scope.meaning(name).changes == Changes.NEVER
            for name in found
        )
        readers = {name: reader for name, (reader, _) in stand_ins.items()}
        return Expected(self, expression, readers, SAMPLES if is_sampled else 1, is_fixed, most)


class Expected:
    """One expression. Each result is a number for all patients, or a column."""

    def __init__(
        self,
        assumptions: Assumptions,
        expression: Expression,
        stand_ins: dict[Reference, Reader],
        samples: int,
        is_fixed: bool,
        most: float,
    ) -> None:
        self._assumptions = assumptions
        self._compiled = assumptions.observer.bind(expression, expression.place.key, stand_ins)
        self._names_lapsed = Reference("lapsed") in stand_ins
        self._samples, self._is_fixed, self._most = samples, is_fixed, most
        self.is_sampled = samples > 1
        self._known: dict[bool, tuple[OneOrMany, OneOrMany]] = {}

    def moments(self, frame: Frame, lapsed: bool = False) -> tuple[OneOrMany, OneOrMany]:
        """The mean and variance over what is hidden, for a frame of everybody."""
        lapsed &= self._names_lapsed
        if lapsed not in self._known or not self._is_fixed:
            self._assumptions.lapsed = lapsed
            self._known[lapsed] = (
                self._over_samples(frame) if self.is_sampled else (self._value(frame, 0), 0.0)
            )
        return self._known[lapsed]

    def mean(self, frame: Frame, lapsed: bool = False) -> OneOrMany:
        return self.moments(frame, lapsed)[0]

    def _over_samples(self, frame: Frame) -> tuple[OneOrMany, OneOrMany]:
        total: OneOrMany = 0.0
        squares: OneOrMany = 0.0
        for sample in range(self._samples):
            value = self._value(frame, sample)
            total, squares = total + value, squares + value * value
        mean = total / self._samples
        return mean, squares / self._samples - mean * mean

    def _value(self, frame: Frame, sample: int) -> OneOrMany:
        """A copy, never a column that may change."""
        self._assumptions.sample = sample
        each = Frame(frame.rows, sample, frame.now_ms, frame.ending, everybody=True)
        value = self._compiled.value(each, number)
        return np.fmin(np.fmax(value, 0), self._most) if self._most < np.inf else value + 0.0
