"""What the autoscaler may do."""

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.kube.meta import Json
from rayop.resources import names
from rayop.resources.meta import child_metadata, cluster_label

_RBAC = "rbac.authorization.k8s.io"


def autoscaler_rbac(cluster: RayCluster) -> list[Json]:
    """A ServiceAccount unless the head names its own, a Role and a RoleBinding."""
    if not cluster.spec.autoscaling:
        return []
    name = names.autoscaler_name(cluster)

    def child(api_version: str, kind: str, **body: object) -> Json:
        metadata = child_metadata(cluster, name, cluster_label(cluster) | labels.APP_LABELS)
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    subject = {
        "kind": "ServiceAccount",
        "name": names.autoscaler_account(cluster),
        "namespace": cluster.metadata.namespace,
    }
    role = {"apiGroup": _RBAC, "kind": "Role", "name": name}
    return [
        *([] if names.own_service_account(cluster) else [child("v1", "ServiceAccount")]),
        child(f"{_RBAC}/v1", "Role", rules=_rules(cluster)),
        child(f"{_RBAC}/v1", "RoleBinding", roleRef=role, subjects=[subject]),
    ]


def _rules(cluster: RayCluster) -> list[Json]:
    return [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        {
            "apiGroups": [cluster.resource.group],
            "resources": [cluster.resource.plural],
            "resourceNames": [cluster.metadata.name],
            "verbs": ["get", "patch"],
        },
    ]
