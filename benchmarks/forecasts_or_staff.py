"""Forecasts against staff in the recovery scenario: python -m benchmarks.forecasts_or_staff.

Prints the tables of docs/forecasts-or-staff.md, and draws its chart.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.experiment import ROOT, read_options, save_chart
from outreach_abm import OutreachModel, load_scenario, predict
from outreach_abm.analysis.intervals import estimate
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.patients.signals.replay import count_through

RUNS = ROOT / "results" / "forecasts-or-staff.csv"
CHART = ROOT / "docs" / "forecasts-or-staff.svg"
COMPARED = ("in_turn", "after_a_lapse", "fitted", "weekly", "daily", "hourly", "oracle")
# How far ahead an alarm claims a lapse, where that is not a day.
WINDOWS_MS = {"weekly": 7 * DAY_MS, "hourly": HOUR_MS}
FITTED_RULE = {"when": "fitted_risk > 0.2", "action": "counsel", "priority": "fitted_risk"}
EVERYBODY, GROUPS = "everybody", ("majority", "minority")


def logged_run(scenario, policy, replication):
    """The result, its orders, and its lapses' onsets by patient and time."""
    chunks = {"contacts": [], "events": []}

    def keep(name, columns):
        if name in chunks:
            chunks[name].append(pd.DataFrame(dict(columns), copy=True))

    result = OutreachModel(scenario, policy, replication, log=keep).run()
    events = pd.concat(chunks["events"])
    onsets = events[events.kind == result.labels.index("lapse")].sort_values(["patient", "time_ms"])
    contacts = pd.concat(chunks["contacts"]) if chunks["contacts"] else None
    return result, contacts, onsets


def scores(scenario, policy, replication, left_alone):
    """A row for everybody and for each group, set against the same people with no outreach."""
    baseline, _, onsets = left_alone
    result, contacts, _ = logged_run(scenario, policy, replication)
    window_ms = WINDOWS_MS.get(policy, DAY_MS)
    orders = contacts.drop_duplicates(["patient", "ordered_ms"])
    orders = orders[orders.ordered_ms + window_ms <= scenario.days * DAY_MS]
    rows, at_ms = orders.patient.to_numpy(), orders.ordered_ms.to_numpy()
    before, through = (
        count_through(onsets.patient.to_numpy(), onsets.time_ms.to_numpy(), rows, each)
        for each in (at_ms, at_ms + window_ms)
    )
    groups, metrics = result.patients["group"].texts(), result.metrics
    talks = contacts.patient[contacts.outcome == result.labels.index("reached")].to_numpy()
    for group in EVERYBODY, *GROUPS:
        suffix = "" if group == EVERYBODY else f"[group={group}]"
        own = (groups == group) | (group == EVERYBODY)
        expected = baseline.metrics[f"lapses_each{suffix}"]
        prevented = expected - metrics[f"lapses_each{suffix}"]
        yield {
            "group": group,
            "prevented": prevented * own.sum(),
            "prevented_percent": 100 * prevented / expected,
            "false_percent": 100 * np.mean((before == through)[own[rows]]),
            "talks_each": own[talks].sum() / own.sum(),
            "wait_min": metrics[f"human.wait_mean_min{suffix}"],
            "expired_percent": 100 * metrics["human.expired"] / metrics["human.orders"],
            "cost": metrics["cost"],
        }


def measure(staff_levels: Sequence[int], replications: int, folder: Path) -> pd.DataFrame:
    model = folder / "day.json"
    fitted = predict("recovery", replications=2, workers=1, out=False, save=model)
    print(fitted.summary.query("group == 'everybody' and metric.str.endswith('auroc')"), "\n")
    added = {
        "models.fitted_risk": {"file": str(model)},
        "policies.fitted": {"kind": "rules", "at": "13:00", "rules": [FITTED_RULE]},
    }
    scenarios = {
        staff: load_scenario("recovery", changes=added | {"parameters.counselors": staff})
        for staff in staff_levels
    }
    rows = []
    for replication in range(replications):
        left_alone = logged_run(scenarios[staff_levels[0]], "no_outreach", replication)
        for staff, scenario in scenarios.items():
            for policy in *COMPARED, "uneven":
                run = {"staff": staff, "policy": policy, "replication": replication}
                rows += [run | row for row in scores(scenario, policy, replication, left_alone)]
    return pd.DataFrame(rows)


