"""A micro-randomized trial's effect, its moderators, and what was left out."""

from collections.abc import Sequence
from math import floor, log10

from outreach_abm.report.columns import Column, table_lines
from outreach_abm.report.text import wrap
from outreach_abm.studies.excursion import Excursion, Term

_SCALES = {"wcls": "a difference in means (WCLS)", "emee": "a log relative risk (EMEE)"}


def excursion_lines(result: Excursion) -> list[str]:
    used = f"{result.patients:,} patients, {result.decisions:,} decisions"
    lines = [
        *wrap(result.source),
        *wrap(f"{used}, {result.treated:,} of them treated"),
        "",
        *wrap(f"Effect of treating now on {result.outcome}, as {_SCALES[result.method]}"),
        *_table([result.overall]),
    ]
    if risk := result.to_dict().get("relative_risk"):
        lines.append("  Relative risk {mean:.3g} ({low:.3g} to {high:.3g})".format(**risk))
    if result.moderated:
        title = "The effect where every moderator is 0, and its change for each unit"
        lines += ["", title, *_table(result.moderated)]
    notes = [
        f"SE, interval and p are corrected for few patients ({result.overall['df']} df overall).",
        *(f"Left out {e.count:,} with {e.reason} ({e.rows})." for e in result.exclusions),
        *result.notices,
    ]
    return [*lines, "", *(line for note in notes for line in wrap(note, hang=2))]


def _table(terms: Sequence[Term]) -> list[str]:
    rows = []
    for term in terms:
        # Three digits of the standard error.
        decimals = min(max(0, 2 - floor(log10(term["se"] or 1))), 12)
        numbers = term["effect"], term["low"], term["high"], term["se"], term["se_plain"]
        effect, low, high, *errors = (f"{each:z,.{decimals}f}" for each in numbers)
        p = "<0.001" if term["p"] < 0.001 else f"{term['p']:.3f}"
        rows.append((effect, f"{low} to {high}", *errors, p))
    titles = ("Effect", "95% interval", "SE", "Plain SE", "p")
    cells = zip(titles, zip(*rows, strict=True), strict=True)
    names = Column([""], [term["term"] for term in terms], left=True)
    return table_lines([names], [Column([title], column) for title, column in cells])
