"""Faults that take a whole operator, or a whole namespace, with them."""

import signal

import anyio

from sandbox.proxy import open_proxy
from tests.faults import stories
from tests.faults.rig import open_rig
from tests.faults.schedules import Schedule
from tests.support.manifests import raycluster
from tests.support.rayjobs import rayjob
from tests.support.rayservices import rayservice
from tests.support.waiting import eventually


async def test_a_leader_frozen_in_mid_flight_writes_nothing_when_it_resumes(world):
    elect = ("--enable-leader-election", f"--leader-election-namespace={world.kube.namespace}")
    async with open_rig(world) as rig, open_proxy(world.operator_kubeconfig) as own:
        leader = await rig.start_operator(*elect, kubeconfig=own.kubeconfig)
        standby = await rig.start_operator(*elect, until="starting")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(rig.play, map(Schedule, (stories.cluster, stories.job_retried, stories.service)))
            await eventually(lambda: own.count("create", "pods"))
            leader.process.send_signal(signal.SIGSTOP)
            assert not rig.proxy.writes()
            await eventually(lambda: standby.logs("reconciling"))
            before = own.writes()
            assert await leader.stop(signal.SIGCONT) == 1
        assert own.writes() == before
        assert not await rig.judge()


async def test_a_namespace_deleted_in_mid_flight_is_not_held_up(world, kubeconfig):
    kube = world.kube
    # It keeps the namespace for the fixture to remove.
    anchor = {"name": "anchor", "finalizers": ["test.rayop.io/anchor"]}
    await kube.create(raycluster("anchor", suspend=True) | {"metadata": anchor})
    await world.start_operator(kubeconfig=kubeconfig)  # Its usual rights would go with the namespace.
    with_finalizers = [
        raycluster("redis", 2, gcsFaultToleranceOptions={"redisAddress": "redis:6379"}),
        rayjob("job", "K8sJobMode"),
        rayservice("service"),
    ]
    for manifest in with_finalizers:
        await kube.create(manifest)
    for manifest in with_finalizers:
        await kube.wait(manifest["kind"], manifest["metadata"]["name"], lambda obj: obj["metadata"]["finalizers"])
    await kube.kubectl("delete", "namespace", kube.namespace, "--wait=false")

    async def left():
        found = [obj for kind in ("RayCluster", "RayJob", "RayService", "Pod") for obj in await kube.list(kind)]
        assert [obj["metadata"]["name"] for obj in found] == ["anchor"]
        return True

    await eventually(left, 120)
