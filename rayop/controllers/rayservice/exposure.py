"""How requests reach a RayService: its stable Services or, with the incremental strategy, its Gateway and route."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rayop.api.raycluster import RayCluster
from rayop.controllers.children import LOOK_AGAIN, Convergence, Wanted, converge, scope_of, want
from rayop.controllers.findings import Finding
from rayop.controllers.patches import covers
from rayop.controllers.rayservice.member import Member
from rayop.controllers.rayservice.shifting import shares
from rayop.controllers.rayservice.snapshot import Snapshot, backend_of, selected_cluster
from rayop.controllers.rayservice.work import Work
from rayop.kube import kinds
from rayop.kube.meta import Json, Target
from rayop.kube.objects import Object
from rayop.resources.gateway import gateway, http_route
from rayop.resources.serve_services import cluster_serve_service, stable_serve_service
from rayop.resources.service_ports import serve_service_ports
from rayop.resources.services import stable_head_service

_NO_GATEWAY_API = "Gateway API is not installed, or rayop may not list its Gateways and HTTPRoutes"


@dataclass(frozen=True, slots=True)
class Exposure:
    unwritten: str | None = None  # What is not yet as it should be, of the objects that carry requests.
    unaccepted: str | None = None  # What the gateway has not confirmed.


def expose(snapshot: Snapshot, front: Member | None, work: Work) -> Exposure:
    """Point the stable Services at `front`. With none, they stay as they are."""
    if any(member and not member.usable for member in (snapshot.members if snapshot.incremental else [front])):
        return Exposure("a RayCluster's own spec is invalid")
    if snapshot.incremental and not snapshot.has_gateway_api:
        work.findings.append(Finding("GatewayAPIMissing", _NO_GATEWAY_API))
        work.wake(snapshot.now + LOOK_AGAIN)
        return Exposure(_NO_GATEWAY_API)
    head = _head_service(snapshot, front)
    carriers = _gateway_objects(snapshot) if snapshot.incremental else _serve_service(snapshot, front)
    if _still_looking(snapshot, [*head, *carriers], work):
        return Exposure("looking for the Services that KubeRay made")
    backends = [result for member in snapshot.members if (result := _converge_backend(snapshot, member.cluster))]
    result = _converge(snapshot, [*head, *carriers], keep=front is None or not _has_taken_over(snapshot, carriers))
    for each in (result, *backends):
        work.absorb(each)
    work.findings += [
        Finding("LeftByKubeRay", f"{scope_of(target)} is as KubeRay left it; the next edit of the spec updates it")
        for target in result.spared
    ]
    unwritten = next(_unwritten(snapshot, result, head, carriers), None)
    return Exposure(unwritten, next(_unaccepted(snapshot), None) if snapshot.incremental else None)


def clusters_with_traffic(snapshot: Snapshot) -> set[str]:
    """Those that a serve Service selects, or that the route gives a weight."""
    served = {selected_cluster(snapshot.child(target)) for target in snapshot.endpoints}
    route = snapshot.child(snapshot.addresses.route)
    rules = route.body["spec"].get("rules", ()) if route else ()
    routed = {ref["name"] for rule in rules for ref in rule.get("backendRefs", ()) if ref.get("weight", 1)}
    return {one.key.name for one in snapshot.clusters if one.key.name in served or backend_of(one).key.name in routed}


def traffic_may_have_moved(snapshot: Snapshot) -> bool:
    """By a write that the cache has yet to show."""
    carriers = snapshot.addresses.serve, snapshot.addresses.route
    return any(scope_of(target) in snapshot.context.unsettled for target in carriers)


def count_endpoints(snapshot: Snapshot) -> int:
    """A cluster's own serve Service counts only when there is a route that could lead to it."""
    routed = (snapshot.incremental and snapshot.active) or snapshot.child(snapshot.addresses.route)
    ignored = {backend_of(member.cluster) for member in snapshot.members if not routed}
    if (serve := snapshot.addresses.serve) in snapshot.children and not snapshot.child(serve):  # Someone else's.
        ignored.add(serve)
    return len(set().union(*(pods for target, pods in snapshot.endpoints.items() if target not in ignored)))


def _head_service(snapshot: Snapshot, front: Member | None) -> list[Wanted]:
    if front is None:
        return []

    def build() -> Wanted:
        return want(kinds.SERVICE, stable_head_service(snapshot.service, front.cluster, snapshot.context.settings))

    return [snapshot.blueprint.head_service.of(front.cluster, build)]


def _serve_service(snapshot: Snapshot, front: Member | None) -> list[Wanted]:
    if front is None:
        return []
    held_ports = _held_ports(snapshot, front)

    def build() -> Wanted:
        built = stable_serve_service(snapshot.service, front.cluster)
        if held_ports is not None:
            built["spec"]["ports"] = held_ports
        return want(kinds.SERVICE, built)

    return [snapshot.blueprint.serve_service.of(front.cluster, build, also=held_ports)]


def _held_ports(snapshot: Snapshot, front: Member) -> list[Json] | None:
    """The serve Service's present ports, while the spec's are meant for the next cluster."""
    live = snapshot.child(snapshot.addresses.serve)
    moving = serve_service_ports(front.cluster.spec) != serve_service_ports(snapshot.service.spec.ray_cluster_config)
    return live.body["spec"]["ports"] if live and moving and selected_cluster(live) == front.name else None


