"""Connects the RayJob planner to the caches."""

from functools import partial

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import START_WHEN, RayJob, State
from rayop.controllers.buildability import Buildability
from rayop.controllers.caches import Caches
from rayop.controllers.loop import Wake
from rayop.controllers.plan import Context, Plan
from rayop.controllers.pod import Pod
from rayop.controllers.rayjob import gang
from rayop.controllers.rayjob.attempt import TAKING_DOWN, TERMINAL, Snapshot
from rayop.controllers.rayjob.plan import plan
from rayop.controllers.rayjob.start_when import counts_workers
from rayop.kube.kinds import JOB, SERVICE
from rayop.kube.meta import Key, Target
from rayop.kube.objects import Object
from rayop.resources.services import stable_head_name


class RayJobReconciler:
    def __init__(self, caches: Caches) -> None:
        self.informer = caches.jobs
        self._caches = caches
        self._watchers = caches.jobs.store.index(_watched_cluster)
        self._heads = caches.pods.store.index(lambda pod: pod.cluster_key if pod.node_type == labels.HEAD else None)
        self._buildable = Buildability(caches.clusters)

    def subscribe(self, wake: Wake) -> None:
        """A job also depends on a cluster that it only selects, on the cluster's pods, and on any Job of its name."""

        def wake_jobs_on(cluster: Key, *, patiently: bool = False) -> None:
            for job in self._watchers[cluster]:
                wake(job.key, patiently=patiently and _awaits_whole_cluster(job))

        def cluster_changed(old: RayCluster | None, new: RayCluster | None) -> None:
            if cluster := new or old:
                wake_jobs_on(cluster.key)

        def pod_changed(old: Pod | None, new: Pod | None) -> None:
            if (pod := new or old) and (pod.node_type == labels.HEAD or new is None or new.terminating):
                wake_jobs_on(pod.cluster_key, patiently=new is not None and not new.terminating)

        def job_changed(old: Object | None, new: Object | None) -> None:
            if old and not new:
                wake(old.key)

        self._caches.clusters.subscribe(cluster_changed)
        self._caches.pods.subscribe(pod_changed)
        self._caches.pods.subscribe(partial(self._wake_on_readiness, wake))
        self._caches.children[JOB].subscribe(job_changed)

    def _wake_on_readiness(self, wake: Wake, old: Pod | None, new: Pod | None) -> None:
        """The cluster's status would tell a job that counts workers late, or not at all if its totals stay the same."""
        if new and new.ready and not (old and old.ready):
            for job in filter(counts_workers, self._watchers[new.cluster_key]):
                wake(job.key)

    def plan(self, obj: RayJob, context: Context) -> Plan:
        return plan(self._observe(obj, context), context)

    def _observe(self, job: RayJob, context: Context) -> Snapshot:
        ganged = gang.keeper(context.settings) is not None
        cluster = Key(job.key.namespace, job.status.ray_cluster_name)
        found = self._caches.clusters.store.get(cluster)
        needs_all = job.status.job_deployment_status in TAKING_DOWN or counts_workers(job)
        pods = self._caches.pods_by_cluster if needs_all else self._heads
        return Snapshot(
            job,
            found,
            pods[cluster] if cluster.name else (),
            self._caches.child(Target(JOB, job.key)),
            self._caches.child(Target(SERVICE, Key(job.key.namespace, stable_head_name(job)))),
            found is not None and self._buildable.of(found),
            self._caches.children_of(job.uid) if ganged else {},
            self._caches.pods_by_cluster[cluster] if ganged and cluster.name else (),
        )


def _awaits_whole_cluster(job: RayJob) -> bool:
    """Its next step follows from the cluster's status, so news of the head can wait."""
    starting = job.status.job_deployment_status == State.INITIALIZING
    return starting and job.spec.mode != "SidecarMode" and not START_WHEN.text(job)


def _watched_cluster(job: RayJob) -> Key | None:
    """A shared cluster may have thousands of finished jobs, which need not hear of it."""
    status = job.status
    over = status.end_time is not None and status.job_status in TERMINAL
    return None if over or not status.ray_cluster_name else Key(job.key.namespace, status.ray_cluster_name)
