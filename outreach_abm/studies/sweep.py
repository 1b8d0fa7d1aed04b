"""`sweep`: every policy at every point of a grid, on the same draws."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, NamedTuple, Unpack

import pandas as pd

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.document import from_data, parse_value
from outreach_abm.scenario.load import Source
from outreach_abm.scenario.nodes import Node, Scalar, items_of, quote, to_plain
from outreach_abm.studies.comparison import Comparison
from outreach_abm.studies.running.arms import arms_of
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import open_study
from outreach_abm.studies.spans import read_span
from outreach_abm.studies.what_if import WhatIf, label

MAX_POINTS = 5_000

type Vary = Sequence[str] | Mapping[str, object]


class Point(NamedTuple):
    """One of the file's own variants ("" if it has none), and a value for each varied key."""

    variant: str
    values: Mapping[str, Node]


@dataclass(repr=False)
class Sweep(Comparison):
    """A comparison whose variants are the points of a grid."""

    points: Mapping[str, Point] = field(default_factory=dict)

    @property
    def grid(self) -> pd.DataFrame:
        """`summary` with a column for each varied key. `variant` is the file's own."""
        summary = self.summary
        points = [self.points[name] for name in summary["variant"]]
        values = pd.DataFrame([_plain(point) for point in points])
        # A parameter may be named like a column of the summary.
        values = values.rename(columns={name: f"parameters.{name}" for name in summary.columns})
        return values.join(summary.assign(variant=[point.variant for point in points]))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: that of `run`, and the values behind each variant's name."""
        points = {
            name: {"variant": point.variant or None, "values": _plain(point)}
            for name, point in self.points.items()
        }
        return {**super().to_dict(), "points": points}


def sweep(scenario: Source, vary: Vary, **options: Unpack[SharedOptions]) -> Sweep:
    """Run every combination of the values in `vary`, under each of the scenario's variants.

    `vary` is `{"days": [30, 60], "team": "1..20"}` or `["days=30,60", "team=1..20"]`. A key is
    dotted, or names a parameter. The other arguments are those of `run`.
    """
    return run_sweep(Options(scenario, **options), vary)


def run_sweep(options: Options, vary: Vary, metrics: Sequence[str] = ()) -> Sweep:
    """Do a sweep. It stops after one replication if any of `metrics` does not exist."""
    what_if = WhatIf(options, "--vary")
    axes = read_axes(vary)
    what_if.check_keys(key for key, _ in axes)
    sizes = [len(what_if.variants), *(len(values) for _, values in axes)]
    if prod(sizes) > MAX_POINTS:
        shape = " x ".join(f"{size:,}" for size in sizes if size > 1)
        raise InputError(
            f"a grid of {shape} has {prod(sizes):,} points, over the limit of {MAX_POINTS:,}; "
            "use fewer values, or screen the keys with outreach sensitivity",
            Place("--vary"),
        )
    points, scenarios = {}, {}
    for variant, values in product(what_if.variants, product(*(values for _, values in axes))):
        point = Point(variant, dict(zip((key for key, _ in axes), values, strict=True)))
        scenario = what_if.build(*point)
        points[scenario.variant], scenarios[scenario.variant] = point, scenario
    arms = arms_of(scenarios, options.policies)
    varied = {key: [to_plain(value) for value in values] for key, values in axes}
    with open_study("sweep", arms[0].scenario.name, options, vary=varied) as study:
        if metrics:
            study.simulate((arm, [0]) for arm in arms)
            _check_metrics(metrics, {name for arm in arms for name in arm.metrics[0]})
        study.simulate((arm, range(arm.scenario.replications)) for arm in arms)
        result = Sweep(arms, points=points)
        study.finish(result, result.to_dict)
    return result


def read_axes(vary: Vary) -> list[tuple[str, list[Node]]]:
    """Each key with its values, ranges written out."""
    if isinstance(vary, Mapping):
        given = list(vary.items())
    else:
        texts = [vary] if isinstance(vary, str) else vary
        given = [(key.strip(), rest) for key, _, rest in (text.partition("=") for text in texts)]
    if not given:
        raise InputError("nothing is varied; add --vary KEY=a,b,c or --vary KEY=1..20")
    return [(key, _values(values, Place("--vary", key=key))) for key, values in given]


def _values(given: object, place: Place) -> list[Node]:
    if isinstance(given, str):
        if found := re.search(r"(?:^|,) *([0-9]{1,3},0[0-9]{2})\b(?![.:])", given):
            raise InputError(f"a comma separates values, so write {found[1]} without one", place)
        # Brackets make one YAML list, whose parser knows quoted and nested commas.
        listed = parse_value(f"[{given}]", place)
    else:
        listed = from_data(given, place)
    values: dict[str, Node] = {}
    for item in items_of(listed):
        nodes = [item]
        if isinstance(item, Scalar):
            # This would be read as one subtraction.
            if re.fullmatch("[0-9]{1,3}-[0-9]{1,3}", item.text):
                raise InputError(f"write a range like {item.text.replace('-', '..')}", place)
            span = read_span(item.text, place)
            texts = span.listed(MAX_POINTS, place) if span else [item.text]
            nodes = [Scalar(text, place, item.folder, item.null) for text in texts]
        for node in nodes:
            if values.setdefault(label(node), node) is not node:
                raise InputError(f"{quote(label(node))} is given twice; keep one", place)
        if len(values) > MAX_POINTS:
            raise InputError(f"there are over {MAX_POINTS:,} values; use fewer", place)
    if not values:
        raise InputError("there are no values; write KEY=a,b,c or KEY=1..20", place)
    return list(values.values())


def _check_metrics(wanted: Sequence[str], known: set[str]) -> None:
    for name in wanted:
        if name not in known:
            raise InputError(
                f"unknown metric {quote(name)}; {suggest(name, known)}", Place("--metric")
            )


def _plain(point: Point) -> dict[str, object]:
    return {key: to_plain(value) for key, value in point.values.items()}
