"""The Ready condition: whether the cluster can do its work now and, if not, why."""

from collections.abc import Iterator, Sequence

from rayop.api.raycluster import WorkerGroupSpec
from rayop.controllers.conditions import condition
from rayop.controllers.findings import Finding, invalid_reason, summary
from rayop.controllers.lacking import STARTING, refusal, why_lacking, why_outdated
from rayop.controllers.pod import Pod
from rayop.controllers.raycluster import words
from rayop.controllers.raycluster.snapshot import Snapshot
from rayop.controllers.raycluster.supports import Supports
from rayop.controllers.raycluster.suspension import Phase
from rayop.controllers.raycluster.words import HEAD, READY, group_scope
from rayop.kube.meta import Condition, Target

_TOKEN_HINT = ", perhaps as Ray 2.61 and newer need a token: set spec.authOptions.mode to token, or to disabled"


def readiness(snapshot: Snapshot, phase: Phase, obstacle: Finding | None, supports: Supports | None) -> Condition:
    if snapshot.cluster.terminating:
        finalizers = ", ".join(snapshot.cluster.metadata.finalizers)
        return condition(READY, False, "Deleting", f"the cluster is being deleted, and waits for {finalizers}")
    if supports is None:
        return condition(READY, False, *invalid_spec(snapshot))
    if phase is not Phase.ACTIVE:
        reason = words.WHILE_SUSPENDING if phase is Phase.SUSPENDING else words.WHILE_SUSPENDED
        return condition(READY, False, reason, f"the cluster is {phase.name.lower()}")
    causes = [obstacle] if obstacle else [*_support_causes(snapshot, supports), *_head_causes(snapshot)]
    tolerated: list[Finding] = []
    for group in snapshot.cluster.spec.worker_group_specs:
        enough = ready_workers(snapshot, group) >= snapshot.cluster.spec.needed_pods(group)
        (tolerated if enough else causes).extend(_group_causes(snapshot, group))
    if causes:
        # One hold may stand for several groups. What will not pass by itself comes first.
        causes = sorted(dict.fromkeys(causes), key=lambda cause: cause.reason == STARTING)
        return condition(READY, False, causes[0].reason, summary(causes))
    return condition(READY, True, "PodsReady", summary([Finding("", "the head and the workers are ready"), *tolerated]))


def invalid_spec(snapshot: Snapshot) -> Finding:
    problems = snapshot.blueprint.problems
    reason = invalid_reason("RayCluster", in_metadata=problems[0].in_metadata)
    return Finding(reason, summary([Finding(reason, str(problem)) for problem in problems]))


def ready_workers(snapshot: Snapshot, group: WorkerGroupSpec) -> int:
    return sum(pod.ready and not pod.terminating for pod in snapshot.workers.get(group.group_name, ()))


def _support_causes(snapshot: Snapshot, supports: Supports) -> Iterator[Finding]:
    absent: list[Target] = [] if supports.head_service else [snapshot.blueprint.children[0].target]
    for target in (*absent, *supports.awaited(by_head=snapshot.head is None)):
        if target in supports.convergence.present:
            yield why_outdated(target, snapshot.context, "updated")
        else:
            yield why_lacking(target, supports.convergence, snapshot.context)


def _head_causes(snapshot: Snapshot) -> Iterator[Finding]:
    spec = snapshot.cluster.spec
    lacks_token = spec.auth_options is None and spec.ray_at_least(2, 61)
    for cause in _pod_causes(snapshot, HEAD, [snapshot.head] if snapshot.head else [], wanted=1):
        yield (
            cause._replace(message=cause.message + _TOKEN_HINT) if lacks_token and cause.reason == "Crashed" else cause
        )


def _group_causes(snapshot: Snapshot, group: WorkerGroupSpec) -> Iterator[Finding]:
    pods = snapshot.workers.get(group.group_name, ())
    return _pod_causes(snapshot, group_scope(group.group_name), pods, group.desired_pods)


def _pod_causes(snapshot: Snapshot, scope: str, pods: Sequence[Pod], wanted: int) -> Iterator[Finding]:
    """One finding for each cause, with the number of pods and the words of the first."""
    live = [pod for pod in pods if not pod.terminating]
    unready: dict[str, list[Pod]] = {}
    for pod in live:
        if not pod.ready:
            unready.setdefault(pod.trouble.reason if pod.trouble else STARTING, []).append(pod)
    for reason, affected in sorted(unready.items(), key=lambda item: (-len(item[1]), item[0])):
        first = min(affected, key=lambda pod: pod.name)
        detail = why_unready(first)
        yield Finding(reason, f"{scope}: {len(affected)} of {words.pods(max(wanted, len(live)))} not ready: {detail}")
    if (absent := wanted - len(live)) > 0:
        yield _absent(snapshot, scope, f"{scope}: {absent} of {words.pods(wanted)}", len(pods) - len(live))


def why_unready(pod: Pod) -> str:
    if pod.trouble:
        return f"{pod.name}: {pod.trouble.detail}"
    return f"{pod.name} has not passed its probes" if pod.running else f"{pod.name} is pending"


def _absent(snapshot: Snapshot, scope: str, subject: str, terminating: int) -> Finding:
    starting = f"{subject} not created yet" + (f", with {terminating} terminating" if terminating else "")
    return snapshot.hold_on(scope) or refusal(scope, subject, snapshot.context) or Finding(STARTING, starting)
