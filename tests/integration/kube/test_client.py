import math

import anyio
import pytest
from prometheus_client import REGISTRY
from yarl import URL

from rayop.kube import transport
from rayop.kube.client import connect, path
from rayop.kube.errors import ApiError, Fenced
from rayop.queue.limiters import TokenBucket
from tests.support.identities import write_kubeconfig
from tests.support.kube import RESOURCES

CONFIG_MAP = RESOURCES["ConfigMap"]


def create(client, kube, name):
    return client.create(CONFIG_MAP, kube.namespace, {"metadata": {"name": name}})


def sample(client, name, **labels):
    return REGISTRY.get_sample_value(f"rest_client_{name}", {"host": URL(client.server).authority, **labels})


async def test_a_refusal_carries_the_servers_reason_and_a_name_stays_one_path_segment(client, kube):
    with pytest.raises(ApiError) as raised:
        await client.get(CONFIG_MAP, kube.key("a?watch=1#b"))
    error = raised.value
    assert (error.code, error.reason, error.message) == (404, "NotFound", 'configmaps "a?watch=1#b" not found')


async def test_a_delete_spares_an_object_with_another_uid(client, kube):
    await create(client, kube, "spared")
    with pytest.raises(ApiError) as raised:
        await client.delete(CONFIG_MAP, kube.key("spared"), {"uid": "another"})
    assert raised.value.stale
    assert await kube.get("ConfigMap", "spared")


async def test_a_throttled_write_is_sent_again_after_the_time_asked_for(proxy, proxied, kube):
    proxy.refuse(429, retry_after=2)
    began = anyio.current_time()
    await create(proxied, kube, "throttled")
    assert anyio.current_time() - began >= 2
    assert sample(proxied, "request_retries_total", code="429", verb="POST") == 1
    assert sample(proxied, "requests_total", code="201", method="POST") == 1


RETRIES = {
    "endless throttling ends in an error": (429, 0, "POST", transport.MAX_ATTEMPTS),
    "a read is repeated when the server asks": (503, 0, "GET", transport.MAX_ATTEMPTS),
    "but not unasked": (500, None, "GET", 1),
    "a write that may have been applied is never repeated": (503, 0, "POST", 1),
    "a refusal is final": (403, 0, "GET", 1),
}


@pytest.mark.parametrize(("status", "retry_after", "method", "attempts"), RETRIES.values(), ids=list(RETRIES))
async def test_retries(proxy, proxied, kube, status, retry_after, method, attempts):
    proxy.refuse(status, times=math.inf, retry_after=retry_after)
    with pytest.raises(ApiError) as raised:
        await proxied.request(method, path(CONFIG_MAP, kube.namespace))
    assert (raised.value.code, proxy.count()) == (status, attempts)


async def test_a_create_whose_answer_is_lost_is_unclear_and_not_repeated(proxy, proxied, kube):
    proxy.lose_answer()
    with pytest.raises(ApiError) as raised:
        await create(proxied, kube, "unanswered")
    assert raised.value.unclear
    assert proxy.count() == 1
    assert await kube.get("ConfigMap", "unanswered")


async def test_a_call_that_gets_no_answer_times_out(proxy, proxied):
    with proxy.partition(), pytest.raises(ApiError) as raised:
        await proxied.request("GET", "/version", timeout=0.2)
    assert (raised.value.reason, raised.value.unclear) == ("Timeout", True)
    assert sample(proxied, "requests_total", code="<error>", method="GET") == 1


async def test_the_rate_limit_holds_back_calls_past_the_burst(proxy):
    async with connect(str(proxy.kubeconfig), limit=TokenBucket(qps=10, burst=2)) as limited:
        began = anyio.current_time()
        async with anyio.create_task_group() as tasks:
            for _ in range(6):
                tasks.start_soon(limited.request, "GET", "/version")
    assert anyio.current_time() - began >= 0.4
    assert sample(limited, "rate_limiter_duration_seconds_count", verb="GET") == 6


async def test_the_fence_stops_a_write_between_its_attempts_and_lets_reads_through(proxy, proxied, kube):
    proxy.refuse(429, retry_after=0)
    proxied.may_write = lambda: not proxy.requests
    with pytest.raises(Fenced):
        await create(proxied, kube, "fenced")
    assert "fenced" not in [obj["metadata"]["name"] for obj in await proxied.list(CONFIG_MAP, kube.namespace)]


async def test_the_fence_stops_a_write_whose_lease_ended_while_it_was_connecting(proxy, proxied, kube):
    answers = iter([True])
    proxied.may_write = lambda: next(answers, False)
    with pytest.raises(Fenced):
        await create(proxied, kube, "late")
    assert await proxied.get(CONFIG_MAP, kube.key("kube-root-ca.crt"))
    assert proxy.writes() == []


async def test_the_environments_proxy_is_used(tmp_path, monkeypatch, unused_tcp_port):
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{unused_tcp_port}")
    async with connect(write_kubeconfig(tmp_path / "config", {"server": "https://api.invalid"}, me={})) as client:
        with pytest.raises(ApiError, match=f"127.0.0.1:{unused_tcp_port}"):
            await client.request("GET", "/version")
