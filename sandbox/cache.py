"""The download cache: the only thing that outlives a sandbox."""

import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rayop-sandbox"


def say(message: str) -> None:
    print(f"sandbox: {message}", file=sys.stderr, flush=True)


def entry(name: str, *recipe: object) -> Path:
    """Where something made from `recipe` is kept, so that a changed recipe is built afresh."""
    return CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"


def fill(folder: Path, what: str, build: Callable[[Path], None]) -> None:
    """Build `folder` unless it is complete. An interrupted build starts over."""
    complete = folder / ".complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if complete.exists():
            return
        say(f"fetching {what} (first use only)")
        started = time.monotonic()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        build(folder)
        complete.touch()
        say(f"fetched {what} in {time.monotonic() - started:.0f} s")
