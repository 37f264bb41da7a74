"""A cgroup subtree for the node, on cgroup v1 or v2, so that it can be removed whole."""

import ctypes
import os
import uuid
from contextlib import suppress
from pathlib import Path

from sandbox.shell import call, wait_until

ROOT = Path("/sys/fs/cgroup")
_NEEDED = {"cpu", "memory", "pids"}
_CLONE_NEWCGROUP = 0x02000000


def parents() -> list[Path]:
    """Where this process can put the node's cgroups; empty if nowhere."""
    found = choose_parents(ROOT, Path("/proc/self/cgroup").read_text())
    return found if all(os.access(parent, os.W_OK) for parent in found) else []


def choose_parents(root: Path, membership: str) -> list[Path]:
    """One cgroup for each hierarchy under `root`, given the text of /proc/self/cgroup."""
    own = _paths(membership)
    if _is_v2(root):
        # A v2 cgroup that holds processes cannot pass controllers down, so go up to the nearest that does.
        cgroup = root / own[""]
        lineage = (path for path in (cgroup, *cgroup.parents) if path.is_relative_to(root))
        return [path for path in lineage if set((path / "cgroup.subtree_control").read_text().split()) >= _NEEDED][:1]
    mounted = {name: root / name.removeprefix("name=") / path for name, path in own.items() if name}
    mounted = {name: path for name, path in mounted.items() if path.is_dir()}
    return [*mounted.values()] if set(",".join(mounted).split(",")) >= _NEEDED else []


def create(folder: Path) -> None:
    name = f"rayop-sandbox-{uuid.uuid4().hex[:8]}"
    cgroups = [parent / name for parent in parents()]
    (folder / "cgroups").write_text("\n".join(map(str, cgroups)))
    for cgroup in cgroups:
        cgroup.mkdir()
        if not _is_v2(ROOT) and (cgroup / "cpuset.cpus").exists():  # A v1 cpuset starts empty, and takes no process.
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (cgroup / setting).write_text((cgroup.parent / setting).read_text())


def enter(folder: Path) -> None:
    """Move into the node's cgroups, and mount them as the only ones. Needs a mount namespace of our own."""
    for cgroup in _recorded(folder):
        _join(cgroup)
    # Not left to unshare(1): its waiting parent would stay in the v2 cgroup, and keep controllers from being enabled.
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        raise OSError(ctypes.get_errno(), "cannot create a cgroup namespace")
    v2 = _is_v2(ROOT)
    call("umount", "--recursive", "--lazy", ROOT)
    if v2:
        call("mount", "-t", "cgroup2", "cgroup2", ROOT)
        (ROOT / "init").mkdir()
        _join(ROOT / "init")
        controllers = (ROOT / "cgroup.controllers").read_text().split()
        (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
        return
    call("mount", "-t", "tmpfs", "none", ROOT)
    for name in filter(None, _paths(Path("/proc/self/cgroup").read_text())):
        target = ROOT / name.removeprefix("name=")
        target.mkdir()
        call("mount", "-t", "cgroup", "-o", name.replace("name=", "none,name="), "cgroup", target)


def remove(folder: Path) -> None:
    def removed() -> bool:
        for cgroup in _recorded(folder):
            for path, _, _ in os.walk(cgroup, topdown=False):
                with suppress(OSError):  # Busy until its last process is gone.
                    Path(path).rmdir()
        return not any(cgroup.exists() for cgroup in _recorded(folder))

    wait_until(removed, "the node's processes to end", timeout=60)


def _is_v2(root: Path) -> bool:
    return (root / "cgroup.controllers").exists()


def _paths(membership: str) -> dict[str, str]:
    """Our cgroup in each hierarchy, by its controllers. The v2 hierarchy names none."""
    rows = (line.split(":", 2) for line in membership.splitlines())
    return {controllers: path.lstrip("/") for _, controllers, path in rows}


def _recorded(folder: Path) -> list[Path]:
    record = folder / "cgroups"
    return [*map(Path, record.read_text().splitlines())] if record.exists() else []


def _join(cgroup: Path) -> None:
    (cgroup / "cgroup.procs").write_text(str(os.getpid()))
