"""`excursion`: the effect of treating now, in a micro-randomized trial."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import exp
from numbers import Real
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from outreach_abm.analysis.excursion import Decisions, Fit, NoEstimate, emee, independent, wcls
from outreach_abm.core.arrays import Categories, Floats
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.tabular import Tabular
from outreach_abm.scenario.cells import name_key, read_number
from outreach_abm.studies.excursion_rows import (
    Roles,
    keep_randomized,
    probabilities,
    refuse_thin_groups,
    rows_of_run,
    rows_of_table,
)
from outreach_abm.studies.trial_data import Data, Exclusion, RunOptions, TrialData, is_database

Method = Literal["wcls", "emee"]

_MOST_CATEGORIES = 50
_UNLIKELY = 5  # Standard errors.


class Term(TypedDict):
    """`se`, the 95% interval and `p` are corrected for few patients, and `se_plain` is not."""

    term: str
    effect: float
    se: float
    se_plain: float
    low: float
    high: float
    df: int
    p: float


@dataclass(frozen=True, repr=False)
class Excursion(Tabular):
    """Under WCLS an effect is a difference in means, and under EMEE a log relative risk."""

    source: str
    outcome: str
    method: Method
    numerator: float
    patients: int
    decisions: int
    treated: int
    overall: Term
    moderated: list[Term]  # The effect where every moderator is 0, and then each slope.
    exclusions: list[Exclusion]
    notices: list[str]

    _shown = ("effects",)

    def __repr__(self) -> str:
        return f"Excursion({self.method}, effect={self.effect:.6g}, se={self.se:.6g})"

    @property
    def effect(self) -> float:
        return self.overall["effect"]

    @property
    def se(self) -> float:
        return self.overall["se"]

    @property
    def effects(self) -> pd.DataFrame:
        """The overall effect, and then any moderated model's terms, indexed by term."""
        return pd.DataFrame([self.overall, *self.moderated]).set_index("term")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        overall: dict[str, Any] = {k: v for k, v in self.overall.items() if k != "term"}
        if self.method == "emee":
            ends = {"mean": "effect", "low": "low", "high": "high"}
            overall["relative_risk"] = {k: exp(min(overall[v], 700)) for k, v in ends.items()}
        return overall | {key: value for key, value in asdict(self).items() if key != "overall"}


def excursion(
    data: Data,
    *,
    id: str | None = None,
    outcome: str | None = None,
    treatment: str | None = None,
    probability: str | float | None = None,
    available: str | None = None,
    time: str | None = None,
    controls: Sequence[str] = (),
    moderators: Sequence[str] = (),
    numerator: float | None = None,
    method: Method | None = None,
    controller: str | None = None,
    **run: Unpack[RunOptions],
) -> Excursion:
    """Estimate the effect of treating an available patient, averaged over decisions.

    Args:
        data: A table or data frame with a row for each decision, or a results database.
        id: The column that names the patient.
        outcome: The column of what followed each decision. For a run, by default its reward.
        treatment: The column of 1 and 0. For a run, the action to set against "none".
        probability: The column of the chance of treatment, or one number.
        available: The column that is 1 where the patient could be treated.
        time: The column that numbers each patient's decisions; a repeat is then refused.
        controls: Columns known before the decision, which cut noise.
        moderators: Columns known before the decision, which may change the effect.
        numerator: The weights' numerator; by default the mean chance of treatment.
        method: By default "emee" for an outcome of 0 or 1, and otherwise "wcls".
        controller: For a run, whose decisions to read.
        run: `study`, `variant`, `policy` and `replication` choose one run of a database.
    """
    if method not in (None, "wcls", "emee"):
        raise InputError(f"is {method!r}; give wcls or emee", Place("--method"))
    _require_chance(numerator, "--numerator")
    controls, moderators = _listed(controls), _listed(moderators)
    covariates = list(dict.fromkeys((*moderators, *controls)))
    if not isinstance(data, pd.DataFrame) and is_database(data):
        table_only = {"id": id, "probability": probability, "available": available, "time": time}
        for option, value in table_only.items():
            if value is not None:
                raise InputError("a run logs this itself; leave it out", Place(f"--{option}"))
        rows, roles = rows_of_run(Path(data), outcome, treatment, controller, covariates, **run)
    else:
        if controller is not None:
            raise InputError("is for a results database; leave it out", Place("--controller"))
        if id is None or outcome is None or treatment is None or probability is None:
            raise InputError("a table needs --id, --outcome, --treatment and --probability")
        if isinstance(probability, str) and (number := read_number(probability, ".")) is not None:
            probability = number
        if not isinstance(probability, str):
            _require_chance(probability, "--probability")
        for name in covariates:
            if name_key(name) in (name_key(outcome), name_key(treatment)):
                raise InputError(f"{name} was not known before the decision; it is no covariate")
        roles = Roles(id, outcome, treatment, probability, available, time)
        rows = rows_of_table(data, roles, covariates, **run)
    keep_randomized(rows, roles, covariates)
    return _analyze(rows, roles, controls, moderators, numerator, method)


def _listed(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _require_chance(value: float | None, option: str) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < value < 1):
        raise InputError(f"is {value!r}; give a chance between 0 and 1, such as 0.5", Place(option))


