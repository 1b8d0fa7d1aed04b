"""`evaluate`: a policy's one-step value from another's logged decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.analysis.off_policy import (
    departs_from_zero,
    effective_patients,
    effective_size,
    one_step_values,
)
from outreach_abm.core.arrays import Categories, Column, Ints
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.tabular import Tabular
from outreach_abm.scenario.binding import column_name
from outreach_abm.store.logged_run import choose_run, is_database
from outreach_abm.studies.evaluate.overlap import Overlap
from outreach_abm.studies.evaluate.target import Target, TargetPolicy, columns_named, rules_of
from outreach_abm.studies.logged_decisions import Decisions, expression_of, from_run, from_table
from outreach_abm.studies.trial_data import is_missing

_FEWEST_EFFECTIVE = 10
_FEW_EFFECTIVE = 50


@dataclass(frozen=True)
class Evaluation(Tabular):
    """Mean rewards for a decision. `value` and `difference` are by estimator."""

    source: dict[str, Any]
    target: list[str]
    controls: list[str]
    decisions: int
    patients: int
    effective_decisions: float
    effective_patients: float
    largest_weight: float
    left_out: dict[str, int]
    logging: Estimate
    value: dict[str, Estimate]
    difference: dict[str, Estimate]
    notes: list[str]

    _shown = ("estimates",)

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each estimator, with the target's value and its difference from the log's."""
        values, differences = (
            pd.DataFrame.from_dict(each, orient="index") for each in (self.value, self.difference)
        )
        return values.join(differences.add_prefix("difference_")).rename_axis("estimator")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(
    data: str | Path,
    target: Target,
    *,
    reward: str | None = None,
    where: str | None = None,
    controls: Sequence[str] | None = None,
    trim: bool = False,
    study: int | None = None,
    variant: str | None = None,
    policy: str | None = None,
    replication: int | None = None,
    controller: str | None = None,
    id: str | None = None,
    action: str | None = None,
    probability: str | None = None,
    chances: Mapping[str, str] | None = None,
) -> Evaluation:
    """The mean reward had each logged decision, and that one alone, been made by `target`.

    `data` is a results file, in which `study` to `controller` choose the log, or a table, whose
    columns `id` to `chances` name. Raises InputError where the log cannot speak for the target.
    """
    if isinstance(data, pd.DataFrame):  # The other analyses take one, so it is a likely slip.
        raise InputError("evaluate reads a file; save the data frame with to_csv, and name that")
    path, rules = Path(data), rules_of(target)
    controls = [controls] if isinstance(controls, str) else controls
    run: dict[str, Any] = {
        "study": study,
        "variant": variant,
        "policy": policy,
        "replication": replication,
    }
    names = {"id": id, "action": action, "probability": probability}
    if not path.exists():
        raise InputError("there is no such file; name a results file or a table", Place(str(path)))
    if is_database(path):
        _refuse({**names, "chance": chances or None}, "names a table's column", "a results file")
        log = from_run(choose_run(path, **run), controller, reward)
    else:
        _refuse({**run, "controller": controller}, "chooses from a results file", "a table")
        columns = {role: name or role.replace("id", "patient") for role, name in names.items()}
        others = columns_named([*rules, *(controls or ()), *filter(None, (where, reward))])
        log = from_table(path, columns, reward or "reward", chances or {}, others)
    if not len(log.action):
        raise InputError("has no decisions; add a row for each", Place(str(path)))
    chosen = TargetPolicy(rules, log)
    overlap = Overlap.of(log, chosen)
    rows, left_out = _rows(log, overlap, where, trim)
    return _estimate(overlap, rows, left_out, rules, _controls(log, chosen, controls))


def _refuse(options: Mapping[str, object], purpose: str, kind: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"this {purpose}, and DATA is {kind}; remove it", Place(f"--{name}"))


