import json

import msgspec
import pytest

from rayop.api.raycluster import RayCluster
from rayop.kube.depth import KEPT_LEVELS, decode_deep

TRICKY = '\\"[{' * 100 + "\\"


@pytest.mark.parametrize("levels", [600, 9000])
def test_all_but_the_depths_of_a_deep_object_is_read(levels):
    pod = {"deep": "HERE", "containers": [{"name": TRICKY}], "deep too": "HERE"}
    body = {"metadata": {"name": "a", "uid": None}, "spec": {"headGroupSpec": {"template": {"spec": pod}}}}
    text = json.dumps(body).replace('"HERE"', "[" * levels + json.dumps(TRICKY) + "]" * levels)
    cluster = decode_deep(RayCluster.decode, text.encode())
    assert (cluster.unreadable, cluster.spec.head_group_spec.ray_container) == (None, {"name": TRICKY})


def test_what_can_be_decoded_is_not_cut():
    text = b"[" * 2 * KEPT_LEVELS + b"1" + b"]" * 2 * KEPT_LEVELS
    assert msgspec.json.encode(decode_deep(msgspec.json.decode, text)) == text
