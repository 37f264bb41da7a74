"""One attempt at a RayJob as the caches show it, and the facts that every state asks of it."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from rayop.api import labels
from rayop.api.base import Problem
from rayop.api.raycluster import RayCluster, RayClusterStatus
from rayop.api.rayjob import RayJob, RayJobStatus, State
from rayop.controllers.children import Wanted
from rayop.controllers.plan import Batch, Context, Event
from rayop.controllers.pod import Pod
from rayop.controllers.pod_wire import Terminated
from rayop.controllers.rayjob.submitter import Submitter, has_run, job_submitter, sidecar_submitter
from rayop.controllers.reuse import Reuse
from rayop.kube.meta import Json, Target
from rayop.kube.objects import Object
from rayop.ray.calls import Calls

TERMINAL = ("SUCCEEDED", "FAILED", "STOPPED")
_DEADLINE_FIELDS = {
    "DeadlineExceeded": "activeDeadlineSeconds",
    "PreRunningDeadlineExceeded": "preRunningDeadlineSeconds",
}


TAKING_DOWN = (State.SUSPENDING, State.RETRYING)


@dataclass(frozen=True, slots=True)
class Snapshot:
    job: RayJob
    cluster: RayCluster | None = None  # The one that the status names.
    pods: Sequence[Pod] = ()  # Of that cluster: its heads, or all while they are counted or taken down.
    submitter_job: Object | None = None  # The Job with the RayJob's name, whoever controls it.
    service: Object | None = None  # Likewise for the RayJob's head Service.
    cluster_is_buildable: bool = True  # Whether names and ports can be read from its spec.
    # For a batch scheduler's gang, and empty without one.
    children: Mapping[Target, Object] = field(default_factory=dict)
    all_pods: Sequence[Pod] = ()


@dataclass(frozen=True, slots=True)
class Move:
    """What a state decides. The planner adds conditions and events to make a plan of it."""

    status: RayJobStatus
    batches: Sequence[Batch] = ()
    calls: Calls = field(default_factory=dict)
    wake_at: datetime | None = None
    metadata: Json | None = None
    events: Sequence[Event] = ()
    concern: str | None = None  # For the NeedsAttention condition.


class Deadline(NamedTuple):
    at: datetime
    reason: str


@dataclass(frozen=True)
class Attempt:
    seen: Snapshot
    context: Context
    problems: Sequence[Problem]
    status: RayJobStatus  # The stored one, or what this pass has made of it so far.
    known_since: datetime  # When this process first saw the RayJob as it now is.
    adopted: bool = False  # KubeRay wrote its status, and nobody has edited it since.
    head_service: Reuse[Wanted] = field(default_factory=Reuse)  # Kept until the job is edited.

    def having(self, **changes: object) -> "Attempt":
        return dataclasses.replace(self, status=replace(self.status, **changes))

    @property
    def job(self) -> RayJob:
        return self.seen.job

    @property
    def now(self) -> datetime:
        return self.context.now

    @property
    def own_cluster(self) -> RayCluster | None:
        cluster = self.seen.cluster
        return cluster if cluster and cluster.metadata.controlled_by(self.job.uid) else None

    @property
    def usable_cluster(self) -> RayCluster | None:
        return self.seen.cluster if self.seen.cluster_is_buildable else None

    @property
    def on_selected_cluster(self) -> bool:
        return self.own_cluster is None and bool(self.seen.cluster or self.job.spec.selected_cluster)

    @property
    def own_job(self) -> Object | None:
        found = self.seen.submitter_job
        return found if found and found.metadata.controlled_by(self.job.uid) else None

    @property
    def mode(self) -> str:
        """The mode that the attempt began in. An edit waits for the next one."""
        recorded = self.own_cluster and self.own_cluster.metadata.labels.get(labels.SUBMISSION_MODE)
        return recorded or ("K8sJobMode" if self.own_job else self.job.spec.mode)

    @property
    def must_suspend(self) -> bool:
        """A `suspend` that is itself invalid ends no attempt. Other mistakes in the spec do not hold it up."""
        spec = self.job.spec
        allowed = spec.shutdown_after_job_finishes or self.job.unreadable is not None
        return spec.suspend and allowed and not self.on_selected_cluster

    @cached_property
    def head(self) -> Pod | None:
        """The head that the status names, else the one that is most alive."""
        heads = (pod for pod in self.seen.pods if pod.node_type == labels.HEAD and not pod.dead)
        return min(heads, key=lambda pod: (not self._is_recorded(pod), pod.terminating, pod.created), default=None)

    @property
    def loss(self) -> str | None:
        """What became of the Ray that may have been given the job, if the job cannot have outlived it."""
        cluster, status = self.seen.cluster, self.status
        if cluster is None:
            return f"RayCluster {status.ray_cluster_name} was deleted"
        if not self.depends_on_head:
            return None
        if self.head is None or not self._is_recorded(self.head):
            return f"The head pod of RayCluster {status.ray_cluster_name} was lost, and the job with it"
        if ended := self._ray_exit(self.head):
            return f"Ray exited with code {ended.exit_code} in the head pod {self.head.name}, and the job with it"
        return None

    @property
    def depends_on_head(self) -> bool:
        if self.mode == "SidecarMode":
            return True
        # A submission may have arrived though no answer came back, or while we were down.
        submitted = bool(self.status.job_status) or self.mode == "HTTPMode" or has_run(self.own_job)
        return submitted and not (self.seen.cluster and self.seen.cluster.fault_tolerance)

    @property
    def cluster_status(self) -> RayClusterStatus:
        """The copy to store. Its head is taken from the pod, because that is how a replacement is told later."""
        if self.seen.cluster is None:
            return self.status.ray_cluster_status
        copy, head = self.seen.cluster.status, self.head
        return replace(copy, head=replace(copy.head, pod_name=head.name, pod_ip=head.ip)) if head and head.ip else copy

    @cached_property
    def submitter(self) -> Submitter | None:
        """None in a mode that has none, before it has started, and once it has been deleted."""
        if self.mode == "SidecarMode":
            restartable = self.context.settings.gates.sidecar_submitter_restart
            return sidecar_submitter(self.seen.pods, self.job.spec.submitter_backoff_limit if restartable else None)
        return job_submitter(self.own_job) if self.own_job and not self.own_job.terminating else None

    @property
    def deadline(self) -> Deadline | None:
        spec, start = self.job.spec, self.status.start_time
        limits = {"DeadlineExceeded": spec.active_deadline_seconds}
        if self.status.job_deployment_status != State.RUNNING:
            limits["PreRunningDeadlineExceeded"] = spec.pre_running_deadline_seconds
        # The stored start is cut to the second, and a deadline must not come early.
        deadlines = [
            Deadline(start + timedelta(seconds=seconds + 1), reason)
            for reason, seconds in limits.items()
            if start and seconds and seconds > 0
        ]
        passed = (deadline for deadline in deadlines if deadline.at <= self.now)
        return next(passed, None) or min(deadlines, default=None)

    @property
    def due_at(self) -> datetime | None:
        return self.deadline.at if self.deadline and self.deadline.at > self.now else None

    @property
    def overrun(self) -> str | None:
        """The reason for a deadline that has passed. Once stored it stands, since Ray may have been told to stop."""
        if stopping_for_deadline(self.status):
            return self.status.reason
        return self.deadline.reason if self.deadline and self.deadline.at <= self.now else None

    def _is_recorded(self, pod: Pod) -> bool:
        recorded = self.status.ray_cluster_status.head
        return recorded.pod_name in ("", pod.name) and recorded.pod_ip in ("", pod.ip)

    def _ray_exit(self, head: Pod) -> Terminated | None:
        """An exit of the head's Ray container since the job began. Both times are from the head's node."""
        began, cluster = self.status.ray_job_info.start_time, self.usable_cluster
        if began is None or cluster is None:
            return None
        name = cluster.spec.head_group_spec.ray_container.get("name")
        exits = (
            entry.state.terminated or entry.last_state.terminated for entry in head.containers if entry.name == name
        )
        return next((ended for ended in exits if ended and ended.finished_at and ended.finished_at >= began), None)


def stopping_for_deadline(status: RayJobStatus) -> bool:
    return status.reason in _DEADLINE_FIELDS


def overrun_message(reason: str) -> str:
    return f"The attempt took longer than spec.{_DEADLINE_FIELDS[reason]} allows"
