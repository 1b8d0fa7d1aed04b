"""Regimes and learned rules for the terminal."""

from itertools import groupby
from math import floor, log10
from typing import TYPE_CHECKING, Any

import pandas as pd

from outreach_abm.report.columns import Column, table_lines
from outreach_abm.report.text import wrap

if TYPE_CHECKING:
    from outreach_abm.studies.qlearn.study import LearnedRules
    from outreach_abm.studies.regimes import Regimes
    from outreach_abm.studies.smart_data import SmartResult

_MOST_PAIRS = 15
_MOST_RULES = 24


def regimes_lines(result: Regimes) -> list[str]:
    table, pairs = result.regimes, result.contrasts
    number = {label: str(at) for at, label in enumerate(table["label"], 1)}
    decimals = _decimals(table["se"].median())
    allocation = "known chances" if result.known_allocation else "the observed allocation"
    lines = [*_data_lines(result), "", "Regimes"]
    for label, at in number.items():
        lines += wrap(f"{at:>{len(str(len(number)))}}  {label}", 2, 4)
    lines += ["", f"Mean {result.outcome}, weighted by {allocation}"]
    marks = ["could be best" if kept else "" for kept in table["could_be_best"]]
    marks[list(number).index(result.best)] = "lowest" if result.minimize else "highest"
    lines += table_lines(
        [Column(["regime"], list(number.values()))],
        [
            Column(["patients"], [f"{count:,}" for count in table["patients"]]),
            _numbers("mean", table["mean"], decimals),
            _numbers("SE", table["se"], decimals),
            _intervals(table, decimals),
            Column([""], marks, left=True),
        ],
    )
    kept = [number[label] for label in table["label"][table["could_be_best"]]]
    best = f"regime {kept[0]}" if len(kept) == 1 else f"one of regimes {', '.join(kept)}"
    lines += ["", *wrap(f"With 95% confidence, the best is {best}."), ""]
    if len(pairs) > _MOST_PAIRS:
        lines += [f"Differences with regime {number[result.best]} (--json has every pair)"]
        pairs = pairs[(pairs["regime"] == result.best) | (pairs["minus"] == result.best)]
    else:
        lines += ["Differences"]
    names = pairs["regime"].map(number) + " - " + pairs["minus"].map(number)
    return lines + table_lines(
        [Column(["regimes"], list(names))],
        [
            _numbers("difference", pairs["difference"], decimals),
            _intervals(pairs, decimals),
            Column(["p"], [_p(p) for p in pairs["p"]]),
            Column(["Holm's p"], [_p(p) for p in pairs["p_holm"]]),
        ],
    )


def qlearn_lines(result: LearnedRules) -> list[str]:
    value: Any = result.value
    decimals = _decimals((value["high"] - value["low"]) / 4)
    aim = "lowest" if result.minimize else "highest"
    lines = [*_data_lines(result), "", f"Rules for the {aim} {result.outcome}"]
    for stage, rules in result.rules.groupby("stage", sort=False):
        for rule in rules.head(_MOST_RULES).to_dict("records"):
            who = f"if {rule['when']}, give" if rule["when"] else "give everybody"
            lines += wrap(f"{stage}: {who} {rule['choose']}.", 2, 4)
            doubt = "" if rule["low"] > 0 else ": too close to call"
            gain = f"{rule['gain']:,.{decimals}f} ({_span(rule['low'], rule['high'], decimals)})"
            lines += wrap(f"Better by {gain} for {rule['patients']:,}{doubt}", 6)
        if len(rules) > _MOST_RULES:
            lines.append(f"  {stage}: {len(rules) - _MOST_RULES:,} more rules are in --json.")
    lines += [
        "",
        *wrap(
            f"Under these rules, mean {result.outcome} is {value['mean']:,.{decimals}f} "
            f"({_span(value['low'], value['high'], decimals)}); in the trial it was "
            f"{result.trial_mean:,.{decimals}f}. Intervals are 95%, and a gain is over the next "
            "best arm, for the number of patients shown."
        ),
    ]
    for fit in result.stages.to_dict("records"):
        terms = result.coefficients[result.coefficients["stage"] == fit["stage"]]
        decimals = _decimals((terms["high"] - terms["low"]).min() / 4)
        lines += [
            "",
            f"Regression for {fit['stage']}: {fit['patients']:,} patients, "
            f"{fit['near_tie_share']:.0%} of them near a tie",
            *table_lines(
                [Column(["term"], list(terms["term"]), left=True)],
                [_numbers("estimate", terms["estimate"], decimals), _intervals(terms, decimals)],
            ),
        ]
    if result.exported:
        lines += ["", *wrap(f"Saved as a policy. In a scenario: {{file: {result.exported}}}")]
    return lines


def _data_lines(result: SmartResult) -> list[str]:
    lines = wrap(f"{result.source}: {result.patients:,} patients", 0, 2)
    for each in result.exclusions:
        lines += wrap(f"Left out: {each.count:,} with {each.reason} ({each.rows})", 2, 2)
    lines += ["", "Design found"]
    for (stage, history, randomized, _), group in groupby(
        result.design.to_dict("records"),
        lambda row: (row["stage"], row["history"], row["randomized"], pd.isna(row["arm"])),
    ):
        arms = list(group)
        if randomized:
            what = "randomized to " + ", ".join(
                f"{arm['arm']} ({arm['patients']:,}; {arm['share']:.0%})" for arm in arms
            )
        elif pd.isna(arms[0]["arm"]):
            what = "not randomized again"
        else:
            what = f"all given {arms[0]['arm']}"
        after = f" after {history}" if history else ""
        lines += wrap(f"{stage}{after}: {sum(arm['patients'] for arm in arms):,} {what}", 2, 4)
    return lines


def _decimals(se: float) -> int:
    """Enough for three digits of a standard error."""
    return min(max(0, 2 - floor(log10(se))), 8) if se > 1e-12 else 3


def _numbers(heading: str, values: pd.Series[float], decimals: int) -> Column:
    return Column([heading], [f"{value:z,.{decimals}f}" for value in values])


def _span(low: float, high: float, decimals: int) -> str:
    return "n/a" if pd.isna(low) else f"{low:z,.{decimals}f} to {high:z,.{decimals}f}"


def _intervals(table: pd.DataFrame, decimals: int) -> Column:
    ends = zip(table["low"], table["high"], strict=True)
    return Column(["95% interval"], [_span(low, high, decimals) for low, high in ends])


def _p(p: float) -> str:
    return "n/a" if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
