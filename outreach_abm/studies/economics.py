"""`economics`: what each added outcome costs, for a comparison that has been run."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.analysis import economics as arithmetic
from outreach_abm.analysis.intervals import Estimate, estimate
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.tabular import Tabular
from outreach_abm.scenario import values
from outreach_abm.store.logged_run import latest_study
from outreach_abm.store.reader import read_view
from outreach_abm.store.views import arm_key
from outreach_abm.studies.comparison import Comparison
from outreach_abm.studies.direction import Better
from outreach_abm.studies.economics_units import count_outcome
from outreach_abm.studies.frames import records

_RUN = ["variant", "policy", "replication"]
_UNDEFINED = Estimate(mean=None, low=None, high=None)
_MOST_WORTH = 1e15


@dataclass(frozen=True, repr=False)
class Economics(Tabular):
    """Costs and outcomes are a run's totals. Intervals are 95%, and NaN or None is undefined."""

    outcome: str
    better: Better
    unit: str  # What one outcome is.
    worth: float | None
    replications: int
    rows: list[dict[str, Any]]  # `strategies`, with each estimate as a dict.
    acceptability: pd.DataFrame  # worth, strategy, wins, confidence
    decision_curves: pd.DataFrame  # threshold, strategy, mean, low, high; for `responded` only
    oracles: list[str]
    notices: list[str]
    database: Path | None
    study: int | None

    _shown = ("strategies",)

    def __repr__(self) -> str:
        return f"Economics({self.outcome}; frontier={self.frontier})"

    @property
    def strategies(self) -> pd.DataFrame:
        """A row for each, cheapest first. An estimate `x` has columns x, x_low and x_high."""
        flat = pd.json_normalize(self.rows, sep="_")
        flat.columns = flat.columns.str.removesuffix("_mean")
        numbers = flat.columns.drop(["strategy", "standing", "against"])
        return flat.astype(dict.fromkeys(numbers, float)).set_index("strategy")

    @property
    def frontier(self) -> list[str]:
        """The strategies that are best at some worth, cheapest first."""
        return [row["strategy"] for row in self.rows if row["standing"] == "frontier"]

    @property
    def best(self) -> str | None:
        """The strategy with the most net monetary benefit at `worth`."""
        if self.worth is None:
            return None
        return str(max(self.rows, key=lambda row: row["net_monetary_benefit"]["mean"])["strategy"])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        own = ("study", "outcome", "better", "unit", "worth", "replications", "frontier", "best")
        return {
            "database": None if self.database is None else str(self.database),
            **{name: getattr(self, name) for name in own},
            "strategies": self.rows,
            "acceptability": records(self.acceptability),
            "decision_curves": records(self.decision_curves),
            "oracles": self.oracles,
            "notices": self.notices,
        }


def economics(
    results: Comparison | str | Path,
    *,
    outcome: str,
    worth: float | None = None,
    better: Better | None = None,
    study: int | None = None,
    variants: Sequence[str] = (),
    policies: Sequence[str] = (),
) -> Economics:
    """Weigh each policy's cost against an outcome. Nothing is simulated or stored.

    Args:
        results: What `run` returned, or a results database.
        outcome: The metric that the money buys, such as "responded".
        worth: What one more outcome (or one fewer, if lower is better) is worth.
        better: "higher" or "lower"; needed where the metric's name does not say.
        study: Its number in the database; by default the latest.
        variants: Those to compare; by default all.
        policies: Those to compare; by default all.
    """
    if worth is not None and not (isinstance(worth, Real) and 0 <= worth <= _MOST_WORTH):
        raise InputError(f"is {worth!r}; give an amount from 0 to 1e15", Place("--worth"))
    source = _held(results, study) if isinstance(results, Comparison) else _stored(results, study)
    runs = _only(_only(source.runs, "variant", variants), "policy", policies)
    counted = count_outcome(runs, outcome, better)
    totals, notices = _paired(counted.totals, outcome)
    costs = _wide(runs["cost"]).loc[totals.index, totals.columns]
    _require_same_patients(_wide(runs["patients"]).loc[totals.index, totals.columns])
    gains = totals if counted.better == "higher" else -totals

    rows = [_row(step, costs, gains, totals) for step in arithmetic.frontier(costs, gains)]
    order = [row["strategy"] for row in rows]
    if worth is not None:
        benefit = arithmetic.net_monetary_benefit(costs, gains, worth)
        for row in rows:
            added = benefit[row["strategy"]] - benefit[order[0]]
            row["net_monetary_benefit"] = estimate(added.to_numpy())
    is_response = outcome.partition("[")[0] == "responded" and counted.better == "higher"
    engaged = _wide(runs[outcome]).loc[totals.index, order if is_response else []]
    if runs.index.unique("variant").size > 1:
        notices.append("Variants compete as choices. If they are assumptions, add --variant.")
    if not costs.to_numpy().any():
        notices.append("Nothing in this scenario has a cost.")
    return Economics(
        outcome,
        counted.better,
        counted.unit,
        None if worth is None else float(worth),
        len(totals),
        rows,
        arithmetic.acceptability(costs[order], gains, _worths(rows, worth)),
        arithmetic.decision_curves(engaged),
        [key for key in order if key in source.oracles],
        [*source.notices, *counted.notices, *notices, *_flag_notices(source.flags, order)],
        source.database,
        source.study,
    )


