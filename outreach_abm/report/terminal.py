"""A comparison as a table of 80 columns: a block for each measure, and a row for each policy."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from outreach_abm.analysis.intervals import Estimate, Estimates
from outreach_abm.report.columns import table_lines
from outreach_abm.report.equity import equity_measures, gap_tables, verdict_key
from outreach_abm.report.measures import Measure, measures_of
from outreach_abm.report.numbers import UNDEFINED, Numbers
from outreach_abm.report.sentences import ONE_REPLICATION, ORACLE_KEY, marked, saved_line
from outreach_abm.report.text import WIDTH, wrap
from outreach_abm.studies.comparison import Comparison, RaisedFlag
from outreach_abm.studies.running.arms import Arm

_MOST_GROUPS = 3


@dataclass(frozen=True)
class _Row:
    name: str
    mean: str = ""
    margin: str = ""
    difference: str = ""
    interval: str = ""


def comparison_lines(comparison: Comparison) -> list[str]:
    """The whole report. A long name or number moves to another line, and is never cut."""
    measures = measures_of(comparison)
    blocks = [(each.title, list(_rows(comparison, each))) for each in measures]
    has_intervals = any(len(arm.metrics) > 1 for arm in comparison.arms)
    interval = "(95%)" if has_intervals else ""
    differences = ("Difference", interval) if len(comparison.arms) > 1 else ()
    header = _Row("", "Mean", interval, *differences)
    layout = _Layout([header, *(row for _, rows in blocks for row in rows)])
    lines = [*_heading(comparison, has_intervals), "", *layout.lines(header)]
    for title, rows in blocks:
        lines += wrap(title)
        lines += [line for row in rows for line in layout.lines(row)]
    return [*lines, *_equity(comparison, measures), *footing(comparison)]


def _equity(comparison: Comparison, measures: list[Measure]) -> Iterator[str]:
    channels = (each for arm in comparison.arms for each in arm.scenario.channels.items())
    shown = equity_measures(measures, [name for name, spec in channels if spec.kind == "call"])
    tables, notes = gap_tables(comparison.gaps, comparison.means, shown, _MOST_GROUPS)
    if tables:
        key = f"Equity: each group less the largest. {verdict_key(tables)}"
        yield from ("", *wrap(" ".join([key, *notes])))
    for table in tables:
        names, *columns = table.columns()
        yield from ("", *wrap(f"{table.measure.title}, by {table.by}"))
        yield from table_lines([names], columns)


def _heading(comparison: Comparison, has_intervals: bool) -> list[str]:
    arms = comparison.arms

    def span(numbers: set[int], unit: str) -> str:
        low, high = min(numbers), max(numbers)
        count = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        return f"{count} {unit}{'s' if high != 1 else ''}"

    days = span({arm.scenario.days for arm in arms}, "day")
    replications = span({len(arm.metrics) for arm in arms}, "replication")
    lines = wrap(f"{arms[0].scenario.name}: {days}, {replications}")
    if len(arms) > 1:
        lines += wrap(f"Differences are from {arms[0].key}, replication by replication.")
    if not has_intervals:
        lines += wrap(ONE_REPLICATION)
    return lines


def flag_sentence(key: str, flag: RaisedFlag) -> str:
    where = f"on {flag['channel']}, " if flag["channel"] else ""
    return (
        f"{key}, in {flag['replications']} of {flag['of']} replications: {where}{flag['message']}"
    )


def footing(comparison: Comparison) -> list[str]:
    lines = []
    for key, flags in comparison.raised.items():
        for flag in flags:
            lines += wrap(f"! {flag_sentence(key, flag)}", hang=2)
    if comparison.oracles:
        lines += wrap(ORACLE_KEY)
    if comparison.database is not None:
        lines.append(saved_line(comparison.study, comparison.database))
    return ["", *lines] if lines else []


def _rows(comparison: Comparison, measure: Measure) -> Iterator[_Row]:
    def of(by_key: dict[str, Estimates], arm: Arm) -> Estimate:
        return by_key.get(arm.key, {}).get(measure.metric, UNDEFINED)

    arms = [arm for arm in comparison.arms if arm.key in measure.keys]
    means = [of(comparison.means, arm) for arm in arms]
    numbers = Numbers(measure.is_share, means, [of(comparison.against_first, arm) for arm in arms])
    oracles = comparison.oracles
    for arm, mean in zip(arms, means, strict=True):
        name = marked(arm.key, arm.key in oracles)
        name += " !" if comparison.raised[arm.key] else ""
        yield _Row(name, *numbers.mean(mean), *numbers.change(of(comparison.against_first, arm)))
        first = comparison.first_in_variant[arm.variant]
        within = of(comparison.against_first_in_variant, arm)
        if first is not comparison.arms[0] and within["mean"] is not None:
            yield _Row(f"  from {first.key}", "", "", *numbers.change(within))


class _Layout:
    """Column widths that suit every row."""

    def __init__(self, rows: list[_Row]) -> None:
        self._mean = max(len(row.mean) for row in rows)
        self._margin = max(len(row.margin) for row in rows)
        self._difference = max(len(row.difference) for row in rows)
        numbers = max(len("".join(self._cells(row))) for row in rows)
        self._name = max(0, min(max(cell_len(row.name) for row in rows), WIDTH - numbers - 2))

    def _cells(self, row: _Row) -> tuple[str, str]:
        return (
            f"  {row.mean:>{self._mean}} {row.margin:<{self._margin}}",
            f"  {row.difference:>{self._difference}} {row.interval}",
        )

    def lines(self, row: _Row) -> list[str]:
        lines, name = [], row.name
        if cell_len(name) > self._name:
            lines, name = wrap(name, indent=2, hang=2), ""
        mean, change = self._cells(row)
        start = f"  {name}{' ' * (self._name - cell_len(name))}{mean}"
        if cell_len(start + change.rstrip()) > WIDTH:
            return [*lines, start.rstrip(), *wrap(change.strip(), indent=6)]
        return [*lines, (start + change).rstrip()]
