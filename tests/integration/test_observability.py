"""The series of each object, and the links between traces, from a real operator process."""

import aiohttp
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tests.support.manifests import cluster_spec, raycluster
from tests.support.mistakes import custom
from tests.support.otlp import otlp_receiver
from tests.support.rayjobs import reaches, start
from tests.support.waiting import eventually

ELECTED = "--enable-leader-election"


async def scrape(operator, prefixes=("kuberay_", "rayop_cluster_pods", "rayop_cluster_ready")):
    """As Prometheus asks, and through the strict parser."""
    accept = {"Accept": "application/openmetrics-text;version=1.0.0"}
    async with aiohttp.request("GET", f"{operator.metrics_url}/metrics", headers=accept) as response:
        families = text_string_to_metric_families(await response.text())
    return [sample for family in families for sample in family.samples if sample.name.startswith(prefixes)]


async def test_only_the_leader_exports_and_its_successor_has_the_same_series(world):
    kube, flags = world.kube, (ELECTED, f"--leader-election-namespace={world.kube.namespace}")
    leader = await world.start_operator(*flags)
    standby = await world.start_operator(*flags, until="starting")
    uid = (await kube.create(raycluster("a", 2)))["metadata"]["uid"]
    run = await start(world, "job")
    run.ray_says("SUCCEEDED")
    await reaches(kube, "job", "Complete")
    await eventually(lambda: leader.metric("kuberay_job_deployment_status", deployment_status="Complete"))

    async def all_ready():
        return await leader.metric("rayop_cluster_time_to_ready_seconds_count") == 2

    await eventually(all_ready)
    assert await leader.metric("rayop_cluster_pods_ready", name="a", namespace=kube.namespace, uid=uid) == 3
    before = await scrape(leader)
    assert {"kuberay_cluster_provisioned_duration_seconds", "kuberay_job_execution_duration_seconds"} < {
        sample.name for sample in before
    }
    assert await scrape(standby) == []
    assert await standby.metric("rayop_cluster_time_to_ready_seconds_count") == 0

    await leader.stop()
    after = await eventually(lambda: scrape(standby))
    assert sorted(map(str, after)) == sorted(map(str, before))

    async def forgotten():
        return not await standby.metric("kuberay_cluster_info", name="a")

    await kube.delete("RayCluster", "a")
    await eventually(forgotten)


async def test_traces_are_linked_and_errors_lead_to_theirs(world):
    kube = world.kube
    async with otlp_receiver() as receiver:
        operator = await world.start_operator("--enable-metrics=false", env=receiver.env)

        def traces(kind, name):
            spans = (span for span in receiver.spans if span.name == f"reconcile {kind}")
            return {span.trace_id: span for span in spans if span.attributes["name"] == name}

        def links(source, target):
            return any(traces(*target).keys() & span.linked_traces for span in traces(*source).values())

        run = await start(world, "job")
        config = "applications: [{name: shop, import_path: a.b}]"
        await kube.create(custom("RayService", "served", rayClusterConfig=cluster_spec(), serveConfigV2=config))
        served = await kube.wait("RayService", "served", lambda obj: obj["status"]["activeServiceStatus"])
        active = served["status"]["activeServiceStatus"]["rayClusterName"]
        for owner, cluster in {("RayJob", "job"): run.cluster, ("RayService", "served"): active}.items():
            pair = owner, ("RayCluster", cluster)
            await eventually(lambda pair=pair: links(*pair) and links(*reversed(pair)))
        assert not links(("RayJob", "job"), ("RayCluster", active))
        assert await scrape(operator) == []

        labels = {"ray.io/cluster": run.cluster, "ray.io/node-type": "head"}
        spec = {"containers": [{"name": "ray", "image": "ray"}]}
        await kube.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "x", "labels": labels}, "spec": spec}
        )
        await eventually(lambda: operator.metric("rayop_reconcile_errors_total", reason="DuplicateHeadPods"))
        await eventually(lambda: operator.metric("controller_runtime_reconcile_errors_total", controller="raycluster"))
        errors = await scrape(operator, ("rayop_reconcile_errors_total", "controller_runtime_reconcile_errors_total"))
        for trace_id in [sample.exemplar.labels["trace_id"] for sample in errors if sample.value]:
            span = await eventually(lambda trace_id=trace_id: traces("RayCluster", run.cluster)[trace_id])
            assert "found 2 head pods" in span.error
