"""The `rayop` command, run in this process."""

import json

from typer.testing import CliRunner

from rayop.cli.app import app


def rayop(*args, stdin=None, env=None):
    """A mapping on `stdin` is sent as JSON."""
    text = json.dumps(stdin) if isinstance(stdin, dict) else stdin
    return CliRunner().invoke(app, [*map(str, args)], input=text, env=env, catch_exceptions=False)
