"""The operator process: caches and webhooks for everyone, controllers for the leader, and an orderly end."""

import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Any

import anyio
import structlog

from rayop import VERSION
from rayop.controllers import health, heap, prerequisites
from rayop.controllers.caches import Caches
from rayop.controllers.capacity import Writers
from rayop.controllers.links import SpanLinks
from rayop.controllers.loop import Controller, Reconciler
from rayop.controllers.raycluster.reconciler import RayClusterReconciler
from rayop.controllers.raycronjob.reconciler import RayCronJobReconciler
from rayop.controllers.rayjob.reconciler import RayJobReconciler
from rayop.controllers.rayservice.reconciler import RayServiceReconciler
from rayop.controllers.series import ObjectSeries
from rayop.controllers.sweeper import Sweeper
from rayop.errors import StartupError
from rayop.kube.client import Client, connect
from rayop.kube.errors import Unusable
from rayop.kube.informer import Informer
from rayop.kube.leader import Election
from rayop.kube.meta import Key
from rayop.metrics.server import serve, watch_loop_lag
from rayop.queue.limiters import TokenBucket
from rayop.ray.poller import Poller
from rayop.settings.model import Settings
from rayop.webhooks.server import serve_webhooks

log = structlog.get_logger()

LEASE_NAME = "ray-operator-leader"
DRAIN_SECONDS = 20.0  # For writes under way at shutdown; a pod has 30 s in all.
LAST_EVENTS_SECONDS = 0.5  # The standby is waiting.


async def run(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. Raises StartupError or LeadershipLost, perhaps inside a group."""
    limit = TokenBucket(settings.qps, settings.burst) if settings.qps else None
    try:
        async with connect(settings.kubeconfig, limit=limit) as client, _election(client, settings) as election:
            log.info("starting", version=VERSION, server=client.server, namespaces=settings.watch_namespaces)
            await prerequisites.check(client, settings)
            await Manager(client, election, settings).run()
    except* Unusable as group:
        raise StartupError(health.explain(group)) from None


@asynccontextmanager
async def _election(client: Client, settings: Settings) -> AsyncIterator[Election | None]:
    if not settings.enable_leader_election:
        yield None
        return
    async with connect(settings.kubeconfig) as own_client:
        election = Election(own_client, Key(settings.leader_election_namespace or client.namespace, LEASE_NAME))
        client.may_write = election.is_leader
        yield election


def _reconcilers(caches: Caches, settings: Settings) -> list[Reconciler[Any]]:
    reconcilers: list[Reconciler[Any]] = [
        RayClusterReconciler(caches),
        RayJobReconciler(caches),
        RayServiceReconciler(caches),
    ]
    if settings.gates.ray_cron_job:
        reconcilers.append(RayCronJobReconciler(caches))
    return reconcilers


class Manager:
    def __init__(self, client: Client, election: Election | None, settings: Settings) -> None:
        self._election = election
        self._settings = settings
        self._caches = Caches(client, settings)
        self._poller = Poller(client, settings)
        self._writers = Writers(client, lambda target: self._caches.version_of(target) is not None)
        self._sweeper = Sweeper(client, self._caches)
        links = SpanLinks()
        self._controllers = [
            Controller(reconciler, self._caches, self._writers, self._poller, links, settings)
            for reconciler in _reconcilers(self._caches, settings)
        ]
        self._series = ObjectSeries(self._caches) if settings.enable_metrics else None
        self._working = False
        self._lead_scope = anyio.CancelScope()

    async def run(self) -> None:
        informers = [*self._caches.informers, *([self._election.informer] if self._election else [])]
        async with (
            serve_webhooks(self._settings) as uncertified,
            serve(self._settings, lambda: health.stuck(informers), lambda: uncertified() or health.unready(informers)),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(self._stop_on_signal)
            tasks.start_soon(watch_loop_lag)
            tasks.start_soon(heap.keep_trimmed)
            for informer in informers:
                tasks.start_soon(informer.run)
            with self._lead_scope:
                await self._lead()
            tasks.cancel_scope.cancel()
        log.info("stopped")

    async def _lead(self) -> None:
        leadership: AbstractAsyncContextManager[None] = self._election.leadership() if self._election else nullcontext()
        async with leadership:
            await _catch_up(self._caches.informers)
            log.info("reconciling")
            self._working = True
            async with anyio.create_task_group() as background:
                background.start_soon(self._writers.recorder.run)
                background.start_soon(self._writers.adapt)
                background.start_soon(self._poller.run)
                background.start_soon(self._sweeper.run)
                if self._series:
                    background.start_soon(self._series.export)
                async with anyio.create_task_group() as controllers:
                    for controller in self._controllers:
                        controllers.start_soon(controller.run)
                background.cancel_scope.cancel()
            with anyio.move_on_after(LAST_EVENTS_SECONDS):
                await self._writers.recorder.flush()

    async def _stop_on_signal(self) -> None:
        """The lease is held until the last write has been answered, so that the next leader sees all of them."""
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            async for received in signals:
                log.info("stopping", signal=received.name)
                patient = self._working and not self._writers.closed  # A second signal ends it at once.
                self._lead_scope.deadline = anyio.current_time() + (DRAIN_SECONDS if patient else 0)
                self._writers.closed = True
                for controller in self._controllers:
                    controller.stop()


async def _catch_up(informers: Sequence[Informer[Any]]) -> None:
    """A standby's watches may trail the last leader's final writes, and counting from them would make extra pods."""
    for informer in informers:
        informer.relist()
    for informer in informers:
        await informer.wait_synced()
