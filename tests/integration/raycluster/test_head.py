"""The head pod and its Service."""

import pytest

from sandbox import pod_states
from tests.support.kube import RESOURCES, condition
from tests.support.manifests import raycluster
from tests.support.otlp import otlp_receiver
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
    replaced,
    start,
    uids,
    workers,
)
from tests.support.waiting import eventually


async def test_the_head_pod_is_named_after_its_cluster(kube):
    for name in ("plain", "n" * 53):
        body = raycluster(name)
        body["spec"]["headGroupSpec"]["template"]["metadata"] = {"name": "ignored"}
        cluster = await start(kube, body)
        assert names(await kube.pods(name)) == [f"{name}-head"] == [cluster["status"]["head"]["podName"]]


async def test_two_head_pods_fail_the_reconcile_until_the_extra_one_is_deleted(world):
    kube, reason = world.kube, "DuplicateHeadPods"
    async with otlp_receiver() as traces:
        operator = await world.start_operator(env=traces.env)
        await start(kube, raycluster("two", 1))
        assert await operator.metric("rayop_reconcile_errors_total", reason=reason) == 0

        await kube.create(bare_pod("extra", labels=ray_labels("two")))
        await not_ready(kube, "two", reason, "(extra, two-head)", "keep two-head")
        line, *_ = await eventually(lambda: operator.logs("reconcile_failed", reason=reason))
        assert (line["level"], line["kind"], line["namespace"], line["name"]) == (
            "error",
            "RayCluster",
            kube.namespace,
            "two",
        )
        assert (line["head_pods"], line["keep"]) == (["extra", "two-head"], "two-head")
        warning = await event(kube, "two", reason)
        assert (warning["type"], warning["note"]) == ("Warning", line["error"])
        assert await operator.metric("rayop_reconcile_errors_total", kind="RayCluster", reason=reason) >= 1
        assert await operator.metric("controller_runtime_terminal_reconcile_errors_total", controller="raycluster") >= 1
        (span,) = await eventually(
            lambda: [span for span in traces.spans if span.trace_id == line["trace_id"] and not span.parent_id]
        )
        assert (span.error, span.attributes["error.type"]) == (line["error"], reason)

        await edit_group(kube, "two", replicas=2)
        await not_ready(kube, "two", reason)
        assert len(await kube.pods("two", "head")) == 2
        assert len(await kube.pods("two", "worker")) == 1

        await kube.delete("Pod", "extra")
        assert (await ready(kube, "two"))["status"]["readyWorkerReplicas"] == 2
        assert pods_ever(world.kubelet, "two-head") == ["two-head"]


@pytest.mark.parametrize("version", ["v1", "v1alpha1"])
async def test_head_service_annotations_reach_the_service_also_when_edited_or_removed(kube, version):
    name, resource = f"noted-{version}", RESOURCES["RayCluster"]._replace(api_version=f"ray.io/{version}")

    async def shows(expected):
        def theirs(service):
            return {key: value for key, value in service["metadata"]["annotations"].items() if "rayop.io/" not in key}

        await kube.wait("Service", f"{name}-head-svc", lambda service: theirs(service) == expected)

    await kube.create(
        raycluster(name, headServiceAnnotations={"a": "1", "b": "2"}) | {"apiVersion": resource.api_version}
    )
    await shows({"a": "1", "b": "2"})
    await kube.client.patch(
        resource, kube.key(name), {"spec": {"headServiceAnnotations": {"a": "9", "b": None, "c": "3"}}}
    )
    await shows({"a": "9", "c": "3"})
    await kube.client.patch(resource, kube.key(name), {"spec": {"headServiceAnnotations": None}})
    await shows({})


async def test_a_dead_head_is_replaced_and_its_workers_stay(kube, kubelet):
    await start(kube, raycluster("dies", 1))
    head, before = await kube.get("Pod", "dies-head"), await workers(kube, "dies", 1)
    await kubelet.set(kube.key("dies-head"), pod_states.ended())
    await replaced(kube, head)
    address = (await kube.wait("Pod", "dies-head", lambda pod: pod["status"]["podIP"]))["status"]["podIP"]
    await kube.wait("RayCluster", "dies", lambda cluster: cluster["status"]["head"]["podIP"] == address)
    assert uids(await workers(kube, "dies", 1)) == uids(before)
    assert "code 1" in (await event(kube, "dies", "DeletedHeadPod"))["note"]


async def test_a_terminating_head_is_reported_and_replaced_once_it_is_gone(kube):
    await start(kube, raycluster("slow"))
    head = await kube.patch("Pod", "slow-head", {"metadata": HOLD})
    await kube.delete("Pod", "slow-head")
    cluster = await not_ready(kube, "slow", "HeadPodTerminating", "slow-head")
    assert (cluster["status"]["state"], condition(cluster, "HeadPodReady")["status"]) == ("ready", "False")
    await kube.patch("Pod", "slow-head", RELEASE)
    await replaced(kube, head)
    await ready(kube, "slow")


async def test_a_provisioned_head_is_not_replaced_when_the_cluster_forbids_it(kube, kubelet):
    body = raycluster("once")
    body["metadata"]["annotations"] = {"ray.io/disable-provisioned-head-restart": "true"}
    await start(kube, body)
    await kube.delete("Pod", "once-head")
    await not_ready(kube, "once", "HeadPodLost")
    assert pods_ever(kubelet, "once-") == ["once-head"]


async def test_a_cluster_made_again_under_its_name_takes_nothing_of_the_old_one(kube):
    await start(kube, raycluster("again", 1))
    old = await kube.pods("again")
    await kube.delete("RayCluster", "again")
    cluster = await start(kube, raycluster("again", 1))
    await workers(kube, "again", 1, without=old)
    for child in (*await kube.pods("again"), await kube.get("Service", "again-head-svc")):
        assert child["metadata"]["ownerReferences"][0]["uid"] == cluster["metadata"]["uid"]


async def test_a_renamed_head_service_stays_until_no_worker_uses_it(kube):
    await start(kube, raycluster("moved", 1))
    (old,) = await workers(kube, "moved", 1)
    await edit(kube, "moved", headGroupSpec={"headService": {"metadata": {"name": "elsewhere"}}})
    assert (await ready(kube, "moved"))["status"]["head"]["serviceName"] == "elsewhere"
    assert await kube.get("Service", "moved-head-svc")
    await kube.delete("Pod", old["metadata"]["name"])
    (new,) = await workers(kube, "moved", 1, without=[old])
    assert f"--address=elsewhere.{kube.namespace}.svc" in new["spec"]["containers"][0]["args"][0]
    await kube.wait_gone("Service", "moved-head-svc")


async def test_the_head_service_selects_a_head_with_labels_of_its_own(kube):
    body = raycluster("own-labels")
    body["spec"]["headGroupSpec"]["template"]["metadata"] = {
        "labels": {"ray.io/identifier": "x", "app.kubernetes.io/created-by": "y"}
    }
    await start(kube, body)
    service = await kube.get("Service", "own-labels-head-svc")
    assert names(await kube.list("Pod", service["spec"]["selector"])) == ["own-labels-head"]
