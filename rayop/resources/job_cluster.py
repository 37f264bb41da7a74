"""The RayCluster of one attempt at a RayJob, and the head Service that outlives attempts."""

import msgspec

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.api.rayjob import RayJob
from rayop.kube.meta import Json, ObjectMeta
from rayop.resources.meta import child_metadata, identifier, origin_labels
from rayop.resources.services import head_service_annotations, head_service_spec, service
from rayop.resources.submitter import add_sidecar
from rayop.settings.model import Settings

# The cluster's own head Service holds these, and no second Service can.
_ALLOCATED = ("clusterIP", "clusterIPs", "externalIPs", "loadBalancerIP", "healthCheckNodePort")


def job_cluster(job: RayJob, settings: Settings) -> Json:
    """For the attempt that the job's status names."""
    assert job.spec.ray_cluster_spec is not None
    name, spec = job.status.ray_cluster_name, msgspec.to_builtins(job.spec.ray_cluster_spec)
    own_labels = job.metadata.labels | origin_labels(job) | {labels.SUBMISSION_MODE: job.spec.mode}
    annotations = dict(job.metadata.annotations)
    if job.spec.mode == "SidecarMode":
        annotations[labels.DISABLE_HEAD_RESTART] = "true"
        cluster = RayCluster(ObjectMeta(name, job.metadata.namespace), job.spec.ray_cluster_spec)
        add_sidecar(spec["headGroupSpec"]["template"]["spec"], job, cluster, settings)
    return {
        "apiVersion": RayCluster.resource.api_version,
        "kind": RayCluster.resource.kind,
        "metadata": child_metadata(job, name, own_labels, annotations),
        "spec": spec,
    }


def job_service_name(job: RayJob) -> str:
    return f"{job.metadata.name}-head-svc"


def job_service(job: RayJob, cluster: RayCluster, settings: Settings) -> Json:
    own_labels = origin_labels(job) | {labels.NODE_TYPE: labels.HEAD} | identifier(job, labels.HEAD)
    name, annotations = job_service_name(job), head_service_annotations(cluster.spec)
    spec = head_service_spec(cluster, settings)
    copy = {field: value for field, value in spec.items() if field not in _ALLOCATED or value in ("None", ["None"])}
    copy["ports"] = [{field: value for field, value in port.items() if field != "nodePort"} for port in spec["ports"]]
    return service(child_metadata(job, name, own_labels, annotations), copy)
