"""Worker groups: their size, who goes first, whole replicas, and the delay after crashes."""

import pytest

from rayop.controllers.plan import Failure
from rayop.controllers.raycluster.crashes import Streak
from rayop.settings.model import Gates, Settings
from tests.support.rayclusters import (
    CRASHED,
    CURRENT,
    DEAD,
    NOW,
    OUTDATED,
    PENDING,
    STRANGER,
    STUCK,
    TERMINATING,
    UNREADY,
    after,
    created,
    decide,
    deleted,
    group,
    head,
    manifest,
    replica,
    steps,
    template,
    worker,
)

A, B, C = worker("a", 0), worker("b", 1), worker("c", 2)


def naming(*names):
    return {"scaleStrategy": {"workersToDelete": list(names)}}


SINGLE_HOST = {
    "fills a shortfall": (group(3), [A], ["g1", "g2"], []),
    "takes the lowest free index": (group(3), [A, C], ["g1"], []),
    "rests when converged": (group(2), [A, B], [], []),
    "raises replicas to the minimum": (group(0, minReplicas=2), [], ["g0", "g1"], []),
    "caps replicas at the maximum": (group(2_000_000_000, maxReplicas=1), [], ["g0"], []),
    "leaves pending and unready pods alone": (group(2), [worker("a", **PENDING), worker("b", 1, **UNREADY)], [], []),
    "leaves outdated pods alone": (group(1), [worker("a", **OUTDATED)], [], []),
    "deletes a dead pod and still scales up": (group(2), [worker("a", **DEAD)], ["g1"], ["a"]),
    "removes the highest index": (group(1), [A, B, C], [], ["b", "c"]),
    "removes unready before ready": (group(1), [worker("a", **UNREADY), B], [], ["a"]),
    "removes pending before unready": (group(1), [worker("a", **PENDING), worker("b", 1, **UNREADY)], [], ["a"]),
    "removes unscheduled before scheduled": (
        group(1),
        [worker("a", **PENDING), worker("b", 1, node="n", **PENDING)],
        [],
        ["a"],
    ),
    "a dead pod is the surplus": (group(1), [worker("a", **CRASHED), B], [], ["a"]),
    "removes the named pod and no other": (group(2, **naming("a")), [A, B, C], [], ["a"]),
    "removes a named pod whatever replicas says": (group(2, **naming("a")), [A, B], [], ["a"]),
    "ignores stale names": (group(1, **naming("gone")), [A], [], []),
    "does not delete a named pod twice": (group(1, **naming("b")), [A, worker("b", 1, **TERMINATING)], [], []),
    "never deletes the head by name": (group(1, **naming("c-head")), [A], [], []),
    "neither counts nor deletes another's pod": (
        group(1, **naming("a")),
        [worker("a", controller=STRANGER)],
        ["g0"],
        [],
    ),
    "a group named headgroup does not count the head": (group(1, "headgroup"), [], ["headgroup0"], []),
    "nor delete it": (group(0, "headgroup"), [], [], []),
    "a terminating pod is never surplus": (group(1), [A, worker("b", 1, **TERMINATING)], [], []),
    "it keeps its slot for 29 s": (group(1), [worker("a", deleted=after(-29))], [], []),
    "and is replaced after 30 s": (group(1), [worker("a", **STUCK)], ["g0"], []),
    "it keeps its index while the group grows": (group(3), [A, worker("b", 1, **TERMINATING)], ["g2"], []),
    "a suspended group is emptied": (group(2, minReplicas=2, suspend=True), [A, B], [], ["a", "b"]),
    "a renamed group's pods are replaced": (group(1, "new"), [A], ["new0"], ["a"]),
    "no hosts, no pods": (group(2, numOfHosts=0), [A], [], ["a"]),
}
X, Y = replica("x", 0), replica("y", 1)
X1_DEAD, X1_UNREADY, X1_LEAVING = (worker("x1", replica_name="x", **state) for state in (DEAD, UNREADY, TERMINATING))
MULTI_HOST = {
    "creates whole replicas": (group(2, numOfHosts=2), X, ["g1", "g1"], []),
    "rests with whole replicas": (group(2, numOfHosts=2), [*X, *Y], [], []),
    "removes a replica that lacks a host": (group(2, numOfHosts=2), [X[0], *Y], [], ["x0"]),
    "removes a replica with a leaving host": (group(1, numOfHosts=2), [X[0], X1_LEAVING], [], ["x0"]),
    "removes a replica with a dead host": (group(2, numOfHosts=2), [X[0], X1_DEAD, *Y], [], ["x0", "x1"]),
    "removes the replica of a named host": (group(1, numOfHosts=2, **naming("x1")), [*X, *Y], [], ["x0", "x1"]),
    "removes the highest replica": (group(1, numOfHosts=2), [*X, *Y], [], ["y0", "y1"]),
    "removes an unready replica first": (group(1, numOfHosts=2), [X[0], X1_UNREADY, *Y], [], ["x0", "x1"]),
    "waits for a leaving replica": (group(1, numOfHosts=2), [X1_LEAVING], [], []),
    "replaces a stuck replica": (group(1, numOfHosts=2), replica("x", **STUCK), ["g0", "g0"], []),
    "removes single pods after numOfHosts is raised": (group(2, numOfHosts=2), [A, B], [], ["a", "b"]),
    "removes replicas that are too large": (group(1, numOfHosts=2), replica("x", hosts=3), [], ["x0", "x1", "x2"]),
    "removes replicas after numOfHosts returns to 1": (group(1), X, [], ["x0", "x1"]),
}
CASES = SINGLE_HOST | MULTI_HOST


