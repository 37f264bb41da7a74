"""The text of `rayop run --help`, made from the settings' declarations."""

import msgspec

from rayop.settings.model import Settings
from rayop.settings.option import options_of
from rayop.settings.sources import FILE_HEADER
from rayop.settings.values import SWITCH


def usage() -> str:
    defaults = Settings()
    flags, variables, keys = [], [], []
    for name, option in options_of(Settings).items():
        described = _described(option.help, getattr(defaults, name))
        if option.flag:
            flags.append(f"  --{option.flag}{'[=false]' if option.kind is SWITCH else ' VALUE'}{described}")
        if option.env:
            variables.append(f"  {option.env}{described}")
        if option.key:
            keys.append(f"  {option.key:<30}As --{option.flag}." if option.flag else f"  {option.key:<30}{option.help}")
    gates = [f"  {name}={_shown(on)}" for name, on in msgspec.to_builtins(defaults.gates).items()]
    header = ", ".join(f"{key}: {value}" for key, value in FILE_HEADER.items())
    sections = {
        "Usage: rayop run [FLAGS]": ["  Run the operator, in a cluster or against the current kubeconfig."],
        "Flags, with one or two dashes:": flags,
        "Feature gates, at their defaults:": gates,
        "Environment (the standard OTEL_* variables turn on trace export):": variables,
        f"Keys of the --config file ({header}), which win over flags:": keys,
    }
    return "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items())


def _described(help: str, default: object) -> str:
    return f"\n      {help}" + (f" Default: {_shown(default)}" if isinstance(default, str | int) else "")


def _shown(value: object) -> str:
    return str(value).lower()
