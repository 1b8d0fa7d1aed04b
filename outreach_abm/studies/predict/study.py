"""`predict`: how well lapses can be foreseen, in a scenario or in a user's own tables."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Unpack

from outreach_abm.analysis.intervals import estimates
from outreach_abm.analysis.prediction.fitting import Learner
from outreach_abm.analysis.prediction.scores import ONE_FORECAST, Scores, explained
from outreach_abm.analysis.prediction.validation import sample_of, validate
from outreach_abm.analysis.prediction.windows import Question
from outreach_abm.core.errors import InputError
from outreach_abm.core.records import RunResult
from outreach_abm.core.units import HOUR_MS
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.cells import DateOrder
from outreach_abm.scenario.fitted import FittedModel
from outreach_abm.scenario.load import Source
from outreach_abm.store.spool import Spool
from outreach_abm.studies.predict.log import diary_of_run
from outreach_abm.studies.predict.request import Request, free_path, option
from outreach_abm.studies.predict.result import Prediction
from outreach_abm.studies.predict.tables import read_diary
from outreach_abm.studies.running.arms import Arm, load_arms, model_of, require_variant
from outreach_abm.studies.running.jobs import LogAnalysis, Metrics
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import open_study
from outreach_abm.studies.trial_data import Data

# A saved model learns from a cohort that no study meets, or it would know its patients' luck.
TRAINING_REPLICATION = 2**31 - 1
_FOR_TABLES = ("id", "time", "onset", "items", "timezone", "date_order")


def predict(
    source: Source | Data,
    lapses: Data | None = None,
    *,
    window: str = "24 h",
    lead: str = "0 h",
    drop_near: str | None = None,
    model: Learner = "boosted",
    threshold: float | None = None,
    by: Sequence[str] = (),
    explain: str | int | None = None,
    at: str | None = None,
    save: str | Path | None = None,
    variant: str | None = None,
    id: str | None = None,
    time: str | None = None,
    onset: str | None = None,
    items: Sequence[str] | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    **options: Unpack[SharedOptions],
) -> Prediction:
    """Fit a forecast of lapses, and score it on people whom it has not seen.

    Args:
        source: A scenario, which also takes the options of `run`; or a table of surveys.
        lapses: With a table of surveys, the table of lapses. Both may be data frames.
        window: The forecast is the chance that a lapse begins within this long.
        lead: How long after the forecast the window starts.
        drop_near: Leaves out the windows without a lapse that come this close to one.
        model: "boosted" (gradient-boosted trees) or "logistic".
        threshold: The chance that raises an alarm; by default, the share of positive windows.
        by: Traits, expressions or columns to group by; by default the scenario's `report.by`.
        explain: The patient whose forecast is explained; by default, whoever has the highest.
        at: The time of that forecast; by default, when the patient's is highest.
        save: A JSON file for the fitted model, which a scenario can list under `models`.
        variant: The scenario's variant; by default the first.
        id: Both tables' column of people; by default "id".
        time: The surveys' column of times; by default "time".
        onset: The lapses' column of times; by default "onset", or else as `time`.
        items: The surveys' columns of answers; by default all others that hold numbers.
        timezone: The zone to which times that carry one are converted, or "as-written".
        date_order: "day_first" or "month_first", for dates that could be either.
    """
    by = [by] if isinstance(by, str) else by
    items = [items] if isinstance(items, str) else items
    request = Request(
        *(window, lead, drop_near, model, threshold, by, explain, at, variant),
        *(id, time, onset, items, timezone, date_order),
    )
    if lapses is None:
        return predict_scenario(Options(source, **options), request, save)  # type: ignore[arg-type]
    return predict_tables(source, lapses, Options("", **options), request, save)  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Validate(LogAnalysis):
    request: Request

    def __call__(self, model: OutreachModel, result: RunResult, log: Spool) -> Metrics:
        request, diary = self.request, diary_of_run(model, result, log)
        row = None if request.explain is None else int(request.explain)
        if row is not None and row >= diary.size:
            problem = f"is {row}; patients are numbered from 0 to {diary.size - 1}"
            raise InputError(problem, option("explain"))
        held = validate(sample_of(diary, request.question), request.model)
        one = explained(held, row, request.at_ms(model.settings.start))
        return result.metrics | Scores(held, request.threshold).metrics() | one


def predict_scenario(options: Options, request: Request, save: str | Path | None) -> Prediction:
    for name in _FOR_TABLES:
        if getattr(request, name) is not None:
            raise InputError("is for your own tables; add --lapses, or leave it out", option(name))
    if request.explain is not None and not str(request.explain).isdecimal():
        raise InputError(f'is "{request.explain}"; give a row number, from 0', option("explain"))
    question, path = request.question, free_path(save)
    arm = replace(_chosen_arm(options, request), analysis=_Validate(request))
    scenario = arm.scenario
    require_foreseeable(arm, question)
    request.at_ms(scenario.start)
    arguments = {field.name: getattr(request, field.name) for field in fields(request)}
    with open_study("predict", scenario.name, options, **arguments) as study:
        study.simulate([(arm, range(scenario.replications))])
        source = {"scenario": scenario.name, "variant": arm.variant, "policy": arm.policy}
        result = Prediction(
            source | {"replications": scenario.replications},
            question,
            request.model,
            estimates(arm.frame()),
            _one_forecast(arm.metrics[0], scenario.start),
            scenario.notices,
        )
        if path is not None:
            result.saved = _save(_fit_apart(arm, options, request), path)
        study.finish(result, result.to_dict)
    return result


def _chosen_arm(options: Options, request: Request) -> Arm:
    if request.by:
        changes = options.changes()
        if isinstance(changes, Mapping):
            options = replace(options, set={**changes, "report.by": list(request.by)})
        else:
            options = replace(options, set=[*changes, f"report.by={json.dumps(request.by)}"])
    arms = load_arms(options)
    require_variant(arms, request.variant)
    variant = arms[0].variant if request.variant is None else request.variant
    arms = [arm for arm in arms if arm.variant == variant]
    if options.policies and len(arms) > 1:
        raise InputError("a forecast is fitted under one policy; name one", option("policy"))
    return arms[0]


def require_foreseeable(arm: Arm, question: Question) -> None:
    scenario = arm.scenario
    if not (scenario.patients.lapse and scenario.patients.surveys):
        raise InputError(
            f"{scenario.name} needs patients.lapse and patients.surveys for a forecast; "
            "try: outreach predict curtin"
        )
    if question.window_ms % scenario.step_ms:
        # Some windows could then hold no onset, and the hour alone would tell which.
        raise InputError(
            f"lapses begin only as a step of {scenario.step_ms / HOUR_MS:g} h ends; give a whole "
            'number of steps, or add --set "step=1 h"',
            option("window"),
        )


def _fit_apart(arm: Arm, options: Options, request: Request) -> FittedModel:
    log = Spool(None)
    model = model_of(arm, options, TRAINING_REPLICATION, log)
    return sample_of(diary_of_run(model, model.run(), log), request.question).fit(request.model)


def predict_tables(
    surveys: Data, lapses: Data, options: Options, request: Request, save: str | Path | None
) -> Prediction:
    if request.variant is not None or replace(
        options, workers=None, progress=True, out=options.out or None
    ) != Options(options.scenario):
        raise InputError(
            "your own tables need no simulation and are not stored; leave out --out, --seed, "
            "--variant and the other options of `run`"
        )
    question, path = request.question, free_path(save)
    own = read_diary(
        *(surveys, lapses, request.id or "id", request.time or "time", request.onset or "onset"),
        *(request.items or (), request.by, request.timezone, request.date_order),
    )
    row = None
    if request.explain is not None:
        keys, wanted = [each.casefold() for each in own.ids], str(request.explain).casefold()
        if wanted not in keys:
            raise InputError(f'nobody has the ID "{request.explain}"', option("explain"))
        row = keys.index(wanted)
    sample = sample_of(own.diary, question)
    held = validate(sample, request.model)
    one = _one_forecast(explained(held, row, request.at_ms(own.start)), own.start)
    files = {"surveys": surveys, "lapses": lapses}
    return Prediction(
        {key: str(each) if isinstance(each, str | Path) else None for key, each in files.items()},
        question,
        request.model,
        Scores(held, request.threshold).jackknife(),
        one and one | {"patient": own.ids[one["patient"]]},
        own.notices,
        path and _save(sample.fit(request.model), path),
    )


def _one_forecast(metrics: Metrics, start: date) -> dict[str, Any] | None:
    own = {
        name.removeprefix(ONE_FORECAST): value
        for name, value in metrics.items()
        if name.startswith(ONE_FORECAST) and value is not None
    }
    if not own:
        return None
    row, time_ms, chance = (own.pop(name) for name in ("patient", "time_ms", "chance"))
    time = datetime(start.year, start.month, start.day) + timedelta(milliseconds=time_ms)
    adds = {name.removeprefix("adds."): own[name] for name in sorted(own, key=lambda n: -own[n])}
    return {"patient": int(row), "time": f"{time:%Y-%m-%d %H:%M}", "chance": chance, "adds": adds}


def _save(model: FittedModel, path: Path) -> Path:
    path.write_text(model.model_dump_json() + "\n", encoding="utf-8")
    return path
