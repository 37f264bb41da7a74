"""RayCluster with real Ray."""

import base64

import pytest

from rayop.kube.meta import Key, Resource
from sandbox.images import RAY_IMAGE, REDIS_IMAGE
from tests.support.kube import condition
from tests.support.manifests import raycluster, worker_group
from tests.support.waiting import eventually

READY = 240

WHERE_A_TASK_RUNS = """
import ray, socket
ray.init(logging_level="error")
answer(ray.get(ray.remote(lambda: socket.gethostname()).remote()))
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
    assert await kube.answer("custom-head", WHERE_A_TASK_RUNS) == [worker["metadata"]["name"]]
    await kube.delete("RayCluster", "custom")


HOLD_A_WORKER = """
import ray, socket
ray.init(logging_level="error", namespace="test")

# On a slow machine, the autoscaler can take a new worker for idle while an actor is still starting there.
@ray.remote(num_cpus=1, lifetime="detached", max_restarts=-1, max_task_retries=-1)
class Holder:
    def where(self):
        return socket.gethostname()

holders = [Holder.options(name=name).remote() for name in ("kept", "freed")]
answer(*ray.get([holder.where.remote() for holder in holders]))
ray.kill(holders[1])
"""


@pytest.mark.parametrize("version", ["v1", "v2"])
async def test_demand_adds_workers_from_zero_and_idleness_removes_the_one_that_ray_names(kube, version):
    name = f"auto-{version}"
    options = {
        "version": version,
        "idleTimeoutSeconds": 5,
        "env": [{"name": "AUTOSCALER_UPDATE_INTERVAL_S", "value": "1"}],
    }
    groups = [worker_group(replicas=0, maxReplicas=2, real=True)]
    cluster = raycluster(
        name, real=True, enableInTreeAutoscaling=True, autoscalerOptions=options, workerGroupSpecs=groups
    )
    cluster["spec"]["headGroupSpec"]["rayStartParams"]["num-cpus"] = "0"
    await kube.create(cluster)
    await kube.wait_condition("RayCluster", name, timeout=READY)
    assert await kube.pods(name, "worker") == []

    kept, freed = await kube.answer(f"{name}-head", HOLD_A_WORKER)
    await kube.wait_gone("Pod", freed, timeout=READY)

    assert [pod["metadata"]["name"] for pod in await kube.pods(name, "worker")] == [kept]

    async def told_of_it():
        return [event for event in await kube.events(name, "DeletedWorkerPod") if freed in event["note"]]

    [deleted] = await eventually(told_of_it)
    assert "named in workersToDelete" in deleted["note"]
    await kube.delete("RayCluster", name)


COUNT = """
import ray
ray.init(logging_level="error", namespace="test")

@ray.remote(num_cpus=1)
class Counter:
    count = 0

    def add(self):
        self.count += 1
        return self.count

answer(ray.get(Counter.options(name="counter", lifetime="detached", get_if_exists=True).remote().add.remote()))
"""


async def survive_a_lost_head(kube, name, options):
    cluster = raycluster(name, workers=1, real=True, gcsFaultToleranceOptions=options)
    cluster["spec"]["headGroupSpec"]["rayStartParams"]["num-cpus"] = "0"
    await kube.create(cluster)
    await kube.wait_condition("RayCluster", name, timeout=READY)
    assert await kube.answer(f"{name}-head", COUNT) == ["1"]

    lost = (await kube.get("Pod", f"{name}-head"))["metadata"]["uid"]
    await kube.delete("Pod", f"{name}-head")
    await kube.wait("Pod", f"{name}-head", lambda pod: pod["metadata"]["uid"] != lost and is_ready(pod), READY)
    assert await kube.answer(f"{name}-head", COUNT) == ["2"]


def is_ready(pod):
    return condition(pod, "Ready")["status"] == "True"


async def test_a_detached_actor_survives_the_head_on_redis_and_deletion_cleans_redis(kube):
    password = "two words * $HOME"
    container = {"name": "redis", "image": REDIS_IMAGE, "args": ["redis-server", "--requirepass", password]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
    await kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "redis"}, "spec": spec})
    address = (await kube.wait("Pod", "redis", is_ready, READY))["status"]["podIP"]

    async def keys():
        return int(await kube.kubectl("exec", "redis", "--", "redis-cli", "-a", password, "dbsize"))

    await survive_a_lost_head(
        kube, "on-redis", {"redisAddress": f"{address}:6379", "redisPassword": {"value": password}}
    )
    assert await keys() > 0
    await kube.delete("RayCluster", "on-redis")
    await kube.wait_gone("RayCluster", "on-redis", timeout=READY)
    assert await keys() == 0


@pytest.fixture
async def storage_class(kube):
    """A class with one volume on the node: the sandbox has no provisioner."""
    volumes, name = Resource("v1", "PersistentVolume", "persistentvolumes"), kube.namespace
    spec = {
        "storageClassName": name,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": f"/run/{name}", "type": "DirectoryOrCreate"},
    }
    await kube.client.create(volumes, None, {"metadata": {"name": name}, "spec": spec})
    opener = {
        "name": "open",
        "image": RAY_IMAGE,
        "command": ["chmod", "777", "/volume"],
        "securityContext": {"runAsUser": 0},
    }
    opener["volumeMounts"] = [{"name": "volume", "mountPath": "/volume"}]
    pod = {
        "containers": [opener],
        "restartPolicy": "Never",
        "volumes": [{"name": "volume", "hostPath": spec["hostPath"]}],
    }
    await kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "open-volume"}, "spec": pod})
    await kube.wait("Pod", "open-volume", lambda pod: pod["status"]["phase"] == "Succeeded", READY)
    yield name
    await kube.client.delete(volumes, Key("", name))


async def test_a_detached_actor_survives_the_head_on_rocksdb(kube, storage_class):
    await survive_a_lost_head(
        kube, "on-rocksdb", {"backend": "rocksdb", "storage": {"storageClassName": storage_class}}
    )
    await kube.delete("RayCluster", "on-rocksdb")
    await kube.wait_gone("PersistentVolumeClaim", "on-rocksdb-gcs-pvc")


async def test_ray_refuses_a_call_without_the_token(kube):
    cluster = raycluster("locked", workers=1, real=True, authOptions={})
    await kube.create(cluster)
    await kube.wait_condition("RayCluster", "locked", timeout=READY)
    token = base64.b64decode((await kube.get("Secret", "locked"))["data"]["auth_token"]).decode()

    async def list_jobs(*options):
        curl = ("curl", "--silent", "--output", "/dev/null", "--write-out", "%{http_code}", *options)
        return await kube.kubectl("exec", "locked-head", "--", *curl, "http://locked-head-svc:8265/api/jobs/")

    assert await list_jobs() == "401"
    assert await list_jobs("--header", f"Authorization: Bearer {token}") == "200"
    await kube.delete("RayCluster", "locked")
