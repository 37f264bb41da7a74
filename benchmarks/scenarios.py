"""What is measured. Each scenario returns its figures by name; lower is better."""

import statistics
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import anyio

from benchmarks import workloads
from benchmarks.bench import Bench, Figures
from rayop.api.rayjob import RayJob


async def single(bench: Bench) -> Figures:
    """A cluster of 4 workers, 20 times in turn."""
    times = [await bench.build({f"single-{number}": 4}) for number in range(20)]
    return {"median ms to ready": 1000 * statistics.median(times)}


async def fleet(bench: Bench) -> Figures:
    """200 clusters of 4 workers at once."""
    return {"s to ready": await bench.build({f"fleet-{number}": 4 for number in range(200)})}


async def wide(bench: Bench) -> Figures:
    """One cluster of 2,000 workers, and a small one created meanwhile."""
    figures = {"s to ready": 0.0}

    async def beside() -> None:
        await bench.pods_seen(200)
        figures["s for the small one"] = await bench.build({"small": 4})

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(beside)
        figures["s to ready"] = await bench.build({"wide": 2000})
    return figures


async def large(bench: Bench) -> Figures:
    """100 clusters of 100 pods at once."""
    return {"s to ready": await bench.build({f"large-{number}": 99 for number in range(100)})}


async def jobs(bench: Bench) -> Figures:
    """200 two-second HTTPMode RayJobs, each with a cluster of 1 worker."""
    bench.ray.job_seconds, names, began = 2, [f"job-{number}" for number in range(200)], anyio.current_time()
    await bench.create([workloads.job(name) for name in names])
    for name in names:
        await bench.until(bench.jobs, name, _is_complete)
    return {"s to complete": anyio.current_time() - began}


async def hung(bench: Bench) -> Figures:
    """50 jobs end, a tenth of a second apart, while 10 other heads do not answer."""
    names = [f"job-{number}" for number in range(60)]
    await bench.create([workloads.job(name) for name in names])
    running = [await bench.until(bench.jobs, name, lambda job: job.status.job_status == "RUNNING") for name in names]
    for job in running[:10]:
        bench.ray.head(job.status.dashboard_url).hung = True
    delays = []

    async def finish(job: RayJob, after: float) -> None:
        await anyio.sleep(after)
        bench.ray.head(job.status.dashboard_url).set_job(job.status.job_id, "SUCCEEDED")
        ended = anyio.current_time()
        await bench.until(bench.jobs, job.key.name, _is_complete)
        delays.append(anyio.current_time() - ended)

    async with anyio.create_task_group() as tasks:
        for number, job in enumerate(running[10:]):
            tasks.start_soon(finish, job, 3 + number / 10)
    return {"median s to notice": statistics.median(delays), "worst s to notice": max(delays)}


async def failover(bench: Bench) -> Figures:
    """SIGTERM to the leader, then a cluster for the standby to build."""
    await bench.start_operator()
    await anyio.sleep(5)  # A standby has been up for a while. KubeRay's gives no sign that it is warm.
    began = anyio.current_time()
    await bench.operators[0].stop()
    await bench.build({"after": 4})
    return {"s to ready": anyio.current_time() - began}


def _is_complete(job: RayJob) -> bool:
    return job.status.job_deployment_status == "Complete"


class Scenario(NamedTuple):
    run: Callable[[Bench], Awaitable[Figures]]
    round_trips: tuple[float, ...] = (0.0,)  # Seconds added between the operator and the API server.
    has_limit: bool = False
    has_costs: bool = False


SCENARIOS = {
    "single": Scenario(single, (0.0, 0.02), has_limit=True),
    "fleet": Scenario(fleet, (0.0, 0.02), has_limit=True, has_costs=True),
    "wide": Scenario(wide, (0.0, 0.02), has_limit=True, has_costs=True),
    "large": Scenario(large, has_limit=True, has_costs=True),
    "jobs": Scenario(jobs, has_costs=True),
    "hung": Scenario(hung),
    "failover": Scenario(failover),
}
