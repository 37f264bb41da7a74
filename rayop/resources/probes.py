"""The Ray container's default liveness and readiness probes."""

from rayop.api.raycluster import RayClusterSpec
from rayop.kube.meta import Json
from rayop.resources import ports
from rayop.resources.draft import Draft

Endpoint = tuple[int, str]  # A local port and a path.

# Bash alone makes the request: not every image has wget, and starting Python every few seconds costs real CPU.
_CHECK = r"""check() {
  exec 3<>"/dev/tcp/localhost/$1" || return
  printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n' "$2" >&3
  read -r -d '' -t "$patience" reply <&3
  [[ $reply == HTTP/1.?\ 200\ *success* ]] || { echo "localhost:$1$2: ${reply:-no answer}"; return 1; }
}"""
_STARTUP_SECONDS = 0.25  # Of a probe's timeout, left for starting bash and reporting.


def has_unified_health_check(spec: RayClusterSpec) -> bool:
    return spec.ray_at_least(2, 53)


def add_probes(pod: Draft) -> None:
    if not pod.settings.enable_probes_injection:
        return
    timeout = 5 if pod.is_head else 2
    timing = {"timeoutSeconds": timeout, "periodSeconds": 5, "successThreshold": 1}
    health = _node_health(pod, timeout)
    readiness = {**health, "failureThreshold": 10}
    if pod.cluster.creator == "RayService" and not pod.is_head:
        serve = (ports.serve_port(pod.cluster.spec, pod.group), "/-/healthz")
        readiness = {**_all_answer([_raylet(pod), serve], timeout), "failureThreshold": 1}
    pod.ray.setdefault("livenessProbe", {**health, **timing, "initialDelaySeconds": 30, "failureThreshold": 120})
    pod.ray.setdefault("readinessProbe", {**readiness, **timing, "initialDelaySeconds": 10})


def _node_health(pod: Draft, timeout: int) -> Json:
    if has_unified_health_check(pod.cluster.spec):
        return {"httpGet": {"path": "/api/healthz", "port": ports.agent_port(pod.group)}}
    gcs = (ports.local_dashboard_port(pod.cluster.spec), "/api/gcs_healthz")
    return _all_answer([_raylet(pod), gcs] if pod.is_head else [_raylet(pod)], timeout)


def _raylet(pod: Draft) -> Endpoint:
    return ports.agent_port(pod.group), "/api/local_raylet_healthz"


def _all_answer(endpoints: list[Endpoint], timeout: int) -> Json:
    """A pipeline runs its checks side by side, so each has the whole timeout, and none outlives the probe."""
    checks = " | ".join(f"check {port} {path} >&2" for port, path in endpoints)
    script = f"set -o pipefail; patience={timeout - _STARTUP_SECONDS}\n{_CHECK}\n{checks}"
    return {"exec": {"command": ["bash", "-c", script]}}
