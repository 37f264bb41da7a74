"""Unpacks packages of the machine's distribution into a folder, installing nothing on the machine."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sandbox.shell import call


def unpack(packages: Sequence[str], root: Path, *, standalone: bool) -> None:
    """Unpack `packages` with all their dependencies if `standalone`, else with those that the machine lacks."""
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        for folder in ("lists", "archives"):
            Path(scratch, folder, "partial").mkdir(parents=True)
        options = [f"Dir::State::lists={scratch}/lists", f"Dir::Cache={scratch}", "APT::Sandbox::User=root"]
        options += ["Debug::NoLocking=true", "Acquire::Languages=none", "Acquire::Retries=3"]
        if standalone:
            options.append("Dir::State::status=/dev/null")
        apt = ["apt-get", "--yes", *(f"--option={option}" for option in options)]
        # One broken third-party source fails the update; a package that is really missing fails the next step.
        subprocess.run([*apt, "update"], capture_output=True)
        call(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        for deb in sorted(Path(scratch, "archives").glob("*.deb")):
            call("dpkg-deb", "--extract", deb, root)
