"""Recognising passwords and tokens, by the name that they are kept under or by their look."""

import os
import re
from functools import cache
from typing import Any

from cvtrack.text.messages import redact

_ENDINGS = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|authorization|(api|access|private|secret|license).?key"
    r"|(^|[\W_])(auth|pwd))$",
    re.IGNORECASE,
)
_VOCABULARY = re.compile(r"(^|_)(bos|cls|eos|mask|oov|pad|sep|unk)_token$")
_SHORTEST = 8


@cache
def names_secret(name: str) -> bool:
    return bool(_ENDINGS.search(name)) and not _VOCABULARY.search(name)


def is_secret(name: Any, value: Any) -> bool:
    if not isinstance(value, str | bytes | dict | list | tuple) or not value:
        return False
    if isinstance(name, str) and names_secret(name):
        return True
    if not isinstance(value, str) or len(value) < _SHORTEST:
        return False
    known = (os.environ[variable] for variable in os.environ if names_secret(variable))
    return ("://" in value and redact(value) != value) or any(len(it) >= _SHORTEST and it in value for it in known)
