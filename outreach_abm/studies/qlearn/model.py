"""One stage's regression: its terms as columns, and which of them the data can estimate."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from outreach_abm.analysis.qlearning import Stage
from outreach_abm.analysis.smart_design import split
from outreach_abm.core.arrays import Categories, Column, Flags, Floats, Ints
from outreach_abm.core.errors import InputError
from outreach_abm.scenario.cells import read_number
from outreach_abm.studies.qlearn.terms import Term, Terms, history_names, rows_of
from outreach_abm.studies.smart_data import MAX_LEVELS, Smart

MAX_TERMS = 300


class StageModel:
    """One stage's regression, over those who were randomized in it.

    An arm's effect is a sum over `features`: a constant, the history, and the tailoring columns.
    """

    def __init__(self, trial: Smart, number: int, terms: Terms) -> None:
        self._trial, self.number, self.name = trial, number, trial.stages[number]
        self.groups = [group for group in trial.design.at(number) if group.is_randomized]
        self.rows = rows_of(self.groups)
        self.group_of = np.repeat(np.arange(len(self.groups)), [len(g.rows) for g in self.groups])
        column = trial.arms[number][self.rows]
        self.arms = list(split(column, np.arange(len(self.rows))))
        history = history_names(trial, number)
        self.tailoring = [name for name in terms.tailoring if name not in history]

        # Each history has its own level, or earlier arms' effects would not be handed back.
        by_history = self._expand(zip(history)) | {
            f"[{trial.history(group)}]": (self.group_of == at) * 1.0
            for at, group in enumerate(self.groups)
        }
        constant = {"": np.ones(len(self.rows))}
        tailored = self._expand(zip(terms.tailoring))
        mains = constant | by_history | self._expand(terms.covariates) | tailored
        self.features = constant | (by_history if terms.by_history else {}) | tailored
        self._codes = _arm_codes(self.name, self.arms)
        self._mains = len(mains)
        names = [name or "intercept" for name in mains]
        names += [f"{c}*{f}" if f else c for c in self._codes for f in self.features]
        if len(names) > MAX_TERMS:
            problem = f"the model for {self.name} has over {MAX_TERMS} terms"
            raise InputError(f"{problem}; name fewer columns, or merge their categories")
        main, feature = (np.column_stack(list(part.values())) for part in (mains, self.features))
        designs = np.stack(
            [
                np.hstack([main, *(codes[arm] * feature for codes in self._codes.values())])
                for arm in range(len(self.arms))
            ]
        )
        places = [self.arms.index(label) if label in self.arms else -1 for label in column.labels]
        got = np.array(places)[column.codes]
        offered = np.array([[arm in g.arms for g in self.groups] for arm in self.arms])
        offered = offered[:, self.group_of]
        self._kept = self._estimable(designs, got, offered)
        self.terms = [name for name, kept in zip(names, self._kept, strict=True) if kept]
        self.stage = Stage(self.rows, designs[:, :, self._kept], got, offered)
        for name in terms.columns:
            coded = set(self._expand([(name,)]))
            in_product = not any((name,) == term for term in terms.covariates)
            is_used = coded & set(self.terms) or (
                coded and in_product and name not in self.tailoring
            )
            if name not in history and not is_used:
                trial.notices.append(
                    f"{name} is constant, or follows from other columns, among those randomized "
                    f"in {self.name}; it is left out there"
                )

    def column(self, name: str) -> Column:
        """Over this stage's rows. An arm is a number only where it is one of two numbers."""
        trial = self._trial
        if name in trial.responders:
            column = trial.responses[trial.responders.index(name)][self.rows]
        elif name in trial.stages:
            column = trial.arms[trial.stages.index(name)][self.rows]
        else:
            return trial.data.column(name)[self.rows]
        if _two_numbers(list(split(column, np.arange(len(column))))):
            return np.array([read_number(text, ".") for text in column.labels], float)[column.codes]
        return column

    def effects(self, coefficients: Floats) -> dict[str, Floats]:
        """For each feature, what one unit of it adds under each arm."""
        full = np.zeros(len(self._kept))
        full[self._kept] = coefficients
        by_code = full[self._mains :].reshape(len(self._codes), len(self.features))
        return dict(zip(self.features, by_code.T @ np.array([*self._codes.values()]), strict=True))

    def _expand(self, terms: Iterable[Term]) -> dict[str, Floats]:
        columns = {}
        for term in terms:
            for factors in product(*(self._coded(name).items() for name in term)):
                names, values = zip(*factors, strict=True)
                columns["*".join(names)] = np.prod(values, 0)
        return columns

    def _coded(self, name: str) -> dict[str, Floats]:
        column = self.column(name)
        if not isinstance(column, Categories):
            return {name: column}
        levels = list(split(column, np.arange(len(column))))
        if len(levels) > 5 * MAX_LEVELS:
            problem = f"{name} is text with {len(levels):,} different values"
            raise InputError(f"{problem}; group them, or leave it out", self._trial.place)
        texts = column.texts()
        return {level_name(name, level): (texts == level) * 1.0 for level in levels[1:]}

    def _estimable(self, designs: Floats, got: Ints, offered: Flags) -> Flags:
        """The terms that earlier ones do not imply. Every arm on offer must still be predicted."""
        observed = designs[got, np.arange(len(got))]
        lengths = np.linalg.norm(observed, axis=0)
        lengths[lengths == 0] = 1
        observed = observed / lengths
        triangle = np.asarray(np.linalg.qr(observed, mode="r"))
        kept = np.zeros(observed.shape[1], np.bool_)
        basis = np.empty((len(triangle), 0))
        for term, rest in enumerate(triangle.T):
            for _ in range(2):  # The second pass removes the first one's rounding.
                rest = rest - basis @ (basis.T @ rest)
            if (length := np.linalg.norm(rest)) > 1e-9:
                kept[term], basis = True, np.column_stack([basis, rest / length])
        if kept.sum() >= len(got):
            problem = f"only {len(got):,} were randomized in {self.name}, too few for its model"
            raise InputError(f"{problem}; name fewer columns or stages", self._trial.place)
        implied = np.linalg.lstsq(triangle[:, kept], triangle[:, ~kept])[0]
        for arm, design, is_offered in zip(self.arms, designs, offered, strict=True):
            design = design / lengths
            is_off = (np.abs(design[:, ~kept] - design[:, kept] @ implied) > 1e-6).any(1)
            self._trial.data.refuse(
                self._trial.mask(self.rows[is_off & is_offered]),
                f"too few patients like these got {self.name}={arm} to estimate its effect",
                "drop a tailoring column, or merge its rare values",
            )
        return kept


def level_name(name: str, level: str) -> str:
    return f"{name}[{level}]"


def _arm_codes(name: str, arms: list[str]) -> dict[str, Floats]:
    """Two numbers, such as -1 and 1, are their own code. Other arms are set against the first."""
    if _two_numbers(arms):
        return {name: np.array(arms, float)}
    return {level_name(name, arm): np.eye(len(arms))[at] for at, arm in enumerate(arms) if at}


def _two_numbers(labels: list[str]) -> bool:
    return len({read_number(label, ".") for label in labels} - {None}) == len(labels) == 2
