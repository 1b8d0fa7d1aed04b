"""How a command ends: its answer and, if it stored a study, a report beside the database."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from outreach_abm.core.tabular import Tabular
from outreach_abm.report.text import show, show_json, tell


def show_result[Result: Tabular](
    result: Result, lines: Callable[[Result], Iterable[str]], as_json: bool
) -> None:
    """Print a result that needs no report."""
    if as_json:
        show_json(result.to_dict())
    else:
        show(lines(result))


def answer(document: Mapping[str, Any], lines: Callable[[], Iterable[str]], as_json: bool) -> None:
    """Print `document`, which names its database and study, or else the `lines`."""
    if as_json:
        show_json({**document, "report": _write_report(document)})
        return
    show(lines())
    if path := _write_report(document):
        show([f"Report: {path}"])


def _write_report(document: Mapping[str, Any]) -> str | None:
    from outreach_abm.reporting import report

    if document["database"] is None:
        return None
    try:
        return str(report(document["database"], study=document["study"]).path)
    except OSError as error:
        # The study is stored, and its answer must not be lost with the page.
        tell(f"note: the report was not written: {error}")
        return None
