"""The process that keeps a sandbox running and cleans up after it.

It lives in a session of its own and reads a pipe from its owner. The pipe closes however the owner ends, SIGKILL
included, so cleaning up never depends on the owner.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sandbox import cgroups
from sandbox.state import Sandbox

READY = "ready"
# When the first process of a PID namespace ends, the kernel ends the rest, and their mounts and network go with them.
UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def exit_on_sigterm() -> None:
    """Unwind once: a second signal must not cut the cleaning short."""

    def leave(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit()

    signal.signal(signal.SIGTERM, leave)


def follow_owner(on_line: Callable[[bytes], object] = len) -> None:
    """Turn the end of standard input into SIGTERM."""
    main = threading.get_ident()

    def follow() -> None:
        with open(0, "rb", buffering=0, closefd=False) as pipe:
            for line in pipe:
                on_line(line)
        signal.pthread_kill(main, signal.SIGTERM)

    threading.Thread(target=follow, daemon=True).start()


def remove(folder: Path) -> None:
    """Remove what a stopped sandbox had on the machine."""
    cgroups.remove(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _run(sandbox: Sandbox) -> None:
    command = [sys.executable, "-m", "sandbox.boot", str(sandbox.folder)]
    if not sandbox.options.no_node:
        cgroups.create(sandbox.folder)
        command = [*UNSHARE, *command]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as boot:  # Leaving closes its input, and waits for it.
        (sandbox.folder / "boot.pid").write_text(str(boot.pid))
        boot.wait()


def main(folder: Path, keep: bool) -> None:
    commands: list[int] = []  # Process groups that the owner runs inside.
    with (folder / "supervisor.pid").open("w") as file:
        print(os.getpid(), file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            exit_on_sigterm()
            if not keep:
                follow_owner(lambda line: commands.append(int(line)))
            _run(Sandbox(folder))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            for group in commands:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
            remove(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), keep="--keep" in sys.argv)
