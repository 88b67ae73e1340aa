"""Seeds that derive from the evaluation's seed by name, so that a new consumer moves no other seed."""

from hashlib import sha256


def derive(seed: int, *path: object) -> int:
    """A seed below 2**31, which every library takes, for a path such as ("outer", 2, "sampler")."""
    text = "/".join(map(str, (seed, *path)))
    return int.from_bytes(sha256(text.encode()).digest()[:4], "big") >> 1
