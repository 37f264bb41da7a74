"""The names of a cluster's children. They equal KubeRay's, so that either operator finds what the other built."""

import hashlib
import re

from rayop.api.raycluster import RayCluster, WorkerGroupSpec
from rayop.settings.model import Settings

SUFFIX_LENGTH = 5  # Of the random end of a generated name.
STORAGE_NAMESPACE_VARIABLE = "RAY_external_storage_namespace"

_MAX_LABEL = 63
_MAX_STEM = _MAX_LABEL - len("-worker-") - SUFFIX_LENGTH
_MAX_ROUTE_AND_NAMESPACE = 51


def head_pod_name(cluster: RayCluster) -> str:
    return f"{cluster.metadata.name}-head"


def head_pod_prefix(cluster: RayCluster) -> str:
    return f"{cluster.metadata.name[:_MAX_STEM]}-head-"


def worker_pod_prefix(cluster: RayCluster, group: WorkerGroupSpec) -> str:
    stem = f"{cluster.metadata.name}-{group.group_name}".lower()[:_MAX_STEM]
    # A group's name is a label value, which allows more than a pod's name does.
    return re.sub(r"_|\.(?![a-z0-9])|(?<![a-z0-9])\.", "-", stem) + "-worker-"


def replica_name_prefix(group: WorkerGroupSpec) -> str:
    """With a random suffix, the label value that the hosts of one replica share."""
    return f"{group.group_name[: _MAX_LABEL - SUFFIX_LENGTH - 1]}-" if group.group_name else ""


def head_service_name(cluster: RayCluster) -> str:
    custom = cluster.spec.head_group_spec.head_service or {}
    return custom.get("metadata", {}).get("name") or f"{cluster.metadata.name}-head-svc"


def head_service_host(cluster: RayCluster, settings: Settings) -> str:
    return f"{head_service_name(cluster)}.{cluster.metadata.namespace}.svc.{settings.cluster_domain}"


def headless_service_name(cluster: RayCluster) -> str:
    return f"{cluster.metadata.name}-headless"


def serve_service_name(cluster: RayCluster) -> str:
    return f"{cluster.metadata.name}-serve-svc"


def auth_secret_name(cluster: RayCluster) -> str:
    """The Secret that holds the token: the user's own, else the generated one."""
    options = cluster.spec.auth_options
    return (options and options.secret_name) or _tail(cluster.metadata.name)


def autoscaler_name(cluster: RayCluster) -> str:
    """The name of the autoscaler's Role and RoleBinding, and of its ServiceAccount unless the user brings one."""
    return _tail(cluster.metadata.name)


def own_service_account(cluster: RayCluster) -> str | None:
    """The account that the head's template names. The user must create it."""
    return cluster.spec.head_group_spec.template["spec"].get("serviceAccountName") or None


def autoscaler_account(cluster: RayCluster) -> str:
    return own_service_account(cluster) or autoscaler_name(cluster)


def ingress_name(cluster: RayCluster) -> str:
    return _tail(f"{cluster.metadata.name}-head-ingress")


def route_name(cluster: RayCluster) -> str:
    """Short, because OpenShift makes one DNS label of `<route>-<namespace>`."""
    name, taken = cluster.metadata.name, len(cluster.metadata.namespace)
    if taken < _MAX_ROUTE_AND_NAMESPACE:
        return _tail(f"{name}-head-route"[: _MAX_ROUTE_AND_NAMESPACE - taken]).rstrip("-")
    return f"r{hashlib.sha256(name.encode()).hexdigest()}"[: max(_MAX_LABEL - 1 - taken, SUFFIX_LENGTH)]


def own_gcs_claim(cluster: RayCluster) -> str | None:
    """The PersistentVolumeClaim that the spec names. The user must create it."""
    options = cluster.spec.gcs_fault_tolerance_options
    return (options and options.storage and options.storage.claim_name) or None


def gcs_claim_name(cluster: RayCluster) -> str:
    return own_gcs_claim(cluster) or f"{cluster.metadata.name}-gcs-pvc"


def cleanup_job_name(cluster: RayCluster) -> str:
    return re.sub(r"^-", "r", f"{cluster.metadata.name}-redis-cleanup"[-_MAX_LABEL:])


def storage_namespace(cluster: RayCluster) -> str:
    """The prefix of the cluster's keys in Redis. The head's own environment has the last word."""
    own = cluster.spec.head_group_spec.env(STORAGE_NAMESPACE_VARIABLE) or {}
    return own.get("value") or cluster.storage_namespace


def _tail(name: str) -> str:
    return re.sub(r"^[^a-z]", "r", name[-_MAX_STEM:])
