import re

import pytest

from rayop.resources import names
from tests.unit.resources.specs import cluster

LONG = "abc1" + "d" * 49
DNS_LABEL = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"

NAMES = {
    "a Secret keeps the end, and starts with a letter": (names.auth_secret_name, LONG, "r" + "d" * 49),
    "so does an Ingress": (names.ingress_name, LONG, "d" * 37 + "-head-ingress"),
    "a head's prefix keeps the start": (names.head_pod_prefix, LONG, LONG[:50] + "-head-"),
    "a Job fits in a label": (names.cleanup_job_name, "abcd-" + "e" * 48, "r" + "e" * 48 + "-redis-cleanup"),
    "a Route": (names.route_name, "c", "c-head-route"),
    "a Route leaves room for its namespace": (names.route_name, LONG, LONG[:49]),
}


@pytest.mark.parametrize(("name_of", "name", "expected"), NAMES.values(), ids=list(NAMES))
def test_names(name_of, name, expected):
    assert name_of(cluster(name=name)) == expected


def test_a_route_has_a_valid_name_in_any_namespace():
    for length in range(1, 64):
        name = names.route_name(cluster(name="a-b", namespace="n" * length))
        assert re.fullmatch(DNS_LABEL, name)
        assert len(name) + 1 + length <= 63 or length > 57


def test_routes_in_a_long_namespace_differ():
    assert len({names.route_name(cluster(name=name, namespace="n" * 60)) for name in ("ray-a", "ray-b")}) == 2


@pytest.mark.parametrize(
    ("group", "prefix"),
    [("GPU", "c-gpu"), ("v1.2", "c-v1.2"), ("a_b", "c-a-b"), ("a" * 47 + ".b", "c-" + "a" * 47 + "-")],
)
def test_worker_prefix(group, prefix):
    built = cluster(worker={"groupName": group})
    assert names.worker_pod_prefix(built, built.spec.worker_group_specs[0]) == f"{prefix}-worker-"


@pytest.mark.parametrize(("group", "prefix"), [("GPU", "GPU-"), ("a" * 63, "a" * 57 + "-")])
def test_a_replicas_name_fits_in_a_label(group, prefix):
    assert names.replica_name_prefix(cluster(worker={"groupName": group}).spec.worker_group_specs[0]) == prefix
