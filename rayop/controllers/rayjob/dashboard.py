"""Where an attempt's dashboard is, and what its answers mean for the status."""

from datetime import UTC, datetime

from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import RayJobInfo
from rayop.controllers.conditions import to_second
from rayop.controllers.pod import Pod
from rayop.controllers.rayjob.attempt import TERMINAL, Attempt
from rayop.ray.calls import Target
from rayop.ray.jobs import JobInfo
from rayop.resources import names, ports
from rayop.resources.service_ports import dashboard_service_port
from rayop.resources.services import head_service_spec
from rayop.settings.model import Settings


def dashboard_address(cluster: RayCluster, head: Pod | None, settings: Settings) -> str:
    """By the head Service's name, unless that Service would not carry the connection."""
    service = head_service_spec(cluster, settings)
    headless = service.get("clusterIP") == "None"  # Its name is the pod's address, and its ports play no part.
    port = ports.dashboard_port(cluster.spec) if headless else dashboard_service_port(cluster.spec)
    if head and not headless and all(entry["port"] != port for entry in service["ports"]):
        return _on_pod(cluster, head).address
    return f"{names.head_service_host(cluster, settings)}:{port}"


def dashboard_target(attempt: Attempt) -> Target | None:
    """None if there is nobody to ask."""
    cluster, head, settings = attempt.seen.cluster, attempt.head, attempt.context.settings
    address = attempt.status.dashboard_url
    if cluster is None or not address:
        return None
    secret = names.auth_secret_name(cluster) if cluster.spec.token_auth else None
    by_service = Target.dashboard(cluster.metadata.namespace, address.partition(".")[0], address, secret)
    if attempt.usable_cluster is None:
        return by_service
    service = head_service_spec(cluster, settings)
    listed = any(address.endswith(f":{entry['port']}") for entry in service["ports"])
    routed = listed or (service.get("clusterIP") == "None" and not settings.use_kubernetes_proxy)
    # A sidecar that has exited leaves its pod unready, and most Services then drop the pod.
    dropped = attempt.mode == "SidecarMode" and head and not head.ready and not service.get("publishNotReadyAddresses")
    return _on_pod(cluster, head, secret) if head and head.ip and (dropped or not routed) else by_service


def record(attempt: Attempt, info: JobInfo) -> Attempt:
    """Take Ray's word on the job into the status."""
    end = _from_milliseconds(info.end_time) or (to_second(attempt.now) if info.status in TERMINAL else None)
    return attempt.having(job_status=info.status, ray_job_info=RayJobInfo(_from_milliseconds(info.start_time), end))


def _on_pod(cluster: RayCluster, head: Pod, secret: str | None = None) -> Target:
    return Target.pod(cluster.metadata.namespace, head.name, head.ip, ports.dashboard_port(cluster.spec), secret)


def _from_milliseconds(stamp: int | None) -> datetime | None:
    return datetime.fromtimestamp(stamp // 1000, UTC) if stamp else None
