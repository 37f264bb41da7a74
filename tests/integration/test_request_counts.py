"""Caps on the API requests that each change costs. The informers' own lists and watches are not counted."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

import anyio
import pytest

from rayop.controllers.loop import PATIENCE
from rayop.controllers.status import COALESCE_SECONDS
from rayop.kube.events import BATCH_SECONDS
from sandbox import pod_states
from sandbox.proxy import WRITES, Proxy, open_proxy
from tests.support.manifests import raycluster, worker_group
from tests.support.rayjobs import reaches, start
from tests.support.rayservices import Served, active, rayservice
from tests.support.waiting import eventually
from tests.support.world import World, open_world

QUIET_SECONDS = PATIENCE + COALESCE_SECONDS + BATCH_SECONDS + 1.5  # The rest is for a busy machine.


class Cap(NamedTuple):
    """How often a status is written depends on how pod events fall between passes, so its cap has some room."""

    writes: int  # To anything but a status or an event.
    statuses: int
    events: int
    reads: int = 0


CAPS = {
    "create a cluster of 20 workers": Cap(writes=22, statuses=5, events=1),
    "add 20 workers": Cap(writes=20, statuses=5, events=1),
    "remove 30 workers": Cap(writes=30, statuses=5, events=1),
    "suspend 10 workers": Cap(writes=11, statuses=4, events=1),
    "create 5 replicas of 4 hosts": Cap(writes=23, statuses=5, events=2),
    "delete a cluster": Cap(writes=0, statuses=0, events=0),
    "run a job by a submitter": Cap(writes=6, statuses=9, events=5),
    "run a job and delete it": Cap(writes=7, statuses=8, events=6),
    "start a service": Cap(writes=9, statuses=10, events=7),
    "upgrade a service": Cap(writes=10, statuses=10, events=9),
    "delete a service": Cap(writes=2, statuses=0, events=1),
    "restart beside a cluster, a job and a service": Cap(writes=0, statuses=0, events=0),
    "poll a job and a service twice": Cap(writes=0, statuses=0, events=0),
}


def _is_an_informers(request):
    """Only they list in pages. They do so again and again for a kind that is not installed."""
    return request.verb == "watch" or "limit" in request.query


def _column(request):
    if request.verb not in WRITES:
        return "reads"
    return "events" if request.resource == "events" else "statuses" if "/status" in request.resource else "writes"


@dataclass
class Counted:
    world: World
    proxy: Proxy

    @asynccontextmanager
    async def within(self, name):
        """The operator is at rest before the block, and is again after it."""
        before = len(self.proxy.requests)
        yield
        await self.rest()
        made = [request for request in self.proxy.requests[before:] if not _is_an_informers(request)]
        spent = Cap(*(sum(_column(request) == column for request in made) for column in Cap._fields))
        listed = "\n".join(f"{request.verb} {request.path}" for request in made)
        assert all(used <= cap for used, cap in zip(spent, CAPS[name], strict=True)), f"{name}: {spent}\n{listed}"

    async def rest(self):
        """Statuses and events are held back for a time, and nothing tells of one that is still to come."""
        written, since = None, 0.0

        def has_rested():
            nonlocal written, since
            if written != (written := len(self.proxy.writes())):
                since = anyio.current_time()
            return anyio.current_time() - since > QUIET_SECONDS

        await eventually(has_rested)


@pytest.fixture(scope="module")
async def counted(client, kubeconfig, tmp_path_factory):
    async with (
        open_world(client, kubeconfig, tmp_path_factory.mktemp("world"), simulated=True) as world,
        open_proxy(world.operator_kubeconfig) as proxy,
    ):
        await world.start_operator(kubeconfig=proxy.kubeconfig)
        yield Counted(world, proxy)


async def test_a_cluster(counted):
    kube = counted.world.kube

    async def scale(workers):
        patch = [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": workers}]
        await kube.patch("RayCluster", "sized", patch)
        await kube.wait("RayCluster", "sized", lambda one: one["status"]["readyWorkerReplicas"] == workers)

    async with counted.within("create a cluster of 20 workers"):
        await kube.create(raycluster("sized", 20))
        await kube.wait_condition("RayCluster", "sized")
    async with counted.within("add 20 workers"):
        await scale(40)
    async with counted.within("remove 30 workers"):
        await scale(10)
    async with counted.within("suspend 10 workers"):
        await kube.patch("RayCluster", "sized", {"spec": {"suspend": True}})
        await kube.wait("RayCluster", "sized", lambda one: one["status"]["state"] == "suspended")


async def test_a_multi_host_cluster(counted):
    kube = counted.world.kube
    async with counted.within("create 5 replicas of 4 hosts"):
        await kube.create(raycluster("hosts", workerGroupSpecs=[worker_group(replicas=5, numOfHosts=4)]))
        await kube.wait_condition("RayCluster", "hosts")
    async with counted.within("delete a cluster"):
        await kube.delete("RayCluster", "hosts")
        await kube.wait_gone("RayCluster", "hosts")


async def test_a_job_with_a_submitter(counted):
    async with counted.within("run a job by a submitter"):
        run = await start(counted.world, "submitted", "K8sJobMode")
        run.ray_says("SUCCEEDED")
        await run.put(await run.submitter_pod(), pod_states.ended(0))
        await reaches(counted.world.kube, "submitted", "Complete")


async def test_a_job(counted):
    kube = counted.world.kube
    async with counted.within("run a job and delete it"):
        run = await start(counted.world, "short", shutdownAfterJobFinishes=True)
        run.ray_says("SUCCEEDED")
        await reaches(kube, "short", "Complete")
        await kube.wait_gone("RayCluster", run.cluster)
        await kube.delete("RayJob", "short")
        await kube.wait_gone("RayJob", "short")


async def test_a_service(counted):
    async with counted.within("start a service"):
        served, old = await Served.ready(counted.world, rayservice("upgraded", rayClusterDeletionDelaySeconds=0))
    async with counted.within("upgrade a service"):
        await served.set({"rayVersion": "2.62.0"})
        await served.until(lambda service: active(service) not in (None, old))
        await counted.world.kube.wait_gone("RayCluster", old)
    async with counted.within("delete a service"):
        await counted.world.kube.delete("RayService", "upgraded")
        await counted.world.kube.wait_gone("RayService", "upgraded")


async def test_steady_state(counted):
    await counted.world.kube.create(raycluster("still", 1))
    served, cluster = await Served.ready(counted.world, rayservice("still-serving"))
    await served.until(lambda service: service["status"]["numServeEndpoints"] == 2)
    heads = [(await start(counted.world, "still-running")).head, served.dashboard(cluster)]
    for name in ("still", cluster):
        await counted.world.kube.wait_condition("RayCluster", name)
    await counted.rest()

    async def polled_twice():
        polled = [head.requests for head in heads]
        await eventually(lambda: all(head.requests >= was + 2 for head, was in zip(heads, polled, strict=True)))

    async with counted.within("poll a job and a service twice"):
        await polled_twice()
    await counted.world.operators[-1].stop()
    async with counted.within("restart beside a cluster, a job and a service"):
        await counted.world.start_operator(kubeconfig=counted.proxy.kubeconfig)
        await polled_twice()
