import json
import sys

import pytest

from rayop.resources.cleanup import redis_cleanup_job
from rayop.resources.storage import gcs_claim
from rayop.settings.model import Settings
from tests.unit.resources.specs import OWNER, REDIS, cluster, container, env, head, limited, variables, worker

ANNOTATED = {"ray.io/ft-enabled": "True"}
NAMESPACE, NAMESPACE_ANNOTATION = "RAY_external_storage_namespace", "ray.io/external-storage-namespace"


def redis(group=None, **options):
    return cluster(group, gcsFaultToleranceOptions=REDIS | options)


def rocksdb(**storage):
    return cluster(gcsFaultToleranceOptions={"backend": "rocksdb", "storage": storage or None})


NAMESPACES = {
    "the UID": (redis(), "uid-1"),
    "the option": (redis(externalStorageNamespace="a"), "a"),
    "the annotation": (cluster(annotations=ANNOTATED | {NAMESPACE_ANNOTATION: "b"}), "b"),
    "the head's variable": (redis({"ray": {"env": variables(**{NAMESPACE: "c"})}}, externalStorageNamespace="a"), "c"),
}


@pytest.mark.parametrize(("built", "namespace"), NAMESPACES.values(), ids=list(NAMESPACES))
def test_storage_namespace(built, namespace):
    annotations = head(built)["metadata"]["annotations"]
    assert env(container(head(built)))[NAMESPACE] == annotations[NAMESPACE_ANNOTATION] == namespace
    assert annotations["ray.io/ft-enabled"] == "true"


def test_only_the_head_gets_redis_credentials():
    source = {"secretKeyRef": {"name": "redis", "key": "password"}}
    built = redis(redisUsername={"value": "me"}, redisPassword={"valueFrom": source})
    expected = {"RAY_REDIS_ADDRESS": "redis:6379", "REDIS_USERNAME": "me", "REDIS_PASSWORD": source}
    assert env(container(head(built))).items() >= expected.items()
    assert "REDIS" not in json.dumps(worker(built))


@pytest.mark.parametrize(("own", "password"), [([], "written"), (variables(REDIS_PASSWORD="own"), "own")])
def test_with_the_annotation_the_password_comes_from_the_parameter(own, password):
    built = cluster({"params": {"redis-password": "written"}, "ray": {"env": own}}, annotations=ANNOTATED)
    assert env(container(head(built)))["REDIS_PASSWORD"] == password


@pytest.mark.parametrize(("built", "seconds"), [(redis(), "600"), (rocksdb(), "600"), (cluster(), None)])
def test_workers_outlast_a_head_restart(built, seconds):
    assert env(container(worker(built))).get("RAY_gcs_rpc_server_reconnect_timeout_s") == seconds


@pytest.mark.parametrize(
    ("storage", "claim", "mount"),
    [({}, "c-gcs-pvc", {}), ({"claimName": "mine", "subPath": "a"}, "mine", {"subPath": "a"})],
)
def test_rocksdb_is_mounted_on_the_head(storage, claim, mount):
    pod = head(rocksdb(**storage))
    assert pod["spec"]["volumes"][0] == {"name": "gcs-storage", "persistentVolumeClaim": {"claimName": claim}}
    assert container(pod)["volumeMounts"][0] == {"name": "gcs-storage", "mountPath": "/data/gcs", **mount}
    assert container(pod)["env"][:2] == variables(RAY_gcs_storage="rocksdb", RAY_gcs_storage_path="/data/gcs")
    assert NAMESPACE_ANNOTATION not in pod["metadata"]["annotations"]