@dataclass(frozen=True)
class _Source:
    runs: pd.DataFrame  # Indexed by variant, policy and replication; a column for each metric.
    flags: pd.DataFrame
    oracles: list[str]
    database: Path | None
    study: int | None
    notices: tuple[str, ...] = ()


def _held(comparison: Comparison, study: int | None) -> _Source:
    if study is not None:
        raise InputError("picks a study from a database; leave it out", Place(key="study"))
    return _Source(
        comparison.metrics,
        comparison.flags,
        comparison.oracles,
        comparison.database,
        comparison.study,
    )


def _stored(database: str | Path, study: int | None) -> _Source:
    path = Path(database).expanduser()
    study = latest_study(path, study)
    summary = read_view(path, "studies", study=study)["summary"][0]
    metrics = read_view(path, "metrics", study=study)
    if metrics.empty:
        raise InputError(f"study {study} has no runs; name another", Place("--study"))
    oracles = read_view(path, "runs", study=study, oracle=1)
    return _Source(
        metrics.pivot(index=_RUN, columns="metric", values="value").astype(float),
        read_view(path, "flags", study=study),
        list(map(arm_key, oracles["variant"], oracles["policy"], strict=True)),
        path,
        study,
        (f"Study {study} was not finished.",) if pd.isna(summary) else (),
    )


def _only(runs: pd.DataFrame, level: str, names: Sequence[str]) -> pd.DataFrame:
    names, held = [names] if isinstance(names, str) else names, runs.index.get_level_values(level)
    for name in names:
        values.known(name, [each for each in held.unique() if each], level, Place(f"--{level}"))
    return runs[held.isin(names)] if names else runs


def _wide(metric: pd.Series[float]) -> pd.DataFrame:
    """A row for each replication and a column for each strategy."""
    arms = metric.groupby(level=["variant", "policy"])
    return pd.DataFrame({arm_key(*runs.index[0][:2]): runs.droplevel([0, 1]) for _, runs in arms})


def _paired(totals: pd.Series[float], outcome: str) -> tuple[pd.DataFrame, list[str]]:
    """The strategies that have the outcome, in the replications that they all have."""
    wide, notices = _wide(totals), []
    if lacking := [key for key in wide.columns if wide[key].isna().all()]:
        notices.append(f"Left out, with no value of {outcome}: {', '.join(lacking)}.")
    wide = wide.drop(columns=lacking)
    if wide.shape[1] < 2:
        raise InputError(f"a comparison needs two policies or variants with a value of {outcome}")
    shared = wide.dropna()
    if shared.empty:
        raise InputError("no replication is shared by all; choose some with --variant or --policy")
    if len(shared) < len(wide):
        notices.append(f"Only {len(shared)} of {len(wide)} replications have a value for all.")
    return shared, notices


def _require_same_patients(patients: pd.DataFrame) -> None:
    first = patients.columns[0]
    for key in patients.columns:
        if not patients[key].equals(patients[first]):
            raise InputError(
                f"{first} has {patients[first].mean():,.0f} patients and {key} has "
                f"{patients[key].mean():,.0f}, so their totals cannot be compared; add --variant"
            )


def _row(
    step: arithmetic.Step, costs: pd.DataFrame, gains: pd.DataFrame, totals: pd.DataFrame
) -> dict[str, Any]:
    key = step.strategy
    row = {
        "strategy": key,
        "standing": step.standing,
        "against": list(step.against),
        "cost": estimate(costs[key].to_numpy()),
        "outcomes": estimate(totals[key].to_numpy()),
        **dict.fromkeys(("added_cost", "gained", "cost_per_outcome"), _UNDEFINED),
    }
    if step.against:
        cost, gain = ((each[key] - each[step.against[0]]).to_numpy() for each in (costs, gains))
        row |= {"added_cost": estimate(cost), "gained": estimate(gain)}
        if step.standing == "frontier":
            row["cost_per_outcome"] = arithmetic.cost_per_added(cost, gain)
    return row


def _worths(rows: Sequence[dict[str, Any]], worth: float | None) -> list[float]:
    """0, `worth`, and round amounts that span those at which the best strategy changes."""
    turns = [row["cost_per_outcome"]["mean"] for row in rows]
    known = [each for each in (*turns, worth) if each and isfinite(each)] or [1.0]
    low, high = min(known) / 3, max(known) * 3
    powers = range(floor(log10(low)), ceil(log10(high)))
    amounts = (float(f"{digit}e{power}") for power in powers for digit in (1, 1.5, 2, 3, 5, 7))
    return sorted({0.0, float(worth or 0), *(each for each in amounts if low <= each <= high)})


def _flag_notices(flags: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    flags = flags.drop_duplicates(["variant", "policy", "kind", "channel"])
    raised = zip(
        map(arm_key, flags["variant"], flags["policy"], strict=True), flags["message"], strict=True
    )
    return [f"! {key}: {message}" for key, message in raised if key in keys]
