"""Keyed draws: luck depends on who and what for, never on the order of asking."""

import threading
from hashlib import blake2b

import numpy as np

from outreach_abm.core.arrays import Floats, Ints


class _Reseeded(threading.local):
    """One generator serves every run, since Numba never frees one that it has been passed."""

    def __init__(self) -> None:
        self.generator = np.random.Generator(np.random.PCG64DXSM(0))


_RESEEDED = _Reseeded()


class Draws:
    """All the luck of one replication."""

    def __init__(self, seed: int, replication: int) -> None:
        self._prefix = f"{seed}/{replication}/"
        self._streams: dict[str, Stream] = {}

    def _digest(self, purpose: str, size: int) -> int:
        text = (self._prefix + purpose).encode(errors="surrogatepass")
        return int.from_bytes(blake2b(text, digest_size=size).digest())

    def key(self, purpose: str) -> np.uint64:
        return np.uint64(self._digest(purpose, 8))

    def stream(self, purpose: str) -> Stream:
        """Draws for chosen patients, each at an occurrence of their own."""
        if purpose not in self._streams:
            self._streams[purpose] = Stream(self.key(purpose))
        return self._streams[purpose]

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
        self._key = int(key.astype(np.int64))

    def uniform(self, rows: Ints, occurrence: int | Ints = 0) -> Floats:
        """A number strictly between 0 and 1 for each patient. Occurrences are below 2**36."""
        # Numba loads only for a command that draws.
        from outreach_abm.core.uniforms import draw_all

        luck, turns = np.empty(len(rows)), np.array(occurrence, np.int64, ndmin=1)
        assert turns.shape in ((1,), luck.shape)
        draw_all(self._key, np.array(rows, np.int64), turns, luck)
        return luck
