"""What one outcome is, for each kind of metric, so that it can stand beside a run's total cost."""

from dataclasses import dataclass

import pandas as pd

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.nodes import quote
from outreach_abm.studies.direction import Better, usual_direction

_PLACE = Place("--outcome")
_OF_PATIENTS = {
    "responded": "patient who responds",
    "opted_out": "patient who opts out",
    "dropped_out": "patient who drops out",
    "never_reached": "patient who is never reached",
    "adherence": "patient adherent on every day followed",
    "lapsed": "patient lapsed on every day followed",
}
_CHANNEL_SHARES = ("service_level", "reached_in_target", "utilization", "abandoned")
_NOT_OUTCOMES = ("cost", "patients", "follow_up_unfinished")


@dataclass(frozen=True)
class Outcome:
    """`totals` counts it in each run, as so many of `unit`."""

    better: Better
    unit: str
    totals: pd.Series[float]
    notices: tuple[str, ...] = ()


def count_outcome(runs: pd.DataFrame, metric: str, better: Better | None) -> Outcome:
    """`runs` has a column for each metric."""
    if metric not in runs:
        fix = suggest(metric, runs.columns)
        raise InputError(f"unknown metric {quote(metric)}; {fix}", _PLACE)
    name, bracket, rest = metric.partition("[")
    group, ending = bracket + rest, name.rpartition(".")[2]
    if ending in _NOT_OUTCOMES:
        raise InputError(f"{quote(metric)} is no outcome; name one such as responded", _PLACE)
    if better not in (None, "higher", "lower"):
        raise InputError(f"is {better!r}; give higher or lower", Place("--better"))
    better = better or usual_direction(metric)
    if better is None:
        raise InputError(
            f"is more {quote(metric)} good or bad? Add --better higher or --better lower", _PLACE
        )
    if "." in name:
        if ending in _CHANNEL_SHARES:
            return Outcome(better, f"percentage point of {metric}", 100 * runs[metric])
        unit = "minute" if ending.endswith("_min") else "unit"
        return Outcome(better, f"{unit} of {metric}", runs[metric])

    patients, notices = runs[f"patients{group}"], []
    unit = _OF_PATIENTS.get(name, f"unit of {name} in one patient")
    if group:
        unit += f", where {rest[:-1]}"
        notices.append("The outcome is one group's, and the cost is everybody's.")
    unfinished = runs.get(f"follow_up_unfinished{group}")
    if name not in _OF_PATIENTS and unfinished is not None and unfinished.any():
        patients = patients - unfinished.fillna(0)
        notices.append(
            "Patients still in follow-up add to the cost but not yet to the outcome, "
            "so each outcome looks dearer than it is."
        )
    if name not in _OF_PATIENTS and "dropped_out" in runs and runs["dropped_out"].any():
        notices.append("Patients who dropped out are taken to fare as the others did.")
    return Outcome(better, unit, runs[metric] * patients, tuple(notices))
