"""Pod statuses as a real scheduler and kubelet write them."""

from collections.abc import Callable
from datetime import UTC, datetime

from rayop.kube.meta import Json

State = Callable[[Json, str], Json]  # From the pod and the time to its status.


def running(*, ready: bool = True, **containers: Json) -> State:
    """`containers` gives the named ones another state, such as `exited(0)`."""

    def status(pod: Json, now: str) -> Json:
        states = {entry["name"]: {"running": {"startedAt": now}} for entry in pod["spec"]["containers"]} | containers
        return _status("Running", pod, states, ready=ready and not containers)

    return status


READY = running()
UNREADY = running(ready=False)


def exited(code: int, reason: str = "", *, at: str | None = None) -> Json:
    """A container's state."""
    at = at or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    reason = reason or ("Error" if code else "Completed")
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": at, "finishedAt": at}}


def ended(code: int = 1, reason: str = "") -> State:
    """Every container has exited for good: Failed, or with code 0 Succeeded."""
    return lambda pod, now: _status("Failed" if code else "Succeeded", pod, _each(pod, exited(code, reason, at=now)))


def waiting(reason: str = "ImagePullBackOff", message: str = "") -> State:
    return lambda pod, _: _status("Pending", pod, _each(pod, {"waiting": {"reason": reason, "message": message}}))


def crash_looping(code: int = 1, reason: str = "") -> State:
    def status(pod: Json, now: str) -> Json:
        result = _status("Running", pod, _each(pod, {"waiting": {"reason": "CrashLoopBackOff"}}))
        for container in result["containerStatuses"]:
            container |= {"restartCount": 3, "lastState": exited(code, reason, at=now)}
        return result

    return status


def unschedulable(message: str) -> State:
    scheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return lambda _pod, _now: {"phase": "Pending", "conditions": [scheduled]}


def _each(pod: Json, state: Json) -> dict[str, Json]:
    return {container["name"]: state for container in pod["spec"]["containers"]}


def _status(phase: str, pod: Json, states: dict[str, Json], *, ready: bool = False) -> Json:
    readiness = {"status": "True"} if ready else {"status": "False", "reason": "ContainersNotReady"}
    images = {container["name"]: container.get("image", "") for container in pod["spec"]["containers"]}
    return {
        "phase": phase,
        "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", **readiness}],
        "containerStatuses": [
            {"name": name, "image": images[name], "imageID": "", "restartCount": 0, "ready": ready, "state": state}
            for name, state in sorted(states.items())
        ],
    }
