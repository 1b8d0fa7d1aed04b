"""A uniform draw from a key, a patient and an occurrence."""

import numpy as np

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.compiler import compiled, entry

OCCURRENCE_BITS = 36
# The increment and the finalizer of SplitMix64 (Steele, Lea and Flood 2014).
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_S12, _S27, _S30, _S31 = (np.uint64(bits) for bits in (12, 27, 30, 31))


@compiled
def draw(key: np.uint64 | int, row: int, occurrence: int) -> float:
    """A number strictly between 0 and 1."""
    # Two rounds, because neighboring counters differ in only a few bits.
    bits = np.uint64((row << OCCURRENCE_BITS) + occurrence) * _GOLDEN
    bits = ((bits ^ (bits >> _S31)) + np.uint64(key)) * _GOLDEN
    bits = (bits ^ (bits >> _S30)) * _MIX_1
    bits = (bits ^ (bits >> _S27)) * _MIX_2
    return float((np.int64((bits ^ (bits >> _S31)) >> _S12) + 0.5) * 2.0**-52)


@entry
def draw_all(key: int, rows: Ints, occurrences: Ints, luck: Floats) -> None:
    """There is an occurrence for each row, or one for all."""
    step = len(occurrences) > 1
    for position in range(len(rows)):
        luck[position] = draw(key, rows[position], occurrences[position * step])
