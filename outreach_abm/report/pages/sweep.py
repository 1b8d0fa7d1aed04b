"""The page of a `sweep`: each measure along the first key that was varied."""

from collections.abc import Iterator, Sequence

from outreach_abm.report.charts import (
    Axis,
    add_points,
    as_text,
    exactly,
    plain_chart,
    scaled,
    styles_for,
)
from outreach_abm.report.grid import most_moved, shortest_ending
from outreach_abm.report.measures import Measure
from outreach_abm.report.numbers import Numbers
from outreach_abm.report.page import Block, Chart, Finding, Section, Table
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.costs import cost_section
from outreach_abm.report.pages.equity import equity_section, for_whom
from outreach_abm.report.pages.finding import Contest
from outreach_abm.report.pages.operations import Operations
from outreach_abm.report.pages.run import MOST_DRAWN, unknown_direction, warnings
from outreach_abm.report.pages.words import axis_of, label, listed, noun
from outreach_abm.report.sentences import counted
from outreach_abm.studies.spans import read_quantity

_MOST_ROWS = 300
_MOST_MEASURES = 4


def sweep_page(compared: Compared) -> tuple[Finding, list[Section]]:
    """The points may be choices or assumptions, so only policies at one point are ranked."""
    grid = _Grid(compared)
    moved = most_moved(
        compared.measures, [[compared.means[k] for k in keys] for keys in grid.series.values()]
    )
    measures = [compared.lead, *(each for each in moved if each != compared.lead)][:_MOST_MEASURES]
    ranked = grid.leading_policy()
    ends = [key for key in compared.means if key in (*ranked[:1], *ranked[-1:])]
    paragraphs = [" ".join(grid.range_sentences(ranked)), " ".join(grid.winners())]
    paragraphs += [*(for_whom(compared, key) for key in ranked[:1]), grid.key_sentence()]
    finding = Finding(
        grid.headline(ranked),
        [*filter(None, paragraphs), *(unknown_direction(compared) if grid.has_contests else ())],
        warnings(compared),
    )
    blocks: list[Block] = [f"Each point is a mean, with its 95% interval, along {grid.key}."]
    if len(grid.series) > MOST_DRAWN:
        blocks.append(f"The charts show the first {MOST_DRAWN} of {len(grid.series):,} lines.")
    blocks += map(grid.chart, measures)
    compared.styles = styles_for([*ranked[:1], *ends, *compared.means])
    runs = {key: compared.runs[key] for key in ends}
    operations = Operations(compared.study, runs, compared.means, compared.styles)
    return finding, [
        Section("Across the grid", blocks),
        *(
            cost_section(compared, list(compared.means))
            if len(compared.means) <= MOST_DRAWN
            else ()
        ),
        Section("Every point", list(grid.table(measures))),
        *operations.over_time(),
        *equity_section(compared, ends),
        *operations.queues(),
        *operations.from_logs(),
    ]


