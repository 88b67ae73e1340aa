"""Messages to the user."""

import re
import sys

URL_LOGIN = re.compile(r"(?<=\w://)(?:[^\s/:@]*:(?!\d+/)\S*|[^\s/]+)@")
"""The user and password of a URL. A password can hold any character, but an @ in a path is no login."""


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Names come from files and servers, and must not steer the terminal."""
    return "".join(
        char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text
    )


def redact(text: str) -> str:
    """Remove the credentials and query string from every URL in `text` that has a host."""
    text = URL_LOGIN.sub("", text)
    return re.sub(r"(\w://[^\s?#/][^\s?#]*)\?[^\s'\"]*", r"\1", text)
