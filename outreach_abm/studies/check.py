"""`check`: whether a scenario is valid, and what it means."""

from dataclasses import asdict, dataclass

from outreach_abm.model import OutreachModel
from outreach_abm.scenario.changes import Changes
from outreach_abm.scenario.load import Source
from outreach_abm.studies.meaning import count_patients, meaning_of
from outreach_abm.studies.study import Arm, Options, load_arms, notices_of

MOST_PATIENTS_TRIED = 200_000


@dataclass(frozen=True)
class Checked:
    """A valid scenario. `meaning` holds sentences under headings, for its first variant."""

    name: str
    policies: list[str]
    meaning: dict[str, list[str]]
    notices: list[str]

    def to_dict(self) -> dict[str, object]:
        return {"valid": True, **asdict(self)}


def check(scenario: Source, *, set: Changes | None = None) -> Checked:
    """Load a scenario and try each policy's first day. Raises InputError if either fails."""
    arms = load_arms(Options(scenario, set=set))
    notices = notices_of(arms)
    small = [arm for arm in arms if count_patients(arm.scenario) <= MOST_PATIENTS_TRIED]
    if len(small) < len(arms):
        notices.append(f"With over {MOST_PATIENTS_TRIED:,} patients, no day was simulated.")
    for arm in small:
        _try_first_day(arm)
    first = arms[0]
    meaning = meaning_of(first.scenario)
    if first.variant:
        names = ", ".join(dict.fromkeys(arm.variant for arm in arms))
        sentence = f"Every policy runs under each of: {names}. Below is {first.variant}."
        meaning = {"Variants": [sentence], **meaning}
    return Checked(first.scenario.name, [arm.key for arm in arms], meaning, notices)


def _try_first_day(arm: Arm) -> None:
    model = OutreachModel(arm.scenario, arm.policy)
    try:
        model.step()
    finally:
        model.release()
