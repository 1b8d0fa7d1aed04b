"""`staff`: the fewest staff that meet every target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import values
from outreach_abm.scenario.load import Source
from outreach_abm.scenario.nodes import Scalar
from outreach_abm.scenario.schema import CallChannel, Scenario
from outreach_abm.scenario.schema.shifts import MAX_STAFF
from outreach_abm.studies.staff_search import Bounds, Search
from outreach_abm.studies.staffing import Answer, Staffing
from outreach_abm.studies.study import (
    Arm,
    Options,
    SharedOptions,
    load_arms,
    notices_of,
    open_study,
)
from outreach_abm.studies.targets import Target, parse_targets
from outreach_abm.studies.verdict import FRESH, with_steady_backlog
from outreach_abm.studies.what_if import WhatIf

MOST_STAFF = 10_000
FEWEST_TO_CONFIRM = 5
CLOSE_FACTOR = 8  # A close call gets this many times the replications.


def staff(
    scenario: Source,
    *,
    channel: str,
    targets: Sequence[str],
    vary: str | None = None,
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
        max_staff: The most to try; by default 10,000.
        max_replications: The most for a close call; by default 8 times the replications.
        options: As for `run`. `replications` is the number that confirm an answer, at least 5.
    """
    shared = Options(scenario, **options)
    return fewest_staff(shared, channel, parse_targets(targets), vary, max_staff, max_replications)


def fewest_staff(
    options: Options,
    channel: str,
    targets: Sequence[Target],
    vary: str | None = None,
    max_staff: int | None = None,
    max_replications: int | None = None,
) -> Staffing:
    """Search for each policy in turn, as one stored study."""
    arms, what_if = load_arms(options), WhatIf(options, "--vary")
    if vary is not None:
        what_if.check_keys([vary])
    dials = [_Dial(what_if, arm, channel, vary or _staff_key(arm, channel)) for arm in arms]
    bounds = [dial.bounds(max_staff, max_replications) for dial in dials]
    notices = notices_of(arms)
    if arms[0].scenario.replications < FEWEST_TO_CONFIRM:
        notices.append(f"Answers are confirmed on {FEWEST_TO_CONFIRM} replications or more.")
    for key in dict.fromkeys(dial.key for dial in dials):
        if variant := what_if.overwritten_variant(key):
            notices.append(f"The search replaces the {key} that variant {variant} sets.")
    arguments = {
        "channel": channel,
        "targets": [str(target) for target in targets],
        "vary": vary,
        "max_staff": max_staff,
        "max_replications": max_replications,
    }
    required = with_steady_backlog(targets, channel)
    with open_study("staff", arms[0].scenario.name, options, **arguments) as study:
        answers = [
            Answer(dial.arm, dial.key, Search(study, dial.at, channel, required, within).run())
            for dial, within in zip(dials, bounds, strict=True)
        ]
        staffing = Staffing(channel, targets, answers, notices)
        if writer := study.writer:
            summary = staffing.to_dict()
            del summary["database"], summary["study"]
            writer.finish(summary)
            staffing.database, staffing.study = writer.path, writer.study
    return staffing


@dataclass(frozen=True)
class _Dial:
    """One policy, with any number at `key`."""

    what_if: WhatIf
    arm: Arm
    channel: str
    key: str

    def at(self, number: int) -> Arm:
        value = Scalar(str(number), Place("--vary", key=self.key))
        scenario = self.what_if.build(self.arm.variant, {self.key: value})
        return Arm(scenario.variant, scenario, self.arm.policy)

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
        if max_replications is None:
            max_replications = min(CLOSE_FACTOR * replications, FRESH)
        highest = MOST_STAFF if max_staff is None else max_staff
        _require_between("--max-staff", highest, 1, MAX_STAFF)
        _require_between("--max-replications", max_replications, replications, FRESH)
        guess = max(
            (each.staff for each in _call_channel(scenario, self.channel).shifts), default=1
        )
        return Bounds(lowest, guess, highest, replications, max_replications)

    def _rostered(self, scenario: Scenario) -> int:
        return sum(shift.staff for shift in _call_channel(scenario, self.channel).shifts)


def _require_between(option: str, value: int, low: int, high: int) -> None:
    if value not in range(low, high + 1):
        raise InputError(
            f"is {value!r}; give a whole number from {low:,} to {high:,}", Place(option)
        )


def _call_channel(scenario: Scenario, name: str) -> CallChannel:
    place = Place("--channel")
    channel = scenario.channels[values.known(name, scenario.channels, "channel", place)]
    if not isinstance(channel, CallChannel):
        raise InputError(f"{name} sends messages and has no staff; name a call channel", place)
    return channel


def _staff_key(arm: Arm, name: str) -> str:
    shifts = _call_channel(arm.scenario, name).shifts
    written = arm.scenario.resolved["channels"][name]
    if written.get("staff") is not None:
        return f"channels.{name}.staff"
    listed = written.get("shifts")
    if listed is None:
        problem = "has a rota file; find a rota with --shifts FILE, or name a parameter with --vary"
    elif any(shift.name for shift in shifts):
        problem = "has named workers; add a shift with staff and name its key with --vary"
    elif isinstance(listed, dict):
        return f"channels.{name}.shifts.staff"
    elif len(listed) == 1:
        return f"channels.{name}.shifts.0.staff"
    else:
        problem = (
            f"has {len(listed)} shifts; choose one, as in --vary channels.{name}.shifts.0.staff, "
            "or find a rota with --shifts FILE"
        )
    where = f" (in variant {arm.variant})" if arm.variant else ""
    raise InputError(f"{name}{where} {problem}", Place("--channel"))
