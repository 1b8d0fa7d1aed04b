"""One design at any number of patients, with the analysis of each of its trials."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.nodes import Scalar
from outreach_abm.scenario.schema.patients import MAX_PATIENTS
from outreach_abm.studies.power.design import Question, choose_design, plan_analysis
from outreach_abm.studies.power.regimes import RegimeAnalysis, embedded_regimes, paths_of
from outreach_abm.studies.power.search import LEAST_SIZE
from outreach_abm.studies.power.trial import trial_table
from outreach_abm.studies.running.arms import Arm, load_arms, model_of
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.what_if import WhatIf

MOST_SIZES = 100
_PILOT_PATIENTS, _MOST_PILOTS = 2000, 50
_SIZE = Place("--size")


def read_sizes(given: int | str | Sequence[int | str] | None) -> list[int]:
    """From 300, "300,1000" or [300, 1000], in rising order."""
    listed = np.atleast_1d(np.array([] if given is None else given, object))
    sizes = set()
    for text in (part.strip() for each in listed for part in str(each).split(",")):
        if re.fullmatch(r"0[0-9]{2}", text):
            raise InputError("a comma separates sizes, so write 1000 without one", _SIZE)
        sizes.add(int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text)
    for size in sizes:
        if isinstance(size, str) or not LEAST_SIZE <= size <= MAX_PATIENTS:
            fix = f"give whole numbers from {LEAST_SIZE} to {MAX_PATIENTS:,}, such as 300,1000"
            raise InputError(f'holds "{size}"; {fix}', _SIZE)
    if len(sizes) > MOST_SIZES:
        raise InputError(f"has {len(sizes):,} sizes; give at most {MOST_SIZES}", _SIZE)
    return sorted(map(int, sizes))


class Design:
    """`trial` and `regimes` may be replaced until the first call of `at`."""

    def __init__(self, options: Options, question: Question, variant: str | None) -> None:
        self._options, self._question = options, question
        self.written, self.notice = choose_design(
            load_arms(options), variant, bool(options.policies)
        )
        scenario = self.written.scenario
        if (population := scenario.population) is None:
            raise InputError('a trial needs patients; add "population"', scenario.place)
        self.trial = plan_analysis(self.written, question)[1]
        self.regimes: RegimeAnalysis | None = None
        per_day = population.enroll_per_day
        self.most = MAX_PATIENTS if per_day is None else ceil(round(per_day * scenario.days, 6))
        own = len(scenario.roster or ()) if population.size is None else population.size
        self.own_size = min(own, self.most)
        self._what_if = WhatIf(options, "--size")
        self._arms: dict[int | None, Arm] = {}

    def at(self, size: int | None) -> Arm:
        """None is the scenario as written, which takes a roster as it stands."""
        if size not in self._arms:
            self._arms[size] = replace(self._sized(size), analysis=self.regimes or self.trial)
        return self._arms[size]

    def find_regimes(self, size: int | None, minimize: bool) -> RegimeAnalysis:
        """Pilot trials show which histories occur, so that every trial judges the same regimes."""
        arm, options, pilots = self._sized(size), self._options, []
        count = ceil(_PILOT_PATIENTS / max(size or self.own_size, 1))
        for replication in range(min(count, _MOST_PILOTS)):
            model = model_of(arm, options, replication)
            model.run()
            pilots.append(paths_of(self.trial.stages, trial_table(model)))
        return RegimeAnalysis(self.trial, embedded_regimes(self.trial.stages, pilots), minimize)

    def _sized(self, size: int | None) -> Arm:
        arm = self.written
        if size is not None:
            if size > self.most:
                problem = f"only {self.most:,} of {size:,} patients can join in time"
                raise InputError(f'{problem}; raise "days" or "enroll_per_day"', _SIZE)
            values = {"population.size": Scalar(str(size), _SIZE)}
            scenario = self._what_if.build(arm.variant, values, f"size={size}")
            arm = Arm(scenario.variant, scenario, arm.policy)
        return plan_analysis(arm, self._question)[0]
