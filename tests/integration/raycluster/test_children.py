"""What a cluster has besides pods, and how it converges."""

import base64
import json

import pytest

from rayop.kube.meta import Resource
from tests.support.kube import condition
from tests.support.manifests import raycluster, worker_group
from tests.support.raycluster_steps import edit, edit_group, event, names, not_ready, ready, replaced, start, told
from tests.support.waiting import eventually

ACCESS_REVIEW = Resource("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
ROCKSDB = {"backend": "rocksdb"}
SERVE = {"ray.io/enable-serve-service": "true"}


def with_everything(name):
    body = raycluster(
        name,
        enableInTreeAutoscaling=True,
        authOptions={"mode": "token"},
        workerGroupSpecs=[worker_group(replicas=0, numOfHosts=2)],
    )
    body["spec"]["headGroupSpec"]["enableIngress"] = True
    body["metadata"]["annotations"] = SERVE
    children = [("Service", f"{name}-{end}") for end in ("headless", "serve-svc")] + [
        ("Ingress", f"{name}-head-ingress")
    ]
    return body, children + [(kind, name) for kind in ("Secret", "ServiceAccount", "RoleBinding", "Role")]


async def test_every_deleted_child_comes_back(kube):
    body, children = with_everything("mended")
    await start(kube, body)
    for kind, name in [*children, ("Service", "mended-head-svc")]:
        old = await kube.wait(kind, name)
        await kube.delete(kind, name)
        await replaced(kube, old)


async def refuse_bindings(kube):
    hard = {"count/rolebindings.rbac.authorization.k8s.io": 0}
    await kube.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "no"}, "spec": {"hard": hard}})
    await kube.wait("ResourceQuota", "no", lambda quota: quota["status"]["used"])

    async def refused():  # The admission plugin has a cache of its own.
        done = await kube.kubectl("create", "rolebinding", "x", "--role=x", "--user=x", "--dry-run=server", check=False)
        return b"exceeded quota" in done.stderr

    await eventually(refused)


async def test_a_binding_of_the_users_is_found_though_rayop_may_make_none(world):
    kube = world.kube
    await kube.kubectl("create", "rolebinding", "own", "--role=own", f"--serviceaccount={kube.namespace}:own")
    await refuse_bindings(kube)
    await world.start_operator()
    cluster = await start(kube, raycluster("own", enableInTreeAutoscaling=True))
    assert condition(cluster, "NeedsAttention") == {}


async def test_a_head_waits_until_its_autoscaler_has_rights(world):
    kube = world.kube
    await refuse_bindings(kube)
    await world.start_operator()
    await kube.create(raycluster("unbound", 1, enableInTreeAutoscaling=True))
    await not_ready(kube, "unbound", "QuotaExceeded", "RoleBinding unbound cannot be created")
    assert await kube.pods("unbound") == []

    await kube.delete("ResourceQuota", "no")
    await ready(kube, "unbound")
    assert await kube.get("RoleBinding", "unbound")


async def test_what_is_no_longer_wanted_is_removed_once_no_pod_needs_it(kube):
    body, children = with_everything("stripped")
    await start(kube, body)
    await kube.wait("RoleBinding", "stripped")
    spec = {
        "enableInTreeAutoscaling": None,
        "authOptions": None,
        "workerGroupSpecs": [],
        "headGroupSpec": {"enableIngress": False},
    }
    await kube.patch("RayCluster", "stripped", {"metadata": {"annotations": None}, "spec": spec})
    for child in children[:3]:
        await kube.wait_gone(*child)
    assert all([await kube.get(*child) for child in children[3:]])
    await kube.delete("Pod", "stripped-head")
    for child in children[3:]:
        await kube.wait_gone(*child)


BY_HAND = {
    "a port": ("Service", "-head-svc", {"spec": {"ports": [{"name": "only", "port": 1}]}}, "spec"),
    "the selector": (
        "Service",
        "-head-svc",
        {"spec": {"selector": {"ray.io/node-type": "worker", "extra": "x"}}},
        "spec",
    ),
    "the label that rayop watches by": (
        "Service",
        "-serve-svc",
        {"metadata": {"labels": {"rayop.io/managed": None}}},
        "spec",
    ),
    "a Service's type": ("Service", "-serve-svc", {"spec": {"type": "NodePort"}}, "spec"),
    "a Role's rules": ("Role", "", {"rules": []}, "rules"),
    "a binding's subjects": ("RoleBinding", "", {"subjects": [{"kind": "User", "name": "someone"}]}, "subjects"),
    "an Ingress's host": (
        "Ingress",
        "-head-ingress",
        [{"op": "add", "path": "/spec/rules/0/host", "value": "example.com"}],
        "spec",
    ),
    "a rule's names": ("Role", "", [{"op": "add", "path": "/rules/0/resourceNames", "value": ["nothing"]}], "rules"),
}


@pytest.fixture(scope="module")
async def meddled(kube):
    await start(kube, with_everything("meddled")[0])
    return "meddled"


