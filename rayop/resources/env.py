"""The environment through which Ray, and users' scripts, learn about their cluster."""

from rayop import VERSION
from rayop.api import labels
from rayop.kube.meta import Json
from rayop.resources import names, ports
from rayop.resources.containers import default_env, field_variable, set_env, variable
from rayop.resources.draft import Draft
from rayop.resources.ray_start import LINE_VARIABLE, start_line

# Never a KubeRay release: a KubeRay that takes a cluster back then re-stamps its pods instead of restarting them.
OPERATOR_VERSION = f"rayop-{VERSION}"

CLUSTER_IDENTITY = (
    field_variable("RAY_CLUSTER_NAME", f"metadata.labels['{labels.CLUSTER}']"),
    field_variable("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
)
_NODE_IDENTITY = (
    field_variable("RAY_CLOUD_INSTANCE_ID", "metadata.name"),
    field_variable("RAY_NODE_TYPE_NAME", f"metadata.labels['{labels.GROUP}']"),
)
# Serve keeps answering while the GCS is down only if it does not wait long for it.
_SERVE_TIMEOUTS = (
    variable("RAY_timeout_ms_task_wait_for_death_info", "0"),
    variable("RAY_gcs_server_request_timeout_seconds", "5"),
    variable("RAY_SERVE_KV_TIMEOUT_S", "5"),
)


def set_ray_env(pod: Draft) -> None:
    """The order is part of the interface: `$(NAME)` in a value sees only earlier variables."""
    default_env(pod.ray, *pod.settings.default_container_envs)
    if not pod.is_head:
        set_env(pod.ray, *_head_service(pod))
    set_env(pod.ray, *CLUSTER_IDENTITY, *_NODE_IDENTITY, variable(LINE_VARIABLE, start_line(pod)))
    default_env(
        pod.ray,
        variable("RAY_PORT", ports.gcs_port_text(pod.cluster.spec)),
        *(_SERVE_TIMEOUTS if pod.cluster.creator == "RayService" else ()),
        variable("RAY_ADDRESS", pod.gcs_address),
        variable("RAY_USAGE_STATS_KUBERAY_IN_USE", "1"),
    )
    if pod.is_head:
        tags = f"kuberay_version={OPERATOR_VERSION};kuberay_crd={pod.cluster.creator}"
        set_env(pod.ray, variable("RAY_USAGE_STATS_EXTRA_TAGS", tags))
    default_env(pod.ray, variable("RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE", "1"))


def set_init_env(pod: Draft) -> None:
    for container in pod.spec.get("initContainers", ()):
        set_env(container, *_head_service(pod))


def _head_service(pod: Draft) -> tuple[Json, Json]:
    return (
        variable("FQ_RAY_IP", names.head_service_host(pod.cluster, pod.settings)),
        variable("RAY_IP", names.head_service_name(pod.cluster)),
    )
