"""Churn for FAULTS_SOAK_MINUTES: whatever the operator holds for an object must go with the object."""

import os
import signal
import sys
from statistics import median
from typing import NamedTuple

import aiohttp
import anyio
import psutil
import pytest

from tests.faults import stories
from tests.faults.rig import open_rig
from tests.faults.schedules import Schedule
from tests.support.waiting import eventually

SECONDS = 60 * float(os.environ["FAULTS_SOAK_MINUTES"])
# The operator with its own timeouts, which logs its number of tasks on SIGUSR1.
_PROGRAM = """
import asyncio, signal, structlog, rayop.cli
signal.signal(signal.SIGUSR1, lambda *_: structlog.get_logger().info("tasks", count=len(asyncio.all_tasks())))
rayop.cli.main()
"""


class Sample(NamedTuple):
    mebibytes: float
    tasks: int
    connections: int
    series: int


async def sample(operator):
    taken = len(operator.logs("tasks"))
    operator.process.send_signal(signal.SIGUSR1)
    [line] = await eventually(lambda: operator.logs("tasks")[taken:])
    async with aiohttp.request("GET", f"{operator.metrics_url}/metrics") as response:
        series = sum(not line.startswith("#") for line in (await response.text()).splitlines())
    process = psutil.Process(operator.process.pid)
    return Sample(round(process.memory_info().rss / 2**20, 1), line["count"], len(process.net_connections()), series)


async def churn(rig, seed):
    """Every story, under names never used before. Then nothing is left."""
    await rig.play(Schedule(story, seed) for story in stories.LIFE_CYCLES + stories.RANDOM_EDITS)
    assert not await rig.judge()
    for run in list(rig.runs.values())[-len(stories.LIFE_CYCLES + stories.RANDOM_EDITS) :]:
        await run.user.delete(run.user.kind, run.user.name)
    await eventually(lambda: not any(rig.witness.informers[kind].store.all() for kind in ("RayCluster", "Pod")))


@pytest.mark.timeout(SECONDS + 600)
async def test_memory_tasks_connections_and_series_stay_flat(world):
    async with open_rig(world) as rig:
        operator = await rig.start_operator(program=(sys.executable, "-c", _PROGRAM, "run"))
        samples, end = [], anyio.current_time() + SECONDS
        while anyio.current_time() < end or len(samples) < 6:
            await churn(rig, len(samples))
            samples.append(await sample(operator))
            print(len(rig.runs), "stories,", len(rig.proxy.writes()), "writes:", samples[-1])
    third = len(samples) // 3  # The first one is for warming up.
    middle, last = (Sample(*map(median, zip(*part, strict=True))) for part in (samples[third:-third], samples[-third:]))
    print("middle third:", middle, "last third:", last)
    assert last.mebibytes <= middle.mebibytes * 1.03
    assert last.tasks <= middle.tasks + 2
    assert last.connections <= middle.connections + 10  # Idle ones stay in the pool for a while.
    assert last.series <= middle.series + 10  # A status code may be met for the first time.