def test_the_default_claim():
    claim = gcs_claim(rocksdb())
    assert (claim["metadata"]["name"], claim["metadata"]["ownerReferences"]) == ("c-gcs-pvc", [OWNER])
    assert claim["spec"] == {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def test_a_retained_claim_with_options():
    written = {"accessModes": ["ReadWriteOncePod"], "storageClassName": ""}
    claim = gcs_claim(rocksdb(size="5Gi", deletionPolicy="Retain", **written))
    assert claim["spec"] == written | {"resources": {"requests": {"storage": "5Gi"}}}
    assert "ownerReferences" not in claim["metadata"]


@pytest.mark.parametrize("built", [cluster(), redis(), rocksdb(claimName="mine")])
def test_no_claim(built):
    assert gcs_claim(built) is None


def test_the_cleanup_pod_is_the_head_without_ray():
    hooks = {"startupProbe": {"exec": {}}, "lifecycle": {"preStop": {}}, "resizePolicy": [{"resourceName": "cpu"}]}
    placement = {"nodeSelector": {"a": "b"}, "initContainers": [{"name": "certificates"}]}
    group = {"ray": hooks | limited(**{"nvidia.com/gpu": 1}), "pod": placement, "sidecars": [{"name": "logs"}]}
    job = redis_cleanup_job(redis(group), Settings())
    pod = job["spec"].pop("template")
    [only] = pod["spec"]["containers"]
    assert job["spec"] == {"backoffLimit": 0, "activeDeadlineSeconds": 300}
    assert job["metadata"] == {
        "name": "c-redis-cleanup",
        "namespace": "ns",
        "ownerReferences": [OWNER],
        **pod["metadata"],
    }
    assert pod["metadata"]["labels"]["ray.io/node-type"] == "redis-cleanup"
    assert pod["metadata"]["annotations"] == {"ray.io/ft-enabled": "true", NAMESPACE_ANNOTATION: "uid-1"}
    assert (pod["spec"]["restartPolicy"], pod["spec"]["nodeSelector"]) == ("Never", {"a": "b"})
    assert container(pod, "certificates")
    assert only.keys() == {"name", "image", "command", "args", "env", "ports", "resources", "volumeMounts"}
    assert only["resources"]["limits"] == only["resources"]["requests"] == {"cpu": "200m", "memory": "256Mi"}
    assert only["env"][-2:] == variables(
        RAY_redis_db_connect_retries="120", RAY_redis_db_connect_wait_milliseconds="500"
    )


@pytest.fixture
def clean(run, stub, tmp_path):
    """Runs the Job's command against a Ray whose cleanup function prints its arguments."""
    (tmp_path / "lib/ray/_private").mkdir(parents=True)
    (tmp_path / "lib/ray/_private/gcs_utils.py").write_text(
        "import json\ndef cleanup_redis_storage(**given):\n print(json.dumps(given))\n return given['host'] != 'down'"
    )
    stub("python", f'#!/bin/bash\nPYTHONPATH=lib exec {sys.executable} -S "$@"')
    return lambda built: run(container(redis_cleanup_job(built, Settings())["spec"]["template"]))


TARGETS = {
    "host and port, and no username for older Ray": ({"redisAddress": "a:1"}, {"port": 1}),
    "the default port": ({"redisAddress": "a"}, {}),
    "the first of several": ({"redisAddress": "a:1,b:2"}, {"port": 1}),
    "IPv6": ({"redisAddress": "[::1]:1"}, {"host": "::1", "port": 1}),
    "TLS and a password in the URL": ({"redisAddress": "rediss://:p@a:6379"}, {"use_ssl": True, "password": "p"}),
    "credentials win over the URL": (
        {"redisAddress": "redis://:p@a", "redisUsername": {"value": "me"}, "redisPassword": {"value": "'a b\""}},
        {"username": "me", "password": "'a b\""},
    ),
}


@pytest.mark.parametrize(("options", "arguments"), TARGETS.values(), ids=list(TARGETS))
def test_cleanup_target(clean, options, arguments):
    done = clean(redis(**options))
    usual = {"host": "a", "port": 6379, "password": "", "use_ssl": False, "storage_namespace": "uid-1"}
    assert (done.code, json.loads(done.log)) == (0, usual | arguments)


def test_a_failed_cleanup_fails_the_job(clean):
    assert clean(redis(redisAddress="down")).code == 1
