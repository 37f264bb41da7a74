"""Ray versions, as `rayVersion` spells them."""

import re

Version = tuple[int, int, int]

_VERSION = re.compile(r"\s*v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?")


def parse(text: str) -> Version | None:
    """Read `2.52.0`, `v2.52` or `2.52.0-py311`. None for a name such as `nightly`."""
    match = _VERSION.match(text)
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None
