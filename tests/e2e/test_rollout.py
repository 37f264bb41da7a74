"""Draining and rolling updates with real Ray."""

import anyio

from tests.support.eviction import evict
from tests.support.manifests import raycluster, worker_group
from tests.support.raycluster_steps import edit, edit_group, event, names, told, uids
from tests.support.waiting import eventually

READY = 240
GROUPS = ("scaled", "rolled", "evicted")

A_TASK_IN_EACH_GROUP = f"""
import os, ray, socket, time
ray.init(logging_level="error", namespace="test", log_to_driver=False)

@ray.remote(max_retries=0)
def work():
    open("/tmp/started", "w").close()
    while not os.path.exists("/tmp/removed"):  # However slow the machine, the 30 seconds come after the removal.
        time.sleep(0.2)
    time.sleep(30)
    return socket.gethostname()

answer(*sorted(ray.get([work.options(resources={{name: 1}}).remote() for name in {GROUPS}])))
while len(reasons := [node["DeathReasonMessage"] for node in ray.nodes() if not node["Alive"]]) < 3:
    time.sleep(0.2)
assert reasons == ["its pod is being removed"] * 3, reasons

@ray.remote(resources={{"rolled": 1}}, lifetime="detached")
class Squatter:
    def arrive(self): pass

ray.get(Squatter.remote().arrive.remote())
"""


def group(name):
    spec = worker_group(name, real=True, resources={name: "1", "CPU": "1"})
    del spec["rayStartParams"]["num-cpus"]
    # Ray's own drain on SIGTERM must not be what saves the task.
    spec["template"]["spec"]["containers"][0]["env"] = [{"name": "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "value": "0"}]
    return spec


async def test_tasks_outlive_the_removal_of_their_workers_by_scale_down_rollout_and_eviction(kube, operator):
    cluster = raycluster("drain", real=True, workerGroupSpecs=[*map(group, GROUPS)], authOptions={"mode": "token"})
    cluster["metadata"]["annotations"] = {"rayop.io/rolling-update": "true", "rayop.io/drain-timeout": "20m"}
    cluster["metadata"]["annotations"]["rayop.io/protect-head"] = "true"
    await kube.create(cluster)
    await kube.wait_condition("RayCluster", "drain", timeout=READY)
    head, busy = await kube.pods("drain", "head"), names(await kube.pods("drain", "worker"))
    await kube.wait("PodDisruptionBudget", "drain-head", lambda budget: budget["status"]["currentHealthy"] == 1)
    assert not await evict(kube, "drain-head")

    async def run_tasks():
        assert await kube.answer("drain-head", A_TASK_IN_EACH_GROUP) == busy

    with anyio.fail_after(READY):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run_tasks)
            for name in busy:
                await eventually(lambda name=name: kube.kubectl("exec", name, "--", "ls", "/tmp/started"), READY)
            await edit_group(kube, "drain", 0, replicas=0)
            await edit_group(kube, "drain", 1, labels={"version": "2"})
            assert await evict(kube, next(name for name in busy if "evicted" in name))
            await told(kube, "drain", "WorkersDraining", "True", "Draining", *busy)
            await event(kube, "drain", "DrainingWorkers")  # An operator that is stopping may drop it.
            await operator.stop()
            await operator.start()
            for name in busy:
                await kube.kubectl("exec", name, "--", "touch", "/tmp/removed")

    await kube.wait_condition("RayCluster", "drain", "RollingUpdate", "False", timeout=READY)
    await kube.wait_condition("RayCluster", "drain", "WorkersDraining", "False", timeout=READY)
    await kube.wait_condition("RayCluster", "drain", timeout=READY)
    assert uids(await kube.pods("drain", "head")) == uids(head)
    assert [await kube.events(name, "FailedPreStopHook") for name in busy] == [[], [], []]

    await edit(kube, "drain", suspend=True)  # The actor would hold a drain for the whole 20 minutes.
    await kube.wait_condition("RayCluster", "drain", "RayClusterSuspended", timeout=READY)
