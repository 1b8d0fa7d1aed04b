"""A micro-randomized trial's decisions, checked, from a table or from one logged run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from outreach_abm.core.arrays import Categories, Floats, as_labels
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario import values
from outreach_abm.scenario.cells import name_key
from outreach_abm.scenario.nodes import quote
from outreach_abm.scenario.schema import NO_ACTION
from outreach_abm.store.logged_run import choose_run
from outreach_abm.studies.logged_decisions import from_run
from outreach_abm.studies.trial_data import Data, RunOptions, TrialData, is_missing, load_trial

_DECISION_NUMBERS = ("decision_point", "decision", "time", "time_min")


@dataclass(frozen=True)
class Roles:
    """The columns that hold each thing. `probability` may be one number for every row."""

    id: str
    outcome: str
    treatment: str
    probability: str | float
    available: str | None = None
    time: str | None = None


def rows_of_table(
    data: Data, roles: Roles, covariates: Sequence[str], **run: Unpack[RunOptions]
) -> TrialData:
    named = [name for name in vars(roles).values() if isinstance(name, str)]
    rows = load_trial(data, [*named, *covariates], **run)
    if roles.available is None:
        for name in rows.names:
            if name_key(name) in ("avail", "available", "availability"):
                fix = f"add --available {name}, or rename it if it means something else"
                raise InputError(f'has a column "{name}"; {fix}', Place(rows.source))
    _refuse_repeats(rows, roles)
    return rows


def _refuse_repeats(rows: TrialData, roles: Roles) -> None:
    """A decision that stands twice would count twice."""
    ids = rows.labels(roles.id)
    for name in [roles.time] if roles.time else filter(rows.has, _DECISION_NUMBERS):
        times = rows.labels(name)
        known = ~is_missing(ids) & ~is_missing(times)
        repeated = pd.MultiIndex.from_arrays([ids.codes, times.codes]).duplicated(False) & known
        # Where most patients repeat it, a column that we only guessed at is a time of day.
        if roles.time or 2 * len(set(ids.codes[repeated])) <= len(set(ids.codes)):
            problem = f"a {roles.id} has the same {name} more than once"
            rows.refuse(repeated, problem, "keep one row for each decision")
            return


def rows_of_run(
    path: Path,
    outcome: str | None,
    action: str | None,
    controller: str | None,
    covariates: Sequence[str],
    **run: Unpack[RunOptions],
) -> tuple[TrialData, Roles]:
    """`action` against no action. A patient was available if both had a chance."""
    run_read = choose_run(path, **run)
    logged = from_run(run_read, controller, outcome, "--outcome")
    source = str(run_read)
    chosen, drawn = logged.action.texts(), logged.probability < 1
    actions = sorted(set(chosen[drawn]) - {NO_ACTION})
    if not actions or NO_ACTION not in chosen[drawn]:
        fix = 'it needs a controller that draws between an action and "none"'
        raise InputError(f"is no micro-randomized trial; {fix}", Place(source))
    if action is None and len(actions) > 1:
        raise InputError(f"has several actions; add --treatment and {suggest('', actions)}")
    action = values.known(action or actions[0], actions, "action", Place("--treatment"))
    treated, untreated = chosen == action, chosen == NO_ACTION
    probability = np.where(treated, logged.probability, 1 - logged.probability)
    if len(actions) > 1:
        chances = [np.unique(logged.probability[drawn & each]) for each in (treated, untreated)]
        offered = (logged.possible[each][drawn] for each in (action, NO_ACTION))
        if any(len(each) > 1 for each in chances) or not all(each.all() for each in offered):
            problem = "has several actions whose chances vary, and only the chosen one's is logged"
            raise InputError(f"{problem}; give each action its own controller", Place(source))
        probability[:] = chances[0][0] / (chances[0][0] + chances[1][0])

    roles = Roles("patient", outcome or "reward", "treated", "chance", "randomized")
    known = {"day": np.asarray(logged.day, np.float64), **logged.context}
    columns: dict[str, object] = {}
    for name in covariates:
        column = known[values.known(name, known, "trait or record", Place(source))]
        columns[name] = column.texts() if isinstance(column, Categories) else column
    own = {
        roles.id: logged.patient.texts(),
        roles.outcome: logged.reward,
        roles.treatment: treated,
        "chance": probability,
        "randomized": drawn,
    }
    if clash := own.keys() & columns.keys():
        raise InputError(f'"{clash.pop()}" cannot be a covariate here; record it by another label')
    rows = TrialData(pd.DataFrame(columns | own), source, run_read)
    rows.exclude(~treated & ~untreated, "another action")
    return rows, roles


def keep_randomized(rows: TrialData, roles: Roles, covariates: Sequence[str]) -> None:
    """Exclude the decisions that cannot be used, and refuse those that cannot be right."""
    if roles.available is not None:
        rows.exclude(np.isnan(rows.flags(roles.available)), f"no {roles.available}")
        unavailable = rows.flags(roles.available) == 0
        if not rows.is_run:
            treated = unavailable & (rows.flags(roles.treatment) == 1)
            rows.refuse(treated, "a patient was treated while unavailable", "correct one column")
        rows.exclude(unavailable, "the patient unavailable")
    for name in (roles.outcome, roles.treatment):
        rows.exclude(np.isnan(rows.numbers(name)), f"no {name}")
    rows.exclude_missing(roles.id, *covariates)
    probability = probabilities(rows, roles)
    rows.refuse(
        ~((probability > 0) & (probability < 1)),
        f"{roles.probability} is not between 0 and 1",
        "give the chance of treatment, or mark the decision as unavailable",
    )
    treated = rows.flags(roles.treatment) == 1
    if treated.all() or not treated.any():
        problem = f"{roles.treatment} is {treated[0]:d} at every usable decision"
        rows.refuse(np.ones(len(rows), bool), problem, "an effect needs both 1 and 0")


def refuse_thin_groups(
    rows: TrialData, roles: Roles, controls: Sequence[str], moderators: Sequence[str]
) -> None:
    """After a fit has failed, name the rows of a group that cannot have its own coefficient."""
    patient, treated = rows.labels(roles.id).codes, rows.flags(roles.treatment)
    for name in (*moderators, *controls):
        column = rows.column(name)
        groups = as_labels(column)
        codes = np.unique(groups.codes)
        for code in codes if isinstance(column, Categories) or len(codes) == 2 else ():
            group, value = groups.codes == code, f"{name} is {quote(groups.labels[code])}"
            fix = "merge that value with another, or leave the column out"
            if not np.ptp(patient[group]):
                rows.refuse(group, f"{value} for only one patient", fix)
            if name in moderators and not np.ptp(treated[group]):
                rows.refuse(group, f"{value} in only one arm", fix)


def probabilities(rows: TrialData, roles: Roles) -> Floats:
    if isinstance(roles.probability, str):
        return rows.numbers(roles.probability)
    return np.full(len(rows), roles.probability)
