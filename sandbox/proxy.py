"""A steerable pass-through in front of the real API server, for counting requests and causing faults.

    async with open_proxy(kubeconfig) as proxy:
        proxy.refuse(429, verb="create", resource="pods", times=3)
        ...  # Point a client or an operator at proxy.kubeconfig.

It runs on the caller's event loop, so nothing passes while that loop is blocked.
"""

import json
import math
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import aiohttp
import anyio
from aiohttp import web
from anyio.abc import ObjectSendStream

from rayop.kube.client import Client, connect
from rayop.kube.errors import ApiError

WRITES = ("create", "update", "patch", "delete")
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_UPSTREAM_TIMEOUT = 3600.0


@dataclass(frozen=True)
class Request:
    verb: str  # As RBAC names it: get, list, watch, create, update, patch or delete.
    resource: str  # Such as "pods" or "rayclusters/status"; empty for discovery.
    path: str
    query: Mapping[str, str]

    def matches(self, verb: str | None, resource: str | None) -> bool:
        return verb in (None, self.verb) and resource in (None, self.resource)


@dataclass
class Fault:
    """Hits the next `times` matching requests. Set `times` to 0 to end it."""

    action: Literal["refuse", "lose_answer", "withhold_answer", "hang"]
    verb: str | None
    resource: str | None
    times: float
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    after: int = 0  # Matching requests to let through first.


@dataclass(eq=False)
class _Watch:
    request: Request
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    expired: bool = False
    stalled: bool = False


