"""`regimes`: the mean outcome under each strategy that a SMART holds."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from outreach_abm.analysis.regimes import Regime, RegimeMeans, count_regimes, regime_means
from outreach_abm.analysis.rejections import holm
from outreach_abm.core.errors import InputError
from outreach_abm.studies.allocation import Probability, entries_of, path_chances
from outreach_abm.studies.frames import records
from outreach_abm.studies.smart_data import Names, Smart, SmartResult
from outreach_abm.studies.trial_data import Data, RunOptions

MAX_REGIMES = 512
_FEW = 5


@dataclass(frozen=True, kw_only=True)
class Regimes(SmartResult):
    """`regimes` has a row for each regime, and `contrasts` one for each pair."""

    regimes: pd.DataFrame
    contrasts: pd.DataFrame
    best: str
    known_allocation: bool

    _shown = ("regimes", "contrasts")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "allocation": "known" if self.known_allocation else "observed",
            "regimes": records(self.regimes),
            "best": self.best,
            "contrasts": records(self.contrasts),
        }


def regimes(
    data: Data,
    *,
    outcome: str,
    stages: Names | None = None,
    responder: Names | None = None,
    probability: Probability | None = None,
    minimize: bool = False,
    id: str | None = None,
    **run: Unpack[RunOptions],
) -> Regimes:
    """Estimate and compare the regimes embedded in a trial. Bad input raises InputError.

    Args:
        data: A table's path, a data frame, or a results database, with a row for each patient.
        outcome: The column of the final outcome. Rows without one are counted and left out.
        stages: The columns of arms, in order; by default a run's stage1, stage2...
        responder: The column of responses between each two stages, or "none".
        probability: Known chances, for all stages or for each: 0.5, "ARM=0.67", or a column with
            the chance of the arm received. By default the observed shares.
        minimize: Whether a lower outcome is better.
        id: The column that must not repeat; by default one named like "id" or "patient".
        study, variant, policy, replication: Which run of a database to read.
    """
    entries = entries_of(probability)
    trial = Smart(data, outcome, stages, responder, id, entries, **run)
    trial.check()
    if (count := count_regimes(trial.design)) > MAX_REGIMES:
        problem = f"this design holds {count:,} regimes, and the limit is {MAX_REGIMES}"
        raise InputError(f"{problem}; name fewer --stages, or use qlearn", trial.place)
    chances = path_chances(trial, entries)
    fit = regime_means(trial.design, trial.outcome, chances)
    labels = [_label(trial, regime) for regime in fit.regimes]
    each = fit.each()
    limits = (0, 1) if np.isin(trial.outcome, (0, 1)).all() else (-np.inf, np.inf)
    table = pd.DataFrame(
        {
            "label": labels,
            "mean": each.mean,
            "se": each.se,
            "low": np.clip(each.mean - each.margin, *limits),
            "high": np.clip(each.mean + each.margin, *limits),
            "patients": fit.patients,
            "could_be_best": fit.could_be_best(minimize),
        }
    )
    thin = [
        len(rows)
        for group in trial.design.walk()
        for rows in group.arms.values()
        if group.is_randomized and len(rows) < _FEW
    ]
    if thin:
        trial.notices.append(
            f"{len(thin)} of the design's arms had under {_FEW} patients, so the intervals of "
            "regimes that use them are rough"
        )
    if (each.se == 0).any():
        trial.notices.append("a regime whose patients all had the same outcome has no interval")
    return Regimes(
        **trial.summary(minimize),
        regimes=table,
        contrasts=_contrasts(fit, labels),
        best=labels[int(fit.means.argmin() if minimize else fit.means.argmax())],
        known_allocation=chances is not None,
    )


def _label(trial: Smart, regime: Regime) -> str:
    """Such as "A1=1; A2=-1 if R=0"."""
    steps = []
    for stage, name in enumerate(trial.stages):
        choices = [(group, arm) for group, arm in regime if group.stage == stage and arm]
        for group, arm in choices:
            # Earlier responses are left out where they tell no two choices apart.
            seen = list(zip(trial.responders, group.responses, strict=False))
            seen = seen if len(choices) > 1 else seen[-1:]
            when = " and ".join(f"{column}={response}" for column, response in seen if response)
            steps.append(f"{name}={arm} if {when}" if when else f"{name}={arm}")
    return "; ".join(steps)


def _contrasts(fit: RegimeMeans, labels: list[str]) -> pd.DataFrame:
    against = [fit.against(other) for other in range(len(labels))]
    second, first = np.triu_indices(len(labels), 1)
    difference, se, margin, p = (
        np.array([getattr(each, name) for each in against])[second, first]
        for name in ("mean", "se", "margin", "p")
    )
    return pd.DataFrame(
        {
            "regime": np.array(labels, object)[first],
            "minus": np.array(labels, object)[second],
            "difference": difference,
            "se": se,
            "low": difference - margin,
            "high": difference + margin,
            "p": p,
            "p_holm": np.where(np.isnan(p), np.nan, holm(p[None])[0]),
        }
    )
