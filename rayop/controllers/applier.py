"""Carries out a plan, for any kind: bounded parallel writes, their expectations and events, and one status write."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
import structlog

from rayop.api.base import Custom
from rayop.controllers import batch_events
from rayop.controllers.capacity import Writers
from rayop.controllers.memory import Memory
from rayop.controllers.plan import Batch, Event, Failure, Fault, Plan
from rayop.controllers.progress import STALL_SECONDS, Progress
from rayop.controllers.sending import Sender, together
from rayop.controllers.status import StatusWriter
from rayop.controllers.writer import Writer
from rayop.expectations import TIMEOUT, Expectations
from rayop.kube.errors import ApiError
from rayop.kube.meta import Json, Resource, Target

log = structlog.get_logger()


@dataclass(slots=True)
class Applied:
    faults: list[Fault] = field(default_factory=list)
    replan: bool = False  # Something was learnt that no watch will announce.
    retry: bool = False  # The object's own write failed.
    timed_out: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class _Pass:
    obj: Custom[Any, Any]
    memory: Memory
    writer: Writer
    result: Applied


class Applier:
    def __init__(self, writers: Writers, expectations: Expectations, resource: Resource) -> None:
        self._writers = writers
        self._expectations = expectations
        self._status = StatusWriter(writers.client, expectations, resource)
        self._sending: dict[_Pass, Callable[[], None]] = {}  # Each with its way to let the next pass begin.

    async def watch_for_stalls(self) -> None:
        """A webhook that hangs on one group's pods must not keep others from healing. Busy scopes stay unsettled."""
        while True:
            await anyio.sleep(STALL_SECONDS / 3)
            for this in [this for this in self._sending if this.memory.stalled]:
                this.result.replan = True
                self._sending.pop(this)()

    async def review_overdue(
        self, obj: Custom[Any, Any], memory: Memory, cached_version: Callable[[Target], str | None]
    ) -> None:
        writer = Writer(self._writers.client, self._expectations, obj.key, memory)
        for target, expectation in self._expectations.overdue(obj.key, anyio.current_time()).items():
            if expectation.scope in memory.busy_scopes:  # Its write may not even have been sent.
                expectation.due = anyio.current_time() + TIMEOUT
            elif expectation.stale_version and expectation.stale_version != cached_version(target):
                # The cache has moved on already, or does not hold this object, so there may be no event to wait for.
                self._expectations.release(obj.key, target)
            elif self._expectations.awaits(obj.key, target):
                await writer.review(target, expectation)

    def unsettled(self, obj: Custom[Any, Any], memory: Memory) -> frozenset[str]:
        return self._expectations.unsettled(obj.key) | memory.busy_scopes

    async def apply(self, obj: Custom[Any, Any], plan: Plan, memory: Memory, give_way: Callable[[], None]) -> Applied:
        """Call this with no wait since the cache was read. `give_way` lets the object's next pass begin early."""
        now, unsettled = anyio.current_time(), self.unsettled(obj, memory)
        planned = [batch for batch in plan.batches if batch.steps]
        batches = [batch for batch in planned if batch.scope not in unsettled and not memory.holds_back(batch, now)]
        recovered = memory.drop_outdated_failures({(batch.scope, batch.action) for batch in planned}, unsettled, now)
        memory.shed(planned, now)
        status = self._status.due(obj.status, plan, memory, crowded=self._writers.slots.crowded())
        writes_own = status is not None or plan.metadata is not None
        writer = Writer(self._writers.client, self._expectations, obj.key, memory)
        this = _Pass(obj, memory, writer, Applied(replan=recovered))
        for batch in batches:
            for step in batch.steps:
                writer.announce(batch.scope, step)
        for notice in plan.notices:
            self._record(this, notice)
        done: list[tuple[Batch, list[str]]] = [(batch, []) for batch in batches]
        own = [partial(self._write_own, this, plan, status)] if writes_own else []
        if batches:
            self._sending[this] = give_way
        try:
            await together([*own, *(partial(self._run_batch, this, *entry) for entry in done)])
        finally:
            self._sending.pop(this, None)
        for event in batch_events.successes(done):
            self._record(this, event)
        return this.result

    async def _write_own(self, this: _Pass, plan: Plan, status: Json | None) -> None:
        try:
            async with self._writers.slots.slot(this.obj.uid):
                changed = await self._status.write(this.obj.metadata, plan.metadata, status)
        except ApiError as error:
            this.result.retry = True
            this.result.timed_out |= error.timed_out
            if not error.stale:
                this.result.faults.append(Fault("FailedToUpdateStatus", error.message))
            return
        for event in plan.events if changed else ():
            self._record(this, event)

    async def _run_batch(self, this: _Pass, batch: Batch, written: list[str]) -> None:
        progress = Progress(batch.scope, deque(batch.steps))
        this.memory.busy.append(progress)
        try:
            await Sender(self._writers, this.writer, this.obj.uid).send_all(progress)
        finally:
            this.memory.busy.remove(progress)
        for step in progress.waiting:
            this.writer.withdraw(step)
        this.result.replan |= progress.stale
        written.extend(progress.written)
        if progress.error is None:
            this.memory.succeed(batch)
            return
        event = batch_events.failure(batch, progress.error)
        failure = Failure(batch.scope, batch.action, batch.noun, progress.error.code, progress.error.message)
        this.memory.fail(failure, anyio.current_time())
        this.result.faults.append(Fault(event.reason, event.message, {"scope": batch.scope}))
        this.result.replan = True
        this.result.timed_out |= progress.error.timed_out
        self._record(this, event)

    def _record(self, this: _Pass, event: Event) -> None:
        (log.warning if event.warning else log.info)("event", reason=event.reason, message=event.message)
        self._writers.recorder.record(
            this.obj.resource, this.obj.metadata, event.action, event.reason, event.message, warning=event.warning
        )
