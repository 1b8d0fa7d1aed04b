"""Offered load against rostered hours, for the terminal."""

from collections.abc import Sequence
from itertools import groupby

from outreach_abm.report.text import wrap
from outreach_abm.studies.starting.offered import Load

_HEADINGS = ("Attempts", "Work h", "Rostered h", "Load", "Top week")
_METHOD = (
    "The work of one run in which nothing waits for staff, against rostered hours less breaks "
    "and before absences. Near or over 100%, work waits."
)


def load_lines(loads: Sequence[Load]) -> list[str]:
    """A table with a block for each policy."""
    width = max(len(_label(load)) for load in loads)
    lines = ["Offered load", *wrap(_METHOD, indent=2), "", _row("", width, _HEADINGS)]
    for policy, group in groupby(loads, lambda load: load.policy):
        own = list(group)
        end = own[0].first_day + own[0].days
        part = "" if own[0].is_whole_run else f" (a large run: only up to day {end:,})"
        lines += wrap(policy + part, indent=2, hang=2)
        for load in own:
            hours = (_shown(each, ",.1f") for each in (load.offered_h, load.rostered_h))
            shares = (_shown(each, ",.0%") for each in (load.load, load.busiest_week_load))
            lines.append(_row(_label(load), width, (f"{load.attempts:,}", *hours, *shares)))
        for load in own:
            if load.no_skill:
                who = (
                    "1 patient needs" if load.no_skill == 1 else f"{load.no_skill:,} patients need"
                )
                text = f"{who} a skill that nobody on {load.channel} has; that work is not counted."
                lines += wrap(text, indent=4)
    return lines


def _label(load: Load) -> str:
    return load.channel if load.skill is None else f"  needing {load.skill}"


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _row(label: str, width: int, cells: Sequence[str]) -> str:
    sizes = (9, 9, 10, 6, 8)
    return f"    {label:<{width}}" + "".join(
        f" {cell:>{size}}" for cell, size in zip(cells, sizes, strict=True)
    )
