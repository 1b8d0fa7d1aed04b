"""One patient's story, a line for each thing that happened."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from outreach_abm.core.units import DAY_MS, MINUTE_MS
from outreach_abm.report.text import wrap
from outreach_abm.store.views import arm_key
from outreach_abm.studies.trace import Row, Trace

_DAY_MIN = DAY_MS // MINUTE_MS
_EVENTS = {
    "response": "Responded",
    "opt_out": "Opted out",
    "dropout": "Dropped out",
    "lapse": "A lapse began",
    "lapse_end": "The lapse ended",
    "lapse_reported": "Reported a lapse",
}


def trace_lines(result: Trace) -> list[str]:
    return [line for story in result.stories for line in ("", *_story(story))][1:]


def _story(story: Row) -> Iterator[str]:
    policy = arm_key(story["variant"], story["policy"])
    known_as = "" if story["id"] is None else f" (id {story['id']})"
    run = f"study {story['study']}, replication {story['replication']}"
    yield from wrap(f"Patient {story['patient']}{known_as} under {policy} ({run})")
    yield from wrap(_pairs(story["values"]), indent=2)
    told = [(entry, text) for entry in story["entries"] if (text := _told(entry))]
    if not told:
        yield "  Nothing was logged for this patient."
    explained = None
    for day, entries in groupby(told, key=lambda each: int(each[0]["time_min"] // _DAY_MIN)):
        for position, (entry, text) in enumerate(entries):
            if not position:
                yield f"Day {day}, {datetime.fromisoformat(entry['time']):%a %Y-%m-%d}"
            hour, minute = divmod(int(entry["time_min"] % _DAY_MIN), 60)
            yield from wrap(f"{hour:02}:{minute:02}  {text}", indent=2, hang=7)
            if entry["kind"] == "order" or _is_immediate(entry):
                why = "as before" if entry["why"] == explained else entry["why"]
                yield from wrap(f"Why: {why}", indent=9, hang=5)
                explained = entry["why"]


def _is_immediate(entry: Row) -> bool:
    is_first = entry["kind"] == "contact" and entry["attempt"] == 1
    return is_first and bool(entry["start_min"] == entry["ordered_min"])


def _told(entry: Row) -> str:
    """A sentence, or nothing for a decision that its order tells in full."""
    match entry["kind"]:
        case "order":
            return f"Ordered {entry['action']} by {entry['channel']}"
        case "contact":
            return _contact(entry)
        case "closed":
            ended = "expired" if entry["outcome"] == "expired" else "was canceled"
            return f"The order for {entry['action']} {ended} after {_waited(entry)}"
        case "waiting":
            return f"The run ended with {entry['action']} still waiting, after {_waited(entry)}"
        case "decision":
            return _decision(entry)
        case "inbound_call":
            wait = "" if not entry["wait_min"] else f" after {_span(entry['wait_min'])}"
            worker = f" (worker {entry['worker']})" if entry["worker"] else ""
            return f"Called {entry['channel']}: {entry['outcome']}{wait}{worker}"
        case "survey" if entry["item"] is None:
            return f"{'Completed' if entry['value'] else 'Missed'} the survey {entry['survey']}"
        case "survey":
            return f"Answered {entry['item']}: {_value(entry['value'])}"
    if entry["event"] == "barrier_change":
        return f"Barriers became: {entry['detail']}"
    cause = f", after {entry['detail']}" if entry["detail"] else ""
    return f"{_EVENTS.get(entry['event'], entry['event'])}{cause}"


def _contact(entry: Row) -> str:
    outcome = (
        "still in the call at the end" if entry["outcome"] == "in_service" else entry["outcome"]
    )
    notes = [f"attempt {entry['attempt']}"] if entry["attempt"] > 1 else []
    if entry["attempt"] == 1 and not _is_immediate(entry):
        notes.append(f"waited {_waited(entry)}")
    if entry["end_min"] is not None and entry["end_min"] > entry["start_min"]:
        notes.append(f"took {_span(entry['end_min'] - entry['start_min'])}")
    if entry["worker"]:
        notes.append(f"worker {entry['worker']}")
    return f"{entry['action']} by {entry['channel']}: {outcome}" + _bracketed(notes)


def _decision(entry: Row) -> str:
    chance = entry["probability"]
    notes = [] if chance in (None, 1) else [f"chance {chance:.3g}"]
    if entry["recorded"]:
        notes.append(_pairs(entry["recorded"]))
    if entry["reward"] is not None:
        notes.append(f"later reward {_value(entry['reward'])}")
    if entry["placed"] and not notes:
        return ""
    stage = "" if entry["stage"] is None else f" at stage {entry['stage']}"
    text = f'"{entry["controller"]}" chose {entry["action"]}{stage}{_bracketed(notes)}'
    if entry["placed"] is False:
        text += ". No order was placed: the patient was ineligible, or had one open"
    return text


def _bracketed(notes: list[str]) -> str:
    return f" ({'; '.join(notes)})" if notes else ""


def _pairs(values: Row) -> str:
    return ", ".join(f"{name}: {_value(value)}" for name, value in values.items())


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "missing" if value is None else str(value)


def _waited(entry: Row) -> str:
    return _span(entry["time_min"] - entry["ordered_min"])


def _span(minutes: float) -> str:
    if minutes < 1:
        return f"{minutes * 60:.0f} s"
    if minutes < 120:
        return f"{minutes:.0f} min"
    return f"{minutes / 60:.1f} h" if minutes < 2 * _DAY_MIN else f"{minutes / _DAY_MIN:.1f} days"
