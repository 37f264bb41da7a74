from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayop.expectations import Expectation, Expectations
from rayop.kube.kinds import POD
from rayop.kube.meta import Key, Target

OWNER, OTHER = Key("ns", "owner"), Key("ns", "other")


def pod(name):
    return Target(POD, Key("ns", name))


CREATE, DELETE, UPDATE = {}, {"deleted_uid": "u1"}, {"stale_version": "5"}
CASES = {
    "a create is settled by the pod": (CREATE, ("u1", "5", False), True),
    "a create is settled by a pod first seen as it goes": (CREATE, ("u1", "5", True), True),
    "a delete is settled by a deletion timestamp": (DELETE, ("u1", "6", True), True),
    "a delete is not settled by a status change": (DELETE, ("u1", "6", False), False),
    "a delete is settled by another pod of that name": (DELETE, ("u2", "9", False), True),
    "an update is settled by a newer version": (UPDATE, ("u1", "6", False), True),
    "an update is not settled by the version that it was based on": (UPDATE, ("u1", "5", False), False),
}


@pytest.mark.parametrize(("awaited", "seen", "settled"), CASES.values(), ids=list(CASES))
def test_what_settles(awaited, seen, settled):
    ledger = Expectations()
    ledger.expect(OWNER, pod("a"), Expectation("head", 30, **awaited))
    uid, version, leaving = seen
    assert ledger.observe(pod("a"), uid, version, leaving=leaving) == ([OWNER] if settled else [])
    assert ledger.unsettled(OWNER) == (set() if settled else {"head"})


def test_scopes_and_owners_settle_apart():
    ledger = Expectations()
    ledger.expect(OWNER, pod("h"), Expectation("head", 30))
    ledger.expect(OWNER, pod("w"), Expectation("group", 40))
    ledger.expect(OTHER, pod("w"), Expectation("group", 50))
    ledger.observe(pod("h"), "u", "1", leaving=False)
    ledger.observe(pod("unrelated"), "u", "2", leaving=False)
    assert ledger.unsettled(OWNER) == {"group"}
    assert ledger.next_due(OWNER) == 40
    assert (list(ledger.overdue(OWNER, 39)), list(ledger.overdue(OWNER, 40))) == ([], [pod("w")])
    ledger.forget(OWNER)
    assert (ledger.unsettled(OWNER), ledger.unsettled(OTHER)) == (set(), {"group"})


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.sampled_from(["reconcile", "deliver", "kill", "refuse_next"]), max_size=60))
def test_any_lag_gives_no_extra_pod_and_no_stuck_group(moves):
    wanted, ledger = 3, Expectations()
    server, cache, watch, names, refusals = set(), set(), deque(), iter(range(1000)), []

    def reconcile():
        for name in [] if ledger.unsettled(OWNER) else [str(next(names)) for _ in range(wanted - len(cache))]:
            ledger.expect(OWNER, pod(name), Expectation("group", 30))
            if refusals and refusals.pop():
                ledger.release(OWNER, pod(name))
            else:
                server.add(name)
                watch.append((name, False))

    def deliver():
        name, gone = watch.popleft()
        (cache.discard if gone else cache.add)(name)
        ledger.observe(pod(name), name, "1", leaving=gone)

    for move in moves:
        if move == "reconcile":
            reconcile()
        elif move == "deliver" and watch:
            deliver()
        elif move == "kill" and server:
            watch.append((victim := min(server), True))
            server.remove(victim)
        elif move == "refuse_next":
            refusals.append(True)
        assert len(server) <= wanted

    refusals.clear()
    for _ in range(2):
        while watch:
            deliver()
        reconcile()
    assert (len(server), len(ledger)) == (wanted, 0)
