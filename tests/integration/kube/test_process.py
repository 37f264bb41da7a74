"""`rayop run` as an administrator sees it: start-up errors, endpoints, telemetry and failover."""

import math
import os
import signal
import sys

import aiohttp
import anyio
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.identities import account_token, cluster_of, write_kubeconfig
from tests.support.manifests import raycluster
from tests.support.otlp import otlp_receiver
from tests.support.waiting import eventually

LEASE = "ray-operator-leader"
SERIES = (
    "controller_runtime_reconcile_total",
    "controller_runtime_reconcile_errors_total",
    "controller_runtime_reconcile_time_seconds_count",
    "controller_runtime_max_concurrent_reconciles",
    "workqueue_adds_total",
    "workqueue_work_duration_seconds_count",
    "rest_client_requests_total",
    "rest_client_response_size_bytes_sum",
    "process_resident_memory_bytes",
)


def electing(world):
    return "--enable-leader-election", f"--leader-election-namespace={world.kube.namespace}"


async def probe(operator, path):
    async with aiohttp.request("GET", operator.probe_url + path) as response:
        return response.status, await response.text()


async def probed(operator, path, status):
    async def answers():
        given, text = await probe(operator, path)
        return given == status and text

    return await eventually(answers)


async def last_words(world, *flags, kubeconfig=None):
    """The one line that is not a log line, from an operator that fails to start."""
    operator = await world.start_operator(*flags, kubeconfig=kubeconfig, until=None)
    assert await operator.exited() == 1
    assert not operator.logs(level="error")
    [line] = [line for line in operator.log.read_text().splitlines() if not line.startswith("{")]
    return line


async def test_a_missing_crd_says_how_to_install_it(world, proxy):
    proxy.refuse(404, resource="rayclusters", times=math.inf)
    line = await last_words(world, kubeconfig=proxy.kubeconfig)
    assert line == "rayop: the CRD rayclusters.ray.io is not installed: run `rayop crds | kubectl apply -f -`"


async def test_an_unreachable_server_is_named(world, tmp_path, unused_tcp_port):
    server = f"https://127.0.0.1:{unused_tcp_port}"
    line = await last_words(world, kubeconfig=write_kubeconfig(tmp_path / "config", {"server": server}, me={}))
    assert line.startswith(f"rayop: cannot reach the API server (no answer from {server}")


async def test_a_server_that_is_not_kubernetes_is_named(world, tmp_path):
    async def sign_in(_):
        return web.Response(text="<html>Sign in</html>")

    app = web.Application()
    app.router.add_get("/{path:.*}", sign_in)
    async with TestServer(app, host="127.0.0.1") as site:
        config = write_kubeconfig(tmp_path / "config", {"server": str(site.make_url(""))}, me={})
        assert "did not answer as Kubernetes" in await last_words(world, kubeconfig=config)


@pytest.mark.parametrize(("granted", "missing"), [("get", "list"), ("list", "watch")])
async def test_missing_rbac_names_the_account_and_the_verb(world, kubeconfig, tmp_path, granted, missing):
    token = await account_token(world.kube, "weak")
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "weak"}}
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": [granted]}
    binding = {"roleRef": {"kind": "Role", "name": "weak"}, "subjects": [{"kind": "ServiceAccount", "name": "weak"}]}
    await world.kube.create({**rbac, "kind": "Role", "rules": [rule]})
    await world.kube.create({**rbac, "kind": "RoleBinding", **binding})
    config = write_kubeconfig(tmp_path / "config", cluster_of(kubeconfig), me={"token": token})
    line = await last_words(world, kubeconfig=config)
    assert f':weak" cannot {missing} resource' in line
    assert "grant this in a Role" in line


async def test_a_lease_namespace_that_does_not_exist_names_the_flag(world, kubeconfig):
    flags = ("--enable-leader-election", "--leader-election-namespace=absent")
    line = await last_words(world, *flags, kubeconfig=kubeconfig)  # No Role can grant anything there.
    assert "set --leader-election-namespace" in line


async def test_a_gate_that_needs_a_newer_server_is_refused(world):
    line = await last_words(world, "--feature-gates=SidecarSubmitterRestart=true")
    assert "needs Kubernetes 1.35 or newer, and the server is v1.34" in line


async def test_readiness_follows_the_caches(world, proxy):
    busy = proxy.refuse(500, "list", "pods", times=math.inf)
    operator = await world.start_operator(kubeconfig=proxy.kubeconfig, until="watch_failed")
    assert (await probe(operator, "/readyz"))[0] == 503
    busy.times = 0
    await probed(operator, "/readyz", 200)

    await eventually(lambda: operator.logs("reconciling") and proxy.watching("pods"))
    broken = proxy.refuse(500, "watch", "pods", times=math.inf)
    proxy.cut_watches("pods")
    assert "the watch of pods has failed" in await probed(operator, "/readyz", 503)
    assert await probe(operator, "/healthz") == (200, "ok")
    broken.times = 0
    await probed(operator, "/readyz", 200)
    assert await operator.metric("rayop_watch_restarts_total", kind="Pod") >= 2


