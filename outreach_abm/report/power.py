"""A power study for the terminal, from its JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.sentences import saved_line
from outreach_abm.report.text import wrap

type Summary = Mapping[str, Any]

_MOST_PAIRS = 6  # With more, only the pairs that hold a best regime are shown.
_FAMILIES = {"stages": "any stage test", "regimes": "any regime pair"}


def power_lines(summary: Summary) -> list[str]:
    outcome = summary["outcome"] or "response before the next stage"
    method = ", by GEE" if summary["gee"] else ""
    controls = f", adjusted for {', '.join(summary['controls'])}" if summary["controls"] else ""
    lines = wrap(
        f"Power of {summary['design']} in {summary['scenario']}, for {outcome}{controls}{method}. "
        f"Tests are two-sided at {100 * summary['alpha']:g}%. Rates are percent of trials, with "
        "95% intervals. False positives are from the same trials, shuffled so that no arm matters."
    )
    for size, trials in summary["trials"].items():
        lines += ["", f"{int(size):,} patients, {trials:,} trials", *_tests(summary, size)]
        lines += ["", *_fits(summary["fits"][size])]
        if summary["regimes"][size]:
            lines += ["", *_regimes(summary, size)]
        for flag in summary["flags"][size]:
            count = f"in {flag['replications']:,} of {flag['of']:,} trials"
            lines += wrap(f"! {count}: {flag['message']}", 2, 2)
    if summary["smallest"]:
        lines += ["", *_smallest(summary["smallest"])]
    if summary.get("database"):
        lines += ["", saved_line(summary["study"], summary["database"])]
    return lines


def _percent(rate: Estimate | None) -> str:
    if rate is None:
        return ""
    mean, low, high = (100 * (each or 0) for each in (rate["mean"], rate["low"], rate["high"]))
    return f"{mean:.1f} ({low:.1f}-{high:.1f})"


def _rates(heading: str, rates: Sequence[Estimate | None]) -> Column:
    parts = [_percent(rate).partition(" ") for rate in rates]
    width = max(len(interval) for *_, interval in parts)
    return Column([heading], [f"{mean} {interval:<{width}}" for mean, _, interval in parts])


def _tests(summary: Summary, size: str) -> list[str]:
    fields = [summary[field][size] for field in ("power", "power_holm", "false_positive")]
    best = {str(each["number"]) for each in summary["regimes"][size] if each["is_best"]}
    rows: dict[str, list[Estimate | None]] = {}
    for stage, tests in fields[0].items():
        for test in tests:
            is_pair = stage == "regimes" and test != "best"
            if not is_pair or len(tests) <= _MOST_PAIRS + 1 or best & set(test.split("v")):
                rows[f"{stage}.{test}"] = [field.get(stage, {}).get(test) for field in fields]
    for family, rates in summary["any_false_positive"][size].items():
        rows[_FAMILIES[family]] = [None, None, rates["unadjusted"]]
        rows[f"{_FAMILIES[family]}, Holm"] = [None, None, rates["holm"]]
    headings = ("Power", "After Holm", "False positives")
    columns = list(map(_rates, headings, zip(*rows.values(), strict=True), strict=True))
    return table_lines([Column(["Test"], list(rows), left=True)], columns)


def _fits(fits: Summary) -> list[str]:
    counts = fits.values()
    lines = table_lines(
        [Column(["Analysis"], list(fits), left=True)],
        [
            Column(["Mean patients"], [f"{each['patients']:,.1f}" for each in counts]),
            Column(["Missing a value"], [f"{each['missing']:,.1f}" for each in counts]),
            Column(["Fits failed"], [f"{each['failed']:,}" for each in counts]),
            Column(["Separated"], [f"{each['separated']:,}" for each in counts]),
        ],
    )
    untested = [
        f"{stage}.{test} in {count:,}"
        for stage, each in fits.items()
        for test, count in each["untested"].items()
        if count
    ]
    if untested:
        listed = ", ".join(untested[:12]) + (", and more" if untested[12:] else "")
        lines += wrap(f"Trials that could not make a test count as not rejecting: {listed}.", 2)
    return lines


def _regimes(summary: Summary, size: str) -> list[str]:
    regimes = summary["regimes"][size]
    means = [each["mean"] for each in regimes]
    names = [f"{each['number']}{' (best)' if each['is_best'] else ''}" for each in regimes]
    decimals = decimals_for(mean["mean"] for mean in means)
    lines = table_lines(
        [Column(["Regime"], names, left=True)],
        [
            Column([f"Mean {summary['outcome'] or 'responded'}"], estimate_cells(means, decimals)),
            _rates("Picked as best", [each["picked"] for each in regimes]),
        ],
    )
    key = (wrap(f"{each['number']}: {each['label']}", 2, 3) for each in regimes)
    return [*lines, "", *(line for entry in key for line in entry)]


def _span(found: Summary) -> str:
    high = f"{found['high']:,}" if found["high"] else "any number"
    return f"{found['size']:,} patients ({found['low']:,} to {high})"


def _smallest(found: Summary) -> list[str]:
    aim = f"{100 * found['power']:g}% power for {found['test']}"
    aim += " after Holm's correction" if found["holm"] else ""
    confirmed = _percent(found["confirmed"]).replace(" ", "% ")
    if found["size"] is None:
        lines = wrap(
            f"No size was found with {aim}: {found['last_tried']:,} patients give {confirmed}. "
            "The effect may be absent, or need a higher --max-size or more days to enroll."
        )
    else:
        lines = wrap(f"Smallest size with {aim}: {_span(found)}.")
        lines += wrap(f"Fresh trials of that size give {confirmed}.")
    if (formula := found["formula"]) is None or formula["size"] is None:
        return [*lines, "The sample size formula does not apply to this test."]
    return lines + wrap(
        f"The formula gives {_span(formula)}{', uncorrected' if found['holm'] else ''}, from an "
        f"effect of {formula['effect']['mean']:.3f} SD, a design factor of "
        f"{formula['weights']:.2f} and a baseline correlation of {formula['correlation']:.2f}."
    )
