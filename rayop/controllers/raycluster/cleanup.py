"""Removes a deleted cluster's keys from Redis. Whatever goes wrong, the deletion ends by its timeout."""

import re
from datetime import datetime, timedelta

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.api.validation.raycluster import is_buildable
from rayop.controllers import finalizers
from rayop.controllers.children import converge, want
from rayop.controllers.plan import Batch, Event, Plan, earliest
from rayop.controllers.raycluster import steps
from rayop.controllers.raycluster.snapshot import Snapshot
from rayop.controllers.raycluster.words import HEAD
from rayop.kube.kinds import JOB
from rayop.kube.meta import Json
from rayop.kube.objects import Object
from rayop.resources import names
from rayop.resources.cleanup import redis_cleanup_job
from rayop.settings.model import Settings

FINALIZER = labels.REDIS_CLEANUP_FINALIZER
DEFAULT_TIMEOUT = 300
# While it has one of these, the garbage collector would delete or disown a new Job.
_COLLECTOR_FINALIZERS = {"foregroundDeletion", "orphan"}


def protect(cluster: RayCluster, settings: Settings) -> Json | None:
    """The metadata patch that adds the finalizer, if one is due."""
    wanted = cluster.fault_tolerance == "redis" and settings.enable_gcs_ft_redis_cleanup
    return finalizers.adding(cluster.metadata, FINALIZER) if wanted else None


def plan_deletion(snapshot: Snapshot) -> Plan:
    cluster, deleted_at = snapshot.cluster, snapshot.cluster.metadata.deletion_timestamp
    if deleted_at is None or FINALIZER not in cluster.metadata.finalizers:
        return Plan()
    if cluster.fault_tolerance == "rocksdb" or not snapshot.context.settings.enable_gcs_ft_redis_cleanup:
        return Plan(metadata=finalizers.removing(cluster.metadata, FINALIZER))
    if cluster.fault_tolerance is None or not is_buildable(cluster):
        return _give_up(cluster, "RedisCleanupSkipped", "the spec no longer says how to reach Redis")
    deadline = deleted_at + _timeout(cluster)
    if snapshot.now >= deadline:
        return _give_up(
            cluster, "ForceDeletedStuckCluster", f"not done within {_timeout(cluster).total_seconds():.0f} s"
        )
    if any("being terminated" in failure.message for failure in snapshot.context.failures):
        return _give_up(cluster, "RedisCleanupSkipped", "no Job can start in a namespace that is being deleted")
    removal = steps.delete_all(snapshot.own_pods, "the cluster is being deleted")
    # A head that still runs would write its keys again.
    if snapshot.heads or not snapshot.settled(HEAD) or _COLLECTOR_FINALIZERS.intersection(cluster.metadata.finalizers):
        return Plan([removal], wake_at=deadline)
    return _run_job(snapshot, removal, deadline)


def _run_job(snapshot: Snapshot, removal: Batch, deadline: datetime) -> Plan:
    cluster = snapshot.cluster
    built = redis_cleanup_job(cluster, snapshot.context.settings)
    built["metadata"]["labels"] = built["metadata"]["labels"] | labels.APP_LABELS  # Jobs are watched by these.
    wanted = want(JOB, built, once="spec", noun="RedisCleanupJob")
    result = converge(cluster.uid, [wanted], snapshot.children, snapshot.context, keep=lambda _: True, rewrite=False)
    job = result.present.get(wanted.target)
    if job and _has(job, "Complete"):
        return Plan(metadata=finalizers.removing(cluster.metadata, FINALIZER))
    if job and _has(job, "Failed", "FailureTarget"):
        return _give_up(cluster, "RedisCleanupFailed", f"Job {job.key.name} failed")
    return Plan([removal, *result.batches], wake_at=earliest(deadline, result.wake_at))


def _timeout(cluster: RayCluster) -> timedelta:
    written = cluster.metadata.annotations.get(labels.FT_DELETION_TIMEOUT, "")
    return timedelta(seconds=(int(written) if re.fullmatch(r"[0-9]{1,9}", written) else 0) or DEFAULT_TIMEOUT)


def _has(job: Object, *types: str) -> bool:
    conditions = job.body.get("status", {}).get("conditions", ())
    return any(entry["type"] in types and entry["status"] == "True" for entry in conditions)


def _give_up(cluster: RayCluster, reason: str, why: str) -> Plan:
    namespace = names.storage_namespace(cluster) if is_buildable(cluster) else cluster.storage_namespace
    message = f"Redis was not cleaned up ({why}): delete the keys of storage namespace {namespace} yourself"
    event = Event("Cleanup", reason, message, warning=True)
    return Plan(metadata=finalizers.removing(cluster.metadata, FINALIZER), events=[event])
