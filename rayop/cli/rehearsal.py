"""Runs the controllers' planners with no cluster: every create succeeds, and whatever is made is ready at once."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from rayop.api.base import Custom
from rayop.api.raycluster import RayCluster
from rayop.api.raycronjob import RayCronJob, job_spec_of
from rayop.api.rayjob import RayJob
from rayop.api.rayservice import RayService, RayServiceStatus
from rayop.controllers.plan import Context, Create, Plan
from rayop.controllers.pod import Pod
from rayop.controllers.raycluster import blueprint as cluster_blueprint
from rayop.controllers.raycluster import snapshot as cluster_snapshot
from rayop.controllers.raycluster.plan import plan as plan_cluster
from rayop.controllers.raycronjob.plan import plan as plan_cron
from rayop.controllers.rayjob import attempt
from rayop.controllers.rayjob.plan import plan as plan_job
from rayop.controllers.rayservice import blueprint as service_blueprint
from rayop.controllers.rayservice import snapshot as service_snapshot
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.plan import plan as plan_service
from rayop.kube import kinds
from rayop.kube.meta import Json, Key, Target
from rayop.kube.objects import Object
from rayop.settings.model import Settings

# Fixed, like the UIDs and the entropy, so that two renderings differ only where their inputs do.
NOW = datetime(2026, 1, 1, tzinfo=UTC)
_POD_STATUS = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_CERTIFICATE_STATUS = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}

Obj = TypeVar("Obj", bound=Custom[Any, Any])


@dataclass
class _World:
    """What has been made so far for one object."""

    settings: Settings
    created: list[Json] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    children: dict[Target, Object] = field(default_factory=dict)
    cluster: RayCluster | None = None
    jobs: set[Key] = field(default_factory=set)

    def branch(self) -> "_World":
        """One that starts with this one's cluster, and changes on its own."""
        return _World(self.settings, pods=[*self.pods], children={**self.children}, cluster=self.cluster)

    def run(self, obj: Custom[Any, Any]) -> None:
        match obj:
            case RayCluster():
                self._run_cluster(obj)
            case RayJob():
                self._settle(obj, self._plan_job)
            case RayService():
                self._run_service(obj)
            case RayCronJob() if self.settings.gates.ray_cron_job:
                self._run_cron(obj)

    def _run_cluster(self, cluster: RayCluster) -> None:
        memo = cluster_snapshot.Memo(cluster_blueprint.draw(cluster, self.settings, openshift=False))

        def plan(current: RayCluster, context: Context) -> Plan:
            return plan_cluster(cluster_snapshot.Snapshot.of(current, context, memo, self.pods, self.children))

        self.cluster = self._settle(cluster, plan)

    def _plan_job(self, job: RayJob, context: Context) -> Plan:
        submitter = self.children.get(Target(kinds.JOB, job.key))
        service = next((found for at, found in self._children_of(job).items() if at.resource == kinds.SERVICE), None)
        seen = attempt.Snapshot(job, self.cluster, self.pods, submitter, service, children=self._children_of(job))
        return plan_job(seen, context)

    def _run_service(self, service: RayService) -> None:
        blueprint = service_blueprint.draw(service, self.settings)

        def plan(current: RayService, context: Context) -> Plan:
            if self.cluster is None:
                return plan_service(service_snapshot.Snapshot(current, context, blueprint, children=self.children))
            # There is no Serve to say that the applications run, so the cluster is simply taken to be the active one.
            role = replace(current.status.active_service_status, ray_cluster_name=self.cluster.key.name)
            serving = replace(current, status=RayServiceStatus(active_service_status=role))
            active = Member.of(self.cluster, self.pods, serving, blueprint, self.settings, usable=True)
            seen = service_snapshot.Snapshot(
                serving, context, blueprint, [self.cluster], active, children=self.children
            )
            return plan_service(seen)

        self._settle(service, plan)

    def _run_cron(self, cron: RayCronJob) -> None:
        """Up to its first tick."""
        cron = replace(cron, status=replace(cron.status, last_schedule_time=NOW))
        if tick := plan_cron(cron, self.jobs.__contains__, Context(NOW, self.settings)).wake_at:
            self._settle(cron, lambda current, context: plan_cron(current, self.jobs.__contains__, context), tick)

    def _children_of(self, owner: Custom[Any, Any]) -> dict[Target, Object]:
        return {target: found for target, found in self.children.items() if found.metadata.controlled_by(owner.uid)}

    def _settle(self, obj: Obj, planner: Callable[[Obj, Context], Plan], now: datetime = NOW) -> Obj:
        """Reconcile until a pass changes nothing that could lead to another create."""
        memo = None
        while True:
            entropy = f"{obj.uid}/{len(self.pods)}".encode()
            plan = planner(obj, Context(now, self.settings, entropy, memo=memo))
            creates = [step for batch in plan.batches for step in batch.steps if isinstance(step, Create)]
            for step in creates:
                self._create(step)
            finalizers = tuple((plan.metadata or {}).get("finalizers", obj.metadata.finalizers))
            after = replace(
                obj, metadata=replace(obj.metadata, finalizers=finalizers), status=plan.status or obj.status
            )
            # A cluster's status only reports. That of the other kinds records the step that they take next.
            settled = after.metadata == obj.metadata if isinstance(obj, RayCluster) else after == obj
            if settled and not creates:
                return after
            obj, memo = after, plan.memo

    def _create(self, step: Create) -> None:
        body = step.body
        self.created.append(_shown(step.target, body))
        stored = {**body, "metadata": {**body["metadata"], **_stamp(step.target)}}
        match step.target.resource:
            case kinds.POD:
                self.pods.append(Pod.decode(msgspec.json.encode({**stored, "status": _POD_STATUS})))
            case RayCluster.resource:
                self.run(RayCluster.decode(msgspec.json.encode(stored)))
            case RayJob.resource:
                self.jobs.add(step.target.key)
                self.run(RayJob.decode(msgspec.json.encode(stored)))
            case kinds.CERTIFICATE:
                self.children[step.target] = Object.of({**stored, "status": _CERTIFICATE_STATUS})
            case _:
                self.children[step.target] = Object.of(stored)


