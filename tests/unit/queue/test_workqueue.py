import math
import tracemalloc
from contextlib import asynccontextmanager, suppress

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from rayop.queue import ShutDown, WorkQueue
from rayop.queue.workqueue import MAX_OVERTAKES, RETRY_BURST, RETRY_QPS
from tests.support.clock import on_virtual_time


@asynccontextmanager
async def running(name="test"):
    queue = WorkQueue(name)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(queue.run)
        yield queue
        queue.shut_down()


async def drain(queue):
    """Every key that comes within a day, with its time."""
    served = []
    with anyio.move_on_after(86_400):
        while True:
            served.append((await queue.get(), round(anyio.current_time(), 6)))
            queue.done(served[-1][0])
    return served


def low(key):
    return lambda queue: queue.add(key, low_priority=True)


def add(key):
    return lambda queue: queue.add(key)


def after(key, seconds):
    return lambda queue: queue.add_after(key, seconds)


def drop(key):
    return lambda queue: queue.drop(key)


ORDERS = {
    "first in, first out": ([add("b"), add("a")], [("b", 0), ("a", 0)]),
    "a waiting key is not added twice": ([add("a"), add("b"), add("a")], [("a", 0), ("b", 0)]),
    "real changes go ahead of the start-up list": ([low("a"), add("b")], [("b", 0), ("a", 0)]),
    "a change promotes a listed key": ([low("a"), low("b"), add("b")], [("b", 0), ("a", 0)]),
    "a list does not demote a change": ([low("a"), add("b"), low("b")], [("b", 0), ("a", 0)]),
    "an earlier timer replaces a later": ([after("a", 9), after("a", 2)], [("a", 2)]),
    "a later timer leaves an earlier": ([after("a", 2), after("a", 9)], [("a", 2)]),
    "no delay is a plain add": ([after("a", 0), after("b", -1)], [("a", 0), ("b", 0)]),
    "a pass drops the key's timer": ([after("a", 5), add("a")], [("a", 0)]),
    "a dropped key loses its timer": ([after("a", 5), after("b", 6), drop("a")], [("b", 6)]),
    "keys that cannot be compared may fall due together": ([after("a", 1), after(7, 1)], [("a", 1), (7, 1)]),
}


@pytest.mark.parametrize(("steps", "served"), ORDERS.values(), ids=list(ORDERS))
@on_virtual_time
async def test_order(steps, served):
    async with running() as queue:
        for step in steps:
            step(queue)
        assert await drain(queue) == served


@on_virtual_time
async def test_a_steady_stream_of_changes_does_not_starve_the_start_up_list():
    async with running() as queue:
        queue.add("listed", low_priority=True)
        served = []
        while "listed" not in served:
            queue.add("hot")
            served.append(await queue.get())
            queue.done(served[-1])
        assert served == ["hot"] * MAX_OVERTAKES + ["listed"]


@pytest.mark.parametrize("reset", [WorkQueue.forget, WorkQueue.drop])
@on_virtual_time
async def test_backoff_doubles_for_each_key_until_it_is_reset(reset):
    async def retry(key):
        began = anyio.current_time()
        queue.add_rate_limited(key)
        queue.done(await queue.get())
        return anyio.current_time() - began

    async with running() as queue:
        assert [await retry("a") for _ in range(20)] == pytest.approx([min(0.005 * 2**n, 300) for n in range(20)])
        assert await retry("b") == pytest.approx(0.005)
        reset(queue, "a")
        assert await retry("a") == pytest.approx(0.005)


@on_virtual_time
async def test_the_bucket_spreads_the_retries_of_many_keys():
    async with running() as queue:
        for key in range(RETRY_BURST + 3 * RETRY_QPS):
            queue.add_rate_limited(key)
        times = [time for _, time in await drain(queue)]
        assert (times.count(0.005), times[-1]) == (RETRY_BURST, 3)


