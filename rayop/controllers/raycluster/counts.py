"""A cluster's pods in two numbers, head included."""

from rayop.api.raycluster import RayCluster
from rayop.controllers.conditions import is_true
from rayop.controllers.raycluster.words import HEAD_POD_READY


def pods_wanted(cluster: RayCluster) -> int:
    if cluster.spec.suspend or cluster.terminating:
        return 0
    return 1 + cluster.spec.desired_workers


def pods_ready(cluster: RayCluster) -> int:
    return is_true(cluster.status.conditions, HEAD_POD_READY) + cluster.status.ready_worker_replicas
