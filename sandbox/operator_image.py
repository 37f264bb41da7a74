"""rayop's own image, built from the Dockerfile by buildah on a stand-in for its base.

`fetch` builds the stages that need the network. `load` builds the rest from the working tree, and works in a sandbox.
"""

import fcntl
import shutil
import tempfile
from pathlib import Path

from rayop import VERSION
from sandbox import cache, debs
from sandbox.shell import Arg, call
from sandbox.state import Sandbox

PROJECT = Path(__file__).parent.parent
IMAGE = f"localhost/rayop:{VERSION}"

_BASE = "localhost/python:stand-in"
_SYSTEM = ("base-files", "dash", "coreutils", "libc-bin", "libstdc++6", "netbase", "python3-venv")
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
_BASE_RECIPE = f"""\
FROM scratch
COPY root /
ENV PATH=/usr/local/bin:/usr/bin:/bin SSL_CERT_FILE={_AUTHORITIES} PIP_CERT={_AUTHORITIES}
"""
_POLICY = '{"default": [{"type": "insecureAcceptAnything"}]}'  # No image is pulled, so none has a signature to check.

_FOLDER = cache.entry("buildah", _SYSTEM, _BASE_RECIPE)
_INPUTS = [(PROJECT / name).read_bytes() for name in ("Dockerfile", "uv.lock")]


def fetch() -> None:
    cache.fill(_FOLDER, "buildah and a base image", _set_up)
    stamp = _FOLDER / cache.entry("dependencies", _INPUTS).name  # The layers themselves are in buildah's storage.
    cache.fill(stamp, "the dependencies of rayop's image", lambda _: _build_rayop("--target=dependencies"))


def load(sandbox: Sandbox) -> None:
    """Give the sandbox's node IMAGE."""
    fetch()
    with (_FOLDER / "load.lock").open("w") as lock, tempfile.TemporaryDirectory() as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _build_rayop(f"--tag={IMAGE}")
        archive = Path(scratch, "image.tar")
        _buildah("push", f"--signature-policy={_FOLDER}/policy.json", IMAGE, f"docker-archive:{archive}:{IMAGE}")
        sandbox.import_image(archive)


def _set_up(folder: Path) -> None:
    debs.unpack(["buildah"], folder / "programs", standalone=False)
    (folder / "policy.json").write_text(_POLICY)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        debs.unpack(_SYSTEM, root, standalone=True)
        (root / "usr/bin/python").symlink_to("python3")
        # The machine may reach PyPI through a proxy with an authority of its own.
        (root / _AUTHORITIES.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(_AUTHORITIES, root / _AUTHORITIES.lstrip("/"))
        Path(scratch, "Dockerfile").write_text(_BASE_RECIPE)
        _build(Path(scratch), f"--tag={_BASE}")


def _build_rayop(*options: str) -> None:
    _build(PROJECT, "--layers", f"--build-arg=BASE={_BASE}", *options)


def _build(context: Path, *options: str) -> None:
    policy = f"--signature-policy={_FOLDER}/policy.json"
    _buildah("build", policy, "--pull-never", "--isolation=chroot", "--format=docker", *options, context)


def _buildah(*args: Arg) -> None:
    """It runs itself again with an empty environment, so its libraries must seem installed: here, and only to it."""
    overlay = 'mount -t overlay -o "lowerdir=$0/usr:/usr" overlay /usr && exec "$@"'
    storage = (f"--root={_FOLDER}/storage", f"--runroot={_FOLDER}/run", "--storage-driver=overlay")
    call("unshare", "--mount", "sh", "-c", overlay, _FOLDER / "programs", "buildah", *storage, *args)
