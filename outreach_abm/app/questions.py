"""The third step: what to ask of the staffing search."""

from typing import Any

import streamlit as st

from outreach_abm.app.literal import say
from outreach_abm.app.plan import Edits, Plan
from outreach_abm.app.sources import staffed_channels
from outreach_abm.scenario.schema import CallChannel

# Each target's wording, its form after the channel's name, and a limit to start from.
_TRIED = ("Patients tried within the service target, at least (%)", "service_level >= {}%", 80)
_ANSWERED = ("Callers answered in time, at least (%)", "inbound.service_level >= {}%", 80)
_ALWAYS = (
    ("Staff time spent busy, at most (%)", "utilization <= {}%", 85),
    ("Backlog at the end, at most (orders)", "backlog <= {}", 50),
)


def staffing_question(plan: Plan, edits: Edits, scope: str) -> dict[str, Any] | None:
    """The arguments of `staff`, or None if the scenario has nobody to staff."""
    if not (channels := staffed_channels(plan)):
        say("This scenario has no call channel, so it needs no staff.")
        return None
    first, second, third = st.columns([1, 2, 1])
    name = first.selectbox("Channel", channels, key=f"channel {scope}")
    channel = plan.scenarios[0].channels[name]
    assert isinstance(channel, CallChannel)
    goals = [_TRIED] * bool(channel.service_target)
    goals += [_ANSWERED] * ("service_target" in plan.written("channels", name, "inbound"))
    forms = {wording: rest for wording, *rest in (*goals, *_ALWAYS)}
    form, usual = forms[second.selectbox("Target", forms, key=f"goal {name} {scope}")]
    limit = third.number_input("Limit", 0, value=int(str(usual)), key=f"limit {form}")
    more = st.text_input(
        "Another target (optional)", placeholder="adherence[language=es] >= 75%", key="target"
    )
    targets = [f"{name}.{str(form).format(limit)}", *[more] * bool(more.strip())]
    question: dict[str, Any] = {"channel": name, "targets": targets}

    rows = edits.shifts.get(name) or plan.shifts(name)
    has_rota = name not in edits.shifts and "rota" in plan.written("channels", name)
    if has_rota or len(rows) != 1 or "name" in rows[0]:
        st.caption("Your team stays as it is. The answer is how many to add, on this shift:")
        skills = sorted({skill for shift in channel.shifts for skill in shift.skills})
        shift = {"weekdays": "Mon-Fri", "hours": "09:00-17:00", "skills": ", ".join(skills)}
        typed = {
            key: column.text_input(f"Their {key}", text, key=f"add {key} {text}")
            for column, (key, text) in zip(st.columns(3), shift.items(), strict=True)
        }
        question["add"] = {key: text for key, text in typed.items() if text.strip()}
    return question
