"""RayJobs and what belongs to them, as the caches would hold them."""

import json
from datetime import UTC, datetime, timedelta

from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import RayJob
from rayop.controllers.pod import Pod
from rayop.kube.meta import Key
from rayop.kube.objects import Object

NOW = datetime(2030, 1, 1, 12, tzinfo=UTC)
AWKWARD = """"double" 'single' $HOME ${HOME} $(X) $$ `id` \\ \\n %s naïve 日本語 🚀\nsecond line"""


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def owned_by(uid):
    return [{"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "job", "uid": uid, "controller": True}] if uid else []


def cluster_spec(env=(), ports=(), **head):
    container = {"name": "ray", "image": "ray", "env": list(env), "ports": list(ports)}
    return {"headGroupSpec": {"template": {"spec": {"containers": [container]}}, **head}}


def ray_job(spec=None, status=None, **metadata):
    metadata = {"name": "job", "namespace": "ns", "uid": "job-uid", "generation": 1, **metadata}
    spec = {"entrypoint": "run", "rayClusterSpec": cluster_spec(), **(spec or {})}
    return RayJob.decode(json.dumps({"metadata": metadata, "spec": spec, "status": status or {}}).encode())


def ray_cluster(spec=None, status=None, owner="job-uid", **metadata):
    metadata = {"name": "c", "namespace": "ns", "uid": "c-uid", "ownerReferences": owned_by(owner), **metadata}
    body = {
        "metadata": metadata,
        "spec": spec or cluster_spec(),
        "status": {"state": "ready"} if status is None else status,
    }
    return RayCluster.decode(json.dumps(body).encode())


def head_pod(**fields):
    usual = {"uid": "head-uid", "created": NOW, "node_type": "head", "ip": "10.0.0.1", "running": True, "ready": True}
    return Pod(key=Key("ns", "c-head"), **usual | fields)


def submitter_job(condition=None, owner="job-uid", suspend=False, **status):
    conditions = [{"type": condition, "status": "True", "reason": "Why", "lastTransitionTime": ago(100)}] * bool(
        condition
    )
    metadata = {"name": "job", "namespace": "ns", "uid": "submitter-uid", "ownerReferences": owned_by(owner)}
    spec = {"suspend": suspend, "template": {"spec": {}}}
    return Object.of({"metadata": metadata, "spec": spec, "status": {"conditions": conditions, **status}})
