import socket
import threading
import time
from contextlib import asynccontextmanager

import aiohttp
import anyio
import pytest
from opentelemetry.sdk.trace import TracerProvider
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from rayop.errors import StartupError
from rayop.metrics import server
from rayop.metrics.reconcile import ReconcileMetrics
from rayop.settings.model import Settings

PROMETHEUS_ACCEPTS = "application/openmetrics-text;version=1.0.0;q=0.5,text/plain;version=0.0.4;q=0.3,*/*;q=0.2"


def fine():
    return None


@asynccontextmanager
async def serving(setting, healthy=fine, ready=fine):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = Settings(**{"metrics_addr": "0", "probe_addr": "0", setting: address})
    async with server.serve(settings, healthy, ready), aiohttp.ClientSession(f"http://{address}") as http:
        yield http


async def test_each_probe_says_what_its_own_check_found():
    async with serving("probe_addr", ready=lambda: "pods are not synced") as http:
        answers = [await http.get(path) for path in ("/healthz", "/readyz")]
        assert [(each.status, await each.text()) for each in answers] == [(200, "ok"), (503, "pods are not synced")]


async def test_prometheus_gets_exemplars_and_curl_gets_plain_text():
    with TracerProvider().get_tracer("test").start_as_current_span("reconcile") as span:
        ReconcileMetrics("Scraped", workers=1).failed("Broken")
    async with serving("metrics_addr") as http:
        negotiated = await (await http.get("/metrics", headers={"Accept": PROMETHEUS_ACCEPTS})).text()
        plain = await (await http.get("/metrics")).text()
    samples = [sample for family in text_string_to_metric_families(negotiated) for sample in family.samples]
    [failure] = [sample for sample in samples if sample.labels == {"kind": "Scraped", "reason": "Broken"}]
    assert failure.exemplar.labels == {"trace_id": f"{span.get_span_context().trace_id:032x}"}
    assert 'rayop_reconcile_errors_total{kind="Scraped",reason="Broken"} 1.0\n' in plain
    assert 'controller_runtime_reconcile_total{controller="scraped",result="error"} 0.0\n' in plain


async def test_a_scrape_reads_caches_on_the_loop_and_encodes_off_it():
    threads = {}

    class Value:
        def __float__(self):
            threads["encode"] = threading.current_thread()
            return 1.0

    class Collector:
        def collect(self):
            threads["collect"] = threading.current_thread()
            yield GaugeMetricFamily("test_threads", "", value=Value())

    REGISTRY.register(collector := Collector())
    try:
        async with serving("metrics_addr") as http:
            assert "test_threads 1.0" in await (await http.get("/metrics")).text()
    finally:
        REGISTRY.unregister(collector)
    assert threads["collect"] is threading.current_thread() is not threads["encode"]


async def test_a_port_in_use_names_the_flag_to_change():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(metrics_addr="0", probe_addr=f"127.0.0.1:{taken.getsockname()[1]}")
        with pytest.raises(StartupError, match=r"\(Address already in use\): set --health-probe-bind-address"):
            async with server.serve(settings, fine, fine):
                pass


async def test_a_blocked_loop_shows_as_lag(monkeypatch):
    def lag():
        return REGISTRY.get_sample_value("rayop_event_loop_lag_seconds_sum")

    monkeypatch.setattr(server, "LAG_PERIOD", 0.01)
    before = lag()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.watch_loop_lag)
        await anyio.wait_all_tasks_blocked()
        time.sleep(0.1)  # noqa: ASYNC251 - blocking is the point
        await anyio.wait_all_tasks_blocked()
        await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()
    assert lag() - before > 0.08