def _analyze(
    rows: TrialData,
    roles: Roles,
    controls: Sequence[str],
    moderators: Sequence[str],
    numerator: float | None,
    method: Method | None,
) -> Excursion:
    patient, outcome = rows.labels(roles.id).codes, rows.numbers(roles.outcome)
    treated, probability = rows.flags(roles.treatment), probabilities(rows, roles)
    if not np.ptp(outcome):
        problem = f"{roles.outcome} is {outcome[0]:g} at every usable decision"
        rows.refuse(np.ones(len(rows), bool), problem, "name an outcome that varies")
    other = (outcome != 0) & (outcome != 1)
    method = method or ("wcls" if other.any() else "emee")
    if method == "emee":
        rows.refuse(other, f"{roles.outcome} is neither 0 nor 1", "use --method wcls")
    numerator = float(probability.mean() if numerator is None else numerator)
    patients, notices = len(np.unique(patient)), _balance_notices(treated, probability, roles)

    def fit(controlled: Sequence[str], moderating: dict[str, Floats]) -> Fit:
        steadying = moderating | _terms(rows, controlled)
        kept = _independent(steadying, len(rows))
        notices.extend(
            f"Control {name} is constant or follows from the others, and was left out."
            for name in steadying
            if name not in kept
        )
        if patients <= (count := len(kept) + len(moderating) + 2):
            problem = f"{patients} patients are too few for {count} coefficients"
            raise InputError(f"{problem}; give more patients or fewer columns", Place(rows.source))
        matrices = (_matrix(each, len(rows)) for each in (kept, moderating))
        decisions = Decisions(patient, outcome, treated, probability, *matrices)
        try:
            return (emee if method == "emee" else wcls)(decisions, numerator)
        except NoEstimate:
            refuse_thin_groups(rows, roles, controls, moderators if moderating else ())
            raise InputError(_NO_ESTIMATE[method], Place(rows.source)) from None

    [overall] = _described(fit(controls, {}), ["overall"])
    moderated = []
    if moderators:
        terms = _terms(rows, moderators)
        if idle := [name for name in terms if name not in _independent(terms, len(rows))]:
            problem = f"moderator {idle[0]} is constant or follows from the others"
            rows.refuse(np.ones(len(rows), bool), problem, "leave it out")
        moderated = _described(fit(controls, terms), ["intercept", *terms])
    return Excursion(
        rows.source,
        roles.outcome,
        method,
        numerator,
        patients,
        len(rows),
        int(treated.sum()),
        overall,
        moderated,
        rows.exclusions,
        list(dict.fromkeys(notices)),
    )


_RESTS_ON_ONE = "a column may set one patient apart, or a group may lack an arm; use fewer columns"
_NO_ESTIMATE = {
    "wcls": f"gives no estimate: {_RESTS_ON_ONE}",
    "emee": "gives no relative risk: an arm or group may have no outcome of 1 "
    f"(try --method wcls), {_RESTS_ON_ONE}",
}


def _terms(rows: TrialData, names: Sequence[str]) -> dict[str, Floats]:
    """Numbers as they are, and text as a 0/1 column for each value but the first."""
    terms = {}
    for name in names:
        column = rows.column(name)
        if not isinstance(column, Categories):
            terms[name] = column
            continue
        codes = sorted(np.unique(column.codes).tolist(), key=column.labels.__getitem__)
        if len(codes) > _MOST_CATEGORIES:
            problem = f"{name} is text with {len(codes):,} values, and the limit is"
            raise InputError(f"{problem} {_MOST_CATEGORIES}; group them", Place(rows.source))
        for code in codes[1:] or codes:
            terms[f"{name}={column.labels[code]}"] = 1.0 * (column.codes == code)
    return terms


def _matrix(terms: dict[str, Floats], rows: int) -> Floats:
    return np.column_stack([np.empty((rows, 0)), *terms.values()])


def _independent(terms: dict[str, Floats], rows: int) -> dict[str, Floats]:
    pairs = list(terms.items())
    return dict(pairs[index] for index in independent(_matrix(terms, rows)))


def _described(fit: Fit, names: Sequence[str]) -> list[Term]:
    terms = []
    for index, name in enumerate(names):
        effect = float(fit.coefficients[index])
        se, plain = (float(each[index, index]) ** 0.5 for each in (fit.corrected, fit.plain))
        margin = float(stdtrit(fit.df, 0.975)) * se
        terms.append(
            Term(
                term=name,
                effect=effect,
                se=se,
                se_plain=plain,
                low=effect - margin,
                high=effect + margin,
                df=fit.df,
                p=float(2 * stdtr(fit.df, -abs(effect) / se)) if se else float(effect == 0),
            )
        )
    return terms


def _balance_notices(treated: Floats, probability: Floats, roles: Roles) -> list[str]:
    spread = np.sqrt((probability * (1 - probability)).sum())
    if abs((treated - probability).sum()) <= _UNLIKELY * spread:
        return []
    return [
        f"{treated.mean():.1%} of these decisions were treated, where {probability.mean():.1%} "
        "were expected, so the estimate may be biased. Check availability, missing outcomes, "
        f"and that {roles.probability} is the chance of treatment."
    ]
