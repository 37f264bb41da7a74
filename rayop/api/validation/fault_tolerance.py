"""Validation of GCS fault tolerance."""

from rayop.api import labels
from rayop.api.base import Problem
from rayop.api.options import GcsFaultToleranceOptions
from rayop.api.raycluster import HeadGroupSpec, RayClusterSpec
from rayop.api.validation.common import Problems
from rayop.settings.model import Settings

_OPTIONS = "gcsFaultToleranceOptions"
_VOLUME = "gcs-storage"
_MOUNT_PATH = "/data/gcs"


def problems(spec: RayClusterSpec, path: str, annotations: dict[str, str], settings: Settings) -> Problems:
    head, at = spec.head_group_spec, f"{path}.headGroupSpec"
    options = spec.gcs_fault_tolerance_options
    yield from _use_option(head, at, "redisUsername", env="REDIS_USERNAME", param="redis-username")
    if options or not spec.fault_tolerance(annotations):
        yield from _use_option(head, at, "redisAddress", env="RAY_REDIS_ADDRESS")
    if options is None:
        return
    yield from _use_option(head, at, "redisPassword", env="REDIS_PASSWORD", param="redis-password")
    for annotation in filter(annotations.get, (labels.FT_ENABLED, labels.EXTERNAL_STORAGE_NAMESPACE)):
        yield Problem(f"{path}.{_OPTIONS}", f"cannot be combined with the annotation {annotation}, which it replaces")
    if options.backend == "rocksdb":
        yield from _rocksdb_options(options, f"{path}.{_OPTIONS}", settings)
        yield from _rocksdb_clashes(head, f"{at}.template.spec")
    elif options.storage:
        yield Problem(f"{path}.{_OPTIONS}.storage", "needs backend: rocksdb")


def _use_option(head: HeadGroupSpec, at: str, option: str, *, env: str, param: str | None = None) -> Problems:
    if head.env(env):
        yield Problem(f"{at}.template.spec.containers[0].env", f"cannot set {env}: use {_OPTIONS}.{option}")
    if param and head.ray_start_params.get(param):
        yield Problem(f"{at}.rayStartParams[{param}]", f"cannot be set: use {_OPTIONS}.{option}")


def _rocksdb_options(options: GcsFaultToleranceOptions, at: str, settings: Settings) -> Problems:
    if not settings.gates.gcs_fault_tolerance_embedded_storage:
        yield Problem(f"{at}.backend", "rocksdb needs the feature gate GCSFaultToleranceEmbeddedStorage")
    for_redis = {
        "redisAddress": options.redis_address,
        "redisUsername": options.redis_username,
        "redisPassword": options.redis_password,
        "externalStorageNamespace": options.external_storage_namespace,
    }
    for field in filter(for_redis.get, for_redis):
        yield Problem(f"{at}.{field}", "cannot be combined with backend: rocksdb")
    storage = options.storage
    if (
        storage
        and storage.claim_name
        and (storage.size, storage.storage_class_name, storage.access_modes) != (None, None, ())
    ):
        yield Problem(f"{at}.storage.claimName", "cannot be combined with size, storageClassName or accessModes")


def _rocksdb_clashes(head: HeadGroupSpec, at: str) -> Problems:
    why = "which the operator provides for backend: rocksdb"
    for name in filter(head.env, ("RAY_gcs_storage", "RAY_gcs_storage_path")):
        yield Problem(f"{at}.containers[0].env", f"cannot set {name}, {why}")
    for index, mount in enumerate(head.ray_container.get("volumeMounts", ())):
        if mount["name"] == _VOLUME or mount["mountPath"] == _MOUNT_PATH:
            yield Problem(
                f"{at}.containers[0].volumeMounts[{index}]", f"clashes with {_VOLUME} at {_MOUNT_PATH}, {why}"
            )
    for index, volume in enumerate(head.template["spec"].get("volumes", ())):
        if volume["name"] == _VOLUME:
            yield Problem(f"{at}.volumes[{index}].name", f"cannot be {_VOLUME}, {why}")


def warnings(spec: RayClusterSpec, path: str) -> Problems:
    options = spec.gcs_fault_tolerance_options
    if options and options.backend != "rocksdb" and not options.redis_address:
        yield Problem(f"{path}.{_OPTIONS}.redisAddress", "is empty, so the head has nowhere to keep its state")
