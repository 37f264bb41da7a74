"""The writes that make an attempt's cluster, submitter Job and head Service, and that remove them."""

from dataclasses import replace

from rayop.api import labels
from rayop.api.bookkeeping import APPLIED
from rayop.api.raycluster import RayCluster
from rayop.controllers.children import Convergence, converge, scope_of, want
from rayop.controllers.plan import Batch, Create, Delete
from rayop.controllers.rayjob.attempt import Attempt
from rayop.controllers.rayjob.submitter import NOUN
from rayop.kube import kinds
from rayop.kube.meta import Identified, Key, Resource, Target
from rayop.kube.objects import Object
from rayop.resources.job_cluster import job_cluster
from rayop.resources.names import head_service_name
from rayop.resources.services import stable_head_name, stable_head_service
from rayop.resources.submitter import submitter_job


def create_cluster(attempt: Attempt) -> Batch:
    target = Target(RayCluster.resource, Key(attempt.job.key.namespace, attempt.status.ray_cluster_name))
    return Batch(scope_of(target), "RayCluster", [Create(target, job_cluster(attempt.job, attempt.context.settings))])


def create_submitter(attempt: Attempt, cluster: RayCluster, address: str) -> Convergence:
    """For an attempt that has none. A Job of that name that is not ours is waited out."""
    wanted = want(kinds.JOB, submitter_job(attempt.job, cluster, address, attempt.context.settings), once="spec")
    found = attempt.seen.submitter_job
    result = converge(attempt.job.uid, [wanted], {wanted.target: found} if found else {}, attempt.context)
    if result.present and not found:  # Seen once outside the cache, and perhaps gone since.
        result.poll(wanted.target, attempt.context)
    result.batches = [replace(batch, noun=NOUN) for batch in result.batches]
    return result


def keep_service(attempt: Attempt) -> Convergence:
    """Nothing depends on this Service, so trouble with it is reported and holds nothing up."""
    cluster, found = attempt.own_cluster, attempt.seen.service
    if cluster is None or attempt.usable_cluster is None or head_service_name(cluster) == stable_head_name(attempt.job):
        return Convergence()
    job, settings = attempt.job, attempt.context.settings
    wanted = attempt.head_service.of(cluster, lambda: want(kinds.SERVICE, stable_head_service(job, cluster, settings)))
    known = found or attempt.context.sighted(wanted.target)
    rewrite = known is None or APPLIED in known.metadata.annotations or not _selects(known, cluster)
    live = {wanted.target: found} if found else {}
    return converge(attempt.job.uid, [wanted], live, attempt.context, rewrite=rewrite)


def delete(resource: Resource, child: Identified | None, why: str) -> list[Batch]:
    if child is None or child.terminating:
        return []
    step = Delete(Target(resource, child.key), child.uid)
    return [Batch(scope_of(step.target), NOUN if resource == kinds.JOB else resource.kind, [step], why)]


def refusal(attempt: Attempt, *nouns: str) -> str | None:
    """Why the API server last refused to write one of these."""
    failure = next((failure for failure in attempt.context.failures if failure.noun in nouns), None)
    return f"Cannot {failure.action.lower()} {failure.scope}: {failure.message}" if failure else None


def _selects(service: Object, cluster: RayCluster) -> bool:
    return bool(service.body["spec"].get("selector", {}).get(labels.CLUSTER) == cluster.metadata.name)
