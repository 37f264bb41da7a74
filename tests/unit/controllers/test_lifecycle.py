"""Suspension, Recreate, invalid specs and clusters that another controller manages."""

import pytest

from rayop.controllers.plan import Plan
from rayop.settings.model import Gates, Settings
from tests.support.rayclusters import (
    DEAD,
    OUTDATED,
    STRANGER,
    STUCK,
    TERMINATING,
    after,
    created,
    decide,
    deleted,
    group,
    head,
    manifest,
    recorded,
    steps,
    verdict,
    worker,
)

SUSPENDING, SUSPENDED = "RayClusterSuspending", "RayClusterSuspended"
RUNNING = [head(), worker("a")]
ALL = ["a", "c-head"]


def phases(plan):
    return [name for name in (SUSPENDING, SUSPENDED) if verdict(plan, name).startswith(f"True {name}")]


SUSPENSION = {
    "is recorded before any pod goes": (True, [], RUNNING, [SUSPENDING], [], []),
    "then deletes every pod": (True, [SUSPENDING], RUNNING, [SUSPENDING], [], ALL),
    "but not those of others": (
        True,
        [SUSPENDING],
        [head(controller=None), worker("a", controller=STRANGER)],
        [SUSPENDED],
        [],
        [],
    ),
    "is not aborted by resuming midway": (False, [SUSPENDING], RUNNING, [SUSPENDING], [], ALL),
    "ends before a resumed cluster is rebuilt": (False, [SUSPENDING], [], [SUSPENDED], [], []),
    "waits for terminating pods": (True, [SUSPENDING], [worker("a", **TERMINATING)], [SUSPENDING], [], []),
    "but not for one on a dead node": (True, [SUSPENDING], [worker("a", **STUCK)], [SUSPENDED], [], []),
    "is honoured with duplicate heads": (True, [SUSPENDING], [head(), head("b")], [SUSPENDING], [], ["b", "c-head"]),
    "holds for a cluster born suspended": (True, [], [], [SUSPENDED], [], []),
    "ends with false": (False, [SUSPENDED], [], [], ["head", "g0"], []),
    "ends when the field is removed": (None, [SUSPENDED], [], [], ["head", "g0"], []),
}


@pytest.mark.parametrize(
    ("suspend", "before", "pods", "then", "creates", "deletes"), SUSPENSION.values(), ids=list(SUSPENSION)
)
def test_suspension(suspend, before, pods, then, creates, deletes):
    plan = decide(manifest(group(1), suspend=suspend), *pods, status=recorded(*before))
    assert (phases(plan), created(plan), deleted(plan)) == (then, creates, deletes)


def test_suspension_awaits_a_pod_that_the_cache_has_yet_to_show():
    plan = decide(manifest(group(1), suspend=True), unsettled=frozenset({"worker group g"}))
    assert (phases(plan), plan.status.state) == ([SUSPENDING], "")


def test_suspension_wakes_when_it_may_stop_waiting():
    plan = decide(manifest(suspend=True), head(**TERMINATING), status=recorded(SUSPENDING))
    assert plan.wake_at == after(30)


def test_a_suspended_cluster_keeps_its_service_and_totals_but_is_no_longer_provisioned():
    plan = decide(manifest(group(2), suspend=True), status=recorded("RayClusterProvisioned"), children={})
    assert len(steps(plan, "Create", "Service")) == 1
    assert (plan.status.state, plan.status.desired_worker_replicas) == ("suspended", 2)
    assert verdict(plan, "RayClusterProvisioned").startswith("False RayClusterPodsProvisioning")
    assert verdict(plan).startswith("False Suspended")


def test_without_conditions_suspension_simply_deletes():
    settings = Settings(gates=Gates(ray_cluster_status_conditions=False))
    plan = decide(manifest(group(1), suspend=True), *RUNNING, settings=settings)
    assert (deleted(plan), plan.status.conditions) == (ALL, ())