@pytest.mark.parametrize(("spec", "pods", "creates", "deletes"), CASES.values(), ids=list(CASES))
def test_group(spec, pods, creates, deletes):
    plan = decide(manifest(spec), head(), *pods)
    assert (created(plan), deleted(plan)) == (creates, deletes)


AUTOSCALED = {
    "the surplus stays until it is named": (group(1), [A, B], {}, []),
    "a named pod goes": (group(1, **naming("a")), [A, B], {}, ["a"]),
    "a dead pod goes": (group(1), [A, worker("b", 1, **DEAD)], {}, ["b"]),
    "rayop chooses when told to": (group(1), [A, B], {"enable_random_pod_delete": True}, ["b"]),
}


@pytest.mark.parametrize(("spec", "pods", "settings", "deletes"), AUTOSCALED.values(), ids=list(AUTOSCALED))
def test_under_the_autoscaler(spec, pods, settings, deletes):
    plan = decide(manifest(spec, enableInTreeAutoscaling=True), head(), *pods, settings=Settings(**settings))
    assert (created(plan), deleted(plan)) == ([], deletes)


def test_a_name_deletes_only_in_its_own_group():
    body = manifest(group(1, **naming("b")), group(1, "h"))
    assert deleted(decide(body, head(), A, worker("b", group="h"))) == []


def test_deletes_carry_the_uid():
    assert [step.uid for step in steps(decide(manifest(group(0)), head(), A), "Delete")] == [A.uid]


def test_one_group_never_holds_up_another():
    body = manifest(group(1, "stale"), group(1, "refused"), group(1, "dead"), group(1))
    refusal = Failure("worker group refused", "Create", "WorkerPod", 403, "exceeded quota")
    plan = decide(
        body, head(), worker("d", group="dead", **DEAD), unsettled=frozenset({"worker group stale"}), failures=[refusal]
    )
    assert {batch.scope: batch.action for batch in plan.batches if batch.steps} == {
        "worker group refused": "Create",
        "worker group dead": "Delete",
        "worker group g": "Create",
    }


