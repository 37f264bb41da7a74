"""A real OTLP receiver on loopback, speaking both gRPC and HTTP with protobuf."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import grpc
from aiohttp import web
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services
from opentelemetry.proto.trace.v1.trace_pb2 import Status


@dataclass(frozen=True)
class Span:
    name: str
    trace_id: str  # Ids are in hex, as logs and exemplars show them.
    span_id: str
    parent_id: str
    attributes: dict
    resource: dict
    error: str | None  # The status message of a span that failed.
    linked_traces: tuple[str, ...]


class Receiver:
    def __init__(self):
        self.spans = []
        self.endpoint = ""
        self.protocol = ""

    @property
    def env(self):
        """What makes an operator export here, and promptly."""
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoint,
            "OTEL_EXPORTER_OTLP_PROTOCOL": self.protocol,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "NO_PROXY": "localhost,127.0.0.1",  # The exporters would otherwise go through the stand-in for Ray.
        }

    def children(self, parent):
        return [span for span in self.spans if span.parent_id == parent.span_id]

    async def Export(self, request, _context=None):  # noqa: N802 - the gRPC method's name
        for batch in request.resource_spans:
            resource = _attributes(batch.resource)
            self.spans += [_span(span, resource) for scope in batch.scope_spans for span in scope.spans]
        return messages.ExportTraceServiceResponse()


@asynccontextmanager
async def otlp_receiver(protocol="http/protobuf"):
    receiver = Receiver()
    async with (_serve_grpc if protocol == "grpc" else _serve_http)(receiver) as port:
        receiver.endpoint, receiver.protocol = f"http://127.0.0.1:{port}", protocol
        yield receiver


@asynccontextmanager
async def _serve_grpc(receiver):
    server = grpc.aio.server()
    services.add_TraceServiceServicer_to_server(receiver, server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield port
    finally:
        await server.stop(None)


@asynccontextmanager
async def _serve_http(receiver):
    async def export(request):
        answer = await receiver.Export(messages.ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response(body=answer.SerializeToString(), content_type="application/x-protobuf")

    app = web.Application(client_max_size=2**24)
    app.router.add_post("/v1/traces", export)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def _span(span, resource):
    return Span(
        name=span.name,
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        attributes=_attributes(span),
        resource=resource,
        error=span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
        linked_traces=tuple(link.trace_id.hex() for link in span.links),
    )


def _attributes(holder):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes}
