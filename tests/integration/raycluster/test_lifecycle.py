"""Suspension, managedBy, Recreate, and the cleaning of Redis at deletion."""

import pytest

from sandbox import pod_states
from tests.support.kube import condition
from tests.support.manifests import raycluster, worker_group
from tests.support.raycluster_steps import (
    HOLD,
    RELEASE,
    bare_pod,
    edit,
    edit_group,
    event,
    names,
    not_ready,
    pods_ever,
    ray_labels,
    ready,
    start,
    workers,
)

FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"


async def suspended(kube, name):
    return await kube.wait_condition("RayCluster", name, "RayClusterSuspended")


@pytest.mark.parametrize("resume", [False, None], ids=["set to false", "removed"])
async def test_suspend_removes_our_pods_until_the_field_is(kube, resume):
    name = f"pause-{resume}".lower()
    await start(kube, raycluster(name, 2))
    await kube.create(bare_pod(f"{name}-guest", labels=ray_labels(name, "worker", "small")))
    await edit(kube, name, suspend=True)
    cluster = await suspended(kube, name)
    assert (cluster["status"]["state"], condition(cluster, "RayClusterProvisioned")["status"]) == ("suspended", "False")
    assert names(await kube.pods(name)) == [f"{name}-guest"]
    assert await kube.get("Service", f"{name}-head-svc")
    await event(kube, name, "DeletedPod")
    await edit(kube, name, suspend=resume)
    status = (await ready(kube, name))["status"]
    assert (status["state"], status["readyWorkerReplicas"]) == ("ready", 2)


async def test_a_cluster_born_suspended_starts_from_the_spec_that_resumes_it(kube, kubelet):
    await kube.create(raycluster("queued", 1, suspend=True))
    await suspended(kube, "queued")
    assert pods_ever(kubelet, "queued-") == []
    await edit(kube, "queued", suspend=False, headGroupSpec={"template": {"spec": {"nodeSelector": {"pool": "a"}}}})
    await ready(kube, "queued")
    assert (await kube.get("Pod", "queued-head"))["spec"]["nodeSelector"] == {"pool": "a"}


async def test_resuming_midway_does_not_abort_a_suspension(kube):
    await start(kube, raycluster("midway", 2))
    old = await workers(kube, "midway", 2)
    await kube.patch("Pod", names(old)[0], {"metadata": HOLD})
    await edit(kube, "midway", suspend=True)
    await workers(kube, "midway", 0)
    await edit(kube, "midway", suspend=False)
    await not_ready(kube, "midway", "Suspending")
    assert names(await kube.pods("midway")) == names(old)[:1]
    await kube.patch("Pod", names(old)[0], RELEASE)
    await ready(kube, "midway")
    await workers(kube, "midway", 2, without=old)


async def test_a_cluster_that_multikueue_manages_is_ignored(kube):
    redis = {"redisAddress": "redis:6379"}
    created = await kube.create(
        raycluster("remote", 1, managedBy="kueue.x-k8s.io/multikueue", gcsFaultToleranceOptions=redis)
    )
    await start(kube, raycluster("local", 1, managedBy="ray.io/kuberay-operator"))
    await event(kube, "local", "CreatedHeadPod")
    assert await kube.get("RayCluster", "remote") == created
    assert (await kube.pods("remote"), await kube.get("Service", "remote-head-svc"), await kube.events("remote")) == (
        [],
        None,
        [],
    )


