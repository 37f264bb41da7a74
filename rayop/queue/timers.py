"""At most one deadline per key, earliest first."""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Timers(Generic[K]):
    """A heap whose cancelled entries stay in place until they surface or outnumber the live ones."""

    def __init__(self) -> None:
        self._live: dict[K, tuple[float, int, K]] = {}
        self._heap: list[tuple[float, int, K]] = []
        self._order = itertools.count()  # Breaks ties, so that keys need no ordering.

    def set(self, key: K, deadline: float) -> None:
        """Set the key's deadline, unless it has an earlier one."""
        if key in self._live and self._live[key][0] <= deadline:
            return
        self.cancel(key)
        self._live[key] = entry = (deadline, next(self._order), key)
        heapq.heappush(self._heap, entry)

    def cancel(self, key: K) -> None:
        self._live.pop(key, None)
        if len(self._heap) > 2 * len(self._live):
            self._heap = list(self._live.values())
            heapq.heapify(self._heap)

    def earliest(self) -> float:
        """The next deadline, or infinity."""
        while self._heap and self._live.get(self._heap[0][2]) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def pop_due(self, now: float) -> Iterator[K]:
        while self.earliest() <= now:
            _, _, key = heapq.heappop(self._heap)
            del self._live[key]
            yield key
