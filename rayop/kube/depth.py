"""The API server stores JSON nested 10,000 deep, and Python's decoders give up far sooner."""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec import Raw

T = TypeVar("T")

KEPT_LEVELS = 64  # No field that Kubernetes or Ray reads is half as deep.
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def decode_deep(decode: Callable[[Raw], T], text: bytes | Raw) -> T:
    """One such object would otherwise end the watch of its whole kind, again after each restart."""
    try:
        return decode(Raw(text))
    except RecursionError:
        return decode(Raw(_flattened(bytes(text))))


def _flattened(text: bytes) -> bytes:
    """The same JSON, with the lists and maps of the last kept level emptied."""
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[1]:
            depth += 1
            if depth == KEPT_LEVELS:
                kept.append(text[start : token.end()])
        elif token[2]:
            if depth == KEPT_LEVELS:
                start = token.start()
            depth -= 1
    return b"".join([*kept, text[start:]])
