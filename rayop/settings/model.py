"""Every setting and its default."""

from typing import Any, Literal

from msgspec import Struct

LogEncoder = Literal["json", "console"]


class Gates(Struct, frozen=True, rename="pascal"):
    """KubeRay's feature gates. A feature that a spec must ask for is opt-in already, so its gate is on."""

    ray_cluster_status_conditions: bool = True
    ray_job_deletion_policy: bool = True
    ray_multi_host_indexing: bool = True
    ray_service_incremental_upgrade: bool = True
    ray_cron_job: bool = True
    sidecar_submitter_restart: bool = False
    gcs_fault_tolerance_embedded_storage: bool = True


class Settings(Struct, frozen=True):
    # The process.
    kubeconfig: str | None = None
    metrics_addr: str = ":8080"
    probe_addr: str = ":8082"
    enable_metrics: bool = True
    enable_leader_election: bool = True
    leader_election_namespace: str | None = None
    watch_namespaces: tuple[str, ...] = ()  # Empty: all of them.
    reconcile_concurrency: int = 64
    qps: float | None = None
    burst: int = 200
    use_kubernetes_proxy: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_stdout_encoder: LogEncoder = "json"
    log_file: str | None = None
    log_file_encoder: LogEncoder = "json"
    gates: Gates = Gates()

    # What is built.
    cluster_domain: str = "cluster.local"
    enable_init_container_injection: bool = True
    enable_probes_injection: bool = True
    enable_login_shell: bool = False
    enable_deterministic_head_pod_name: bool = True
    enable_ray_head_cluster_ip_service: bool = False
    use_ingress_on_openshift: bool = False
    head_sidecar_containers: tuple[dict[str, Any], ...] = ()
    worker_sidecar_containers: tuple[dict[str, Any], ...] = ()
    default_container_envs: tuple[dict[str, Any], ...] = ()
    default_pod_labels: dict[str, str] = {}
    default_pod_annotations: dict[str, str] = {}

    # What controllers decide.
    enable_gcs_ft_redis_cleanup: bool = True
    enable_random_pod_delete: bool = False
    enable_zero_downtime: bool = True
    delete_rayjob_after_job_finishes: bool = False
    rayjob_transition_grace_seconds: int = 300
    rayjob_status_check_timeout_seconds: int = 300


def split_address(address: str) -> tuple[str | None, int]:
    """The host and port of a Go listen address such as `:8080` or `[::1]:8080`. No host means every interface."""
    host, _, port = address.rpartition(":")
    return host.strip("[]") or None, int(port)