def rehearse(
    objects: Sequence[Custom[Any, Any]],
    namespace: str,
    settings: Settings,
    note: Callable[[str], None],
    part: slice = slice(None),
) -> Iterator[Json]:
    """The objects that would be created for this `part` of them, in order. `note` is told of what is left out."""
    clusters = {_key(obj, namespace): obj for obj in objects if isinstance(obj, RayCluster)}

    @cache  # Thousands of jobs may run on one large cluster.
    def running(cluster: Key) -> _World:
        world = _World(settings)
        world.run(_admitted(clusters[cluster], namespace))
        return world

    for given in objects[part]:
        obj = _admitted(given, namespace)
        world, title = _World(settings), f"{obj.resource.kind}/{obj.key.name}"
        if selected := _selected_cluster(obj):
            if selected not in clusters:
                note(f"{title} runs on RayCluster {selected.name}: add its manifest to render the submitter")
                continue
            world = running(selected).branch()
        world.run(obj)
        if not world.created:
            note(f"nothing would be created for {title}")
        yield from world.created


def _shown(target: Target, body: Json) -> Json:
    """With its name first, and no token: one from fixed entropy is no secret, and must never reach a cluster."""
    resource, key = target
    metadata = {"name": key.name, **body["metadata"]}
    rest = {name: value for name, value in body.items() if name not in ("metadata", "stringData")}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **rest}


def _selected_cluster(obj: Custom[Any, Any]) -> Key | None:
    spec = job_spec_of(obj)
    return Key(obj.key.namespace, spec.selected_cluster) if spec and spec.selected_cluster else None


def _key(obj: Custom[Any, Any], namespace: str) -> Key:
    return Key(obj.key.namespace or namespace, obj.key.name)


def _admitted(obj: Obj, namespace: str) -> Obj:
    target = Target(obj.resource, _key(obj, namespace))
    metadata = {**msgspec.to_builtins(obj.metadata), "namespace": target.key.namespace, **_stamp(target)}
    return replace(obj, metadata=msgspec.convert(metadata, type(obj.metadata)))


def _stamp(target: Target) -> Json:
    """What the API server adds."""
    uid = uuid.uuid5(uuid.NAMESPACE_URL, f"{target.resource.kind}/{target.key}")
    return {"uid": str(uid), "generation": 1, "resourceVersion": "1", "creationTimestamp": NOW.isoformat()}
