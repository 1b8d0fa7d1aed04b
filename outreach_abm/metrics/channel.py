"""One channel's counts, waits, staff time and cost."""

from collections import defaultdict

import numpy as np

from outreach_abm.channels.callers import CallOutcome, InboundRows
from outreach_abm.channels.channel import Channel
from outreach_abm.channels.loop.records import ContactRows, Outcome
from outreach_abm.channels.switchboard import measured_from_ms
from outreach_abm.channels.team import Team
from outreach_abm.core.arrays import Flags, Floats, Ints, OneOrMany
from outreach_abm.core.journal import CHUNK_ROWS
from outreach_abm.core.records import Flag
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS, NEVER_MS, WEEK_MS
from outreach_abm.metrics import tally, waits
from outreach_abm.metrics.groups import Grouping, Metrics, ratio
from outreach_abm.metrics.overload import MOST_EXPIRING, is_growing, is_slight
from outreach_abm.scenario import schema

_ENDINGS = (Outcome.REACHED, Outcome.UNREACHED, Outcome.EXPIRED, Outcome.CANCELED)
_DAILY = (
    "orders",
    "not_placed",
    "attempts",
    *(o.name.lower() for o in _ENDINGS),
    "backlog",
    "cost",
)
_TALLIED = {o.name.lower(): int(o) for o in Outcome} | {
    "attempts": tally.ATTEMPTS,
    "cost": tally.COST,
}
_TALLIED_DAILY = ("attempts", "cost", *(o.name.lower() for o in _ENDINGS))


def _total(amounts: OneOrMany) -> float:
    return float(np.count_nonzero(amounts) if amounts.dtype == np.bool_ else amounts.sum())


