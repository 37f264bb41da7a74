import pytest

from rayop.resources import ports
from rayop.resources.ingress import ingress, route
from rayop.resources.services import head_service, headless_service, serve_service
from rayop.settings.model import Settings
from tests.unit.resources.specs import OWNER, cluster, declaring, head

USUAL = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}
METRICS = {"metrics": 8080}
SERVE = {"ray.io/enable-serve-service": "true"}


def service(group=None, **settings):
    return head_service(cluster(group), Settings(**settings))


def custom(**spec):
    return {"headService": {"spec": spec}}


def numbers(built):
    return [(port["name"], port["port"]) for port in built["spec"]["ports"]]


def test_the_default_head_service():
    selector = {
        "ray.io/cluster": "c",
        "ray.io/node-type": "head",
        "ray.io/identifier": "c-head",
        "app.kubernetes.io/name": "kuberay",
        "app.kubernetes.io/created-by": "kuberay-operator",
    }
    assert service() == {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "c-head-svc", "namespace": "ns", "labels": selector, "ownerReferences": [OWNER]},
        "spec": {
            "type": "ClusterIP",
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": selector,
            "ports": [
                {"name": name, "port": number, "targetPort": number, "protocol": "TCP", "appProtocol": "tcp"}
                for name, number in USUAL.items()
            ],
        },
    }


MOVED = {"port": "1", "dashboard-port": "2", "metrics-export-port": "3", "ray-client-server-port": "4"}
PORTS = {
    "follow Ray's parameters": (
        {"params": MOVED},
        {"client": 4, "dashboard": 2, "gcs-server": 1, "metrics": 3, "serve": 8000},
    ),
    "ignore a parameter that is no port": ({"params": {"dashboard-port": "$PORT", "port": "0"}}, USUAL),
    "lead to the proxy before a local dashboard": (
        {"params": {"dashboard-port": "2", "dashboard-host": "127.0.0.1"}},
        USUAL,
    ),
    "keep a declared dashboard, where a proxy may stand": (
        declaring(dashboard=8265) | {"params": {"dashboard-port": "2"}},
        {"dashboard": 8265, **METRICS},
    ),
    "are only the declared ones, and metrics": (declaring(ui=1, gcs=2), {"gcs": 2, **METRICS, "ui": 1}),
    "have 8080 once": (declaring(web=8080), {"web": 8080}),
    "start with the user's": (custom(ports=[{"name": "web", "port": 80}]), {"web": 80, **USUAL}),
    "give way by name": (declaring(client=1) | custom(ports=[{"name": "client", "port": 2}]), {"client": 2, **METRICS}),
    "give way by number": (declaring(client=1) | custom(ports=[{"name": "mine", "port": 1}]), {"mine": 1, **METRICS}),
    "name the user's unnamed ones": (
        declaring(client=1) | custom(ports=[{"port": 1}, {"port": 2}]),
        {"client": 1, "2-port": 2, **METRICS},
    ),
}


@pytest.mark.parametrize(("group", "expected"), PORTS.values(), ids=list(PORTS))
def test_head_service_ports(group, expected):
    assert numbers(service(group)) == list(expected.items())


