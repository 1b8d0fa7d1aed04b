"""The compiled steps of the filter. `weights` is by lapse, profile and patient."""

from typing import NamedTuple

from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.compiler import compiled, entry

DOUBT = 1e-3  # No observation is impossible, so that a wrong model cannot lock a belief.
_BLOCK = 256  # Patients whose weights stay in the processor's fastest cache.


class Day(NamedTuple):
    """What may have happened to each patient in a day, and what was seen."""

    change: Floats  # The chance that the profile is drawn anew,
    shares: Floats  # and then of each profile, by profile and patient.
    by_rules: bool  # A profile is kept for as long as it has any share.
    lapse_begins: Floats
    lapse_ends: float
    dose_chance: Floats  # If not lapsed, by profile and patient.
    taken: Floats  # 1 or 0.


@entry
def observe(weights: Floats, day: Day, scratch: Floats) -> None:
    """Pass a day and weigh by its dose. `scratch` is a column to write on."""
    for start in range(0, len(scratch), _BLOCK):
        part, total = slice(start, start + _BLOCK), scratch[: min(_BLOCK, len(scratch) - start)]
        for lapsed in range(2):
            _change_profiles(weights[lapsed], day, part, total)
        begins, taken = day.lapse_begins[part], day.taken[part]
        for profile in range(weights.shape[1]):
            well, ill = weights[0, profile, part], weights[1, profile, part]
            chance = day.dose_chance[profile, part]
            for n in range(len(total)):
                ended, missed = ill[n] * day.lapse_ends, 1 - taken[n]
                flow = (well[n] + ended) * begins[n] - ended
                well[n] = (well[n] - flow) * (missed + DOUBT + chance[n] * (taken[n] - missed))
                ill[n] = (ill[n] + flow) * (missed + DOUBT**2)


@compiled
def _change_profiles(weights: Floats, day: Day, part: slice, total: Floats) -> None:
    total.fill(0)
    for profile in range(len(weights)):
        _add(total, weights[profile, part])
    change = day.change[part]
    for profile in range(len(weights)):
        weight, share = weights[profile, part], day.shares[profile, part]
        for n in range(len(total)):
            kept = (1.0 if share[n] > 0 else 0.0) if day.by_rules else 1 - change[n]
            weight[n] = weight[n] * kept + total[n] * change[n] * share[n]


@entry
def normalize(weights: Floats, profiles: Flags, has: Floats, scratch: Floats) -> None:
    """Make each patient's weights add up to 1, and fill `has` with each barrier's chance."""
    for start in range(0, len(scratch), _BLOCK):
        part, scale = slice(start, start + _BLOCK), scratch[: min(_BLOCK, len(scratch) - start)]
        scale.fill(0)
        for lapsed in range(2):
            for profile in range(weights.shape[1]):
                _add(scale, weights[lapsed, profile, part])
        for n in range(len(scale)):
            scale[n] = 1 / scale[n]
        for barrier in range(len(has)):
            has[barrier, part].fill(0)
        for lapsed in range(2):
            for profile in range(weights.shape[1]):
                weight = weights[lapsed, profile, part]
                for n in range(len(scale)):
                    weight[n] *= scale[n]
                for barrier in range(len(has)):
                    if profiles[barrier, profile]:
                        _add(has[barrier, part], weight)


@entry
def restore(weights: Floats, rows: Ints, chances: Floats) -> None:
    """End these patients' lapses, each with its chance."""
    for profile in range(weights.shape[1]):
        well, ill = weights[0, profile], weights[1, profile]
        for n, row in enumerate(rows):
            restored = ill[row] * chances[n]
            well[row] += restored
            ill[row] -= restored


@compiled
def _add(total: Floats, column: Floats) -> None:
    for n in range(len(total)):
        total[n] += column[n]
