"""What `calibrate` found, with the calls that each figure is over."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.columns import Column, decimals_for, table_lines
from outreach_abm.report.sentences import saved_line
from outreach_abm.report.text import wrap

if TYPE_CHECKING:
    from outreach_abm.studies.calibrate.parameters import ParameterFit
    from outreach_abm.studies.calibrate.result import Calibration


def log_lines(result: Calibration, saved_as: object = None) -> list[str]:
    lines = wrap(f"{result.calls:,} of the log's {result.rows:,} rows are used. Intervals are 95%.")
    parts = (
        (_talk, result.talk),
        (_queue, result.queue),
        (_answer, result.answer),
        (_arrival, result.arrival),
    )
    for section, figures in parts:
        if figures is not None:
            lines += ["", *section(result, figures)]
    if saved_as is not None:
        return [*lines, "", f"Saved the scenario fragment as {saved_as}"]
    if result.settings:
        lines += ["", "# For your scenario (--out FILE.yaml saves it):"]
        lines += result.fragment.splitlines()
    return lines


def _say(text: str) -> list[str]:
    return wrap(text, indent=2, hang=2)


def _seconds(minutes: float) -> str:
    return f"{minutes * 60:,.2f} s"


def _time(estimate: Estimate, decimals: int = 2) -> str:
    mean, low, high = (
        f"{(each or 0) * 60:,.{decimals}f}"
        for each in (estimate["mean"], estimate["low"], estimate["high"])
    )
    return f"{mean} s ({low} to {high})"


def _share(estimate: Estimate) -> str:
    if estimate["mean"] is None:
        return "n/a"
    return f"{estimate['mean']:.2%} ({estimate['low']:.2%} to {estimate['high']:.2%})"


def _which(result: Calibration) -> str:
    return " that were answered or waited" if (result.queue or {}).get("never_queued") else ""


def _talk(result: Calibration, talk: dict[str, Any]) -> Iterator[str]:
    yield from wrap(f"Talk time, over {talk['calls']:,} answered calls with a time above 0")
    yield from _say(f"Mean {_time(talk['mean_min'])}, SD {_seconds(talk['sd_min'])}.")
    if talk["zero"]:
        yield from _say(f"Left out: {talk['zero']:,} answered calls with a time of 0.")
    fits, logs = result.talk_fits, talk["log_seconds"]
    if fits.empty:
        return
    yield from _say(f"Log of the seconds: mu {logs['mu']:.4f}, sigma {logs['sigma']:.4f}.")
    yield from _say(f"Best fit: {talk['best']}. Each keeps the mean.")
    times = [
        Column([f"{title} (s)"], [f"{each * 60:,.1f}" for each in (talk[key], *fits[key])])
        for title, key in (("SD", "sd_min"), ("Median", "median_min"), ("90th", "p90_min"))
    ]
    yield from table_lines(
        [Column([""], ["observed", *fits.family], left=True)],
        [
            *times,
            Column(["Largest gap"], ["", *(f"{gap:.1%}" for gap in fits.gap)]),
            Column(["BIC - best"], ["", *(f"{bic:,.0f}" for bic in fits.bic - fits.bic.min())]),
        ],
    )


def _queue(result: Calibration, queue: dict[str, Any]) -> Iterator[str]:
    yield from wrap(f"Queue, over {queue['calls']:,} calls{_which(result)}")
    if "abandoned" in queue:
        yield from _say(f"Abandoned: {queue['hang_ups']:,}, or {_share(queue['abandoned'])}.")
    if queue.get("wait_mean_min") is not None:
        yield from _say(f"Mean wait {_seconds(queue['wait_mean_min'])}.")
    if queue.get("never_queued"):
        yield from _say(
            f"Left out: {queue['never_queued']:,} hang-ups with no wait, which never queued. "
            f"With them, {queue['abandoned_of_all']['mean']:.2%} of {result.calls:,} hung up."
        )
    if not queue.get("queued"):
        return
    yield ""
    yield f"Waiting, over {queue['queued']:,} calls with a wait above 0"
    yield from _say(f"Mean wait {_seconds(queue['queued_wait_mean_min'])}.")
    if not (curve := result.patience_curve).empty:
        yield from _say(f"Abandoned: {_share(queue['abandoned_of_queued'])}.")
        yield from _say(
            f"Mean patience {_time(queue['patience_mean_min'], 1)}, if exponential. An answered "
            "caller's patience counts as longer than the wait."
        )
        yield from table_lines(
            [Column(["Would hang up by"], ["observed (Kaplan-Meier)", "exponential"], left=True)],
            [
                Column([f"{wait * 60:,.0f} s"], [f"{seen:.1%}", f"{fitted:.1%}"])
                for wait, seen, fitted in curve.to_numpy()
            ],
        )


def _answer(result: Calibration, answer: dict[str, Any]) -> Iterator[str]:
    yield f"Answered, over {answer['attempts']:,} calls"
    yield from _say(_share(answer["answered"]))
    if not (hours := result.answer_by_hour).empty:
        shares = [
            Estimate(mean=a, low=b, high=c) for a, b, c in hours[["mean", "low", "high"]].values
        ]
        yield from table_lines(
            [Column(["Hour"], [f"{hour:02}:00" for hour in hours.hour])],
            [
                Column(["Calls"], [f"{count:,}" for count in hours.attempts]),
                Column(["Answered"], list(map(_share, shares)), left=True),
            ],
        )


def _arrival(result: Calibration, arrival: dict[str, Any]) -> Iterator[str]:
    yield from wrap(f"Arrivals, over {arrival['calls']:,} calls{_which(result)}")
    yield from _say(f"Mean calls, from {arrival['first']} to {arrival['last']}:")
    table = result.arrivals
    hours = [] if table.empty else sorted(set(table.hour[table.calls > 0]))
    columns = []
    for day, total in arrival["per_day"].items():
        rates = table[table.weekday == day].per_hour.to_numpy()[hours] if hours else []
        columns.append(Column([day], [f"{rate:,.1f}" for rate in (*rates, total)]))
    labels = Column(["Hour"], [*(f"{hour:02}:00" for hour in hours), "All day"], left=True)
    yield from table_lines([labels], columns)


def fit_lines(fit: ParameterFit) -> list[str]:
    def number(value: float | None) -> str:
        return "n/a" if value is None else f"{value:,.{decimals_for([value]) + 1}f}"

    def interval(each: dict[str, Any]) -> str:
        return (
            "unknown" if each["low"] is None else f"{number(each['low'])} to {number(each['high'])}"
        )

    fitted, confirmed = fit.fitted.values(), fit.confirmed.values()
    lines = [*wrap(f"Fitted under {fit.policy}, in {fit.runs:,} runs."), ""]
    lines += table_lines(
        [Column(["Parameter"], list(fit.fitted), left=True)],
        [
            Column(["Value"], [number(each["value"]) for each in fitted]),
            Column(["95% interval"], list(map(interval, fitted))),
        ],
    )
    lines += ["", f"On {fit.replications} fresh replications"]
    lines += table_lines(
        [Column(["Metric"], list(fit.confirmed), left=True)],
        [
            Column(["Observed"], [number(each["observed"]) for each in confirmed]),
            Column(["Simulated"], [number(each["mean"]) for each in confirmed]),
            Column(["Agrees"], ["yes" if each["agrees"] else "no" for each in confirmed]),
        ],
    )
    lines.append("")
    for text in (*fit.warnings, *(flag["message"] for flag in fit.flags)):
        lines += wrap(f"! {text}", hang=2)
    lines += ["To use these values:"]
    lines += [f"  --set {key}={value:.15g}" for key, value in fit.settings.items()]
    if fit.database is not None:
        lines.append(saved_line(fit.study, fit.database))
    return lines
