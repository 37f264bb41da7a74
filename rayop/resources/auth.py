"""Token authentication: the Secret, and what a container needs to present the token."""

from rayop.api.raycluster import RayCluster
from rayop.kube.meta import Json
from rayop.resources import names
from rayop.resources.containers import add_named, default_env, mount_at, variable
from rayop.resources.meta import child_metadata, cluster_label

TOKEN_KEY = "auth_token"

_TOKEN_VOLUME = "ray-token"
_TOKEN_DIRECTORY = "/var/run/secrets/ray.io/serviceaccount"


def auth_secret(cluster: RayCluster) -> Json | None:
    """The Secret to generate, without data: whoever creates it adds a random token under `TOKEN_KEY`."""
    spec = cluster.spec
    if not spec.token_auth or spec.k8s_token_auth or (spec.auth_options and spec.auth_options.secret_name):
        return None
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": child_metadata(cluster, names.auth_secret_name(cluster), cluster_label(cluster)),
        "type": "Opaque",
    }


def authenticate(cluster: RayCluster, pod_spec: Json, container: Json) -> None:
    """Edit a container, and the pod spec that holds it, so that it can talk to the cluster."""
    if cluster.spec.auth_disabled:
        default_env(container, variable("RAY_AUTH_MODE", "disabled"))
    if not cluster.spec.token_auth:
        return
    default_env(container, variable("RAY_AUTH_MODE", "token"))
    if cluster.spec.k8s_token_auth:
        _use_service_account(pod_spec, container)
    else:
        secret = {"name": names.auth_secret_name(cluster), "key": TOKEN_KEY}
        default_env(container, {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": secret}})


def _use_service_account(pod_spec: Json, container: Json) -> None:
    default_env(container, variable("RAY_ENABLE_K8S_TOKEN_AUTH", "true"))
    projection = {"sources": [{"serviceAccountToken": {"path": "token"}}]}
    add_named(pod_spec, "volumes", {"name": _TOKEN_VOLUME, "projected": projection})
    if not mount_at(container, _TOKEN_DIRECTORY):
        add_named(container, "volumeMounts", {"name": _TOKEN_VOLUME, "mountPath": _TOKEN_DIRECTORY, "readOnly": True})
