"""Short hashes, for keys and fingerprints."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any


def short_hash(content: bytes | str, length: int = 16) -> str:
    """Return the first `length` hex digits of the SHA-256 of some bytes or text."""
    return hash_chunks([content.encode() if isinstance(content, str) else content], length)


def hash_chunks(chunks: Iterable[Any], length: int = 16) -> str:
    """Return the `short_hash` of several buffers, as if they were joined."""
    hasher = sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()[:length]


def hash_json(value: Any) -> str:
    """Return a hash of a JSON value that does not depend on the order of its keys."""
    return short_hash(json.dumps(value, sort_keys=True), 32)
