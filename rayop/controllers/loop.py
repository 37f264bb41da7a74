"""The loop that every kind shares: wake, observe, plan, apply."""

import os
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import anyio
import structlog
from opentelemetry.trace import StatusCode, get_current_span

from rayop.api.base import Custom
from rayop.controllers.applier import Applier
from rayop.controllers.caches import Caches, Child
from rayop.controllers.capacity import Writers
from rayop.controllers.links import SpanLinks
from rayop.controllers.memory import Memory
from rayop.controllers.outlook import with_outlook
from rayop.controllers.plan import Context, Fault, Plan
from rayop.controllers.sending import together
from rayop.controllers.status import OWN_WRITE
from rayop.expectations import Expectations
from rayop.kube.errors import ApiError
from rayop.kube.informer import Informer
from rayop.kube.meta import Key, ObjectMeta, Resource, Target
from rayop.metrics.reconcile import PENDING_EXPECTATIONS, ReconcileMetrics, Result
from rayop.metrics.tracing import tracer
from rayop.queue import ShutDown, WorkQueue
from rayop.ray.poller import Poller
from rayop.settings.model import Settings

log = structlog.get_logger()

PATIENCE = 0.25  # How long events that nobody waits for gather.
MIN_TIMER = 0.01  # A deadline that has passed and still stands must not spin the loop.

Obj = TypeVar("Obj", bound=Custom[Any, Any])


class Wake(Protocol):
    def __call__(self, key: Key, *, patiently: bool = False) -> None: ...


class Reconciler(Protocol[Obj]):
    """What is particular to one kind."""

    @property
    def informer(self) -> Informer[Obj]: ...

    def subscribe(self, wake: Wake) -> None:
        """Arrange wake-ups beyond the usual ones: an edit, and any change to what it controls but pods."""

    def plan(self, obj: Obj, context: Context) -> Plan:
        """Read the caches into a snapshot, and hand that to a pure planner."""


