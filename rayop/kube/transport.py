"""HTTP to the API server: credentials, timeouts, throttling, and a span and metrics for each call."""

import os
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from functools import lru_cache
from http import HTTPStatus

import aiohttp
import anyio
from opentelemetry import trace
from yarl import URL

from rayop import VERSION
from rayop.kube.credentials import RETRY_SECONDS, Credentials
from rayop.kube.errors import ApiError, Fenced, refusal
from rayop.kube.fence import FencedBody
from rayop.kube.proxy_env import ProxyEnv
from rayop.metrics import rest
from rayop.metrics.tracing import tracer
from rayop.queue.limiters import TokenBucket

TIMEOUT = 30.0
CONNECT_TIMEOUT = 10.0
MAX_ATTEMPTS = 10
MAX_RETRY_AFTER = 30.0
HEADERS = {"User-Agent": f"rayop/{VERSION}", "Accept": "application/json", "Content-Type": "application/json"}


class Transport:
    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials, limit: TokenBucket | None) -> None:
        configuration = credentials.configuration
        self.server = str(configuration.host).rstrip("/")
        self.namespace = credentials.namespace  # The pod's, or that of the kubeconfig's context.
        self.may_write: Callable[[], bool] = lambda: True
        self._session = session
        self._credentials = credentials
        self._limit = limit
        self._host = URL(self.server).authority
        self._tls_name = configuration.tls_server_name
        self._proxy = configuration.proxy or _proxy_from_environment(URL(self.server))

    def check_fence(self) -> None:
        if not self.may_write():
            raise Fenced

    async def request(
        self,
        method: str,
        path: str,
        *,
        body: bytes | None = None,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> bytes:
        """Make one call, again while the server says that it did not act on it. Raises ApiError."""
        # The server is given our timeout, so that it does not apply a write long after we gave up.
        params = {**(params or {}), "timeout": f"{timeout:g}s"}
        with self._span(method, path) as span:
            for attempt in range(1, MAX_ATTEMPTS + 1):
                await self._throttle(method)
                response, answer = await self._exchange(method, path, body, params, headers, timeout)
                span.set_attribute("http.response.status_code", response.status)
                if response.status < HTTPStatus.MULTIPLE_CHOICES:
                    return answer
                if (pause := _retry_pause(response, attempt)) is None:
                    break
                rest.count_retry(method, self._host, str(response.status))
                await anyio.sleep(pause)
            raise refusal(response.status, answer)

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        *,
        body: bytes | None = None,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Give the response unread, whatever its status. A broken or slow connection raises ApiError."""
        sent = {**HEADERS, **(headers or {})}
        if authorization := await self._credentials.authorization():
            sent["Authorization"] = authorization
        if method != "GET":
            self.check_fence()  # After every wait above: the process may have been frozen meanwhile.
        try:
            async with self._session.request(
                method,
                _url(self.server + path, *(params or {}).items()),
                data=FencedBody(body, self.check_fence) if body else None,
                headers=sent,
                proxy=self._proxy,
                ssl=self._credentials.tls.context,
                server_hostname=self._tls_name,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT),
            ) as response:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self._credentials.rejected()
                yield response
        except TimeoutError as error:
            raise ApiError(0, "Timeout", f"{self.server} did not answer in time") from error
        except aiohttp.ClientError as error:
            if isinstance(error.__cause__, Fenced):
                raise Fenced from None
            raise ApiError(0, "Unreachable", f"no answer from {self.server}: {error}") from error

    async def _exchange(
        self,
        method: str,
        path: str,
        body: bytes | None,
        params: Mapping[str, str],
        headers: Mapping[str, str] | None,
        timeout: float,
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        began, code, answer = time.perf_counter(), "<error>", b""
        try:
            async with self.stream(
                method, path, body=body, params=params, headers=headers, timeout=timeout
            ) as response:
                answer, code = await response.read(), str(response.status)
                return response, answer
        finally:
            rest.observe_request(method, self._host, code, time.perf_counter() - began, len(body or b""), len(answer))

    async def _throttle(self, method: str) -> None:
        if self._limit is not None:
            wait = self._limit.reserve()
            rest.observe_throttle(method, self._host, wait)
            await anyio.sleep(wait)

    def _span(self, method: str, path: str) -> AbstractContextManager[trace.Span]:
        # Lists, events and lease renewals belong to no reconcile; a trace for each would be noise.
        if not trace.get_current_span().is_recording():
            return nullcontext(trace.INVALID_SPAN)
        attributes = {"http.request.method": method, "url.path": path, "server.address": self._host}
        return tracer.start_span(method, kind=trace.SpanKind.CLIENT, attributes=attributes, record_exception=False)


@lru_cache(maxsize=256)
def _url(address: str, *params: tuple[str, str]) -> URL:
    """Every create of one kind in one namespace goes to the same one."""
    return URL(address).extend_query(params)


def _retry_pause(response: aiohttp.ClientResponse, attempt: int) -> float | None:
    """Seconds until a refused call is worth repeating, or None if it is not."""
    if response.status == HTTPStatus.UNAUTHORIZED:
        return RETRY_SECONDS if attempt == 1 else None  # By then the credentials are loaded again.
    after = response.headers.get("Retry-After", "")
    busy = response.status == HTTPStatus.TOO_MANY_REQUESTS
    # A write that met a server error may have been applied: only its caller knows whether to repeat it.
    read_again = response.status >= HTTPStatus.INTERNAL_SERVER_ERROR and response.method == "GET" and after
    if attempt == MAX_ATTEMPTS or not (busy or read_again):
        return None
    return min(float(after) if after.isdecimal() else 1.0, MAX_RETRY_AFTER) * random.uniform(1.0, 1.25)


def _proxy_from_environment(server: URL) -> URL | None:
    """Resolved once: aiohttp's own lookup costs two thread hops for each request."""
    return ProxyEnv.read(os.environ, server.scheme).proxy_for(server)
