"""The fingerprint, the Serve config's validation, and the objects that are built for a RayService."""

import json

import pytest

from rayop.api.validation import serve_config
from rayop.ray.serve import Application, Health
from rayop.resources.gateway import http_route
from rayop.resources.serve_services import stable_serve_service
from rayop.resources.service_cluster import fingerprint, service_cluster
from tests.support.rayservice_snapshots import OLD, cluster, service, version
from tests.support.rayservices import ray_container, rayservice

HEAD, GROUP = ("headGroupSpec",), ("workerGroupSpecs", 0)
POD, RAY = ("template", "spec"), ("template", "spec", "containers", 0)


def edited(path, fields):
    manifest = version(1)
    ray_container(manifest["spec"]["rayClusterConfig"]["headGroupSpec"])["resources"] = {"limits": {"cpu": "500m"}}
    place = manifest["spec"]["rayClusterConfig"]
    for key in path:
        place = place[key]
    place.update(fields)
    return manifest


def fingerprint_of(manifest):
    return fingerprint(service(manifest).spec.ray_cluster_config)


EDITS = {
    "replicas and bounds": (GROUP, {"replicas": 4, "minReplicas": 2, "maxReplicas": 9}, False),
    "workers to delete": (GROUP, {"scaleStrategy": {"workersToDelete": ["a"]}}, False),
    "tolerations": ((*HEAD, *POD), {"tolerations": [{"operator": "Exists"}]}, False),
    "scheduling gates": ((*GROUP, *POD), {"schedulingGates": [{"name": "queue"}]}, False),
    "the head Service": (HEAD, {"serviceType": "NodePort", "headService": {"metadata": {}}}, False),
    "its annotations, and suspend": ((), {"headServiceAnnotations": {"a": "b"}, "suspend": True}, False),
    "the CRD's defaults": (GROUP, {"numOfHosts": 1, "priority": 0, "maxReplicas": 2**31 - 1}, False),
    "what a Go client adds": ((*GROUP, "template"), {"metadata": {"creationTimestamp": None}}, False),
    "another spelling of a quantity": ((*HEAD, *RAY), {"resources": {"limits": {"cpu": "0.5"}}}, False),
    "another quantity": ((*HEAD, *RAY), {"resources": {"limits": {"cpu": "1"}}}, True),
    "an image": ((*GROUP, *RAY), {"image": "other"}, True),
    "rayVersion": ((), {"rayVersion": ""}, True),
    "a group's name": (GROUP, {"groupName": "other"}, True),
    "autoscaling": ((), {"enableInTreeAutoscaling": True}, True),
}


@pytest.mark.parametrize(("path", "fields", "differs"), EDITS.values(), ids=list(EDITS))
def test_what_needs_a_new_cluster(path, fields, differs):
    assert (fingerprint_of(edited(path, fields)) != fingerprint_of(edited((), {}))) is differs


def test_the_fingerprint_is_the_same_in_every_release():
    template = {"spec": {"containers": [{"name": "ray", "image": "ray", "resources": {"limits": {"memory": "1Gi"}}}]}}
    groups = [{"groupName": "a", "template": template, "rayStartParams": {"num-cpus": "1"}}]
    config = {"rayVersion": "2.52.0", "headGroupSpec": {"template": template}, "workerGroupSpecs": groups}
    assert fingerprint_of(rayservice("app", rayClusterConfig=config)) == "40634169483246636d03d0ad4a966f20"


def test_the_cluster_gets_no_copy_of_the_applied_manifest():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "the Serve config", "team": "a"}
    built = service_cluster(service(rayservice("app", annotations=applied)), OLD, start_empty=False)
    assert built["metadata"]["annotations"]["team"] == "a"
    assert "last-applied" not in json.dumps(built)


PROBLEMS = {
    "clean": ("applications: [{import_path: 'a:b'}]", None),
    "a BOM, CRLF, comments and anchors": ("\ufeff# a\r\nx: &a {import_path: b}\r\napplications: [*a]\r\n", None),
    "empty": ("", "is empty"),
    "only a comment": ("# later", "is empty"),
    "a tab": ("applications:\n  - name: a\n\timport_path: b", "line 3"),
    "a list": ("- name: a", "expected a mapping"),
    "one application's config": ("import_path: a:b", "needs a list named applications"),
    "too long to store": ("#" * 1_000_001, "limit of 1,000,000 bytes"),
}


