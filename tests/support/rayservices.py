"""RayService manifests, and a handle on one that runs."""

import json
from dataclasses import dataclass

from tests.support.kube import condition
from tests.support.manifests import cluster_spec
from tests.support.waiting import eventually
from tests.support.world import World


def serve_config(version="1", **top):
    """JSON is YAML."""
    return json.dumps({"applications": [{"name": "app", "import_path": "app:app", "args": {"v": version}}], **top})


def rayservice(name, workers=1, *, real=False, annotations=None, cluster=None, **fields):
    """`cluster` has fields for its rayClusterConfig."""
    spec = {"serveConfigV2": serve_config(), "rayClusterConfig": cluster_spec(workers, real=real, **cluster or {})}
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": metadata, "spec": spec | fields}


def incremental(name, *, step=50, surge=50, interval=1, **fields):
    options = {
        "gatewayClassName": "test",
        "stepSizePercent": step,
        "maxSurgePercent": surge,
        "intervalSeconds": interval,
    }
    strategy = {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options}
    return rayservice(name, cluster={"enableInTreeAutoscaling": True}, upgradeStrategy=strategy, **fields)


def ray_container(group):
    return group["template"]["spec"]["containers"][0]


def role(service, which):
    return service.get("status", {}).get(f"{which}ServiceStatus", {})


def active(service):
    return role(service, "active").get("rayClusterName")


def pending(service):
    return role(service, "pending").get("rayClusterName")


def versions(head):
    """Those of the configs that a stand-in head has accepted."""
    return [config["applications"][0]["args"]["v"] for config in head.serve_configs]


@dataclass
class Served:
    world: World
    name: str

    @classmethod
    async def create(cls, world, manifest):
        if world.kubelet:
            world.kubelet.bind = True  # Or its pods are in no EndpointSlice.
        await world.kube.create(manifest)
        return cls(world, manifest["metadata"]["name"])

    @classmethod
    async def ready(cls, world, manifest, timeout=60):
        """It, and the name of its first cluster."""
        served = await cls.create(world, manifest)
        service = await served.until(lambda one: condition(one, "Ready")["status"] == "True", timeout)
        return served, active(service)

    async def get(self):
        return await self.world.kube.get("RayService", self.name)

    async def until(self, check, timeout=60):
        return await self.world.kube.wait("RayService", self.name, check, timeout)

    async def says(self, type_, status="True", reason=None, words=""):
        """Wait for a condition of the present generation whose message has the words."""

        def holds(service):
            found = condition(service, type_)
            current = found["observedGeneration"] == service["metadata"]["generation"]
            return (
                current
                and found["status"] == status
                and reason in (None, found["reason"])
                and words in found["message"]
            )

        return await self.until(holds)

    async def edit(self, **spec):
        return await self.world.kube.patch("RayService", self.name, {"spec": spec})

    async def set(self, values):
        """Set fields of rayClusterConfig by their JSON pointers, in one edit. `serveConfigV2` is the spec's own."""
        paths = {key: f"/spec/{key}" if key == "serveConfigV2" else f"/spec/rayClusterConfig/{key}" for key in values}
        patch = [{"op": "add", "path": paths[key], "value": value} for key, value in values.items()]
        return await self.world.kube.patch("RayService", self.name, patch)

    async def upgrade(self, ray_version="2.62.0", config=None):
        """Make an edit that needs a new cluster, and return that cluster's name."""
        before = pending(await self.get())
        await self.set({"rayVersion": ray_version} | ({"serveConfigV2": config} if config else {}))
        return pending(await self.until(lambda service: pending(service) not in (None, before)))

    async def switched_to(self, cluster, timeout=60):
        return await self.until(lambda service: active(service) == cluster and not pending(service), timeout)

    async def clusters(self):
        found = await self.world.kube.list("RayCluster", {"ray.io/originated-from-cr-name": self.name})
        return {cluster["metadata"]["name"] for cluster in found}

    async def selected(self, suffix="serve-svc"):
        service = await self.world.kube.get("Service", f"{self.name}-{suffix}")
        return service and service["spec"]["selector"]["ray.io/cluster"]

    async def event(self, reason):
        return (await eventually(lambda: self.world.kube.events(self.name, reason)))[0]

    def dashboard(self, cluster):
        """The stand-in behind a cluster's head Service."""
        return self.world.ray.head(f"{cluster}-head-svc.{self.world.kube.namespace}.svc.cluster.local")

    async def proxy(self, cluster):
        """The stand-in for the Serve proxy on a cluster's head."""
        pod = await self.world.kube.wait("Pod", f"{cluster}-head", lambda pod: pod["status"]["podIP"])
        return self.world.ray.head(pod["status"]["podIP"])
