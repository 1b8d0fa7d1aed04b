"""A scenario in plain words, from the values as they were understood."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from outreach_abm.scenario import schema
from outreach_abm.scenario.distributions import Distribution
from outreach_abm.scenario.expressions import Expression
from outreach_abm.scenario.schema import Scenario
from outreach_abm.scenario.times import WEEKDAYS

_MOST_LISTED = 7


def meaning_of(scenario: Scenario) -> dict[str, list[str]]:
    """Sentences under headings. Headings with nothing to say are left out."""
    sections = {
        "Run": list(_run(scenario)),
        "Patients": list(_patients(scenario)),
        "Channels": [_entry(name, _channel(each)) for name, each in scenario.channels.items()],
        "Actions": [_entry(name, _action(each)) for name, each in scenario.actions.items()],
        "Limits": list(map(_limit, scenario.limits)),
        "Under every policy": [
            f"{each.action} is ordered for {_whom(each.who)}, {_time(each.at_ms)} into the run."
            for each in scenario.scheduled
        ],
        "Policies": [_entry(name, map(_controller, of)) for name, of in scenario.policies.items()],
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def _run(scenario: Scenario) -> Iterator[str]:
    yield (
        f"{_count(scenario.days, 'day')} from {scenario.start:%A %Y-%m-%d}; "
        f"{_count(scenario.replications, 'replication')} of each policy; seed {scenario.seed}."
    )
    if scenario.warmup_ms:
        yield f"Metrics leave out a warmup of {_time(scenario.warmup_ms)}."


def _patients(scenario: Scenario) -> Iterator[str]:
    if (population := scenario.population) is None:
        return
    source = "generated" if population.file is None else f"from {population.file.name}"
    if population.joins is not None:
        joining = f"joining at {population.joins.text}"
    elif population.enroll_per_day is not None:
        joining = f"joining at {population.enroll_per_day:g} a day"
    else:
        joining = "all enrolled from the start"
    yield f"{_count(scenario.most_patients, 'patient')}, {source}, {joining}."
    if population.traits:
        yield f"Traits: {', '.join(population.traits)}."
    if population.follow_up_ms is not None:
        yield f"Each is followed for {_time(population.follow_up_ms)}."
    patients = scenario.patients
    if patients.barriers:
        yield f"Barriers to the daily dose: {', '.join(patients.barriers.names)}."
    if lapse := patients.lapse:
        yield f"Lapses begin at {lapse.rate_per_day.text} a day and last {_drawn(lapse.lasts_ms)}."
    if patients.fatigue:
        yield f"Fatigue from contact halves in {_time(patients.fatigue.half_life_ms)}."
    if patients.response and patients.response.ends_outreach:
        yield "A patient who responds is not contacted again."


def _channel(channel: schema.Channel) -> Iterator[str]:
    if isinstance(channel, schema.MessageChannel):
        pace = f"{channel.per_second:g} a second" if channel.per_second else "no limit on pace"
        yield f"messages {_hours(channel.hours)}, {pace}"
        yield _likely("delivered", channel.delivered)
    else:
        yield f"calls by {_shifts(channel.shifts)}"
        if channel.absent.constant != 0:
            yield _likely("a shift is missed", channel.absent)
        if channel.needs:
            yield f"a call needs the skill given by {channel.needs.text}"
        if channel.caseload:
            yield f"each worker keeps up to {_count(channel.caseload, 'patient')}"
        yield _likely("answered", channel.answer)
        yield f"talk takes {_drawn(channel.talk_time_ms)}"
        if channel.wrap_time_ms.constant != 0:
            yield f"wrap-up takes {_drawn(channel.wrap_time_ms)}"
        if channel.inbound:
            yield from _inbound(channel.inbound)
    if channel.eligible.constant != 1:
        yield f"only for {_whom(channel.eligible)}"
    if channel.closed:
        dates = ", ".join(map(str, sorted(channel.closed)))
        few = len(channel.closed) <= _MOST_LISTED
        yield f"closed on {dates if few else _count(len(channel.closed), 'date')}"
    if channel.retry.attempts > 1:
        yield f"up to {channel.retry.attempts} attempts, {_time(channel.retry.after_ms)} apart"
    if channel.expires:
        yield f"orders expire after {_target(channel.expires)}"
    if channel.service_target:
        yield f"aims for a first attempt within {_target(channel.service_target)}"
    for unit in ("per_attempt", "per_busy_minute", "per_staff_hour"):
        if price := getattr(channel.cost, unit):
            yield f"costs {price:g} {unit.replace('_', ' ')}"


def _inbound(inbound: schema.Inbound) -> Iterator[str]:
    rates = {rate for day in inbound.per_hour for rate in day}
    if max(rates):
        yield f"{'up to ' if len(rates) > 1 else ''}{_count(max(rates), 'caller')} an hour"
    if inbound.patience_ms is not None:
        yield f"callers hang up after {_drawn(inbound.patience_ms)}"
    if inbound.service_target_ms is not None:
        yield f"aims to answer within {_time(inbound.service_target_ms)}"


def _limit(limit: schema.Limit) -> str:
    return (
        f"A patient gets at most {_count(limit.attempts, 'attempt')} within {_time(limit.per_ms)}, "
        f"counting {', '.join(limit.channels)}."
    )


def _likely(event: str, chance: Expression) -> str:
    if chance.constant is None:
        return f"{event} with chance {chance.text}"
    share = f"{100 * chance.constant:.10g}% of the time"
    return f"{event} { {0.0: 'never', 1.0: 'every time'}.get(chance.constant, share) }"


def _shifts(shifts: Sequence[schema.Shift]) -> str:
    if len(shifts) > _MOST_LISTED:
        return f"a rota of {len(shifts):,} shifts"
    return " and ".join(
        f"{shift.name or f'{shift.staff:,} staff'} ({', '.join(_shift(shift))})" for shift in shifts
    )


def _shift(shift: schema.Shift) -> Iterator[str]:
    yield f"{_weekdays(shift.weekdays)} {_hours([shift.hours])}"
    if shift.breaks:
        yield f"off {_hours(shift.breaks)}"
    if shift.skills:
        yield f"skilled in {' and '.join(sorted(shift.skills))}"
    if shift.from_:
        yield f"from {shift.from_}"
    if shift.until:
        yield f"until {shift.until}"


def _action(action: schema.Action) -> Iterator[str]:
    yield f"goes by {action.channel}"
    for ease in action.eases:
        barrier = "every barrier" if ease.barrier == "any" else ease.barrier
        fading = f"halving in {_time(ease.half_life_ms)}" if ease.half_life_ms else "for the day"
        yield f"eases {barrier} by {ease.by.text}, {fading}"
    for effect, chance in (("ends a lapse", action.restores), ("gets a response", action.respond)):
        if chance.constant != 0:
            yield _likely(effect, chance)
    for then in action.then:
        result = then.action or f"a change of {', '.join(then.sets)}"
        if then.calls_in:
            result = f"a call from the patient for {then.calls_in}"
        text = f"if {then.upon}, leads to {result}"
        yield text if then.chance.constant == 1 else _likely(text, then.chance)
    if action.cost:
        yield f"costs {action.cost:g} per attempt"


def _controller(controller: schema.Controller) -> str:
    match controller:
        case schema.NoOutreach():
            return "orders nothing"
        case schema.Random():
            choice = f"orders {_options(controller.actions)}"
        case schema.Tailored():
            choice = f"orders one of {', '.join(controller.actions)} to suit a reported barrier"
        case schema.Rules():
            choice = f"orders {_rules(controller.rules)}"
        case schema.Staged():
            choice = f"orders {', then '.join(map(_stage, controller.stages))}"
        case schema.Custom():
            choice = (
                f"asks {controller.class_name} which of {', '.join(controller.actions)} to order"
            )
        case schema.BarrierFilter():
            choice = f"learns which of {', '.join(controller.messages)} suits each patient"
            choice += ", and when to send nothing" if controller.rest else ""
        case schema.Index():
            choice = f"spends {', '.join(controller.actions)} where a staff minute gains most"
        case schema.Bandit():
            actions = ", ".join(controller.actions)
            choice = f"learns which of {actions} most raises {controller.reward.text}"
    wakes = " and ".join(map(_clock, controller.at_ms))
    if controller.every_ms == DAY_MS:
        wakes = f"daily at {wakes}"
    else:
        wakes = f"every {_time(controller.every_ms)} from {wakes}"
    once = ", once each" if controller.once else ""
    oracle = " (an oracle: it reads hidden state)" if controller.oracle else ""
    return f"{wakes}, for {_whom(controller.who)}{once}, {choice}{oracle}"


def _stage(stage: schema.Stage) -> str:
    text = _options(stage.options) if stage.options else _rules(stage.rules)
    if stage.who.constant != 1:
        text += f" if {stage.who.text}"
    return f"{text}, waits {_time(stage.wait.length_ms)}" if stage.wait.length_ms else text


def _rules(rules: Iterable[schema.Rule]) -> str:
    return ", or else ".join(
        _options(rule.options) + ("" if rule.when.constant == 1 else f" if {rule.when.text}")
        for rule in rules
    )


def _options(options: schema.Options) -> str:
    if not options.randomized:
        return options.actions[0]
    pairs = zip(options.actions, options.probabilities, strict=True)
    return " or ".join(f"{action} ({100 * chance:.3g}%)" for action, chance in pairs)


def _entry(name: str, clauses: Iterable[str]) -> str:
    return f"{name}: {'; '.join(clauses)}."


def _whom(who: Expression) -> str:
    return "everybody" if who.constant == 1 else f"patients where {who.text}"


def _count(number: float, unit: str) -> str:
    return f"{number:,.12g} {unit}{'' if number == 1 else 's'}"


def _time(ms: float) -> str:
    if ms >= DAY_MS and (ms % DAY_MS == 0 or ms >= 3 * DAY_MS):
        return _count(round(ms / DAY_MS, 2), "day")
    for unit, size_ms in (("h", HOUR_MS), ("min", MINUTE_MS)):
        if ms >= size_ms:
            return f"{round(ms / size_ms, 2):g} {unit}"
    return f"{ms / SECOND_MS:g} s"


def _drawn(time_ms: Distribution) -> str:
    return _time(time_ms.mean) + (" on average" if time_ms.constant is None else "")


def _target(target: schema.Target) -> str:
    if target.kind == "business_days":
        return _count(target.amount, "business day")
    if target.kind == "open":
        return _count(round(target.amount / HOUR_MS, 2), "staffed hour")
    return _time(target.amount)


def _clock(ms: int) -> str:
    hour, minute = divmod((ms if ms <= DAY_MS else ms - DAY_MS) // MINUTE_MS, 60)
    return f"{hour:02}:{minute:02}"


def _hours(spans: Iterable[tuple[int, int]]) -> str:
    return " and ".join(f"{_clock(start)}-{_clock(end)}" for start, end in spans)


def _weekdays(weekdays: frozenset[int]) -> str:
    runs = [list(days) for chosen, days in groupby(range(7), weekdays.__contains__) if chosen]
    return ", ".join("-".join(WEEKDAYS[day] for day in sorted({run[0], run[-1]})) for run in runs)
