"""One request to Ray, sent directly or through the API server, with its token and within its limits."""

import base64
import math
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime
from typing import Any

import aiohttp
import anyio
from yarl import URL

from rayop.kube.client import Client
from rayop.kube.errors import ApiError, Fenced
from rayop.kube.fence import FencedBody
from rayop.kube.kinds import SECRET
from rayop.kube.meta import Key
from rayop.kube.proxy_env import ProxyEnv
from rayop.ray.calls import Call, CallFailed, excerpt
from rayop.settings.model import Settings

MAX_RESPONSE_BYTES = 16 * 2**20
_REQUESTS_PER_PEER = 16
_TOKEN_SECONDS = 120
_PROXY_TIMEOUT = 10.0


class Peer:
    """What all calls to one target share."""

    def __init__(self) -> None:
        self.slots = anyio.Semaphore(_REQUESTS_PER_PEER, fast_acquire=True)
        self.silent_since: datetime | None = None
        self.token = ""
        self.token_trouble = ""
        self.token_expiry = -math.inf
        self.token_lock = anyio.Lock(fast_acquire=True)


class Transport:
    def __init__(self, client: Client, session: aiohttp.ClientSession, through_api_server: bool) -> None:
        self._client = client
        self._session = session
        self._through_api_server = through_api_server
        self._proxy_env = ProxyEnv.read(os.environ)

    async def send(self, call: Call[Any], peer: Peer) -> tuple[int, bytes]:
        """Ray's status and body. Raises CallFailed if it is not Ray that answers."""
        timeout = max(call.timeout, _PROXY_TIMEOUT) if self._through_api_server else call.timeout
        try:
            async with peer.slots:
                with anyio.fail_after(timeout):
                    status, body = await self._exchange(call, peer, timeout)
        except TimeoutError:
            raise CallFailed(f"no answer within {timeout:g} s") from None
        except Fenced:
            raise CallFailed("withheld, because this operator may no longer be the leader") from None
        except aiohttp.ClientResponseError:  # Its text quotes the proxy's URL, password included.
            raise CallFailed("the answer is not HTTP") from None
        except (aiohttp.ClientError, OSError, ApiError) as error:
            raise CallFailed(str(error) or type(error).__name__) from None
        if status in (401, 403):
            peer.token_expiry = -math.inf
            if peer.token_trouble:
                raise CallFailed(f"HTTP {status}, and {peer.token_trouble}")
        if status >= 300 and peer.token:
            body = body.replace(peer.token.encode(), b"<token>")
        # The API server's 404 for a missing Service must not pass for Ray's 404 for a missing job.
        if self._through_api_server and status >= 400 and body.startswith(b'{"kind":"Status"'):
            raise CallFailed(f"the API server answered HTTP {status}: {excerpt(body)}")
        return status, body

    async def _exchange(self, call: Call[Any], peer: Peer, timeout: float) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"} if call.body else {}
        if (secret := call.target.token_secret) and (token := await self._token(call.target.namespace, secret, peer)):
            # Not `Authorization`, which the API server keeps for itself.
            headers["x-ray-authorization"] = f"Bearer {token}"
        if call.method != "GET":
            self._client.check_fence()
        async with self._request(call, headers, timeout) as response:
            return response.status, await _read_capped(response)

    def _request(
        self, call: Call[Any], headers: dict[str, str], timeout: float
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        target = call.target
        if self._through_api_server:
            path = f"/api/v1/namespaces/{target.namespace}/{target.proxied}/proxy{call.path}"
            return self._client.stream(call.method, path, body=call.body, headers=headers, timeout=timeout)
        url = URL(f"http://{target.address}{call.path}", encoded=True)
        proxy = self._proxy_env.proxy_for(url)
        body = FencedBody(call.body, self._client.check_fence) if call.body else None
        return self._session.request(call.method, url, data=body, headers=headers, proxy=proxy, allow_redirects=False)

    async def _token(self, namespace: str, secret: str, peer: Peer) -> str:
        """If the Secret cannot be read, the last token or none may still do. That is for Ray to say."""
        async with peer.token_lock:
            if anyio.current_time() >= peer.token_expiry:
                try:
                    peer.token, peer.token_trouble = await self._fetch_token(Key(namespace, secret)), ""
                except CallFailed as error:
                    peer.token_trouble = str(error)
                peer.token_expiry = anyio.current_time() + _TOKEN_SECONDS
            return peer.token

    async def _fetch_token(self, secret: Key) -> str:
        try:
            data = (await self._client.get(SECRET, secret)).get("data") or {}
        except ApiError as error:
            raise CallFailed(f"Secret {secret.name} cannot be read: {error}") from None
        token = base64.b64decode(data.get("auth_token", "")).decode(errors="replace").strip()
        if not token or not token.isprintable():
            raise CallFailed(f"Secret {secret.name} has no one-line token under the key auth_token")
        return token


@asynccontextmanager
async def open_transport(client: Client, settings: Settings) -> AsyncIterator[Transport]:
    # No limit on connections and no threads for DNS, so hung heads hold nothing that others need.
    connector = aiohttp.TCPConnector(limit=0, resolver=aiohttp.AsyncResolver(), use_dns_cache=False)
    async with aiohttp.ClientSession(
        connector=connector, timeout=aiohttp.ClientTimeout(), cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        yield Transport(client, session, settings.use_kubernetes_proxy)


async def _read_capped(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            raise CallFailed(f"the answer is larger than {MAX_RESPONSE_BYTES >> 20} MiB")
    return bytes(body)
