"""The one source for each port that a cluster uses."""

from rayop.api.raycluster import GroupSpec, RayClusterSpec

DEFAULT_GCS = 6379

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_DASHBOARD = 8265
_SERVE = 8000


def gcs_port(spec: RayClusterSpec) -> int:
    return _parameter(spec.head_group_spec, "port", DEFAULT_GCS)


def gcs_port_text(spec: RayClusterSpec) -> str:
    """The GCS port for commands and variables, where it may be a reference that only the pod can expand."""
    return spec.head_group_spec.ray_start_params.get("port") or str(DEFAULT_GCS)


def dashboard_port(spec: RayClusterSpec) -> int:
    """Where clients reach the dashboard on the head pod. A proxy may stand there, so a declared port comes first."""
    head = spec.head_group_spec
    reachable = head.ray_start_params.get("dashboard-host") not in _LOOPBACK
    return head.declared_port("dashboard") or (local_dashboard_port(spec) if reachable else _DASHBOARD)


def local_dashboard_port(spec: RayClusterSpec) -> int:
    """Where the dashboard itself listens."""
    return _parameter(spec.head_group_spec, "dashboard-port", _DASHBOARD)


def client_port(spec: RayClusterSpec) -> int:
    return _parameter(spec.head_group_spec, "ray-client-server-port", 10001)


def metrics_port(group: GroupSpec) -> int:
    return _parameter(group, "metrics-export-port", 8080)


def agent_port(group: GroupSpec) -> int:
    return _parameter(group, "dashboard-agent-listen-port", 52365)


def serve_port(spec: RayClusterSpec, group: GroupSpec | None = None) -> int:
    """The port of Serve's proxy on a group's pods, by default the head's."""
    return (group and group.declared_port("serve")) or spec.head_group_spec.declared_port("serve") or _SERVE


def _parameter(group: GroupSpec, name: str, default: int) -> int:
    text = group.ray_start_params.get(name, "").strip("'\" ")
    return int(text) if text.isdecimal() and len(text) <= 5 and 0 < int(text) < 2**16 else default
