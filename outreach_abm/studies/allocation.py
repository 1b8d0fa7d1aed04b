"""Known chances of randomization, from `--probability` or from a run's own record."""

from collections.abc import Sequence

import numpy as np

from outreach_abm.analysis.smart_design import Group
from outreach_abm.core.arrays import Floats
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.cells import read_number
from outreach_abm.studies.smart_data import Smart, listed

type Probability = float | str | Sequence[float | str]

_PLACE = Place("--probability")
_SURPRISING_Z = 3.29


def entries_of(probability: Probability | None) -> list[str]:
    if isinstance(probability, str) or probability is None:
        return listed(probability)
    return [str(each) for each in np.atleast_1d(np.array(probability, object))]


def path_chances(trial: Smart, entries: list[str]) -> Floats | None:
    """Each patient's chance of the arms that they got, or None to take the observed shares."""
    stages = len(trial.stages)
    if len(entries) not in (0, 1, stages):
        raise InputError(f"has {len(entries)} entries; give 1, or {stages}: one a stage", _PLACE)
    if not entries and not _depends_on_patient(trial):
        return None
    chances = np.ones(len(trial.data))
    for group in trial.design.walk():
        if group.is_randomized:
            recorded = None if entries else trial.recorded_chances(group.stage)
            if recorded is None:
                recorded = _chances(trial, group, entries[group.stage % len(entries)])
            _note_surprise(trial, group, recorded)
            chances[group.rows] *= recorded[group.rows]
    return chances


def _depends_on_patient(trial: Smart) -> bool:
    """Observed shares would be biased if a run's chances varied within a history."""
    recorded = [trial.recorded_chances(stage) for stage in range(len(trial.stages))]
    known = [chances for chances in recorded if chances is not None]
    varies = len(known) == len(recorded) and any(
        np.ptp(known[group.stage][rows]) > 1e-9
        for group in trial.design.walk()
        if group.is_randomized
        for rows in group.arms.values()
    )
    if varies:
        trial.notices.append("the chances differed between patients, so the recorded ones are used")
    return varies


def _chances(trial: Smart, group: Group, entry: str) -> Floats:
    """One stage's chances, which are right for this group's rows."""
    data, stage, count = trial.data, trial.stages[group.stage], len(group.arms)
    arm, _, text = (part.strip() for part in entry.rpartition("="))
    chance = read_number(text, ".")
    if chance is None and not arm:
        chances = data.numbers(entry)
        bad = trial.mask(group.rows) & ~((chances > 0) & (chances < 1))
        data.refuse(bad, f"{entry} is not between 0 and 1", "give the chance of the arm received")
        return chances
    if chance is None or not 0 < chance < 1:
        raise InputError(f'is "{entry}"; give a chance between 0 and 1, such as 0.5', _PLACE)
    if not arm:
        if abs(chance * count - 1) > 0.021:
            raise InputError(
                f"{trial.where(group)}{stage} has {count} arms, which cannot each have a chance "
                f'of {text}; give an entry for each stage, such as "{1 / count:.3g}" or '
                f'"{next(iter(group.arms))}={text}", or a column',
                _PLACE,
            )
        return np.full(len(data), 1 / count)
    named = [rows for label, rows in group.arms.items() if label.casefold() == arm.casefold()]
    if not named:
        problem = f'{trial.where(group)}nobody got "{arm}" in {stage}'
        raise InputError(f"{problem}; {suggest(arm, group.arms)}", _PLACE)
    return np.where(trial.mask(named[0]), chance, (1 - chance) / (count - 1))


def _note_surprise(trial: Smart, group: Group, chances: Floats) -> None:
    size = len(group.rows)
    for arm, rows in group.arms.items():
        weights = 1 / chances[rows]
        if abs(weights.sum() - size) > _SURPRISING_Z * np.sqrt(size * (weights.mean() - 1)):
            trial.notices.append(
                f"{trial.where(group)}{len(rows):,} of {size:,} got {trial.stages[group.stage]}="
                f"{arm}, which is very unlikely at the chance given; check --probability"
            )
            return
