"""The dashboard's way in from outside: an Ingress, or a Route on OpenShift."""

from rayop.api import labels
from rayop.api.options import IngressOptions
from rayop.api.raycluster import RayCluster
from rayop.kube.meta import Json
from rayop.resources import names, ports
from rayop.resources.meta import child_metadata, cluster_label, detached, identifier
from rayop.resources.service_ports import dashboard_service_port

# The first holds the whole manifest, with any password in it. The second is rayop's record about the cluster itself.
_NOT_INHERITED = ("kubectl.kubernetes.io/last-applied-configuration", "rayop.io/")


def ingress(cluster: RayCluster) -> Json | None:
    head = cluster.spec.head_group_spec
    if not head.enable_ingress:
        return None
    options = head.ingress_options or IngressOptions()
    backend = {"name": names.head_service_name(cluster), "port": {"number": dashboard_service_port(cluster.spec)}}
    path = {"path": options.path or "/", "pathType": options.path_type or "Prefix", "backend": {"service": backend}}
    annotations = _annotations(cluster)
    spec = {
        "ingressClassName": annotations.pop(labels.INGRESS_CLASS, None),
        "rules": [{**({"host": options.host} if options.host else {}), "http": {"paths": [path]}}],
        "tls": list(options.tls),
    }
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": child_metadata(cluster, names.ingress_name(cluster), _labels(cluster), annotations),
        "spec": detached({field: value for field, value in spec.items() if value}),
    }


def route(cluster: RayCluster) -> Json | None:
    if not cluster.spec.head_group_spec.enable_ingress:
        return None
    return {
        "apiVersion": "route.openshift.io/v1",
        "kind": "Route",
        "metadata": child_metadata(cluster, names.route_name(cluster), _labels(cluster), _annotations(cluster)),
        "spec": {
            "to": {"kind": "Service", "name": names.head_service_name(cluster), "weight": 100},
            "port": {"targetPort": ports.dashboard_port(cluster.spec)},  # A Route's number is the pod's port.
            "wildcardPolicy": "None",
        },
    }


def _labels(cluster: RayCluster) -> dict[str, str]:
    return cluster_label(cluster) | identifier(cluster, labels.HEAD) | labels.APP_LABELS


def _annotations(cluster: RayCluster) -> dict[str, str]:
    return {key: value for key, value in cluster.metadata.annotations.items() if not key.startswith(_NOT_INHERITED)}