class Proxy:
    """Wherever `verb` or `resource` is taken, None matches every request."""

    def __init__(self, upstream: Client, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self.requests: list[Request] = []  # In order of arrival, faulted ones included.
        self.latency = 0.0  # Seconds added to every request and every watch event.
        self.watch_delay = 0.0  # Further seconds by which watches lag.
        # Sees each request that no other fault hits, with its body, and may give it one.
        self.intercept: Callable[[Request, bytes], Awaitable[Fault | None]] | None = None
        self._upstream = upstream
        self._faults: list[Fault] = []
        self._watches: set[_Watch] = set()
        self._holds: dict[anyio.Event, str | None] = {}

    def count(self, verb: str | None = None, resource: str | None = None) -> int:
        return sum(request.matches(verb, resource) for request in self.requests)

    def writes(self) -> list[Request]:
        """Every write but those of leader election."""
        return [request for request in self.requests if request.verb in WRITES and request.resource != "leases"]

    def watching(self, resource: str | None = None) -> int:
        return len(self._open(resource))

    def refuse(
        self,
        status: int,
        verb: str | None = None,
        resource: str | None = None,
        *,
        times: float = 1,
        after: int = 0,
        retry_after: int | None = None,
    ) -> Fault:
        """Answer with an error, and send nothing to the server."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        return self._add(Fault("refuse", verb, resource, times, status, headers, after))

    def lose_answer(self, verb: str | None = None, resource: str | None = None, *, times: float = 1) -> Fault:
        """Let the server apply the request, then cut the connection."""
        return self._add(Fault("lose_answer", verb, resource, times))

    def hang(self, verb: str | None = None, resource: str | None = None, *, times: float = 1) -> Fault:
        """Never answer, and send nothing to the server."""
        return self._add(Fault("hang", verb, resource, times))

    def cut_watches(self, resource: str | None = None) -> None:
        """Break the connections of open watches. Events that were held back are dropped."""
        for watch in self._open(resource):
            watch.scope.cancel()

    def expire_watches(self, resource: str | None = None) -> None:
        """End open JSON watches with 410 Gone. Events that were held back are dropped."""
        for watch in self._open(resource):
            watch.expired = True
        self.cut_watches(resource)

    def stall_watches(self, resource: str | None = None) -> None:
        """Open watches go silent for good, and stay connected."""
        for watch in self._open(resource):
            watch.stalled = True

    @contextmanager
    def hold_watches(self, resource: str | None = None) -> Iterator[None]:
        """Keep watch events back until the block ends."""
        released = anyio.Event()
        self._holds[released] = resource
        try:
            yield
        finally:
            del self._holds[released]
            released.set()

    @contextmanager
    def partition(self) -> Iterator[None]:
        """Silence: requests made inside the block are never answered, and open watches stall until it ends."""
        fault = self.hang(times=math.inf)
        try:
            with self.hold_watches():
                yield
        finally:
            fault.times = 0

    async def handle(self, incoming: web.Request) -> web.StreamResponse:
        request = _describe(incoming)
        self.requests.append(request)
        fault = self._take_fault(request)
        body = await incoming.read()
        if fault is None and self.intercept:
            fault = await self.intercept(request, body)
        await anyio.sleep(self.latency)
        if fault and fault.action == "refuse":
            return web.json_response(_status(fault.status, "Injected"), status=fault.status, headers=fault.headers)
        if fault and fault.action == "hang":
            await anyio.sleep_forever()
        with suppress(ApiError, ConnectionError):  # Either side went away: so does the other.
            async with self._upstream.stream(
                incoming.method,
                request.path,
                body=body or None,
                params=request.query,
                headers=_pick(incoming.headers, "Accept", "Content-Type", "User-Agent"),
                timeout=_UPSTREAM_TIMEOUT,
            ) as answer:
                headers = _pick(answer.headers, "Content-Type", "Retry-After", "Warning")
                if fault is None and request.verb == "watch" and answer.ok:
                    return await self._relay(_Watch(request), answer, incoming, web.StreamResponse(headers=headers))
                if fault is None:
                    return web.Response(status=answer.status, body=await answer.read(), headers=headers)
        if fault and fault.action == "withhold_answer":
            await anyio.sleep_forever()
        _cut(incoming)
        return web.Response()

    async def _relay(
        self, watch: _Watch, answer: aiohttp.ClientResponse, incoming: web.Request, out: web.StreamResponse
    ) -> web.StreamResponse:
        await out.prepare(incoming)
        send, receive = anyio.create_memory_object_stream[tuple[float, bytes]](math.inf)
        self._watches.add(watch)
        try:
            with watch.scope, send, receive:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._stamp, answer, send, watch)
                    async for due, chunk in receive:
                        await anyio.sleep_until(due)
                        await self._until_released(watch.request)
                        if watch.stalled:
                            await anyio.sleep_forever()
                        with suppress(ConnectionError):
                            await out.write(chunk)
        finally:
            self._watches.remove(watch)
        if watch.expired:
            await out.write(json.dumps({"type": "ERROR", "object": _status(410, "Expired")}).encode() + b"\n")
        elif watch.scope.cancel_called:
            _cut(incoming)
        return out

    async def _stamp(
        self, answer: aiohttp.ClientResponse, send: ObjectSendStream[tuple[float, bytes]], watch: _Watch
    ) -> None:
        """Note when each chunk is due as it arrives, so that a burst is delayed once and not once for each chunk."""
        try:
            async with send:
                async for chunk in answer.content.iter_any():
                    await send.send((anyio.current_time() + self.latency + self.watch_delay, chunk))
        except aiohttp.ClientError:
            watch.scope.cancel()

    async def _until_released(self, request: Request) -> None:
        while holds := [event for event, resource in self._holds.items() if request.matches(None, resource)]:
            await holds[0].wait()

    def _open(self, resource: str | None) -> list[_Watch]:
        return [watch for watch in self._watches if watch.request.matches(None, resource)]

    def _add(self, fault: Fault) -> Fault:
        self._faults.append(fault)
        return fault

    def _take_fault(self, request: Request) -> Fault | None:
        for fault in self._faults:
            if fault.times > 0 and request.matches(fault.verb, fault.resource):
                if not fault.after:
                    fault.times -= 1
                    return fault
                fault.after -= 1
        return None


@asynccontextmanager
async def open_proxy(kubeconfig: Path | str) -> AsyncIterator[Proxy]:
    """Serve on a free loopback port. Requests reach the server with the given kubeconfig's identity."""
    prefix = secrets.token_hex(16)  # Known only to readers of our kubeconfig, so other local users gain nothing.
    async with connect(str(kubeconfig)) as upstream:
        with tempfile.TemporaryDirectory(prefix="rayop-proxy-") as directory:
            proxy = Proxy(upstream, Path(directory, "kubeconfig"))
            app = web.Application(client_max_size=2**24)
            app.router.add_route("*", f"/{prefix}{{path:/.*}}", proxy.handle)
            runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", 0).start()
                server = f"http://127.0.0.1:{runner.addresses[0][1]}/{prefix}"
                proxy.kubeconfig.write_text(json.dumps(_kubeconfig(server, upstream.namespace)))
                yield proxy
            finally:
                with anyio.CancelScope(shield=True):
                    await runner.cleanup()


def _describe(incoming: web.Request) -> Request:
    path = incoming.match_info["path"]
    parts = path.strip("/").split("/")[2 if path.startswith("/api/") else 3 :]
    if len(parts) > 2 and parts[0] == "namespaces":
        del parts[:2]
    read = "watch" if incoming.query.get("watch") in ("true", "1") else "list" if len(parts) == 1 else "get"
    return Request(_VERBS.get(incoming.method, read), "/".join(parts[:1] + parts[2:3]), path, dict(incoming.query))


def _pick(headers: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: headers[name] for name in names if name in headers}


def _cut(incoming: web.Request) -> None:
    if incoming.transport is not None:
        incoming.transport.abort()


def _status(code: int, reason: str) -> dict[str, object]:
    message = f"{code} from the test proxy"
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }


def _kubeconfig(server: str, namespace: str) -> dict[str, object]:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "proxy",
        "clusters": [{"name": "proxy", "cluster": {"server": server}}],
        "users": [{"name": "proxy", "user": {}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy", "namespace": namespace}}],
    }
