"""A stored `run` or `sweep`, and the metric that its options are judged by."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.analysis.equity import Gap, gaps
from outreach_abm.analysis.intervals import Estimate, Estimates, estimate, estimates
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.report.charts import styles_for
from outreach_abm.report.grid import shortest_ending
from outreach_abm.report.measures import Measure, measure_named, measures_in
from outreach_abm.report.numbers import UNDEFINED
from outreach_abm.report.pages.operations import call_channels
from outreach_abm.scenario.nodes import quote
from outreach_abm.store.stored_study import Runs, StoredStudy
from outreach_abm.studies.comparison import RaisedFlag
from outreach_abm.studies.direction import Better, usual_direction

_LEADING = ("adherence", "responded", "lapsed", ".service_level", ".wait_mean_min")


class Compared:
    """An option is a policy under a variant. `better` is None where nothing says which way is."""

    def __init__(
        self,
        study: StoredStudy,
        metric: str | None = None,
        better: Better | None = None,
        options: Mapping[str, Runs] | None = None,
    ) -> None:
        """`options` picks the runs to compare, from a study that is no comparison itself."""
        self.study = study
        summary = study.summary if options is None else _summary(study, options)
        self.names = names = _short_names(study, list(summary["policies"]))  # By stored key.
        self.means: dict[str, Estimates] = {names[k]: v for k, v in summary["policies"].items()}
        self.flags: dict[str, list[RaisedFlag]] = {names[k]: v for k, v in summary["flags"].items()}
        self.gaps: dict[str, list[Gap]] = {
            names[key]: [gap | {"against": names.get(gap["against"])} for gap in own]
            for key, own in summary["equity"].items()
        }
        self.oracles = [names[key] for key in summary["oracles"]]
        self.runs = {name: (options or study.arms)[key] for key, name in names.items()}
        variants = dict.fromkeys(each.variant for each in self.runs.values())
        scenarios = [study.scenario(name) for name in variants]
        outcomes = [name for each in scenarios for name in each.get("outcomes") or ()]
        channels = [name for each in scenarios for name in each.get("channels") or ()]
        self.calls = call_channels(scenarios)
        self.measures = measures_in(self.means, outcomes, channels)
        self.lead = self._leading(outcomes) if metric is None else self._named(metric)
        self.better = better or usual_direction(self.lead.metric)
        # The leader gets the solid blue line.
        self.styles = styles_for([*self.ranked(list(self.means))[:1], *self.means])
        self._frames: dict[str, pd.DataFrame] = {}

    @cached_property
    def by_variant(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key, runs in self.runs.items():
            keys.setdefault(runs.variant, []).append(key)
        return keys

    def mean(self, key: str, metric: str) -> Estimate:
        return self.means[key].get(metric, UNDEFINED)

    def frame(self, key: str) -> pd.DataFrame:
        if key not in self._frames:
            self._frames[key] = self.study.metrics(self.runs[key])
        return self._frames[key]

    def difference(self, key: str, other: str, metric: str) -> Estimate:
        """`key` less `other`, replication by replication."""
        own, theirs = (self.frame(each).reindex(columns=[metric])[metric] for each in (key, other))
        return estimate((own - theirs).to_numpy(np.float64))

    def ranked(self, keys: Sequence[str]) -> list[str]:
        """Those with a value, best or else highest first. An oracle is no real choice."""
        known = [key for key in keys if self.mean(key, self.lead.metric)["mean"] is not None]
        real = [key for key in known if key not in self.oracles] or known
        sign = 1 if self.better == "lower" else -1
        return sorted(real, key=lambda key: sign * (self.mean(key, self.lead.metric)["mean"] or 0))

    def _leading(self, outcomes: Sequence[str]) -> Measure:
        for wanted in (*outcomes[:1], *_LEADING):
            for each in self.measures:
                if each.metric == wanted or (wanted[0] == "." and each.metric.endswith(wanted)):
                    return each
        return self._named("cost")

    def _named(self, metric: str) -> Measure:
        known = {name for each in self.means.values() for name in each}
        if metric not in known:
            problem = f"unknown metric {quote(metric)}; {suggest(metric, known)}"
            raise InputError(problem, Place("--metric"))
        return measure_named(metric, self.measures, self.means)


def _summary(study: StoredStudy, options: Mapping[str, Runs]) -> dict[str, Any]:
    """What `run` would have stored, but for the warnings."""
    frames = {name: study.metrics(runs) for name, runs in options.items()}
    first = next(iter(frames.items()))
    by = (study.scenario(options[first[0]].variant).get("report") or {}).get("by") or ()
    by = [by] if isinstance(by, str) else list(by)
    return {
        "policies": {name: estimates(frame) for name, frame in frames.items()},
        "equity": {
            name: list(gaps(frame, by, None if name == first[0] else first))
            for name, frame in frames.items()
        },
        "flags": {},
        "oracles": [],
    }


def _short_names(study: StoredStudy, keys: Sequence[str]) -> dict[str, str]:
    """A sweep's points go by the ends of their keys, and a policy that all share goes unsaid."""
    names = {key: key for key in keys}
    runs = [study.arms[key] for key in keys if key in study.arms]
    if len(runs) > 1 and len({each.policy for each in runs}) == 1:
        names = {key: study.arms[key].variant for key in keys}
    varied = list(study.arguments["vary"]) if study.kind == "sweep" else []
    for whole in varied:
        start = re.compile(f"(^|,){re.escape(whole)}=")
        ending = shortest_ending(whole, varied).replace("\\", "\\\\")
        names = {key: start.sub(rf"\g<1>{ending}=", name, 1) for key, name in names.items()}
    return names if len(set(names.values())) == len(names) else {key: key for key in names}