def _gateway_objects(snapshot: Snapshot) -> list[Wanted]:
    service = snapshot.service
    wanted = [want(kinds.GATEWAY, gateway(service, snapshot.upgrade_options.gateway_class_name))]
    roles = zip((snapshot.active, snapshot.pending), shares(snapshot), strict=True)
    weights = [(member.cluster, share.weight) for member, share in roles if member]
    # After the loss of the active cluster, the route leads to its successor at once.
    if weights and (snapshot.active or snapshot.child(snapshot.addresses.route)):
        wanted.append(want(kinds.HTTP_ROUTE, http_route(service, weights)))
    return wanted


def _still_looking(snapshot: Snapshot, wanted: Sequence[Wanted], work: Work) -> bool:
    """A create would not find KubeRay's Service if that holds a node port: the server checks those before the name."""
    looks = Convergence()
    for child in wanted if snapshot.from_kuberay else ():
        known = child.target in snapshot.children or child.target in snapshot.context.sightings
        if not known and scope_of(child.target) not in _busy_scopes(snapshot):
            looks.poll(child.target, snapshot.context)
    work.absorb(looks)
    return bool(looks.batches)


def _busy_scopes(snapshot: Snapshot) -> set[str]:
    return {*snapshot.context.unsettled, *(failure.scope for failure in snapshot.context.failures)}


def _converge(snapshot: Snapshot, wanted: Sequence[Wanted], *, keep: bool) -> Convergence:
    held = snapshot.as_adopted and not snapshot.pending_name
    return converge(
        snapshot.service.uid, wanted, snapshot.children, snapshot.context, keep=lambda _: keep or held, rewrite=not held
    )


def _has_taken_over(snapshot: Snapshot, carriers: Sequence[Wanted]) -> bool:
    """Whether what the spec calls for now carries requests, so that what did before may go."""
    if not all(child.target in snapshot.children for child in carriers):
        return False
    if snapshot.incremental:
        return next(_unaccepted(snapshot), None) is None
    return bool(snapshot.endpoints.get(snapshot.addresses.serve)) or not count_endpoints(snapshot)


def _converge_backend(snapshot: Snapshot, cluster: RayCluster) -> Convergence | None:
    if cluster.wants_serve_service:  # Then the RayCluster controller keeps a Service of that name.
        return None
    target = backend_of(cluster)
    wanted = [want(kinds.SERVICE, cluster_serve_service(cluster))] if snapshot.incremental else []
    live = {target: snapshot.children[target]} if target in snapshot.children else {}
    routed = snapshot.addresses.route in snapshot.children
    return converge(cluster.uid, wanted, live, snapshot.context, keep=lambda _: routed, rewrite=not snapshot.as_adopted)


def _unwritten(
    snapshot: Snapshot, result: Convergence, head: Sequence[Wanted], carriers: Sequence[Wanted]
) -> Iterator[str]:
    """Requests do not pass through the head Service, so one that cannot be written holds nothing up."""
    refusals = {failure.scope: f"{failure.scope}: {failure.message}" for failure in snapshot.context.failures}
    for child in (*carriers, *head):
        scope, found = scope_of(child.target), result.present.get(child.target)
        trouble = result.conflicts.get(child.target) or refusals.get(scope)
        if not (found and _directs_alike(found, child)) and not (trouble and child in head):
            yield trouble or f"{scope} is being written"


def _directs_alike(found: Object, child: Wanted) -> bool:
    if child.target.resource == kinds.SERVICE:
        return covers(found.body["spec"].get("selector"), child.body["spec"]["selector"])
    return covers(found.body["spec"], child.body["spec"])


def _unaccepted(snapshot: Snapshot) -> Iterator[str]:
    addresses = snapshot.addresses
    entrance, route = snapshot.child(addresses.gateway), snapshot.child(addresses.route)
    conditions = entrance.body.get("status", {}).get("conditions", ()) if entrance else ()
    yield from _unmet(addresses.gateway, entrance, conditions, ("Accepted", "Programmed"))
    parents = route.body.get("status", {}).get("parents", ()) if route else ()
    ours: Json = next((entry for entry in parents if _names(entry["parentRef"], addresses.gateway)), {})
    yield from _unmet(addresses.route, route, ours.get("conditions", ()), ("Accepted", "ResolvedRefs"))


def _names(reference: Json, target: Target) -> bool:
    return (reference.get("namespace", target.key.namespace), reference["name"]) == target.key


def _unmet(target: Target, found: Object | None, conditions: Sequence[Json], types: Sequence[str]) -> Iterator[str]:
    generation = found.metadata.generation if found else 0
    for type_ in types:
        entry = next((entry for entry in conditions if entry["type"] == type_), {})
        if entry.get("status") != "True":
            yield f"{scope_of(target)} is not {type_}: {entry.get('message') or 'no gateway controller has answered'}"
        elif entry.get("observedGeneration", generation) < generation:
            yield f"the gateway controller has not seen the last change to {scope_of(target)}"
