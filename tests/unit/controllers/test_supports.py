"""A cluster's Services, Ingress, RBAC, Secret and claim: when each is made, kept and removed."""

import base64

import pytest

from rayop.controllers.plan import Failure, Sighting
from rayop.kube import kinds
from rayop.kube.meta import Key, Target
from rayop.kube.objects import Object
from rayop.settings.model import Settings
from tests.support.rayclusters import (
    NOW,
    OUTDATED,
    children_of,
    created,
    decide,
    deleted,
    group,
    head,
    manifest,
    steps,
    template,
    verdict,
    worker,
)

AUTOSCALED = manifest(enableInTreeAutoscaling=True)
TOKEN = manifest(authOptions={"mode": "token"})
INGRESS = manifest(head={"enableIngress": True})
SERVE = {"annotations": {"ray.io/enable-serve-service": "true"}}


def rocksdb(**storage):
    return manifest(gcsFaultToleranceOptions={"backend": "rocksdb", "storage": storage})


def kinds_in(plan, action):
    return sorted(step.target.resource.kind for step in steps(plan, action, None))


def seen(resource, name, found):
    return {Target(resource, Key("ns", name)): Sighting(found and Object.of({"metadata": {"name": name}} | found), NOW)}


FIRST_PASS = {
    "the head does not wait for its Service": (manifest(), {}, ["Pod", "Service"]),
    "an Ingress": (INGRESS, {}, ["Ingress", "Pod", "Service"]),
    "a Route on OpenShift": (INGRESS, {"openshift": True}, ["Pod", "Route", "Service"]),
    "unless told otherwise": (
        INGRESS,
        {"openshift": True, "settings": Settings(use_ingress_on_openshift=True)},
        ["Ingress", "Pod", "Service"],
    ),
    "a refused Ingress blocks no pod": (
        INGRESS,
        {"failures": [Failure("Ingress i", "Create", "Ingress", 403, "no")]},
        ["Ingress", "Pod", "Service"],
    ),
    "pods wait for the account, and the binding for its Role": (AUTOSCALED, {}, ["Role", "Service", "ServiceAccount"]),
    "pods wait for the token": (TOKEN, {}, ["Secret", "Service"]),
    "but not for the user's own": (
        manifest(authOptions={"mode": "token", "secretName": "mine"}),
        {},
        ["Pod", "Service"],
    ),
    "pods wait for the claim": (rocksdb(), {}, ["PersistentVolumeClaim", "Service"]),
    "but not for the user's claim": (rocksdb(claimName="mine"), {}, ["Pod", "Service"]),
}


@pytest.mark.parametrize(("body", "more", "made"), FIRST_PASS.values(), ids=list(FIRST_PASS))
def test_first_pass(body, more, made):
    assert kinds_in(decide(body, children={}, **more), "Create") == made


RENAMED = manifest(group(1), head={"headService": {"metadata": {"name": "old"}}})
UNWANTED = {
    "an Ingress goes at once": (INGRESS, [head(**OUTDATED)], ["Ingress"]),
    "so does a serve Service": (manifest(metadata=SERVE), [head()], ["Service"]),
    "RBAC stays while the old head runs": (AUTOSCALED, [head(**OUTDATED)], []),
    "and goes with it": (AUTOSCALED, [head()], ["Role", "RoleBinding", "ServiceAccount"]),
    "the token stays while pods use it": (TOKEN, [head(), worker("a", **OUTDATED)], []),
    "and goes with them": (TOKEN, [head()], ["Secret"]),
    "a renamed Service stays while workers use its name": (RENAMED, [head(), worker("a", **OUTDATED)], []),
    "and goes with those": (RENAMED, [head(), worker("a")], ["Service"]),
    "an edit never deletes the claim": (rocksdb(), [head()], []),
}


@pytest.mark.parametrize(("before", "pods", "removed"), UNWANTED.values(), ids=list(UNWANTED))
def test_what_the_spec_no_longer_asks_for(before, pods, removed):
    assert kinds_in(decide(manifest(group(1)), *pods, children=children_of(before)), "Delete") == removed


