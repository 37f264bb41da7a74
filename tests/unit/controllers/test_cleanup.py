"""The Redis finalizer: added first, and removed whatever goes wrong."""

import pytest

from rayop.controllers.plan import Failure
from rayop.kube.objects import Object
from rayop.settings.model import Settings
from tests.support.rayclusters import (
    NOW,
    STUCK,
    TERMINATING,
    after,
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

FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"
REDIS = manifest(group(1), gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
ROCKSDB = manifest(gcsFaultToleranceOptions={"backend": "rocksdb"})
NO_CLEANUP = {"settings": Settings(enable_gcs_ft_redis_cleanup=False)}

PROTECTED = {
    "redis": (REDIS, {}, True),
    "the annotation": (manifest(metadata={"annotations": {"ray.io/ft-enabled": "TRUE"}}), {}, True),
    "not rocksdb": (ROCKSDB, {}, False),
    "not a plain cluster": (manifest(), {}, False),
    "not with cleanup off": (REDIS, NO_CLEANUP, False),
}


@pytest.mark.parametrize(("body", "context", "protected"), PROTECTED.values(), ids=list(PROTECTED))
def test_the_finalizer_comes_before_any_child(body, context, protected):
    plan = decide(body, metadata={"finalizers": ["theirs"]}, children={}, **context)
    assert plan.metadata == ({"finalizers": ["theirs", FINALIZER]} if protected else None)
    assert bool(plan.batches) != protected


def deleting(body=REDIS, *pods, finalizers=(FINALIZER,), timeout="", job=None, **context):
    annotations = {"ray.io/gcs-ft-deletion-timeout": timeout}
    metadata = {"deletionTimestamp": NOW, "finalizers": finalizers, "annotations": annotations}
    children = {}
    if job is not None:
        (step,) = steps(deleting(body), "Create", "Job")
        children[step.target] = Object.of(step.body | {"status": {"conditions": [{"type": job, "status": "True"}]}})
    return decide(body, *pods, metadata=metadata, children=children, **context)


def outcome(plan):
    if plan.metadata == {"finalizers": []}:
        return " ".join(["released", *(event.reason for event in plan.events)])
    return "starts the Job" if steps(plan, "Create", "Job") else "waits"


NAMESPACE_GOES = Failure(
    "Job c-redis-cleanup", "Create", "RedisCleanupJob", 403, "namespace ns because it is being terminated"
)
DELETIONS = {
    "waits for the head": (REDIS, [head(**TERMINATING)], {}, "waits"),
    "and for one that the cache has yet to show": (REDIS, [], {"unsettled": frozenset({"head"})}, "waits"),
    "but not for workers": (REDIS, [worker("a", **TERMINATING)], {}, "starts the Job"),
    "waits out a foreground deletion": (REDIS, [], {"finalizers": [FINALIZER, "foregroundDeletion"]}, "waits"),
    "waits for the Job": (REDIS, [], {"job": "Suspended"}, "waits"),
    "a complete Job": (REDIS, [], {"job": "Complete"}, "released"),
    "a failed Job": (REDIS, [], {"job": "Failed"}, "released RedisCleanupFailed"),
    "a failing Job": (REDIS, [], {"job": "FailureTarget"}, "released RedisCleanupFailed"),
    "a stuck head after 299 s": (REDIS, [head(**STUCK)], {"now": after(299)}, "waits"),
    "a stuck head after 300 s": (REDIS, [head(**STUCK)], {"now": after(300)}, "released ForceDeletedStuckCluster"),
    "a timeout of its own": (REDIS, [], {"now": after(5), "timeout": "5"}, "released ForceDeletedStuckCluster"),
    "a timeout of zero means 300": (REDIS, [], {"now": after(299), "timeout": "0"}, "starts the Job"),
    "as does one that is no number": (REDIS, [], {"now": after(299), "timeout": "5s"}, "starts the Job"),
    "fault tolerance was switched off": (manifest(), [], {}, "released RedisCleanupSkipped"),
    "cleanup was switched off": (REDIS, [], NO_CLEANUP, "released"),
    "the backend is now rocksdb": (ROCKSDB, [], {}, "released"),
    "an invalid spec is still cleaned up": (
        REDIS | {"spec": REDIS["spec"] | {"workerGroupSpecs": [group(), group()]}},
        [],
        {},
        "starts the Job",
    ),
    "an unreadable spec": (manifest(group("three")), [], {}, "released RedisCleanupSkipped"),
    "the namespace is going too": (REDIS, [], {"failures": [NAMESPACE_GOES]}, "released RedisCleanupSkipped"),
}


@pytest.mark.parametrize(("body", "pods", "more", "expected"), DELETIONS.values(), ids=list(DELETIONS))
def test_deletion(body, pods, more, expected):
    plan = deleting(body, *pods, **more)
    assert outcome(plan) == expected
    if expected.startswith("released"):
        assert plan.status is None
    else:
        assert verdict(plan).startswith(f"False Deleting: the cluster is being deleted, and waits for {FINALIZER}")


def test_pods_go_first_and_the_timeout_is_a_timer():
    plan = deleting(REDIS, head(), worker("a"))
    assert (deleted(plan), plan.wake_at) == (["a", "c-head"], after(300))


def test_without_our_finalizer_deletion_is_left_to_the_garbage_collector():
    plan = deleting(REDIS, head(), worker("a"), finalizers=["theirs"])
    assert (plan.batches, plan.metadata, plan.wake_at) == ((), None, None)
    assert verdict(plan) == "False Deleting: the cluster is being deleted, and waits for theirs"


def test_an_unreadable_cluster_that_another_finalizer_holds_is_told_as_deleting():
    assert verdict(deleting(manifest(group("three")), finalizers=["theirs"])).startswith("False Deleting")


def test_a_refused_cleanup_job_is_told():
    refused = Failure("Job c-redis-cleanup", "Create", "RedisCleanupJob", 403, "exceeded quota")
    expected = "True FailedToCreateRedisCleanupJob: Job c-redis-cleanup: exceeded quota"
    assert verdict(deleting(failures=[refused]), "NeedsAttention") == expected


OWN_ENV = {"template": template(env=[{"name": "RAY_external_storage_namespace", "value": "from-env"}])}
NAMESPACES = {"uid-c": ({}, None), "chosen": ({"externalStorageNamespace": "chosen"}, None), "from-env": ({}, OWN_ENV)}


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_giving_up_names_the_real_storage_namespace(namespace):
    options, head_spec = NAMESPACES[namespace]
    body = manifest(head=head_spec, gcsFaultToleranceOptions={"redisAddress": "redis:6379", **options})
    for plan in (deleting(body, job="Failed"), deleting(body, now=after(300))):
        (event,) = plan.events
        assert event.warning
        assert f"storage namespace {namespace} " in event.message


SWITCHED = "True QuestionableRayClusterSpec: spec.gcsFaultToleranceOptions.backend: was switched from redis"


def test_a_backend_that_was_switched_from_redis_is_reported():
    assert verdict(decide(ROCKSDB, head()), "NeedsAttention") is None
    plan = decide(ROCKSDB, head(), metadata={"finalizers": [FINALIZER]})
    assert verdict(plan, "NeedsAttention").startswith(SWITCHED)
    assert [(event.reason, event.warning) for event in plan.events] == [("QuestionableRayClusterSpec", True)]
