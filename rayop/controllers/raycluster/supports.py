"""Keeps what a cluster has besides pods: Services, Ingress, RBAC, its token and its volume."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rayop.api import labels, quantity
from rayop.api.raycluster import RayCluster
from rayop.controllers.children import Convergence, Wanted, converge, label_as_ours, scope_of
from rayop.controllers.findings import Finding
from rayop.controllers.patches import covers
from rayop.controllers.plan import Context, Create, Fetch, Step
from rayop.controllers.pod import Pod
from rayop.controllers.raycluster.wanted import RBAC, is_head_service
from rayop.controllers.raycluster.words import LEFT_BY_KUBERAY
from rayop.kube import kinds
from rayop.kube.meta import Json, Key, Resource, Target
from rayop.kube.objects import Object
from rayop.resources import names, services
from rayop.resources.auth import TOKEN_KEY

_NEEDED_BY_PODS = (kinds.SECRET, kinds.SERVICE_ACCOUNT, kinds.CLAIM)
_RIGHTS = (kinds.ROLE, kinds.ROLE_BINDING)


@dataclass(frozen=True, slots=True)
class Supports:
    convergence: Convergence
    head_service: Object | None
    missing: Sequence[Target]  # What no pod can start without.
    missing_rights: Sequence[Target]  # Ray's autoscaler exits after 20 s without, and version 2 is never restarted.
    findings: Sequence[Finding]

    def awaited(self, *, by_head: bool) -> list[Target]:
        return [*self.missing, *(self.missing_rights if by_head else ())]


def plan_supports(
    cluster: RayCluster,
    wanted: Sequence[Wanted],
    live: Mapping[Target, Object],
    context: Context,
    *,
    head: Pod | None,
    old_pods: Sequence[Pod],
    doors: Sequence[Target],
    as_adopted: bool,
) -> Supports:
    """`old_pods` run an earlier template, and may still use what the spec no longer asks for."""
    wanted = [_selecting(wanted[0], head), *(_with_token(child, context) for child in wanted[1:])]
    result = converge(
        cluster.uid,
        wanted,
        live,
        context,
        keep=lambda target: as_adopted or _in_use(target, live, old_pods),
        rewrite=not as_adopted,
    )
    for door in doors if as_adopted else ():
        if door not in live:
            _look_for(door, cluster, result, context)
        elif not _in_use(door, live, old_pods):
            result.spared.append(door)
    result.batches = [batch for batch in result.batches if not _binds_too_soon(batch.steps[0], result)]
    findings = [
        *(Finding("NameConflict", message) for message in result.conflicts.values()),
        *(_left_by_kuberay(target) for target in result.spared),
        *_missing_references(cluster, result, context),
        *_claim_drift(wanted, result),
        *_rival_head_services(cluster, wanted[0], live),
    ]
    needed = [child.target for child in wanted if child.target.resource in _NEEDED_BY_PODS]
    missing = [target for target in needed if target not in result.present]
    rights = _missing_rights(wanted, live, result, context, as_adopted=as_adopted)
    return Supports(result, result.present.get(wanted[0].target), missing, rights, findings)


def _selecting(service: Wanted, head: Pod | None) -> Wanted:
    """An edit to the head's labels reaches only the next head, and the Service must not lose this one meanwhile."""
    if head is None or covers(dict(head.labels), service.body["spec"]["selector"]):
        return service
    spec = {**service.body["spec"], "selector": services.head_selector(head.labels)}
    return replace(service, body={**service.body, "spec": spec})


def _with_token(child: Wanted, context: Context) -> Wanted:
    if child.target.resource != kinds.SECRET:
        return child
    token = base64.b64encode(context.random_bytes("auth token")).decode()
    return replace(child, initial={**child.initial, "stringData": {TOKEN_KEY: token}})


def _missing_rights(
    wanted: Sequence[Wanted], live: Mapping[Target, Object], result: Convergence, context: Context, *, as_adopted: bool
) -> list[Target]:
    missing = []
    for child in (child for child in wanted if child.target.resource in _RIGHTS):
        found = live.get(child.target) or context.sighted(child.target)
        if found is None or child.target in result.conflicts:
            if found and _is_here_to_stay(found):  # Waiting would never end, and it may grant enough.
                return []
            missing.append(child.target)
        elif not (as_adopted or covers(found.body.get("subjects"), child.body.get("subjects"))):
            missing.append(child.target)  # It still binds the account of an earlier spec.
    return missing


