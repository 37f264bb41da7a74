import base64
import json
import sys
from datetime import UTC, datetime, timedelta

import pytest
from kubernetes_asyncio.config import incluster_config
from yarl import URL

from rayop.errors import StartupError
from rayop.kube import credentials
from rayop.kube.client import connect
from tests.support.identities import account_token, cluster_of, write_kubeconfig
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def tokens(kube):
    return {name: await account_token(kube, name) for name in ("first", "second")}


@pytest.fixture
def cluster(kubeconfig):
    return cluster_of(kubeconfig)


@pytest.fixture
def reloading_always(monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_SECONDS", 0)


async def whoami(client):
    answer = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=b"{}")
    return json.loads(answer)["status"]["userInfo"]["username"].rpartition(":")[2]


def plugin(code):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", code]}}


@pytest.mark.usefixtures("reloading_always")
async def test_in_cluster_follows_the_rotated_token_and_outlasts_a_missing_file(cluster, tokens, tmp_path, monkeypatch):
    (token := tmp_path / "token").write_text(tokens["first"])
    (authority := tmp_path / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    (namespace := tmp_path / "namespace").write_text("ours")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(authority))
    monkeypatch.setattr(credentials, "POD_NAMESPACE", namespace)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", URL(cluster["server"]).host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(URL(cluster["server"]).port))
    async with connect() as client:
        assert (await whoami(client), client.namespace) == ("first", "ours")
        token.write_text(tokens["second"])
        assert await whoami(client) == "second"
        token.unlink()
        assert await whoami(client) == "second"


async def test_a_rejected_token_is_read_again_and_the_call_goes_through(cluster, tokens, tmp_path):
    (token := tmp_path / "token").write_text("revoked")
    async with connect(write_kubeconfig(tmp_path / "config", cluster, me={"tokenFile": "token"})) as client:
        token.write_text(tokens["first"] + "\n")
        assert await whoami(client) == "first"


async def test_an_exec_plugin_runs_again_when_its_token_nears_expiry_and_not_before(cluster, tokens, tmp_path):
    def issue(name, lifetime):
        expiry = (datetime.now(UTC) + lifetime).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = {"token": tokens[name], "expirationTimestamp": expiry}
        answer.write_text(
            json.dumps({"apiVersion": user["exec"]["apiVersion"], "kind": "ExecCredential", "status": status})
        )

    async def renewed():
        return await whoami(client) == "second"

    answer = tmp_path / "answer"
    user = plugin(f"print(open({str(answer)!r}).read())")
    issue("first", timedelta(seconds=2))
    async with connect(write_kubeconfig(tmp_path / "config", cluster, me=user)) as client:
        issue("second", timedelta(hours=1))
        await eventually(renewed, timeout=20)
        issue("first", timedelta(hours=1))
        assert await whoami(client) == "second"


@pytest.mark.usefixtures("reloading_always")
async def test_switching_context_does_not_change_who_a_running_operator_is(cluster, tokens, tmp_path):
    first, second = ({"token": token} for token in tokens.values())
    async with connect(write_kubeconfig(tmp_path / "config", cluster, a=first, b=second)) as client:
        write_kubeconfig(tmp_path / "config", cluster, b=second, a=first)
        assert await whoami(client) == "first"


@pytest.mark.usefixtures("reloading_always")
async def test_another_servers_token_is_never_sent_to_ours(cluster, tokens, tmp_path):
    async with connect(write_kubeconfig(tmp_path / "config", cluster, me={"token": tokens["first"]})) as client:
        write_kubeconfig(tmp_path / "config", {"server": "https://127.0.0.1:1"}, me={"token": tokens["second"]})
        assert await whoami(client) == "first"


async def test_of_several_kubeconfigs_the_first_names_the_context_as_for_kubectl(
    cluster, tokens, tmp_path, monkeypatch
):
    files = [write_kubeconfig(tmp_path / name, cluster, **{name: {"token": token}}) for name, token in tokens.items()]
    monkeypatch.setenv("KUBECONFIG", ":".join([str(tmp_path / "absent"), *files]))
    async with connect() as client:
        assert await whoami(client) == "first"


UNUSABLE = {
    "no file": (None, "config does not exist"),
    "an empty file": ("", "no current-context"),
    "broken YAML": ("token: s3cret\n  x: [", "line 2"),
    "a user with no body": (
        "{current-context: a, contexts: [{name: a, context: {user: a}}], users: [{name: a, token: s3cret}]}",
        "Expected key user",
    ),
    "a plugin that fails": (plugin("raise SystemExit('not logged in\\nrun login')"), "not logged in run login"),
}


@pytest.mark.parametrize(("content", "cause"), UNUSABLE.values(), ids=list(UNUSABLE))
async def test_unusable_credentials_give_one_line_with_no_secret(cluster, tmp_path, content, cause):
    file = tmp_path / "config"
    if isinstance(content, dict):
        write_kubeconfig(file, cluster, me=content)
    elif content is not None:
        file.write_text(content)
    with pytest.raises(StartupError, match=cause) as raised:
        async with connect(str(file)):
            pass
    assert "s3cret" not in str(raised.value)
    assert "\n" not in str(raised.value)
