"""The trials that Basu et al. 2024 simulate, and the measures taken of each setting."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import pandas as pd

from outreach_abm.analysis.economics import cost_per_added, net_benefit
from outreach_abm.analysis.intervals import Estimate, estimate
from outreach_abm.analysis.rejections import holm, rate
from outreach_abm.core.arrays import Floats
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.load import bundled_path
from outreach_abm.scenario.nodes import Node, Scalar
from outreach_abm.studies.power.design import Question, plan_analysis
from outreach_abm.studies.power.rates import values
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.what_if import WhatIf

DESIGNS = {"ab": "A/B", "smart": "SMART"}
# The stage at which each moderator matters.
MODERATORS = {"age": 1, "race": 2, "chronic": 3}
MAINS, HTES = (0.1, 0.2, 0.3), (0.05, 0.15)
SIZES = (300, 600, 1000)
ALPHA = 0.05


class Setting(NamedTuple):
    design: str
    main: float = 0.1
    hte: float = 0.15
    size: int = 1000
    model: str = "additive"  # Or "base 0.10", or "logistic".


@dataclass(frozen=True)
class Measures:
    """Rates are in percent, and net benefit is for 100 patients."""

    runs: pd.DataFrame
    base: float

    def power(self, moderator: str, stage: int | None = None) -> Estimate:
        test = f"stage{stage or MODERATORS[moderator]}.{moderator}"
        return _any_rejected(values(self.runs, [test], "p"))

    def pooled_false_positives(self, moderator: str) -> Estimate:
        """The paper's count: any single coefficient, in the stages where it has no effect."""
        kind = "least" if moderator == "race" else "p"
        return _any_rejected(values(self.runs, _null_tests(moderator), kind))

    def holm_false_positives(self, moderator: str) -> Estimate:
        return _any_rejected(holm(values(self.runs, _null_tests(moderator), "p")))

    @property
    def cost(self) -> Estimate:
        """Dollars for each patient engaged above the base rate."""
        cost, patients, engaged = values(self.runs, ["cost", "patients", "responded"]).T
        return cost_per_added(cost / patients, engaged - self.base)

    @property
    def net_benefit(self) -> Estimate:
        return estimate(100 * net_benefit(self.runs["responded"].to_numpy(float)))

    def count(self, trouble: str) -> int:
        """How many of the stages' fits have "failed", or "separated"."""
        return int(self.runs.filter(like=f".{trouble}").count().sum())


def null_stages(moderator: str) -> list[int]:
    return [stage for name, stage in MODERATORS.items() if name != moderator]


def arms_by_setting(options: Options) -> dict[Setting, Arm]:
    """The grid of effects at full size, smaller sizes of its first row, and two other models."""
    for name in (designs := list(dict.fromkeys(options.policies or DESIGNS))):
        if name not in DESIGNS:
            raise InputError(f'the paper has no design "{name}"; {suggest(name, DESIGNS)}')
    settings = [
        *(Setting(design, main, hte) for main, hte, design in product(MAINS, HTES, designs)),
        *(Setting(design, 0.1, hte, n) for hte, n, design in product(HTES, SIZES[:-1], designs)),
        *(Setting(d, model=model) for model, d in product(("base 0.10", "logistic"), designs)),
    ]
    files = {
        name: WhatIf(replace(options, scenario=bundled_path(name)), "The paper's grid")
        for name in dict.fromkeys(map(_file, settings))
    }
    return {setting: _arm(files[_file(setting)], setting) for setting in settings}


def _file(setting: Setting) -> str:
    if setting.model == "logistic":
        return "campaign-logistic"
    return "campaign-ab" if setting.design == "ab" else "campaign"


def _arm(what_if: WhatIf, setting: Setting) -> Arm:
    given = {"main": setting.main, "hte": setting.hte, "population.size": setting.size}
    if setting.model == "base 0.10":
        given["base"] = 0.1
    changes: dict[str, Node] = {key: Scalar(str(value), Place()) for key, value in given.items()}
    name = "{} main={},hte={},size={},{}".format(*setting)
    written = Arm(name, what_if.build("", changes, name), setting.design)
    arm, analysis = plan_analysis(written, Question(moderators=tuple(MODERATORS)))
    return replace(arm, analysis=replace(analysis, shuffles=False, by_term=True))


def _null_tests(moderator: str) -> list[str]:
    return [f"stage{stage}.{moderator}" for stage in null_stages(moderator)]


def _any_rejected(p_values: Floats) -> Estimate:
    """The percent of trials, which are the rows."""
    found = rate((p_values < ALPHA).sum(axis=1) > 0)
    mean, low, high = (100 * (found[key] or 0) for key in ("mean", "low", "high"))
    return Estimate(mean=mean, low=low, high=high)
