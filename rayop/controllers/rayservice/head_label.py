"""The label that puts a head behind the serve Service. Its probes ignore Serve, so the operator checks the proxy."""

from datetime import timedelta

from rayop.api import labels
from rayop.controllers.children import scope_of
from rayop.controllers.plan import Batch, Update
from rayop.controllers.pod import Pod
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.snapshot import Snapshot
from rayop.controllers.rayservice.work import Work
from rayop.kube import kinds
from rayop.kube.meta import Target
from rayop.ray import calls, serve
from rayop.resources import ports

_LOOK_AGAIN = timedelta(seconds=1)  # A failure that repeats wakes nobody.


def label_head(snapshot: Snapshot, member: Member, work: Work) -> None:
    head = member.head
    if head is None or not member.usable:
        return
    serves = _should_serve(snapshot, member, head, work)
    if serves is not None and head.serve != (value := "true" if serves else "false"):
        target = Target(kinds.POD, head.key)
        step = Update(target, head.resource_version, {"metadata": {"labels": {labels.SERVE: value}}})
        work.batches.append(Batch(scope_of(target), "HeadPodServeLabel", [step], f"{labels.SERVE} is {value}"))


def _should_serve(snapshot: Snapshot, member: Member, head: Pod, work: Work) -> bool | None:
    """None while it is too soon to tell."""
    if snapshot.service.spec.exclude_head_pod_from_serve_svc or not (head.running and head.ip):
        return False
    target = calls.Target.pod(head.key.namespace, head.name, head.ip, ports.serve_port(member.cluster.spec))
    name = f"{member.name} proxy"
    work.calls[name] = check = serve.check_proxy(target, head.uid)
    reading = check.reading(snapshot.context.readings, name)
    if reading is None:
        return None
    if reading.failing_since == reading.began and head.serve == "true":  # One miss is forgiven.
        work.wake(snapshot.now + _LOOK_AGAIN)
        return None
    return bool(reading.value)
