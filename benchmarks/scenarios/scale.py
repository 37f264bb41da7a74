"""rayop alone at scale: the cost of each object, and of having many.

A cost for each object is taken at one size, and again once the same operator has grown to ten times it. Both count
from before the first object: all CPU time since then, and all growth of the peak of resident memory.
"""

import statistics
from collections.abc import Awaitable, Callable

import anyio

from benchmarks import meter, workloads
from benchmarks.bench import Bench, Figures, each, has_ready_workers, is_running
from benchmarks.scenarios.changes import serve
from sandbox import pod_states

_HUGE, _HUGE_WORKERS = "huge", 1000  # Before it grows tenfold.
_WINDOW_SECONDS = 12
_SETTLING_SECONDS = 90  # Until an answer of Ray's that stays the same is polled at the slowest pace.


async def _tenfold(bench: Bench, noun: str, size: int, grow: Callable[[int, int], Awaitable[object]]) -> Figures:
    """`grow` takes the number that there are, and the number that there shall be."""
    await bench.audit.settled()
    figures, empty = {}, meter.usage(bench.pid)
    for present, wanted in ((0, size), (size, 10 * size)):
        await grow(present, wanted)
        await bench.audit.settled()
        now = meter.usage(bench.pid)
        figures[f"CPU ms a {noun}, of {wanted:,}"] = 1000 * (now.cpu - empty.cpu) / wanted
        figures[f"KiB a {noun}, of {wanted:,}"] = 1024 * (now.peak - empty.peak) / wanted
    return dict(sorted(figures.items(), key=lambda item: item[0].split()[0])) | {"peak MiB": now.peak}


async def per_cluster(bench: Bench) -> Figures:
    """100 clusters of 1 worker, then 1,000."""

    async def grow(present: int, wanted: int) -> None:
        await bench.build([workloads.cluster(f"many-{number}", 1) for number in range(present, wanted)])

    return await _tenfold(bench, "cluster", bench.sized(100), grow)


async def steady(bench: Bench) -> Figures:
    """Those 1,000 clusters and 100 RayServices are left alone. CPU is taken at once, and after 90 s."""
    await serve(bench, bench.names("steady", 100))
    async with bench.metered() as costs:
        fresh = await meter.share_of_core(bench.pid, _WINDOW_SECONDS)
        await anyio.sleep(bench.sized(_SETTLING_SECONDS - _WINDOW_SECONDS))
        settled = await meter.share_of_core(bench.pid, _WINDOW_SECONDS)
    shares = {"% of a core, at once": 100 * fresh, "% of a core, after 90 s": 100 * settled}
    return {"API writes": costs["API writes"], **shares, "peak MiB": costs["peak MiB"]}


async def per_pod(bench: Bench) -> Figures:
    """One group of 1,000 workers, then 10,000."""

    async def grow(present: int, wanted: int) -> None:
        if present:
            bench.expect_pods(created=wanted - present)
            await bench.edit(bench.clusters, _HUGE, "workerGroupSpecs/0/replicas", wanted)
        else:
            await bench.create([workloads.cluster(_HUGE, wanted)])
        await bench.until(bench.clusters, _HUGE, has_ready_workers(wanted))

    return await _tenfold(bench, "pod", bench.sized(_HUGE_WORKERS), grow)


async def burst(bench: Bench) -> Figures:
    """1,000 pod events in that cluster of 10,000: 500 workers turn unready, then ready again."""
    workers = [pod.key for pod in bench.kubelet.pods if pod.key.name.startswith(f"{_HUGE}-group-")]
    chosen, operator = workers[: bench.sized(500)], bench.operators[-1]

    async def turn(state: pod_states.State, ready: int) -> None:
        await each(chosen, lambda key: bench.kubelet.set(key, state))
        await bench.until(bench.clusters, _HUGE, has_ready_workers(ready))

    before = await operator.metric("controller_runtime_reconcile_total")
    async with bench.metered("s") as figures:
        await turn(pod_states.UNREADY, len(workers) - len(chosen))
        await turn(pod_states.READY, len(workers))
    return {"passes": await operator.metric("controller_runtime_reconcile_total") - before, **figures}


async def restart(bench: Bench) -> Figures:
    """A new process starts beside those 10,000 pods. It acts once a cluster that was created meanwhile has a pod."""
    await bench.operators[-1].stop()
    name, written, seen = "after-restart", len(bench.audit.writes()), len(bench.kubelet.seen)
    await bench.create([workloads.cluster(name, 1)])
    began = anyio.current_time()
    await bench.start_operator()
    await bench.poll(lambda: len(bench.kubelet.seen) > seen, "the first pod")
    acting = anyio.current_time() - began
    await meter.idle(bench.pid)
    await bench.audit.settled()
    needless = sum(not write.target.name.startswith(name) for write in bench.audit.writes()[written:])
    spent = meter.usage(bench.pid)
    return {"s to acting": acting, "writes to unchanged objects": needless, "CPU s": spent.cpu, "peak MiB": spent.peak}


async def per_group(bench: Bench) -> Figures:
    """One cluster of 50 groups with 1 worker each, then 500."""

    async def grow(present: int, wanted: int) -> None:
        if present:
            bench.expect_pods(created=wanted - present)
            await bench.edit(bench.clusters, "groups", "workerGroupSpecs", workloads.worker_groups(1, wanted))
        else:
            await bench.create([workloads.cluster("groups", 1, groups=wanted)])
        await bench.until(bench.clusters, "groups", has_ready_workers(wanted))

    return await _tenfold(bench, "group", bench.sized(50), grow)


async def unrelated(bench: Bench) -> Figures:
    """10,000 pods and 10,000 Secrets that are not Ray's are created."""
    names, kinds = bench.names("other", 10_000), (workloads.other_pod, workloads.other_secret)
    bench.kubelet.steer(workloads.other_pod("")["metadata"]["labels"], None)  # To spare the API server.
    await bench.audit.settled()
    began, before = anyio.current_time(), meter.usage(bench.pid)
    await bench.create([kind(name) for kind in kinds for name in names])
    await bench.pods_as_wanted()
    after = meter.usage(bench.pid)
    share = (after.cpu - before.cpu) / (anyio.current_time() - began)
    return {"% of a core": 100 * share, "MiB more": after.peak - before.peak}


async def per_job(bench: Bench) -> Figures:
    """200 running HTTPMode RayJobs, each on a head of its own, then 2,000. The CPU time includes polling meanwhile."""

    async def grow(present: int, wanted: int) -> None:
        names = [f"running-{number}" for number in range(present, wanted)]
        await bench.create([workloads.job(name, workers=0) for name in names])
        await bench.until_all(bench.jobs, names, is_running)

    return await _tenfold(bench, "job", bench.sized(200), grow)


async def polling(bench: Bench) -> Figures:
    """Those 2,000 jobs run on for 12 s. Then a cluster of 4 workers is created, 5 times in turn."""

    def polls() -> int:
        return sum(head.requests for head in bench.ray.heads.values())

    await bench.audit.settled()
    before = polls()
    share = await meter.share_of_core(bench.pid, _WINDOW_SECONDS)
    rate = (polls() - before) / _WINDOW_SECONDS
    times = [await bench.build([workloads.cluster(f"beside-{number}", 4)]) for number in range(5)]
    return {
        "% of a core": 100 * share,
        "polls a second": rate,
        "median s for a new cluster": statistics.median(times),
        "worst s for a new cluster": max(times),
    }
