"""The chance of a dose in each stretch ahead: `dose_chance`, compiled for eases that fade."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outreach_abm.core.arrays import Flags
from outreach_abm.core.compiler import compiled, entry

type Singles = NDArray[np.float32]

_BLOCK = 1024  # Patients whose columns stay in the processor's fastest cache.
_ZERO, _ONE = np.float32(0), np.float32(1)


class Outlook(NamedTuple):
    """What holds whichever action is taken. The first stretch is today."""

    gaps: Singles  # By barrier and patient.
    often: Singles  # By patient: the share of later days on which other contacts ease barriers.
    usual: Singles  # By barrier and patient: their ease on such a day.
    adds: bool
    acts_on: Flags  # By ease and barrier.
    left: Singles  # By ease and stretch: the share that has not faded.

    def doses(self, levels: Singles) -> Singles:
        """By stretch and patient, given each ease's level for each patient tonight."""
        doses = np.empty((self.left.shape[1], len(self.often)), np.float32)
        fill_doses(*self, levels, np.empty((5, _BLOCK), np.float32), doses)
        return doses


@entry
def fill_doses(
    gaps: Singles,
    often: Singles,
    usual: Singles,
    adds: bool,
    acts_on: Flags,
    left: Singles,
    levels: Singles,
    scratch: Singles,
    doses: Singles,
) -> None:
    # Patients are in the innermost loops, so that the processor takes several at once.
    ease, plain, plain_added = scratch[0], scratch[1], scratch[2]
    texted, texted_added = scratch[3], scratch[4]
    for start in range(0, len(often), _BLOCK):
        part = slice(start, start + _BLOCK)
        share = often[part]
        for stretch in range(len(doses)):
            for n in range(len(share)):
                plain[n], plain_added[n], texted[n], texted_added[n] = _ONE, _ZERO, _ONE, _ZERO
            for barrier in range(len(gaps)):
                ease.fill(0)
                for each in range(len(levels)):
                    if acts_on[each, barrier] and left[each, stretch] > 0:
                        _raise_to(ease, levels[each, part], left[each, stretch])
                _pass_barrier(plain, plain_added, gaps[barrier, part], ease, adds)
                if stretch > 0:
                    _raise_to(ease, usual[barrier, part], _ONE)
                _pass_barrier(texted, texted_added, gaps[barrier, part], ease, adds)
            chance = doses[stretch, part]
            for n in range(len(share)):
                alone = plain[n] + plain_added[n]
                chance[n] = alone + (texted[n] + texted_added[n] - alone) * share[n]


@compiled
def _raise_to(ease: Singles, level: Singles, left: np.float32) -> None:
    # `max` would compile to a masked store, which some processors do slowly.
    for n in range(len(level)):
        ease[n] = np.fmax(ease[n], left * level[n])


@compiled
def _pass_barrier(chance: Singles, added: Singles, gap: Singles, ease: Singles, adds: bool) -> None:
    if adds:
        for n in range(len(gap)):
            chance[n] *= _ONE - gap[n]
            added[n] = np.fmax(added[n], ease[n] * gap[n])
    else:
        for n in range(len(gap)):
            chance[n] *= (ease[n] - _ONE) * gap[n] + _ONE
