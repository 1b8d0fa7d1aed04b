"""Compiling the engine once, before workers start or runs are timed."""

from pathlib import Path
from typing import Any

from outreach_abm.channels.loop import entries
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

# A text leads to a call that nobody makes, and follow-up ends it. That needs every entry.
_SMALLEST = {
    "days": 1,
    "population": {"size": 1, "follow_up": "12 h"},
    "patients": {"hidden": {"mood": {"drift": {"memory": "1 day"}}}},
    "channels": {"sms": {"kind": "message"}, "team": {"kind": "call", "staff": 0}},
    "actions": {
        "text": {"channel": "sms", "then": {"upon": "reached", "action": "call"}},
        "call": {"channel": "team", "talk_time": "1 min"},
    },
    "policies": {"texts": {"kind": "random", "actions": ["text"]}},
}


def compile_engine() -> None:
    """Otherwise every worker would compile it, and the first run would pass for a slow one."""
    if not all(_is_compiled(each) for each in vars(entries).values() if hasattr(each, "py_func")):
        OutreachModel(load_scenario(_SMALLEST)).run()


def _is_compiled(function: Any) -> bool:
    """Looks for the file, as loading it takes half a second that a pool's parent can spare."""
    if function.signatures or function.__module__ != entries.__name__:
        return True
    folder = function.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{function.py_func.__qualname__}-*.nbi"))
