"""Connects the RayService planner to the caches."""

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.api.rayservice import RayService
from rayop.controllers.buildability import Buildability
from rayop.controllers.caches import Caches, Child, owner_uid
from rayop.controllers.endpoints import EndpointSlice
from rayop.controllers.loop import Wake
from rayop.controllers.plan import Context, Plan
from rayop.controllers.pod import Pod
from rayop.controllers.rayservice.blueprint import Blueprint, draw
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.plan import plan
from rayop.controllers.rayservice.snapshot import Addresses, Memo, Snapshot, backend_of, secret_of
from rayop.kube.kinds import GATEWAY, HTTP_ROUTE, SECRET, SERVICE
from rayop.kube.meta import Key, Target
from rayop.kube.objects import Object


class RayServiceReconciler:
    def __init__(self, caches: Caches) -> None:
        self.informer = caches.services
        self._caches = caches
        self._buildable = Buildability(caches.clusters)
        self._clusters_by_owner = caches.clusters.store.index(owner_uid)
        self._slices_by_service = caches.endpoint_slices.store.index(lambda found: found.service)

    def subscribe(self, wake: Wake) -> None:
        """A RayService depends on some of what its clusters own, too."""

        def wake_owner_of(namespace: str, cluster_name: str) -> None:
            cluster = self._caches.clusters.store.get(Key(namespace, cluster_name))
            if cluster and (owner := cluster.controller) and owner.kind == RayService.resource.kind:
                wake(Key(namespace, owner.name))

        def pod_changed(old: Pod | None, new: Pod | None) -> None:
            pod = new or old
            if pod and pod.serve and (pod.node_type == labels.HEAD or _takes_requests(old) != _takes_requests(new)):
                wake_owner_of(pod.key.namespace, pod.cluster)

        def child_changed(old: Child | None, new: Child | None) -> None:
            if (child := new or old) and (owner := child.controller) and owner.kind == RayCluster.resource.kind:
                wake_owner_of(child.key.namespace, owner.name)

        def slice_changed(old: EndpointSlice | None, new: EndpointSlice | None) -> None:
            if found := new or old:  # It has its Service's labels, which name a RayService or a cluster.
                origin = found.metadata.labels.get(labels.ORIGINATED_FROM_NAME, "")
                wake(Key(found.key.namespace, origin))
                wake_owner_of(found.key.namespace, origin)

        self._caches.pods.subscribe(pod_changed)
        self._caches.children[SERVICE].subscribe(child_changed)
        self._caches.children[SECRET].subscribe(child_changed)
        self._caches.endpoint_slices.subscribe(slice_changed)

    def plan(self, obj: RayService, context: Context) -> Plan:
        return plan(self._observe(obj, context))

    def _observe(self, service: RayService, context: Context) -> Snapshot:
        last: Memo | None = context.memo
        blueprint = draw(service, context.settings, last.blueprint if last else None)
        roles = (service.status.active_service_status, service.status.pending_service_status)
        active, pending = (self._cluster(service, role.ray_cluster_name) for role in roles)
        members = [self._member(cluster, service, blueprint, context) for cluster in (active, pending)]
        clusters, addresses = [member.cluster for member in members if member], Addresses.of(service)
        backends = [*map(backend_of, clusters)]
        children = self._caches.children_of(service.uid, [*addresses.all, *backends, *map(secret_of, clusters)])
        serve_services = {addresses.serve, *backends, *(at for at, found in children.items() if _serves(at, found))}
        return Snapshot(
            service,
            context,
            blueprint,
            clusters=self._clusters_by_owner[service.uid],
            active=members[0],
            pending=members[1],
            pending_name_taken=pending is not None and members[1] is None,
            children=children,
            endpoints={target: self._ready_pods(target) for target in serve_services},
            has_gateway_api=context.absent.isdisjoint((GATEWAY, HTTP_ROUTE)),
            exchanges=last.exchanges if last else {},
        )

    def _cluster(self, service: RayService, name: str) -> RayCluster | None:
        return self._caches.clusters.store.get(Key(service.key.namespace, name))

    def _member(
        self, cluster: RayCluster | None, service: RayService, blueprint: Blueprint, context: Context
    ) -> Member | None:
        if cluster is None or cluster.terminating or not cluster.metadata.controlled_by(service.uid):
            return None
        pods = self._caches.pods_by_cluster[cluster.key]
        return Member.of(cluster, pods, service, blueprint, context.settings, usable=self._buildable.of(cluster))

    def _ready_pods(self, service: Target) -> set[str]:
        return set().union(*(found.ready_pods for found in self._slices_by_service[service.key]))


def _takes_requests(pod: Pod | None) -> bool:
    return pod is not None and pod.ready and not pod.terminating


def _serves(target: Target, found: Object) -> bool:
    return target.resource == SERVICE and labels.SERVE in found.metadata.labels
