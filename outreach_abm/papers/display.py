"""A reproduction for the terminal, and as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.papers.result import Reproduction, Row
from outreach_abm.report.columns import Column, estimate_cells, table_lines
from outreach_abm.report.page import Block, Finding, Section, table_of
from outreach_abm.report.sentences import saved_line
from outreach_abm.report.text import wrap


def reproduction_lines(result: Reproduction) -> list[str]:
    what, *columns = _columns(result)
    lines = wrap(result.title)
    for paragraph in result.method:
        lines += ["", *wrap(paragraph)]
    lines += ["", *table_lines([what], columns), "", _tally(result)]
    for note in _notes(result):
        lines += wrap(note, hang=4)
    for title, records in result.tables.items():
        first, *rest = _plain_columns(records, result.decimals)
        lines += ["", *wrap(title), *table_lines([first], rest)]
    if result.database is not None:
        lines += ["", saved_line(result.study, result.database)]
        lines.append(f"Report: {result.report}")
    return lines


def reproduction_page(
    result: Reproduction, figures: Sequence[Section]
) -> tuple[Finding, list[Section]]:
    blocks: list[Block] = [*result.method, table_of(_columns(result)), *_notes(result)]
    tables = [
        Section(title, [table_of(_plain_columns(records, result.decimals))])
        for title, records in result.tables.items()
    ]
    finding = Finding(_tally(result), [result.title])
    return finding, [Section("Published figures beside ours", blocks), *tables, *figures]


def _plain_columns(records: Sequence[Mapping[str, Any]], decimals: int) -> list[Column]:
    def cell(value: str | float | None) -> str:
        if value is None:
            return "n/a"
        return value if isinstance(value, str) else f"{value:z,.{decimals}f}"

    return [
        Column([key.capitalize()], [cell(each[key]) for each in records], isinstance(first, str))
        for key, first in records[0].items()
    ]


def _tally(result: Reproduction) -> str:
    agreeing = sum(row["agrees"] for row in result.findings)
    return f"Figures that agree with the paper: {agreeing} of {len(result.findings)}."


def _marks(result: Reproduction) -> dict[str, str]:
    causes = dict.fromkeys(row["why"] for row in result.findings if row["why"])
    return {cause: f"[{number}]" for number, cause in enumerate(causes, 1)}


def _notes(result: Reproduction) -> list[str]:
    return [f"{mark} {cause}" for cause, mark in _marks(result).items()]


def _by_wider_side(row: Row) -> Estimate:
    """A rate's interval is lopsided, and at 100% has no upper half to show as ±."""
    mean, low, high = row["ours"], row["low"], row["high"]
    if mean is not None and low is not None and high is not None:
        high = max(high, 2 * mean - low)
    return Estimate(mean=mean, low=low, high=high)


def _columns(result: Reproduction) -> list[Column]:
    rows, marks = result.findings, _marks(result)
    ours = [_by_wider_side(row) for row in rows]
    verdicts = [f"{'yes' if row['agrees'] else 'no'} {marks.get(row['why'], '')}" for row in rows]
    return [
        Column(["Figure"], [row["what"] for row in rows], left=True),
        Column(["Published"], [f"{row['published']:,g}" for row in rows]),
        Column(["Ours (95%)"], estimate_cells(ours, result.decimals)),
        Column(["Agrees"], verdicts, left=True),
    ]
