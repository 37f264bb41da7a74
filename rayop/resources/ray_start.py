"""The `ray start` line of a pod."""

import re
import shlex

import msgspec

from rayop.resources import fault_tolerance, ports
from rayop.resources.capacity import with_capacity
from rayop.resources.draft import Draft

LINE_VARIABLE = "KUBERAY_GEN_RAY_START_CMD"

_TAKE_A_BOOLEAN = ("log-color", "include-dashboard", "include-log-monitor")
_RUNS_THE_VARIABLE = re.compile(rf"(?:^|[;&|])[ \t]*(?:exec +)?\$\{{?{LINE_VARIABLE}", re.MULTILINE)


def start_line(pod: Draft) -> str:
    """Shell text. The user's values go in as written, since manifests rely on `$VAR` and bring their own quotes."""
    quote = _shell_removes_quotes(pod)
    options = [
        _option(name, shlex.quote(value) if quote and _is_json(value) else value)
        for name, value in sorted(_parameters(pod).items())
    ]
    return " ".join(["ray", "start", *(["--head"] if pod.is_head else []), *filter(None, options)])


def _parameters(pod: Draft) -> dict[str, str]:
    defaults = {
        "metrics-export-port": str(ports.metrics_port(pod.group)),
        "dashboard-agent-listen-port": str(ports.agent_port(pod.group)),
        **({"dashboard-host": "0.0.0.0"} if pod.is_head else {"address": pod.gcs_address}),
    }
    forced = {"block": "true"}  # Or the container would end as soon as Ray is up.
    if pod.group.labels:
        forced["labels"] = ",".join(f"{key}={value}" for key, value in sorted(pod.group.labels.items()))
    if pod.is_head:
        forced |= fault_tolerance.redis_parameters(pod.cluster)
    if pod.is_head and pod.cluster.spec.autoscaling:
        forced["no-monitor"] = "true"  # The sidecar takes the monitor's place.
    return defaults | with_capacity(pod.group) | forced


def _option(name: str, value: str) -> str | None:
    if name in _TAKE_A_BOOLEAN or value.lower() not in ("true", "false"):
        return f"--{name}={value}"
    return f"--{name}" if value.lower() == "true" else None


def _is_json(value: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(value), dict | list)
    except (msgspec.DecodeError, RecursionError):
        return False


def _shell_removes_quotes(pod: Draft) -> bool:
    """Not when the user's script runs the line as `$VARIABLE`: that splits words, but hands quotes on to Ray."""
    written = pod.group.ray_container
    return not any(_RUNS_THE_VARIABLE.search(word) for field in ("command", "args") for word in written.get(field, ()))
