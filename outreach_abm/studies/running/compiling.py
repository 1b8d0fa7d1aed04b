"""Compiling the engine once, before workers start or runs are timed."""

from pathlib import Path
from typing import Any

from outreach_abm.channels.loop import entries
from outreach_abm.model import OutreachModel
from outreach_abm.policies import ridge
from outreach_abm.policies.index import filtering, outlook
from outreach_abm.scenario.load import load_scenario

# A text leads to a call that nobody makes, and follow-up ends it. That needs every entry.
_SMALLEST = {
    "days": 1,
    "population": {"size": 1, "follow_up": "12 h"},
    "patients": {
        "hidden": {"mood": {"drift": {"memory": "1 day"}}},
        "dropout": {"rate_per_day": 0.001},
    },
    "channels": {"sms": {"kind": "message"}, "team": {"kind": "call", "staff": 0}},
    "actions": {
        "text": {"channel": "sms", "then": {"upon": "reached", "action": "call"}},
        "call": {"channel": "team", "talk_time": "1 min"},
    },
    "policies": {"texts": {"kind": "random", "actions": ["text"]}},
}
_POLICY_ENTRIES = (
    ridge.predict_shared,
    outlook.fill_doses,
    filtering.observe,
    filtering.normalize,
    filtering.restore,
)
# A text that may end a lapse needs each of those.
_SMALLEST_LEARNERS = {
    "days": 1,
    "population": {"size": 1},
    "patients": {"lapse": {"rate_per_day": 1, "lasts": "1 day"}},
    "channels": {"sms": {"kind": "message"}},
    "actions": {"text": {"channel": "sms", "respond": 1, "restores": 1}},
    "policies": {
        "both": [
            {"kind": "index", "actions": ["text"], "response_worth": 1},
            {"kind": "linucb", "actions": ["text", "none"], "reward": "adherence(1)"},
        ]
    },
}


def compile_engine() -> None:
    """Otherwise every worker would compile it, and the first run would pass for a slow one."""
    own = [f for f in vars(entries).values() if getattr(f, "__module__", "") == entries.__name__]
    for functions, scenario in (own, _SMALLEST), (_POLICY_ENTRIES, _SMALLEST_LEARNERS):
        if not all(_is_compiled(each) for each in functions if hasattr(each, "py_func")):
            OutreachModel(load_scenario(scenario)).run()


def _is_compiled(function: Any) -> bool:
    """Looks for the file, as loading it takes half a second that a pool's parent can spare."""
    if function.signatures:
        return True
    folder = function.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{function.py_func.__qualname__}-*.nbi"))
