"""One namespace of the real API server, by kind and name."""

import json
import secrets
from contextlib import asynccontextmanager, suppress

import anyio

from rayop.kube import kinds
from rayop.kube.errors import ApiError
from rayop.kube.meta import Key, Resource
from sandbox import simulation
from tests.support.waiting import eventually

_ANSWERING = """
import functools, os
answer = functools.partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
os.dup2(2, 1)
"""
NAMESPACE = Resource("v1", "Namespace", "namespaces")
RESOURCES = {resource.kind: resource for resource in vars(kinds).values() if isinstance(resource, Resource)}
RESOURCES |= {
    kind: Resource(version, kind, kind.lower() + "s")
    for version, names in {
        "ray.io/v1": "RayCluster RayJob RayCronJob RayService",
        "v1": "ConfigMap ResourceQuota LimitRange",
        "apps/v1": "Deployment",
        "discovery.k8s.io/v1": "EndpointSlice",
        "gateway.networking.k8s.io/v1": "Gateway HTTPRoute",
    }.items()
    for kind in names.split()
}


def condition(obj, type_):
    """The condition of that type, or {}."""
    return next((entry for entry in obj.get("status", {}).get("conditions", ()) if entry["type"] == type_), {})


class Kube:
    def __init__(self, client, namespace, kubeconfig):
        self.client, self.namespace, self.kubeconfig = client, namespace, kubeconfig

    def key(self, name):
        return Key(self.namespace, name)

    async def create(self, body):
        resource = RESOURCES[body["kind"]]._replace(api_version=body["apiVersion"])
        return json.loads(await self.client.create(resource, self.namespace, body))

    async def get(self, kind, name):
        """The object, or None."""
        try:
            return await self.client.get(RESOURCES[kind], self.key(name))
        except ApiError as error:
            if error.code != 404:
                raise
        return None

    async def list(self, kind, labels=None):
        selector = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
        return await self.client.list(RESOURCES[kind], self.namespace, selector)

    async def pods(self, cluster, node_type=None):
        return await self.list(
            "Pod", {"ray.io/cluster": cluster} | ({"ray.io/node-type": node_type} if node_type else {})
        )

    async def patch(self, kind, name, patch, subresource=""):
        """A merge patch from a dict, a JSON patch from a list."""
        content_type = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        return await self.client.patch(RESOURCES[kind], self.key(name), patch, subresource, content_type)

    async def delete(self, kind, name):
        await self.client.delete(RESOURCES[kind], self.key(name))

    async def events(self, name, reason=None):
        events = await self.list("Event")
        return [event for event in events if event["regarding"]["name"] == name and reason in (None, event["reason"])]

    async def wait(self, kind, name, check=bool, timeout=60):
        """Wait until the object exists and passes `check`, and return it."""

        async def passes():
            obj = await self.get(kind, name)
            assert obj is not None, f"no {kind} {name}"
            passed = False
            with suppress(LookupError):
                passed = check(obj)
            assert passed, f"{kind} {name} has the status {json.dumps(obj.get('status'), indent=1)}"
            return obj

        return await eventually(passes, timeout)

    async def wait_condition(self, kind, name, type_="Ready", status="True", reason=None, timeout=60):
        """Wait for a condition of the object's present generation, and return the object."""

        def holds(obj):
            found = condition(obj, type_)
            current = found.get("observedGeneration") in (None, obj["metadata"].get("generation"))
            return found["status"] == status and reason in (None, found.get("reason")) and current

        return await self.wait(kind, name, holds, timeout)

    async def wait_gone(self, kind, name, timeout=60):
        async def gone():
            obj = await self.get(kind, name)
            assert obj is None, f"{kind} {name} is still there, with the status {obj.get('status')}"
            return True

        await eventually(gone, timeout)

    async def kubectl(self, *args, stdin=None, check=True):
        """Its output. With `check=False`, the CompletedProcess."""
        command = ["kubectl", f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}", *map(str, args)]
        done = await anyio.run_process(command, input=stdin and stdin.encode(), check=False)
        if not check:
            return done
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode()

    async def wait_established(self, *crds, stdin=None):
        """Tried again, since kubectl gives up on a CRD that has no conditions yet."""
        await eventually(lambda: self.kubectl("wait", "--for=condition=Established", *crds, stdin=stdin))

    async def python(self, pod, code):
        """Run Python in a real pod's first container, and return what it printed."""
        return await self.kubectl("exec", pod, "--", "python", "-c", code)

    async def answer(self, pod, code):
        """The words that the code gave to `answer`. A Ray driver prints notices at any time, so they stay apart."""
        return (await self.python(pod, _ANSWERING + code)).split()


@asynccontextmanager
async def new_namespace(client, kubeconfig, labels):
    kube = Kube(client, f"test-{secrets.token_hex(4)}", kubeconfig)
    await client.create(NAMESPACE, None, {"metadata": {"name": kube.namespace, "labels": labels}})
    try:
        await kube.wait("ServiceAccount", "default")
        yield kube
    finally:
        await _clear(kube)
        await client.delete(NAMESPACE, Key("", kube.namespace))


async def _clear(kube):
    """No operator is left to remove finalizers, and real Ray would run on through a grace period."""
    for kind in ("RayCronJob", "RayService", "RayJob", "RayCluster", "Pod"):
        for obj in await kube.list(kind):
            if obj["metadata"].get("finalizers"):
                with suppress(ApiError):
                    await kube.patch(kind, obj["metadata"]["name"], {"metadata": {"finalizers": None}})
    pods = f"/api/v1/namespaces/{kube.namespace}/pods"
    await kube.client.request("DELETE", pods, params={"gracePeriodSeconds": "1"})
    simulated = {"fieldSelector": f"spec.nodeName={simulation.NODE_NAME}"}  # Their kubelet has stopped.
    await kube.client.request("DELETE", pods, params={"gracePeriodSeconds": "0", **simulated})