def test_udp_stays_udp():
    built = service({"ray": {"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]}})
    assert built["spec"]["ports"][:2] == [
        {"name": "53-port", "port": 53, "targetPort": 53, "protocol": "TCP", "appProtocol": "tcp"},
        {"name": "53-udp-port", "port": 53, "targetPort": 53, "protocol": "UDP"},
    ]


@pytest.mark.parametrize(("written", "target"), [({}, 8265), ({"targetPort": 0}, 8265), ({"targetPort": "ui"}, "ui")])
def test_a_renumbered_port_still_leads_to_ray(written, target):
    built = service(custom(ports=[{"name": "dashboard", "port": 80, "nodePort": 30000, **written}]))
    expected = {"name": "dashboard", "port": 80, "targetPort": target, "nodePort": 30000, "protocol": "TCP"}
    assert built["spec"]["ports"][0] == expected


TYPES = {
    "ClusterIP is headless": (service({"serviceType": "ClusterIP"}), "ClusterIP", "None"),
    "unless the operator says not": (service(enable_ray_head_cluster_ip_service=True), "ClusterIP", None),
    "a node port": (service({"serviceType": "NodePort"}), "NodePort", None),
    "the user's Service has an address": (service({"headService": {}}), "ClusterIP", None),
    "unless it says not": (service(custom(clusterIP="None")), "ClusterIP", "None"),
    "its type wins": (service(custom(type="LoadBalancer") | {"serviceType": "NodePort"}), "LoadBalancer", None),
}


@pytest.mark.parametrize(("built", "kind", "address"), TYPES.values(), ids=list(TYPES))
def test_head_service_type(built, kind, address):
    assert (built["spec"]["type"], built["spec"].get("clusterIP")) == (kind, address)


def test_a_custom_head_service():
    metadata = {
        "name": "mine",
        "namespace": "other",
        "labels": {"a": "1", "ray.io/cluster": "forged"},
        "annotations": {"a": "1", "b": "1"},
    }
    written = {"metadata": metadata, "spec": {"selector": {"x": "y"}, "sessionAffinity": "ClientIP"}}
    built = head_service(cluster({"headService": written}, headServiceAnnotations={"b": "2"}), Settings())
    assert built["metadata"] == service()["metadata"] | {
        "name": "mine",
        "labels": service()["metadata"]["labels"] | {"a": "1"},
        "annotations": {"a": "1", "b": "2"},
    }
    assert (built["spec"]["selector"], built["spec"]["sessionAffinity"]) == (service()["spec"]["selector"], "ClientIP")


@pytest.mark.parametrize("key", ["app.kubernetes.io/name", "app.kubernetes.io/created-by", "ray.io/identifier"])
def test_the_selector_follows_overridden_labels(key):
    for group in ({"meta": {"labels": {key: "mine"}}}, {"labels": {key: "mine"}}):
        built = service(group)
        assert built["spec"]["selector"].items() <= head(cluster(group))["metadata"]["labels"].items()
        assert built["metadata"]["labels"]["ray.io/identifier"] == "c-head"


def test_only_multi_host_groups_get_a_headless_service():
    assert headless_service(cluster()) is None
    built = headless_service(cluster(worker={"numOfHosts": 2}))
    assert (built["metadata"]["name"], built["metadata"]["labels"]) == (
        "c-headless",
        {"ray.io/headless-worker-svc": "c"},
    )
    assert built["spec"] == {
        "type": "ClusterIP",
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": {"ray.io/cluster": "c", "ray.io/node-type": "worker"},
    }


def test_the_serve_service():
    group = declaring(**{"serve-grpc": 9000, "serve": 8001, "server": 1}) | {"serviceType": "NodePort"}
    built = serve_service(cluster(group, annotations=SERVE))
    assert built["metadata"]["name"] == "c-serve-svc"
    assert built["metadata"]["labels"] == {
        "ray.io/originated-from-cr-name": "c",
        "ray.io/originated-from-crd": "RayCluster",
        "ray.io/serve": "c-serve",
    }
    assert (built["spec"]["type"], built["spec"]["selector"]) == ("NodePort", {"ray.io/cluster": "c"})
    assert numbers(built) == [("serve", 8001), ("serve-grpc", 9000)]


@pytest.mark.parametrize("built", [cluster(), cluster(declaring(web=80), annotations=SERVE)])
def test_no_serve_service_without_the_annotation_or_a_port(built):
    assert serve_service(built) is None


@pytest.mark.parametrize(
    ("on_head", "own", "port"), [({}, {}, 8000), ({"serve": 1}, {}, 1), ({"serve": 1}, {"serve": 2}, 2)]
)
def test_a_workers_serve_port_is_its_own_else_the_heads(on_head, own, port):
    spec = cluster(declaring(**on_head), declaring(**own)).spec
    assert ports.serve_port(spec, spec.worker_group_specs[0]) == port


ANNOTATIONS = {
    "a": "1",
    "kubernetes.io/ingress.class": "nginx",
    "kubectl.kubernetes.io/last-applied-configuration": "password",
    "rayop.io/anything": "1",
}


def rules(service_name, port, path="/", path_type="Prefix", **host):
    backend = {"service": {"name": service_name, "port": {"number": port}}}
    return [{**host, "http": {"paths": [{"path": path, "pathType": path_type, "backend": backend}]}}]


def test_no_way_in_unless_asked_for():
    assert ingress(cluster()) is route(cluster()) is None


def test_the_default_ingress():
    built = ingress(cluster({"enableIngress": True}))
    assert (built["metadata"]["name"], built["metadata"]["ownerReferences"]) == ("c-head-ingress", [OWNER])
    assert built["spec"] == {"rules": rules("c-head-svc", 8265)}


def test_ingress_and_route_with_options():
    tls = [{"hosts": ["h"], "secretName": "s"}]
    group = {
        "enableIngress": True,
        "ingressOptions": {"host": "h", "path": "/ray", "pathType": "Exact", "tls": tls},
        "params": {"dashboard-port": "9000"},
        "headService": {"metadata": {"name": "mine"}, "spec": {"ports": [{"name": "dashboard", "port": 80}]}},
    }
    exposed = cluster(group, annotations=ANNOTATIONS)
    assert ingress(exposed)["metadata"]["annotations"] == {"a": "1"}
    assert ingress(exposed)["spec"] == {
        "ingressClassName": "nginx",
        "rules": rules("mine", 80, "/ray", "Exact", host="h"),
        "tls": tls,
    }
    assert route(exposed)["metadata"]["annotations"] == {"a": "1", "kubernetes.io/ingress.class": "nginx"}
    assert route(exposed)["spec"] == {
        "to": {"kind": "Service", "name": "mine", "weight": 100},
        "port": {"targetPort": 9000},
        "wildcardPolicy": "None",
    }
