"""RayService with real Ray Serve. One service goes through everything, because each cluster takes a while to start."""

import json
from contextlib import asynccontextmanager
from functools import partial

import anyio
import pytest

from sandbox.images import RAY_IMAGE
from sandbox.standin_ray import standin_ray
from tests.support.kube import condition
from tests.support.rayservices import Served, ray_container, rayservice, role
from tests.support.waiting import eventually

SLOW = 300
PORT = 9000

APP = """
import socket
from ray import serve

@serve.deployment
class Echo:
    def reconfigure(self, config):
        self.version = config["version"]

    def __call__(self, request):
        return f"{self.version} {socket.gethostname()}"

app = Echo.bind()
"""

CONFIG = """
http_options: {{host: 0.0.0.0, port: {port}}}
applications:
  - name: echo
    import_path: echo:app
    deployments:
      - name: Echo
        num_replicas: 2
        max_replicas_per_node: 1
        user_config: {{version: {version}}}
"""

ASK = "import urllib.request; print(urllib.request.urlopen('http://{host}:{port}/', timeout=30).read().decode())"

# A connection for each request, and no retries.
STREAM = """
import collections, concurrent.futures, json, os, time, urllib.request

def send(_):
    answers = []
    while not os.path.exists("/tmp/stop"):
        try:
            answers.append(urllib.request.urlopen("http://echo-serve-svc:9000/", timeout=30).read().decode().split()[0])
        except Exception as error:
            answers.append(f"failed: {error!r}")
        time.sleep(0.05)
    return answers

with concurrent.futures.ThreadPoolExecutor() as pool:
    print(json.dumps(collections.Counter(answer for sent in pool.map(send, range(2)) for answer in sent)))
os.remove("/tmp/stop")
"""


def config(version):
    return CONFIG.format(port=PORT, version=version)


def manifest():
    """Only the head declares the port, and the worker has the probes that rayop gives it."""
    service = rayservice("echo", real=True, serveConfigV2=config("one"), rayClusterDeletionDelaySeconds=3)
    cluster = service["spec"]["rayClusterConfig"]
    head, [workers] = cluster["headGroupSpec"], cluster["workerGroupSpecs"]
    for group in (head, workers):
        group["template"]["spec"]["volumes"] = [{"name": "app", "configMap": {"name": "echo"}}]
        ray_container(group)["volumeMounts"] = [{"name": "app", "mountPath": "/app"}]
        ray_container(group)["env"] = [{"name": "PYTHONPATH", "value": "/app"}]
    ports = {"gcs-server": 6379, "dashboard": 8265, "serve": PORT}
    ray_container(head)["ports"] = [{"name": name, "containerPort": number} for name, number in ports.items()]
    del ray_container(workers)["readinessProbe"]
    return service


async def ask(kube, host):
    return (await kube.python("client", ASK.format(host=host, port=PORT))).split()


@asynccontextmanager
async def requests_flowing(kube):
    """Gives the count of each answer, once the block has ended."""
    answers = {}

    async def stream():
        answers.update(json.loads(await kube.python("client", STREAM)))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stream)
        yield answers
        await kube.kubectl("exec", "client", "--", "touch", "/tmp/stop")


async def check_every_pod_serves(kube, served, cluster):
    await served.until(lambda service: service["status"]["numServeEndpoints"] == 2, SLOW)
    pods = {pod["metadata"]["name"]: pod["status"]["podIP"] for pod in await kube.pods(cluster)}
    answered = set()

    async def all_replicas_have_answered():
        answered.update([(await ask(kube, address))[1] for address in pods.values()])
        return answered == set(pods)

    assert len(pods) == 2
    await eventually(all_replicas_have_answered)


@pytest.mark.timeout(900)
async def test_every_pod_serves_on_a_custom_port_and_upgrades_fail_no_request(shared_world, kube, operator):
    await kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "echo"}, "data": {"echo.py": APP}})
    client = {"containers": [{"name": "client", "image": RAY_IMAGE, "command": ["sleep", "infinity"]}]}
    await kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": client})
    served, first = await Served.ready(shared_world, manifest(), SLOW)
    await check_every_pod_serves(kube, served, first)

    async with standin_ray() as decoy:  # A direct call of the second operator's would show there.
        async with requests_flowing(kube) as answers:
            second = await served.upgrade("2.61.1", config("two"))
            await served.switched_to(second, SLOW)

            third = await served.upgrade("2.61.2", config("three"))
            await served.until(lambda service: role(service, "pending")["applicationStatuses"], SLOW)
            await operator.kill()
            assert condition(await served.get(), "UpgradeInProgress")["status"] == "True"
            await shared_world.start_operator("--use-kubernetes-proxy", env=decoy.env)
            await served.switched_to(third, SLOW)

            await eventually(lambda: _answers_with(kube, "three"))
            await served.edit(serveConfigV2=config("four"))
            await eventually(lambda: _answers_with(kube, "four"))
            for retired in (first, second):
                await eventually(partial(_has_no_pods, kube, retired))
        print(f"answers: {answers}")
        assert {"one", "two", "three"} <= answers.keys() <= {"one", "two", "three", "four"}
        await served.until(lambda service: service["status"]["numServeEndpoints"] == 2, SLOW)
        assert await served.clusters() == {third}
        assert not decoy.heads


async def _answers_with(kube, version):
    return (await ask(kube, "echo-serve-svc"))[0] == version


async def _has_no_pods(kube, cluster):
    return not await kube.pods(cluster)
