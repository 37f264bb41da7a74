"""The objects that scenarios create: of the size that people write."""

from rayop.kube.meta import Json
from sandbox.images import RAY_IMAGE, RAY_VERSION


def _group(name: str) -> Json:
    amounts = {"cpu": "1", "memory": "2Gi"}
    container = {
        "name": name,
        "image": RAY_IMAGE,
        "resources": {"requests": amounts, "limits": amounts},
        "volumeMounts": [{"name": "logs", "mountPath": "/tmp/ray"}],
    }
    spec = {"containers": [container], "volumes": [{"name": "logs", "emptyDir": {}}]}
    return {"rayStartParams": {}, "template": {"spec": spec}}


def _cluster_spec(workers: int) -> Json:
    group = {"groupName": "small", "replicas": workers, **_group("ray-worker")}
    return {"rayVersion": RAY_VERSION, "headGroupSpec": _group("ray-head"), "workerGroupSpecs": [group]}


def cluster(name: str, workers: int) -> Json:
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": name}, "spec": _cluster_spec(workers)}


def job(name: str) -> Json:
    spec = {"submissionMode": "HTTPMode", "entrypoint": "python job.py", "rayClusterSpec": _cluster_spec(1)}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": name}, "spec": spec}