@pytest.mark.parametrize(("text", "words"), PROBLEMS.values(), ids=list(PROBLEMS))
def test_problems_of_a_serve_config(text, words):
    found = serve_config.problems(service(rayservice("app", serveConfigV2=text)))
    assert [words in str(problem) for problem in found] == ([True] if words else [])


PORT_WARNINGS = {
    "the defaults": (None, None, None, []),
    "the head speaks for the workers": (9000, 9000, None, []),
    "Serve moved alone": (9000, None, None, ["the head uses 8000"]),
    "the container port moved alone": (None, 9000, None, ["the head uses 9000"]),
    "a group disagrees": (9000, 9000, 8000, ["worker group small uses 8000"]),
}


@pytest.mark.parametrize(("listens", "on_head", "on_workers", "words"), PORT_WARNINGS.values(), ids=list(PORT_WARNINGS))
def test_ports_that_disagree(listens, on_head, on_workers, words):
    text = json.dumps({"applications": [{}], "http_options": {"port": listens} if listens else {}})
    manifest = rayservice("app", serveConfigV2=text)
    config = manifest["spec"]["rayClusterConfig"]
    for group, port in (config["headGroupSpec"], on_head), (config["workerGroupSpecs"][0], on_workers):
        ray_container(group)["ports"] = [{"name": "serve", "containerPort": port}] if port else []
    found = serve_config.warnings(service(manifest))
    assert len(found) == len(words)
    assert all(phrase in warning.message for phrase, warning in zip(words, found, strict=True))


SERVE_PORTS = {
    "no port at all": ({}, [], [("serve", 8000, 8000)]),
    "only serve's ports": (
        {"serve-grpc": 9001, "serve": 9000, "x": 1},
        [],
        [("serve", 9000, 9000), ("serve-grpc", 9001, 9001)],
    ),
    "a written port replaces its namesake": ({"serve": 9000}, [{"name": "serve", "port": 80}], [("serve", 80, 9000)]),
    "a Go client's zero is no target": ({}, [{"name": "serve", "port": 80, "targetPort": 0}], [("serve", 80, 8000)]),
    "other written ports are dropped": ({}, [{"name": "web", "port": 80}], [("serve", 8000, 8000)]),
    "unless none is detected": ({"x": 1}, [{"name": "web", "port": 80, "targetPort": 81}], [("web", 80, 81)]),
}


def with_ports(declared, **fields):
    manifest = rayservice("app", **fields)
    ports = [{"name": name, "containerPort": number} for name, number in declared.items()]
    ray_container(manifest["spec"]["rayClusterConfig"]["headGroupSpec"])["ports"] = ports
    return service(manifest), cluster(OLD, manifest)


@pytest.mark.parametrize(("declared", "written", "expected"), SERVE_PORTS.values(), ids=list(SERVE_PORTS))
def test_the_serve_services_ports(declared, written, expected):
    custom = {"spec": {"ports": written, "selector": {"ignored": "yes"}}}
    spec = stable_serve_service(*with_ports(declared, serveService=custom))["spec"]
    assert [(port["name"], port["port"], port["targetPort"]) for port in spec["ports"]] == expected
    assert spec["selector"] == {"ray.io/cluster": OLD, "ray.io/serve": "true"}


@pytest.mark.parametrize(("declared", "port"), [({}, 8000), ({"serve-a": 1, "serve": 9000}, 9000), ({"serve-a": 1}, 1)])
def test_a_route_names_a_port_that_its_backend_has(declared, port):
    subject, backend = with_ports(declared)
    assert http_route(subject, [(backend, 100)])["spec"]["rules"][0]["backendRefs"][0]["port"] == port


DESCRIPTIONS = {
    "no message": (Application("DEPLOYING"), "application a is DEPLOYING"),
    "a traceback": (Application("DEPLOY_FAILED", "Traceback:\n  x\nKeyError: 1\n"), "DEPLOY_FAILED: KeyError: 1"),
    "a deployment knows more": (
        Application("UNHEALTHY", "see D", {"D": Health("UNHEALTHY", "no GPU")}),
        ": no GPU",
    ),
}


@pytest.mark.parametrize(("application", "ending"), DESCRIPTIONS.values(), ids=list(DESCRIPTIONS))
def test_an_application_in_one_line(application, ending):
    assert application.describe("a").endswith(ending)
