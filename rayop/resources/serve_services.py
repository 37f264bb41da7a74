"""The Services that carry a RayService's requests."""

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.api.rayservice import RayService
from rayop.kube.meta import Json
from rayop.resources import names
from rayop.resources.meta import child_metadata, cluster_label
from rayop.resources.service_ports import serve_service_ports
from rayop.resources.services import service as new_service


def stable_serve_name(service: RayService) -> str:
    """Also of a malformed RayService, which must still be suspended and deleted."""
    match service.spec.serve_service:
        case {"metadata": {"name": str(name)}} if name:
            return name
    return f"{service.metadata.name}-serve-svc"


def stable_serve_service(service: RayService, cluster: RayCluster) -> Json:
    """The user's `serveService`, pointed at one cluster."""
    custom = service.spec.serve_service or {}
    written, spec = custom.get("metadata", {}), custom.get("spec", {})
    own_labels = written.get("labels", {}) | _labels(service.metadata.name)
    generated = _spec(cluster)
    return new_service(
        child_metadata(service, stable_serve_name(service), own_labels, written.get("annotations")),
        {
            **spec,
            **generated,
            "type": spec.get("type") or generated["type"],
            "ports": _merged_ports(generated["ports"], spec.get("ports", [])),
        },
    )


def cluster_serve_service(cluster: RayCluster) -> Json:
    """One of the backends between which an HTTPRoute splits the traffic."""
    metadata = child_metadata(cluster, names.serve_service_name(cluster), _labels(cluster.metadata.name))
    return new_service(metadata, _spec(cluster))


def _labels(name: str) -> dict[str, str]:
    return {labels.ORIGINATED_FROM_NAME: name, labels.ORIGINATED_FROM_CRD: "RayService", labels.SERVE: f"{name}-serve"}


def _spec(cluster: RayCluster) -> Json:
    return {
        "type": cluster.spec.head_group_spec.service_type or "ClusterIP",
        "selector": cluster_label(cluster) | {labels.SERVE: "true"},
        "ports": serve_service_ports(cluster.spec),
    }


def _merged_ports(detected: list[Json], written: list[Json]) -> list[Json]:
    """A written port replaces the detected one of its name, and without a `targetPort` still leads to Serve."""
    by_name = {port.get("name"): {field: value for field, value in port.items() if value} for port in written}
    return [port | by_name.get(port["name"], {}) for port in detected] or written
