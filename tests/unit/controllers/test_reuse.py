"""What is worked out once for each edit of a cluster."""

import pytest
from msgspec.structs import replace

from rayop.controllers.reuse import Reuse
from tests.support.rayclusters import manifest, stored

CHANGES = {
    "its status was written": ({"resource_version": "99"}, None, 1),
    "its spec was edited": ({"generation": 99}, None, 2),
    "it was labelled": ({"labels": {"a": "b"}}, None, 2),
    "it was annotated": ({"annotations": {"a": "b"}}, None, 2),
    "another has its name": ({"uid": "another"}, None, 2),
    "something else that counts changed": ({}, [8000], 2),
}


@pytest.mark.parametrize(("metadata", "also", "times"), CHANGES.values(), ids=list(CHANGES))
def test_work_is_repeated_only_after_an_edit(metadata, also, times):
    reuse, cluster, count = Reuse(), stored(manifest()), iter(range(1, 9)).__next__
    assert reuse.of(cluster, count) == 1
    assert reuse.of(replace(cluster, metadata=replace(cluster.metadata, **metadata)), count, also) == times
