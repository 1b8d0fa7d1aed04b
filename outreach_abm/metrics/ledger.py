"""Reads the channels' tapes, once, for both the metrics and the event log."""

from collections.abc import Sequence

import numpy as np

from outreach_abm.channels.callers import CallOutcome, InboundRows
from outreach_abm.channels.loop.records import ContactRows, Outcome
from outreach_abm.channels.switchboard import Switchboard, measured_from_ms
from outreach_abm.channels.team import Team
from outreach_abm.core.arrays import Ints
from outreach_abm.core.journal import Journal
from outreach_abm.core.units import DAY_MS, NEVER_MS
from outreach_abm.metrics.channel import ChannelAccount
from outreach_abm.metrics.groups import Grouping
from outreach_abm.scenario.schema import Scenario

_LOGGED_AS = {
    Outcome.UNREACHED: "unanswered",
    Outcome.RETRIED: "unanswered",
    Outcome.BACKLOG: "waiting",
}


class Ledger:
    def __init__(self, scenario: Scenario, size: int, journal: Journal) -> None:
        self._scenario, self._journal = scenario, journal
        self._from_ms = measured_from_ms(scenario)
        self._end_ms = scenario.days * DAY_MS
        self.accounts: dict[str, ChannelAccount] = {}
        self.reached = np.zeros(size, np.bool_)
        actions = scenario.actions.values()
        self._attempt_cost = np.array(
            [a.cost + scenario.channels[a.channel].cost.per_attempt for a in actions]
        )
        self._actions = journal.labels_of(scenario.actions)
        self._outcomes = journal.labels_of(_LOGGED_AS.get(o, o.name.lower()) for o in Outcome)
        self._call_outcomes = journal.labels_of(o.name.lower() for o in CallOutcome)
        self._workers: dict[str, Ints] = {}

    def open_accounts(self, board: Switchboard, groups: list[Grouping]) -> None:
        for name in self._scenario.channels:
            channel = board.channels.get(name)
            self.accounts[name] = ChannelAccount(
                name, self._scenario, channel, groups, self.reached
            )
            workers = channel.rota.workers if isinstance(channel, Team) else []
            self._workers[name] = self._journal.labels_of(worker.name for worker in workers)

    def read_contacts(self, channel: str, chunk: Sequence[Ints]) -> None:
        account, rows = self.accounts[channel], ContactRows(*chunk)
        cost = self._attempt_cost[rows.action]
        if self._scenario.channels[channel].cost.per_busy_minute:
            cost += account.busy_cost(rows.start_ms, rows.end_ms)
        account.add_contacts(rows, cost)
        if self._journal.is_kept:
            rows = ContactRows._make(np.array(chunk))  # The log may outlast the tape.
            cost[rows.start_ms == NEVER_MS] = 0
            unfinished = (rows.outcome == Outcome.IN_SERVICE) | (rows.outcome == Outcome.BACKLOG)
            self._journal.log(
                "contacts",
                len(cost),
                patient=rows.patient,
                action=self._actions[rows.action],
                channel=self._journal.label(account.name),
                attempt=rows.attempt,
                ordered_ms=rows.ordered_ms,
                start_ms=rows.start_ms,
                end_ms=np.where(unfinished, NEVER_MS, np.minimum(rows.end_ms, self._end_ms)),
                worker=self._workers[account.name][rows.worker],
                outcome=self._outcomes[rows.outcome],
                cost=cost,
                source=rows.source,
            )

    def read_inbound(self, channel: str, chunk: Sequence[Ints]) -> None:
        account, rows = self.accounts[channel], InboundRows(*chunk)
        cost = account.busy_cost(rows.left_ms, rows.end_ms)
        account.add_inbound(rows, cost)
        answered = (rows.outcome == CallOutcome.ANSWERED) & (rows.patient >= 0)
        self.reached[rows.patient[answered & (rows.arrived_ms >= self._from_ms)]] = True
        if self._journal.is_kept:
            waiting = rows.outcome == CallOutcome.WAITING
            self._journal.log(
                "inbound",
                len(cost),
                time_ms=rows.arrived_ms,
                patient=rows.patient,
                channel=self._journal.label(channel),
                action=self._actions[rows.action],
                wait_ms=rows.left_ms - rows.arrived_ms,
                end_ms=np.where(waiting, NEVER_MS, np.minimum(rows.end_ms, self._end_ms)),
                worker=self._workers[channel][rows.worker],
                outcome=self._call_outcomes[rows.outcome],
                cost=cost,
            )