def _rows(
    log: Decisions, overlap: Overlap, where: str | None, trim: bool
) -> tuple[Ints, dict[str, int]]:
    rows = log.frame.rows
    if where is not None:
        condition = expression_of(where, "--where")
        rows = rows[log.before(condition, "number").holds(log.frame)]
        if not len(rows):
            raise condition.error(f"none of the {len(log.action):,} decisions passes; check it")
    for role, wrong, problem in (
        ("id", is_missing(log.patient), "the patient is missing; fill it in"),
        ("action", is_missing(log.action), 'the action is missing; fill it in, perhaps as "none"'),
        (
            "probability",
            ~((log.probability > 0) & (log.probability <= 1 + 1e-9)),
            "give the chance of the action that was chosen: above 0, up to 1",
        ),
    ):
        if wrong[rows].any():
            raise InputError(problem, log.place(int(rows[wrong[rows]][0]), role))
    overlap.require_logged(rows)
    kept = rows[overlap.shared(rows)] if trim else rows
    if not len(kept):
        raise overlap.refusal("in no decision did the target's choices have a chance")
    return kept, {"where": len(log.action) - len(rows), "trim": len(rows) - len(kept)}


def _controls(
    log: Decisions, policy: TargetPolicy, texts: Sequence[str] | None
) -> dict[str, Column]:
    if texts is None and log.day is not None:
        return log.context
    if texts is None:
        named = (column_name(name) for each in policy.expressions for name in each.references)
        texts = [name for name in named if log.has(name) and not log.is_date(name)]
    found = {}
    for text in texts:
        expression = expression_of(f"col({text!r})" if log.has(text) else text, "--control")
        value = log.before(expression, "result")
        found[text] = value.column(log.frame)
    return found


def _numbered(patient: Categories, rows: Ints) -> Ints:
    """From 0 in the order of their names, so that the order of rows changes nothing."""
    rank = np.argsort(np.argsort(np.array(patient.labels)))
    numbers: Ints = np.unique(rank[patient.codes[rows]], return_inverse=True)[1]
    return numbers


def _estimate(
    overlap: Overlap,
    rows: Ints,
    left_out: dict[str, int],
    rules: list[str],
    controls: Mapping[str, Column],
) -> Evaluation:
    log, place = overlap.log, Place(overlap.log.source["file"])
    patient = _numbered(log.patient, rows)
    overlap.require(rows, patient)
    weights = overlap.target[overlap.action[rows], rows] / log.probability[rows]
    known = np.isfinite(log.reward[rows])
    if not known.any():
        raise InputError("none of these decisions has a reward; check --reward", place)
    if departs_from_zero((weights / (weights.mean() or 1) - 1) * (known - known.mean()), patient):
        raise InputError(
            "whether a reward is missing depends on the action, so leaving those decisions out "
            'would bias the answer; say what they count as, as in --reward "0 if missing(reward) '
            'else reward"',
            place,
        )
    rows, weights = rows[known], weights[known]
    patient = _numbered(log.patient, rows)
    effective = effective_patients(patient, weights)
    if effective < _FEWEST_EFFECTIVE - 1e-9:
        raise InputError(
            f"too little overlap: the decisions that agree with the target are worth "
            f"{effective:.1f} patients, and an interval needs {_FEWEST_EFFECTIVE}; log more "
            "patients, or explore more",
            place,
        )
    values = one_step_values(
        patient,
        overlap.action[rows],
        weights,
        log.reward[rows],
        overlap.target[:, rows],
        [column[rows] for column in controls.values()],
    )
    notes = []
    if effective < _FEW_EFFECTIVE:
        notes.append("So few patients carry the weight that the intervals may be too narrow.")
    if left_out["trim"]:
        notes.append("The values hold only for the decisions with overlap, which may be unusual.")
    return Evaluation(
        log.source,
        rules,
        list(controls),
        len(rows),
        int(patient.max()) + 1,
        effective_size(weights),
        effective,
        float(weights.max()),
        left_out | {"no_reward": int(np.count_nonzero(~known))},
        values.logging,
        values.target,
        values.difference,
        notes,
    )
