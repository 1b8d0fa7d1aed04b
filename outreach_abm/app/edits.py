"""The second step: staff, shifts, policies and numbers."""

import pandas as pd
import streamlit as st

from outreach_abm.app.literal import literal
from outreach_abm.app.plan import Edits, Plan, Row, as_yaml
from outreach_abm.app.sources import staffed_channels
from outreach_abm.scenario.nodes import to_plain

_COLUMNS = ["name", "staff", "weekdays", "hours", "breaks", "skills", "from", "until"]


def choose_edits(plan: Plan, scope: str) -> tuple[Edits, list[str], dict[str, object]]:
    """The edits, the policies to run, and the keys that change for every variant."""
    edits, scenario = Edits(), plan.scenarios[0]
    # Fields start afresh when what they edit does.
    start = f"{scope} {scenario.variant}"
    for channel in staffed_channels(plan):
        rows = plan.shifts(channel)
        with st.container(border=True):
            if (edited := _shifts(channel, rows, f"{channel} {rows} {start}")) != rows:
                edits.shifts[channel] = edited

    names = list(dict.fromkeys(name for each in plan.scenarios for name in each.policies))
    policies = st.multiselect(
        "Policies (each is compared with the first)", names, names, key=f"policies {names}"
    )
    with st.expander("The policies' rules"):
        for name, node in plan.written("policies").items():
            text = as_yaml(to_plain(node))
            typed = st.text_area(literal(name), text, "content", key=f"rules {name} {start}")
            if typed.strip() != text.strip():
                edits.policies[name] = typed
    with st.expander("Numbers and other settings"):
        columns = st.columns(3)
        for number, (name, value) in enumerate(scenario.parameters.items()):
            step = 1.0 if float(value).is_integer() else 0.01
            given = columns[number % 3].number_input(
                literal(name), value=float(value), step=step, format="%g", key=f"{name} {start}"
            )
            if given != value:
                edits.parameters[name] = given
        edits.other = st.text_area(
            "Any other change, as key=value, one to a line",
            placeholder="channels.human.wrap_time=2 min",
            key=f"other {scope}",
        )
    with st.expander("Size of the simulation"):
        sizes = _sizes(plan, scope)
    return edits, policies, sizes


def _shifts(channel: str, rows: list[Row], key: str) -> list[Row]:
    is_simple = len(rows) == 1 and "name" not in rows[0]
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        st.markdown(f"**Staff on** {literal(channel)}", width="content")
        as_table = not is_simple or st.toggle("Several shifts", key=f"table {key}")
    if as_table:
        table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).fillna("")
        table = st.data_editor(table, num_rows="dynamic", hide_index=True, key=f"shifts {key}")
        filled = table.fillna("").astype(str).to_numpy()
        records = [dict(zip(_COLUMNS, cells, strict=True)) for cells in filled]
    else:
        records = [{**rows[0], **_one_shift(rows[0], key)}]
    cells = ({name: text for name, text in record.items() if text.strip()} for record in records)
    return [row for row in cells if row]


def _one_shift(row: Row, key: str) -> dict[str, str]:
    first, second, third = st.columns(3)
    if (staff := row["staff"]).isdecimal():
        staff = str(first.number_input("Staff", 0, value=int(staff), key=f"staff {key}"))
    else:
        staff = first.text_input("Staff (a number, or a parameter)", staff, key=f"staff {key}")
    weekdays = second.text_input(
        "Weekdays", row.get("weekdays", ""), key=f"weekdays {key}", placeholder="Every day"
    )
    hours = third.text_input(
        "Hours", row.get("hours", ""), key=f"hours {key}", placeholder="Around the clock"
    )
    return {"staff": staff, "weekdays": weekdays, "hours": hours}


def _sizes(plan: Plan, scope: str) -> dict[str, object]:
    scenario = plan.scenarios[0]
    fields = {
        "population.size": ("Patients", scenario.population and scenario.population.size),
        "days": ("Days", scenario.days),
        "replications": ("Replications", scenario.replications),
    }
    shown = {key: (label, value) for key, (label, value) in fields.items() if value}
    sizes: dict[str, object] = {}
    for column, (key, (label, value)) in zip(st.columns(3), shown.items(), strict=False):
        given = column.number_input(label, 1, value=value, key=f"{key} {value} {scope}")
        if given != value:
            sizes[key] = given
    st.caption("More replications give narrower intervals, and take longer.")
    return sizes
