"""The write capacity that all controllers share, sized to how quickly the API server can answer."""

import math
from collections import deque
from collections.abc import Callable

import anyio

from rayop.kube.client import Client
from rayop.kube.events import Recorder
from rayop.kube.meta import Target
from rayop.queue.fair import FairSlots

MIN_WRITERS, MAX_WRITERS = 8, 32
SPARE_WRITERS = 8  # For objects that have none, so that a small cluster need not wait for a wide one.
PODS_PER_SECOND = 500
PERIOD = 0.25
PERIODS_REMEMBERED = 240  # Of those in which pods were created.


def writers_for(quickest_create: float) -> int:
    """Distance and webhooks slow even the quickest create, and more writers make up for that.

    A busy server slows only the others. More would just queue there, and make its watches fall behind.
    """
    return min(max(MIN_WRITERS, math.ceil(PODS_PER_SECOND * quickest_create)), MAX_WRITERS)


class Writers:
    def __init__(self, client: Client, exists: Callable[[Target], bool]) -> None:
        self.client = client
        self.slots = FairSlots(MAX_WRITERS + SPARE_WRITERS, reserved=SPARE_WRITERS)
        self.slots.narrow(MIN_WRITERS + SPARE_WRITERS)
        self.recorder = Recorder(client, self.slots.crowded, exists)
        self.closed = False  # Set at shutdown: writes under way finish, and no other starts.
        self._quickest = math.inf  # In this period.

    def created_pod(self, seconds: float) -> None:
        self._quickest = min(self._quickest, seconds)

    async def adapt(self) -> None:
        """A write that outlasts a period may be hanging in a webhook, so it counts only against the maximum."""
        remembered: deque[float] = deque(maxlen=PERIODS_REMEMBERED)
        while True:
            began, self._quickest = anyio.current_time(), math.inf
            await anyio.sleep(PERIOD)
            if self._quickest < math.inf:
                remembered.append(self._quickest)
            self.slots.narrow(writers_for(min(remembered, default=0)) + SPARE_WRITERS, exempt_before=began)
