"""A sweep in the terminal: a row for each point, and a column for each policy or measure."""

from collections.abc import Sequence

from outreach_abm.analysis.intervals import Estimate, Estimates
from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.measures import Measure, measure_named, measures_of
from outreach_abm.report.sentences import ONE_REPLICATION, ORACLE_KEY, counted, marked, saved_line
from outreach_abm.report.text import wrap
from outreach_abm.store.views import arm_key
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.sweep import Sweep
from outreach_abm.studies.what_if import label

_MOST_MEASURES = 6
_UNDEFINED = Estimate(mean=None, low=None, high=None)

Row = tuple[str, ...]


def sweep_lines(sweep: Sweep, metrics: Sequence[str] = ()) -> list[str]:
    """The report, for `metrics` or else for the measures that the grid moves most."""
    grid = _Grid(sweep)
    known = measures_of(sweep)
    measures = [measure_named(name, known, sweep.means) for name in metrics]
    series = [[sweep.means[arm.key] for arm in arms.values()] for arms in grid.series.values()]
    measures = measures or most_moved(known, series)
    first = sweep.arms[0].scenario
    replications = counted(first.replications, "replication")
    points = counted(len(grid.rows), "point")
    lines = wrap(f"{first.name}: {points}, {replications} each, on the same draws")
    if first.replications > 1:
        lines.append("Each figure is a mean ± half its 95% interval.")
    else:
        lines.append(ONE_REPLICATION)
    for key, heading in grid.headings.items():
        lines += wrap(f"{heading} is {key}") if heading != key else []
    if len(grid.series) == 1:
        columns = [grid.columns(each)[0]._replace(heading=_heading(each)) for each in measures]
        lines += ["", *wrap(f"Policy {next(iter(grid.series))}"), *grid.table(columns)]
    else:
        for measure in measures:
            title = measure.title + (", %" if measure.is_share else "")
            lines += ["", *wrap(title), *grid.table(grid.columns(measure))]
    lines += ["", *grid.flag_lines()]
    if sweep.oracles:
        lines.append(ORACLE_KEY)
    if not metrics:
        lines.append("For other measures, add --metric NAME; for paired differences, --json.")
    if sweep.database is not None:
        lines.append(saved_line(sweep.study, sweep.database))
    return lines


def _heading(measure: Measure) -> list[str]:
    owner, _, name = measure.metric.rpartition(".")
    name += " %" if measure.is_share else ""
    return [owner, name] if owner else [name]


class _Grid:
    """The arms by series (a policy under one of the file's variants) and by row."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self.series: dict[str, dict[Row, Arm]] = {}
        for arm in sweep.arms:
            variant, values = sweep.points[arm.variant]
            name = arm_key(variant, arm.policy)
            name = marked(name, arm.scenario.is_oracle(arm.policy))
            self.series.setdefault(name, {})[tuple(map(label, values.values()))] = arm
        self.rows = list(dict.fromkeys(row for arms in self.series.values() for row in arms))
        keys = list(sweep.points[sweep.arms[0].variant].values)
        self.headings = {key: shortest_ending(key, keys) for key in keys}

    def table(self, columns: Sequence[Column]) -> list[str]:
        cells = zip(self.headings.values(), zip(*self.rows, strict=True), strict=True)
        return table_lines([Column([heading], texts) for heading, texts in cells], columns)

    def columns(self, measure: Measure) -> list[Column]:
        """One for each series that the measure applies to."""
        shown = {
            name: [self._estimate(arms.get(row), measure) for row in self.rows]
            for name, arms in self.series.items()
            if any(arm.key in measure.keys for arm in arms.values())
        }
        scale = 100 if measure.is_share else 1
        means = [each["mean"] for column in shown.values() for each in column]
        decimals = decimals_for(mean * scale for mean in means if mean is not None)
        decimals = max(decimals, 1) if measure.is_share else decimals
        columns = []
        for name, estimates in shown.items():
            arms = [self.series[name].get(row) for row in self.rows]
            marks = [" !" if arm and self._sweep.raised[arm.key] else "" for arm in arms]
            width = max(map(len, marks))
            cells = zip(estimate_cells(estimates, decimals, scale), marks, strict=True)
            heading = name.replace("/", "/\n", 1).split("\n")
            columns.append(Column(heading, [cell + mark.ljust(width) for cell, mark in cells]))
        return columns

    def flag_lines(self) -> list[str]:
        """Each kind of flag once for each series, in the words of the first point to raise it."""
        lines = []
        for name, arms in self.series.items():
            raised: dict[tuple[str, str], list[tuple[Row, str]]] = {}
            for row, arm in arms.items():
                for flag in self._sweep.raised[arm.key]:
                    found = raised.setdefault((flag["kind"], flag["channel"]), [])
                    found.append((row, flag["message"]))
            for (row, message), *others in raised.values():
                where = ", ".join(map("=".join, zip(self.headings.values(), row, strict=True)))
                more = f" (and {len(others):,} more)" if others else ""
                lines += wrap(f"! {name}, at {where}{more}: {message}", hang=2)
        return lines

    def _estimate(self, arm: Arm | None, measure: Measure) -> Estimate:
        return self._sweep.means[arm.key].get(measure.metric, _UNDEFINED) if arm else _UNDEFINED


def most_moved(measures: list[Measure], series: Sequence[Sequence[Estimates]]) -> list[Measure]:
    """The leading outcome, any cost, and those that change most for their size along a series."""
    costs = any(each["cost"]["mean"] for points in series for each in points)
    measures = [each for each in measures if each.metric != "cost" or costs] or measures
    outcomes = [each for each in measures if "." not in each.metric]
    kept = [each for each in outcomes if each is outcomes[0] or each.metric == "cost"]
    moves = {each: _move(each, series) for each in measures if each not in kept}
    moved = sorted((each for each in moves if moves[each]), key=lambda each: -moves[each])
    kept = [*kept, *(moved or moves)][:_MOST_MEASURES]
    return [each for each in measures if each in kept]


def _move(measure: Measure, series: Sequence[Sequence[Estimates]]) -> float:
    moves = [0.0]
    for points in series:
        means = (each.get(measure.metric, _UNDEFINED)["mean"] for each in points)
        if any(known := [mean for mean in means if mean is not None]):
            moves.append((max(known) - min(known)) / max(map(abs, known)))
    return max(moves)


def shortest_ending(key: str, keys: Sequence[str]) -> str:
    """The end of a dotted key that tells it from the others."""
    parts = key.split(".")
    for start in range(len(parts) - 1, 0, -1):
        ending = ".".join(parts[start:])
        is_vague = parts[start].isdigit() or parts[start] in ("mean", "sd", "low", "high", "by")
        if not is_vague and sum(f".{other}".endswith(f".{ending}") for other in keys) == 1:
            return ending
    return key
