"""Validation of what only Ray's autoscaler reads."""

from rayop.api import quantity
from rayop.api.base import Problem
from rayop.api.raycluster import GroupSpec, RayClusterSpec
from rayop.api.validation import groups
from rayop.api.validation.common import Problems

_V2_SWITCH = "RAY_enable_autoscaler_v2"
_START_COMMAND = "KUBERAY_GEN_AUTOSCALER_START_CMD"
_NEEDS_V2 = "needs autoscalerOptions.version: v2"


def problems(spec: RayClusterSpec, path: str) -> Problems:
    switch = spec.head_group_spec.env(_V2_SWITCH)
    switched_on = switch is not None and switch.get("value") in ("1", "true")
    if switched_on and not spec.autoscaling:
        yield Problem(f"{path}.enableInTreeAutoscaling", f"must be true, since the head sets {_V2_SWITCH}")
    if switch and spec.autoscaling and spec.autoscaler_version:
        yield Problem(f"{path}.autoscalerOptions.version", f"cannot be combined with {_V2_SWITCH} in the head's env")
    if spec.autoscaler_options and any(entry["name"] == _START_COMMAND for entry in spec.autoscaler_options.env):
        yield Problem(f"{path}.autoscalerOptions.env", f"cannot set {_START_COMMAND}, which the operator provides")
    if spec.autoscaling and spec.autoscaler_version == "v2":
        for at, group in groups.every(spec, path):
            if group.restarts_containers:
                yield Problem(f"{at}.template.spec.restartPolicy", "must be Never or unset with autoscaler v2")
    yield from _worker_problems(spec, path, v2=switched_on or spec.autoscaler_version == "v2")


def _worker_problems(spec: RayClusterSpec, path: str, *, v2: bool) -> Problems:
    for at, worker in groups.workers(spec, path):
        if worker.suspend and spec.autoscaling:
            yield Problem(f"{at}.suspend", "cannot be combined with enableInTreeAutoscaling")
        if worker.idle_timeout_seconds is not None and not v2:
            yield Problem(f"{at}.idleTimeoutSeconds", _NEEDS_V2)
        if worker.priority and not v2:
            yield Problem(f"{at}.priority", _NEEDS_V2)
        if worker.priority and not spec.ray_at_least(2, 56):
            yield Problem(f"{at}.priority", spec.needs_ray(2, 56))


def warnings(spec: RayClusterSpec, path: str) -> Problems:
    if not spec.autoscaling:
        return
    if spec.head_group_spec.ray_start_params.get("port", "6379") != "6379" and not spec.ray_at_least(2, 60):
        yield Problem(
            f"{path}.headGroupSpec.rayStartParams[port]",
            f"autoscaling on a port other than 6379 {spec.needs_ray(2, 60)}",
        )
    for at, group in groups.every(spec, path):
        yield from _misread_resources(group, at)
    for at, worker in groups.workers(spec, path):
        if spec.autoscaler_version == "v1" and worker.restarts_containers:
            yield Problem(
                f"{at}.template.spec.restartPolicy",
                "should be Never or unset: a worker that the autoscaler has stopped may come back",
            )


def _misread_resources(group: GroupSpec, at: str) -> Problems:
    """`ray start` gets these under any spelling, but the autoscaler knows only one."""
    for name in group.resources:
        built_in = "GPU" if quantity.is_gpu(name.lower()) else {"cpu": "CPU", "memory": "memory"}.get(name.lower())
        if built_in and name != built_in:
            yield Problem(
                f"{at}.resources[{name}]", f"the autoscaler takes this for a custom resource: write {built_in}"
            )
