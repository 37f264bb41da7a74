"""The Ray and Redis images, built without Docker or a registry.

They share one small layer of distribution packages. Ray itself is a gigabyte, so it stays in the cache and the node
mounts it into containers: nothing that large is packed, hashed or unpacked when a sandbox starts.
"""

import hashlib
import platform
import shutil
import sys
import tarfile
from pathlib import Path

import msgspec

from sandbox import cache, debs
from sandbox.shell import call

RAY_VERSION = "2.61.0"
RAY_IMAGE = f"rayproject/ray:{RAY_VERSION}"
REDIS_IMAGE = "redis:7.4"
PAUSE_IMAGE = "localhost/pause:local"
RAY_MOUNT = "/opt/ray"

# Tags that published manifests name. All of them run RAY_VERSION.
_OLDER_RAY_TAGS = ("2.55.0", "2.52.0", "2.52.0-py310", "2.51.0", "2.46.0", "2.41.0", "2.9.0")
_SYSTEM = (
    *("base-files", "bash", "dash", "coreutils", "findutils", "grep", "sed", "mawk", "tar", "gzip", "hostname"),
    *("libc-bin", "libstdc++6", "netbase", "procps", "util-linux", "wget", "curl", "python3", "redis-server"),
)
_PYTHON = (f"ray[default,serve]=={RAY_VERSION}", "redis", "numpy", "tqdm", "locust")
_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/bash\nray:x:1000:100::/home/ray:/bin/bash\n",
    "etc/group": "root:x:0:\nusers:x:100:\n",
    "etc/nsswitch.conf": "hosts: files dns\n",
    "usr/lib/python3/dist-packages/ray.pth": f"import site; site.addsitedir('{RAY_MOUNT}')\n",
}
_LINKS = {"usr/bin/python": "python3", "usr/bin/awk": "mawk"}
_LINKS |= {f"usr/bin/{script}": f"{RAY_MOUNT}/bin/{script}" for script in ("ray", "serve", "locust")}
_PATH = "PATH=/usr/local/bin:/usr/bin:/bin"
_RAY_ENV = [_PATH, "HOME=/home/ray", "RAY_USAGE_STATS_ENABLED=0"]
_RAY = {"User": "1000:100", "WorkingDir": "/home/ray", "Cmd": ["/bin/bash"], "Env": _RAY_ENV}
_IMAGES = {
    (RAY_IMAGE,): _RAY,
    # The releases that these tags stand for asked for no token by default.
    tuple(f"rayproject/ray:{tag}" for tag in _OLDER_RAY_TAGS): _RAY | {"Env": [*_RAY_ENV, "RAY_AUTH_MODE=disabled"]},
    (REDIS_IMAGE, "redis:7.4.0"): {
        "WorkingDir": "/data",
        "Cmd": ["redis-server", "--protected-mode", "no"],
        "Env": [_PATH],
    },
    (PAUSE_IMAGE,): {"Entrypoint": ["sleep", "infinity"], "Env": [_PATH]},
}
# Containers cannot write bytecode, so whatever is not compiled here is compiled by every process that imports it.
_NEVER_IMPORTED = r"/(tests?|examples|ray/(rllib|data|train|tune|llm)|locust|gevent|zmq)/"

_FOLDER = cache.entry("images", _SYSTEM, _PYTHON, _FILES, _LINKS, _IMAGES, _NEVER_IMPORTED)
ARCHIVE = _FOLDER / "images.tar"
RAY_FOLDER = _FOLDER / "ray"


def fetch() -> None:
    cache.fill(_FOLDER, f"Ray {RAY_VERSION} and its image", _build)


def _build(folder: Path) -> None:
    root = folder / "root"
    _unpack_system(root)
    _install_ray(root)
    (root / RAY_MOUNT.lstrip("/")).rename(RAY_FOLDER)
    _pack(root)
    shutil.rmtree(root)


def _unpack_system(root: Path) -> None:
    """No package script runs, so the little that they would set up is written here."""
    debs.unpack(_SYSTEM, root, standalone=True)
    for folder in ("doc", "info", "locale", "man"):
        shutil.rmtree(root / "usr/share" / folder, ignore_errors=True)
    for folder in ("data", "home/ray"):
        (root / folder).mkdir(parents=True)
    shutil.chown(root / "home/ray", 1000, 100)
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name, target in _LINKS.items():
        (root / name).symlink_to(target)
    call("chroot", root, "/sbin/ldconfig")


def _install_ray(root: Path) -> None:
    target = root / RAY_MOUNT.lstrip("/")
    python = (root / "usr/bin/python3").resolve().name
    install = (sys.executable, "-m", "uv", "pip", "install", "--no-config", "--only-binary=:all:", "--link-mode=copy")
    call(*install, f"--python-version={python.removeprefix('python')}", f"--target={target}", *_PYTHON)
    for script in (target / "bin").iterdir():
        first, _, rest = script.read_bytes().partition(b"\n")
        if first.startswith(b"#!"):
            script.write_bytes(b"#!/usr/bin/python3\n" + rest)
    compile_all = ("python3", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash", "-x", _NEVER_IMPORTED)
    call("chroot", root, *compile_all, f"/usr/lib/{python}", RAY_MOUNT)


def _pack(root: Path) -> None:
    """Write the images in the format of `docker save`."""
    layer = root.with_name("layer.tar")
    call("tar", "--create", "--numeric-owner", f"--file={layer}", f"--directory={root}", ".")
    with layer.open("rb") as file:
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"]}
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    documents: dict[str, object] = {}
    manifest = []
    for number, (tags, config) in enumerate(_IMAGES.items()):
        documents[f"{number}.json"] = {"architecture": architecture, "os": "linux", "config": config, "rootfs": rootfs}
        manifest.append({"Config": f"{number}.json", "RepoTags": tags, "Layers": [layer.name]})
    documents["manifest.json"] = manifest
    with tarfile.open(ARCHIVE, "w") as archive:
        archive.add(layer, layer.name)
        for name, document in documents.items():
            (root / name).write_bytes(msgspec.json.encode(document))
            archive.add(root / name, name)
    layer.unlink()
