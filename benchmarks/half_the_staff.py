"""Policies on the clinic, against staff and cost: python -m benchmarks.half_the_staff.

Prints the tables of docs/index-policy.md, and draws its chart.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.experiment import ROOT, read_options, save_chart
from outreach_abm import load_scenario, run
from outreach_abm.analysis.intervals import estimate

RUNS = ROOT / "results" / "half-the-staff.csv"
CHART = ROOT / "docs" / "half-the-staff.svg"
BASELINE = ("stepped", 4)
INDEX = {"kind": "index", "actions": ["counsel", "check_in"]}
DOSE_WORTH = 2


class Thresholds(NamedTuple):
    """Doses missed in a row, and days since the last talk. The defaults are `stepped`'s."""

    counsel_missed: int = 3
    counsel_gap: int = 14
    check_in_missed: int = 2
    check_in_gap: int = 7

    def rules(self, **more: str) -> dict[str, Any]:
        when = "missed_days >= {} and days_since_reached('{}') > {}".format
        counsel = when(self.counsel_missed, "human", self.counsel_gap)
        check_in = when(self.check_in_missed, "voice", self.check_in_gap)
        rules = [{"when": counsel, "action": "counsel"}, {"when": check_in, "action": "check_in"}]
        return {"kind": "rules", "rules": [rule | more for rule in rules]}


CANDIDATES = {
    "counsel_missed": (2, 3, 4, 6, 9),
    "check_in_missed": (1, 2, 3),
    "counsel_gap": (7, 14, 28, 56),
    "check_in_gap": (3, 7, 14),
}


def simulate(controller: dict[str, Any], changes: dict[str, Any], **options: Any) -> pd.DataFrame:
    """The clinic with `controller` beside `stepped`'s texts. A row for each replication."""
    changes = changes | {"policies.stepped.1": controller}
    runs = run("clinic", policies=["stepped"], set=changes, out=False, **options).metrics
    return runs.droplevel(["variant", "policy"])[["adherence", "cost"]]


def tune(staff: int, workers: int) -> Thresholds:
    """One pass through the thresholds, on a fifth of the clinic and under another seed."""
    clinic = load_scenario("clinic")
    end_min = 9 * 60 + staff * 8 * 60 // 5
    fifth = {
        "population.size": clinic.population.size // 5,
        "channels.voice.shifts.0.staff": 1,
        "channels.human.shifts.0.staff": 1,
        "channels.human.shifts.0.hours": f"09:00-{end_min // 60}:{end_min % 60:02}",
    }

    @cache
    def adherence(thresholds: Thresholds) -> float:
        options = {"seed": clinic.seed + 1, "replications": 2, "workers": workers}
        return simulate(thresholds.rules(), fifth, **options).adherence.mean()

    best = Thresholds()
    for name, values in CANDIDATES.items():
        best = max((best._replace(**{name: value}) for value in values), key=adherence)
    return best


def believing(factor: float) -> dict[str, Any]:
    """Lapses seem `factor` times as common and as curable, and calls to ease that much less.

    Scaling every effect alike would leave the ranking as it was. Chances stop at 1.
    """
    believes = {
        "patients.lapse.rate_per_day": f"{factor} * exp(-6 + 0.8 * frailty + 0.6 * strain)",
        "actions.counsel.restores": min(1, 0.6 * factor),
        "actions.check_in.restores": 0.1 * factor,
        "actions.counsel.eases.by": f"min(1, (0.7 if chronic else 0.4) / {factor})",
        "actions.check_in.eases.by": 0.3 / factor,
    }
    return INDEX | {"believes": believes}


def measure(staff_levels: Sequence[int], replications: int, workers: int) -> pd.DataFrame:
    frames = []
    for staff in staff_levels:
        tuned = tune(staff, workers)
        print(f"{staff} staff: {tuned}", file=sys.stderr)
        controllers = {
            "stepped": Thresholds().rules(),
            "tuned thresholds": tuned.rules(),
            "highest risk first": Thresholds().rules(priority="1 - adherence(14)"),
            "index": INDEX,
            f"index, worth {DOSE_WORTH}": INDEX | {"worth": DOSE_WORTH},
            "index, lapses x 2": believing(2),
            "index, lapses / 2": believing(0.5),
        }
        changes = {"channels.human.shifts.0.staff": staff}
        for policy, controller in controllers.items():
            runs = simulate(controller, changes, replications=replications, workers=workers)
            frames.append(runs.reset_index().assign(policy=policy, staff=staff))
    return pd.concat(frames)


def table(runs: pd.DataFrame) -> str:
    """Differences are paired by replication, in points, with 95% intervals."""
    groups = runs.set_index("replication").groupby(["policy", "staff"], sort=False)

    def gain(own: pd.DataFrame, other: tuple[str, int]) -> str:
        points = 100 * (own.adherence - groups.get_group(other).adherence)
        text = "{mean:+.2f} ({low:+.2f} to {high:+.2f})".format(**estimate(points.to_numpy()))
        return text if points.any() else ""

    lines = [
        "| Staff | Policy | Adherence | Against `stepped` with 4 | Against tuned, same staff "
        "| Cost |",
        "|---|---|---|---|---|---|",
    ]
    for (policy, staff), own in groups:
        gains = f"{gain(own, BASELINE)} | {gain(own, ('tuned thresholds', staff))}"
        lines.append(
            f"| {staff} | {policy} | {own.adherence.mean():.2%} | {gains} "
            f"| ${round(own.cost.mean(), -2):,.0f} |"
        )
    return "\n".join(lines)


def draw(runs: pd.DataFrame, path: Path) -> None:
    means = runs.groupby(["policy", "staff"], sort=False).mean()
    figure = Figure(figsize=(10, 5), layout="constrained")
    by_staff, by_cost = figure.subplots(1, 2, sharey=True)
    colors = ("black", "#d55e00", "#e69f00", "#0072b2", "#009e73", "#56b4e9", "#cc79a7")
    for policy, color, marker in zip(runs.policy.unique(), colors, "sDPoX^v", strict=True):
        own = means.loc[policy]
        style = {"color": color, "marker": marker, "linestyle": "--" if "," in policy else "-"}
        by_staff.plot(own.index, 100 * own.adherence, label=policy, **style)
        by_cost.plot(own.cost / 1000, 100 * own.adherence, **style)
    level = {"y": 100 * means.adherence[BASELINE], "color": "gray", "linestyle": ":"}
    by_staff.axhline(label="stepped with 4 staff", **level)
    by_cost.axhline(**level)
    by_staff.set(xlabel="Human staff", ylabel="Adherence (%)", xticks=runs.staff.unique())
    by_cost.set(xlabel="Total cost ($1,000s); a point for each number of staff")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    save_chart(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--staff", type=int, nargs="+", choices=range(1, 10), default=[2, 3, 4])
    parser.add_argument("--workers", type=int, default=1)
    options = read_options(parser, RUNS, CHART)
    if not options.redraw:
        staff_levels = sorted({*options.staff, BASELINE[1]})
        measure(staff_levels, options.replications, options.workers).to_csv(RUNS, index=False)
    runs = pd.read_csv(RUNS)
    print(table(runs))
    draw(runs, options.chart)


if __name__ == "__main__":
    main()
