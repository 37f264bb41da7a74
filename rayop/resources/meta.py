"""The metadata that ties a child to its owner."""

from collections.abc import Mapping
from typing import Any

import msgspec

from rayop.api import labels
from rayop.api.base import Custom
from rayop.api.raycluster import GroupSpec, RayCluster, WorkerGroupSpec
from rayop.kube.meta import Json


def owner_reference(owner: Custom[Any, Any]) -> Json:
    return {
        "apiVersion": owner.resource.api_version,
        "kind": owner.resource.kind,
        "name": owner.metadata.name,
        "uid": owner.metadata.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def child_metadata(
    owner: Custom[Any, Any], name: str, labels: Mapping[str, str], annotations: Mapping[str, str] | None = None
) -> Json:
    return {
        "name": name,
        "namespace": owner.metadata.namespace,
        "labels": dict(labels),
        **({"annotations": dict(annotations)} if annotations else {}),
        "ownerReferences": [owner_reference(owner)],
    }


def detached(value: Json) -> Json:
    """A deep copy, so that what is built shares nothing with a cached object, the settings or a constant."""
    copy: Json = msgspec.to_builtins(value)
    return copy


def cluster_label(cluster: RayCluster) -> dict[str, str]:
    return {labels.CLUSTER: cluster.metadata.name}


def origin_labels(owner: Custom[Any, Any]) -> dict[str, str]:
    return {labels.ORIGINATED_FROM_NAME: owner.metadata.name, labels.ORIGINATED_FROM_CRD: owner.resource.kind}


def identifier(owner: Custom[Any, Any], node_type: str) -> dict[str, str]:
    return {labels.IDENTIFIER: f"{owner.metadata.name}-{node_type}"}


def pod_labels(cluster: RayCluster, group: GroupSpec) -> dict[str, str]:
    """The labels of a group's pods. Users may override the descriptive ones, never those that pods are found by."""
    worker = isinstance(group, WorkerGroupSpec)
    node_type = labels.WORKER if worker else labels.HEAD
    return {
        labels.IS_RAY_NODE: "yes",
        **identifier(cluster, node_type),
        **labels.APP_LABELS,
        **group.template.get("metadata", {}).get("labels", {}),
        **group.labels,
        **cluster_label(cluster),
        labels.NODE_TYPE: node_type,
        labels.GROUP: group.group_name if isinstance(group, WorkerGroupSpec) else labels.HEAD_GROUP,
        # A worker's readiness probe keeps traffic away until Serve is up. For the head, its RayService decides.
        **({labels.SERVE: "true" if worker else "false"} if cluster.creator == "RayService" else {}),
    }
