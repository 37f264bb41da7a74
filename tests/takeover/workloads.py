"""Clusters, jobs and services that run through a change of operator, on real Ray or on its stand-in."""

import json
from collections import Counter
from contextlib import asynccontextmanager

import aiohttp
import anyio

from sandbox import pod_states
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, raycluster, worker_group
from tests.support.rayjobs import Run, rayjob, reaches
from tests.support.rayservices import Served, ray_container, rayservice
from tests.support.tasks import running
from tests.support.waiting import eventually

SLOW = 400
RAY_VERSION = "2.55.0"  # KubeRay cannot turn authentication off, as Ray 2.61 needs it to.

ENTRYPOINT = "python /app/job.py"
FILES = {
    "job.py": """
import os, time
with open("/tmp/runs", "a") as runs:
    runs.write("run\\n")
while not os.path.exists("/tmp/finish"):
    time.sleep(0.2)
""",
    "app.py": """
import os
from ray import serve

@serve.deployment
def replica(request):
    return f"process {os.getpid()}"

app = replica.bind()
""",
}
SERVE_CONFIG = json.dumps({"applications": [{"name": "app", "import_path": "app:app"}]})

_ALWAYS = {"exec": {"command": ["true"]}, "timeoutSeconds": 60}
_SLEEPER = {"command": ["sleep", "infinity"], "readinessProbe": _ALWAYS, "livenessProbe": _ALWAYS}


class Workloads:
    real: bool

    def __init__(self, world):
        self.world, self.kube = world, world.kube

    async def prepare(self):
        await self.kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": FILES})

    async def start_cluster(self, name, groups=("small",), **fields):
        """Its pods only sleep, since all that is asked of them is to keep running."""
        cluster = raycluster(name, real=self.real, **fields)
        cluster["metadata"]["annotations"] = {"ray.io/overwrite-container-cmd": "true"}
        cluster["spec"]["workerGroupSpecs"] = [worker_group(group, real=self.real) for group in groups]
        for group in _on_older_ray(cluster["spec"]):
            ray_container(group).update(_SLEEPER)
        await self.kube.create(cluster)
        state = "suspended" if fields.get("suspend") else "ready"
        await self.kube.wait("RayCluster", name, lambda cluster: cluster["status"]["state"] == state, SLOW)

    async def start_job(self, name):
        """It runs until `finish_job`."""
        await self.kube.create(rayjob(name, "K8sJobMode", entrypoint=ENTRYPOINT, rayClusterSpec=self._ray_cluster()))
        await self._submit(name, await reaches(self.kube, name, "Running", timeout=SLOW))
        return await reaches(self.kube, name, jobStatus="RUNNING", timeout=SLOW)

    async def finish_job(self, name, began):
        """Let it end, and see that the attempt that `began` is the only one."""
        await self._release(name, began)
        ended = await reaches(self.kube, name, "Complete", jobStatus="SUCCEEDED", timeout=SLOW)
        assert (ended["succeeded"], ended.get("failed", 0)) == (1, 0)
        for field in ("jobId", "rayClusterName", "startTime"):
            assert ended[field] == began[field]
        assert len(await self.kube.list("Pod", {"job-name": name})) == 1
        assert await self._runs(began) == 1

    async def start_service(self, name):
        """A head that serves, and a group of no workers."""
        service = rayservice(name, serveConfigV2=SERVE_CONFIG, rayClusterConfig=self._ray_cluster(idle_group=True))
        served, _ = await Served.ready(self.world, service, SLOW)

        async def answers():
            return not (await self._ask(name)).startswith("failed")

        await eventually(answers)
        return served

    @asynccontextmanager
    async def requests_to(self, name):
        """Throughout the block, one and the same replica must answer every request."""
        answers = Counter()

        async def stream():
            while True:
                answers[await self._ask(name)] += 1
                await anyio.sleep(0.1)

        async with running(stream):
            yield
        print(f"requests to {name}: {dict(answers)}")
        assert len(answers) == 1, answers
        assert not next(iter(answers)).startswith("failed")
        assert condition(await self.kube.get("RayService", name), "Ready")["status"] == "True"

    def _ray_cluster(self, *, idle_group=False):
        spec = cluster_spec(real=self.real)
        spec["workerGroupSpecs"] = [worker_group(replicas=0, real=self.real)] if idle_group else []
        for group in _on_older_ray(spec):
            group["template"]["spec"]["volumes"] = [{"name": "app", "configMap": {"name": "app"}}]
            ray_container(group)["volumeMounts"] = [{"name": "app", "mountPath": "/app"}]
            ray_container(group)["env"] = [{"name": "PYTHONPATH", "value": "/app"}]
        return spec


class RealRay(Workloads):
    real = True

    async def _submit(self, name, status):
        """The submitter pod does."""

    async def _release(self, name, status):
        await self._on_head(status, "touch", "/tmp/finish")

    async def _runs(self, status):
        return (await self._on_head(status, "cat", "/tmp/runs")).count("run")

    async def _on_head(self, status, *command):
        [head] = await self.kube.pods(status["rayClusterName"], "head")
        return await self.kube.kubectl("exec", head["metadata"]["name"], "--", *command)

    async def _ask(self, name):
        """On a new connection, and with no retry."""
        url = f"http://{name}-serve-svc.{self.kube.namespace}.svc.cluster.local:8000/"
        try:
            async with aiohttp.request("GET", url, raise_for_status=True, timeout=aiohttp.ClientTimeout(30)) as answer:
                return await answer.text()
        except (aiohttp.ClientError, TimeoutError) as error:
            return f"failed: {error!r}"


class SimulatedRay(Workloads):
    real = False

    async def _submit(self, name, status):
        Run(self.world, name, status).ray_says("RUNNING")

    async def _release(self, name, status):
        run = Run(self.world, name, status)
        run.ray_says("SUCCEEDED")
        await run.put(await run.submitter_pod(), pod_states.ended(0))

    async def _runs(self, status):
        return len(self.world.ray.head(status["dashboardURL"]).jobs)

    async def _ask(self, name):
        """Where a request would go."""
        slices = await self.kube.list("EndpointSlice", {"kubernetes.io/service-name": f"{name}-serve-svc"})
        endpoints = [endpoint for one in slices for endpoint in one.get("endpoints") or ()]
        ready = (endpoint["targetRef"]["name"] for endpoint in endpoints if endpoint["conditions"]["ready"])
        return next(ready, "failed: no endpoint")


def _on_older_ray(spec):
    """Change the spec to RAY_VERSION, and return its groups."""
    spec.pop("authOptions", None)
    spec["rayVersion"] = RAY_VERSION
    groups = [spec["headGroupSpec"], *spec["workerGroupSpecs"]]
    for group in groups:
        ray_container(group)["image"] = f"rayproject/ray:{RAY_VERSION}"
    return groups
