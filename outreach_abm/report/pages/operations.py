"""How some runs went: outcomes by day, paths through the channels, queues, and the week's load."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.analysis.intervals import Estimates, bands
from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.units import NEVER_MS
from outreach_abm.report.charts import Axis, Figure, Style, add_line, plain_chart, scaled
from outreach_abm.report.numbers import UNDEFINED
from outreach_abm.report.page import Block, Chart, Section
from outreach_abm.report.row_charts import bar_chart, dot_chart, heat_chart
from outreach_abm.scenario.times import WEEKDAYS
from outreach_abm.store.contact_totals import ContactTotals, contact_totals
from outreach_abm.store.stored_study import Runs, StoredStudy

_MOST_POINTS = 750
_MOST_LOGS = 4
_MOST_PATHS = 6
_TIME = Axis("Time", "days")
# Caption, axis, and whether the days of a week are averaged.
_OUTCOMES = {
    "adherence": ("Adherence", Axis("Took the dose", "% of patients"), True),
    "lapsed": ("Lapses", Axis("Lapsed", "% of patients"), True),
    "responded": ("Response", Axis("Responded so far", "% of patients"), False),
    "opted_out": ("Opting out", Axis("Opted out so far", "% of patients"), False),
}
_ENDINGS = {"Responded": "#00426B", "Reached": "#56B4E9", "Never reached": "#C5CCD3"}


def call_channels(scenarios: Iterable[Mapping[str, Any]]) -> list[str]:
    channels = (item for each in scenarios for item in (each.get("channels") or {}).items())
    return list(dict.fromkeys(name for name, spec in channels if spec["kind"] == "call"))


class Operations:
    """`runs`, `means` and `styles` are by the name that each option has on the page."""

    def __init__(
        self,
        study: StoredStudy,
        runs: Mapping[str, Runs],
        means: Mapping[str, Estimates],
        styles: Mapping[str, Style],
    ) -> None:
        self._study, self._runs, self._means, self._styles = study, runs, means, styles
        self._scenarios = {name: study.scenario(each.variant) for name, each in runs.items()}
        self._calls = call_channels(self._scenarios.values())

    def over_time(self) -> list[Section]:
        charts = [
            Chart(caption + ", over the past week" * smooth, chart)
            for metric, (caption, axis, smooth) in _OUTCOMES.items()
            if (chart := self._by_day(metric, axis, self._runs, 100, smooth))
        ]
        key = "Lines are means over replications, and bands are their 95% intervals."
        return [Section("Outcomes over time", [key, *charts])] if charts else []

    def queues(self) -> list[Section]:
        charts: list[Block] = []
        for channel in dict.fromkeys(
            n for s in self._scenarios.values() for n in s.get("channels") or ()
        ):
            users = [name for name in self._runs if self._mean(name, f"{channel}.orders")["mean"]]
            backlog = self._by_day(f"{channel}.backlog", Axis("Backlog", "orders"), users)
            if backlog:
                backlog.layout["yaxis"]["rangemode"] = "tozero"
                charts.append(Chart(f"Backlog on {channel}, at the end of each day", backlog))
            if backlog or channel in self._calls:
                charts += self._waits(channel)
        return [Section("Backlog and waits", charts)] if charts else []

    def from_logs(self, first: Sequence[str] = ()) -> list[Section]:
        """Paths and load, for the first few options that have a log, starting with `first`."""
        paths: list[Block] = []
        loads: list[Block] = []
        logs: dict[str, ContactTotals] = {}
        for name in dict.fromkeys([*first, *self._runs]):
            runs = self._runs[name]
            days = self._study.daily(runs, "cost").shape[1]
            if len(logs) < _MOST_LOGS:
                totals = contact_totals(self._study, Runs(runs.variant, runs.policy), days)
                logs |= {name: totals} if totals and totals.by_hour else {}
        for name in (name for name in self._runs if name in logs):
            if len(logs[name].reached):
                paths.append(Chart(name, _paths(logs[name])))
        for channel in self._calls:
            used = [name for name in self._runs if name in logs and channel in logs[name].by_hour]
            weeks = {n: _week(logs[n].by_hour[channel], self._scenarios[n]) for n in used}
            for name, week in weeks.items():
                chart = week_chart(week.to_numpy())
                chart.data[0]["zmax"] = max(float(each.max().max()) for each in weeks.values())
                loads.append(Chart(f"Calls an hour on {channel}: {name}", chart))
        source = "These are from one replication, with any warm-up."
        path_key = f"The channels that each patient met, in the order of first contact. {source}"
        load_key = f"Attempts made and calls coming in, in the average week. {source}"
        return [
            Section(title, [key, *charts])
            for title, key, charts in (
                ("Paths through the channels", path_key, paths),
                ("Load by weekday and hour", load_key, loads),
            )
            if charts
        ]

    def _mean(self, name: str, metric: str) -> Any:
        return self._means[name].get(metric, UNDEFINED)

    def _by_day(
        self, metric: str, axis: Axis, names: Iterable[str], scale: int = 1, smooth: bool = False
    ) -> Figure | None:
        """Nothing, if the metric is 0 throughout."""
        days = {name: self._study.daily(self._runs[name], metric) for name in names}
        if not any(np.nan_to_num(each).any() for each in days.values()):
            return None
        chart = plain_chart(_TIME, axis)
        if max(each.shape[1] for each in days.values()) <= 7:
            chart.layout["xaxis"]["dtick"] = 1
        for name, values in days.items():
            curve = bands(scale * (_past_week(values) if smooth else values))
            curve[:] = curve.to_numpy().clip(0, 100 if scale == 100 else None)
            curve.index += 1
            # Whole weeks apart, so that the weekly rhythm does not pass for a slow wave.
            step = 1 if len(curve) <= _MOST_POINTS else 7 * -(-len(curve) // (7 * _MOST_POINTS))
            add_line(chart, name, curve.iloc[::-step].iloc[::-1], self._styles[name])
        return chart

    def _waits(self, channel: str) -> Iterator[Chart]:
        for caption, rows in (
            ("Wait for a first attempt", {"Mean": "wait_mean_min", "Nine in ten": "wait_p90_min"}),
            ("Callers' wait", {"Mean": "inbound.wait_mean_min"}),
        ):
            found = {
                n: [self._mean(n, f"{channel}.{m}") for m in rows.values()] for n in self._runs
            }
            found = {name: waits for name, waits in found.items() if waits[0]["mean"] is not None}
            longest = max(
                (each["mean"] or 0 for waits in found.values() for each in waits), default=0
            )
            if longest:
                unit, scale = ("hours", 1 / 60) if longest > 180 else ("minutes", 1)
                series = {name: [scaled(each, scale) for each in found[name]] for name in found}
                names = [name.replace("Nine in ten", "Nine in ten wait less than") for name in rows]
                chart = dot_chart(Axis("Wait", unit), names, series, self._styles)
                chart.layout["xaxis"]["rangemode"] = "tozero"
                yield Chart(f"{caption} on {channel}", chart)


def _past_week(values: Floats) -> Floats:
    return pd.DataFrame(values.T).rolling(7, min_periods=1).mean().to_numpy().T


def week_chart(values: Iterable[Iterable[float]]) -> Figure:
    """`values` has a row for each weekday and a column for each hour."""
    chart = heat_chart(Axis("Time of day", "hour"), WEEKDAYS, values)
    chart.layout["xaxis"] |= {"dtick": 3, "tick0": 0}
    return chart


def _week(by_hour: Ints, scenario: Mapping[str, Any]) -> pd.DataFrame:
    start = date.fromisoformat(scenario["start"])
    days = pd.DataFrame(by_hour.reshape(-1, 24))
    return days.groupby((days.index + start.weekday()) % 7).mean().reindex(range(7))


def _paths(totals: ContactTotals) -> Figure:
    channels = sorted(totals.first_ms)
    first_ms = np.array([totals.first_ms[name] for name in channels])
    steps = np.argsort(first_ms, axis=0, kind="stable")
    steps[np.take_along_axis(first_ms, steps, axis=0) == NEVER_MS] = -1
    ending = np.where(totals.responded, 0, np.where(totals.reached, 1, 2))
    counts: dict[str, Counter[int]] = {}
    kinds = pd.DataFrame(np.vstack([steps, ending]).T).value_counts().reset_index()
    for *path, end, count in kinds.to_numpy().tolist():
        name = " → ".join(channels[step] for step in path if step >= 0) or "No contact"
        counts.setdefault(name, Counter())[end] += count
    names = sorted(counts, key=lambda name: (-counts[name].total(), name))
    shown = {name: counts[name] for name in names[:_MOST_PATHS]}
    if rest := names[_MOST_PATHS:]:
        shown["Other paths"] = sum((counts[name] for name in rest), Counter())
    size = len(ending)
    series = {
        name: [100 * each[end] / size for each in shown.values()]
        for end, name in enumerate(_ENDINGS)
        if (ending == end).any()
    }
    rows = [f"{name}: {each.total():,} ({each.total() / size:.0%})" for name, each in shown.items()]
    return bar_chart(Axis("Patients", "%"), rows, series, [_ENDINGS[name] for name in series])
