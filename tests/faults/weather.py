"""Faults that every schedule of a round meets at once."""

import random

import anyio

_WATCHED = ("pods", "pods", "rayclusters", "rayclusters", "rayjobs", "rayservices", "services", "jobs", "secrets", None)


async def delay(proxy, resource, seconds):
    proxy.watch_delay = seconds / 3
    await anyio.sleep(seconds)
    proxy.watch_delay = 0


async def hold(proxy, resource, seconds):
    with proxy.hold_watches(resource):
        await anyio.sleep(seconds)


async def cut(proxy, resource, seconds):
    with proxy.hold_watches(resource):
        await anyio.sleep(seconds / 2)
        proxy.cut_watches(resource)


async def expire(proxy, resource, seconds):
    with proxy.hold_watches(resource):
        await anyio.sleep(seconds)
        proxy.expire_watches(resource)


async def stall(proxy, resource, seconds):
    proxy.stall_watches(resource or "pods")


async def fail_reads(proxy, resource, seconds):
    faults = [proxy.refuse(500, verb, times=3) for verb in ("get", "list", "watch")]
    await expire(proxy, resource, 0)
    await anyio.sleep(seconds)
    for fault in faults:
        fault.times = 0


async def partition(proxy, resource, seconds):
    with proxy.partition():
        await anyio.sleep(seconds / 2)


def spells(seed, rounds=1):
    """Each kind of spell, `rounds` times over, with a resource and a length."""
    chance, kinds = random.Random(seed), [delay, hold, cut, expire, stall, fail_reads, partition] * rounds
    chance.shuffle(kinds)
    return [(kind, chance.choice(_WATCHED), chance.uniform(0.5, 3)) for kind in kinds]
