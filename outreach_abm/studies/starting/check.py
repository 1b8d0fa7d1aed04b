"""`check`: whether a scenario is valid, what it means, and how much work it makes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import pandas as pd

from outreach_abm.core.tabular import Tabular
from outreach_abm.model import OutreachModel
from outreach_abm.policies.plugins import Plugin
from outreach_abm.scenario.changes import Changes
from outreach_abm.scenario.load import Source
from outreach_abm.studies.running.arms import Arm, load_arms, notices_of
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.starting.meaning import meaning_of
from outreach_abm.studies.starting.offered import Load, offered_load

MOST_PATIENTS_TRIED = 200_000


@dataclass(frozen=True)
class Checked(Tabular):
    """A valid scenario. `meaning` holds sentences under headings, for its first variant."""

    name: str
    policies: list[str]
    meaning: dict[str, list[str]]
    notices: list[str]
    offered_load: list[Load]

    @property
    def load(self) -> pd.DataFrame:
        """`offered_load`, with a row for each policy, channel and skill."""
        columns = [field.name for field in fields(Load)]
        return pd.DataFrame(map(asdict, self.offered_load), columns=columns)

    def to_dict(self) -> dict[str, object]:
        return {"valid": True, **asdict(self)}

    def _tables(self) -> dict[str, pd.DataFrame]:
        rows = [(part, " ".join(sentences)) for part, sentences in self.meaning.items()]
        return {"meaning": pd.DataFrame(rows, columns=["part", "meaning"]), "load": self.load}


def check(
    scenario: Source, *, set: Changes | None = None, plugins: Sequence[str | Path | type] = ()
) -> Checked:
    """Load a scenario and measure each policy's offered load. Bad input raises InputError."""
    options = Options(scenario, set=set, plugins=plugins)
    arms = load_arms(options)
    notices = notices_of(arms)
    small = [arm for arm in arms if arm.scenario.most_patients <= MOST_PATIENTS_TRIED]
    if len(small) < len(arms):
        notices.append(f"With over {MOST_PATIENTS_TRIED:,} patients, no day was simulated.")
    for arm in small:
        _try_first_day(arm, options.loaded_plugins)
    loads = [load for arm in small for load in offered_load(arm, options.loaded_plugins)]
    first = arms[0]
    meaning = meaning_of(first.scenario)
    if first.variant:
        names = ", ".join(dict.fromkeys(arm.variant for arm in arms))
        sentence = f"Every policy runs under each of: {names}. Below is {first.variant}."
        meaning = {"Variants": [sentence], **meaning}
    return Checked(first.scenario.name, [arm.key for arm in arms], meaning, notices, loads)


def _try_first_day(arm: Arm, plugins: Sequence[Plugin]) -> None:
    OutreachModel(arm.scenario, arm.policy, plugins=plugins).step()
