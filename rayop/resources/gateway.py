"""The Gateway and HTTPRoute through which an incremental upgrade moves traffic."""

from collections.abc import Sequence

from rayop.api.raycluster import RayCluster
from rayop.api.rayservice import RayService
from rayop.kube.kinds import GATEWAY, HTTP_ROUTE
from rayop.kube.meta import Json, Resource
from rayop.resources import names, ports
from rayop.resources.meta import child_metadata
from rayop.resources.service_ports import serve_service_ports


def gateway_name(service: RayService) -> str:
    return f"{service.metadata.name}-gateway"


def http_route_name(service: RayService) -> str:
    return f"{service.metadata.name}-httproute"


def gateway(service: RayService, class_name: str) -> Json:
    spec = {"gatewayClassName": class_name, "listeners": [{"name": "http", "protocol": "HTTP", "port": 80}]}
    return _object(GATEWAY, service, gateway_name(service), spec)


def http_route(service: RayService, weights: Sequence[tuple[RayCluster, int]]) -> Json:
    parent = {"name": gateway_name(service), "namespace": service.metadata.namespace}
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "backendRefs": [_backend(cluster, weight) for cluster, weight in weights],
    }
    return _object(HTTP_ROUTE, service, http_route_name(service), {"parentRefs": [parent], "rules": [rule]})


def _backend(cluster: RayCluster, weight: int) -> Json:
    # The ports are sorted by name, so `serve` comes before any `serve-*`.
    port = next((entry["port"] for entry in serve_service_ports(cluster.spec)), ports.serve_port(cluster.spec))
    name, namespace = names.serve_service_name(cluster), cluster.metadata.namespace
    return {"name": name, "namespace": namespace, "port": port, "weight": weight}


def _object(resource: Resource, service: RayService, name: str, spec: Json) -> Json:
    metadata = child_metadata(service, name, {})
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}