class Controller(Generic[Obj]):
    def __init__(
        self,
        reconciler: Reconciler[Obj],
        caches: Caches,
        writers: Writers,
        poller: Poller,
        links: SpanLinks,
        settings: Settings,
    ) -> None:
        self._reconciler = reconciler
        self._caches = caches
        self._poller = poller
        self._links = links
        self._settings = settings
        self._store = reconciler.informer.store
        self._kind = reconciler.informer.resource.kind
        self._queue: WorkQueue[Key] = WorkQueue(self._kind.lower())
        self._expectations = Expectations()
        self._applier = Applier(writers, self._expectations, reconciler.informer.resource)
        self._memories: dict[Key, Memory] = {}
        self._absent: frozenset[Resource] = frozenset()
        self._metrics = ReconcileMetrics(self._kind, settings.reconcile_concurrency)
        PENDING_EXPECTATIONS.labels(self._kind).set_function(lambda: len(self._expectations))

    async def run(self) -> None:
        """Reconcile until `stop`. The caches must be in sync."""
        self._reconciler.informer.subscribe(self._object_changed)
        self._reconciler.subscribe(self._wake)
        for informer in self._caches.informers:
            informer.subscribe(partial(self._settle, informer.resource))
            if informer is not self._caches.pods:
                informer.subscribe(self._wake_owner)
            informer.after_each_list(partial(self._relisted, informer.resource))
        self._review_all()
        async with anyio.create_task_group() as background:
            background.start_soon(self._applier.watch_for_stalls)
            await together([self._queue.run, *[self._work] * self._settings.reconcile_concurrency])
            background.cancel_scope.cancel()

    def stop(self) -> None:
        self._queue.shut_down()

    def _review_all(self) -> None:
        self._absent = self._caches.absent()
        for obj in self._store.all():
            self._queue.add(obj.key, low_priority=True)

    def _wake(self, key: Key, *, patiently: bool = False) -> None:
        if memory := self._memories.get(key):
            self._queue.add_after(key, max(memory.pace, PATIENCE if patiently else 0.0))
        elif self._store.get(key):
            self._queue.add(key)

    def _object_changed(self, old: Obj | None, new: Obj | None) -> None:
        changed = new or old
        if changed and (old is None or new is None or _intent(old.metadata) != _intent(new.metadata)):
            self._queue.add(changed.key)

    def _settle(self, resource: Resource, old: Child | None, new: Child | None) -> None:
        if self._expectations and (seen := new or old):
            leaving = new is None or new.terminating
            target = Target(resource, seen.key)
            for key in self._expectations.observe(target, seen.uid, seen.resource_version, leaving=leaving):
                self._wake(key)

    def _wake_owner(self, old: Child | None, new: Child | None) -> None:
        for child in (old, new):
            if child and (owner := child.controller) and owner.kind == self._kind:
                self._wake(Key(child.key.namespace, owner.name))

    def _relisted(self, resource: Resource) -> None:
        for key in self._expectations.hasten(resource, anyio.current_time()):
            self._wake(key)
        if self._caches.absent() != self._absent:  # An optional API has come or gone.
            self._review_all()

    async def _work(self) -> None:
        while True:
            try:
                key = await self._queue.get()
            except ShutDown:
                return
            with ExitStack() as turn:
                turn.callback(self._queue.done, key)
                await self._process(key, give_way=turn.close)

    async def _process(self, key: Key, give_way: Callable[[], None]) -> None:
        obj, memory = self._store.get(key), self._memories.get(key)
        if memory and (obj is None or obj.uid != memory.uid):
            self._forget(key)
        if obj is None:
            return
        fields = {"kind": self._kind, "namespace": key.namespace, "name": key.name, "reconcile_id": str(uuid.uuid4())}
        began = time.perf_counter()
        with (
            self._metrics.active.track_inprogress(),
            tracer.start_as_current_span(f"reconcile {self._kind}", attributes=fields, links=self._links.of(obj)),
            structlog.contextvars.bound_contextvars(**fields),
        ):
            self._links.note(obj, get_current_span().get_span_context())
            result = await self._reconcile_or_retry(obj, give_way)
            self._metrics.finished(result, time.perf_counter() - began)

    async def _reconcile_or_retry(self, obj: Obj, give_way: Callable[[], None]) -> Result:
        try:
            return await self._reconcile(obj, give_way)
        except ApiError as error:
            self._metrics.timeouts.inc(error.timed_out)
            self._report(Fault("ApiError", error.message))
        except Exception as error:  # A bug of ours, which must stop neither this worker nor any other object.
            self._metrics.panicked()
            self._report(Fault("InternalError", repr(error), {"exc_info": error}))
        self._queue.add_rate_limited(obj.key)
        return "error"

    async def _reconcile(self, obj: Obj, give_way: Callable[[], None]) -> Result:
        memory = self._memories.setdefault(obj.key, Memory(obj.uid, obj.metadata.generation))
        await self._applier.review_overdue(obj, memory, self._caches.version_of)
        if self._store.get(obj.key) is not obj:  # It changed during the review.
            self._queue.add(obj.key)
            return "requeue_after"
        if OWN_WRITE in self._expectations.unsettled(obj.key):
            self._schedule(obj.key, memory, None, anyio.current_time())
            return "requeue_after"
        planned_at = anyio.current_time()
        plan = self._plan(obj, memory)
        self._poller.want(obj.uid, plan.calls, partial(self._wake, obj.key))
        applied = await self._applier.apply(obj, plan, memory, give_way)
        faults = [*filter(None, [plan.fault]), *applied.faults]
        for fault in faults:
            self._report(fault)
        self._metrics.terminal.inc(plan.fault is not None)
        self._metrics.timeouts.inc(applied.timed_out)
        if applied.retry or applied.replan or plan.fault:
            self._queue.add_rate_limited(obj.key)
        else:
            self._queue.forget(obj.key)
        waiting = self._schedule(obj.key, memory, plan.wake_at, planned_at)
        return "error" if faults else "requeue_after" if waiting else "success"

    def _plan(self, obj: Obj, memory: Memory) -> Plan:
        memory.note_generation(obj.metadata.generation)
        context = Context(
            now=datetime.now(UTC),
            settings=self._settings,
            entropy=os.urandom(32),
            unsettled=self._applier.unsettled(obj, memory),
            absent=self._absent,
            failures=memory.failures,
            sightings=memory.sightings,
            readings=self._poller.readings(obj.uid),
            memo=memory.memo,
        )
        began = time.thread_time()
        plan = with_outlook(obj, self._reconciler.plan(obj, context), context.now)
        memory.memo = plan.memo
        memory.note_plan(time.thread_time() - began)
        return plan

    def _schedule(self, key: Key, memory: Memory, wake_at: datetime | None, planned_at: float) -> bool:
        """Set a timer for the first thing that no event will announce. False if there is none."""
        now = anyio.current_time()
        deadlines = (memory.status_due, memory.next_retry(planned_at), self._expectations.next_due(key))
        delays = [deadline - now for deadline in deadlines if deadline is not None]
        if wake_at is not None:
            delays.append((wake_at - datetime.now(UTC)).total_seconds())
        if delays:
            self._queue.add_after(key, max(min(delays), MIN_TIMER))
        return bool(delays)

    def _report(self, fault: Fault) -> None:
        log.error("reconcile_failed", reason=fault.reason, error=fault.message, **fault.fields)
        span = get_current_span()
        span.set_attribute("error.type", fault.reason)
        span.set_status(StatusCode.ERROR, fault.message)
        self._metrics.failed(fault.reason)

    def _forget(self, key: Key) -> None:
        self._poller.want(self._memories.pop(key).uid, {}, partial(self._wake, key))
        self._expectations.forget(key)
        self._links.forget(self._kind, key)
        self._queue.drop(key)


def _intent(meta: ObjectMeta) -> tuple[object, ...]:
    """What a user can change. A change to status alone is no reason to reconcile."""
    return meta.generation, meta.labels, meta.annotations, meta.finalizers, meta.deletion_timestamp
