"""The page of a `run`."""

from collections.abc import Iterator, Sequence

from outreach_abm.report.numbers import UNDEFINED, Numbers
from outreach_abm.report.page import Finding, Section, Table
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.costs import cost_section
from outreach_abm.report.pages.equity import equity_section, for_whom
from outreach_abm.report.pages.finding import Contest, change_sentence
from outreach_abm.report.pages.operations import Operations
from outreach_abm.report.pages.words import flag_sentences, listed, noun, warnings_of
from outreach_abm.report.sentences import ONE_REPLICATION, marked

MOST_DRAWN = 7  # As many as there are colors.
_MOST_COLUMNS = 4
_MOST_VARIANTS = 8


def run_page(compared: Compared) -> tuple[Finding, list[Section]]:
    """With several policies in each variant, the policies compete; otherwise the variants do."""
    groups = list(compared.by_variant.values())
    if any(len(keys) == 1 for keys in groups):
        groups = [list(compared.means)]
    contest = Contest(compared, groups[0])
    paragraphs = [*contest.paragraphs(), for_whom(compared, contest.best)]
    paragraphs += [_variant(compared, keys, groups[0]) for keys in groups[1:_MOST_VARIANTS]]
    if rest := [compared.runs[keys[0]].variant for keys in groups[_MOST_VARIANTS:]]:
        paragraphs.append(f"All figures, below, also has {listed(rest)}.")
    shown = _drawn(compared, contest.ranked)
    if len(shown) < len(compared.means):
        paragraphs.append(f"The charts show {len(shown)} of the {len(compared.means):,} options.")
    finding = Finding(
        contest.headline(),
        [*filter(None, paragraphs), *unknown_direction(compared)],
        warnings(compared),
        list(contest.tiles()),
    )
    runs = {key: compared.runs[key] for key in shown}
    operations = Operations(compared.study, runs, compared.means, compared.styles)
    return finding, [
        *operations.over_time(),
        *cost_section(compared, groups[0]),
        *equity_section(compared, shown),
        *operations.queues(),
        *operations.from_logs(contest.ranked[:1]),
        Section("All figures", list(_figures(compared))),
    ]


def _variant(compared: Compared, keys: Sequence[str], first: Sequence[str]) -> str:
    """Its own contest, and how its leader fares against the same policy in the first variant."""
    contest = Contest(compared, keys)
    runs = compared.runs[contest.best]
    sentences = [f"In {runs.variant}: {contest.headline()}"]
    for twin in (key for key in first if compared.runs[key].policy == runs.policy):
        sentences.append(change_sentence(compared, contest.best, twin))
    return " ".join(sentences)


def warnings(compared: Compared) -> list[str]:
    texts = flag_sentences(compared.flags)
    if all(compared.mean(key, "cost")["low"] is None for key in compared.means):
        texts.append(ONE_REPLICATION)
    return warnings_of(texts, compared.oracles)


def unknown_direction(compared: Compared) -> list[str]:
    if compared.better or len(compared.means) == 1:
        return []
    return [
        f"Nothing says whether more {noun(compared.lead.metric)} is good or bad, so no option is "
        "called best. To say so, run outreach report with --better higher or --better lower."
    ]


def _drawn(compared: Compared, ranked: Sequence[str]) -> list[str]:
    kept = list(dict.fromkeys([next(iter(compared.means)), *ranked, *compared.means]))[:MOST_DRAWN]
    return [key for key in compared.means if key in kept]


def _figures(compared: Compared) -> Iterator[str | Table]:
    keys, stored = list(compared.means), compared.study.summary["differences"]
    changes = {compared.names[key]: each for key, each in stored.items()}
    below = f" Below it is the difference from {keys[0]}, with its interval." if keys[1:] else ""
    yield f"Each figure is a mean over replications, ± half its 95% interval.{below}"
    rows: list[list[str]] = []
    for measure in compared.measures:
        means = [compared.mean(key, measure.metric) for key in keys]
        moved = [changes.get(key, {}).get(measure.metric, UNDEFINED) for key in keys]
        numbers = Numbers(measure.is_share, means, moved)
        cells = (
            f"{' '.join(numbers.mean(mean))}\n{' '.join(numbers.change(change))}".strip()
            if key in measure.keys
            else ""
            for key, mean, change in zip(keys, means, moved, strict=True)
        )
        rows.append([measure.title, *cells])
    names = [marked(key, key in compared.oracles) for key in keys]
    panels = -(-len(keys) // _MOST_COLUMNS)
    width = -(-len(keys) // panels)
    for start in range(0, len(keys), width):
        panel = [[row[0], *row[1:][start : start + width]] for row in rows]
        heading = ["Measure", *names[start : start + width]]
        yield Table(heading, [row for row in panel if any(row[1:])], range(1, width + 1))