def _is_here_to_stay(found: Object) -> bool:
    """One that another RayCluster controls is most likely a leftover."""
    return not (found.terminating or (found.controller and found.controller.kind == RayCluster.resource.kind))


def _binds_too_soon(step: Step, result: Convergence) -> bool:
    """A binding waits for its Role: the server refuses one to a missing Role, and another's must not be granted."""
    is_binding = isinstance(step, Create) and step.target.resource == kinds.ROLE_BINDING
    return is_binding and Target(kinds.ROLE, step.target.key) not in result.present


def _look_for(door: Target, cluster: RayCluster, result: Convergence, context: Context) -> None:
    """Once it has our label the cache shows it, and the next edit removes it."""
    sighting = context.sightings.get(door)
    if sighting is None:
        result.add(Fetch(door))
    elif sighting.found and sighting.found.metadata.controlled_by(cluster.uid):
        result.add(label_as_ours(door, sighting.found), "adopted")


def _in_use(target: Target, live: Mapping[Target, Object], old_pods: Sequence[Pod]) -> bool:
    if target.resource == kinds.CLAIM:  # An edit must not destroy the cluster's stored state.
        return True
    if live[target].metadata.labels.get(labels.ORIGINATED_FROM_CRD) == "RayService":  # Its RayService looks after it.
        return True
    if labels.HEADLESS_WORKER_SERVICE in live[target].metadata.labels:  # Hosts find each other through it.
        return any(pod.replica_name for pod in old_pods)
    if target.resource == kinds.SERVICE:  # Workers keep the head's old address.
        was_heads = live[target].metadata.labels.get(labels.NODE_TYPE) == labels.HEAD
        return was_heads and any(pod.node_type == labels.WORKER for pod in old_pods)
    if target.resource in RBAC.values():
        return any(pod.node_type == labels.HEAD for pod in old_pods)
    return target.resource == kinds.SECRET and bool(old_pods)


def _left_by_kuberay(target: Target) -> Finding:
    return Finding(
        LEFT_BY_KUBERAY, f"{scope_of(target)} is as KubeRay left it; the next edit of the spec updates or removes it"
    )


def _missing_references(cluster: RayCluster, result: Convergence, context: Context) -> Iterator[Finding]:
    """Check the objects that the spec names and the user must make."""
    account = names.own_service_account(cluster) if cluster.spec.autoscaling else None
    claim = names.own_gcs_claim(cluster) if cluster.fault_tolerance == "rocksdb" else None
    references: list[tuple[Resource, str | None, str]] = [
        (kinds.SERVICE_ACCOUNT, account, "AutoscalerServiceAccountNotFound"),
        (kinds.CLAIM, claim, "FailedToCreatePVC"),
    ]
    for resource, name, reason in references:
        target = Target(resource, Key(cluster.metadata.namespace, name or ""))
        sighting = context.sightings.get(target)
        if name and not (sighting and sighting.found):
            result.poll(target, context)
            if sighting:
                yield Finding(reason, f"{scope_of(target)} is named in the spec, but does not exist: create it")


def _claim_drift(wanted: Sequence[Wanted], result: Convergence) -> Iterator[Finding]:
    for child in wanted:
        if child.target.resource == kinds.CLAIM and (found := result.present.get(child.target)):
            asked, has = _claim_terms(child.initial["spec"]), _claim_terms(found.body["spec"])
            if differing := [term for term in asked if asked[term] is not None and asked[term] != has[term]]:
                message = f"{scope_of(child.target)} has another {' and '.join(differing)} than the spec asks for"
                yield Finding("FailedToCreatePVC", f"{message}: change or delete the claim yourself")


def _claim_terms(spec: Json) -> Json:
    return {
        "size": quantity.parse(spec["resources"]["requests"]["storage"]).value,
        "accessModes": set(spec.get("accessModes", ())),
        "storageClassName": spec.get("storageClassName"),
    }


def _rival_head_services(cluster: RayCluster, ours: Wanted, live: Mapping[Target, Object]) -> Iterator[Finding]:
    for target, found in live.items():
        foreign = target != ours.target and not found.metadata.controlled_by(cluster.uid)
        if foreign and target.resource == kinds.SERVICE and is_head_service(found, ours.body["metadata"]["labels"]):
            message = f"{scope_of(target)} has the head Service's labels too; {ours.target.key.name} is the one in use"
            yield Finding("DuplicateHeadServices", message)