class _Grid:
    def __init__(self, compared: Compared) -> None:
        self._compared = compared
        points = compared.study.summary["points"]
        self._varied = list(compared.study.arguments["vary"])
        self.key = self._varied[0]
        self._short = {key: shortest_ending(key, self._varied) for key in self._varied}
        self._values = {key: points[runs.variant]["values"] for key, runs in compared.runs.items()}
        self._names = {
            key: "/".join(filter(None, (points[runs.variant]["variant"], runs.policy)))
            for key, runs in compared.runs.items()
        }
        self._is_one = len(set(self._names.values())) == 1
        self.has_contests = any(len(keys) > 1 for keys in compared.by_variant.values())
        self.series: dict[str, list[str]] = {}
        for key, values in self._values.items():
            others = [f"{self._short[name]} {values[name]}" for name in self._varied[1:]]
            parts = others if others and self._is_one else [self._names[key], *others]
            self.series.setdefault(", ".join(parts), []).append(key)
        lead = compared.lead
        self._numbers = Numbers(lead.is_share, (compared.mean(k, lead.metric) for k in self._names))

    def leading_policy(self) -> list[str]:
        """The points of the policy that does best anywhere, best first."""
        ranked = self._compared.ranked(list(self._names))
        return [key for key in ranked if self._names[key] == self._names[ranked[0]]]

    def headline(self, ranked: Sequence[str]) -> str:
        compared, metric = self._compared, self._compared.lead.metric
        if len(ranked) < 2:
            return Contest(compared, list(compared.means)).headline()
        low, high = sorted(
            (ranked[0], ranked[-1]), key=lambda k: compared.mean(k, metric)["mean"] or 0
        )
        across = f"across {counted(len(ranked), 'point')}"
        across += "" if self._is_one else f" under {self._names[low]}"
        contest = Contest(compared, [low, high])
        if contest.ties and (contest.has_intervals or self._level(low) == self._level(high)):
            ends = f"the highest and lowest {noun(metric).removeprefix('the ')}"
            return f"There is no clear difference between {ends} {across}."
        return f"{label(metric)} ranges from {self._level(low)} to {self._level(high)} {across}."

    def range_sentences(self, ranked: Sequence[str]) -> Iterator[str]:
        if (
            len({self._compared.mean(key, self._compared.lead.metric)["mean"] for key in ranked})
            > 1
        ):
            compared = self._compared
            top, bottom = (
                ("lowest", "highest") if compared.better == "lower" else ("highest", "lowest")
            )
            first, last = ranked[0], ranked[-1]
            change = self._numbers.change(compared.difference(first, last, compared.lead.metric))
            yield (
                f"It is {top} with {self._point(first)}, and {bottom} with {self._point(last)}. "
                f"The difference is {' '.join(change).strip()}."
            )
            costs = [compared.mean(key, "cost") for key in (first, last)]
            if compared.lead.metric != "cost" and any(each["mean"] for each in costs):
                one, other = (Numbers(False, costs).mean(each)[0] for each in costs)
                yield f"The first costs {one} over the run, and the second {other}."

    def winners(self) -> Iterator[str]:
        """Which policy leads at each point."""
        compared = self._compared
        if not self.has_contests:
            return
        won: dict[str | None, list[str]] = {}
        for keys in compared.by_variant.values():
            contest = Contest(compared, keys)
            policy = None if contest.ties else compared.runs[contest.best].policy
            won.setdefault(policy, []).append(self._point(keys[0]))
        top = "best" if compared.better else "highest"
        for policy, points in won.items():
            everywhere = "any point" if policy is None else "every point"
            where = everywhere if len(won) == 1 else listed(points)
            if policy is None:
                yield f"There is no clear difference between the leading policies at {where}."
            else:
                yield f"{policy} is clearly {top} at {where}."

    def chart(self, measure: Measure) -> Chart:
        texts = list(dict.fromkeys(str(values[self.key]) for values in self._values.values()))
        amounts = list(map(read_quantity, texts))
        units = {each and each[1] for each in amounts}
        is_scale = len(units) == 1 and None not in units
        places = {
            t: a[0] if is_scale and a else n
            for n, (t, a) in enumerate(zip(texts, amounts, strict=True))
        }
        name = self._short[self.key]
        chart = plain_chart(Axis(name, (units.pop() or "") if is_scale else ""), axis_of(measure))
        if not is_scale or len(texts) <= 8:
            ticks = (
                [f"{place:,.12g}" for place in places.values()] if is_scale else map(as_text, texts)
            )
            chart.layout["xaxis"] |= {"tickvals": list(places.values()), "ticktext": list(ticks)}
        styles, scale = styles_for(self.series), 100 if measure.is_share else 1
        for line, keys in list(self.series.items())[:MOST_DRAWN]:
            at = sorted(
                (places[str(self._values[k][self.key])], k) for k in keys if k in measure.keys
            )
            means = [scaled(self._compared.mean(key, measure.metric), scale) for _, key in at]
            if at:
                add_points(chart, line, [exactly(x) for x, _ in at], means, styles[line], is_scale)
        return Chart(label(measure.metric), chart)

    def table(self, measures: Sequence[Measure]) -> Iterator[Block]:
        compared = self._compared
        keys = list(compared.means)[:_MOST_ROWS]
        flags = compared.flags
        rows = [
            [self._point(key, named=False), self._names[key] + " !" * bool(flags[key])]
            for key in keys
        ]
        for measure in measures:
            means = [compared.mean(key, measure.metric) for key in keys]
            numbers = Numbers(measure.is_share, means)
            for row, mean in zip(rows, means, strict=True):
                row.append("\n".join(numbers.mean(mean)))
        titles = [f"{label(each.metric)}\n{axis_of(each).unit}" for each in measures]
        flagged = " A ! marks a point that raised a warning." * any(flags.values())
        yield f"Points give {listed(self._varied, 9)}. ± is half the 95% interval.{flagged}"
        yield Table(["Point", "Policy", *titles], rows, range(2, 2 + len(measures)))
        if len(compared.means) > _MOST_ROWS:
            yield f"These are the first {_MOST_ROWS} rows; outreach export has them all."

    def _point(self, key: str, named: bool = True) -> str:
        values = self._values[key].items()
        return ", ".join(
            f"{self._short[name]} {value}" if named else str(value) for name, value in values
        )

    def key_sentence(self) -> str:
        meanings = [f"{end} is {key}" for key, end in self._short.items() if end != key]
        return f"Here, {listed(meanings, 9)}." * bool(meanings)

    def _level(self, key: str) -> str:
        return self._numbers.mean(self._compared.mean(key, self._compared.lead.metric))[0]
