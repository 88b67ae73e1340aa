"""Messages to the user."""

import re
import sys


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Names come from files and servers, and must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def redact(text: str) -> str:
    """Remove the credentials and query string from every URL in `text`."""
    text = re.sub(r"(\w://)[^\s]*@", r"\1", text)
    return re.sub(r"(\w://[^\s?#]*)\?[^\s'\"]*", r"\1", text)
