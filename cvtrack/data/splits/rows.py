"""A list of row positions, packed so that thousands of them are cheap to keep, send and store."""

import zlib
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np

NO_ROWS = np.array([], dtype=int)


@dataclass(frozen=True)
class Rows:
    key: str
    size: int
    packed: bytes = field(compare=False, repr=False)
    """The differences between successive positions, as little-endian int32, compressed with zlib."""

    @classmethod
    def of(cls, positions: np.ndarray) -> "Rows":
        steps = np.diff(positions, prepend=0).astype("<i4").tobytes()
        return cls(sha256(steps).hexdigest()[:24], len(positions), zlib.compress(steps, 1))

    def positions(self) -> np.ndarray:
        steps = zlib.decompressobj().decompress(self.packed, 4 * self.size + 1)
        return np.cumsum(np.frombuffer(steps, "<i4", self.size), dtype=np.intp)
