"""Leader election on a Lease, by client-go's rules, so that rayop and KubeRay exclude each other."""

import math
import socket
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

import anyio
import msgspec
import structlog

from rayop.kube.client import Client
from rayop.kube.errors import ApiError, Unusable
from rayop.kube.informer import Informer
from rayop.kube.kinds import LEASE
from rayop.kube.meta import Json, Key, micro_time
from rayop.kube.objects import Object
from rayop.kube.reflector import Source
from rayop.metrics.leader import LEADER

log = structlog.get_logger()


class LeadershipLost(Exception):
    """The lease was not renewed in time, or another process holds it."""


@dataclass(frozen=True, slots=True)
class Timing:
    """A leader stops `renew_deadline` after its last renewal began; others wait `duration` after seeing it."""

    duration: int = 15
    renew_deadline: float = 10.0
    retry: float = 2.0


class Election:
    """Needs a client of its own, with no fence and no rate limit. Run `informer` beside it."""

    def __init__(self, client: Client, key: Key, timing: Timing | None = None) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self.informer = Informer(
            client, Source(LEASE, Object.decode, fields=f"metadata.name={key.name}"), [key.namespace]
        )
        self.informer.subscribe(self._observe)
        self._client = client
        self._key = key
        self._timing = timing or Timing()
        self._held: Json | None = None  # The Lease as we last wrote it; None if we have not, or it is gone.
        self._deadline = -math.inf
        self._expires = -math.inf  # When the holder's time is up, on our clock: theirs may be wrong.
        self._changed = anyio.Event()
        self._gauge = LEADER.labels(key.name)

    def is_leader(self) -> bool:
        """Judged by the clock at each call, so a process that was frozen knows before its next write."""
        return anyio.current_time() < self._deadline

    @asynccontextmanager
    async def leadership(self) -> AsyncIterator[None]:
        """Wait for the lease, and hold it while the body runs. Losing it cancels the body."""
        await self._acquire()
        log.info("became_leader", identity=self.identity)
        self._gauge.set(1)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_renewing)
                yield
                tasks.cancel_scope.cancel()
        finally:
            self._gauge.set(0)
            await self._release()

    def _observe(self, old: Object | None, new: Object | None) -> None:
        # A deleted Lease keeps its last expiry: its holder writes on until it notices.
        if new is not None and (old is None or old.body.get("spec") != new.body.get("spec")):
            spec = new.body.get("spec", {})
            taken = spec.get("holderIdentity") not in (None, "", self.identity)
            self._expires = anyio.current_time() + (spec.get("leaseDurationSeconds") or 0 if taken else 0)
        self._changed.set()

    async def _acquire(self) -> None:
        await self.informer.wait_synced()
        while True:
            self._changed = anyio.Event()
            wake_at = self._expires
            if anyio.current_time() >= wake_at:
                seen = self.informer.store.get(self._key)
                if await self._try_to_hold(seen.body if seen else None):
                    return
                await self._look()
                wake_at = anyio.current_time() + self._timing.retry
            with anyio.CancelScope(deadline=wake_at):
                await self._changed.wait()

    async def _look(self) -> None:
        """A claim made from an old version fails, and a watch that died in silence would never bring the new one."""
        with anyio.move_on_after(self._timing.retry), suppress(ApiError):
            self.informer.replace(self._key.namespace, [Object.of(lease)] if (lease := await self._read()) else [])

    async def _keep_renewing(self) -> None:
        while self.is_leader():
            with anyio.CancelScope(deadline=self._deadline):
                await anyio.sleep(self._timing.retry)
                if not await self._try_to_hold(self._held):
                    await self._reread()
        raise LeadershipLost(f"lost the lease {self._key}: stopping, so that only one operator writes")

    async def _try_to_hold(self, lease: Json | None) -> bool:
        """Write ourselves into the Lease. Its resourceVersion lets only one of several contenders succeed."""
        began = anyio.current_time()
        metadata = lease["metadata"] if lease else {"name": self._key.name}
        body = {"metadata": metadata, "spec": self._claim(lease)}
        with anyio.move_on_after(self._timing.renew_deadline / 2):  # One hung call leaves time for another.
            try:
                if lease is None:
                    self._held = msgspec.json.decode(await self._client.create(LEASE, self._key.namespace, body))
                else:
                    self._held = await self._client.update(LEASE, self._key, body)
            except ApiError as error:
                if self._deadline == -math.inf and error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                    raise Unusable(LEASE, error) from error
                if error.code != HTTPStatus.CONFLICT:
                    log.warning("lease_not_written", error=error.message)
                return False
            self._deadline = began + self._timing.renew_deadline
            return True
        return False

    def _claim(self, lease: Json | None) -> Json:
        spec, now = (lease or {}).get("spec", {}), micro_time(datetime.now(UTC))
        if spec.get("holderIdentity") != self.identity:
            transitions = spec.get("leaseTransitions", 0) + 1 if lease else 0
            spec = {"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
        return {**spec, "renewTime": now, "leaseDurationSeconds": self._timing.duration}

    async def _reread(self) -> None:
        """After a failed write: it may have been applied, or the Lease may be gone or another's."""
        with anyio.move_on_after(self._timing.retry), suppress(ApiError):
            lease = await self._read()
            if lease is None or lease.get("spec", {}).get("holderIdentity") == self.identity:
                self._held = lease
            else:
                self._deadline = -math.inf

    async def _read(self) -> Json | None:
        try:
            return await self._client.get(LEASE, self._key)
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def _release(self) -> None:
        """Let a standby start now instead of when the lease runs out."""
        with anyio.move_on_after(self._timing.retry, shield=True), suppress(ApiError):
            if self.is_leader():
                await self._reread()  # A renewal may have been cut short after the server applied it.
            held, self._deadline = self._held if self.is_leader() else None, -math.inf
            if held:
                spec = {**held["spec"], "holderIdentity": "", "leaseDurationSeconds": 1}
                await self._client.update(LEASE, self._key, {"metadata": held["metadata"], "spec": spec})
                log.info("lease_released")
