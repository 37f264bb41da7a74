"""Validation of a cluster's head and worker groups."""

from collections.abc import Iterator

from rayop.api import quantity
from rayop.api.base import Problem
from rayop.api.raycluster import GroupSpec, HeadGroupSpec, RayClusterSpec, WorkerGroupSpec
from rayop.api.validation.common import Problems, is_label_key, is_label_value, is_subdomain, quantity_complaint
from rayop.settings.model import Settings

MAX_GROUPS = 1_000
MAX_WORKERS = 100_000

_RESOURCE_PARAMS = ("num-cpus", "num-gpus", "memory", "resources")


def workers(spec: RayClusterSpec, path: str) -> Iterator[tuple[str, WorkerGroupSpec]]:
    for index, group in enumerate(spec.worker_group_specs):
        yield f"{path}.workerGroupSpecs[{index}]", group


def every(spec: RayClusterSpec, path: str) -> Iterator[tuple[str, GroupSpec]]:
    yield f"{path}.headGroupSpec", spec.head_group_spec
    yield from workers(spec, path)


def unusable(spec: RayClusterSpec, path: str) -> Problems:
    """What stops the other checks from running."""
    if (count := len(spec.worker_group_specs)) > MAX_GROUPS:
        yield Problem(f"{path}.workerGroupSpecs", f"has {count:,} groups, above the limit of {MAX_GROUPS:,}")
        return
    for at, group in every(spec, path):
        if not group.template.get("spec", {}).get("containers"):
            yield Problem(f"{at}.template.spec.containers", "needs at least one container, to run Ray")


def problems(spec: RayClusterSpec, path: str, settings: Settings) -> Problems:
    for at, group in every(spec, path):
        yield from _group_problems(group, at)
    first_with_name: dict[str, str] = {}
    for at, worker in workers(spec, path):
        if (first := first_with_name.setdefault(worker.group_name, at)) != at:
            yield Problem(f"{at}.groupName", f"{worker.group_name!r} is already the name of {first}")
        if worker.min_replicas > worker.max_replicas:
            yield Problem(f"{at}.minReplicas", f"{worker.min_replicas} is above maxReplicas, {worker.max_replicas}")
        if worker.suspend and not settings.gates.ray_job_deletion_policy:
            yield Problem(f"{at}.suspend", "needs the feature gate RayJobDeletionPolicy")
    if spec.desired_workers > MAX_WORKERS:
        yield _too_many_workers(spec, path)


def _group_problems(group: GroupSpec, at: str) -> Problems:
    for param in _RESOURCE_PARAMS:
        if group.resources and group.ray_start_params.get(param):
            yield Problem(
                f"{at}.rayStartParams[{param}]", "cannot be combined with the group's resources: move it there"
            )
    if "labels" in group.ray_start_params:
        yield Problem(f"{at}.rayStartParams[labels]", "is not supported: use the group's labels")
    for key, value in group.labels.items():
        if not is_label_key(key):
            yield Problem(f"{at}.labels[{key}]", "the key is not a valid Kubernetes label key")
        elif not is_label_value(value):
            yield Problem(f"{at}.labels[{key}]", f"{value!r} is not a valid Kubernetes label value")


def _too_many_workers(spec: RayClusterSpec, path: str) -> Problem:
    at, largest = max(workers(spec, path), key=lambda entry: entry[1].desired_pods)
    if largest.num_of_hosts > largest.desired_replicas:
        field = "numOfHosts"
    else:
        field = "minReplicas" if largest.min_replicas > largest.replicas else "replicas"
    return Problem(
        f"{at}.{field}", f"gives the cluster {spec.desired_workers:,} worker pods, above the limit of {MAX_WORKERS:,}"
    )


def warnings(spec: RayClusterSpec, path: str) -> Problems:
    for at, group in every(spec, path):
        yield from _resource_warnings(group, at)
    yield from _port_warnings(spec.head_group_spec, f"{path}.headGroupSpec")
    for at, worker in workers(spec, path):
        if worker.num_of_hosts == 0:
            yield Problem(f"{at}.numOfHosts", "is 0, so the group has no pods")
        if not (is_label_value(worker.group_name) and is_subdomain(f"c-{worker.group_name.lower()}-w")):
            yield Problem(
                f"{at}.groupName",
                "cannot be part of a pod's name and labels: use up to 63 letters, digits and inner '-' or '.'",
            )


def _resource_warnings(group: GroupSpec, at: str) -> Problems:
    for name, amount in group.resources.items():
        if complaint := quantity_complaint(amount):
            yield Problem(f"{at}.resources[{name}]", f"is ignored: {complaint}")
    gpus = sorted(name for name in group.resources if quantity.is_gpu(name.lower()))
    if len(gpus) > 1:
        yield Problem(f"{at}.resources", f"{', '.join(gpus)} all mean GPUs, and Ray takes one number: keep only GPU")


def _port_warnings(head: HeadGroupSpec, at: str) -> Problems:
    """Once the Ray container declares a port, the head Service exposes only the declared ones."""
    declared = head.ray_container.get("ports", ())
    if not declared:
        return
    custom = (head.head_service or {}).get("spec", {}).get("ports", ())
    exposed = {str(port["containerPort"]) for port in declared}
    exposed |= {str(port.get("targetPort") or port["port"]) for port in custom}
    params = head.ray_start_params
    listening = {"GCS": params.get("port", "6379")}
    has_sidecar = len(head.template["spec"]["containers"]) > 1
    maybe_proxied = has_sidecar and any(port.get("name") == "dashboard" for port in declared)
    if not maybe_proxied and params.get("include-dashboard", "").lower() != "false":
        listening["dashboard"] = params.get("dashboard-port", "8265")
    for server, number in listening.items():
        if number.isdecimal() and number not in exposed:
            yield Problem(
                f"{at}.template.spec.containers[0].ports",
                f"lacks {number}, where Ray's {server} listens, so the head Service has no port for it",
            )
