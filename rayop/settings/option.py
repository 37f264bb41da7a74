"""The declaration of one setting: what it takes and where it can be given."""

from dataclasses import dataclass
from typing import Any, get_type_hints

from rayop.errors import StartupError
from rayop.settings.values import Kind


@dataclass(frozen=True)
class Option:
    kind: Kind
    help: str
    flag: str | None = None  # Without dashes.
    key: str | None = None  # In the Configuration file.
    env: str | None = None

    def parse(self, raw: Any, origin: str) -> "Given":
        try:
            return Given(self.kind.parse(raw), origin)
        except ValueError as error:
            # Lists and mappings are not repeated back: env values in them may be secret.
            if isinstance(raw, list | dict):
                raise StartupError(f"{origin} must be {self.kind.expects}: {error}".removesuffix(": ")) from error
            raise StartupError(f"{origin} is {raw!r}: it must be {self.kind.expects}") from error


@dataclass(frozen=True)
class Given:
    value: Any
    origin: str  # How a message names the place where it was given.


def options_of(declarations: type) -> dict[str, Option]:
    """The options that annotate a class's attributes, by attribute name."""
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(declarations, include_extras=True).items()}
