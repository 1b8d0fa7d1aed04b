"""Run scenario files in tests, and compare results with expected values."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

import numpy as np
import pandas as pd
from pytest import approx
from ruamel.yaml import YAML
from scipy.special import stdtrit

from outreach_abm.core.records import LOG_COLUMNS
from outreach_abm.core.units import NEVER_MS
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

HOUR = 60  # Tests count in minutes, as users do.
DAY = 24 * HOUR


def _overlay(under, over):
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    merged = under | {key: _overlay(under.get(key), value) for key, value in over.items()}
    return {key: value for key, value in merged.items() if value is not None}


def write_scenario(folder, *layers):
    """Save YAML texts or dicts as one file. Later layers add to earlier ones; null removes."""
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False
    document = {}
    for layer in layers:
        document = _overlay(document, yaml.load(dedent(layer)) if isinstance(layer, str) else layer)
    path = Path(folder) / "scenario.yaml"
    yaml.dump(document, path)
    return path


def load(*layers):
    with TemporaryDirectory() as folder:
        return load_scenario(write_scenario(folder, *layers))


@dataclass
class Run:
    """A run's result and logs, with names for codes and minutes for milliseconds."""

    metrics: dict
    daily: dict
    flags: set
    patients: dict
    contacts: pd.DataFrame
    decisions: pd.DataFrame
    events: pd.DataFrame
    inbound: pd.DataFrame
    surveys: pd.DataFrame

    def attempts(self, action=None):
        rows = self.contacts[self.contacts.start_min.notna()]
        rows = rows if action is None else rows[rows.action == action]
        return rows.sort_values("start_min", kind="stable")

    def starts(self, action=None):
        return self.attempts(action).start_min.tolist()

    def called(self, action=None):
        """The patient of each attempt, in time order."""
        return self.attempts(action).patient.tolist()

    def of(self, channel, names):
        """A channel's metrics, for names separated by spaces."""
        return [self.metrics[f"{channel}.{name}"] for name in names.split()]

    def events_like(self, kind):
        return self.events[self.events.kind.str.startswith(kind)].sort_values("time_min")


def _frame(name, chunks, labels):
    columns = {}
    for column, kind in LOG_COLUMNS[name].items():
        values = np.concatenate([np.empty(0, np.int64), *(chunk[column] for chunk in chunks)])
        if kind == "ms":
            columns[column[:-2] + "min"] = np.where(values == NEVER_MS, np.nan, values / 60_000)
        elif kind == "label":
            columns[column] = pd.Series(np.array([*labels, ""], object)[values], dtype=object)
        else:
            columns[column] = values
    return pd.DataFrame(columns)


def run_logged(scenario, policy=None, replication=0, **options):
    chunks = defaultdict(list)

    def keep(name, columns):
        chunks[name].append({column: np.array(values) for column, values in columns.items()})

    result = OutreachModel(scenario, policy, replication, log=keep, **options).run()
    logs = {name: _frame(name, chunks[name], result.labels) for name in LOG_COLUMNS}
    flags = {flag.kind for flag in result.flags}
    return Run(result.metrics, result.daily, flags, result.patients, **logs)


def simulate(*layers, policy=None, replication=0, **options):
    """One logged run of the scenario file that `write_scenario` makes."""
    return run_logged(load(*layers), policy, replication, **options)


def replicate(scenario, replications, policy=None):
    """Metrics, with a row for each replication."""
    runs = [OutreachModel(scenario, policy, index).run() for index in range(replications)]
    return pd.DataFrame([run.metrics for run in runs])


def share(chance, trials):
    """Equal to any share of independent trials within four standard errors of `chance`."""
    chance = np.asarray(chance, float)
    if chance.ndim:
        return [share(each, trials) for each in chance]
    return approx(float(chance), abs=4 * float(chance * (1 - chance) / trials) ** 0.5 + 1e-12)


def assert_mean(values, expected, *, resolves):
    """The 99.99% interval holds `expected`, and is narrow enough to show an error of `resolves`."""
    values = np.asarray(values, float)
    half_width = stdtrit(len(values) - 1, 0.99995) * values.std(ddof=1) / len(values) ** 0.5
    assert values.mean() == approx(expected, abs=half_width)
    assert half_width < resolves
