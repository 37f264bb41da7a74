"""Building clusters and running jobs, side by side with KubeRay."""

import statistics

import aiohttp
import anyio

from benchmarks import meter, workloads
from benchmarks.bench import Bench, Figures, is_complete, is_running
from rayop.api.rayjob import RayJob


async def single(bench: Bench) -> Figures:
    """A cluster of 4 workers, 20 times in turn."""
    times = [await bench.build([workloads.cluster(name, 4)]) for name in bench.names("single", 20)]
    return {"median ms to ready": 1000 * statistics.median(times)}


async def fleet(bench: Bench) -> Figures:
    """200 clusters of 4 workers at once."""
    async with bench.metered("s to ready") as figures:
        await bench.build([workloads.cluster(name, 4) for name in bench.names("fleet", 200)])
    return figures


async def wide(bench: Bench) -> Figures:
    """One cluster of 2,000 workers, and a small one created once 200 pods exist."""

    async def beside(pods: int) -> None:
        await bench.poll(lambda: len(bench.kubelet.seen) >= pods, f"{pods} pods")
        figures["s for the small one"] = await bench.build([workloads.cluster("small", 4)])

    async with bench.metered() as figures, anyio.create_task_group() as tasks:
        figures["s to ready"] = 0  # So that it is listed first.
        tasks.start_soon(beside, len(bench.kubelet.seen) + bench.sized(200))
        figures["s to ready"] = await bench.build([workloads.cluster("wide", bench.sized(2000))])
    return figures


async def large(bench: Bench) -> Figures:
    """100 clusters of 100 pods at once."""
    async with bench.metered("s to ready") as figures:
        await bench.build([workloads.cluster(name, 99) for name in bench.names("large", 100)])
    return figures


async def jobs(bench: Bench) -> Figures:
    """200 two-second HTTPMode RayJobs, each with a cluster of 1 worker."""
    bench.ray.job_seconds, names = 2, bench.names("job", 200)
    async with bench.metered("s to complete") as figures:
        await bench.create([workloads.job(name) for name in names])
        await bench.until_all(bench.jobs, names, is_complete)
    bench.ray.job_seconds = None
    return figures


async def hung(bench: Bench) -> Figures:
    """50 jobs end, a tenth of a second apart, while 10 other heads do not answer."""
    silent, ending = bench.names("silent", 10), bench.names("ending", 50)
    await bench.create([workloads.job(name) for name in silent + ending])
    running = await bench.until_all(bench.jobs, silent + ending, is_running)
    for job in running[: len(silent)]:
        bench.ray.head(job.status.dashboard_url).hung = True
    delays = []

    async def finish(job: RayJob, after: float) -> None:
        await anyio.sleep(after)
        bench.ray.head(job.status.dashboard_url).set_job(job.status.job_id, "SUCCEEDED")
        ended = anyio.current_time()
        await bench.until(bench.jobs, job.key.name, is_complete)
        delays.append(anyio.current_time() - ended)

    async with anyio.create_task_group() as tasks:
        for number, job in enumerate(running[len(silent) :]):
            tasks.start_soon(finish, job, 3 + number / 10)
    return {"median s to notice": statistics.median(delays), "worst s to notice": max(delays)}


async def failover(bench: Bench) -> Figures:
    """SIGTERM to the leader, then a cluster for the standby to build."""
    leader = bench.operators[-1]
    await bench.start_operator()
    await meter.idle(bench.pid)  # KubeRay's standby gives no other sign that it has started.
    began = anyio.current_time()
    await leader.stop()
    await bench.build([workloads.cluster("after-failover", 4)])
    return {"s to ready": anyio.current_time() - began}


async def idle(bench: Bench) -> Figures:
    """Nothing exists but one cluster of 1 worker."""
    await bench.audit.settled()
    return {"RSS MiB": meter.usage(bench.pid).rss}


async def scrape(bench: Bench) -> Figures:
    """/metrics, 10 times in turn, with the objects of the scenario before."""
    times, before = [], meter.usage(bench.pid)
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for _ in range(10):
            began = anyio.current_time()
            async with session.get(f"{bench.operators[-1].metrics_url}/metrics") as response:
                await response.read()
            times.append(anyio.current_time() - began)
    cpu = meter.usage(bench.pid).cpu - before.cpu
    return {"median ms": 1000 * statistics.median(times), "CPU ms each": 1000 * cpu / len(times)}
