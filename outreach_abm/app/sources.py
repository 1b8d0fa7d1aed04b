"""The first step: a scenario, and the user's own roster and rota."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

import streamlit as st

from outreach_abm.app.folder import Folder
from outreach_abm.app.literal import literal, say
from outreach_abm.app.plan import Plan
from outreach_abm.core.errors import Place
from outreach_abm.scenario.load import bundled_names, bundled_path, open_draft
from outreach_abm.scenario.nodes import Node, Scalar, entries_at
from outreach_abm.scenario.tables import read_table

_FIRST = ("clinic", "program", "discharge", "screening", "queue", "peak")
_ROSTER_KEYS = {"id": "Patient ID", "joins": "Date of joining", "where": "Only rows where"}
_DATE_ORDERS = {None: "As the file shows", "month_first": "Month first", "day_first": "Day first"}


def choose_plan(folder: Folder) -> tuple[Plan, str]:
    """The plan, and a key that is new whenever the scenario is."""
    left, right = st.columns(2, gap="medium")
    upload = right.file_uploader(
        "Or upload a scenario", ["yaml", "yml"], key="scenario_file", max_upload_size=2
    )
    names = list(dict.fromkeys([*_FIRST, *bundled_names()]))
    example = left.selectbox("Start from an example", names, key="example", disabled=bool(upload))
    if upload:
        path = folder.add(upload.name, upload.getvalue())
    else:
        path = bundled_path(example)
        folder.files.update({table.name: table for table in path.parent.glob("*.csv")})
        with left:
            say(_opening_comment(path), "quiet")

    with st.expander("Use your own roster and rota", expanded=bool(upload)):
        st.caption("CSV, TSV or Excel. They stay on this machine, and no copy is kept.")
        roster_side, rota_side = st.columns(2, gap="medium")
        roster = roster_side.file_uploader("Roster: a row for each patient", key="roster")
        rota = rota_side.file_uploader("Rota: a row for each shift", key="rota")
        rota_side.caption("Columns: weekdays, hours, and staff or name. Optional: skills, breaks.")
        rota_channel = rota_side.container()
        for other in rota_side.file_uploader(
            "Other files that the scenario names", key="others", accept_multiple_files=True
        ):
            folder.add(other.name, other.getvalue())
        plan = Plan(open_draft(path, ()))
        scope = "".join(plan.draft.digests.values())
        if roster:
            with roster_side:
                saved = folder.add(roster.name, roster.getvalue())
                plan = _with_roster(plan, saved, scope + roster.file_id)
        if rota:
            with rota_channel:
                plan = _with_rota(plan, folder.add(rota.name, rota.getvalue()), scope)
    if variants := list(plan.draft.variants):
        # The file's other variants may be about the very shifts that a rota replaces.
        default = variants[:1] if rota else variants
        chosen = st.multiselect(
            "Variants to run (your changes start from the first)",
            variants,
            default,
            key=f"variants {scope}{bool(rota)}",
            placeholder="None: the scenario as it is written",
        )
        plan = plan.keeping(chosen)
    return plan, scope


def staffed_channels(plan: Plan) -> list[str]:
    """The call channels. Those paid by the hour come first, as they are the likely question."""
    channels = {name: plan.written("channels", name) for name in plan.written("channels")}
    calls = [name for name, keys in channels.items() if _text(keys.get("kind")) == "call"]
    return sorted(
        calls, key=lambda name: "per_staff_hour" not in plan.written("channels", name, "cost")
    )


def _with_rota(plan: Plan, path: Path, scope: str) -> Plan:
    channels = sorted(
        staffed_channels(plan),
        key=lambda name: not _names(plan.written("channels", name).get("rota"), path),
    )
    channel = st.selectbox("The rota is for", channels, key=f"rota_for {scope}{channels}")
    if channel is None:
        say("This scenario has no call channel, so the rota is not used.")
        return plan
    return plan.setting(plan.staffed_by(channel, "rota", path.name), "Rota")


def _with_roster(plan: Plan, path: Path, scope: str) -> Plan:
    """Each row becomes a patient. A trait that was drawn takes the column of its name, if any."""
    population = plan.written("population")
    traits = entries_at(plan.draft.document, "population", "traits")
    columns = read_table(path, Place("Roster"), list(traits)).names
    by_name = {column.casefold(): column for column in columns}
    values: dict[str, object] = {"file": path.name}
    if "size" in population and not _names(population.get("file"), path):
        values["size"] = None
    st.caption("Choose a column, or type an expression such as years_since(birthdate).")
    for trait, node in traits.items():
        default = _text(node) or by_name.get(trait.casefold())
        chosen = _column(literal(trait), columns, default, "Drawn at random", f"{scope} {trait}")
        if chosen and chosen != _text(node):
            values[f"traits.{trait}"] = f"col({chosen!r})" if chosen in columns else chosen
    for key, label in _ROSTER_KEYS.items():
        written = _text(population.get(key))
        chosen = _column(label, columns, written, "Not used", f"{scope}.{key}", may_clear=True)
        if chosen != written:
            values[key] = f"col({chosen!r})" if chosen in columns and key != "id" else chosen
    order = st.selectbox(
        "Dates like 03/04/2027", _DATE_ORDERS, format_func=_DATE_ORDERS.__getitem__
    )
    if order:
        values["date_order"] = order
    changes = {f"population.{key}": value for key, value in values.items()}
    if values.get("joins"):  # The roster's dates now say when the run starts and who joins when.
        changes |= {"start": None, "population.enroll_per_day": None}
    return plan.setting(changes, "Roster")


def _column(
    label: str,
    columns: Sequence[str],
    default: str | None,
    otherwise: str,
    key: str,
    may_clear: bool = False,
) -> str | None:
    options = list(dict.fromkeys([default or otherwise, *[otherwise] * may_clear, *columns]))
    chosen = st.selectbox(label, options, key=f"column {key}", accept_new_options=True)
    return None if chosen == otherwise else chosen


def _names(node: Node | None, path: Path) -> bool:
    """Whether the scenario was written for this file."""
    return PureWindowsPath(_text(node) or "").name == path.name


def _text(node: Node | None) -> str | None:
    return node.text if isinstance(node, Scalar) and not node.null else None


def _opening_comment(path: Path) -> str:
    lines = takewhile(lambda line: line.startswith("# "), path.read_text("utf-8").splitlines())
    return " ".join(line[2:] for line in lines)
