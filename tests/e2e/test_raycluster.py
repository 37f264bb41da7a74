"""RayCluster with real Ray."""

from tests.support.manifests import raycluster

READY = 240

WHERE_A_TASK_RUNS = """
import ray, socket
ray.init(logging_level="error")
print(ray.get(ray.remote(lambda: socket.gethostname()).remote()))
"""


async def test_real_workers_join_a_head_service_with_a_custom_name(kube):
    cluster = raycluster("custom", workers=1, real=True)
    head = cluster["spec"]["headGroupSpec"]
    head["headService"] = {"metadata": {"name": "front-door"}}
    head["rayStartParams"]["num-cpus"] = "0"
    await kube.create(cluster)
    cluster = await kube.wait_condition("RayCluster", "custom", timeout=READY)

    assert cluster["status"]["head"]["serviceName"] == "front-door"
    assert await kube.get("Service", "custom-head-svc") is None
    [worker] = await kube.pods("custom", "worker")
    assert (await kube.python("custom-head", WHERE_A_TASK_RUNS)).split()[-1] == worker["metadata"]["name"]
    await kube.delete("RayCluster", "custom")
