"""What an operator spends, as the kernel and the API server's audit log tell it."""

import re
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import anyio
import msgspec
import psutil

QUIET_SECONDS = 1.5  # Longer than an operator holds back a status or an event.
MAX_SETTLING_SECONDS = 45.0
_IDLE_WINDOW, _IDLE_SHARE = 0.5, 0.1


class Target(msgspec.Struct):
    resource: str = ""
    name: str = ""


class Request(msgspec.Struct, rename={"target": "objectRef", "at": "stageTimestamp"}):
    verb: str
    at: datetime
    target: Target = msgspec.field(default_factory=Target)


class Usage(NamedTuple):
    cpu: float  # Seconds.
    rss: float  # MiB.
    peak: float  # The highest that `rss` has been.


def usage(pid: int) -> Usage:
    cpu = psutil.Process(pid).cpu_times()
    kib = dict(re.findall(r"Vm(RSS|HWM):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))  # psutil has no peak.
    return Usage(cpu.user + cpu.system, int(kib["RSS"]) / 1024, int(kib["HWM"]) / 1024)


async def share_of_core(pid: int, seconds: float) -> float:
    began, before = anyio.current_time(), usage(pid)
    await anyio.sleep(seconds)
    return (usage(pid).cpu - before.cpu) / (anyio.current_time() - began)


async def idle(pid: int) -> None:
    with anyio.move_on_after(MAX_SETTLING_SECONDS):
        while await share_of_core(pid, _IDLE_WINDOW) > _IDLE_SHARE:
            pass


class AuditLog:
    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self._writes: list[Request] = []

    def writes(self) -> list[Request]:
        """All so far, events included and the Lease left out."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(lines + newline)
        requests = msgspec.json.Decoder(Request).decode_lines(lines)
        self._writes += [
            one for one in requests if one.verb not in ("get", "list", "watch") and one.target.resource != "leases"
        ]
        return self._writes

    async def settled(self, patience: float = MAX_SETTLING_SECONDS) -> int:
        """The number of writes, once late ones have gone out. An operator that never stops is not waited for."""
        with anyio.move_on_after(patience):
            while (quiet := self._quiet_for()) < QUIET_SECONDS:  # noqa: ASYNC110
                await anyio.sleep(QUIET_SECONDS - quiet)
        return len(self._writes)

    def _quiet_for(self) -> float:
        """Every contender has written by now: it has built a cluster."""
        return time.time() - self.writes()[-1].at.timestamp()
