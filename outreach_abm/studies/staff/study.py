"""`staff`: the fewest staff that meet every target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS
from outreach_abm.scenario import values
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.document import from_data, parse_value
from outreach_abm.scenario.load import Source
from outreach_abm.scenario.nodes import (
    Items,
    Node,
    Scalar,
    Section,
    entries_at,
    entries_of,
    is_null,
    items_of,
    quote,
)
from outreach_abm.scenario.schema import CallChannel, Scenario
from outreach_abm.scenario.schema.shifts import MAX_STAFF, Shift, rota_rows
from outreach_abm.studies.running.arms import Arm, load_arms, notices_of
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import open_study
from outreach_abm.studies.staff.end_load import with_end_load
from outreach_abm.studies.staff.result import Answer, Staffing
from outreach_abm.studies.staff.search import Bounds, Search
from outreach_abm.studies.staff.targets import Target, parse_targets
from outreach_abm.studies.staff.verdict import (
    most_replications,
    require_between,
    with_steady_backlog,
)
from outreach_abm.studies.what_if import WhatIf, label

MOST_STAFF = 10_000
FEWEST_TO_CONFIRM = 5
_ADD = Place("--add")
_EXAMPLE_SHIFT = '"weekdays: Mon-Fri, hours: 09:00-17:00, skills: [en, es]"'
_ADD_OR_REPLACE = (
    'ask how many more are needed with --add "weekdays: Mon-Fri, hours: 09:00-17:00", '
    "or find a new rota with --shifts FILE"
)


def staff(
    scenario: Source,
    *,
    channel: str,
    targets: Sequence[str],
    vary: str | None = None,
    add: str | Mapping[str, object] | None = None,
    max_staff: int | None = None,
    max_replications: int | None = None,
    **options: Unpack[SharedOptions],
) -> Staffing:
    """Find the fewest staff that meet every target, under each policy and variant.

    Bad input raises InputError, and adds nothing to any database.

    Args:
        scenario: A path, a bundled name, or the scenario as a mapping.
        channel: The call channel to staff.
        targets: Such as "human.service_level >= 80%" or "adherence[language=*] >= 0.7".
        vary: The dotted key or parameter that holds the number of staff. By default the channel's
            `staff`, or that of its only shift.
        add: A shift with no `staff`, such as "weekdays: Mon-Fri, hours: 09:00-17:00". The answer
            is then how many people on it to add to the channel's own.
        max_staff: The most to try; by default 10,000.
        max_replications: The most for a close call; by default 8 times the replications.
        options: As for `run`. `replications` is the number that confirm an answer, at least 5.
    """
    shared = Options(scenario, **options)
    goals = parse_targets(targets)
    return fewest_staff(shared, channel, goals, vary, max_staff, max_replications, add)


def fewest_staff(
    options: Options,
    channel: str,
    targets: Sequence[Target],
    vary: str | None = None,
    max_staff: int | None = None,
    max_replications: int | None = None,
    add: str | Mapping[str, object] | None = None,
) -> Staffing:
    """Search for each policy in turn, as one stored study."""
    arms, what_if = load_arms(options), WhatIf(options, "--vary")
    if vary is not None:
        if add is not None:
            raise InputError("cannot go with --vary; keep one of the two", _ADD)
        what_if.check_keys([vary])
    shift = None if add is None else _shift_to_add(add)
    added = None if shift is None else label(shift)[1:-1]
    dials = [
        _Dial(what_if, arm, channel, vary or _staff_key(arm, channel))
        if shift is None
        else _AddedShift(what_if, arm, channel, "added", shift)
        for arm in arms
    ]
    bounds = [dial.bounds(max_staff, max_replications) for dial in dials]
    notices = notices_of(arms)
    notices += dict.fromkeys(text for dial in dials for text in dial.notices())
    if arms[0].scenario.replications < FEWEST_TO_CONFIRM:
        notices.append(f"Answers are confirmed on {FEWEST_TO_CONFIRM} replications or more.")
    for key in dict.fromkeys(dial.key for dial in dials):
        if variant := what_if.overwritten_variant(key):
            notices.append(f"The search replaces the {key} that variant {variant} sets.")
    arguments = {
        "channel": channel,
        "targets": [str(target) for target in targets],
        "vary": vary,
        "add": added,
        "max_staff": max_staff,
        "max_replications": max_replications,
    }
    required = with_steady_backlog(targets, channel)
    with open_study("staff", arms[0].scenario.name, options, **arguments) as study:
        answers = []
        for dial, within in zip(dials, bounds, strict=True):
            finding = Search(study, dial.at, channel, required, within).run()
            answers.append(Answer(dial.arm, channel, dial.key, finding, added))
        staffing = Staffing(channel, targets, answers, notices)
        study.finish(staffing, staffing.to_dict)
    return staffing


@dataclass(frozen=True)
class _Dial:
    """One policy, with any number at `key`."""

    what_if: WhatIf
    arm: Arm
    channel: str
    key: str

    def at(self, number: int) -> Arm:
        scenario = self.scenario_with(number)
        return Arm(scenario.variant, scenario, self.arm.policy, analysis=with_end_load)

    def scenario_with(self, number: int) -> Scenario:
        value = Scalar(str(number), Place("--vary", key=self.key))
        return self.what_if.build(self.arm.variant, {self.key: value})

    def notices(self) -> list[str]:
        scenario = self.arm.scenario
        if scenario.roster is None or (joined_ms := scenario.roster.joined_ms) is None:
            return []
        first_day, last_day = int(joined_ms.min()) // DAY_MS, int(joined_ms.max()) // DAY_MS
        if (idle := scenario.days - 1 - last_day) < 7 or last_day - first_day < 7:
            return []
        return [
            f"Nobody joins in the last {idle:,} days, so a team that is behind can catch up. "
            f"If patients will keep coming, use --set days={last_day + 1}."
        ]

    def bounds(self, max_staff: int | None, max_replications: int | None) -> Bounds:
        scenario = self.arm.scenario
        if self._rostered(self.at(10).scenario) <= self._rostered(self.at(1).scenario):
            raise InputError(
                f"raising {self.key} adds no staff to {self.channel}; name a key such as "
                f"channels.{self.channel}.shifts.0.staff, or a parameter that stands in one",
                Place("--vary"),
            )
        try:
            self.at(lowest := 0)
        except InputError:  # A parameter may also stand where 0 is refused.
            lowest = 1
        replications = max(scenario.replications, FEWEST_TO_CONFIRM)
        max_replications = most_replications(replications, max_replications)
        highest = MOST_STAFF if max_staff is None else max_staff
        require_between("--max-staff", highest, 1, MAX_STAFF)
        guess = max(
            (each.staff for each in _call_channel(scenario, self.channel).shifts), default=1
        )
        return Bounds(lowest, guess, highest, replications, max_replications)

    def _rostered(self, scenario: Scenario) -> int:
        return sum(shift.staff for shift in _call_channel(scenario, self.channel).shifts)


@dataclass(frozen=True)
class _AddedShift(_Dial):
    """One policy, with any number of people on `shift` beside the channel's own."""

    shift: Section

    def __post_init__(self) -> None:
        team, given = _call_channel(self.arm.scenario, self.channel), self.shift.entries
        if team.needs and "skills" not in given:
            fix = f"give the shift some, as skills: [{', '.join(_skills(team)) or 'en'}]"
            raise InputError(f"calls on {self.channel} need a skill; {fix}", _ADD)
        # Left out, these mean always, and a hire would do the work of several.
        for key, example in (("weekdays", "Mon-Fri"), ("hours", "09:00-17:00")):
            always = Shift.model_fields[key].default
            if key not in given and all(getattr(each, key) != always for each in team.shifts):
                raise InputError(f'say when they work; add "{key}: {example}"', _ADD)

    def notices(self) -> list[str]:
        own, joined = (
            _call_channel(each, self.channel) for each in (self.arm.scenario, self.scenario_with(1))
        )
        known = _skills(own)
        return super().notices() + [
            f"Nobody on {self.channel} has the added skill {quote(skill)}, so check its spelling. "
            f"They have {', '.join(known)}."
            for skill in _skills(joined)
            if own.needs and known and skill not in known
        ]

    def scenario_with(self, number: int) -> Scenario:
        extra = Section({**self.shift.entries, "staff": Scalar(str(number), _ADD)}, _ADD)
        written = entries_at(self.what_if.document(self.arm.variant), "channels", self.channel)
        key = f"channels.{self.channel}"
        changes: dict[str, Node] = {
            f"{key}.{form}": Scalar("", _ADD, null=True)
            for form in ("staff", "rota")
            if form in written
        }
        changes[f"{key}.shifts"] = Items((*self._own_shifts(written), extra), _ADD)
        return self.what_if.build(self.arm.variant, changes, f"{self.key}={number}")

    def _own_shifts(self, written: Mapping[str, Node]) -> Sequence[Node]:
        given = {key: node for key, node in written.items() if not is_null(node)}
        if "rota" in given:
            scenario = self.arm.scenario
            order = scenario.population.date_order if scenario.population else None
            return rota_rows(given["rota"], Context(start=scenario.start, date_order=order))
        if "staff" in given:
            return [Section({"staff": given["staff"]}, given["staff"].place)]
        return items_of(given["shifts"])