def test_the_token_is_32_random_bytes():
    tokens = {
        steps(decide(TOKEN, children={}, entropy=seed), "Create", "Secret")[0].body["stringData"]["auth_token"]
        for seed in (b"1", b"2")
    }
    assert [len(base64.b64decode(token)) for token in tokens] == [32, 32]


def test_a_secret_of_the_users_will_do_only_with_a_token():
    def with_keys(*keys):
        return decide(
            TOKEN,
            children=children_of(manifest()),
            sightings=seen(kinds.SECRET, "c", {"data": dict.fromkeys(keys, "")}),
        )

    assert created(with_keys("auth_token")) == ["head"]
    assert created(with_keys("password")) == []
    assert verdict(with_keys("password")).startswith("False NameConflict: Secret c exists already")


def altered(body, **changes):
    """The cluster's children, with those of some kinds patched, or gone if the patch is None."""
    children = {}
    for target, child in children_of(body).items():
        if (patch := changes.get(target.resource.kind, {})) is not None:
            meta = child.body["metadata"] | patch.get("metadata", {})
            children[target] = Object.of(child.body | patch | {"metadata": meta})
    return children


def owned_by(kind):
    owner = {"apiVersion": "v1", "kind": kind, "name": "c", "uid": "another", "controller": True}
    return {"metadata": {"ownerReferences": [owner]}}


