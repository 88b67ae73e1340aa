"""Recognising passwords and tokens, by the name that they are kept under or by their look."""

import dis
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from types import CodeType
from typing import Any
from urllib.parse import unquote

from cvtrack.common.text import URL_LOGIN

MIN_SECRET_LENGTH = 8
"""A shorter secret is recognised only by its name, since any text could hold it by chance."""
_ENDINGS = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|authorization"
    r"|(api|access|private|secret|license).?key"
    r"|(^|[\W_])(auth|pwd))_*$",
    re.IGNORECASE,
)
_VOCABULARY = re.compile(r"(^|_)(bos|cls|eos|mask|oov|pad|sep|unk)_token_*$")
_QUERY_SECRET = re.compile(r"(^|[\W_])(key|code|sig|signature)$", re.IGNORECASE)
_SHORTEST_TOKEN_AS_USER = 16


@cache
def names_secret(name: str) -> bool:
    return bool(_ENDINGS.search(name)) and not _VOCABULARY.search(name)


def is_secret(name: Any, value: Any) -> bool:
    return bool(secrets_of(name, value))


def secrets_of(name: Any, value: Any) -> set[str]:
    """Return all the texts in a value if its name says secret, or else those that look like one."""
    if isinstance(name, str) and names_secret(name):
        return {text for text in _texts(value) if not _is_path(text)}
    if not isinstance(value, str) or len(value) < MIN_SECRET_LENGTH:
        return set()
    return set(url_secrets(value)) | {secret for secret in environment_secrets() if secret in value}


def environment_secrets() -> set[str]:
    """Return the values of the environment variables that are named like secrets."""
    values = [
        os.environ[name].strip() for name in os.environ if names_secret(name) and name != "PWD"
    ]
    return {value for value in values if len(value) >= MIN_SECRET_LENGTH and not _is_path(value)}


def url_secrets(text: str) -> Iterator[str]:
    """Yield the passwords, tokens and signatures in the URLs of a text."""
    if "://" not in text:
        return
    for login in URL_LOGIN.findall(text):
        user, _, password = login.removesuffix("@").partition(":")
        if password:
            yield from (password, unquote(password))
        if len(user) >= _SHORTEST_TOKEN_AS_USER and re.search(r"\d", user):
            yield user
    for name, value in re.findall(r"[?&;]([\w.-]+)=([^\s&;'\"]+)", text):
        if names_secret(name) or _QUERY_SECRET.search(name):
            yield value


def secrets_in_code(code: CodeType) -> set[str]:
    """Return the secrets that are typed into a function, as in `connect(password="...")`."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    found: set[str] = set()
    for position in range(len(steps)):
        for name, literal in _bindings(steps, position, code):
            # A literal such as "Bearer " is only the start of a text.
            if isinstance(literal, str) and not literal.endswith(" "):
                found |= secrets_of(name, literal)
    return found


def _bindings(
    steps: Sequence[dis.Instruction], position: int, code: CodeType
) -> Iterator[tuple[Any, Any]]:
    """Yield each name that an instruction gives to a value, with that value if it is a literal."""

    def operand(depth: int) -> Any:
        height = 0
        for earlier in range(position - 1, -1, -1):
            if height >= depth:
                return steps[earlier].argval if steps[earlier].opname == "LOAD_CONST" else None
            height += dis.stack_effect(steps[earlier].opcode, steps[earlier].arg)
        return None

    step = steps[position]
    if step.opname == "STORE_SUBSCR":
        yield operand(0), operand(2)
    elif step.opname.startswith("STORE"):
        yield step.argval, operand(1 if step.opname == "STORE_ATTR" else 0)
    elif step.opcode in dis.hasconst:
        constant = code.co_consts[step.arg or 0]
        if isinstance(constant, tuple):  # a call's keywords or a dict's keys follow their values
            for depth, name in enumerate(reversed(constant)):
                if _is_name(name):
                    yield name, operand(depth)
        elif _is_name(operand(0)):  # a key and its value
            yield operand(0), constant


def _is_name(constant: Any) -> bool:
    return (
        isinstance(constant, str)
        and constant.replace("-", "_").isidentifier()
        and names_secret(constant)
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | bytes) and value:
        yield value if isinstance(value, str) else repr(value)[2:-1]


def _is_path(text: str) -> bool:
    """Return whether a text is the path of something that exists, as with a file of credentials."""
    return os.path.isabs(text) and os.path.exists(text)