def test_wakes_when_a_slot_ends():
    assert decide(manifest(group(1)), head(), worker("a", deleted=after(-29))).wake_at == after(1)


def test_a_templates_own_name_is_ignored():
    named = template() | {"metadata": {"name": "mine", "generateName": "mine-"}}
    names = {step.target.key.name for step in steps(decide(manifest(group(3, template=named)), head()), "Create")}
    assert [name[:-5] for name in names] == ["c-g-worker-"] * 3


def test_a_new_name_is_never_one_in_use():
    (first,) = steps(decide(manifest(group(1)), head()), "Create")
    (second,) = steps(decide(manifest(group(2)), head(), worker(first.target.key.name)), "Create")
    assert second.target != first.target


def test_hosts_share_a_replica_name_that_fits_a_label():
    plan = decide(manifest(group(2, "g" * 63, numOfHosts=2)), head())
    labels = [step.body["metadata"]["labels"] for step in steps(plan, "Create")]
    first, again, second, also = (of["ray.io/worker-group-replica-name"] for of in labels)
    assert first == again != second == also
    assert len(first) == 63
    assert [of["ray.io/replica-host-index"] for of in labels] == ["0", "1", "0", "1"]


def test_without_the_indexing_gate_hosts_are_plain_pods():
    settings = Settings(gates=Gates(ray_multi_host_indexing=False))
    new = steps(decide(manifest(group(2, numOfHosts=2)), head(), A, settings=settings), "Create")
    assert len(new) == 3
    assert not [key for step in new for key in step.body["metadata"]["labels"] if "replica" in key]


def test_a_huge_group_grows_in_bounded_passes_and_leaves_room_for_others():
    new = created(decide(manifest(group(99_000, numOfHosts=1), group(1, "small")), head()))
    assert "small0" in new
    assert 100 < len(new) <= 501


def streak(rounds, ago, template_hash=CURRENT):
    return Streak(template_hash, rounds, after(-ago))


CRASHES = {
    "the first crash is replaced at once": (CRASHED, None, True, None, 1),
    "the second waits 1 s": (CRASHED, streak(1, 0), False, after(1), 1),
    "and is then replaced": (CRASHED, streak(1, 1), True, None, 2),
    "the delay doubles": (CRASHED, streak(4, 7), False, after(1), 4),
    "up to 5 minutes": (CRASHED, streak(5000, 0), False, after(300), 5000),
    "a pod that ran for a minute is replaced at once": ({**DEAD, "lived": 60.0}, streak(9, 0), True, None, 9),
    "a new pod that the kubelet refused waits too": (
        {**DEAD, "lived": None, "created": NOW},
        streak(1, 0),
        False,
        after(1),
        1,
    ),
    "an edit of the template ends the wait": (CRASHED, streak(9, 0, "old"), True, None, 1),
    "ten quiet minutes end the streak": (CRASHED, streak(9, 601), True, None, 1),
}


@pytest.mark.parametrize("scope", ["head", "worker group g"])
@pytest.mark.parametrize(("state", "before", "goes", "wake_at", "rounds"), CRASHES.values(), ids=list(CRASHES))
def test_crashes(scope, state, before, goes, wake_at, rounds):
    pods = [head(**state), A] if scope == "head" else [head(), worker("a", **state)]
    plan = decide(manifest(group(1)), *pods, streaks={scope: before} if before else {})
    assert (len(deleted(plan)), created(plan)) == (goes, [])
    assert (plan.wake_at, plan.memo.streaks[scope].rounds) == (wake_at, rounds)


@pytest.mark.parametrize(("seconds", "kept"), [(600, ["worker group gone"]), (601, [])])
def test_the_crashes_of_a_removed_group_are_forgotten_in_time(seconds, kept):
    plan = decide(manifest(), head(), streaks={"worker group gone": Streak("old", 3, NOW)}, now=after(seconds))
    assert list(plan.memo.streaks) == kept
