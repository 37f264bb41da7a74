"""Writes that were refused, or that the cache has yet to show, at moments too exact for seeded schedules."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from rayop.api.labels import REPLICA_INDEX
from sandbox.pod_states import READY, UNREADY
from sandbox.proxy import Fault
from tests.faults.rig import open_rig
from tests.support.manifests import raycluster, worker_group
from tests.support.rayjobs import rayjob, reaches, start
from tests.support.rayservices import Served, rayservice, serve_config, versions
from tests.support.waiting import eventually

FAULTS = {"the answer is lost": Fault("lose_answer", None, None, 1), "the cache lags past the timeout": None}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=list(FAULTS))
async def test_scaling_down_by_one_deletes_one_worker(world, fault):
    """The cache shows a deleted worker recovering before it shows it gone, so another looks like the surplus."""
    kube = world.kube
    async with open_rig(world) as rig:
        proxy, doomed = rig.proxy, set()

        async def recover_first(request, _):
            if not request.matches("delete", "pods"):
                return None
            doomed.add(request.path)
            if proxy.count("delete", "pods") == 1:
                await world.kubelet.set(kube.key(first), READY)
                await kube.wait("Pod", first, lambda pod: pod["status"]["containerStatuses"][0]["ready"])
                unseen.enter_context(proxy.hold_watches("pods"))
            return fault

        proxy.intercept = recover_first
        await rig.start_operator()
        await kube.create(raycluster("two", 2))
        await kube.wait_condition("RayCluster", "two")
        first, second = [(await kube.list("Pod", {REPLICA_INDEX: n}))[0]["metadata"]["name"] for n in "01"]
        await world.kubelet.set(kube.key(first), UNREADY)
        await kube.wait_condition("RayCluster", "two", status="False")

        looks = proxy.count("get", "pods")
        with ExitStack() as unseen:
            await kube.patch("RayCluster", "two", {"spec": {"workerGroupSpecs": [worker_group(replicas=1)]}})
            await eventually(lambda: proxy.count("get", "pods") > looks or len(doomed) > 1)
        await kube.wait_gone("Pod", first)
        await kube.wait_condition("RayCluster", "two")
        assert [pod["metadata"]["name"] for pod in await kube.pods("two", "worker")] == [second]


@pytest.mark.parametrize("fault", FAULTS.values(), ids=list(FAULTS))
async def test_a_tick_whose_job_is_gone_does_not_run_again(world, fault):
    kube = world.kube
    async with open_rig(world) as rig:
        proxy = rig.proxy

        async def hide_the_record(request, body):
            is_status = request.matches("update", "raycronjobs/status")
            if not is_status or json.loads(body)["status"]["lastScheduleTime"] == last:
                return None
            unseen.enter_context(proxy.hold_watches("raycronjobs"))
            return fault

        proxy.intercept = hide_the_record
        spec = {"schedule": "@every 100h", "jobTemplate": rayjob("tick")["spec"]}
        await kube.create({"apiVersion": "ray.io/v1", "kind": "RayCronJob", "metadata": {"name": "tick"}, "spec": spec})
        last = f"{datetime.now(UTC) - timedelta(hours=101):%Y-%m-%dT%H:%M:%SZ}"
        await kube.patch("RayCronJob", "tick", {"status": {"lastScheduleTime": last}}, "status")
        with ExitStack() as unseen:
            await rig.start_operator()
            await kube.wait("RayCronJob", "tick", lambda cron: cron["status"]["lastScheduleTime"] != last)
            [job] = await kube.list("RayJob")
            await kube.delete("RayJob", job["metadata"]["name"])
            await eventually(lambda: proxy.count("get", "raycronjobs") > 1 or proxy.count("create", "rayjobs") > 1)
            assert proxy.count("create", "rayjobs") == 1


async def test_a_reverted_upgrade_keeps_the_cluster_that_may_have_the_requests(world):
    async with open_rig(world) as rig:
        proxy, world.ray.new_application_status = rig.proxy, "RUNNING"

        async def hide_the_switch(request, _):
            if not (request.verb == "patch" and request.path.endswith("-serve-svc")):
                return None
            unseen.enter_context(proxy.hold_watches("services"))
            return FAULTS["the answer is lost"]

        async def switched():
            return await served.selected() == new

        async def looked_up_or_deleted():
            looks = [one for one in proxy.requests if one.verb == "get" and one.path.endswith("-serve-svc")]
            return len(looks) > 2 or new not in await served.clusters()

        proxy.intercept = hide_the_switch
        await rig.start_operator()
        manifest = rayservice("back", 0, rayClusterDeletionDelaySeconds=0)
        served, old = await Served.ready(world, manifest)
        with ExitStack() as unseen:
            new = await served.upgrade()
            await eventually(switched)
            await served.set({"rayVersion": manifest["spec"]["rayClusterConfig"]["rayVersion"]})
            await served.switched_to(old)
            await eventually(looked_up_or_deleted)
            assert new in await served.clusters()
            proxy.intercept = None
        await world.kube.wait_gone("RayCluster", new)
        assert await served.selected() == old


async def test_no_serve_config_is_sent_while_the_record_of_the_last_is_unseen(world):
    """Nothing would mark that record as in doubt, and an edit that is then undone would never be sent."""
    async with open_rig(world) as rig:
        proxy, world.ray.new_application_status = rig.proxy, "RUNNING"
        proxy.intercept = None
        await rig.start_operator()
        with proxy.hold_watches("secrets"):
            served, cluster = await Served.ready(world, rayservice("unseen", 0))
            head = served.dashboard(cluster)
            await served.edit(serveConfigV2=serve_config("2"))
            looks = proxy.count("get", "secrets")
            await eventually(lambda: proxy.count("get", "secrets") > looks + 1 or "2" in versions(head))
            assert versions(head) == ["1"]
        await eventually(lambda: versions(head) == ["1", "2"])


async def test_a_job_that_ends_before_its_service_was_accepted_still_gets_it(world):
    async with open_rig(world) as rig:

        async def refuse(request, body):
            if request.matches("create", "services") and b'"name":"short-head-svc"' in body:
                return Fault("refuse", None, None, 1, 403)
            return None

        rig.proxy.intercept = refuse
        await rig.start_operator()
        (await start(world, "short")).ray_says("SUCCEEDED")
        await reaches(world.kube, "short", "Complete")
        assert await world.kube.get("Service", "short-head-svc") is None
        rig.proxy.intercept = None
        await world.kube.wait("Service", "short-head-svc")
