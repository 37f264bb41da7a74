"""A semaphore that serves its callers' groups in turn."""

from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

import anyio


class FairSlots:
    """A group with one waiter is not kept behind a group with a thousand."""

    def __init__(self, slots: int) -> None:
        self._free = slots
        self._waiting: OrderedDict[Hashable, deque[anyio.Event]] = OrderedDict()

    @asynccontextmanager
    async def slot(self, group: Hashable) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            await self._wait(group)
        try:
            yield
        finally:
            self._pass_on()

    async def _wait(self, group: Hashable) -> None:
        turn = anyio.Event()
        self._waiting.setdefault(group, deque()).append(turn)
        try:
            await turn.wait()
        except BaseException:
            if turn.is_set():
                self._pass_on()
            else:
                self._leave(group, turn)
            raise

    def _pass_on(self) -> None:
        if not self._waiting:
            self._free += 1
            return
        group, turns = next(iter(self._waiting.items()))
        self._waiting.move_to_end(group)
        turns[0].set()
        self._leave(group, turns[0])

    def _leave(self, group: Hashable, turn: anyio.Event) -> None:
        self._waiting[group].remove(turn)
        if not self._waiting[group]:
            del self._waiting[group]
