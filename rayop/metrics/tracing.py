"""Spans, and their export by OTLP under the standard OTEL_* variables."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from rayop import VERSION
from rayop.errors import StartupError

# How long an exit waits for the last spans to be sent.
FLUSH_SECONDS = 1.0

tracer = trace.get_tracer("rayop", VERSION)


@contextmanager
def configure_tracing() -> Iterator[None]:
    """Record spans, which gives log lines their trace ids, and export them if the environment asks for it."""
    defaults = Resource.create({SERVICE_NAME: "rayop", SERVICE_VERSION: VERSION})
    provider = TracerProvider(resource=defaults.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    if protocol := export_protocol(os.environ):
        provider.add_span_processor(BatchSpanProcessor(_exporter(protocol)))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        # The SDK's own shutdown retries a dead collector for many seconds.
        flush = threading.Thread(target=provider.shutdown, daemon=True)
        flush.start()
        flush.join(FLUSH_SECONDS)


def export_protocol(env: Mapping[str, str]) -> str | None:
    """The OTLP protocol to export with, or None unless an endpoint or the exporter is named."""

    def otlp(option: str) -> str | None:
        return env.get(f"OTEL_EXPORTER_OTLP_TRACES_{option}") or env.get(f"OTEL_EXPORTER_OTLP_{option}")

    exporter = env.get("OTEL_TRACES_EXPORTER", "").lower() or ("otlp" if otlp("ENDPOINT") else "none")
    if exporter == "none":
        return None
    if exporter != "otlp":
        raise StartupError(f"OTEL_TRACES_EXPORTER is {exporter!r}: set it to otlp or none")
    protocol = (otlp("PROTOCOL") or "http/protobuf").lower()
    if protocol not in ("grpc", "http/protobuf"):
        raise StartupError(
            f"the OTLP protocol is {protocol!r}: set OTEL_EXPORTER_OTLP_PROTOCOL to grpc or http/protobuf"
        )
    return protocol


def _exporter(protocol: str) -> SpanExporter:
    # Imported here because gRPC and protobuf cost memory that most installs never use.
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

        return grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

    return http.OTLPSpanExporter()


def current_trace_id() -> str | None:
    context = trace.get_current_span().get_span_context()
    return trace.format_trace_id(context.trace_id) if context.is_valid else None


def exemplar() -> dict[str, str] | None:
    """Labels that lead from a sample to the current trace, unless the sampler left that trace out."""
    context = trace.get_current_span().get_span_context()
    return {"trace_id": trace.format_trace_id(context.trace_id)} if context.trace_flags.sampled else None
