"""Keeping a child as it was built, and the three-way patches that do it."""

import msgspec
import pytest

from rayop.controllers.children import APPLIED, MANAGED, converge, want
from rayop.controllers.patches import covers, merge_patch, outline
from rayop.controllers.plan import Context, Sighting
from rayop.kube.kinds import SERVICE
from rayop.kube.objects import Object
from tests.support.rayclusters import NOW, OWNER, STRANGER, after, as_created

COVERS = {
    "the server's defaults": ({"a": 1, "b": 2}, {"a": 1}, True),
    "defaults inside a list": ([{"port": 1, "protocol": "TCP"}], [{"port": 1}], True),
    "empty values that the server drops": ({}, {"a": {}, "b": [], "c": False, "d": ""}, True),
    "another value": ({"a": 2}, {"a": 1}, False),
    "a missing key": ({}, {"a": {"b": 1}}, False),
    "true for false": ({"a": True}, {"a": False}, False),
    "an extra item": ([1, 2], [1], False),
    "another order": ([2, 1], [1, 2], False),
    "another type": ({"a": "text"}, {"a": {"b": 1}}, False),
}


@pytest.mark.parametrize(("live", "wanted", "expected"), COVERS.values(), ids=list(COVERS))
def test_covers(live, wanted, expected):
    assert covers(live, wanted) == expected


def patched(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = (target if isinstance(target, dict) else {}) | patch
    return {
        key: patched((target or {}).get(key), patch[key]) if key in patch else value
        for key, value in merged.items()
        if value is not None
    }


MERGES = {
    "changes our key": ({"a": 1}, {"a": 1}, {"a": 2}, {"a": 2}),
    "removes our key and keeps theirs": ({"m": {"a": 1}}, {"m": {"a": 1, "x": 9}}, {"m": {}}, {"m": {"x": 9}}),
    "removes a map that was all ours": ({"m": {"a": 1}}, {"m": {"a": 1}}, {}, {}),
    "empties our part of a shared map": ({"m": {"a": 1}}, {"m": {"a": 1, "x": 9}}, {}, {"m": {"x": 9}}),
    "replaces a list whole": ({"l": [1, 2]}, {"l": [1, 2, 3]}, {"l": [2]}, {"l": [2]}),
    "removes nothing without a record": ({}, {"a": 1}, {"b": 2}, {"a": 1, "b": 2}),
}


@pytest.mark.parametrize(("before", "live", "wanted", "expected"), MERGES.values(), ids=list(MERGES))
def test_merge_patch(before, live, wanted, expected):
    assert patched(live, merge_patch(live, wanted, outline(before))) == expected


def service(annotations=None, accepts=None, **spec):
    metadata = {
        "name": "s",
        "namespace": "ns",
        "annotations": annotations or {},
        "ownerReferences": [msgspec.to_builtins(OWNER)],
    }
    spec = {"selector": {"app": "ray"}, "ports": [{"name": "p", "port": 1}], **spec}
    return want(SERVICE, {"metadata": metadata, "spec": spec}, accepts=accepts)


def live(child=None, **edit):
    return Object.of(patched(as_created(child or service()).body, edit))


def run(child, found, *, cached=True, now=NOW, **options):
    target = service().target
    sightings = {} if cached else {target: Sighting(found, NOW)}
    children = {target: found} if cached and found else {}
    return converge(OWNER.uid, [child] if child else [], children, Context(now, sightings=sightings), **options)


def actions(result):
    return [batch.action for batch in result.batches]


FOREIGN = live(metadata={"ownerReferences": [msgspec.to_builtins(STRANGER)]})
UNOWNED = live(metadata={"ownerReferences": None, "labels": None})
KUBERAYS = live(metadata={"labels": None, "annotations": None}, spec={"type": "NodePort"})
LEAVING = live(metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"})
CASES = {
    "creates what is missing": (service(), None, {}, ["Create"], False),
    "rests": (service(), live(), {}, [], False),
    "rests with others' fields": (
        service(),
        live(metadata={"labels": {"x": "y"}}, spec={"clusterIP": "10.0.0.9"}),
        {},
        [],
        False,
    ),
    "repairs a field that the server defaulted": (service(), live(spec={"type": "NodePort"}), {}, ["Update"], False),
    "replaces a Service that must become headless": (
        service(clusterIP="None"),
        live(spec={"clusterIP": "10.0.0.9"}),
        {},
        ["Delete"],
        False,
    ),
    "or must cease to be": (service(), live(service(clusterIP="None")), {}, ["Delete"], False),
    "deletes what is not wanted": (None, live(), {}, ["Delete"], False),
    "unless it is to be kept": (None, live(), {"keep": lambda _: True}, [], False),
    "or is going already": (None, LEAVING, {}, [], False),
    "or is not ours": (None, FOREIGN, {}, [], False),
    "never changes another's": (service({"a": "1"}, accepts=lambda _: True), FOREIGN, {}, [], True),
    "nor one that nobody owns": (service(), UNOWNED, {"cached": False}, [], True),
    "but may use it": (service({"a": "1"}, accepts=lambda _: True), UNOWNED, {"cached": False}, [], False),
    "looks again at one that is in the way": (service(), UNOWNED, {"cached": False, "now": after(10)}, ["Fetch"], True),
    "waits for one that is being deleted": (service(), LEAVING, {}, [], True),
}


@pytest.mark.parametrize(("child", "found", "options", "expected", "conflict"), CASES.values(), ids=list(CASES))
def test_converge(child, found, options, expected, conflict):
    result = run(child, found, **options)
    assert (actions(result), bool(result.conflicts)) == (expected, conflict)


def updated(child, found, **options):
    (batch,) = run(child, found, **options).batches
    (step,) = batch.steps
    assert step.version == found.resource_version
    return Object.of(patched(found.body, step.patch))


def test_an_update_removes_our_old_keys_keeps_others_and_settles():
    found = live(service({"old": "1"}, externalIPs=["192.0.2.1"]), metadata={"annotations": {"theirs": "x"}})
    child = service({"new": "2"})
    then = updated(child, found)
    assert then.metadata.annotations.keys() == {"new", "theirs", APPLIED}
    assert "externalIPs" not in then.body["spec"]
    assert actions(run(child, then)) == []


def test_a_key_added_to_the_selector_is_removed():
    assert updated(service(), live(spec={"selector": {"x": "y"}})).body["spec"]["selector"] == {"app": "ray"}


def test_a_mangled_record_is_written_anew():
    then = updated(service(), live(metadata={"annotations": {APPLIED: "{oops"}}))
    assert then.metadata.annotations == live().metadata.annotations


def test_an_adopted_child_is_only_labelled_and_its_difference_told():
    then = updated(service(), KUBERAYS, cached=False, rewrite=False)
    assert then.body == patched(KUBERAYS.body, {"metadata": {"labels": {MANAGED: "true"}}})
    result = run(service(), then, rewrite=False)
    assert (actions(result), result.spared) == ([], [service().target])


def test_a_child_of_ours_that_the_cache_lacks_is_looked_at_again():
    assert run(service(), live(), cached=False).wake_at == after(10)
    assert run(service(accepts=lambda _: True), UNOWNED, cached=False).wake_at is None
