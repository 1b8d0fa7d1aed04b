"""`report`: one HTML file for any stored study, from its database alone."""

from importlib import import_module
from pathlib import Path
from typing import Literal, get_args

from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.page import save_page
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.whole import Report, whole_report
from outreach_abm.scenario.values import known
from outreach_abm.store.stored_study import StoredStudy
from outreach_abm.studies.direction import Better

# The module of each kind of study has a function KIND_page. Only the one that is needed loads.
_PAGES = {
    "run": "report.pages.run",
    "sweep": "report.pages.sweep",
    "staff": "report.pages.staff",
    "rota": "report.pages.rota",
    "sensitivity": "report.pages.sensitivity",
    "calibrate": "report.pages.calibrate",
    "rollout": "report.pages.rollout",
    "power": "report.pages.power",
    "predict": "report.pages.predict",
    "reproduce": "papers.reproduce",
}
_COMPARISONS = ("run", "sweep")


def report(
    database: str | Path,
    *,
    study: int | None = None,
    metric: str | None = None,
    better: Better | None = None,
    out: str | Path | Literal[False] | None = None,
) -> Report:
    """Write a study's report: one HTML file that works offline. Bad input raises InputError.

    Args:
        database: A results file, such as the `database` of what `run` returned.
        study: Its number in that file; by default the latest.
        metric: What a run or sweep is judged by; by default its leading outcome.
        better: "higher" or "lower", where the metric's name does not say.
        out: The file to write; by default NAME-STUDY.html beside the database. False writes none.
    """
    path = Path(out).expanduser() if out else None
    if path and (path.suffix.lower() not in (".html", ".htm") or path.is_dir()):
        raise InputError(f'is "{out}"; name a file that ends in .html', Place("--out"))
    if better is not None:
        known(better, get_args(Better), "direction", Place("--better"))
    stored = StoredStudy(Path(database).expanduser(), study)
    known(stored.kind, _PAGES, "kind of study", Place(str(database)))
    page = getattr(import_module(f"outreach_abm.{_PAGES[stored.kind]}"), f"{stored.kind}_page")
    if stored.kind in _COMPARISONS:
        result = whole_report(stored, *page(Compared(stored, metric, better)))
    elif metric is None and better is None:
        result = whole_report(stored, *page(stored))
    else:
        problem = f"is for a run or a sweep, and study {stored.number} is {stored.kind}; remove it"
        raise InputError(problem, Place("--better" if metric is None else "--metric"))
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result.html, encoding="utf-8")
        result.path = path
    elif out is not False:
        result.path = save_page(stored.path, stored.number, result.html)
    return result
