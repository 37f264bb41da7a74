"""Sets up the node's namespaces, so that it changes nothing on the machine and can reach nothing outside."""

from pathlib import Path

from sandbox import cgroups
from sandbox.shell import call
from sandbox.state import Sandbox

NODE_IP = "10.200.0.1"

# The kubelet insists on these machine-wide settings. It is shown the values, and the real ones are left alone.
_KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def isolate(sandbox: Sandbox) -> None:
    cgroups.enter(sandbox.folder)
    call("mount", "--make-rshared", "/")
    call("mount", "-t", "tmpfs", "none", "/run")
    for folder in ("/var/lib", "/var/log"):  # The kubelet and CNI write to fixed paths in these.
        _divert_writes(Path(folder), sandbox.folder / "writes" / Path(folder).name)
    for setting, value in _KERNEL_SETTINGS.items():
        if (path := Path("/proc/sys", setting)).exists():
            cover(path, str(value))
    _make_network()


def cover(path: Path, text: str) -> None:
    """Make a file read as `text` in this mount namespace."""
    stand_in = Path("/run", path.as_posix().replace("/", "_"))
    stand_in.write_text(text)
    call("mount", "--bind", stand_in, path)


def _divert_writes(folder: Path, scratch: Path) -> None:
    for part in ("upper", "work"):
        (scratch / part).mkdir(parents=True)
    layers = f"lowerdir={folder},upperdir={scratch}/upper,workdir={scratch}/work"
    call("mount", "-t", "overlay", "-o", layers, "overlay", folder)


def _make_network() -> None:
    """A bridge with no uplink."""
    for command in (
        "link set lo up",
        "link add node0 type bridge",
        f"address add {NODE_IP}/24 dev node0",
        "link set node0 up",
        "route add default dev node0",
    ):
        call("ip", *command.split())
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    if (bridged := Path("/proc/sys/net/bridge/bridge-nf-call-iptables")).exists():
        bridged.write_text("1")
    resolver = Path("/etc/resolv.conf").resolve()
    if not resolver.exists():  # systemd-resolved keeps it in /run, which is now empty.
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    cover(resolver, f"nameserver {NODE_IP}\n")
