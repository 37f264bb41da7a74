"""Short ways to write a cluster and to read what is built from it."""

import msgspec

from rayop.api.raycluster import RayCluster
from rayop.resources import pods
from rayop.settings.model import Settings

HOST = "c-head-svc.ns.svc.cluster.local"
OWNER = {
    "apiVersion": "ray.io/v1",
    "kind": "RayCluster",
    "name": "c",
    "uid": "uid-1",
    "controller": True,
    "blockOwnerDeletion": True,
}
SERVED = {"ray.io/originated-from-crd": "RayService"}
REDIS = {"redisAddress": "redis:6379"}


def group(*, ray=None, pod=None, meta=None, params=None, sidecars=(), **fields):
    """`ray` is the Ray container's fields, `pod` the pod spec's and `meta` the template's metadata."""
    containers = [{"name": "ray", "image": "ray:1", **(ray or {})}, *sidecars]
    template = {"metadata": meta or {}, "spec": {"containers": containers, **(pod or {})}}
    return {"template": template, "rayStartParams": params or {}, **fields}


def cluster(head=None, worker=None, *, name="c", namespace="ns", labels=None, annotations=None, **spec):
    """`head` and `worker` are the arguments of `group`."""
    metadata = {"name": name, "namespace": namespace, "uid": "uid-1", "labels": labels, "annotations": annotations}
    groups = {"headGroupSpec": group(**head or {}), "workerGroupSpecs": [group(**{"groupName": "g", **(worker or {})})]}
    decoded = RayCluster.decode(msgspec.json.encode({"metadata": metadata, "spec": groups | spec}))
    assert decoded.unreadable is None
    return decoded


def head(of, **settings):
    return pods.head_pod(of, Settings(**settings))


def worker(of, **settings):
    return pods.worker_pod(of, of.spec.worker_group_specs[0], Settings(**settings))


def container(pod, name="ray"):
    [found] = [
        each for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", []) if each["name"] == name
    ]
    return found


def env(of):
    """A container's variables as it will see them: the last of a name wins."""
    return {entry["name"]: entry.get("valueFrom") or entry.get("value", "") for entry in of.get("env", ())}


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def declaring(**ports):
    """A group whose Ray container has these ports."""
    return {"ray": {"ports": [{"name": name, "containerPort": number} for name, number in ports.items()]}}


def limited(**limits):
    return {"resources": {"limits": limits}}
