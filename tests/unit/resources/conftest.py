import os
import subprocess
from typing import NamedTuple

import pytest

from tests.unit.resources.specs import env

# Prints its arguments between control characters, so that their boundaries can be read back.
RAY = r"""#!/bin/bash
printf '%s\037' "$@"; printf '\036'
echo "limit=$(ulimit -n) greeting=$GREETING cwd=$PWD" >&2
"""


class Run(NamedTuple):
    code: int
    calls: list[list[str]]
    log: str


@pytest.fixture
def stub(tmp_path):
    def stub(name, script):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)

    stub("ray", RAY)
    stub("record", RAY)
    return stub


@pytest.fixture
def run(tmp_path, stub):
    """Runs a container's command in a real shell, where `ray` and `record` only report how they were called."""

    def run(container, **extra):
        literal = {name: value for name, value in env(container).items() if isinstance(value, str)}
        done = subprocess.run(
            container.get("command", []) + container.get("args", []),
            env={"PATH": f"{tmp_path}:{os.defpath}", "RAY_START_ULIMIT_OPEN_FILES": "200", **literal, **extra},
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=30,
            check=False,
        )
        *calls, rest = done.stdout.split("\036")
        return Run(done.returncode, [call.split("\037")[:-1] for call in calls], rest + done.stderr)

    return run
