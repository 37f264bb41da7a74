"""GCS fault tolerance: where the head keeps its state, and workers that wait for it to come back."""

import msgspec

from rayop.api import labels
from rayop.api.options import RedisCredential
from rayop.api.raycluster import RayCluster
from rayop.resources import names
from rayop.resources.containers import default_env, mount_volume, set_env, variable
from rayop.resources.draft import Draft
from rayop.resources.storage import storage_options

_ROCKSDB_DIRECTORY = "/data/gcs"


def add_fault_tolerance(pod: Draft) -> None:
    backend = pod.cluster.fault_tolerance
    if pod.is_head:
        pod.annotations[labels.FT_ENABLED] = "true" if backend else "false"
        if backend:
            {"redis": _use_redis, "rocksdb": _use_rocksdb}[backend](pod)
    elif backend:
        default_env(pod.ray, variable("RAY_gcs_rpc_server_reconnect_timeout_s", "600"))


def redis_parameters(cluster: RayCluster) -> dict[str, str]:
    """The head's `ray start` parameters. They name variables, so that no credential is in the command."""
    return {name.lower().replace("_", "-"): f'"${name}"' for name in _credentials(cluster)}


def _credentials(cluster: RayCluster) -> dict[str, RedisCredential]:
    options = cluster.spec.gcs_fault_tolerance_options
    given = {"REDIS_USERNAME": options.redis_username, "REDIS_PASSWORD": options.redis_password} if options else {}
    return {name: credential for name, credential in given.items() if credential}


def _use_redis(pod: Draft) -> None:
    namespace = names.storage_namespace(pod.cluster)
    pod.annotations[labels.EXTERNAL_STORAGE_NAMESPACE] = namespace
    default_env(pod.ray, variable(names.STORAGE_NAMESPACE_VARIABLE, namespace))
    if options := pod.cluster.spec.gcs_fault_tolerance_options:
        set_env(pod.ray, variable("RAY_REDIS_ADDRESS", options.redis_address))
        for name, credential in _credentials(pod.cluster).items():
            set_env(pod.ray, {"name": name, **msgspec.to_builtins(credential)})
    elif password := pod.group.ray_start_params.get("redis-password"):
        default_env(pod.ray, variable("REDIS_PASSWORD", password))  # The cleanup Job reads it there.


def _use_rocksdb(pod: Draft) -> None:
    set_env(pod.ray, variable("RAY_gcs_storage", "rocksdb"), variable("RAY_gcs_storage_path", _ROCKSDB_DIRECTORY))
    volume = {"name": "gcs-storage", "persistentVolumeClaim": {"claimName": names.gcs_claim_name(pod.cluster)}}
    sub_path = storage_options(pod.cluster).sub_path
    mount_volume(pod.spec, pod.ray, volume, _ROCKSDB_DIRECTORY, **({"subPath": sub_path} if sub_path else {}))