@on_virtual_time
async def test_shutdown_wakes_every_worker_and_lets_work_in_hand_finish():
    stopped = []

    async def idle(name):
        with pytest.raises(ShutDown):
            await queue.get()
        stopped.append(name)

    async with running() as queue, anyio.create_task_group() as tasks:
        queue.add("in hand")
        queue.add(await queue.get())
        for name in range(3):
            tasks.start_soon(idle, name)
        await anyio.sleep(1)
        queue.shut_down()
        queue.done("in hand")
    await idle("late")
    assert stopped == [0, 1, 2, "late"]


@on_virtual_time
async def test_a_worker_cancelled_as_it_is_woken_loses_no_key():
    async with running() as queue:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(queue.get)
            await anyio.sleep(1)
            tasks.cancel_scope.cancel()
            queue.add("a")
        assert await drain(queue) == [("a", 1)]


@on_virtual_time
async def test_replaced_timers_and_dropped_keys_leave_nothing_behind():
    queue = WorkQueue("test")
    queue.add_after("soonest", 1)  # Keeps the stale entries from surfacing.
    tracemalloc.start()
    for n in range(5_000):
        queue.add_after("one key", 1e6 - n)
        queue.add_rate_limited(n)
        queue.drop(n)
    retained, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained < 50_000


@on_virtual_time
async def test_series():
    def sample(name, **labels):
        return REGISTRY.get_sample_value(f"workqueue_{name}", {"name": "series", "controller": "series", **labels})

    async with running("series") as queue:
        for step in (add("a"), add("a"), add("b"), add("c"), low("d")):
            step(queue)
        await queue.get()
        assert (sample("adds_total"), sample("depth", priority="0"), sample("depth", priority="-100")) == (4, 2, 1)
        assert sample("longest_running_processor_seconds") > 0
        queue.add_rate_limited("a")
        queue.done("a")
        assert sample("unfinished_work_seconds") == 0
        counts = ("retries_total", "queue_duration_seconds_count", "work_duration_seconds_count")
        assert [sample(name) for name in counts] == [1, 1, 1]


KEYS = st.sampled_from("abc")
SECONDS = st.sampled_from([0, 0.25, 0.5, 1, 4])
CALLS = st.lists(st.tuples(SECONDS, KEYS, st.sampled_from(["add", "low", "after", "retry"]), SECONDS), max_size=40)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(calls=CALLS, workers=st.integers(1, 4), work_seconds=SECONDS)
@on_virtual_time
async def test_guarantees_hold_under_any_calls(calls, workers, work_seconds):
    in_work = set()
    owed = {}  # For each key that must run again: the earliest time that was asked for since its last pass began.

    async def work():
        with suppress(ShutDown):
            while True:
                key = await queue.get()
                assert key not in in_work, "two workers hold one key"
                assert key in owed, "a pass that nobody asked for"
                lateness = anyio.current_time() - owed.pop(key)
                assert lateness > -1e-9, "a timer fired early"
                if workers >= 3 and key not in retried:
                    assert lateness <= work_seconds + 1e-9, "a key waited though a worker was free"
                in_work.add(key)
                await anyio.sleep(work_seconds)
                in_work.remove(key)
                queue.done(key)

    retried = {key for _, key, call, _ in calls if call == "retry"}
    async with anyio.create_task_group() as tasks, running() as queue:
        for _ in range(workers):
            tasks.start_soon(work)
        for pause, key, call, delay in calls:
            await anyio.sleep(pause)
            due = anyio.current_time() + {"after": delay, "retry": 0.005}.get(call, 0)
            owed[key] = min(due, owed.get(key, math.inf))
            if call == "after":
                queue.add_after(key, delay)
            elif call == "retry":
                queue.add_rate_limited(key)
            else:
                queue.add(key, low_priority=call == "low")
        await anyio.sleep(1000)
    assert not owed, "an add was lost"
