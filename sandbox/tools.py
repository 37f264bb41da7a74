"""The programs that make up the cluster."""

import os
import platform
import sys
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from sandbox import cache, debs

_CONTROL_PLANE = ("kubernetes-server=1.34", "kubernetes-client=1.34", "kubernetes-helm", "etcd")
_NODE = ("kubernetes-node=1.34", "coredns")
_PROMETHEUS = ("prometheus",)  # The distribution's, since conda-forge's comes without promtool.
_RUNTIME = ("containerd", "runc", "containernetworking-plugins", "nftables", "iptables", "iproute2")

CONTROL_PLANE = cache.entry("control-plane", _CONTROL_PLANE)
NODE = cache.entry("node", _NODE)
PROMETHEUS = cache.entry("prometheus", _PROMETHEUS)
RUNTIME = cache.entry("runtime", _RUNTIME)
CNI_PLUGINS = RUNTIME / "usr/lib/cni"


def fetch_control_plane() -> None:
    cache.fill(CONTROL_PLANE, "the Kubernetes control plane", lambda prefix: _from_conda_forge(_CONTROL_PLANE, prefix))


def fetch_node() -> None:
    cache.fill(NODE, "the kubelet", lambda prefix: _from_conda_forge(_NODE, prefix))


def fetch_prometheus() -> None:
    cache.fill(PROMETHEUS, "Prometheus", lambda root: debs.unpack(_PROMETHEUS, root, standalone=False))


def fetch_runtime() -> None:
    cache.fill(RUNTIME, "the container runtime", lambda root: debs.unpack(_RUNTIME, root, standalone=False))


def daemon_environment() -> dict[str, str]:
    """The whole environment of the cluster's own programs: the user's proxies and kubeconfig stay out."""
    programs = [CONTROL_PLANE / "bin", NODE / "bin"]
    programs += [root / folder for root in (RUNTIME, Path("/")) for folder in ("usr/sbin", "usr/bin", "sbin", "bin")]
    libraries = [RUNTIME / folder / f"{platform.machine()}-linux-gnu" for folder in ("usr/lib", "lib")]
    return {"PATH": os.pathsep.join(map(str, programs)), "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}


def _from_conda_forge(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler  # Slow to import, and needed on first use only.

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=cache.CACHE / "repodata")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=cache.CACHE / "packages", show_progress=sys.stderr.isatty())

    with start_blocking_portal() as portal:  # A loop of its own, since the caller may be inside one.
        portal.call(install)
