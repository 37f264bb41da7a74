import json

import pytest

from rayop.api import schema
from rayop.api.crds import crds
from rayop.api.raycluster import RayClusterSpec, RayClusterStatus
from rayop.api.rayjob import RayJobSpec, RayJobStatus

CRDS = {crd["spec"]["names"]["kind"]: crd for crd in crds()}
ANNOTATION_LIMIT = 256 * 1024


def nodes(node):
    yield node
    children = [*node.get("properties", {}).values(), node.get("items"), node.get("additionalProperties")]
    for child in filter(None, children):
        yield from nodes(child)


@pytest.mark.parametrize("kind", CRDS)
def test_a_crd_fits_in_the_annotation_of_a_client_side_apply(kind):
    assert len(json.dumps(CRDS[kind], separators=(",", ":"))) < 0.95 * ANNOTATION_LIMIT


@pytest.mark.parametrize("kind", CRDS)
def test_each_field_of_a_spec_and_status_is_described(kind):
    root = CRDS[kind]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    fields = root["spec"]["properties"] | root["status"]["properties"]
    assert [name for name, field in fields.items() if not field.get("description")] == []


def test_no_part_is_shared_so_yaml_has_no_aliases():
    every = list(nodes(CRDS["RayJob"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))
    assert len(set(map(id, every))) == len(every)


@pytest.mark.parametrize(
    ("struct", "names"),
    [
        (RayClusterSpec, {"enableK8sTokenAuth", "numOfHosts", "tlsOptions", "workersToDelete"}),
        (RayClusterStatus, {"desiredCPU", "desiredGPU", "desiredTPU", "podIP", "serviceIP"}),
        (RayJobSpec, {"runtimeEnvYAML", "jobId", "entrypointNumCpus"}),
        (RayJobStatus, {"dashboardURL", "rayJobInfo"}),
    ],
)
def test_irregular_field_names(struct, names):
    assert names <= {name for node in nodes(schema.of(struct)) for name in node.get("properties", ())}
