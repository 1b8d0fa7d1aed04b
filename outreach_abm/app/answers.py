"""Run a plan's study, and keep what the page offers afterwards."""

import io
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from outreach_abm.app.folder import Folder
from outreach_abm.app.plan import Plan
from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.finding import change_sentence
from outreach_abm.reporting import report
from outreach_abm.store.stored_study import StoredStudy

# One study fills the cores, so a second tab waits its turn.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes


@dataclass(frozen=True)
class Answer:
    """Held in memory, since the folder in which it was made is gone."""

    scenario: Download
    report: Download
    database: Download
    effects: list[str]  # What the edits do under each policy.


def answer(plan: Plan, folder: Folder, study: Callable[[Path, Path], object]) -> Answer:
    """`study` takes a scenario file and the database to write."""
    name = plan.scenarios[0].name
    scenario, database = (folder.study / f"{name}.{suffix}" for suffix in ("yaml", "sqlite"))
    scenario.write_text(plan.yaml(), "utf-8")
    try:
        with _ONE_AT_A_TIME:
            study(scenario, database)
    except InputError as error:
        if error.place.file != str(scenario):
            raise
        # The user has not seen this file, so its line numbers would mislead.
        raise InputError(error.problem, Place(key=error.place.key)) from None
    page = folder.without_paths(report(database, out=False).html)
    return Answer(
        _with_tables(scenario, plan, folder),
        Download(f"{name}.html", page.encode()),
        Download(database.name, database.read_bytes()),
        _effects(plan, database),
    )


def _effects(plan: Plan, database: Path) -> list[str]:
    if not plan.is_edited:
        return []
    first, *_, last = plan.draft.variants
    compared = Compared(StoredStudy(database, None))
    before = {runs.policy: key for key, runs in compared.runs.items() if runs.variant == first}
    return [
        sentence
        for key, runs in compared.runs.items()
        if runs.variant == last and runs.policy in before
        if (sentence := change_sentence(compared, key, before[runs.policy]))
    ]


def _with_tables(scenario: Path, plan: Plan, folder: Folder) -> Download:
    """The scenario, zipped with any bundled tables that it names, but never with an upload."""
    named = {name for each in plan.scenarios for name in each.digests}
    tables = [p for name, p in folder.files.items() if name in named and p.parent != folder.uploads]
    if not tables:
        return Download(scenario.name, scenario.read_bytes())
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in (scenario, *tables):
            archive.write(path, path.name)
    return Download(f"{scenario.stem}.zip", content.getvalue())
