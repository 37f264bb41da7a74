"""The whole decision about one RayCluster: a pure function from a snapshot to a plan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rayop.api.base import MULTIKUEUE
from rayop.controllers.findings import Finding, news, of_failure
from rayop.controllers.plan import Event, Plan, earliest
from rayop.controllers.pod import Pod
from rayop.controllers.raycluster import adoption, cleanup, gang, rollout_status, steps, wanted, words
from rayop.controllers.raycluster.addons import plan_addons
from rayop.controllers.raycluster.head import plan_head
from rayop.controllers.raycluster.readiness import invalid_spec
from rayop.controllers.raycluster.snapshot import Memo, Snapshot
from rayop.controllers.raycluster.status import is_awaited, status_of
from rayop.controllers.raycluster.steps import PodPlan
from rayop.controllers.raycluster.supports import Supports, plan_supports
from rayop.controllers.raycluster.suspension import Phase, phase_of, plan_suspension
from rayop.controllers.raycluster.workers import plan_workers
from rayop.kube.meta import Json

_PASSING = (words.HEAD_TERMINATING, words.RECREATING)  # Obstacles that deserve no warning.
# Until a person acts, workers stay as they are, with their logs.
_FREEZING = (words.DUPLICATE_HEADS, words.HEAD_LOST)


def plan(snapshot: Snapshot) -> Plan:
    cluster = snapshot.cluster
    if cluster.spec.managed_by == MULTIKUEUE:
        return Plan()
    if cluster.terminating:
        return _plan_deleted(snapshot)
    if snapshot.blueprint.problems:
        return _plan_invalid(snapshot)
    if metadata := _due_first(snapshot):
        return Plan(metadata=metadata, memo=_memo(snapshot, PodPlan()))
    return _plan_valid(snapshot)


def _due_first(snapshot: Snapshot) -> Json | None:
    """What must be stored on the cluster before any child is touched."""
    cluster, settings = snapshot.cluster, snapshot.context.settings
    adopted = adoption.mark(cluster, snapshot.own_pods, snapshot.blueprint.hashes, settings)
    return adopted or cleanup.protect(cluster, settings)


def _plan_deleted(snapshot: Snapshot) -> Plan:
    """Finalizers can keep a cluster for minutes after its pods have gone, and it must not look ready meanwhile."""
    deletion = cleanup.plan_deletion(snapshot)
    if deletion.metadata:
        return deletion
    status = status_of(snapshot, phase_of(snapshot), None, None, _outdated(snapshot), [*_child_failures(snapshot)])
    return replace(deletion, status=status, urgent=is_awaited(snapshot.cluster, status), memo=Memo(snapshot.blueprint))


def _plan_invalid(snapshot: Snapshot) -> Plan:
    """Running pods are left alone, but a suspension is always honoured."""
    phase = phase_of(snapshot)
    pods = PodPlan() if phase is Phase.ACTIVE else plan_suspension(snapshot)
    status = status_of(snapshot, phase, None, None, (), ())
    return Plan(
        [*pods.batches, *gang.release(snapshot)],
        status=status,
        urgent=True,
        events=[
            *news(snapshot.cluster.status.conditions, words.READY, [invalid_spec(snapshot)]),
            *_contradiction(snapshot),
        ],
        wake_at=pods.wake_at,
        memo=_memo(snapshot, pods),
    )


def _plan_valid(snapshot: Snapshot) -> Plan:
    cluster, phase = snapshot.cluster, phase_of(snapshot)
    addons = plan_addons(snapshot)
    snapshot = replace(snapshot, holds=addons.holds)
    outdated = _outdated(snapshot)
    supports = _plan_supports(snapshot, outdated)
    pods = _plan_pods(snapshot, supports) if phase is Phase.ACTIVE else plan_suspension(snapshot)
    findings = [*_spec_findings(snapshot), *supports.findings, *addons.findings, *pods.findings]
    troubles = [*findings, *_child_failures(snapshot)]
    rollout = rollout_status.report(snapshot, phase)  # No add-on, since it needs their holds.
    extra = [*addons.conditions, *rollout.conditions]
    status = status_of(snapshot, phase, supports, pods.obstacle, outdated, troubles, extra)
    obstacles = [pods.obstacle] if pods.obstacle and pods.obstacle.reason not in _PASSING else []
    return Plan(
        [*supports.convergence.batches, *addons.batches, *pods.batches],
        metadata=addons.metadata,
        status=status,
        urgent=is_awaited(cluster, status),
        events=[
            *news(cluster.status.conditions, words.READY, obstacles),
            *news(cluster.status.conditions, words.NEEDS_ATTENTION, findings),
            *addons.events,
            *rollout.events,
            *_contradiction(snapshot),
        ],
        calls=addons.calls,
        wake_at=earliest(supports.convergence.wake_at, addons.wake_at, rollout.wake_at, pods.wake_at),
        fault=pods.fault,
        memo=replace(_memo(snapshot, pods), addons=addons.memo),
    )


def _outdated(snapshot: Snapshot) -> list[Pod]:
    return [pod for pod in snapshot.own_pods if not pod.terminating and snapshot.is_outdated(pod)]


def _plan_supports(snapshot: Snapshot, outdated: Sequence[Pod]) -> Supports:
    head = snapshot.head
    return plan_supports(
        snapshot.cluster,
        snapshot.blueprint.children,
        snapshot.children_of_kind(*wanted.KINDS),
        snapshot.context,
        head=head if head and head.controlled_by(snapshot.cluster.uid) else None,
        old_pods=outdated,
        doors=snapshot.blueprint.closed_doors,
        as_adopted=snapshot.as_adopted,
    )


def _plan_pods(snapshot: Snapshot, supports: Supports) -> PodPlan:
    replaced, may_create = _to_recreate(snapshot), not supports.awaited(by_head=snapshot.head is None)
    if replaced and _next_head_must_wait(snapshot, supports):  # Working pods are not given up for nothing.
        may_create = False
    elif replaced:
        obstacle = Finding(words.RECREATING, f"{words.pods(len(replaced))} being replaced after an edit of the spec")
        return PodPlan(
            [steps.delete_all(replaced, "the spec changed, and its strategy is Recreate")], obstacle=obstacle
        )
    may_create = may_create and not (snapshot.head is None and snapshot.hold_on(words.HEAD))
    pods = plan_head(snapshot, may_create=may_create)
    if pods.obstacle is None or pods.obstacle.reason not in _FREEZING:
        # Workers made now would join the wrong head, or hold their GPUs while they wait for none.
        headless = pods.obstacle or any(failure.scope == words.HEAD for failure in snapshot.context.failures)
        pods.absorb(plan_workers(snapshot, may_create=may_create and not headless))
    return pods


def _next_head_must_wait(snapshot: Snapshot, supports: Supports) -> bool:
    """A child that is being deleted does not count: a claim goes only once the old head has."""
    awaited = (snapshot.children.get(target) for target in supports.awaited(by_head=True))
    return words.HEAD in snapshot.holds or any(child is None or not child.terminating for child in awaited)


def _to_recreate(snapshot: Snapshot) -> list[Pod]:
    if not snapshot.cluster.spec.recreates or snapshot.as_adopted:
        return []
    live = [pod for pod in snapshot.own_pods if not pod.terminating]
    old = [pod for pod in live if snapshot.predates_edit(pod)]
    return live if snapshot.head in old else old  # Newer workers have joined the old head, and go with it.


def _spec_findings(snapshot: Snapshot) -> Iterator[Finding]:
    for warning in snapshot.blueprint.warnings:
        yield Finding("QuestionableRayClusterSpec", str(warning))
    options, head = snapshot.cluster.spec.auth_options, snapshot.head
    if options and not options.mode and head and not head.template_hash:
        message = "spec.authOptions has no mode, so KubeRay started this head without authentication: replace the pods"
        yield Finding("AuthenticationOff", message)


def _child_failures(snapshot: Snapshot) -> Iterator[Finding]:
    """Those of pods have a condition of their own."""
    for failure in snapshot.context.failures:
        if not words.is_pod_scope(failure.scope):
            yield of_failure(failure)


def _contradiction(snapshot: Snapshot) -> Iterator[Event]:
    if snapshot.recorded(words.SUSPENDING) and snapshot.recorded(words.SUSPENDED):
        message = "the status said both suspending and suspended, and is worked out anew from the pods"
        yield Event("Validate", "InvalidRayClusterStatus", message, warning=True)


def _memo(snapshot: Snapshot, pods: PodPlan) -> Memo:
    streaks = {**snapshot.streaks, **pods.streaks}
    standing = {scope: streak for scope, streak in streaks.items() if streak and not streak.forgiven(snapshot.now)}
    return Memo(snapshot.blueprint, standing)
