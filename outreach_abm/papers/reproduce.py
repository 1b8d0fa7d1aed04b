"""`reproduce`: run a paper's simulations as one study, and set the results beside its own."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Protocol, Unpack, cast

from outreach_abm.core.errors import InputError, suggest
from outreach_abm.papers.display import reproduction_page
from outreach_abm.papers.result import Reproduction
from outreach_abm.report.page import Finding, Section, save_page
from outreach_abm.report.pages.whole import whole_report
from outreach_abm.store.stored_study import StoredStudy
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import Study, open_study

# Each is a file in this folder, with the two functions of `Paper`.
PAPERS = [
    "basu",
    "murphy",
    "curtin",
    "piette",
]


class Paper(Protocol):
    def compare(self, study: Study, options: Options) -> Reproduction:
        """Simulate, and give the table."""

    def figures(self, result: Reproduction) -> Sequence[Section]:
        """The rest of the page, from the stored study."""


def reproduce(paper: str, **options: Unpack[SharedOptions]) -> Reproduction:
    """Run a paper's simulations, and give its figures beside ours with the cause of each gap.

    It takes the options of `run`. Unless `out` is False, it also saves the table and the paper's
    charts as an HTML file beside the database.
    """
    return run_reproduction(Options(paper, **options))


def run_reproduction(options: Options) -> Reproduction:
    name = str(options.scenario).casefold()
    if name not in PAPERS:
        raise InputError(f'no paper is named "{options.scenario}"; {suggest(name, PAPERS)}')
    options = replace(options, scenario=name)
    paper = cast(Paper, import_module(f"{__package__}.{name}"))
    with open_study("reproduce", name, options) as study:
        result = paper.compare(study, options)
        if writer := study.writer:
            writer.finish(result.summary())
            result.database, result.study = writer.path, writer.study
    if result.database is not None and result.study is not None:
        stored = StoredStudy(result.database, result.study)
        page = whole_report(stored, *reproduce_page(stored)).html
        result.report = save_page(result.database, result.study, page)
    return result


def reproduce_page(study: StoredStudy) -> tuple[Finding, list[Section]]:
    summary = dict(study.summary)
    result = Reproduction(
        findings=summary.pop("rows"), **summary, database=study.path, study=study.number
    )
    paper = cast(Paper, import_module(f"{__package__}.{study.name}"))
    return reproduction_page(result, paper.figures(result))