WITH_A_WORKER = manifest(group(1), enableInTreeAutoscaling=True)
LEAVING = {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
OLD_SUBJECT = {"subjects": [{"kind": "ServiceAccount", "name": "earlier", "namespace": "ns"}]}
RIGHTS = {
    "the binding is still to come": ({"RoleBinding": None}, None, "PodsStarting: RoleBinding c is being created"),
    "the Role went": ({"Role": None}, None, "PodsStarting: Role c is being created"),
    "a refused binding": ({"RoleBinding": None}, ("RoleBinding", "Create"), "AdmissionRefused: RoleBinding c cannot"),
    "a refused Role": ({"Role": None, "RoleBinding": None}, ("Role", "Create"), "AdmissionRefused: Role c cannot"),
    "a Role on its way out": ({"Role": LEAVING}, None, "NameConflict: Role c is being deleted"),
    "a predecessor's Role": ({"Role": owned_by("RayCluster"), "RoleBinding": None}, None, "NameConflict: Role c"),
    "a binding of an earlier account": (
        {"RoleBinding": OLD_SUBJECT},
        ("RoleBinding", "Update"),
        "FailedToUpdateRoleBinding: RoleBinding c cannot be updated",
    ),
}


@pytest.mark.parametrize(("changes", "refused", "says"), RIGHTS.values(), ids=list(RIGHTS))
def test_only_a_new_head_waits_for_its_autoscalers_rights(changes, refused, says):
    failures = [Failure(f"{refused[0]} c", refused[1], refused[0], 403, "no")] if refused else []
    lacking = {"children": altered(WITH_A_WORKER, **changes), "failures": failures}
    headless, running = decide(WITH_A_WORKER, **lacking), decide(WITH_A_WORKER, head(), **lacking)
    assert (created(headless), created(running)) == ([], ["g0"])
    assert verdict(headless).startswith(f"False {says}")
    assert verdict(running).startswith("True")


@pytest.mark.parametrize("changes", [{}, {"Role": owned_by("Tenant"), "RoleBinding": None}], ids=["ours", "a tenant's"])
def test_a_head_starts_with_rights_that_are_here_to_stay(changes):
    assert created(decide(WITH_A_WORKER, children=altered(WITH_A_WORKER, **changes))) == ["head", "g0"]


RECREATING = {
    "all is in place": ({}, ["c-head", "w"]),
    "no binding": ({"RoleBinding": None}, []),
    "no account": ({"ServiceAccount": None}, []),
    "no token": ({"Secret": None}, []),
    "no claim": ({"PersistentVolumeClaim": None}, []),
    "a deleted claim waits for the old head to go": ({"PersistentVolumeClaim": LEAVING}, ["c-head", "w"]),
}


@pytest.mark.parametrize(("changes", "deletes"), RECREATING.values(), ids=list(RECREATING))
def test_recreate_keeps_the_old_pods_until_the_next_head_has_what_it_needs(changes, deletes):
    needs = {"enableInTreeAutoscaling": True, "authOptions": {"mode": "token"}}
    body = manifest(
        group(1), upgradeStrategy={"type": "Recreate"}, gcsFaultToleranceOptions={"backend": "rocksdb"}, **needs
    )
    old = head(cluster_hash="old"), worker("w", cluster_hash="old")
    plan = decide(body, *old, children=altered(body, **changes))
    assert (deleted(plan), created(plan)) == (deletes, [])


def test_the_head_is_never_bound_to_a_role_of_someone_else():
    admin = {"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}
    children = {target: child for target, child in children_of(AUTOSCALED).items() if target.resource.group == ""}
    plan = decide(AUTOSCALED, children=children, sightings=seen(kinds.ROLE, "c", admin))
    assert kinds_in(plan, "Create") == ["Pod"]
    assert verdict(plan, "NeedsAttention").startswith("True NameConflict: Role c")


def test_the_service_keeps_selecting_a_head_with_older_labels():
    relabelled = manifest(head={"labels": {"app.kubernetes.io/name": "new"}})
    children = children_of(manifest())
    (service,) = children.values()
    old_head = head(labels=service.body["spec"]["selector"], **OUTDATED)
    for pod, selected in ((old_head, "kuberay"), (head(), "new")):
        (update,) = steps(decide(relabelled, pod, children=children), "Update", "Service")
        assert update.patch["spec"]["selector"]["app.kubernetes.io/name"] == selected


OWN_ACCOUNT = {"template": {"spec": template()["spec"] | {"serviceAccountName": "mine"}}}
PORTS = [{"name": "gcs", "containerPort": 6379}, {"name": "dashboard", "containerPort": 8265}]
HEAD_SERVICE = next(iter(children_of(manifest()).values()))
RIVAL = {Target(kinds.SERVICE, Key("ns", "twin")): Object.of({"metadata": {"labels": HEAD_SERVICE.metadata.labels}})}
REPORTED = {
    "a missing account": (
        manifest(head=OWN_ACCOUNT, enableInTreeAutoscaling=True),
        {"sightings": seen(kinds.SERVICE_ACCOUNT, "mine", None)},
        "AutoscalerServiceAccountNotFound",
        "mine",
    ),
    "a missing claim": (
        rocksdb(claimName="mine"),
        {"sightings": seen(kinds.CLAIM, "mine", None)},
        "FailedToCreatePVC",
        "mine",
    ),
    "a claim of another size": (rocksdb(size="2Gi"), {"children": children_of(rocksdb())}, "FailedToCreatePVC", "size"),
    "a serve Service without a port": (
        manifest(head={"template": template(ports=PORTS)}, metadata=SERVE),
        {},
        "QuestionableRayClusterSpec",
        "serve",
    ),
    "options that a Route ignores": (
        manifest(head={"enableIngress": True, "ingressOptions": {"host": "h"}}),
        {"openshift": True},
        "QuestionableRayClusterSpec",
        "ingressOptions",
    ),
    "Redis without an address": (
        manifest(gcsFaultToleranceOptions={}),
        {"settings": Settings(enable_gcs_ft_redis_cleanup=False)},
        "QuestionableRayClusterSpec",
        "redisAddress",
    ),
    "a second head Service": (
        manifest(),
        {"children": children_of(manifest()) | RIVAL},
        "DuplicateHeadServices",
        "twin",
    ),
}


@pytest.mark.parametrize(("body", "more", "reason", "word"), REPORTED.values(), ids=list(REPORTED))
def test_reported_without_holding_up_pods(body, more, reason, word):
    plan = decide(body, **more)
    assert verdict(plan, "NeedsAttention").startswith(f"True {reason}")
    assert [(event.reason, event.warning, word in event.message) for event in plan.events] == [(reason, True, True)]
    assert (created(plan), deleted(plan, None)) == (["head"], [])


def test_the_same_size_in_other_units_is_no_drift():
    assert verdict(decide(rocksdb(size="1024Mi"), children=children_of(rocksdb())), "NeedsAttention") is None
