"""The seeds that derive from the option `seed`."""

from cvtrack.common.hashing import short_hash


def derive_seed(seed: int, *path: object) -> int:
    """Return the seed for one use of randomness, named by a path such as `("outer", 2)`.

    Each use has its own name, so adding one moves no other seed. The result is below 2**31,
    which every library accepts.
    """
    name = "/".join(map(str, (seed, *path)))
    return int(short_hash(name, 8), 16) >> 1
