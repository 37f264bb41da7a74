"""Carries out a plan, for any kind: bounded parallel writes, their expectations and events, and one status write."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import anyio
import structlog

from rayop.api.base import Custom
from rayop.controllers.memory import Memory
from rayop.controllers.plan import Batch, Event, Failure, Fault, Plan
from rayop.controllers.progress import STALL_SECONDS, Progress
from rayop.controllers.status import StatusWriter
from rayop.controllers.writer import Outcome, Writer
from rayop.expectations import TIMEOUT, Expectations
from rayop.kube.client import Client
from rayop.kube.errors import ApiError
from rayop.kube.events import Recorder
from rayop.kube.meta import Json, Resource, Target
from rayop.queue.fair import FairSlots

log = structlog.get_logger()

WRITERS = 32
SPARE_WRITERS = 8  # For objects that have none, while a slow webhook keeps all the others waiting.
FIRST_WAVE = 8  # A batch starts with this many, so that a quota's refusal stays cheap.
LANES = 12  # For one batch. More would only queue in the API server, ahead of other objects' writes.
NAMES_SHOWN = 5


class Writers:
    """The write capacity that all controllers share."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.slots = FairSlots(WRITERS + SPARE_WRITERS, reserved=SPARE_WRITERS)
        self.recorder = Recorder(client, self.slots.crowded)
        self.closed = False  # Set at shutdown: writes under way finish, and no other starts.


@dataclass(slots=True)
class Applied:
    faults: list[Fault] = field(default_factory=list)
    replan: bool = False  # Something was learnt that no watch will announce.
    retry: bool = False  # The object's own write failed.
    timed_out: bool = False


@dataclass(frozen=True, slots=True)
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
        if batches or writes_own:
            async with anyio.create_task_group() as watchdog:
                watchdog.start_soon(_give_way_once_stalled, this, give_way)
                async with anyio.create_task_group() as tasks:
                    if writes_own:
                        tasks.start_soon(self._write_own, this, plan, status)
                    for batch in batches:
                        tasks.start_soon(self._run_batch, this, batch)
                watchdog.cancel_scope.cancel()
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

    async def _run_batch(self, this: _Pass, batch: Batch) -> None:
        progress = Progress(batch.scope, deque(batch.steps))
        this.memory.busy.append(progress)
        try:
            await self._in_parallel(this, progress, lanes=FIRST_WAVE, each=1)
            await self._in_parallel(this, progress, lanes=LANES, each=len(progress.waiting))
        finally:
            this.memory.busy.remove(progress)
        for step in progress.waiting:
            this.writer.withdraw(step)
        if progress.written and not batch.quiet:
            self._record(this, _success(batch, progress.written))
        if progress.error is None:
            this.memory.succeed(batch)
            return
        event = _failure(batch, progress.error)
        failure = Failure(batch.scope, batch.action, batch.noun, progress.error.code, progress.error.message)
        this.memory.fail(failure, anyio.current_time())
        this.result.faults.append(Fault(event.reason, event.message, {"scope": batch.scope}))
        this.result.replan = True
        this.result.timed_out |= progress.error.timed_out
        self._record(this, event)

    async def _in_parallel(self, this: _Pass, progress: Progress, *, lanes: int, each: int) -> None:
        if progress.waiting and not progress.error:
            async with anyio.create_task_group() as tasks:
                for _ in range(min(lanes, len(progress.waiting))):
                    tasks.start_soon(self._send, this, progress, each)

    async def _send(self, this: _Pass, progress: Progress, most: int) -> None:
        for _ in range(most):
            async with self._writers.slots.slot(this.obj.uid):
                if progress.error or not progress.waiting or self._writers.closed:
                    return
                step = progress.waiting.popleft()
                try:
                    with progress.sending():
                        outcome = await this.writer.send(step)
                except ApiError as error:
                    progress.error = progress.error or error
                    return
            if outcome is Outcome.WRITTEN:
                progress.written.append(step.target.key.name)
            this.result.replan |= outcome is Outcome.STALE

    def _record(self, this: _Pass, event: Event) -> None:
        (log.warning if event.warning else log.info)("event", reason=event.reason, message=event.message)
        self._writers.recorder.record(
            this.obj.resource, this.obj.metadata, event.action, event.reason, event.message, warning=event.warning
        )


async def _give_way_once_stalled(this: _Pass, give_way: Callable[[], None]) -> None:
    """A webhook that hangs on one group's pods must not keep the others from healing. Busy scopes stay unsettled."""
    while not (this.memory.busy and all(progress.stalled for progress in this.memory.busy)):  # noqa: ASYNC110
        await anyio.sleep(STALL_SECONDS / 3)
    this.result.replan = True
    give_way()


def _success(batch: Batch, names: list[str]) -> Event:
    kind, done = batch.steps[0].target.resource.kind, f"{batch.action}d"
    shown = ", ".join(sorted(names)[:NAMES_SHOWN]) + (", ..." if len(names) > NAMES_SHOWN else "")
    what = f"{kind} {shown}" if len(names) == 1 else f"{len(names)} {kind}s ({shown})"
    return Event(batch.action, done + batch.noun, f"{done} {what}" + (f": {batch.why}" if batch.why else ""))


def _failure(batch: Batch, error: ApiError) -> Event:
    reason = f"FailedTo{batch.action}{batch.failed_noun or batch.noun}"
    return Event(batch.action, reason, f"{batch.scope}: {error.message}", warning=True)
