"""The cheapest rota, for a terminal of 80 columns."""

from collections.abc import Mapping
from typing import Any

from rich.cells import cell_len

from outreach_abm.report.sentences import saved_line
from outreach_abm.report.text import WIDTH, wrap
from outreach_abm.studies.rota.files import Row
from outreach_abm.studies.rota.result import CheapestRota
from outreach_abm.studies.staff.verdict import Check, in_words

_STATUS = {"met": "met", "unmet": "NOT met", "close": "too close to call"}


def rota_lines(result: CheapestRota) -> list[str]:
    lines = wrap(f"{result.name}: the cheapest rota found for {result.channel} ({result.policy})")
    runs = len(result.verdict.replications)
    if result.staff is None:
        lines += ["", *wrap("No rota that was tried from these shifts meets every target.")]
        lines.append(f"The last one, on {runs} replications:")
    else:
        costs = [line for text in cost_sentences(result.to_dict()) for line in wrap(text)]
        lines += ["", *_table(result.rows), "", *costs, ""]
        lines.append(f"On {runs} fresh replications, with 95% intervals:")
    for check in result.verdict.checks:
        if not (check.is_overload and check.status == "met"):
            lines += wrap(_check(check), indent=2, hang=2)
    lines += [line for flag in result.flags for line in wrap(f"! {flag}", hang=2)]
    lines += ["", f"Judged {len(result.tried):,} rotas, in {result.runs:,} runs."]
    if result.path is not None:
        lines.append(f"Rota written to {result.path}")
    if result.database is not None:
        lines.append(saved_line(result.study, result.database))
    return lines


def _table(rows: list[Row]) -> list[str]:
    if not rows:
        return ["  The targets are met with nobody on this channel."]
    shown = ("staff", "weekdays", "hours")
    cells = [[name.title() for name in shown], *([str(row[n]) for n in shown] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for (staff, *when), row in zip(cells, [{}, *rows], strict=True):
        padded = (t + " " * (w - cell_len(t)) for t, w in zip(when, widths[1:], strict=True))
        line = "  ".join(["", staff.rjust(widths[0]), *padded])
        details = "; ".join(f"{key} {text}" for key, text in row.items() if key not in shown)
        if cell_len(line + details) + 2 <= WIDTH:
            lines.append(f"{line}  {details}".rstrip())
        else:
            lines += [line.rstrip(), *wrap(details, indent=widths[0] + 6)]
    return lines


def cost_sentences(found: Mapping[str, Any]) -> list[str]:
    """From the answer's JSON."""
    in_money, staff = found["cost_unit"] == "money", found["staff"]
    people = f"{staff:,} {'person' if staff == 1 else 'people'}"
    cost = f", costing {found['cost']:,.0f}" if in_money else ""
    days = f"{found['days']:g} day{'' if found['days'] == 1 else 's'}"
    texts = [f"{people}: {found['staff_hours']:,.1f} staff hours in {days}{cost}."]
    if found["erlang_cost"] is not None:
        amount = f"{found['erlang_cost']:,.0f}"
        amount = f"costs {amount}" if in_money else f"takes {amount} staff hours"
        texts.append(f"Erlang C for each hour, then covering with these shifts, {amount}.")
    return texts


def _check(check: Check) -> str:
    mean, low, high = (check.estimate["mean"], check.estimate["low"], check.estimate["high"])
    name = in_words(check.target)
    if check.is_overload:
        return f"{name}: {_STATUS[check.status]}"
    if mean is None:
        return f"{name}: {'nothing to do' if check.no_work else 'undefined'}"
    form = ".1%" if check.target.is_share else ",.0f" if abs(mean) >= 1000 else ".4g"
    interval = "" if low is None or high is None else f" ({low:{form}} to {high:{form}})"
    return f"{name}: {mean:{form}}{interval}, {_STATUS[check.status]}"
