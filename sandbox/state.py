"""A sandbox as its users see it: a folder of state, and ways into its cluster."""

import fcntl
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sandbox import tools
from sandbox.shell import Arg, call

VARIABLE = "RAYOP_SANDBOX"  # Names the sandbox that a command was started in.
KEPT = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "rayop-sandbox"


class Options(msgspec.Struct, frozen=True):
    no_node: str  # Why there is no real node; empty when there is one.
    audit: bool
    controllers: tuple[str, ...] = ()  # Which of Kubernetes' own run; empty for all that can.


@dataclass(frozen=True)
class Sandbox:
    folder: Path

    @property
    def options(self) -> Options:
        return msgspec.json.decode((self.folder / "options.json").read_bytes(), type=Options)

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig-admin"

    @property
    def audited_kubeconfig(self) -> Path:
        """A second administrator. With the `audit` option, each of its requests is a JSON line in `audit_log`."""
        return self.folder / "kubeconfig-audited"

    @property
    def audit_log(self) -> Path:
        return self.logs / "audit.log"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def files(self) -> Path:
        """Every container sees this folder at /files, read-only."""
        return self.folder / "files"

    @property
    def containerd_socket(self) -> Path:
        return self.folder / "containerd.sock"

    @property
    def supervisor(self) -> int | None:
        """The id of the process that keeps the sandbox running. Its lock proves that the id is still its own."""
        try:
            with (self.folder / "supervisor.pid").open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return int(file.read())
        except FileNotFoundError:
            pass
        return None

    def inside(self, command: Sequence[Arg]) -> list[str]:
        """`command`, changed to run in the sandbox's network and with its DNS."""
        if self.options.no_node:
            return [*map(str, command)]
        enter = ["nsenter", f"--target={(self.folder / 'boot.pid').read_text()}", "--net", "--mount"]
        # The command keeps the machine's process ids, so it needs a /proc of its own that shows them.
        return [*enter, f"--wd={Path.cwd()}", "unshare", "--mount-proc", *map(str, command)]

    def environment(self) -> dict[str, str]:
        """Ours, with the cluster's kubeconfig and tools. No proxy can reach the cluster."""
        return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")} | {
            VARIABLE: str(self.folder),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "kubectl-cache"),
            "PATH": os.pathsep.join([str(tools.CONTROL_PLANE / "bin"), os.environ.get("PATH", os.defpath)]),
        }

    def kubectl(self, *args: Arg, stdin: str = "") -> str:
        return call(*self.inside(["kubectl", *args]), stdin=stdin, env=self.environment())

    def import_image(self, archive: Path) -> None:
        """Give the node the images of a `docker save` or OCI archive."""
        self.ctr("images", "import", archive)

    def ctr(self, *args: Arg) -> str:
        ctr = ("ctr", f"--address={self.containerd_socket}", "--namespace=k8s.io")
        return call(*ctr, *args, env=tools.daemon_environment())


def running() -> Sandbox | None:
    """The sandbox that this process was started in, else the one that `up` left running."""
    sandbox = Sandbox(Path(os.environ.get(VARIABLE) or KEPT))
    return sandbox if sandbox.supervisor else None
