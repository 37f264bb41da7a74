"""Starting and stopping sandboxes."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rayop.kube.meta import Json
from sandbox import cgroups, images, tools
from sandbox.cache import say
from sandbox.shell import SandboxError, succeeds, wait_until
from sandbox.state import KEPT, Options, Sandbox
from sandbox.supervisor import READY, UNSHARE, remove

PROJECT = Path(__file__).parent.parent


@dataclass(frozen=True)
class OwnedSandbox(Sandbox):
    """A sandbox that ends with the process that started it, however that ends."""

    process: "subprocess.Popen[str]"

    def run(self, command: Sequence[str]) -> int:
        """Run a command inside and return its exit code. Whatever it leaves running ends with the sandbox."""
        child = subprocess.Popen(self.inside(command), env=self.environment(), start_new_session=True)
        print(child.pid, file=self.process.stdin, flush=True)
        try:
            code = child.wait()
        except KeyboardInterrupt:  # Its own session gets no Ctrl-C from the terminal. A second one ends it.
            os.killpg(child.pid, signal.SIGINT)
            code = child.wait()
        return code if code >= 0 else 128 - code


@contextmanager
def start(
    *, node: bool = True, audit: bool = False, manifests: Sequence[Json] = (), controllers: Sequence[str] = ()
) -> Iterator[OwnedSandbox]:
    """Run a fresh cluster for the length of the block.

    Without a node it listens on loopback, in reach of the caller. With one, only commands run inside it can reach it.
    `manifests` are created before the controllers start, so that the garbage collector knows such CRDs at once.
    """
    options = _prepare(node, audit, controllers)
    folder = Path(tempfile.mkdtemp(prefix="rayop-sandbox-"))
    with _supervise(folder, options, manifests) as process:  # Leaving closes its input, and waits for it.
        _await_ready(process)
        yield OwnedSandbox(folder, process)


def up(*, node: bool = True, manifests: Sequence[Json] = ()) -> Sandbox:
    """Start the one sandbox that keeps running until `down`."""
    if Sandbox(KEPT).supervisor:
        raise SandboxError("already running; stop it with `python -m sandbox down`")
    options = _prepare(node, audit=False)
    remove(KEPT)  # What a power cut left.
    KEPT.mkdir(mode=0o700, parents=True)
    process = _supervise(KEPT, options, manifests, "--keep")
    try:
        _await_ready(process)
    except BaseException:
        process.terminate()
        process.wait()
        raise
    return Sandbox(KEPT)


def down() -> None:
    if supervisor := Sandbox(KEPT).supervisor:
        os.kill(supervisor, signal.SIGTERM)
        wait_until(lambda: not KEPT.exists(), "the sandbox to stop")
    remove(KEPT)


def why_no_node() -> str:
    """What keeps a real node from running here; empty if nothing does."""
    if sys.platform != "linux":
        return "a node needs Linux"
    if os.geteuid() != 0:
        return "a node needs root"
    if not shutil.which("apt-get"):
        return "a node needs Debian or Ubuntu, for its container runtime and images"
    if not succeeds(*UNSHARE, "true"):
        return "a node needs namespaces, which this process may not create"
    if not cgroups.parents():
        return "a node needs a writable cgroup with the cpu, memory and pids controllers"
    return ""


def _prepare(node: bool, audit: bool, controllers: Sequence[str] = ()) -> Options:
    no_node = why_no_node() if node else "only the control plane was asked for"
    if node and no_node:
        say(f"{no_node}: running the control plane alone, so pods are simulated and no Ray runs")
    fetches = [tools.fetch_control_plane] + ([] if no_node else [images.fetch, tools.fetch_node, tools.fetch_runtime])
    with ThreadPoolExecutor() as pool:
        for fetched in [pool.submit(fetch) for fetch in fetches]:
            fetched.result()
    return Options(no_node, audit, tuple(controllers))


def _supervise(folder: Path, options: Options, manifests: Sequence[Json], *args: str) -> "subprocess.Popen[str]":
    (folder / "options.json").write_bytes(msgspec.json.encode(options))
    (folder / "manifests.json").write_bytes(msgspec.json.encode(manifests))
    return subprocess.Popen(
        [sys.executable, "-m", "sandbox.supervisor", folder, *args],
        cwd=PROJECT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def _await_ready(process: "subprocess.Popen[str]") -> None:
    complaints = []
    for line in process.stdout or ():
        if line.strip() == READY:
            return
        complaints.append(line)
    raise SandboxError(f"the cluster did not start: {''.join(complaints).strip()}")