class ChannelAccount:
    """Totals leave out the warm-up, and `daily` does not. `channel` is None if it has no work."""

    def __init__(
        self,
        name: str,
        scenario: schema.Scenario,
        channel: Channel | None,
        groups: list[Grouping],
        reached: Flags,
    ) -> None:
        self.name = name
        self._scenario, self._spec, self._channel = scenario, scenario.channels[name], channel
        self._end_ms = scenario.days * DAY_MS
        self._from_ms = measured_from_ms(scenario)
        self._waits = kept = waits.Waits(groups)
        sums = np.zeros((tally.SUMS, scenario.days)), np.zeros(tally.SUMS)
        self._tally = tally.Tally(*sums, kept.groups, kept.waits_ms, kept.fates, reached)
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._callers_waiting = np.zeros(scenario.days)
        self._deadline = None
        if channel is not None and (target := self._spec.service_target):
            self._deadline = channel.calendar.deadline(target, channel.hours, inclusive=True)
        self._inbound = (
            None if isinstance(self._spec, schema.MessageChannel) else self._spec.inbound
        )
        self._takes_calls = self._inbound is not None or any(
            then.calls_in and scenario.actions[then.calls_in].channel == name
            for action in scenario.actions.values()
            for then in action.then
        )
        self.daily: dict[str, Floats] = {key: np.zeros(scenario.days) for key in _DAILY}
        self.daily |= {key: sums[0][_TALLIED[key]] for key in _TALLIED_DAILY}
        if self._spec.kind == "call":
            self.daily["staff_hours"] = np.zeros(scenario.days)
        if self._takes_calls:
            self.daily["inbound.calls"] = np.zeros(scenario.days)
            self.daily["inbound.hang_ups"] = np.zeros(scenario.days)

    def _add(self, key: str, days: Ints, amounts: OneOrMany, measured: Flags) -> None:
        total = _total(amounts)
        if len(days) and days[0] == days[-1] and (days == days[0]).all():
            self.daily[key][days[0]] += total
        else:
            self.daily[key] += np.bincount(days, amounts, self._scenario.days)
        self._totals[key] += total if measured.all() else _total(amounts[measured])

    def busy_cost(self, start_ms: Ints, end_ms: Ints) -> Floats:
        busy_ms = (np.minimum(end_ms, self._end_ms) - start_ms).astype(np.float64)
        return busy_ms * (self._spec.cost.per_busy_minute / MINUTE_MS)

    def add_contacts(self, rows: ContactRows, cost: Floats) -> None:
        if self._deadline is None:
            deadline_ms = np.full(len(cost), NEVER_MS)
        else:
            deadline_ms = self._deadline(rows.ordered_ms)
        tally.add_rows(self._tally, rows, cost, deadline_ms, self._from_ms)

    def add_inbound(self, rows: InboundRows, cost: Floats) -> None:
        measured = rows.arrived_ms >= self._from_ms
        # A call that ends with the run can still set off a call-back.
        day = np.minimum(rows.arrived_ms // DAY_MS, self._scenario.days - 1)
        self._add("inbound.calls", day, np.ones(len(day)), measured)
        self._add("inbound.hang_ups", day, (rows.outcome == CallOutcome.ABANDONED) * 1.0, measured)
        self._add("cost", day, cost, measured)
        wait_ms = rows.left_ms - rows.arrived_ms
        self._totals["inbound.wait_ms"] += int(wait_ms[measured].sum())
        if self._inbound and (target_ms := self._inbound.service_target_ms) is not None:
            due = measured & (rows.arrived_ms + target_ms < self._end_ms)
            met = due & (rows.outcome == CallOutcome.ANSWERED) & (wait_ms <= target_ms)
            self._totals["inbound.due"] += int(due.sum())
            self._totals["inbound.met"] += int(met.sum())

    def close_day(self, day: int) -> None:
        if self._channel is not None:
            self.daily["backlog"][day] = self._channel.backlog
        if isinstance(self._channel, Team):
            self._channel.line.close_day((day + 1) * DAY_MS)
            self._callers_waiting[day] = self._channel.line.waiting
            self._channel.line.tape.drain(CHUNK_ROWS)

    def finish(self) -> Metrics:
        """The channel's metrics, without its name. Call it once, after every row is in."""
        totals = self._totals
        for key, number in _TALLIED.items():
            totals[key] += self._tally.totals[number]
        if self._channel is not None:
            for key, counts in (
                ("orders", self._channel.placed),
                ("not_placed", self._channel.not_placed),
            ):
                self.daily[key] += counts.sum(axis=1)
                totals[key] += counts[:, 1].sum()
        staffing = self._staffing() if self._spec.kind == "call" else {}
        metrics: Metrics = {key: float(totals[key]) for key in ("orders", "not_placed", "attempts")}
        metrics |= {
            o.name.lower(): float(totals[o.name.lower()]) for o in Outcome if o != Outcome.RETRIED
        }
        metrics |= {"cost": float(totals["cost"]), **staffing}
        metrics |= self._waits.metrics(self._deadline is not None)
        if self._takes_calls:
            calls = totals["inbound.calls"]
            metrics |= {
                "inbound.calls": float(calls),
                "inbound.abandoned": ratio(totals["inbound.hang_ups"], calls),
                "inbound.wait_mean_min": ratio(totals["inbound.wait_ms"] / MINUTE_MS, calls),
                "inbound.service_level": ratio(totals["inbound.met"], totals["inbound.due"]),
            }
        if isinstance(self._spec, schema.CallChannel) and self._spec.needs:
            team = self._channel
            metrics["no_skill"] = float(
                team.lanes.without_skill.sum() if isinstance(team, Team) else 0
            )
        return metrics

    def _staffing(self) -> Metrics:
        periods = self._channel.timesheet.periods if isinstance(self._channel, Team) else []
        table = np.array(periods, np.int64).reshape(-1, 5)
        from_ms, paid_ms, _, _, overtime_ms = table.T
        day, measured = from_ms // DAY_MS, from_ms >= self._from_ms
        self._add("staff_hours", day, paid_ms / HOUR_MS, measured)
        wages = (paid_ms + overtime_ms) / HOUR_MS * self._spec.cost.per_staff_hour
        self._add("cost", day, wages, measured)
        _, paid, on_duty, busy, overtime = table[measured].sum(axis=0).tolist()
        return {
            "utilization": ratio(busy - overtime, on_duty),
            "overtime_min": overtime / MINUTE_MS,
            "staff_hours": paid / HOUR_MS,
        }

    def _orders_pile_up(self) -> bool:
        backlog, orders, team = self.daily["backlog"], self.daily["orders"], self._channel
        # Retries can take weeks to find their level, though the team keeps up.
        keeps_up = isinstance(team, Team) and team.caught_up_since(self._end_ms - WEEK_MS)
        return is_growing(backlog, orders) and not (keeps_up and is_slight(backlog, orders))

    def flags(self, metrics: Metrics) -> list[Flag]:
        flags, daily = [], self.daily
        if self._orders_pile_up() or (
            self._takes_calls and is_growing(self._callers_waiting, daily["inbound.calls"])
        ):
            message = "the backlog is still growing at the end, so waits depend on the run's length"
            flags.append(Flag("backlog_growing", self.name, message))
        if (metrics["expired"] or 0) > MOST_EXPIRING * (metrics["orders"] or 0):
            message = "over a tenth of orders expire, which hides the backlog"
            flags.append(Flag("expiring", self.name, message))
        if count := metrics.get("no_skill"):
            who = "1 patient needs" if count == 1 else f"{count:,.0f} patients need"
            message = f"{who} a skill that nobody has"
            flags.append(Flag("no_skill", self.name, message))
        return flags
