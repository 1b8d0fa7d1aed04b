"""Keyed draws: luck depends on who and what for, never on the order of asking."""

import threading
from hashlib import blake2b

import numpy as np

from outreach_abm.core.arrays import Floats, Ints, OneOrMany

# The increment and the finalizer of SplitMix64 (Steele, Lea and Flood 2014).
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)
_S12, _S27, _S30, _S31 = (np.uint64(bits) for bits in (12, 27, 30, 31))
OCCURRENCE_BITS = 36


class _Reseeded(threading.local):
    """One generator serves every run, since Numba never frees one that it has been passed."""

    def __init__(self) -> None:
        self.generator = np.random.Generator(np.random.PCG64DXSM(0))


_RESEEDED = _Reseeded()


class Draws:
    """All the luck of one replication."""

    def __init__(self, seed: int, replication: int) -> None:
        self._prefix = f"{seed}/{replication}/"

    def _digest(self, purpose: str, size: int) -> int:
        text = (self._prefix + purpose).encode(errors="surrogatepass")
        return int.from_bytes(blake2b(text, digest_size=size).digest())

    def key(self, purpose: str) -> np.uint64:
        return np.uint64(self._digest(purpose, 8))

    def stream(self, purpose: str) -> Stream:
        """Draws for chosen patients, each at an occurrence of their own."""
        return Stream(self.key(purpose))

    def in_turn(self, purpose: str, occurrence: int) -> np.random.Generator:
        """A generator whose nth value belongs to patient n, or to the nth caller.

        It is the faster way to draw for everybody at once. Use it before the next such call.
        """
        increment, state = divmod(self._digest(f"{purpose}/{occurrence}", 32), 2**128)
        _RESEEDED.generator.bit_generator.state = {
            "bit_generator": "PCG64DXSM",
            "state": {"state": state, "inc": increment | 1},
            "has_uint32": 0,
            "uinteger": 0,
        }
        return _RESEEDED.generator


class Stream:
    """The draws for one purpose."""

    def __init__(self, key: np.uint64) -> None:
        self._key = key

    def uniform(self, rows: Ints, occurrence: int | Ints = 0) -> Floats:
        """A number strictly between 0 and 1 for each patient. Occurrences are below 2**36."""
        luck: Floats = uniform_of(
            ((rows << OCCURRENCE_BITS) + occurrence).view(np.uint64), self._key
        )
        return luck


def uniform_of(bits: OneOrMany, key: np.uint64 | int) -> OneOrMany:
    """The draw for an unsigned counter, or for an array of them, which it overwrites."""
    # Two rounds, because neighboring counters differ in only a few bits.
    bits *= _GOLDEN
    bits ^= bits >> _S31
    bits += key
    bits *= _GOLDEN
    bits ^= bits >> _S30
    bits *= _MIX_1
    bits ^= bits >> _S27
    bits *= _MIX_2
    bits ^= bits >> _S31
    bits >>= _S12
    return (bits + 0.5) * 2.0**-52
