"""Sends one batch's steps in parallel, through the write capacity that all controllers share."""

import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from rayop.controllers.capacity import Writers
from rayop.controllers.plan import Create, Step
from rayop.controllers.progress import Progress
from rayop.controllers.writer import Outcome, Writer
from rayop.kube.errors import ApiError
from rayop.kube.kinds import POD

FIRST_WAVE = 8  # A batch starts with this many, so that a quota's refusal stays cheap.
LANES = 12  # The most for one batch.


@dataclass(frozen=True, slots=True)
class Sender:
    writers: Writers
    writer: Writer
    owner_uid: str

    async def send_all(self, progress: Progress) -> None:
        """Until the first failure. What is left in `progress.waiting` was never sent."""
        lanes, each = FIRST_WAVE, 1
        while self._may_go_on(progress):
            if self.writers.slots.crowded():  # It would get only one slot at a time anyway.
                await self._send(progress, 1)
            else:
                await together([partial(self._send, progress, each)] * min(lanes, len(progress.waiting)))
            lanes, each = LANES, len(progress.waiting)

    def _may_go_on(self, progress: Progress) -> bool:
        return bool(progress.waiting) and not (progress.error or self.writers.closed)

    async def _send(self, progress: Progress, most: int) -> None:
        for _ in range(most):
            if not self._may_go_on(progress):  # Rather than queue for a slot in vain.
                return
            async with self.writers.slots.slot(self.owner_uid):
                if not self._may_go_on(progress):
                    return
                step = progress.waiting.popleft()
                try:
                    with progress.sending():
                        outcome = await self._timed(step)
                except ApiError as error:
                    progress.error = progress.error or error
                    return
            if outcome is Outcome.WRITTEN:
                progress.written.append(step.target.key.name)
            progress.stale |= outcome is Outcome.STALE

    async def _timed(self, step: Step) -> Outcome:
        began = time.perf_counter()
        outcome = await self.writer.send(step)
        if isinstance(step, Create) and step.target.resource == POD:  # Most writes are these, and most webhooks theirs.
            self.writers.created_pod(time.perf_counter() - began)
        return outcome


async def together(jobs: Sequence[Callable[[], Coroutine[Any, Any, None]]]) -> None:
    """Most often there is one at most, and a task of its own would only add to its cost."""
    if len(jobs) <= 1:
        for job in jobs:
            await job()
        return
    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(job)
