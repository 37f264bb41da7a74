import pytest

from rayop.resources.auth import auth_secret, authenticate
from tests.unit.resources.specs import OWNER, cluster, container, env, head, variables, worker

TOKEN_MOUNT = {"name": "ray-token", "mountPath": "/var/run/secrets/ray.io/serviceaccount", "readOnly": True}
TOKEN_VOLUME = {"name": "ray-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}


def token_from(secret):
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": {"secretKeyRef": {"name": secret, "key": "auth_token"}}}


MODES = {
    "off": (None, {}, False),
    "disabled": ({"mode": "disabled"}, {"RAY_AUTH_MODE": "disabled"}, False),
    "token": ({"mode": "token"}, token_from("c"), True),
    "no mode is not an open cluster": ({}, token_from("c"), True),
    "the user's Secret": ({"secretName": "mine"}, token_from("mine"), False),
    "service accounts": (
        {"enableK8sTokenAuth": True},
        {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"},
        False,
    ),
}


@pytest.mark.parametrize(("options", "expected", "generates"), MODES.values(), ids=list(MODES))
def test_every_ray_process_is_authenticated(options, expected, generates):
    built = cluster(authOptions=options, enableInTreeAutoscaling=True)
    projected = "RAY_ENABLE_K8S_TOKEN_AUTH" in expected
    for pod, helper in ((head(built), "autoscaler"), (worker(built), "wait-gcs-ready")):
        assert pod["spec"]["volumes"].count(TOKEN_VOLUME) == projected
        for each in (container(pod), container(pod, helper)):
            assert {name: value for name, value in env(each).items() if "AUTH" in name} == expected
            assert each.get("volumeMounts", []).count(TOKEN_MOUNT) == projected
    assert (auth_secret(built) is not None) == generates


def test_the_secret_has_no_token_yet():
    assert auth_secret(cluster(authOptions={})) == {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "c", "namespace": "ns", "labels": {"ray.io/cluster": "c"}, "ownerReferences": [OWNER]},
        "type": "Opaque",
    }


def test_the_users_own_token_wins():
    client = {"env": variables(RAY_AUTH_TOKEN="mine")}
    authenticate(cluster(authOptions={}), {}, client)
    assert client["env"] == variables(RAY_AUTH_TOKEN="mine", RAY_AUTH_MODE="token")


@pytest.mark.parametrize("mount", [TOKEN_MOUNT | {"mountPath": "/elsewhere"}, TOKEN_MOUNT | {"name": "mine"}])
def test_the_users_own_token_mount_wins(mount):
    client = {"volumeMounts": [mount]}
    authenticate(cluster(authOptions={"enableK8sTokenAuth": True}), {}, client)
    assert client["volumeMounts"] == [mount]
