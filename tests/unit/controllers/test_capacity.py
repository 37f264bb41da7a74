"""How many writes are under way at once."""

from contextlib import asynccontextmanager

import anyio
import pytest

from rayop.controllers.capacity import Writers
from tests.support.clock import on_virtual_time


@asynccontextmanager
async def adapting():
    writers = Writers(None, lambda _: True)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(writers.adapt)
        yield writers, tasks
        tasks.cancel_scope.cancel()


async def keep_writing(writers, owner, seconds, under_way):
    while True:
        async with writers.slots.slot(owner):
            under_way.append(owner)
            await anyio.sleep(seconds)
            under_way.remove(owner)
        writers.created_pod(seconds)


SERVERS = {
    "a quick server": (0.005, 0.005, 8),
    "a server 20 ms away": (0.02, 0.02, 10),
    "a quick server that is busy": (0.005, 0.2, 8),
    "a webhook of 50 ms": (0.05, 0.05, 25),
    "a webhook of 200 ms": (0.2, 0.2, 32),
    "a webhook that hangs": (0.005, 1000, 32),
}


@pytest.mark.parametrize(("first", "later", "expected"), SERVERS.values(), ids=list(SERVERS))
@on_virtual_time
async def test_the_writes_under_way_for_one_cluster(first, later, expected):
    under_way = []
    async with adapting() as (writers, tasks):
        await anyio.sleep(0.01)
        writers.created_pod(first)
        for _ in range(50):
            tasks.start_soon(keep_writing, writers, "wide", later, under_way)
        await anyio.sleep(3.001)
        assert len(under_way) == expected


@on_virtual_time
async def test_a_cluster_with_a_hanging_write_keeps_its_turn_in_a_crowd():
    async with adapting() as (writers, tasks):
        tasks.start_soon(keep_writing, writers, "sick", 1000, [])
        for owner in range(30):
            tasks.start_soon(keep_writing, writers, owner, 0.02, [])
        await anyio.sleep(1)
        assert writers.slots.crowded()
        with anyio.fail_after(0.1):
            async with writers.slots.slot("sick"):
                pass
