"""The page of a `power` study."""

from collections.abc import Iterator, Mapping
from typing import Any

from outreach_abm.report.charts import Axis, add_rule, scaled
from outreach_abm.report.numbers import UNDEFINED, Numbers
from outreach_abm.report.page import Chart, Finding, Section, Tile, blocks_of
from outreach_abm.report.pages.run import MOST_DRAWN
from outreach_abm.report.pages.words import flag_sentences, warnings_of
from outreach_abm.report.power import power_lines
from outreach_abm.report.row_charts import dot_chart
from outreach_abm.store.stored_study import StoredStudy

_USUAL_POWER = 0.8
_MOST_TESTS = 16


def power_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    summary = study.summary
    method, *details = blocks_of(power_lines(summary | {"smallest": None}))
    sizes = {f"{int(size):,} patients": size for size in summary["power"]}
    rates = {name: _by_test(summary["power"][size]) for name, size in sizes.items()}
    tests = list(dict.fromkeys(test for own in rates.values() for test in own))
    smallest = summary["smallest"]
    test = smallest["test"] if smallest else tests[0]
    powers = {name: own[test] for name, own in rates.items() if test in own}
    numbers = Numbers(True, powers.values())
    if smallest:
        # The search's own sentences close the terminal's output.
        paragraphs = list(map(str, blocks_of(power_lines(summary))[1 + len(details) :]))
        aim = f"{100 * smallest['power']:g}% power for {test}"
        title = f"No size that was tried gives {aim}."
        if smallest["size"] is not None:
            title = f"The trial needs about {smallest['size']:,} patients for {aim}."
    else:
        name, rate = list(powers.items())[-1]
        title = f"With {name}, the trial has {numbers.mean(rate)[0]} power for {test}."
        paragraphs = []
    flags = flag_sentences({name: summary["flags"][size] for name, size in sizes.items()})
    finding = Finding(
        title,
        [*paragraphs, "Power is the share of trials in which a test finds an effect.", str(method)],
        warnings_of([*flags, *_untested(summary, sizes, test)]),
        [
            Tile(
                f"Power with {name}",
                numbers.mean(rate)[0],
                f"95%: {numbers.text(rate['low'])} to {numbers.text(rate['high'])}",
            )
            for name, rate in list(powers.items())[-4:]
        ],
    )
    target = smallest["power"] if smallest else _USUAL_POWER
    charts = list(_charts(summary, sizes, tests[:_MOST_TESTS], target))
    return finding, [Section("Power of each test", charts), Section("All figures", details)]


def _untested(summary: Mapping[str, Any], sizes: Mapping[str, str], test: str) -> Iterator[str]:
    """Power is low for another reason than size, if many trials could not make the test."""
    stage, _, name = test.partition(".")
    for patients, size in sizes.items():
        fits, trials = summary["fits"][size].get(stage, {}), summary["trials"][size]
        if (count := fits.get("untested", {}).get(name, 0)) > trials / 20:
            yield (
                f"With {patients}, {count:,} of {trials:,} trials could not test {test}, and "
                "count as finding nothing"
            )
        if (count := fits.get("separated", 0)) > trials / 20:
            yield (
                f"With {patients}, {count:,} of {trials:,} fits were separated, as when nobody "
                "in a small group responds. Wald's test can then miss even a large effect"
            )


def _by_test(stages: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{stage}.{test}": rate for stage, own in stages.items() for test, rate in own.items()}


def _charts(
    summary: Mapping[str, Any], sizes: Mapping[str, str], tests: list[str], target: float
) -> Iterator[Chart]:
    for field, caption, line in (
        ("power", "Power", target),
        ("false_positive", "False positives", summary["alpha"]),
    ):
        series = {
            name: [scaled(_by_test(summary[field][size]).get(t, UNDEFINED), 100) for t in tests]
            for name, size in list(sizes.items())[-MOST_DRAWN:]
        }
        chart = dot_chart(
            Axis(caption, "% of trials", (0, 100) if field == "power" else None), tests, series
        )
        chart.layout["xaxis"]["rangemode"] = "tozero"
        add_rule(chart, "x", 100 * line)
        yield Chart(f"{caption}, with a line at {100 * line:g}%", chart)
