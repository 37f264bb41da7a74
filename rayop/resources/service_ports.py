"""The ports of the Services in front of a head."""

from collections.abc import Iterable
from operator import itemgetter

from rayop.api.raycluster import RayClusterSpec
from rayop.kube.meta import Json
from rayop.resources import ports


def head_service_ports(spec: RayClusterSpec) -> list[Json]:
    """The ports of the user's `headService`, then those of the Ray container that they do not replace."""
    generated = [port | {"appProtocol": "tcp"} if port["protocol"] == "TCP" else port for port in _exposed(spec)]
    return _distinct([*(_completed(port, generated) for port in _custom(spec).get("ports", ())), *generated])


def head_service_type(spec: RayClusterSpec) -> str:
    return _custom(spec).get("type") or spec.head_group_spec.service_type or "ClusterIP"


def serve_service_ports(spec: RayClusterSpec) -> list[Json]:
    return [port for port in _exposed(spec) if port["name"] == "serve" or port["name"].startswith("serve-")]


def dashboard_service_port(spec: RayClusterSpec) -> int:
    """The dashboard's port on the head Service, which a `headService` may map to another number than the pod's."""
    named = (port["port"] for port in head_service_ports(spec) if port["name"] == "dashboard")
    return next(named, ports.dashboard_port(spec))


def _exposed(spec: RayClusterSpec) -> list[Json]:
    """A container that declares ports exposes no others but metrics: the Service may face the internet."""
    head = spec.head_group_spec
    declared = [
        _port(port.get("name"), port["containerPort"], port.get("protocol"))
        for port in head.ray_container.get("ports", ())
    ]
    usual = [
        _port("gcs-server", ports.gcs_port(spec)),
        _port("dashboard", ports.dashboard_port(spec)),
        _port("client", ports.client_port(spec)),
        _port("serve", ports.serve_port(spec)),
    ]
    exposed = _distinct([*(declared or usual), _port("metrics", ports.metrics_port(head))])
    return sorted(exposed, key=itemgetter("name"))


def _custom(spec: RayClusterSpec) -> Json:
    custom: Json = (spec.head_group_spec.head_service or {}).get("spec", {})
    return custom


def _port(name: str | None, number: int, protocol: str | None = None) -> Json:
    protocol = protocol or "TCP"
    name = name or (f"{number}-port" if protocol == "TCP" else f"{number}-{protocol.lower()}-port")
    return {"name": name, "port": number, "targetPort": number, "protocol": protocol}


def _completed(written: Json, generated: list[Json]) -> Json:
    """Fill in what the user left out from the port that theirs replaces. Among several, each port needs a name."""
    own = _port(written.get("name"), written["port"], written.get("protocol"))
    for port in generated:
        if port["name"] == written.get("name"):
            own["targetPort"] = port["targetPort"]
        elif _socket(port) == _socket(own) and not written.get("name"):
            own["name"] = port["name"]
    return own | {field: value for field, value in written.items() if value}


def _distinct(candidates: Iterable[Json]) -> list[Json]:
    """A Service may repeat neither a name nor a number. The first of each is kept."""
    kept: list[Json] = []
    taken: set[str | tuple[int, str]] = set()
    for port in candidates:
        if taken.isdisjoint(keys := (port["name"], _socket(port))):
            taken.update(keys)
            kept.append(port)
    return kept


def _socket(port: Json) -> tuple[int, str]:
    return port["port"], port["protocol"]
