"""The poller, against the stand-in for Ray."""

from contextlib import asynccontextmanager

import anyio
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from rayop.ray import jobs, serve
from rayop.ray.calls import Target, Verdict
from rayop.ray.poller import Poller
from rayop.settings.model import Settings
from sandbox.standin_ray import standin_ray
from tests.support.waiting import eventually


def dashboard(name):
    return Target.dashboard("ns", name, f"{name}.test:8265")


@pytest.fixture
async def ray(monkeypatch):
    async with standin_ray() as started:
        for name, value in started.env.items():
            monkeypatch.setenv(name, value)
        yield started


@asynccontextmanager
async def polling(client, **settings):
    poller = Poller(client, Settings(**settings))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(poller.run)
        yield poller
        tasks.cancel_scope.cancel()


async def ask(poller, call):
    poller.want("asker", {"it": call}, lambda: None)
    return await eventually(lambda: call.reading(poller.readings("asker"), "it"))


async def test_the_owner_is_woken_only_by_a_change(client, ray):
    head, woken = ray.head("a.test"), []
    async with polling(client) as poller:
        for _ in range(2):
            poller.want("owner", {"job": jobs.get_job(dashboard("a"), "id")}, lambda: woken.append(True))
            polls = head.requests + 2
            await eventually(lambda: head.requests >= polls)  # noqa: B023
        assert len(woken) == 1
        head.set_job("id", "RUNNING")
        await eventually(lambda: len(woken) == 2)
        assert poller.readings("owner")["job"].value.status == "RUNNING"
        poller.want("owner", {}, lambda: None)
        assert poller.readings("owner") == {}


async def test_hundreds_of_hung_heads_hold_up_no_other(client, ray):
    hung = [f"hung-{n}" for n in range(300)]
    async with polling(client) as poller:
        for name in hung:
            ray.head(f"{name}.test").hung = True
            poller.want(name, {"config": serve.put_applications(dashboard(name), {})}, lambda: None)
        await eventually(lambda: all(head.requests for head in ray.heads.values()))
        assert (await ask(poller, jobs.get_job(dashboard("well"), "id"))).status == 404
        assert not any(poller.readings(name) for name in hung)


async def test_a_change_is_withheld_without_leadership_and_then_made_once(client, ray, monkeypatch):
    submit, head = jobs.submit_job(dashboard("a"), {"submission_id": "id"}), ray.head("a.test")
    async with polling(client) as poller:
        with monkeypatch.context() as patch:
            patch.setattr(client, "may_write", lambda: False)
            assert "leader" in (await ask(poller, submit)).failure
            assert head.requests == 0
        await eventually(lambda: poller.readings("asker")["it"].value == Verdict())
        assert head.requests == 1


async def test_serve_is_configured_read_and_checked(client, ray):
    ray.head("[fd00::1]").healthy = False
    async with polling(client) as poller:
        config = {"applications": [{"name": "app"}], "target_capacity": 50}
        assert (await ask(poller, serve.put_applications(dashboard("a"), config))).value == Verdict()
        details = (await ask(poller, serve.get_applications(dashboard("a")))).value
        assert (details.applications["app"].status, details.target_capacity) == ("RUNNING", 50)
        assert (await ask(poller, serve.check_proxy(Target.pod("ns", "head", "fd00::1", 8000)))).value is False


async def test_a_redirect_is_not_followed(client):
    paths = []

    async def redirect(request):
        paths.append(request.path)
        return web.Response(status=302, headers={"Location": "/elsewhere"})

    async with RawTestServer(redirect) as server, polling(client) as poller:
        reading = await ask(poller, jobs.get_job(Target.dashboard("ns", "a", f"127.0.0.1:{server.port}"), "id"))
    assert reading.failure.startswith("HTTP 302")
    assert set(paths) == {"/api/jobs/id"}


async def test_the_api_servers_404_is_not_taken_for_rays(client):
    async with polling(client, use_kubernetes_proxy=True) as poller:
        reading = await ask(poller, jobs.get_job(Target.dashboard("default", "no-such-service", "a:8265"), "id"))
    assert "the API server answered HTTP 404" in reading.failure
