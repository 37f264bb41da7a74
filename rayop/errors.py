"""The error that stops the operator from starting, and wording that errors share."""

import difflib
from collections.abc import Iterable


class StartupError(Exception):
    """The operator cannot run as it is set up. The message is one line that says what to do."""


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message about an unknown word, or nothing if no known one is like it."""
    spellings = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=cutoff)
    return "".join(f" (did you mean {spellings[match]}?)" for match in matches)
