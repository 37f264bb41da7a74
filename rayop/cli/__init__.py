"""The `rayop` command."""

import sys


def main() -> None:
    # Imports wait for the choice, so that the operator loads no CLI library and other commands load no operator.
    if sys.argv[1:2] == ["run"]:
        # structlog imports rich if it can, at 8 MiB, for coloured tracebacks that rayop never prints.
        sys.modules["rich"] = None  # type: ignore[assignment]
        from rayop.cli.run import run

        sys.exit(run(sys.argv[2:]))

    from rayop.cli.app import app

    app(prog_name="rayop")
