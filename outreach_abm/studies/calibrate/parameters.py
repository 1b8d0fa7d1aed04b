"""`calibrate --fit`: the values of a scenario's parameters that reproduce observed metrics."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from outreach_abm.analysis.identification import Identification, identify
from outreach_abm.analysis.intervals import estimate
from outreach_abm.core.arrays import Floats
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.tabular import Tabular
from outreach_abm.scenario.load import Source
from outreach_abm.scenario.nodes import Scalar, quote
from outreach_abm.scenario.schema import Scenario
from outreach_abm.studies.calibrate.search import Search
from outreach_abm.studies.comparison import RaisedFlag, count_flags
from outreach_abm.studies.running.arms import Arm, arms_of
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import Study, open_study
from outreach_abm.studies.spans import read_quantity, read_span
from outreach_abm.studies.what_if import WhatIf

MAX_PARAMETERS = 20
FEWEST_REPLICATIONS = 3

Ranges = Mapping[str, tuple[float, float]] | Sequence[str]
Observed = Mapping[str, float] | Sequence[str]


@dataclass(repr=False)
class ParameterFit(Tabular):
    """Fitted values, and how the scenario then does on replications that the search never saw."""

    policy: str
    replications: int
    runs: int
    fitted: dict[str, dict[str, Any]]
    confirmed: dict[str, dict[str, Any]]
    confounded: list[list[str]]
    warnings: list[str]
    flags: list[RaisedFlag]
    notices: list[str]
    database: Path | None = None
    study: int | None = None

    _shown = ("parameters", "metrics")

    def __repr__(self) -> str:
        return f"ParameterFit({self.settings})"

    @property
    def parameters(self) -> pd.DataFrame:
        """By parameter: value, low, high, determined, at_edge."""
        return pd.DataFrame.from_dict(self.fitted, orient="index")

    @property
    def metrics(self) -> pd.DataFrame:
        """By metric: observed, mean, low, high, agrees."""
        return pd.DataFrame.from_dict(self.confirmed, orient="index")

    @property
    def settings(self) -> dict[str, float]:
        """For `run(scenario, set=settings)`."""
        return {f"parameters.{name}": each["value"] for name, each in self.fitted.items()}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return vars(self) | {"database": self.database and str(self.database)}


def calibrate_parameters(
    scenario: Source, fit: Ranges, observed: Observed, **options: Unpack[SharedOptions]
) -> ParameterFit:
    """Fit `parameters` so that one policy's metrics match those observed.

    The observed figures should come from a period as long, and a population as large, as the
    scenario's. The options are those of `run`. Bad input raises InputError.

    Args:
        fit: Each parameter's range, as `{"talk": (2, 8)}` or `["talk=2..8"]`.
        observed: Each metric's value, as `{"adherence": 0.7}` or `["adherence=0.7"]`.
    """
    return fit_parameters(Options(scenario, **options), fit, observed)


def fit_parameters(options: Options, fit: Ranges, observed: Observed) -> ParameterFit:
    ranges, targets = _ranges(fit), _targets(observed)
    what_if = WhatIf(options, "--fit")
    base = what_if.build("", {})
    policy, count = _policy(base, options), base.replications
    for name in ranges:
        if name not in base.parameters:
            fix = suggest(name, base.parameters)
            raise InputError(f"{quote(name)} is not under `parameters`; {fix}", Place("--fit"))
    if count < FEWEST_REPLICATIONS:
        raise InputError(f"a fit needs --replications {FEWEST_REPLICATIONS} or more, not {count}")
    notices = list(base.notices)
    if what_if.variants != [""]:
        notices.append("The fit is of the scenario itself, without any of its variants.")
    points = _Points(what_if, policy, ranges, list(targets))
    # The first replications are kept for the check, so that `run` repeats it and only it is logged.
    searched, fresh = range(count, 2 * count), range(count)
    with open_study("calibrate", base.name, options, fit=ranges, observed=targets) as study:
        values = np.array(list(targets.values()))
        search = Search(lambda many: points.simulate(study, many, searched), values, points.grain)
        if (start := search.start()) is None:
            problem = "some run leaves a metric undefined at every value tried; lengthen the run"
            raise InputError(problem, Place("--observed"))
        best = search.improve(start)
        runs = search.simulate([best])[0]
        scale = search.scale(runs)
        known = identify(search.slopes(best) / scale[:, None], runs / scale)
        checked = points.simulate(study, [best], fresh)[0]
        arm = points.arm(best)
        result = ParameterFit(
            policy=policy,
            replications=count,
            runs=sum(len(each.metrics) for each in points.arms.values()),
            fitted=dict(_fitted(ranges, points.values(best), known)),
            confirmed={m: _confirmed(targets[m], checked[:, at]) for at, m in enumerate(targets)},
            confounded=[[list(ranges)[at] for at in group] for group in known.confounded],
            warnings=[],
            flags=count_flags(arm),
            notices=notices,
        )
        result.warnings += _warnings(result)
        study.finish(result, lambda: vars(result))
    return result


class _Points:
    """The scenario at points of the unit cube, each built and simulated once."""

    def __init__(
        self,
        what_if: WhatIf,
        policy: str,
        ranges: dict[str, tuple[float, float]],
        metrics: list[str],
    ) -> None:
        self._what_if, self._policy, self._metrics = what_if, policy, metrics
        self._names = list(ranges)
        self._low, high = np.array(list(ranges.values())).T
        self._width = high - self._low
        self.grain = np.array([self._grain(name, *ends) for name, ends in ranges.items()])
        self.arms: dict[tuple[float, ...], Arm] = {}

    def values(self, point: Floats) -> list[float]:
        """To a hundred-thousandth of each range, so that they can be typed again."""
        values = self._low + point * self._width
        digits = np.where(self.grain > 0, 0, 5 - np.floor(np.log10(self._width)))
        return [round(float(value), int(n)) for value, n in zip(values, digits, strict=True)]

    def arm(self, point: Floats) -> Arm:
        if (values := tuple(self.values(point))) not in self.arms:
            scenario = self._build(dict(zip(self._names, values, strict=True)))
            self.arms[values] = Arm(scenario.variant, scenario, self._policy)
        return self.arms[values]

    def simulate(self, study: Study, points: Sequence[Floats], replications: range) -> Floats:
        arms = [self.arm(point) for point in points]
        if not any(arm.metrics for arm in self.arms.values()):
            study.simulate([(arms[0], replications[:1])])
            known = arms[0].metrics[replications[0]]
            for metric in self._metrics:
                if metric not in known:
                    problem = f"there is no metric {quote(metric)}; {suggest(metric, known)}"
                    raise InputError(problem, Place("--observed"))
        study.simulate((arm, replications) for arm in {arm.key: arm for arm in arms}.values())
        frames = (arm.frame().reindex(index=replications, columns=self._metrics) for arm in arms)
        return np.array([frame.to_numpy() for frame in frames], np.float64)

    def _build(self, values: Mapping[str, float]) -> Scenario:
        nodes = {name: Scalar(f"{v:.15g}", Place("--fit", key=name)) for name, v in values.items()}
        return self._what_if.build("", nodes)

    def _grain(self, name: str, low: float, high: float) -> float:
        """A parameter is a whole number if the scenario refuses a fraction, as for staff."""
        try:
            self._build({name: low + (high - low) / math.pi})
        except InputError as error:
            if "whole number" not in error.problem:
                raise
            if not (low.is_integer() and high.is_integer()):
                problem = f"{name} counts something, so give its range in whole numbers"
                raise InputError(problem, Place("--fit")) from None
            return 1 / (high - low)
        return 0.0


def _policy(scenario: Scenario, options: Options) -> str:
    names = [arm.policy for arm in arms_of({"": scenario}, options.policies)]
    if len(names) > 1:
        raise InputError(
            f"give one --policy, that in force when the figures were observed: {', '.join(names)}"
        )
    return names[0]


def _pairs(texts: Sequence[str], option: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        # A group's metric holds an equals sign itself, as in adherence[language=es].
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise InputError(f"{quote(text)} is not written like {example}", Place(option))
        if name in pairs:
            raise InputError(f"{quote(name)} is given twice; keep one", Place(option))
        pairs[name] = value
    if not pairs:
        raise InputError(f"a fit needs {option}, as in {option} {example}")
    return pairs


def _ranges(fit: Ranges) -> dict[str, tuple[float, float]]:
    if isinstance(fit, Mapping):
        fit = [f"{name}={low}..{high}" for name, (low, high) in fit.items()]
    ranges = {}
    for name, text in _pairs(fit, "--fit", "talk=2..8").items():
        place = Place("--fit", key=name)
        span = read_span(text, place)
        if span is None or span.unit or span.step:
            raise InputError(f"{quote(text)} is not a range of plain numbers, like 2..8", place)
        ranges[name.removeprefix("parameters.")] = float(span.low), float(span.high)
    if len(ranges) > MAX_PARAMETERS:
        raise InputError(f"fit at most {MAX_PARAMETERS} parameters at once", Place("--fit"))
    return ranges


def _targets(observed: Observed) -> dict[str, float]:
    if isinstance(observed, Mapping):
        observed = [f"{metric}={float(value):.12g}" for metric, value in observed.items()]
    targets = {}
    for metric, text in _pairs(observed, "--observed", "adherence=0.7").items():
        if (quantity := read_quantity(text)) is None or quantity[1]:
            problem = f"{quote(text)} is not a plain number; write a share like 0.25, with no unit"
            raise InputError(problem, Place("--observed", key=metric))
        targets[metric] = quantity[0]
    return targets


def _fitted(
    ranges: dict[str, tuple[float, float]], values: list[float], known: Identification
) -> Iterator[tuple[str, dict[str, Any]]]:
    for at, (name, (low, high)) in enumerate(ranges.items()):
        value, margin = values[at], float(known.margins[at]) * (high - low)
        described = {
            "value": value,
            "low": None if math.isnan(margin) else value - margin,
            "high": None if math.isnan(margin) else value + margin,
            "determined": bool(known.determined[at]),
            "at_edge": min(value - low, high - value) < 1e-3 * (high - low),
        }
        yield name, described


def _confirmed(observed: float, runs: Floats) -> dict[str, Any]:
    simulated = estimate(runs)
    mean, high = simulated["mean"], simulated["high"]
    agrees = False
    if mean is not None and high is not None:
        # One run's spread, widened by the errors of the search's mean and of this one.
        reach = (high - mean) * math.sqrt(np.isfinite(runs).sum() + 2)
        agrees = abs(mean - observed) <= max(reach, 1e-3 * abs(observed))
    return {"observed": observed, **simulated, "agrees": agrees}


def _warnings(fit: ParameterFit) -> Iterator[str]:
    for *others, last in fit.confounded:
        yield (
            f"The data cannot tell {', '.join(others)} and {last} apart: other values of them fit "
            "as well. Fix one, or observe a metric that they move differently."
        )
    for name, each in fit.fitted.items():
        if not each["determined"] and not any(name in group for group in fit.confounded):
            yield f"These metrics say little about {name}. Observe one that depends on it more."
        if each["at_edge"] and each["determined"]:
            yield f"{name} is at an end of its range; a wider range may fit better."
    if missed := [metric for metric, each in fit.confirmed.items() if not each["agrees"]]:
        yield (
            f"The fit misses {', '.join(missed)} by more than runs vary. The ranges may be too "
            "narrow, or the scenario may lack something that the real program has."
        )
