"""The long-running programs of one sandbox."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import msgspec

from sandbox.shell import Arg, SandboxError, wait_until
from sandbox.state import Sandbox


class Daemons:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, *command: Arg, name: str = "") -> None:
        name = name or str(command[0])
        with self._log(name).open("w") as log:
            self._processes[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def stop(self, *names: str) -> None:
        """Stop the named programs, or all. Nothing they hold is worth a graceful exit."""
        for name in names or [*self._processes]:
            process = self._processes.pop(name)
            process.kill()
            process.wait()

    def wait_until(self, ready: Callable[[], object], what: str) -> None:
        """Wait, but no longer than it takes one of the programs to die."""

        def check() -> object:
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise SandboxError(f"{name} exited:\n{self._log(name).read_text(errors='replace')[-3000:]}")
            return ready()

        wait_until(check, what)

    def write(self, name: str, content: object) -> Path:
        """Write a configuration file: text as it is, and anything else as JSON."""
        path = self.sandbox.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else msgspec.json.encode(content))
        return path

    def _log(self, name: str) -> Path:
        return self.sandbox.logs / f"{name}.log"
