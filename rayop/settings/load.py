"""Flags, the environment and the Configuration file, merged into Settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rayop.errors import StartupError
from rayop.settings.model import Settings
from rayop.settings.option import Given, options_of
from rayop.settings.sources import Found, read_env, read_file, read_flags
from rayop.settings.unsupported import Ignored, Refused


def load_settings(args: Sequence[str], env: Mapping[str, str]) -> tuple[Settings, list[str]]:
    """The settings, and a warning for everything given that has no effect. Raises StartupError."""
    given: dict[str, Given] = {}
    warnings: list[str] = []

    def merge(found: Found) -> None:
        for name, new in found:
            if name in given and given[name].value != new.value:
                warnings.append(f"{given[name].origin} is overridden by {new.origin}: keep only one")
            given[name] = new

    # The later source wins. The file beats flags because KubeRay, given a file, does not read them at all.
    merge(read_flags(args))
    if "config" in given:
        merge(read_file(Path(given["config"].value), warnings.append))
    merge(read_env(env, warnings.append))

    for origin, why in _asked_for(Refused, given):
        raise StartupError(f"{origin} is set, but {why}: remove it")
    warnings += [f"{origin} has no effect: {why}" for origin, why in _asked_for(Ignored, given)]
    settings = Settings(**{name: given[name].value for name in options_of(Settings) if name in given})
    if "burst" in given and settings.qps is None:
        warnings.append(f"{given['burst'].origin} has no effect: set --qps too")
    return settings, warnings


def _asked_for(declarations: type, given: Mapping[str, Given]) -> list[tuple[str, str]]:
    options = options_of(declarations)
    return [(item.origin, options[name].help) for name, item in given.items() if name in options and item.value]
