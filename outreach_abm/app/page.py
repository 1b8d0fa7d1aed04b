"""The page: choose, change, ask, and read the answer."""

import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import streamlit as st

from outreach_abm.app.answers import Answer, Download, answer
from outreach_abm.app.edits import choose_edits
from outreach_abm.app.folder import Folder, private_folder
from outreach_abm.app.literal import say
from outreach_abm.app.plan import Plan
from outreach_abm.app.questions import staffing_question
from outreach_abm.app.sources import choose_plan
from outreach_abm.core.errors import InputError
from outreach_abm.studies.run import run
from outreach_abm.studies.running.options import SharedOptions
from outreach_abm.studies.staff.study import staff

_COMPARE, _STAFF = "Compare", "Find the fewest staff"


def show_page() -> None:
    st.set_page_config("Outreach planner", layout="wide")
    st.html(f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style>")
    st.title("Outreach planner", anchor=False)
    st.caption(
        "Try a staffing or policy change on simulated patients before you make it. "
        "The examples' values are assumptions, not clinical advice."
    )
    asked = None
    with private_folder() as folder, _short_errors(folder):
        asked = _ask(folder)
    if "answer" in st.session_state:
        _show_answer(st.session_state["answer"], is_stale=asked != st.session_state["asked"])


@contextmanager
def _short_errors(folder: Folder) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        say(folder.without_paths(str(error)), "error")
    except BrokenExecutor, MemoryError:
        say("A process ran out of memory or was ended; try fewer patients.", "error")


def _ask(folder: Folder) -> object:
    """Show the three steps, and return everything that the answer depends on."""
    st.subheader("1. Choose a scenario", anchor=False)
    plan, scope = choose_plan(folder)
    plan.scenarios  # noqa: B018  A fault in the files shows here, beside them.
    st.subheader("2. Change it", anchor=False)
    st.caption("Your changes run beside the scenario as it stands, on the same patients and luck.")
    edits, policies, sizes = choose_edits(plan, scope)
    st.subheader("3. Ask", anchor=False)
    kinds = (_COMPARE, _STAFF)
    kind = st.radio("Question", kinds, horizontal=True, label_visibility="collapsed", key="kind")
    question = staffing_question(plan, edits, scope) if kind == _STAFF else {}
    if question is None:
        return None
    if not policies:
        raise InputError("No policy is chosen; choose one or more.")

    plan = plan.setting(sizes, "Size").edited(edits)
    if question and plan.is_edited:
        plan = plan.keeping(list(plan.draft.variants)[-1:])
    for notice in dict.fromkeys(text for each in plan.scenarios for text in each.notices):
        say(folder.without_paths(notice))
    asked = (plan.yaml(), [each.digests for each in plan.scenarios], policies, question)
    if st.button("Run", type="primary", key="run", width=160):
        st.session_state.update(answer=_run(plan, folder, policies, question), asked=asked)
    return asked


def _run(plan: Plan, folder: Folder, policies: list[str], question: dict[str, Any]) -> Answer:
    place = st.empty()
    with place.container():
        bar = st.progress(0.0, "Starting. The first run after installing takes longer.")
        st.button("Stop")  # Any click stops the script, at its next report of progress.

    def show(done: float, asked: int) -> None:
        total = "so far" if question else f"of {asked:,}"
        bar.progress(min(done / max(asked, 1), 1.0), f"Simulating: {int(done):,} runs {total}")

    def study(scenario: Path, database: Path) -> object:
        options = SharedOptions(policies=policies, out=database, progress=show, workers=_workers())
        return staff(scenario, **question, **options) if question else run(scenario, **options)

    try:
        return answer(plan, folder, study)
    finally:
        place.empty()


def _workers() -> int | None:
    """What `outreach app --workers` passed on to the script."""
    given = (word.partition("=")[2] for word in sys.argv if word.startswith("--workers="))
    return next(map(int, given), None)


def _show_answer(found: Answer, is_stale: bool) -> None:
    st.divider()
    if is_stale:
        say("This answer is for earlier settings. Press Run to bring it up to date.")
    with st.container(horizontal=True):
        _offer("Download the report", found.report, "One page that works offline.")
        _offer("Download the scenario", found.scenario, "Your uploads are not in it.")
        _offer("Download the database", found.database, "It holds patients' IDs and traits.")
    if found.effects:
        with st.container(border=True, gap="xsmall"):
            st.markdown("**What your changes do**")
            for sentence in found.effects:
                say(sentence, "plain")
    # Without a base, the report's links to its own sections would load the app into the frame.
    head = '<head><base href="about:srcdoc"><style>html body { padding: 0 }</style>'
    st.iframe(found.report.content.decode().replace("<head>", head, 1), alt="The report")


def _offer(label: str, file: Download, note: str) -> None:
    st.download_button(label, lambda: file.content, file.name, help=note, on_click="ignore")