def _shift_to_add(add: str | Mapping[str, object]) -> Section:
    unreadable = InputError(f"is not a shift; write it like {_EXAMPLE_SHIFT}", _ADD)
    if isinstance(add, str):
        if ": " not in add:
            raise unreadable
        shift = parse_value(add if add.lstrip().startswith("{") else f"{{{add}}}", _ADD)
    else:
        shift = from_data(add, _ADD)
    entries = entries_of(shift, "a shift")
    if not entries or any(is_null(node) for node in entries.values()):
        raise unreadable
    for key in ("staff", "name"):
        if key in entries:
            raise InputError(f'the search says how many work this shift; remove "{key}"', _ADD)
    return Section(entries, _ADD)


def _call_channel(scenario: Scenario, name: str) -> CallChannel:
    place = Place("--channel")
    channel = scenario.channels[values.known(name, scenario.channels, "channel", place)]
    if not isinstance(channel, CallChannel):
        raise InputError(f"{name} sends messages and has no staff; name a call channel", place)
    return channel


def _skills(channel: CallChannel) -> list[str]:
    return sorted({skill for shift in channel.shifts for skill in shift.skills})


def _staff_key(arm: Arm, name: str) -> str:
    shifts = _call_channel(arm.scenario, name).shifts
    written = arm.scenario.resolved["channels"][name]
    if written.get("staff") is not None:
        return f"channels.{name}.staff"
    listed = written.get("shifts")
    if listed is None:
        problem = f"has a rota file; {_ADD_OR_REPLACE}"
    elif any(shift.name for shift in shifts):
        problem = f"has named workers; {_ADD_OR_REPLACE}"
    elif isinstance(listed, dict):
        return f"channels.{name}.shifts.staff"
    elif len(listed) == 1:
        return f"channels.{name}.shifts.0.staff"
    else:
        problem = (
            f"has {len(listed)} shifts; choose one, as in --vary channels.{name}.shifts.0.staff, "
            f"or {_ADD_OR_REPLACE}"
        )
    where = f" (in variant {arm.variant})" if arm.variant else ""
    raise InputError(f"{name}{where} {problem}", Place("--channel"))
