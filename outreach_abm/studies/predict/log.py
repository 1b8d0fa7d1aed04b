"""A run's log as a diary of surveys and lapses."""

from collections import defaultdict

import numpy as np

from outreach_abm.analysis.prediction.windows import Diary
from outreach_abm.core.arrays import Ints, OneOrMany
from outreach_abm.core.records import LOG_COLUMNS, LogName, RunResult
from outreach_abm.core.units import DAY_MS
from outreach_abm.model import OutreachModel
from outreach_abm.patients.enrollment import Stop
from outreach_abm.patients.signals import replay
from outreach_abm.store.spool import Spool

_LOGS: tuple[LogName, ...] = ("surveys", "events")


def diary_of_run(model: OutreachModel, result: RunResult, log: Spool) -> Diary:
    scenario, enrollment = model.settings, model.cohort.enrollment
    surveys, events = _columns(log)
    code = defaultdict(lambda: -2, {text: code for code, text in enumerate(result.labels)})
    specs = scenario.patients.surveys
    is_prompt = surveys["item"] == -1
    active = [code[name] for name, spec in specs.items() if not spec.passive]
    asked = is_prompt & np.isin(surveys["survey"], active)
    prompts = replay.prompt_entries(
        surveys["patient"][asked], surveys["time_ms"][asked], surveys["value"][asked] == 1
    )
    answers = [
        _answers(surveys, code[name], [code[item] for item in spec.items], model.cohort.size)
        for name, spec in specs.items()
    ]

    end_ms = np.minimum(enrollment.leaves_ms, scenario.days * DAY_MS)
    (rows, onset_ms), ends = (_events(events, code[kind]) for kind in ("lapse", "lapse_end"))
    # A person's nth end is that of their nth lapse. The last lapse may have none.
    lapse_ends_ms = end_ms[rows]
    nth = np.arange(len(ends[0])) - ends[0].searchsorted(ends[0])
    lapse_ends_ms[rows.searchsorted(ends[0]) + nth] = ends[1]
    # Nobody forecasts for a patient who has left.
    last_prompt_ms = enrollment.joined_ms.copy()
    np.maximum.at(last_prompt_ms, surveys["patient"][is_prompt], surveys["time_ms"][is_prompt])
    return Diary(
        items={name: list(spec.items) for name, spec in specs.items()},
        answers=answers,
        prompts=prompts,
        lapses=replay.lapse_entries(rows, onset_ms, prompts),
        lapse_ends_ms=lapse_ends_ms,
        joined_ms=enrollment.joined_ms,
        followed_until_ms=np.where(enrollment.stopped == Stop.BY_PATIENT, last_prompt_ms, end_ms),
        first_weekday=scenario.start.weekday(),
        groups=model.groups,
    )


def _columns(log: Spool) -> list[dict[str, OneOrMany]]:
    chunks = [(name, chunk) for name, chunk in log if name in _LOGS]
    return [
        {
            column: np.concatenate(
                [np.zeros(0, np.int64), *(chunk[column] for name, chunk in chunks if name == own)]
            )
            for column in LOG_COLUMNS[own]
        }
        for own in _LOGS
    ]


def _events(events: dict[str, OneOrMany], kind: int) -> tuple[Ints, Ints]:
    rows, at_ms = (events[column][events["kind"] == kind] for column in ("patient", "time_ms"))
    order = np.lexsort((at_ms, rows))
    return rows[order], at_ms[order]


def _answers(log: dict[str, OneOrMany], survey: int, items: list[int], size: int) -> replay.Entries:
    own, keys = log["survey"] == survey, log["time_ms"] * size + log["patient"]
    completed = np.sort(keys[own & (log["item"] == -1) & (log["value"] == 1)])
    values = np.full((len(items), len(completed)), np.nan)
    for row, item in zip(values, items, strict=True):
        given = own & (log["item"] == item)
        row[completed.searchsorted(keys[given])] = log["value"][given]
    return replay.answer_entries(completed % size, completed // size, values)
