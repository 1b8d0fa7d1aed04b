"""`calibrate`: a call channel's settings, from a log of real calls."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.analysis.call_rates import count_arrivals, share
from outreach_abm.analysis.durations import fit_durations, hang_up_curve, mean_patience
from outreach_abm.analysis.intervals import estimate
from outreach_abm.core.arrays import Flags, Floats
from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS
from outreach_abm.scenario.call_log import CallLog, read_call_log
from outreach_abm.scenario.times import WEEKDAYS
from outreach_abm.studies.calibrate.result import Calibration

# An hour's answer rate from fewer attempts is mostly noise, so the overall rate stands in.
FEWEST_ATTEMPTS = 30
POOR_FIT = 0.05


def calibrate(
    log: str | Path,
    *,
    talk: str | None = None,
    wait: str | None = None,
    abandoned: str | None = None,
    answered: str | None = None,
    arrival: str | None = None,
    where: str | None = None,
    unit: str | None = None,
    date_format: str | None = None,
    origin: str | None = None,
    channel: str = "human",
    out: str | Path | None = None,
) -> Calibration:
    """Estimate a call channel's settings from a table that has a row for each call.

    The first six options are expressions on the log's columns. Bad input raises InputError.

    Args:
        talk: How long the call lasted once answered.
        wait: How long the caller was in the queue.
        abandoned: Whether the caller hung up.
        answered: Whether the call was picked up. Without `wait` and `abandoned`, the log is
            taken as outbound.
        arrival: When the call began: a date and time, `date + time`, or only a date.
        where: The rows to use.
        unit: That of times written as plain numbers: "s", "min", "h" or "ms".
        date_format: A `strptime` pattern, for dates that could be read in more than one way.
        origin: The date from which `arrival` counts, if it is a plain number.
        channel: The name of the channel in the fragment.
        out: A new YAML file for the fragment.
    """
    written = {
        "talk": talk,
        "wait": wait,
        "abandoned": abandoned,
        "answered": answered,
        "arrival": arrival,
    }
    if all(text is None for text in written.values()):
        raise InputError(
            "there is nothing to estimate; for a call log give --talk, --wait, --abandoned, "
            "--answered or --arrival, and for a scenario --fit and --observed"
        )
    if not channel.isidentifier():
        raise InputError(f'"{channel}" is not a name; try one like human', Place("--channel"))
    path = Path(log).expanduser()
    calls = read_call_log(path, written | {"where": where}, unit, date_format, origin)
    result = Calibration(channel, calls.rows_in_file, calls.size, list(calls.notices))
    hung_up = np.zeros(calls.size, bool) if calls.abandoned is None else calls.abandoned
    picked_up = ~hung_up if calls.answered is None else calls.answered & ~hung_up
    never_queued = hung_up & (False if calls.wait_ms is None else calls.wait_ms == 0)
    has_queue = wait is not None or abandoned is not None
    if calls.talk_ms is not None:
        _add_talk(result, calls.talk_ms / MINUTE_MS, picked_up)
    if has_queue:
        _add_queue(result, calls, hung_up, never_queued)
    if calls.answered is not None and not has_queue:
        _add_answers(result, calls.answered, calls.arrival_ms)
    elif calls.arrival_ms is not None:
        known = _known(result, calls.arrival_ms, ~never_queued, "--arrival")
        _add_arrivals(result, calls.arrival_ms[known])
    if calls.answered is not None and has_queue:
        result.answer = {"attempts": calls.size, "answered": share(calls.answered)}
    if out is not None:
        _save(result.fragment, Path(out).expanduser())
    return result


def _set(result: Calibration, key: str, value: object) -> None:
    result.settings[f"channels.{result.channel}.{key}"] = value


def _known(result: Calibration, values: Floats, among: Flags, option: str) -> Flags:
    """Those of `among` that have a value, with a notice of the others."""
    if gaps := int((among & np.isnan(values)).sum()):
        result.notices.append(f"{option} is empty for {gaps:,} calls, which it leaves out.")
    return among & ~np.isnan(values)


def _add_talk(result: Calibration, talk_min: Floats, picked_up: Flags) -> None:
    known = talk_min[_known(result, talk_min, picked_up, "--talk")]
    times = known[known > 0]
    if len(times) < 2:
        problem = "fewer than two answered calls have a time above 0; check the other options"
        raise InputError(problem, Place("--talk"))
    fits = fit_durations(times)
    result.talk = {
        "calls": len(times),
        "zero": len(known) - len(times),
        "mean_min": estimate(times),
        "sd_min": float(times.std(ddof=1)),
        "median_min": float(np.median(times)),
        "p90_min": float(np.quantile(times, 0.9)),
        "log_seconds": {
            "mu": float(np.log(times * 60).mean()),
            "sigma": float(np.log(times).std()),
        },
        "best": fits[0].family if fits else "constant",
    }
    if not fits:
        _set(result, "talk_time", _duration(times[0]))
        return
    best = fits[0]
    names = {name: f"{name}_min" for name in ("sd", "median", "p90")}
    result.talk_fits = (
        pd.DataFrame(map(asdict, fits)).drop(columns="settings").rename(columns=names)
    )
    _set(result, "talk_time", {best.family: {k: _duration(v) for k, v in best.settings.items()}})
    # Chance alone seldom gives a gap beyond 1.36 / sqrt(n).
    if best.gap > max(POOR_FIT, 1.36 / len(times) ** 0.5):
        result.notices.append(
            f"No distribution fits the talk times closely (gap {best.gap:.1%}). The mean is "
            "kept; to keep the shape too, use `empirical` with a file of these times."
        )


def _add_queue(result: Calibration, calls: CallLog, hung_up: Flags, never_queued: Flags) -> None:
    queue: dict[str, Any] = {"calls": int((~never_queued).sum())}
    result.queue = queue
    if calls.abandoned is not None:
        queue |= {
            "hang_ups": int(hung_up[~never_queued].sum()),
            "never_queued": int(never_queued.sum()),
            "abandoned": share(hung_up[~never_queued]),
            "abandoned_of_all": share(hung_up),
        }
    if calls.wait_ms is None:
        return
    known = _known(result, calls.wait_ms, ~never_queued, "--wait")
    waited = known & (calls.wait_ms > 0)
    waits_min = calls.wait_ms[waited] / MINUTE_MS
    queue |= {
        "wait_mean_min": float(calls.wait_ms[known].mean() / MINUTE_MS) if known.any() else None,
        "queued": len(waits_min),
        "queued_wait_mean_min": float(waits_min.mean()) if len(waits_min) else None,
    }
    if calls.abandoned is None:
        return
    patience = mean_patience(waits_min, hung_up[waited])
    queue |= {"abandoned_of_queued": share(hung_up[waited]), "patience_mean_min": patience}
    if patience["mean"] is None:
        result.notices.append("Nobody hung up while waiting, so patience cannot be estimated.")
        return
    curve = hang_up_curve(waits_min, hung_up[waited], patience["mean"])
    result.patience_curve = curve.rename(columns={"wait": "wait_min"})
    _set(result, "inbound.patience", {"exponential": {"mean": _duration(patience["mean"])}})


def _add_answers(result: Calibration, answered: Flags, arrival_ms: Floats | None) -> None:
    result.answer = {"attempts": len(answered), "answered": share(answered)}
    chance: float | str = float(f"{answered.mean():.4g}")
    if arrival_ms is not None and _has_times(result, arrival_ms):
        known = _known(result, arrival_ms, np.ones(len(answered), bool), "--arrival")
        hours, answered = arrival_ms[known] % DAY_MS // HOUR_MS, answered[known]
        rows: list[dict[str, Any]] = [
            {"hour": int(hour), "attempts": int(count), **share(answered[hours == hour])}
            for hour, count in zip(*np.unique(hours, return_counts=True), strict=True)
        ]
        result.answer_by_hour = pd.DataFrame(rows)
        for row in reversed(rows):
            if row["attempts"] >= FEWEST_ATTEMPTS:
                chance = f"{row['mean']:.4g} if hour == {row['hour']} else {chance}"
    _set(result, "answer", chance)


def _add_arrivals(result: Calibration, arrival_ms: Floats) -> None:
    if not len(arrival_ms):
        raise InputError("no call reached the queue; check --abandoned", Place("--arrival"))
    counted = count_arrivals(arrival_ms)
    rates = counted.per_hour
    first, last = (np.datetime64(int(ms // DAY_MS), "D") for ms in np.sort(arrival_ms)[[0, -1]])
    covered = {day: row for day, row in zip(WEEKDAYS, rates, strict=True) if (row >= 0).any()}
    result.arrival = {
        "calls": len(arrival_ms),
        "first": str(first),
        "last": str(last),
        "left_out": [str(first + np.timedelta64(int(day), "D")) for day in counted.days_left_out],
        "per_day": {day: float(np.nansum(row)) for day, row in covered.items()},
    }
    if dates := result.arrival["left_out"]:
        result.notices.append(
            f"Arrival rates leave out {', '.join(dates[:6])}{', ...' if dates[6:] else ''}, where "
            "the log is empty at a usually busy time (on its first or last date, only those hours)."
        )
    if not _has_times(result, arrival_ms):
        return
    if absent := [day for day in WEEKDAYS if day not in covered]:
        result.notices.append(f"The log covers no {', '.join(absent)}: no callers come then.")
    result.arrivals = pd.DataFrame(
        {
            "weekday": np.repeat(WEEKDAYS, 24),
            "hour": np.tile(np.arange(24), 7),
            "calls": counted.calls.ravel(),
            "hours": counted.hours.ravel(),
            "per_hour": rates.ravel(),
        }
    )
    table = {day: [_rounded(rate) for rate in row] for day, row in covered.items()}
    _set(result, "inbound.per_hour", table)


def _has_times(result: Calibration, arrival_ms: Floats) -> bool:
    if not (has_times := bool((arrival_ms % DAY_MS > 0).any())):
        result.notices.append(
            "--arrival has no time of day, so there are no hourly rates; try date + time."
        )
    return has_times


def _rounded(rate: float) -> float:
    rounded = float(f"{np.nan_to_num(rate):.4g}")
    return int(rounded) if rounded.is_integer() else rounded


def _duration(minutes: float) -> str:
    return f"{round(minutes * 60, 2 if minutes > 0.1 else 4):.10g} s"


def _save(fragment: str, path: Path) -> None:
    place = Place("--out")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"a log gives a scenario fragment, so end {path} with .yaml", place)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(fragment)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; name another", place) from None
