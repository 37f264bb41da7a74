"""From a real KubeRay to rayop, back, and to rayop again, while everything keeps running."""

from contextlib import AsyncExitStack

import pytest

from tests.support.kube import condition
from tests.support.raycluster_steps import edit, edit_group, ready, told, uids, workers
from tests.support.rayservices import active, pending
from tests.support.waiting import eventually
from tests.takeover.operators import REQUESTS, apply_rayops_crds
from tests.takeover.workloads import SLOW

RECREATE = {"type": "Recreate"}
LEFT = ("NeedsAttention", "True", "LeftByKubeRay")


@pytest.mark.timeout(1800)
async def test_nothing_is_disturbed_by_taking_over_and_handing_back(world, operators, workloads, on_kuberays_crds):
    kube = world.kube
    async with AsyncExitStack() as streams:
        await workloads.prepare()
        await workloads.start_cluster("old-recreate", upgradeStrategy=RECREATE)
        await workloads.start_cluster("old-plain", groups=("small", "removed"))
        await workloads.start_cluster("old-asleep", suspend=True)
        old_job = await workloads.start_job("old-job")
        old_service = await workloads.start_service("old-service")
        await streams.enter_async_context(workloads.requests_to("old-service"))
        await leave_untidy(kube, old_service)
        await operators.kuberay_has_seen_everything()

        before = await census(kube)
        await operators.take_over()
        await check_adopted(kube, operators, old_service, before)
        await workloads.finish_job("old-job", old_job)
        assert bool(condition(await kube.get("RayJob", "old-job"), "Complete")) != on_kuberays_crds
        await operators.rayop_falls_silent()
        await release_cluster(kube, "old-job", old_job)

        await workloads.start_cluster("new-recreate", upgradeStrategy=RECREATE)
        new_job = await workloads.start_job("new-job")
        new_service = await workloads.start_service("new-service")
        await streams.enter_async_context(workloads.requests_to("new-service"))
        await operators.rayop_falls_silent()

        before = await census(kube)
        await operators.hand_back()
        await check_handed_back(kube, operators, new_service, before)
        await workloads.finish_job("new-job", new_job)
        await scale_up(kube, "new-recreate", 2)
        if on_kuberays_crds:
            await apply_rayops_crds(kube)
        await operators.kuberay_has_seen_everything()

        before = await census(kube)
        await operators.take_over()
        await check_adopted(kube, operators, old_service, before)
        await kube.wait_condition("RayJob", "new-job", "Complete")
        await scale_up(kube, "new-recreate", 3)
        await check_an_edit_tidies_up(kube)


@pytest.mark.parametrize("simulated", [True], ids=["simulated"])
async def test_recreate_acts_only_on_a_new_template_whoever_made_or_stamped_the_pods(world, operators, workloads):
    kube, relabelled = world.kube, {"template": {"metadata": {"labels": {"edited": "true"}}}}

    async def recreate(name):
        old = await kube.pods(name)
        await edit(kube, name, headGroupSpec=relabelled)
        await ready(kube, name)
        assert not uids(old) & uids(await kube.pods(name))

    await workloads.start_service("service")
    for name in ("annotated", "recreated", "healed"):
        await workloads.start_cluster(name, upgradeStrategy=RECREATE)
    await operators.take_over()
    await workloads.start_cluster("untouched", upgradeStrategy=RECREATE)
    await edit(kube, "annotated", headServiceAnnotations={"a": "1"})  # Only KubeRay's hash covers this.
    await recreate("recreated")
    await recreate("healed")
    await operators.rayop_falls_silent()

    before = await census(kube)
    await operators.hand_back()
    for name in ("recreated", "healed", "untouched"):
        await kube.wait("Pod", f"{name}-head", stamped_by_kuberay)
    await operators.kuberay_has_seen_everything()
    assert await census(kube) == before
    await kube.delete("Pod", "healed-head")
    await kube.wait("RayCluster", "healed", lambda cluster: cluster["status"]["head"]["podName"] != "healed-head")

    before = await census(kube)
    await operators.take_over()
    await operators.rayop_falls_silent()
    assert await census(kube) == before
    await recreate("untouched")