async def test_liveness_fails_while_a_watch_stays_broken(world, proxy):
    operator = await world.start_operator(
        kubeconfig=proxy.kubeconfig, constants={"controllers.health.STUCK_SECONDS": 1}
    )
    await eventually(lambda: proxy.watching("pods"))
    broken = proxy.refuse(403, "watch", "pods", times=math.inf)
    proxy.cut_watches("pods")
    assert "the watch of pods has failed" in await probed(operator, "/healthz", 503)
    broken.times = 0
    await probed(operator, "/healthz", 200)


async def test_one_failed_reconcile_is_tied_together_across_log_trace_and_metrics(world, proxy):
    def failed_span():
        return next((span for span in receiver.spans if span.error and not span.parent_id), None)

    async with otlp_receiver() as receiver:
        operator = await world.start_operator(kubeconfig=proxy.kubeconfig, env=receiver.env)
        proxy.refuse(403, "create", "pods")
        await world.kube.create(raycluster("traced"))
        await world.kube.wait_condition("RayCluster", "traced")
        span = await eventually(failed_span)
        assert await operator.metric("rayop_reconcile_errors_total", kind="RayCluster") >= 1
        for name in SERIES:
            assert await operator.metric(name) > 0, name
        assert await operator.stop() == 0

    [line] = operator.logs("reconcile_failed", trace_id=span.trace_id)
    fields = {"kind": "RayCluster", "namespace": world.kube.namespace, "name": "traced"}
    assert {**fields, "reconcile_id": line["reconcile_id"]}.items() <= line.items() & span.attributes.items()
    calls = {
        (call.name, call.attributes["url.path"].rpartition("/")[2], call.attributes["http.response.status_code"])
        for call in receiver.children(span)
    }
    assert {("POST", "pods", 403), ("POST", "services", 201)} <= calls
    traced_writes = [span for span in receiver.spans if span.parent_id and span.name != "GET"]
    assert len(traced_writes) == sum(request.resource != "events" for request in proxy.writes())


async def test_sigterm_releases_the_lease_to_a_standby_that_is_warm_and_has_written_nothing(world, proxy):
    leader = await world.start_operator(*electing(world))
    standby = await world.start_operator(*electing(world), kubeconfig=proxy.kubeconfig, until="starting")
    await world.kube.create(raycluster("before", workers=1))
    await world.kube.wait_condition("RayCluster", "before")
    await eventually(lambda: proxy.watching("pods"))
    await probed(standby, "/readyz", 200)
    assert [await each.metric("leader_election_master_status", name=LEASE) for each in (leader, standby)] == [1, 0]
    assert not proxy.writes()

    assert await leader.stop() == 0
    assert leader.logs("lease_released")
    await world.kube.create(raycluster("after"))
    await world.kube.wait_condition("RayCluster", "after")
    assert await standby.metric("leader_election_master_status", name=LEASE) == 1
    assert len(await world.kube.pods("before")) == 2


async def test_a_leader_that_was_frozen_exits_without_another_write(world, proxy):
    frozen = await world.start_operator(*electing(world), kubeconfig=proxy.kubeconfig)
    standby = await world.start_operator(*electing(world), until="starting")
    await eventually(lambda: proxy.watching("rayclusters"))
    frozen.process.send_signal(signal.SIGSTOP)
    with proxy.hold_watches("pods"):  # On waking it sees a cluster with no pods.
        await world.kube.create(raycluster("missed", workers=2))
        await world.kube.wait_condition("RayCluster", "missed")
        assert await frozen.stop(signal.SIGCONT) == 1
    assert frozen.logs("leadership_lost")
    assert not proxy.writes()
    lease = await world.kube.get("Lease", LEASE)
    assert lease["spec"]["holderIdentity"] == standby.logs("became_leader")[0]["identity"]


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_works_when_installed_outside_the_checkout(world, source, tmp_path, pytestconfig):
    async def run(*command, **options):
        done = await anyio.run_process([*map(str, command)], cwd=tmp_path, check=False, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    uv, site = (sys.executable, "-m", "uv", "--offline"), tmp_path / "site"
    if source == "wheel":
        await run(*uv, "build", "--wheel", "--out-dir=.", pytestconfig.rootpath)
        [package] = tmp_path.glob("*.whl")
    else:
        git = ("git", f"--git-dir={tmp_path}/rayop.git", f"--work-tree={pytestconfig.rootpath}")
        await run("git", "init", "--bare", "rayop.git")
        await run(*git, "add", ":/pyproject.toml", ":/README.md", ":/rayop")
        await run(*git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Test")
        package = f"rayop @ git+file://{tmp_path}/rayop.git"
    await run(*uv, "pip", "install", f"--python={sys.executable}", "--no-deps", f"--target={site}", package)

    installed = {"PYTHONPATH": str(site), "PYTHONSAFEPATH": "1"}  # Ahead of the checkout.
    env = os.environ | installed
    assert (await run(sys.executable, "-c", "import rayop; print(rayop.__file__)", env=env)).startswith(str(site))
    crds = await run(site / "bin/rayop", "crds", env=env)
    assert "rayclusters.ray.io" in await world.kube.kubectl("apply", "--dry-run=server", "--filename=-", stdin=crds)
    await world.start_operator(env=installed)
    await world.kube.create(raycluster("installed"))
    await world.kube.wait_condition("RayCluster", "installed")
