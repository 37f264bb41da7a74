"""A cluster that the status names as active or pending, and how it compares with the spec."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from msgspec.structs import replace

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.api.rayservice import RayService
from rayop.controllers.conditions import find, is_true
from rayop.controllers.pod import Pod
from rayop.controllers.rayservice import words
from rayop.controllers.rayservice.blueprint import Blueprint
from rayop.kube.meta import Key
from rayop.resources.service_cluster import Origin, fingerprint
from rayop.settings.model import Settings


class Fit(Enum):
    EXACT = auto()  # But for the fields that are applied in place.
    LACKS_GROUPS = auto()  # The spec has more worker groups at its end.
    OUTDATED = auto()


@dataclass(frozen=True, slots=True)
class Member:
    cluster: RayCluster
    head: Pod | None
    has_endpoint: bool  # Whether a serve Service that selected this cluster would have a ready pod.
    usable: bool  # False if someone has broken the cluster's spec, so that nothing can be built from it.
    origin: Origin | None  # Stored, or else inferred. None while the RayService is invalid and nothing is stored.
    fit: Fit

    @classmethod
    def of(
        cls,
        cluster: RayCluster,
        pods: Iterable[Pod],
        service: RayService,
        blueprint: Blueprint,
        settings: Settings,
        *,
        usable: bool,
    ) -> "Member":
        live = [pod for pod in pods if not pod.terminating]
        heads = (pod for pod in live if pod.node_type == labels.HEAD)
        head = min(heads, key=lambda pod: (pod.name != cluster.status.head.pod_name, pod.created), default=None)
        has_endpoint = any(pod.ready and pod.serve == "true" for pod in live)
        origin = Origin.stored_on(cluster) or _inferred(cluster, service, blueprint, settings)
        return cls(cluster, head, has_endpoint, usable, origin, _fit(origin, service, blueprint))

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def key(self) -> Key:
        return self.cluster.key

    @property
    def fits(self) -> bool:
        return self.fit is not Fit.OUTDATED

    @property
    def stamped(self) -> bool:
        return Origin.stored_on(self.cluster) is not None


def _fit(origin: Origin | None, service: RayService, blueprint: Blueprint) -> Fit:
    if origin is None or blueprint.origin is None:
        return Fit.OUTDATED
    if origin.fingerprint == blueprint.origin.fingerprint:
        return Fit.EXACT
    begins_alike = origin.fingerprint == fingerprint(service.spec.ray_cluster_config, origin.groups)
    return Fit.LACKS_GROUPS if begins_alike else Fit.OUTDATED


def _inferred(cluster: RayCluster, service: RayService, blueprint: Blueprint, settings: Settings) -> Origin | None:
    """KubeRay's hash cannot be reproduced, so its cluster is judged by its own spec, or taken on KubeRay's word."""
    if blueprint.origin is None:
        return None
    own = Origin.of(cluster.spec, cluster.metadata)
    source = blueprint.origin if _kuberay_accepted(cluster, service, settings) else own
    return replace(
        source,
        fields=own.fields,
        labels=blueprint.origin.labels,
        annotations=blueprint.origin.annotations,
        adopted_at=service.status.observed_generation,
    )


def _kuberay_accepted(cluster: RayCluster, service: RayService, settings: Settings) -> bool:
    """Whether KubeRay saw this very spec, and would have replaced the cluster had it differed."""
    status, ready = service.status, find(service.status.conditions, words.READY)
    newest = status.pending_service_status.ray_cluster_name or status.active_service_status.ray_cluster_name
    return (
        not cluster.metadata.annotations.get(labels.KUBERAY_VERSION, "").startswith("rayop")
        and cluster.metadata.name == newest
        and status.observed_generation == service.metadata.generation
        and service.spec.upgrade_type(settings) != "None"
        and not is_true(status.conditions, words.ROLLING_BACK)
        and not (ready and ready.reason == words.VALIDATION_FAILED)
    )
