"""Validation of the fields that go into a cluster's children as they are, where the API server would refuse them."""

from rayop.api import quantity
from rayop.api.base import Problem
from rayop.api.options import GcsEmbeddedStorage
from rayop.api.raycluster import HeadGroupSpec, RayClusterSpec
from rayop.api.validation import groups
from rayop.api.validation.common import Problems, is_dns_label, is_label_key, is_subdomain
from rayop.kube.meta import Json
from rayop.settings.model import Settings

_SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer")
_ACCESS_MODES = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany")
_PULL_POLICIES = ("Always", "IfNotPresent", "Never")


def problems(spec: RayClusterSpec, path: str, settings: Settings) -> Problems:
    yield from _head_problems(spec.head_group_spec, f"{path}.headGroupSpec")
    for key in spec.head_service_annotations:
        if not is_label_key(key.lower()):
            yield Problem(f"{path}.headServiceAnnotations[{key}]", "the key is not a valid Kubernetes annotation key")
    if spec.token_auth and spec.auth_options:
        yield from _object_name(spec.auth_options.secret_name, f"{path}.authOptions.secretName")
    if spec.gcs_fault_tolerance_options and (storage := spec.gcs_fault_tolerance_options.storage):
        yield from _storage_problems(storage, f"{path}.gcsFaultToleranceOptions.storage")
    if spec.autoscaling:
        yield from _name_clash(spec.head_group_spec.template, f"{path}.headGroupSpec", "autoscaler")
    if spec.autoscaling and (options := spec.autoscaler_options):
        yield from _one_of(options.image_pull_policy, f"{path}.autoscalerOptions.imagePullPolicy", _PULL_POLICIES)
    if settings.enable_init_container_injection:
        for at, worker in groups.workers(spec, path):
            yield from _name_clash(worker.template, at, "wait-gcs-ready")


def service_name_problems(service: Json | None, at: str) -> Problems:
    if (name := (service or {}).get("metadata", {}).get("name")) and not is_dns_label(name):
        yield Problem(f"{at}.metadata.name", "cannot name a Service: use up to 63 lower-case letters, digits and '-'")


def _head_problems(head: HeadGroupSpec, at: str) -> Problems:
    yield from _one_of(head.service_type, f"{at}.serviceType", _SERVICE_TYPES)
    yield from service_name_problems(head.head_service, f"{at}.headService")


def warnings(spec: RayClusterSpec, path: str) -> Problems:
    """The cluster runs without its Ingress."""
    head, at = spec.head_group_spec, f"{path}.headGroupSpec"
    if head.enable_ingress and (options := head.ingress_options):
        if options.host and not is_subdomain(options.host.removeprefix("*.")):
            yield Problem(f"{at}.ingressOptions.host", "must be a host name in lower case, with no scheme or port")
        if options.path and not options.path.startswith("/"):
            yield Problem(f"{at}.ingressOptions.path", "must begin with /")


def _storage_problems(storage: GcsEmbeddedStorage, at: str) -> Problems:
    yield from _object_name(storage.storage_class_name, f"{at}.storageClassName")
    for index, mode in enumerate(storage.access_modes):
        yield from _one_of(mode, f"{at}.accessModes[{index}]", _ACCESS_MODES)
    if storage.size and quantity.parse(str(storage.size)).value <= 0:
        yield Problem(f"{at}.size", "must be above zero")
    if storage.sub_path.startswith("/") or ".." in storage.sub_path.split("/"):
        yield Problem(f"{at}.subPath", "must be a relative path with no '..'")


def _name_clash(template: Json, at: str, added: str) -> Problems:
    for field in ("containers", "initContainers"):
        for index, container in enumerate(template["spec"].get(field, ())):
            if container.get("name") == added:
                yield Problem(
                    f"{at}.template.spec.{field}[{index}].name",
                    f"cannot be {added}, a container that the operator adds",
                )


def _one_of(value: str, at: str, allowed: tuple[str, ...]) -> Problems:
    if value and value not in allowed:
        yield Problem(at, f"must be one of {', '.join(allowed)}, not {value!r}")


def _object_name(name: str | None, at: str) -> Problems:
    if name and not is_subdomain(name):
        yield Problem(at, f"{name!r} cannot name a Kubernetes object: use lower-case letters, digits, '-' and '.'")
