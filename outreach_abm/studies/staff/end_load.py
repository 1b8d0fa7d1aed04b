"""The work that reaches a team late in a run, over its time on duty.

One run's backlog may be too noisy to show overload. The mean of this ratio over runs shows it.
"""

import numpy as np

from outreach_abm.channels.team import Team
from outreach_abm.core.arrays import Floats
from outreach_abm.core.units import DAY_MS
from outreach_abm.metrics.overload import MOST_EXPIRING
from outreach_abm.model import OutreachModel
from outreach_abm.studies.running.jobs import Metrics

# A queue that moves by less than this share is level, as when every patient has an order in it.
LEVEL = 0.1


def with_end_load(model: OutreachModel, metrics: Metrics) -> Metrics:
    """`metrics`, and each team's `end_load`, which is None if nobody is on duty then."""
    daily, loads = model.run().daily, {}
    for name, team in model.board.channels.items():
        if isinstance(team, Team):
            prefix = f"{name}."
            own = {k.removeprefix(prefix): v for k, v in daily.items() if k.startswith(prefix)}
            loads[f"{name}.end_load"] = _end_load(team, own)
    return metrics | loads


def _end_load(team: Team, daily: dict[str, Floats]) -> float | None:
    """Time spent, plus the time that the queue's growth will take, in the last whole weeks."""
    days = len(daily["orders"])
    first_day = 0 if days <= 7 else days - 7 * max(1, days // 14)
    periods = np.array(team.timesheet.periods, np.int64).reshape(-1, 5)
    from_ms, _, on_duty_ms, busy_ms, overtime_ms = periods.T
    late, worked_ms = from_ms >= first_day * DAY_MS, busy_ms - overtime_ms
    if not on_duty_ms[late].any():
        return None
    growth = _growth_of_orders(daily, first_day)
    done = daily["orders"].sum() - daily["backlog"][-1]
    if (calls := daily.get("inbound.calls")) is not None and calls.any():
        waiting = team.line.waiting
        growth += waiting * calls[first_day:].sum() / calls.sum()
        done += calls.sum() - waiting
    each_ms = worked_ms.sum() / max(done, 1)
    return float((worked_ms[late].sum() + growth * each_ms) / on_duty_ms[late].sum())


def _growth_of_orders(daily: dict[str, Floats], first_day: int) -> float:
    orders, backlog = daily["orders"], daily["backlog"]
    before = backlog[first_day - 1] if first_day else 0
    growth = float(backlog[-1] - before)
    is_one_batch = np.count_nonzero(orders) == 1
    is_capped = daily["expired"].sum() > MOST_EXPIRING * orders.sum()
    if abs(growth) < LEVEL * before or (growth > 0 and (is_one_batch or is_capped)):
        return 0.0
    return growth