def test_a_status_that_is_both_suspending_and_suspended_is_reported_and_mended():
    plan = decide(manifest(suspend=True), status=recorded(SUSPENDING, SUSPENDED))
    assert ([event.reason for event in plan.events], phases(plan)) == (["InvalidRayClusterStatus"], [SUSPENDED])


OLD_HEAD, OLD_WORKER = head(**OUTDATED), worker("a", **OUTDATED)
RECREATE = {
    "rests without an edit": ("Recreate", RUNNING, [], []),
    "deletes every pod after an edit": ("Recreate", [OLD_HEAD, OLD_WORKER], [], ALL),
    "the head too when only a group changed": ("Recreate", [head(cluster_hash="old"), OLD_WORKER], [], ALL),
    "a newer worker goes with the old head": ("Recreate", [OLD_HEAD, worker("a")], [], ALL),
    "an edit made while the head was absent counts": ("Recreate", [OLD_WORKER], [], ["a"]),
    "rebuilds nothing until the old head is gone": ("Recreate", [head(**OUTDATED, **TERMINATING)], [], []),
    "spares the pods of others": ("Recreate", [OLD_HEAD, worker("a", controller=STRANGER, **OUTDATED)], [], ["c-head"]),
    "None restarts nothing": ("None", [OLD_HEAD, OLD_WORKER], [], []),
}


@pytest.mark.parametrize(("strategy", "pods", "creates", "deletes"), RECREATE.values(), ids=list(RECREATE))
def test_recreate(strategy, pods, creates, deletes):
    plan = decide(manifest(group(1), upgradeStrategy={"type": strategy}), *pods)
    assert (created(plan), deleted(plan)) == (creates, deletes)


INVALID = {
    "a long name": (manifest(group(1), name="c" * 54), "InvalidRayClusterMetadata: metadata.name"),
    "bounds that cross": (
        manifest(group(1, minReplicas=5, maxReplicas=1)),
        "InvalidRayClusterSpec: spec.workerGroupSpecs[0].minReplicas",
    ),
    "two groups of one name": (
        manifest(group(1), group(1)),
        "InvalidRayClusterSpec: spec.workerGroupSpecs[1].groupName",
    ),
    "negative hosts": (manifest(group(1, numOfHosts=-1)), "InvalidRayClusterSpec: spec.workerGroupSpecs[0].numOfHosts"),
    "two billion workers": (manifest(group(2_000_000_000)), "InvalidRayClusterSpec: spec.workerGroupSpecs[0].replicas"),
    "a field that does not decode": (
        manifest(group("three")),
        "InvalidRayClusterSpec: spec.workerGroupSpecs[0].replicas",
    ),
}


@pytest.mark.parametrize(("body", "told"), INVALID.values(), ids=list(INVALID))
def test_an_invalid_spec_is_reported_and_changes_nothing_unless_suspended(body, told):
    plan = decide(body, head(), worker("a", **DEAD), children={})
    assert verdict(plan).startswith(f"False {told}")
    assert [(event.reason, event.warning) for event in plan.events] == [(told.split(":")[0], True)]
    assert not plan.batches
    suspended = body | {"spec": body["spec"] | {"suspend": True}}
    assert deleted(decide(suspended, *RUNNING, status=recorded(SUSPENDING))) == ALL


def test_an_invalid_spec_keeps_what_the_status_knew():
    known = {"state": "ready", "desiredCPU": "3", "endpoints": {"client": "10001"}, "head": {"serviceName": "svc"}}
    status = decide(manifest(group(1), group(1)), *RUNNING, status=known).status
    assert (status.state, status.desired_cpu, status.endpoints, status.head.service_name) == (
        "ready",
        "3",
        {"client": "10001"},
        "svc",
    )


def test_a_cluster_that_multikueue_manages_is_ignored_even_when_invalid():
    assert decide(manifest(group(1), group(1), managedBy="kueue.x-k8s.io/multikueue"), children={}) == Plan()
    assert created(decide(manifest(managedBy="ray.io/kuberay-operator"))) == ["head"]
