"""Gaps between the groups of `report.by`, as tables that the terminal and the page share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from outreach_abm.analysis.equity import Gap, group_metric
from outreach_abm.analysis.intervals import Estimate, Estimates
from outreach_abm.report.columns import Column
from outreach_abm.report.measures import Measure
from outreach_abm.report.numbers import UNDEFINED, Numbers


@dataclass(frozen=True)
class GapTable:
    """One measure in one group, against the reference group, under each policy."""

    measure: Measure
    by: str
    group: str
    reference: str
    gaps: dict[str, Gap]
    levels: dict[str, tuple[Estimate, Estimate]]  # In the group, and in the reference.

    @property
    def numbers(self) -> Numbers:
        means = [each for pair in self.levels.values() for each in pair]
        widest = max((each["gap"] for each in self.gaps.values()), key=_size)
        return Numbers(self.measure.is_share, means, [widest])

    @property
    def width(self) -> float:
        return max(_size(each["gap"]) for each in self.gaps.values())

    def columns(self) -> list[Column]:
        """The policy, the two levels, their gap, and the verdict on its change."""
        numbers, gaps = self.numbers, self.gaps.values()
        levels = [
            Column([name], [numbers.mean(pair[side])[0] for pair in self.levels.values()])
            for side, name in enumerate((self.group, self.reference))
        ]
        sizes, intervals = zip(*(numbers.change(each["gap"]) for each in gaps), strict=True)
        verdicts = [each["verdict"] or "" for each in gaps]
        return [
            Column([""], list(self.gaps), left=True),
            *levels,
            Column(["Gap"], sizes),
            Column(["(95%)" * any(intervals)], intervals, left=True),
            Column(["The gap" * any(verdicts)], verdicts, left=True),
        ]


def equity_measures(measures: Sequence[Measure], calls: Sequence[str]) -> list[Measure]:
    """The leading outcome, reach, and the waits on the channels in `calls`."""
    wanted = ["never_reached", *(f"{channel}.wait_mean_min" for channel in calls)]
    others = [each for each in measures[1:] if each.metric in wanted]
    return [*measures[:1], *others]


def gap_tables(
    equity: Mapping[str, Sequence[Gap]],
    means: Mapping[str, Estimates],
    measures: Sequence[Measure],
    most_groups: int,
) -> tuple[list[GapTable], list[str]]:
    """Tables by grouping, measure and group; and a sentence for each grouping that was cut."""
    known = {each.metric: each for each in measures}
    found: dict[str, dict[tuple[str, str, str], GapTable]] = {}
    for key, gaps in equity.items():
        for gap in gaps:
            metric, by, pair = gap["metric"], gap["by"], (gap["group"], gap["reference"])
            if metric in known and key in known[metric].keys:
                blank = GapTable(known[metric], by, *pair, {}, {})
                table = found.setdefault(by, {}).setdefault((metric, *pair), blank)
                own, other = (means[key].get(group_metric(metric, by, n), UNDEFINED) for n in pair)
                table.gaps[key], table.levels[key] = gap, (own, other)
    tables: list[GapTable] = []
    notes = []
    for by, of_grouping in found.items():
        tables += _widest(list(of_grouping.values()), measures, most_groups)
        if (count := len({group for _, group, _ in of_grouping})) > most_groups:
            notes.append(
                f"{by} has {count + 1:,} groups. Each measure shows its {most_groups} widest gaps, "
                "which chance has helped to pick; --json has them all."
            )
    return tables, notes


def _widest(tables: list[GapTable], measures: Sequence[Measure], most: int) -> Iterator[GapTable]:
    for measure in measures:
        own = [each for each in tables if each.measure is measure]
        yield from own if len(own) <= most else sorted(own, key=lambda each: -each.width)[:most]


def _size(gap: Estimate) -> float:
    return abs(gap["mean"] or 0)


def verdict_key(tables: Sequence[GapTable]) -> str:
    """What the verdicts compare, or nothing if there are none."""
    against = {gap["against"] for table in tables for gap in table.gaps.values() if gap["verdict"]}
    if not against:
        return ""
    baseline = against.pop() if len(against) == 1 else "the first policy of its variant"
    return f"The last column says what a policy does to the gap, against {baseline}."