@pytest.mark.parametrize(("kind", "suffix", "patch", "field"), BY_HAND.values(), ids=list(BY_HAND))
async def test_a_change_by_hand_is_repaired_and_others_keys_are_kept(kube, meddled, kind, suffix, patch, field):
    name, theirs = meddled + suffix, {"example.com/theirs": "kept"}
    await kube.wait(kind, name)
    before = await kube.patch(kind, name, {"metadata": {"labels": theirs, "annotations": theirs}})
    await kube.patch(kind, name, patch)

    def essence(child):
        return child[field], *(child["metadata"][key] for key in ("uid", "labels", "annotations"))

    await kube.wait(kind, name, lambda child: essence(child) == essence(before), timeout=20)


async def test_edits_reach_the_head_service_and_the_status(kube):
    await start(kube, raycluster("exposed"))
    assert (await kube.get("Service", "exposed-head-svc"))["spec"]["clusterIP"] == "None"
    await edit(kube, "exposed", headGroupSpec={"serviceType": "NodePort"})
    service = await kube.wait("Service", "exposed-head-svc", lambda service: service["spec"]["type"] == "NodePort")
    node_ports = {port["name"]: str(port["nodePort"]) for port in service["spec"]["ports"]}
    await kube.patch("Service", "exposed-head-svc", {"spec": {"sessionAffinity": "ClientIP"}})

    ports = [
        {
            "op": "add",
            "path": "/spec/headGroupSpec/template/spec/containers/0/ports",
            "value": [{"name": "gcs-server", "containerPort": 6379}],
        }
    ]
    await kube.patch("RayCluster", "exposed", ports)
    kept = {name: node_ports[name] for name in ("gcs-server", "metrics")}
    cluster = await kube.wait("RayCluster", "exposed", lambda cluster: cluster["status"]["endpoints"] == kept)
    assert cluster["status"]["head"]["serviceIP"] == service["spec"]["clusterIP"]
    assert (await kube.get("Service", "exposed-head-svc"))["spec"]["sessionAffinity"] == "ClientIP"

    await edit(kube, "exposed", headGroupSpec={"serviceType": None})
    await kube.wait("Service", "exposed-head-svc", lambda service: service["spec"]["clusterIP"] == "None")
    await ready(kube, "exposed")
    assert await kube.events("exposed", "NameConflict") == []


async def test_the_serve_and_headless_services_select_their_pods(kube):
    body = raycluster("served", workerGroupSpecs=[worker_group(numOfHosts=2)])
    body["metadata"]["annotations"] = SERVE
    await start(kube, body)
    serve, headless = [(await kube.wait("Service", f"served-{end}"))["spec"] for end in ("serve-svc", "headless")]
    assert [(port["name"], port["port"]) for port in serve["ports"]] == [("serve", 8000)]
    assert names(await kube.list("Pod", serve["selector"])) == names(await kube.pods("served"))
    assert (headless["clusterIP"], headless["publishNotReadyAddresses"]) == ("None", True)
    assert names(await kube.list("Pod", headless["selector"])) == names(await kube.pods("served", "worker"))


async def test_the_ingress_follows_its_options_and_never_copies_the_manifest(kube):
    body = raycluster("door")
    body["metadata"]["annotations"] = {"kubernetes.io/ingress.class": "nginx", "a": "1"}
    body["spec"]["headGroupSpec"] |= {
        "enableIngress": True,
        "ingressOptions": {"host": "a.example.com", "tls": [{"secretName": "tls"}]},
    }
    await kube.kubectl("apply", "-f-", stdin=json.dumps(body))
    ingress = await kube.wait("Ingress", "door-head-ingress")
    (rule,) = ingress["spec"]["rules"]
    assert (ingress["spec"]["ingressClassName"], rule["host"]) == ("nginx", "a.example.com")
    assert rule["http"]["paths"][0]["backend"]["service"] == {"name": "door-head-svc", "port": {"number": 8265}}
    assert ingress["metadata"]["annotations"].keys() == {"a", "rayop.io/applied"}

    await edit(kube, "door", headGroupSpec={"ingressOptions": None})
    ingress = await kube.wait("Ingress", "door-head-ingress", lambda ingress: "tls" not in ingress["spec"])
    assert "host" not in ingress["spec"]["rules"][0]
    await event(kube, "door", "UpdatedIngress")


async def test_a_refused_or_foreign_ingress_is_reported_and_blocks_no_pod(kube):
    backend = {"service": {"name": "theirs", "port": {"number": 80}}}
    foreign = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "taken-head-ingress"}}
    theirs = await kube.create(foreign | {"spec": {"defaultBackend": backend}})
    for name, host, reason in (("taken", "", "NameConflict"), ("refused", "Not A Host", "FailedToCreateIngress")):
        body = raycluster(name, 1)
        body["spec"]["headGroupSpec"] |= {"enableIngress": True, "ingressOptions": {"host": host}}
        await start(kube, body)
        first = "QuestionableRayClusterSpec" if host else reason  # The field is named before the server's refusal.
        await told(kube, name, "NeedsAttention", "True", first, f"Ingress {name}-head-ingress")
        assert (await event(kube, name, reason))["type"] == "Warning"
    assert await kube.get("Ingress", "taken-head-ingress") == theirs


