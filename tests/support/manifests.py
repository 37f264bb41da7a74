"""Small manifests to edit and create."""

from sandbox.images import RAY_IMAGE, RAY_VERSION


def _group(real):
    container = {"name": "ray", "image": RAY_IMAGE}
    params = {}
    if real:  # Light on memory, and quick to become ready and to go.
        params = {"object-store-memory": "100000000", "num-cpus": "1"}
        container["readinessProbe"] = {
            "httpGet": {"path": "/api/healthz", "port": 52365},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
            "failureThreshold": 30,
        }
    spec = {"containers": [container], **({"terminationGracePeriodSeconds": 1} if real else {})}
    return {"rayStartParams": params, "template": {"spec": spec}}


def worker_group(name="small", replicas=1, *, real=False, **fields):
    return {"groupName": name, "replicas": replicas, **_group(real), **fields}


def cluster_spec(workers=0, *, real=False, **fields):
    """With `workers`, one group named `small`. `real` is for a real node."""
    groups = [worker_group(replicas=workers, real=real)] if workers else []
    auth = {"authOptions": {"mode": "disabled"}} if real else {}
    return {"rayVersion": RAY_VERSION, "headGroupSpec": _group(real), "workerGroupSpecs": groups, **auth, **fields}


def raycluster(name, workers=0, *, real=False, **fields):
    spec = cluster_spec(workers, real=real, **fields)
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": name}, "spec": spec}