async def leave_untidy(kube, service):
    """Three edits that KubeRay ignores."""
    await kube.patch("RayCluster", "old-plain", [{"op": "remove", "path": "/spec/workerGroupSpecs/1"}])
    await edit(kube, "old-asleep", suspend=None)
    await service.set({"workerGroupSpecs/0/replicas": 1})
    await service.until(lambda one: one["status"]["observedGeneration"] == one["metadata"]["generation"])


async def census(kube):
    """Whatever would differ if a workload had been restarted, replaced, resized, resumed or moved."""
    found = {}
    for kind in ("Pod", "RayCluster", "Job", "Service"):
        for obj in await kube.list(kind):
            meta, containers = obj["metadata"], obj.get("status", {}).get("containerStatuses", ())
            restarts = sum(container.get("restartCount", 0) for container in containers)
            routing = obj["spec"] if kind == "Service" else None
            found[kind, meta["name"]] = (meta["uid"], meta.get("deletionTimestamp"), restarts, routing)
    for service in await kube.list("RayService"):
        found["RayService", service["metadata"]["name"]] = (active(service), pending(service))
    return found


async def check_adopted(kube, operators, untidy_service, before):
    await told(kube, "old-plain", *LEFT, "worker group removed")
    await told(kube, "old-asleep", *LEFT, "set it to false")
    await untidy_service.says(*LEFT, words="workerGroupSpecs[small].replicas")
    for name in ("old-plain", "old-asleep", untidy_service.name):
        await eventually(lambda name=name: kube.events(name, "LeftByKubeRay"))
    await operators.rayop_falls_silent()
    assert await census(kube) == before
    assert await operators.rayop.metric(REQUESTS, method="DELETE") == 0

    for kind in ("RayCluster", "RayService", "RayJob"):
        for obj in await kube.list(kind):
            name = obj["metadata"]["name"]
            if name not in ("old-plain", "old-asleep", untidy_service.name):
                assert not condition(obj, "NeedsAttention"), name
            if kind != "RayJob" and name != "old-asleep":
                assert condition(obj, "Ready")["status"] == "True", name
            if kind == "RayCluster":
                assert condition(obj, "PodsUpToDate")["status"] == "True" or name == "old-plain", name


def stamped_by_kuberay(obj):
    return not obj["metadata"]["annotations"]["ray.io/kuberay-version"].startswith("rayop")


async def check_handed_back(kube, operators, new_service, before):
    await kube.wait("Pod", "new-recreate-head", stamped_by_kuberay)
    await kube.wait("RayCluster", active(await new_service.get()), stamped_by_kuberay)
    await operators.kuberay_has_seen_everything()
    assert await census(kube) == before
    assert await operators.kuberay.metric(REQUESTS, method="DELETE") == 0


async def release_cluster(kube, name, status):
    """Have the operator clean up after a finished job, which also spares the node a Ray head."""
    await kube.patch("RayJob", name, {"spec": {"shutdownAfterJobFinishes": True}})
    await kube.wait_gone("RayCluster", status["rayClusterName"])

    async def gone():
        left = await kube.list("Service", {"ray.io/cluster": status["rayClusterName"]})
        names = {service["metadata"]["name"] for service in left} - {f"{name}-head-svc"}
        return not names and not await kube.pods(status["rayClusterName"])

    await eventually(gone, SLOW)


async def scale_up(kube, name, replicas):
    """The operator in charge adds a worker, and restarts no other pod."""
    before = await census(kube)
    await edit_group(kube, name, replicas=replicas)
    await kube.wait("RayCluster", name, lambda cluster: cluster["status"]["readyWorkerReplicas"] == replicas, SLOW)
    after = await census(kube)
    assert {key: after.get(key) for key in before} == before
    assert len(after) == len(before) + 1


async def check_an_edit_tidies_up(kube):
    await edit(kube, "old-plain", headServiceAnnotations={"edited": "true"})
    await workers(kube, "old-plain", 1)
    await edit(kube, "old-asleep", suspend=False)
    await ready(kube, "old-asleep")
