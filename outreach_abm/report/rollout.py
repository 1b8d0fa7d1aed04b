"""A trial's effect beside the effect at rollout, and the queues that lie between them."""

from collections.abc import Iterator
from typing import Any

from outreach_abm.report.columns import Column, decimals_for, estimate_cells, table_lines
from outreach_abm.report.terminal import footing
from outreach_abm.report.text import wrap
from outreach_abm.studies.rollout import QUEUE_METRICS, Rollout

_QUEUE_TITLES = ("Orders", "Mean wait, min", "Never tried", "Backlog", "Expired")


def rollout_lines(result: Rollout) -> list[str]:
    blocks = [["", *trial_lines(key, trial)] for key, trial in result.trials.items()]
    return [line for block in blocks for line in block][1:] + footing(result.comparison)


def trial_lines(key: str, trial: dict[str, Any]) -> Iterator[str]:
    arms, effects, runs = trial["arms"], trial["effects"], trial["replications"]
    levels = (arm[where]["mean"] for arm in arms.values() for where in ("trial", "rollout"))
    decimals = decimals_for(levels)

    def table(rows: dict[str, Any], titles: dict[str, str], sign: str = "") -> list[Column]:
        return [
            Column([title], estimate_cells([r[name] for r in rows.values()], decimals, sign=sign))
            for name, title in titles.items()
        ]

    count = f"{runs:,} replications, with 95% intervals" if runs > 1 else "1 replication"
    yield from wrap(f"{key}, stage {trial['stage']}: {count}")
    yield ""
    yield from wrap(f"Effect on {trial['outcome']}, against {trial['against']}")
    titles = {"trial": "In the trial", "rollout": "At rollout", "gap": "Gap"}
    if any(each["all_patients"]["mean"] != each["rollout"]["mean"] for each in effects.values()):
        titles["all_patients"] = "Over all patients"
    yield from table_lines([_names(effects)], table(effects, titles, "+"))
    for action, effect in effects.items():
        yield from wrap(_verdict(action, effect["gap"]), indent=2, hang=2)

    yield ""
    yield from wrap(f"Mean {trial['outcome']} of those who entered the stage")
    columns = []
    for where in ("trial", "rollout"):
        sizes = [f"{arm[f'{where}_patients']['mean']:,.0f}" for arm in arms.values()]
        columns += [*table(arms, {where: titles[where]}), Column(["Patients"], sizes)]
    yield from table_lines([_names(arms)], columns)
    yield from _queues(trial)
    if empty := trial["replications_with_an_empty_arm"]:
        yield ""
        yield from wrap(f"In {empty:,} of the trials an arm had nobody, and so gave no effect.")


def _names(rows: dict[str, Any]) -> Column:
    return Column([""], list(rows), left=True)


def _verdict(action: str, gap: dict[str, Any]) -> str:
    if gap["low"] is None:
        return f"{action}: too few replications to tell a gap from luck."
    if gap["low"] <= 0 <= gap["high"]:
        return f"{action}: these runs show no clear gap."
    return f"{action}: the effect is {'lower' if gap['mean'] < 0 else 'higher'} at rollout."


def _queues(trial: dict[str, Any]) -> Iterator[str]:
    queues = list(trial["queues"].values())
    names = Column([""], ["In the trial", *(f"All get {arm}" for arm in trial["arms"])], left=True)
    channels = dict.fromkeys(metric.rpartition(".")[0] for metric in queues[0])
    for channel in channels:
        means = [
            [queue.get(f"{channel}.{metric}", {}).get("mean") for queue in queues]
            for metric in QUEUE_METRICS
        ]
        if any(any(column) for column in means[1:]):
            columns = [
                Column([title], ["n/a" if mean is None else f"{mean:,.0f}" for mean in column])
                for title, column in zip(_QUEUE_TITLES, means, strict=True)
            ]
            yield from ("", *wrap(f"The queue for {channel}"), *table_lines([names], columns))
