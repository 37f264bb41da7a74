"""Logging and tracing are set up once in a process, so these tests start one."""

import json
import socket
import sys

import anyio
import pytest

from rayop.errors import StartupError
from rayop.metrics.tracing import export_protocol
from tests.support.otlp import otlp_receiver

PROGRAM = """
import logging, os, sys, structlog
from rayop.metrics.logs import configure_logging
from rayop.metrics.tracing import configure_tracing, tracer
from rayop.settings.load import load_settings

configure_logging(load_settings(sys.argv[1:], {})[0])
with configure_tracing(), tracer.start_as_current_span("work"), structlog.contextvars.bound_contextvars(kind="Kind"):
    log = structlog.get_logger()
    log.debug("detail")
    logging.getLogger("library").debug("headers")
    logging.getLogger("library").warning("from a %s", "library")
    try:
        token = "".join(["s3", "cret"])
        raise KeyError("gone")
    except KeyError:
        log.exception("failed", pods=("a", "b"), other=range(2))
print(sorted(name for name in ("grpc", "google.protobuf") if name in sys.modules))
"""


async def run(*flags, env=None):
    done = await anyio.run_process([sys.executable, "-c", PROGRAM, *flags], env=env or {})
    return done.stdout.decode().strip(), done.stderr.decode()


async def test_our_lines_and_a_librarys_are_json_with_context_and_trace_id():
    exporters, log = await run()
    library, ours = map(json.loads, log.splitlines())
    assert (library["event"], library["level"], library["logger"]) == ("from a library", "warning", "library")
    assert (ours["event"], ours["pods"], ours["other"]) == ("failed", ["a", "b"], "range(0, 2)")
    assert ours["exception"].endswith("KeyError: 'gone'")
    assert ours["kind"] == library["kind"] == "Kind"
    assert int(ours["trace_id"], 16) == int(library["trace_id"], 16) != 0
    assert exporters == "[]"


async def test_the_file_has_its_own_format_and_debug_shows_no_secrets(tmp_path):
    file = tmp_path / "new" / "rayop.log"
    _, log = await run("--zap-log-level=debug", "--log-stdout-encoder=console", f"--log-file-path={file}")
    assert [json.loads(line)["event"] for line in file.read_text().splitlines()] == [
        "detail",
        "from a library",
        "failed",
    ]
    assert "kind=Kind" in log
    assert "s3cret" not in log + file.read_text()


@pytest.mark.parametrize(("protocol", "service"), [("grpc", ""), ("http/protobuf", "ours")])
async def test_spans_are_flushed_to_the_collector_on_exit(protocol, service):
    async with otlp_receiver(protocol) as receiver:
        _, log = await run(env={**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "60000", "OTEL_SERVICE_NAME": service})
    [span] = receiver.spans
    assert (span.name, span.resource["service.name"]) == ("work", service or "rayop")
    assert span.trace_id in log


@pytest.mark.timeout(60)
@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
async def test_a_collector_that_never_answers_does_not_hold_up_the_exit(protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
        }
        exporters, _ = await run(env=env)
    assert "protobuf" in exporters


ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector:4318"}
PROTOCOLS = {
    "nothing asked for": ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, None),
    "an endpoint is enough": (ENDPOINT, "http/protobuf"),
    "so is one for traces": ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector"}, "http/protobuf"),
    "so is naming the exporter": ({"OTEL_TRACES_EXPORTER": "otlp"}, "http/protobuf"),
    "turned off": ({**ENDPOINT, "OTEL_TRACES_EXPORTER": "none"}, None),
    "the protocol for traces wins": (
        {**ENDPOINT, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"},
        "grpc",
    ),
}


@pytest.mark.parametrize(("env", "protocol"), PROTOCOLS.values(), ids=list(PROTOCOLS))
def test_export_protocol(env, protocol):
    assert export_protocol(env) == protocol


@pytest.mark.parametrize("name", ["OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_PROTOCOL"])
def test_an_unknown_exporter_or_protocol_is_named(name):
    with pytest.raises(StartupError, match=name):
        export_protocol({**ENDPOINT, name: "zipkin"})