async def may(kube, account, verb, resource, name="", subresource=""):
    attributes = {
        "namespace": kube.namespace,
        "verb": verb,
        "resource": resource,
        "name": name,
        "subresource": subresource,
    }
    attributes["group"] = "ray.io" if resource == "rayclusters" else ""
    spec = {"user": f"system:serviceaccount:{kube.namespace}:{account}", "resourceAttributes": attributes}
    review = await kube.client.create(ACCESS_REVIEW, None, {"spec": spec})
    return json.loads(review)["status"]["allowed"]


async def test_the_autoscaler_may_scale_its_own_cluster_and_no_other(kube):
    await start(kube, raycluster("scaler", enableInTreeAutoscaling=True))
    account = (await kube.get("Pod", "scaler-head"))["spec"]["serviceAccountName"]
    await eventually(lambda: may(kube, account, "patch", "rayclusters", "scaler"))
    assert await may(kube, account, "list", "pods")
    assert await may(kube, account, "patch", "pods", subresource="resize")
    assert not await may(kube, account, "patch", "rayclusters", "another")
    assert not await may(kube, account, "delete", "pods")


async def test_the_autoscalers_own_account_is_bound_but_never_made(kube):
    body = raycluster("byo", enableInTreeAutoscaling=True)
    body["spec"]["headGroupSpec"]["template"]["spec"]["serviceAccountName"] = "1st-account"
    await kube.create(body)
    await event(kube, "byo", "AutoscalerServiceAccountNotFound")
    await kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "1st-account"}})
    await ready(kube, "byo")
    await eventually(lambda: may(kube, "1st-account", "patch", "rayclusters", "byo"))
    assert await kube.get("ServiceAccount", "byo") is None


async def test_a_token_is_made_once_and_shown_nowhere_even_without_a_mode(kube, operator):
    await start(kube, raycluster("locked", 1, authOptions={}))
    secret = await kube.get("Secret", "locked")
    token = base64.b64decode(secret["data"]["auth_token"]).decode()
    assert len(base64.b64decode(token)) == 32
    for pod in await kube.pods("locked"):
        env = {entry["name"]: entry for entry in pod["spec"]["containers"][0]["env"]}
        assert env["RAY_AUTH_MODE"]["value"] == "token"
        assert env["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"] == {"name": "locked", "key": "auth_token"}
    await edit_group(kube, "locked", replicas=2)
    cluster = await ready(kube, "locked")
    assert await kube.get("Secret", "locked") == secret
    await event(kube, "locked", "CreatedWorkerPod")
    assert token not in json.dumps([cluster, secret["metadata"], await kube.events("locked"), operator.logs()])


async def test_a_secret_without_a_token_is_not_trusted(kube):
    theirs = await kube.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "clash"}, "stringData": {"a": "b"}}
    )
    await kube.create(raycluster("clash", 1, authOptions={"mode": "token"}))
    await not_ready(kube, "clash", "NameConflict", "Secret clash")
    assert (await kube.pods("clash"), await kube.get("Secret", "clash")) == ([], theirs)


async def test_the_rocksdb_claim_follows_its_deletion_policy_and_is_never_resized(kube):
    async def claim(owned):
        return await kube.wait(
            "PersistentVolumeClaim",
            "rocks-gcs-pvc",
            lambda claim: bool(claim["metadata"].get("ownerReferences")) == owned,
        )

    cluster = await start(kube, raycluster("rocks", gcsFaultToleranceOptions=ROCKSDB))
    first = await claim(owned=True)
    assert "finalizers" not in cluster["metadata"]
    assert {"name": "gcs-storage", "persistentVolumeClaim": {"claimName": "rocks-gcs-pvc"}} in (
        await kube.get("Pod", "rocks-head")
    )["spec"]["volumes"]

    await edit(kube, "rocks", gcsFaultToleranceOptions={"storage": {"deletionPolicy": "Retain", "size": "2Gi"}})
    assert (await claim(owned=False))["spec"]["resources"]["requests"] == {"storage": "1Gi"}
    await told(kube, "rocks", "NeedsAttention", "True", "FailedToCreatePVC", "size")
    await kube.delete("RayCluster", "rocks")
    await kube.wait_gone("Pod", "rocks-head")

    assert condition(await start(kube, raycluster("rocks", gcsFaultToleranceOptions=ROCKSDB)), "NeedsAttention") == {}
    assert (await claim(owned=True))["metadata"]["uid"] == first["metadata"]["uid"]
    await kube.delete("RayCluster", "rocks")
    await kube.wait_gone("PersistentVolumeClaim", "rocks-gcs-pvc")


async def test_a_missing_claim_of_the_users_is_reported(kube):
    await start(kube, raycluster("no-claim", gcsFaultToleranceOptions=ROCKSDB | {"storage": {"claimName": "mine"}}))
    assert "PersistentVolumeClaim mine" in (await event(kube, "no-claim", "FailedToCreatePVC"))["note"]
