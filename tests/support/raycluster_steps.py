"""What the RayCluster tests do, and wait for, on a real API server."""

from tests.support.kube import condition
from tests.support.waiting import eventually

HOLD = {"finalizers": ["example.com/hold"]}  # Keeps a deleted pod terminating, as a dead node would.
RELEASE = {"metadata": {"finalizers": None}}


def names(objects):
    return sorted(obj["metadata"]["name"] for obj in objects)


def uids(objects):
    return {obj["metadata"]["uid"] for obj in objects}


def label(obj, key):
    return obj["metadata"]["labels"][f"ray.io/{key}"]


def bare_pod(name, **metadata):
    spec = {"containers": [{"name": "ray", "image": "ray"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}


def ray_labels(cluster, node_type="head", group="headgroup"):
    return {"ray.io/cluster": cluster, "ray.io/node-type": node_type, "ray.io/group": group}


async def start(kube, body):
    await kube.create(body)
    return await ready(kube, body["metadata"]["name"])


async def ready(kube, name):
    return await kube.wait_condition("RayCluster", name)


async def not_ready(kube, name, reason, *words):
    """Wait until Ready is False for this reason, with these words in its message."""
    return await told(kube, name, "Ready", "False", reason, *words)


async def told(kube, name, type_, status, reason, *words):
    def says(cluster):
        found = condition(cluster, type_)
        current = found["observedGeneration"] == cluster["metadata"]["generation"]
        worded = all(word in found["message"] for word in words)
        return current and worded and (found["status"], found["reason"]) == (status, reason)

    return await kube.wait("RayCluster", name, says)


async def edit(kube, name, **spec):
    return await kube.patch("RayCluster", name, {"spec": spec})


async def edit_group(kube, name, index=0, **fields):
    """By JSON patch, as Ray's autoscaler does."""
    patch = [{"op": "add", "path": f"/spec/workerGroupSpecs/{index}/{key}", "value": fields[key]} for key in fields]
    return await kube.patch("RayCluster", name, patch)


async def workers(kube, name, count, *, without=()):
    """Wait for exactly `count` workers that are not terminating, none of them among `without`."""
    live = []

    async def settled():
        live[:] = [pod for pod in await kube.pods(name, "worker") if "deletionTimestamp" not in pod["metadata"]]
        assert (len(live), uids(live) & uids(without)) == (count, set()), names(live)
        return True

    await eventually(settled)
    return sorted(live, key=lambda pod: pod["metadata"]["labels"].get("ray.io/worker-group-replica-index", ""))


async def replaced(kube, old):
    """Wait for another object of the same name."""
    return await kube.wait(old.get("kind", "Pod"), old["metadata"]["name"], lambda new: uids([new]) != uids([old]))


async def event(kube, name, reason):
    return (await eventually(lambda: kube.events(name, reason)))[0]


def pods_ever(kubelet, prefix):
    return [key.name for key in kubelet.seen if key.name.startswith(prefix)]
