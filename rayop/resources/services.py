"""A cluster's Services, and the pieces from which its owner builds stable ones."""

from collections.abc import Mapping
from typing import Any

from rayop.api import labels
from rayop.api.base import Custom
from rayop.api.raycluster import RayCluster, RayClusterSpec
from rayop.kube.meta import Json
from rayop.resources import names
from rayop.resources.meta import child_metadata, cluster_label, detached, identifier, origin_labels, pod_labels
from rayop.resources.service_ports import head_service_ports, head_service_type, serve_service_ports
from rayop.settings.model import Settings

_SELECTED_BY = (labels.CLUSTER, labels.NODE_TYPE, labels.IDENTIFIER, labels.APP_NAME, labels.APP_CREATED_BY)
_HEADLESS = {"clusterIP": "None", "publishNotReadyAddresses": True}
# The cluster's own head Service holds these, and no second Service can.
_ALLOCATED = ("clusterIP", "clusterIPs", "externalIPs", "loadBalancerIP", "healthCheckNodePort")


def service(metadata: Json, spec: Json) -> Json:
    return detached({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})


def head_service(cluster: RayCluster, settings: Settings) -> Json:
    spec = head_service_spec(cluster, settings)
    # The identifier is how KubeRay finds this Service, whatever the pod calls itself.
    service_labels = (
        _custom_metadata(cluster.spec).get("labels", {}) | spec["selector"] | identifier(cluster, labels.HEAD)
    )
    annotations = head_service_annotations(cluster.spec)
    return service(child_metadata(cluster, names.head_service_name(cluster), service_labels, annotations), spec)


def stable_head_name(owner: Custom[Any, Any]) -> str:
    return f"{owner.metadata.name}-head-svc"


def stable_head_service(owner: Custom[Any, Any], cluster: RayCluster, settings: Settings) -> Json:
    """The head Service of a RayJob or RayService, which outlives its clusters."""
    own_labels = origin_labels(owner) | {labels.NODE_TYPE: labels.HEAD} | identifier(owner, labels.HEAD)
    name, annotations = stable_head_name(owner), head_service_annotations(cluster.spec)
    spec = head_service_spec(cluster, settings)
    copy = {field: value for field, value in spec.items() if field not in _ALLOCATED or value in ("None", ["None"])}
    copy["ports"] = [{field: value for field, value in port.items() if field != "nodePort"} for port in spec["ports"]]
    return service(child_metadata(owner, name, own_labels, annotations), copy)


def head_service_spec(cluster: RayCluster, settings: Settings) -> Json:
    head = cluster.spec.head_group_spec
    custom = (head.head_service or {}).get("spec", {})
    kind = head_service_type(cluster.spec)
    headless = head.head_service is None and kind == "ClusterIP" and not settings.enable_ray_head_cluster_ip_service
    return {
        **custom,
        **(_HEADLESS if headless else {}),
        "type": kind,
        "selector": head_selector(pod_labels(cluster, head)),
        "ports": head_service_ports(cluster.spec),
    }


def head_selector(head_labels: Mapping[str, str]) -> dict[str, str]:
    """The selector for a head pod with these labels."""
    return {key: head_labels[key] for key in _SELECTED_BY if key in head_labels}


def head_service_annotations(spec: RayClusterSpec) -> dict[str, str]:
    return {**_custom_metadata(spec).get("annotations", {}), **spec.head_service_annotations}


def headless_service(cluster: RayCluster) -> Json | None:
    """The Service through which the hosts of a multi-host replica find each other."""
    if all(group.num_of_hosts <= 1 for group in cluster.spec.worker_group_specs):
        return None
    service_labels = {labels.HEADLESS_WORKER_SERVICE: cluster.metadata.name}
    return service(
        child_metadata(cluster, names.headless_service_name(cluster), service_labels),
        {"type": "ClusterIP", **_HEADLESS, "selector": cluster_label(cluster) | {labels.NODE_TYPE: labels.WORKER}},
    )


def serve_service(cluster: RayCluster) -> Json | None:
    """None unless the cluster asks for one and its head has a serve port."""
    if not cluster.wants_serve_service or not (serve_ports := serve_service_ports(cluster.spec)):
        return None
    service_labels = origin_labels(cluster) | {labels.SERVE: f"{cluster.metadata.name}-serve"}
    kind = cluster.spec.head_group_spec.service_type or "ClusterIP"
    return service(
        child_metadata(cluster, names.serve_service_name(cluster), service_labels),
        {"type": kind, "selector": cluster_label(cluster), "ports": serve_ports},
    )


def _custom_metadata(spec: RayClusterSpec) -> Json:
    metadata: Json = (spec.head_group_spec.head_service or {}).get("metadata", {})
    return metadata