def with_margin(values: pd.Series) -> str:
    found = estimate(values.to_numpy())
    return f"{found['mean']:.1f} ±{found['high'] - found['mean']:.1f}"


def policy_table(runs: pd.DataFrame) -> str:
    lines = [
        "| Staff | Policy | Lapses prevented, % | False alarms, % | Mean wait, min | Expired, % "
        "| Cost for each prevented |",
        "|---|---|---|---|---|---|---|",
    ]
    runs = runs[(runs.group == EVERYBODY) & runs.policy.isin(COMPARED)]
    for (staff, policy), own in runs.groupby(["staff", "policy"], sort=False):
        lines.append(
            f"| {staff} | `{policy}` | {with_margin(own.prevented_percent)} "
            f"| {own.false_percent.mean():.0f} | {own.wait_min.mean():.0f} "
            f"| {own.expired_percent.mean():.0f} | ${own.cost.sum() / own.prevented.sum():,.0f} |"
        )
    return "\n".join(lines)


def group_table(runs: pd.DataFrame) -> str:
    """The change is paired by replication."""
    lines = [
        "| Staff | Group | Lapses prevented, % | Change, points | Talks for each person "
        "| False alarms, % | Mean wait, min |",
        "|---|---|---|---|---|---|---|",
    ]
    runs = runs[runs.group != EVERYBODY].set_index("replication")
    for (staff, group), own in runs.groupby(["staff", "group"]):
        even, uneven = own[own.policy == "daily"], own[own.policy == "uneven"]
        prevented, *others = (
            f"{even[name].mean():.{decimals}f} → {uneven[name].mean():.{decimals}f}"
            for name, decimals in (
                *(("prevented_percent", 1), ("talks_each", 1)),
                *(("false_percent", 0), ("wait_min", 0)),
            )
        )
        change = with_margin(uneven.prevented_percent - even.prevented_percent)
        lines.append(f"| {staff} | {group} | {prevented} | {change} | {' | '.join(others)} |")
    return "\n".join(lines)


def draw(runs: pd.DataFrame, path: Path) -> None:
    means = runs.groupby(["group", "policy", "staff"]).prevented_percent.mean()
    figure = Figure(figsize=(10, 5), layout="constrained")
    overall, by_group = figure.subplots(1, 2, sharey=True)
    colors = ("gray", "#d55e00", "#e69f00", "#009e73", "#0072b2", "#cc79a7", "black")
    for policy, color, marker in zip(COMPARED, colors, "sDPXo^v", strict=True):
        overall.plot(means[EVERYBODY, policy], label=policy, color=color, marker=marker)
    for group, color, marker in zip(GROUPS, ("#0072b2", "#d55e00"), "os", strict=True):
        for policy, line in ("daily", ":"), ("uneven", "-"):
            style = {"color": color, "marker": marker, "linestyle": line}
            by_group.plot(means[group, policy], label=f"{group}, {policy}", **style)
    overall.set(title="Everybody", ylabel="Lapses prevented (%)", ylim=(0, None))
    by_group.set(title="When the forecast is worse for the minority")
    for axes in overall, by_group:
        axes.set(xlabel="Counselors", xticks=runs.staff.unique())
        axes.legend(loc="lower right", frameon=False, ncols=2)
    save_chart(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--staff", type=int, nargs="+", choices=range(1, 21), default=[1, 2, 4, 6])
    options = read_options(parser, RUNS, CHART)
    if not options.redraw:
        with TemporaryDirectory() as folder:
            runs = measure(sorted(set(options.staff)), options.replications, Path(folder))
        runs.to_csv(RUNS, index=False)
    runs = pd.read_csv(RUNS)
    print(policy_table(runs), group_table(runs), sep="\n\n")
    draw(runs, options.chart)


if __name__ == "__main__":
    main()
