"""Makes the calls that plans ask for, each in a task of its own, and keeps the latest reading of each."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from weakref import WeakValueDictionary

import anyio
import structlog
from anyio.abc import TaskGroup

from rayop.kube.client import Client
from rayop.metrics.ray import POLL_FAILURES
from rayop.ray.calls import Call, CallFailed, Calls, Reading, Readings, Target
from rayop.ray.transport import Peer, Transport, open_transport
from rayop.settings.model import Settings

log = structlog.get_logger()

POLLS_PER_SECOND = 400  # Over all calls, which bounds the poller's CPU however large the fleet.
_MAX_STRETCH = 4
_STRETCH_SECONDS = 30
_MIN_BACKOFF, _MAX_BACKOFF = 0.25, 10.0
_MAX_TICK = 0.125


def repeat_delay(interval: float, unchanged_for: float, wanted_rate: float) -> float:
    """Ask less often as an answer stays the same, and when all calls together want more than the budget."""
    stretch = min(_MAX_STRETCH, 1 + unchanged_for / _STRETCH_SECONDS)
    return interval * max(stretch, wanted_rate / POLLS_PER_SECOND)


def backoff_delay(failing_for: float) -> float:
    """Exponential, yet free of a counter that a cluster's many calls would each raise."""
    return min(_MAX_BACKOFF, max(_MIN_BACKOFF, failing_for / 2))


def next_tick(now: float, delay: float, jitter: float) -> float:
    """Polls that are due at about one time go together: waking the process costs more than a poll does."""
    tick = min(_MAX_TICK, 2.0 ** math.floor(math.log2(delay / 8)))
    return round((now + delay * jitter) / tick) * tick


@dataclass(slots=True)
class _Poll:
    call: Call[Any]
    wake: Callable[[], None]
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    reading: Reading[Any] | None = None


class Poller:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._polls: dict[str, dict[str, _Poll]] = {}
        self._peers: WeakValueDictionary[Target, Peer] = WeakValueDictionary()
        self._wanted_rate = 0.0
        self._running: tuple[TaskGroup, Transport] | None = None

    async def run(self) -> None:
        async with open_transport(self._client, self._settings) as transport, anyio.create_task_group() as tasks:
            self._running = tasks, transport
            try:
                for polls in self._polls.values():
                    for poll in polls.values():
                        self._start(poll)
                await anyio.sleep_forever()
            finally:
                self._running = None

    def want(self, owner_uid: str, calls: Calls, wake: Callable[[], None]) -> None:
        """Replace an owner's calls. Unchanged ones carry on, and `wake` is called when a reading changes."""
        polls = self._polls.pop(owner_uid, {})
        for name in [name for name, poll in polls.items() if calls.get(name) != poll.call]:
            polls.pop(name).scope.cancel()
        for name, call in calls.items():
            if name not in polls:
                polls[name] = _Poll(call, wake)
                self._start(polls[name])
        if polls:
            self._polls[owner_uid] = polls

    def readings(self, owner_uid: str) -> Readings:
        """Look one up with `Call.reading`, which checks that it answers the call in hand."""
        return {name: poll.reading for name, poll in self._polls.get(owner_uid, {}).items() if poll.reading}

    def _start(self, poll: _Poll) -> None:
        if self._running:
            tasks, transport = self._running
            tasks.start_soon(self._keep_asking, poll, transport)

    async def _keep_asking(self, poll: _Poll, transport: Transport) -> None:
        peer = self._peers.setdefault(poll.call.target, Peer())
        rate = 1 / poll.call.interval if poll.call.interval else 0
        self._wanted_rate += rate
        changed_at = 0.0
        with poll.scope:
            while not poll.scope.cancel_called:
                reading = await _ask(transport, peer, poll.call, poll.reading)
                if _record(poll, reading):
                    changed_at = anyio.current_time()
                if reading.failure is None and poll.call.interval is None:
                    break
                delay = self._delay(reading, peer, anyio.current_time() - changed_at)
                await anyio.sleep_until(next_tick(anyio.current_time(), delay, random.uniform(0.9, 1.1)))
        self._wanted_rate -= rate

    def _delay(self, reading: Reading[Any], peer: Peer, unchanged_for: float) -> float:
        delay = repeat_delay(reading.call.interval or 0, unchanged_for, self._wanted_rate)
        if reading.failing_since is None:
            return delay
        since = min(reading.failing_since, peer.silent_since or reading.failing_since)
        return max(delay, backoff_delay((datetime.now(UTC) - since).total_seconds()))


async def _ask(transport: Transport, peer: Peer, call: Call[Any], last: Reading[Any] | None) -> Reading[Any]:
    began, status = datetime.now(UTC), None
    try:
        status, body = await transport.send(call, peer)
        peer.silent_since = None
        return Reading(call, began, call.decode(status, body), status=status)
    except CallFailed as error:
        failure = str(error)
    except Exception as error:  # One call's surprise must not end every other call.
        log.exception("ray_call_crashed", address=call.target.address, path=call.path)
        failure = type(error).__name__
    if status is None:
        peer.silent_since = peer.silent_since or began
    POLL_FAILURES.inc()
    since = last.failing_since if last and last.failing_since else began
    return Reading(call, began, failure=failure, status=status, failing_since=since)


def _record(poll: _Poll, reading: Reading[Any]) -> bool:
    """Keep a reading, and wake the owner if it says something new."""
    last, poll.reading = poll.reading, reading
    if last and (last.value, last.failure, last.status) == (reading.value, reading.failure, reading.status):
        return False
    poll.wake()
    return True
