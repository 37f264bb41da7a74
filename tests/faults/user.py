"""The person, and the Ray, behind one schedule's objects."""

import random

import anyio

from rayop.kube.errors import ApiError
from tests.support.kube import condition
from tests.support.waiting import eventually

PATIENCE = 120


class User:
    def __init__(self, world, witness, name, seed):
        self.world, self.witness, self.name = world, witness, name
        self.random = random.Random(seed)
        self.kind = ""
        self.complaints = []

    @property
    def obj(self):
        return self.all(self.kind)[self.name]

    def all(self, kind):
        return self.witness.present(self.name, kind)

    def pods(self, node_type):
        return sorted(
            name
            for name, pod in self.all("Pod").items()
            if pod["metadata"].get("labels", {}).get("ray.io/node-type") == node_type
            and "deletionTimestamp" not in pod["metadata"]
        )

    def dashboard(self, cluster):
        return self.world.ray.head(f"{cluster}-head-svc.{self.world.kube.namespace}.svc.cluster.local")

    def dashboards(self):
        return {host: head for host, head in self.world.ray.heads.items() if host.startswith(f"{self.name}-")}

    async def create(self, manifest):
        self.kind, earlier = manifest["kind"], self.all(manifest["kind"]).get(self.name, {}).get("metadata", {})
        await _insist(self.world.kube.create, manifest)
        await self.until(lambda: self.obj["metadata"]["uid"] != earlier.get("uid"), "be created")

    async def edit(self, **spec):
        edited = await _insist(self.world.kube.patch, self.kind, self.name, {"spec": spec})
        await self.until(lambda: self.obj["metadata"]["generation"] >= edited["metadata"]["generation"], "be edited")

    async def set_status(self, **status):
        await _insist(self.world.kube.patch, self.kind, self.name, {"status": status}, "status")

    async def delete(self, kind, name):
        if found := self.all(kind).get(name):
            await _insist(self.world.kube.delete, kind, name)
            uid = found["metadata"]["uid"]
            await self.until(lambda: self.all(kind).get(name, {}).get("metadata", {}).get("uid") != uid, f"lose {name}")

    async def put(self, pod, state):
        await _insist(self.world.kubelet.set, self.world.kube.key(pod), state)

    async def dawdle(self):
        await anyio.sleep(self.random.choice([0, 0, 0.05, 0.3, 1]))

    async def until(self, check, what):
        try:
            return await eventually(check, PATIENCE)
        except (AssertionError, LookupError):
            status = self.all(self.kind).get(self.name, {}).get("status")
            raise AssertionError(f"did not {what}: it has {sorted(self.all('Pod'))} and {status}") from None

    async def until_true(self, type_):
        def holds():
            found = condition(self.obj, type_)
            return found["status"] == "True" and found["observedGeneration"] == self.obj["metadata"]["generation"]

        await self.until(holds, f"become {type_}")


async def _insist(write, *args):
    """The API server may be restarting, and the first try may have been applied."""
    with anyio.fail_after(PATIENCE):
        while True:
            try:
                return await write(*args)
            except ApiError as error:
                if error.stale:
                    return None
                if not (error.unclear or error.code in (401, 403, 429)):  # It starts before its authorizer does.
                    raise
            await anyio.sleep(0.5)
