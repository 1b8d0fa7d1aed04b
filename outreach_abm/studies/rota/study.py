"""`staff --shifts`: the cheapest rota, from allowed shifts, that meets every target."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.extras import require_extra
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.document import from_data
from outreach_abm.scenario.load import Source
from outreach_abm.scenario.schema import CallChannel, Scenario
from outreach_abm.scenario.schema.shifts import read_shifts
from outreach_abm.studies.rota.files import Allowed, Row, free_path, read_allowed, write_rota
from outreach_abm.studies.rota.result import CheapestRota
from outreach_abm.studies.running.arms import Arm, load_arms
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import Study, open_study
from outreach_abm.studies.staff.end_load import with_end_load
from outreach_abm.studies.staff.targets import Target, parse_targets
from outreach_abm.studies.staff.verdict import (
    FIRST_LOOK,
    FRESH,
    Verdict,
    expiry_warnings,
    most_replications,
    settle,
    with_steady_backlog,
)

if TYPE_CHECKING:
    from outreach_abm.analysis.covering import Counts, Covering
    from outreach_abm.studies.rota.demand import Demand

# A rota that is confirmed clearly is worth this much more than one that is too close to call.
CLEAR_PREMIUM = 0.05


def rota(
    scenario: Source,
    *,
    channel: str,
    targets: Sequence[str],
    shifts: str | Path,
    rota_out: str | Path | None = None,
    max_replications: int | None = None,
    **options: Unpack[SharedOptions],
) -> CheapestRota:
    """Find the cheapest rota, from allowed shifts, that meets every target under one policy.

    Bad input raises InputError, and adds nothing to any database.

    Args:
        scenario: A path, a bundled name, or the scenario as a mapping.
        channel: The call channel to staff.
        targets: Such as "human.inbound.service_level >= 80%".
        shifts: The table of allowed shifts.
        rota_out: A new CSV file for the rota; by default one in results/, unless `out` is False.
        max_replications: The most for a close call; by default 8 times the replications.
        options: As for `run`.
    """
    shared = Options(scenario, **options)
    return cheapest_rota(shared, channel, targets, shifts, rota_out, max_replications)


def cheapest_rota(
    options: Options,
    channel: str,
    targets: Sequence[str] | Sequence[Target],
    shifts_file: str | Path,
    rota_out: str | Path | None = None,
    max_replications: int | None = None,
) -> CheapestRota:
    """Search the allowed shifts, confirm the winner on fresh replications, and write it.

    The rota replaces the channel's staff. It goes to `rota_out`, which must not exist, or else to
    a new file in results/ unless `options.out` is False.
    """
    require_extra("rota", "ortools")
    from outreach_abm.studies.rota.demand import Demand

    texts = [targets] if isinstance(targets, str) else [str(each) for each in targets]
    goals = parse_targets(texts)
    arm, notices = _only_arm(options)
    scenario = arm.scenario
    calls = [name for name, each in scenario.channels.items() if isinstance(each, CallChannel)]
    channel = values.known(channel, calls, "call channel", Place("--channel"))
    first = max(FIRST_LOOK, scenario.replications)
    most = most_replications(first, max_replications)
    path = free_path(rota_out, scenario.name)
    order = scenario.population.date_order if scenario.population else None
    context = Context(start=scenario.start, date_order=order, notices=notices)
    allowed = read_allowed(shifts_file, options.scenario, context)
    demand = Demand(scenario, channel, allowed)
    if not any(demand.most):
        problem = "nobody can work any of these shifts during the run; check the days and limits"
        raise InputError(problem, Place(str(shifts_file)))
    arguments = {"channel": channel, "targets": texts, "shifts": context.digests, "most": most}
    with open_study("rota", scenario.name, options, **arguments) as study:
        question = _Question(study, arm, channel, allowed, demand, notices, first, most)
        result = question.answer(goals)
        if result.staff is not None and (rota_out is not None or options.out is not False):
            try:
                write_rota(path, result.rows or [allowed[0].row(0)])
                result.path = path
            except OSError as error:
                # The answer took long to find, and is still shown and stored.
                notices.append(f"The rota could not be written to {path}: {error.strerror}.")
        study.finish(result, result.to_dict)
    return result


def _only_arm(options: Options) -> tuple[Arm, list[str]]:
    arms = load_arms(options)
    first = arms[0]
    policies = [arm.policy for arm in arms if arm.variant == first.variant]
    if len(policies) > 1:
        problem = f"a rota serves one policy; choose from {', '.join(policies)}"
        raise InputError(problem, Place("--policy"))
    notices = list(first.scenario.notices)
    if len(arms) > 1:
        notices.append(
            f"The rota is for the first variant, {first.variant}; "
            f"for the next, add --set variants.{first.variant}=null."
        )
    return first, notices


class _Question:
    def __init__(
        self,
        study: Study,
        arm: Arm,
        channel: str,
        allowed: Sequence[Allowed],
        demand: Demand,
        notices: list[str],
        first: int,
        most: int,
    ) -> None:
        self._study, self._base, self._channel = study, arm, channel
        self._allowed, self._demand, self._notices = allowed, demand, notices
        self._arms: dict[str, Arm] = {}
        self._first, self._most = first, most

    def answer(self, goals: Sequence[Target]) -> CheapestRota:
        from outreach_abm.studies.rota.search import Search

        demand, scenario = self._demand, self._base.scenario
        covering, guards = self._rules()
        targets = [*with_steady_backlog(goals, self._channel), *guards]
        helped = [each for each in targets if not _limits_staff(each)]
        # A slip in any target shows before the search, not after it.
        settle(self._study, self._arm(self._one_each()), targets, first=1, most=1)
        search = Search(self._study, self._arm, covering, helped, self._first, self._most)
        start = search.climb(demand.needs)
        if (erlang := self._erlang(goals, covering)) is not None:
            search.meets(erlang)
        if search.accepted:
            search.descend(search.accepted[0])

        winner, verdict = self._confirm(search.finalists(demand.needs), targets, covering)
        verdict = verdict or search.verdicts[start]
        tried = [
            {"counts": counts, "rota_cost": covering.cost(counts), "status": each.status}
            | {metric: found["mean"] for metric, found in each.estimates.items()}
            for counts, each in search.verdicts.items()
        ]
        result = CheapestRota(
            name=scenario.name,
            channel=self._channel,
            policy=self._base.key,
            days=scenario.days - scenario.warmup_ms / DAY_MS,
            in_money=demand.in_money,
            verdict=verdict,
            tried=pd.DataFrame(tried),
            runs=sum(len(arm.metrics) for arm in self._arms.values()),
            notices=self._notices,
            erlang_cost=None if erlang is None else round(covering.cost(erlang), 2),
        )
        if winner is not None:
            self._describe(result, winner, round(covering.cost(winner), 2))
        return result

    def _confirm(
        self, finalists: Iterable[Counts], targets: Sequence[Target], covering: Covering
    ) -> tuple[Counts | None, Verdict | None]:
        """The first that passes on replications of its own, and its verdict or else the last."""
        winner, verdict = None, None
        for turn, counts in enumerate(finalists):
            if winner and covering.cost(counts) > covering.cost(winner) * (1 + CLEAR_PREMIUM):
                break
            arm, fresh = self._arm(counts, as_written=True), FRESH + turn * self._most
            found = settle(
                self._study, arm, targets, first=2 * self._first, most=self._most, start=fresh
            )
            if found.status == "met":
                return counts, found
            if winner is None:
                winner, verdict = counts if found.passes else None, found
            if any(_limits_staff(each.target) and not each.passes for each in found.checks):
                break  # A dearer rota cannot repair a limit on cost.
        return winner, verdict

    def _describe(self, result: CheapestRota, counts: Counts, cost: float) -> None:
        result.rows, result.cost = self._rows(counts, as_written=True), cost
        names = {" ".join(str(r["name"]).casefold().split()) for r in result.rows if "name" in r}
        result.staff = len(names) + sum(int(r["staff"]) for r in result.rows if "name" not in r)
        result.staff_hours = sum(n * h for n, h in zip(counts, self._demand.hours, strict=True))
        arm, runs = self._arm(counts, as_written=True), result.verdict.replications
        result.variant = arm.variant
        raised: dict[tuple[str, str], list[str]] = {}
        for flag in (flag for run in runs for flag in arm.flags[run]):
            raised.setdefault((flag.channel, flag.kind), []).append(flag.message)
        result.flags = [
            f"{channel}, in {len(messages)} of {len(runs)} replications: {messages[0]}"
            for (channel, _), messages in raised.items()
        ] + expiry_warnings(arm, result.verdict)

    def _rules(self) -> tuple[Covering, list[Target]]:
        """What keeps a rota from looking good by hiding its callers or stranding its patients."""
        from outreach_abm.analysis.covering import Covering

        demand, guards = self._demand, []
        floors = dict(demand.open_hours())
        if demand.uncovered_hours:
            self._notices.append(
                f"No allowed shift covers {demand.uncovered_hours:,.4g} hours of the run that "
                "have a rate of callers. The line is closed then, unless inbound.hours opens it."
            )
        if demand.counts_open_hours:
            self._notices.append("A deadline counts open hours, so every allowed hour is staffed.")
        if demand.skills:
            arm, metric = self._arm(self._one_each()), f"{self._channel}.no_skill"
            self._study.simulate([(arm, range(self._first))])
            if any(arm.metrics[run][metric] for run in range(self._first)):
                every = range(len(self._allowed))
                floors |= {
                    s: 1 for skill in demand.skills if (s := demand.with_skill(skill, every))
                }
            else:
                guards.append(Target(metric, "<=", 0))
        return Covering(demand.costs, demand.most, floors), guards

    def _erlang(self, goals: Sequence[Target], covering: Covering) -> Counts | None:
        """The textbook rota, where there is one: Erlang C for each hour, and then covering."""
        metric = f"{self._channel}.inbound.service_level".casefold()
        levels = [g.limit for g in goals if g.metric.casefold() == metric and g.wants_more]
        needs = self._demand.erlang_needs(max(levels)) if levels and max(levels) < 1 else None
        return covering.cover(needs) if needs and covering.can_cover(needs) else None

    def _one_each(self) -> Counts:
        return tuple(min(1, most) for most in self._demand.most)

    def _rows(self, counts: Counts, as_written: bool) -> list[Row]:
        # Absences are drawn by a shift's position, so the search keeps empty shifts in place.
        pairs = zip(self._allowed, counts, strict=True)
        return [each.row(count) for each, count in pairs if count or not as_written]

    def _arm(self, counts: Counts, as_written: bool = False) -> Arm:
        label = f"{'confirm' if as_written else 'rota'} {','.join(map(str, counts))}"
        if label not in self._arms:
            rows = self._rows(counts, as_written)
            scenario = _with_shifts(self._base.scenario, self._channel, rows, label)
            self._arms[label] = Arm(label, scenario, self._base.policy, analysis=with_end_load)
        return self._arms[label]


def _with_shifts(scenario: Scenario, name: str, rows: Sequence[Row], variant: str) -> Scenario:
    shifts = read_shifts(from_data(rows, Place("--shifts")), Context())
    channel = scenario.channels[name].model_copy(update={"shifts": shifts})
    written = scenario.resolved["channels"]
    kept = {key: value for key, value in written[name].items() if key not in ("staff", "rota")}
    resolved = scenario.resolved | {"channels": written | {name: kept | {"shifts": rows}}}
    channels = scenario.channels | {name: channel}
    return scenario.model_copy(
        update={"channels": channels, "resolved": resolved, "variant": variant}
    )


def _limits_staff(target: Target) -> bool:
    """Whether more staff can only make it worse, so that the cheapest rota has the best chance."""
    measure = target.base.casefold().rpartition(".")[2]
    return measure in (("utilization",) if target.wants_more else ("cost", "staff_hours"))
