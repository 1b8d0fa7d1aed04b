"""The page of a `rollout`."""

from collections.abc import Iterator, Mapping
from typing import Any

from outreach_abm.analysis.equity import clear_sign
from outreach_abm.analysis.intervals import estimates
from outreach_abm.report.charts import Axis, add_rule, scaled, styles_for
from outreach_abm.report.numbers import Numbers
from outreach_abm.report.page import Chart, Finding, Section, blocks_of
from outreach_abm.report.pages.operations import Operations
from outreach_abm.report.pages.run import MOST_DRAWN
from outreach_abm.report.pages.words import flag_sentences, listed, noun, warnings_of
from outreach_abm.report.rollout import trial_lines
from outreach_abm.report.row_charts import dot_chart
from outreach_abm.store.stored_study import StoredStudy

_WHERE = {"trial": "In the trial", "rollout": "At rollout"}


def rollout_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    summary = study.summary
    trials = summary["trials"]
    finding = Finding(
        _headline(trials),
        [text for key, trial in trials.items() for text in _sentences(key, trial, len(trials) > 1)],
        warnings_of(flag_sentences(summary["flags"]), summary["oracles"]),
    )
    sections = [
        Section(
            key if len(trials) > 1 else "Trial against rollout",
            [_chart(trial), *blocks_of(trial_lines(key, trial))[1:]],
        )
        for key, trial in trials.items()
    ]
    runs = {key: study.arms[key] for key in list(summary["flags"])[:MOST_DRAWN]}
    means = {key: estimates(study.metrics(each)) for key, each in runs.items()}
    operations = Operations(study, runs, means, styles_for(runs))
    return finding, [
        *sections,
        *operations.over_time(),
        *operations.queues(),
        *operations.from_logs(),
    ]


def _headline(trials: Mapping[str, Any]) -> str:
    gaps = [
        (arm, each["gap"]) for trial in trials.values() for arm, each in trial["effects"].items()
    ]
    if all(gap["low"] is None for _, gap in gaps):
        return "There are too few replications to tell the trial's effect from that at rollout."
    signs = {(arm, sign): None for arm, gap in gaps if (sign := clear_sign(gap))}
    if not signs:
        return "There is no clear difference between the trial's effect and that at rollout."
    arms, ways = listed(list(dict.fromkeys(arm for arm, _ in signs))), {sign for _, sign in signs}
    way = "different" if len(ways) > 1 else "lower" if -1 in ways else "higher"
    return f"At rollout, the effect of {arms} is {way} than in the trial."


def _sentences(key: str, trial: Mapping[str, Any], is_named: bool) -> Iterator[str]:
    for arm, effect in trial["effects"].items():
        if any(effect[name]["mean"] is None for name in (*_WHERE, "gap")):
            continue
        numbers = Numbers(trial["outcome"] == "responded", [effect[name] for name in _WHERE])
        tried, rolled, gap = (" ".join(numbers.change(effect[n])).strip() for n in (*_WHERE, "gap"))
        is_unclear = effect["gap"]["low"] is not None and not clear_sign(effect["gap"])
        yield (
            f"{f'{key}: ' * is_named}Against {trial['against']}, {arm} changes "
            f"{noun(trial['outcome'])} by {tried} in the trial, and by {rolled} when everybody "
            f"gets it. The gap is {gap}{', so there is no clear difference' * is_unclear}."
        )


def _chart(trial: Mapping[str, Any]) -> Chart:
    is_share, effects = trial["outcome"] == "responded", trial["effects"]
    series = {
        title: [scaled(each[name], 100 if is_share else 1) for each in effects.values()]
        for name, title in _WHERE.items()
    }
    axis = Axis("Effect", "percentage points" if is_share else f"mean {trial['outcome']}")
    chart = dot_chart(axis, list(effects), series)
    add_rule(chart, "x", 0)
    chart.layout["xaxis"]["rangemode"] = "tozero"
    return Chart(f"Effect on {noun(trial['outcome'])}, in stage {trial['stage']}", chart)
