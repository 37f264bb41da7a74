import pytest

from rayop.resources.rbac import autoscaler_rbac
from tests.unit.resources.specs import OWNER, cluster, container, env, head, variables, worker

START = "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
LOGS = {"name": "ray-logs", "mountPath": "/tmp/ray"}


def scaled(group=None, **spec):
    return cluster(group, enableInTreeAutoscaling=True, **spec)


def autoscaler(group=None, **options):
    return container(head(scaled(group, autoscalerOptions=options)), "autoscaler")


def test_the_default_container():
    pod = head(scaled({"sidecars": [{"name": "own"}]}))
    ray, _, sidecar = pod["spec"]["containers"]
    assert env(sidecar) == {
        "RAY_CLUSTER_NAME": env(ray)["RAY_CLUSTER_NAME"],
        "RAY_CLUSTER_NAMESPACE": env(ray)["RAY_CLUSTER_NAMESPACE"],
        "RAY_HEAD_POD_NAME": {"fieldRef": {"fieldPath": "metadata.name"}},
        "KUBERAY_CRD_VER": "v1",
        "KUBERAY_GEN_AUTOSCALER_START_CMD": START,
    }
    del sidecar["env"]
    assert sidecar == {
        "name": "autoscaler",
        "image": "ray:1",
        "imagePullPolicy": "IfNotPresent",
        "command": ["/bin/bash", "-c", "--"],
        "args": [START],
        "resources": {kind: {"cpu": "500m", "memory": "512Mi"} for kind in ("requests", "limits")},
        "volumeMounts": [LOGS],
    }
    assert LOGS in ray["volumeMounts"]
    assert {"name": "ray-logs", "emptyDir": {}} in pod["spec"]["volumes"]


def test_options_replace_or_extend():
    replaced = {
        "image": "other",
        "imagePullPolicy": "Always",
        "command": ["a"],
        "args": ["b"],
        "resources": {},
        "securityContext": {},
        "envFrom": [{"secretRef": {"name": "s"}}],
    }
    mount = {"name": "data", "mountPath": "/data"}
    group = {"ray": {"securityContext": {"runAsUser": 1}}}
    built = autoscaler(group, **replaced, env=variables(KUBERAY_CRD_VER="v2"), volumeMounts=[mount])
    assert {field: built[field] for field in replaced} == replaced
    assert env(built)["KUBERAY_CRD_VER"] == "v2"
    assert built["volumeMounts"] == [mount, LOGS]


def test_it_inherits_rays_security_context():
    assert autoscaler({"ray": {"securityContext": {"runAsUser": 1}}})["securityContext"] == {"runAsUser": 1}


def test_it_shares_the_users_session_directory():
    mount = {"name": "mine", "mountPath": "/tmp/ray", "subPathExpr": "$(POD)"}
    pod = head(scaled({"ray": {"volumeMounts": [mount], "env": variables(POD="a", OTHER="b")}}))
    sidecar = container(pod, "autoscaler")
    assert sidecar["volumeMounts"] == [mount]
    assert (env(sidecar).get("POD"), env(sidecar).get("OTHER")) == ("a", None)
    assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["shared-mem"]


def test_its_own_session_mount_is_kept():
    mount = {"name": "mine", "mountPath": "/tmp/ray"}
    assert autoscaler(volumeMounts=[mount])["volumeMounts"] == [mount]


@pytest.mark.parametrize(
    ("port", "version", "option"),
    [("7000", "2.60.0", " --gcs-address 127.0.0.1:7000"), ("7000", "2.59.0", ""), ("6379", "2.60.0", "")],
)
def test_it_is_told_of_a_moved_gcs_where_ray_allows(port, version, option):
    pod = head(scaled({"params": {"port": port}}, rayVersion=version))
    assert container(pod, "autoscaler")["args"] == [START + option]


@pytest.mark.parametrize(
    ("enabled", "version", "switch", "restarts"),
    [(True, "v2", "true", "Never"), (True, "v1", "false", None), (True, None, None, None), (False, "v2", None, None)],
)
def test_version(enabled, version, switch, restarts):
    built = cluster(enableInTreeAutoscaling=enabled, autoscalerOptions={"version": version})
    assert env(container(head(built))).get("RAY_enable_autoscaler_v2") == switch
    assert [pod["spec"].get("restartPolicy") for pod in (head(built), worker(built))] == [restarts] * 2


def test_nothing_without_autoscaling():
    assert autoscaler_rbac(cluster()) == []
    assert len(head(cluster())["spec"]["containers"]) == 1
    assert "serviceAccountName" not in head(cluster())["spec"]


def test_the_role_reaches_only_its_own_cluster():
    name, short = "abc" + "d" * 50, "d" * 50
    account, role, binding = autoscaler_rbac(scaled(name=name))
    assert [each["metadata"]["name"] for each in (account, role, binding)] == [short] * 3
    assert role["metadata"]["ownerReferences"] == [OWNER | {"name": name}]
    assert role["rules"] == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "resourceNames": [name], "verbs": ["get", "patch"]},
    ]
    assert binding["roleRef"] == {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": short}
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": short, "namespace": "ns"}]
    assert head(scaled(name=name))["spec"]["serviceAccountName"] == short


def test_the_users_account_is_used_as_written_and_not_created():
    account = "1" + "a" * 60
    own = scaled({"pod": {"serviceAccountName": account}})
    _, binding = autoscaler_rbac(own)
    assert binding["subjects"][0]["name"] == head(own)["spec"]["serviceAccountName"] == account
