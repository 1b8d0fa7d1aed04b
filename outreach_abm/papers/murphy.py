"""Murphy et al. 2007: the treatment with the better early response is not the better start."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from outreach_abm.analysis.intervals import estimate
from outreach_abm.core.arrays import Categories
from outreach_abm.core.errors import InputError, Place
from outreach_abm.model import OutreachModel
from outreach_abm.papers.murphy_figures import figures
from outreach_abm.papers.result import BY_CHANCE, CHANGED, Reproduction, Row, changes_scenario
from outreach_abm.scenario.load import bundled_path, load_scenario
from outreach_abm.studies.qlearn.study import qlearn
from outreach_abm.studies.regimes import regimes
from outreach_abm.studies.running.arms import Arm, model_of, notices_of
from outreach_abm.studies.running.jobs import Metrics
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import Study

__all__ = ["compare", "figures"]

TITLE = "Murphy et al. 2007: a strategy is more than its first step"
# Figure 2, in percent: a label, our metric and the published value.
REMISSION = [
    ("Remission with A, then A+C", "regime.drug_a.augment", 58),
    ("A: responds, and remits", "responders.drug_a", 42),
    ("A: no response, remits on A+C", "others.drug_a", 16),
    ("Remission with B, then B+C", "regime.drug_b.augment", 65),
    ("B: responds, and remits", "responders.drug_b", 40),
    ("B: no response, remits on B+C", "others.drug_b", 25),
    ("Q-learning's rule, as estimated", "learned_value", 65),
]
CHOICES = [
    ("Early response picks A", "early_picks_a"),
    ("Q-learning picks B", "q_picks_b"),
    ("Side effects favor a switch", "side_effects_favor_switch"),
    ("Printed rule picks the better start", "printed_rule_picks_b"),
]
_STAGES, _RESPONDER = ["stage1", "stage2"], "responded1"
_ROUNDING, _WAIT = 0.5, "56 days"
_SIGN = (
    "The paper minimizes depression, yet recommends A where A's coefficient is positive, which is "
    "where A leaves more depression. The sign is backwards; qlearn --minimize takes the lower."
)


def compare(study: Study, options: Options) -> Reproduction:
    if options.policies:
        raise InputError("the paper has one trial; leave it out", Place("--policy"))
    path, changes = bundled_path("murphy"), options.changes()
    trial = Arm("", load_scenario(path, changes=changes), "smart", analysis=_analyze)
    count = trial.scenario.replications
    if count < 2:
        raise InputError("is 1; intervals need 2 or more", Place("--replications"))
    learned = _learn(trial, options)
    if isinstance(changes, Mapping):
        changes = {**changes, "policies.learned": YAML(typ="safe").load(learned)}
    else:
        changes = [*changes, f"policies.learned={learned}"]
    trial.scenario = load_scenario(path, changes=changes)
    rule = Arm("", trial.scenario, "learned")
    # The rule meets other patients than those that it was learned from.
    study.simulate([(trial, range(count)), (rule, range(1, count + 1))])

    trials = trial.frame()
    rows = [_mean_row(what, published, trials[name]) for what, name, published in REMISSION]
    rows.append(_mean_row("Q-learning's rule, run as a policy", 65, rule.frame()["remission"]))
    rows += [_choice_row(f"{what} (trials)", trials[name]) for what, name in CHOICES]
    for row in rows:
        if not row["agrees"]:
            row["why"] = BY_CHANCE
            if changes_scenario(options):
                row["why"] = CHANGED
    if not rows[-1]["agrees"] and trials["lowest_depression_picks_b"].mean() > 0.5:
        rows[-1]["why"] = _SIGN
    method = [
        f"We simulate the paper's SMART {count:,} times with {trials['patients'].mean():,.0f} "
        "patients, and analyze each trial with regimes and qlearn. The policy is the rule exported "
        "from the first trial, run on new patients. Remission is in percent, and agrees if "
        "rounding and our 95% interval cover the gap.",
        "The last four rows are the percent of trials that reach a conclusion of the paper, shown "
        "as 100; they agree if most trials do. The paper gives no numbers for early response, "
        "switching or depression scores, so those in the bundled scenario murphy are ours.",
    ]
    return Reproduction(TITLE, method, rows, notices=notices_of([trial]))


def _table(model: OutreachModel) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: column.texts() if isinstance(column, Categories) else column
            for name, column in model.patient_columns().items()
        }
    )


def _learn(trial: Arm, options: Options) -> str:
    """The policy file that `qlearn` exports from the first trial."""
    model = model_of(trial, options, 0)
    model.run()
    with TemporaryDirectory() as folder:
        path = Path(folder) / "learned.yaml"
        qlearn(
            _table(model),
            outcome="remission",
            stages=_STAGES,
            responder=_RESPONDER,
            export=path,
            wait=_WAIT,
        )
        return path.read_text(encoding="utf-8")


def _analyze(model: OutreachModel, metrics: Metrics) -> Metrics:
    table = _table(model)
    found: dict[str, float] = {}
    strategies = regimes(table, outcome="remission", stages=_STAGES, responder=_RESPONDER)
    means = strategies.regimes.set_index("label")["mean"]
    known = table.dropna(subset=["remission"])
    for drug in ("drug_a", "drug_b"):
        own = known[known["stage1"] == drug]
        found[f"share.{drug}"] = len(own) / len(known)
        found[f"early.{drug}"] = own[_RESPONDER].mean()
        found[f"responders.{drug}"] = (own[_RESPONDER] * own["remission"]).mean()
        for second in ("augment", "switch"):
            label = f"stage1={drug}; stage2={second} if {_RESPONDER}=0"
            if label not in means:
                raise InputError(
                    f"a trial gave nobody {drug} and then {second}; add patients or days"
                )
            found[f"regime.{drug}.{second}"] = means[label]
            found[f"share.{drug}.{second}"] = (own["stage2"] == second).sum() / len(known)
        found[f"others.{drug}"] = found[f"regime.{drug}.augment"] - found[f"responders.{drug}"]
    found["early_picks_a"] = found["early.drug_a"] > found["early.drug_b"]

    rules = qlearn(table, outcome="remission", stages=_STAGES, responder=_RESPONDER)
    found["q_picks_b"] = rules.rules["choose"][0] == "drug_b"
    found["learned_value"] = rules.value["mean"] or 0.0

    rules = qlearn(
        table,
        outcome="depression",
        stages=_STAGES,
        responder=_RESPONDER,
        tailoring={"stage2": "side_effects"},
        minimize=True,
    )
    terms = rules.coefficients.set_index(["stage", "term"])["estimate"]
    found["switch_effect"] = terms["stage2", "stage2[switch]"]
    found["switch_slope"] = terms["stage2", "stage2[switch]*side_effects"]
    found["side_effects_favor_switch"] = found["switch_slope"] < 0
    found["lowest_depression_picks_b"] = rules.rules["choose"][0] == "drug_b"
    # The paper's coefficient is that of A against B, and it recommends A if that is positive.
    found["printed_rule_picks_b"] = -terms["stage1", "stage1[drug_b]"] <= 0
    return metrics | {name: float(value) for name, value in found.items()}


def _mean_row(what: str, published: float, shares: pd.Series[float]) -> Row:
    ours = estimate(np.asarray(100 * shares, np.float64))
    low, high = ours["low"], ours["high"]
    assert low is not None and high is not None
    agrees = low - _ROUNDING <= published <= high + _ROUNDING
    return Row(
        what=what, published=published, ours=ours["mean"], low=low, high=high, agrees=agrees, why=""
    )


def _choice_row(what: str, reached: pd.Series[float]) -> Row:
    ours = 100 * float(reached.mean())
    return Row(what=what, published=100, ours=ours, low=None, high=None, agrees=ours > 50, why="")