async def test_recreate_restarts_every_pod_but_only_for_edits_that_shape_one(kube, kubelet):
    await start(kube, raycluster("rebuilt", 1, upgradeStrategy={"type": "Recreate"}))
    await edit(kube, "rebuilt", headServiceAnnotations={"a": "1"})
    await edit_group(kube, "rebuilt", replicas=2)
    await ready(kube, "rebuilt")
    old = await kube.pods("rebuilt")
    assert len(pods_ever(kubelet, "rebuilt-")) == 3

    await kube.patch("Pod", "rebuilt-head", {"metadata": HOLD})
    template = worker_group()["template"]
    template["spec"]["containers"][0]["image"] = "ray:next"
    await edit_group(kube, "rebuilt", template=template)
    await not_ready(kube, "rebuilt", "HeadPodTerminating")
    assert names(await kube.pods("rebuilt")) == ["rebuilt-head"]

    await kube.patch("Pod", "rebuilt-head", RELEASE)
    assert condition(await ready(kube, "rebuilt"), "PodsUpToDate")["status"] == "True"
    assert {pod["spec"]["containers"][0]["image"] for pod in await workers(kube, "rebuilt", 2, without=old)} == {
        "ray:next"
    }
    assert len(pods_ever(kubelet, "rebuilt-")) == 6


async def with_redis(kube, kubelet, name, cleanup=None, annotations=None):
    """A ready cluster, whose cleanup pod will take the state `cleanup`."""
    kubelet.steer({"ray.io/cluster": name, "ray.io/node-type": "redis-cleanup"}, cleanup)
    body = raycluster(name, 1, gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    body["metadata"]["annotations"] = annotations or {}
    cluster = await start(kube, body)
    assert (cluster["metadata"]["finalizers"], cluster["metadata"]["generation"]) == ([FINALIZER], 1)
    return cluster


async def test_redis_is_cleaned_by_a_job_once_the_head_is_gone(kube, kubelet):
    await with_redis(kube, kubelet, "cleaned")
    await kube.patch("Pod", "cleaned-head", {"metadata": HOLD})
    await kube.delete("RayCluster", "cleaned")
    await event(kube, "cleaned", "DeletedPod")
    assert await kube.get("Job", "cleaned-redis-cleanup") is None
    await kube.patch("Pod", "cleaned-head", RELEASE)
    await event(kube, "cleaned", "CreatedRedisCleanupJob")
    assert await kube.get("RayCluster", "cleaned")
    kubelet.steer({"ray.io/cluster": "cleaned"}, pod_states.ended(0))
    await kube.wait_gone("RayCluster", "cleaned")
    await kube.wait_gone("Job", "cleaned-redis-cleanup")
    assert [entry for entry in await kube.events("cleaned") if entry["type"] == "Warning"] == []


async def test_a_failed_cleanup_ends_the_deletion_with_a_warning(kube, kubelet):
    cluster = await with_redis(kube, kubelet, "unclean", pod_states.ended(1))
    await kube.delete("RayCluster", "unclean")
    await kube.wait_gone("RayCluster", "unclean")
    assert cluster["metadata"]["uid"] in (await event(kube, "unclean", "RedisCleanupFailed"))["note"]


async def test_a_head_that_never_ends_cannot_hang_the_deletion(kube, kubelet):
    await with_redis(kube, kubelet, "hung", annotations={"ray.io/gcs-ft-deletion-timeout": "1"})
    await kube.patch("Pod", "hung-head", {"metadata": HOLD})
    await kube.delete("RayCluster", "hung")
    await kube.wait_gone("RayCluster", "hung")
    assert (await event(kube, "hung", "ForceDeletedStuckCluster"))["type"] == "Warning"


async def test_switching_fault_tolerance_off_leaves_no_finalizer_for_ever(kube, kubelet):
    await with_redis(kube, kubelet, "switched")
    await edit(kube, "switched", gcsFaultToleranceOptions=None)
    await kube.delete("RayCluster", "switched")
    await kube.wait_gone("RayCluster", "switched")
    await event(kube, "switched", "RedisCleanupSkipped")


async def test_a_foreground_deletion_cleans_redis_too(kube, kubelet):
    await with_redis(kube, kubelet, "foreground", pod_states.ended(0))
    await kube.kubectl("delete", "raycluster", "foreground", "--cascade=foreground", "--timeout=60s")
    assert len(pods_ever(kubelet, "foreground-redis-cleanup")) == 1
