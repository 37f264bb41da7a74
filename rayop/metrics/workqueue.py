"""The workqueue series, under client-go's names."""

import time
from collections.abc import Hashable, Sized

from prometheus_client import Counter, Gauge, Histogram

_LABELS = ("name", "controller")
_BUCKETS = tuple(10.0**power for power in range(-8, 4))

DEPTH = Gauge("workqueue_depth", "Keys waiting for a worker.", (*_LABELS, "priority"))
ADDS = Counter("workqueue_adds_total", "Keys added, not counting those that were waiting already.", _LABELS)
RETRIES = Counter("workqueue_retries_total", "Keys added again after a failure.", _LABELS)
WAIT = Histogram("workqueue_queue_duration_seconds", "How long keys waited for a worker.", _LABELS, buckets=_BUCKETS)
WORK = Histogram("workqueue_work_duration_seconds", "How long workers held a key.", _LABELS, buckets=_BUCKETS)
UNFINISHED = Gauge("workqueue_unfinished_work_seconds", "Total age of the work in hand.", _LABELS)
LONGEST = Gauge("workqueue_longest_running_processor_seconds", "Age of the oldest work in hand.", _LABELS)


class QueueMetrics:
    """One queue's series. Gauges are computed when scraped."""

    def __init__(self, name: str, *, urgent: Sized, low: Sized) -> None:
        self._added_at: dict[Hashable, float] = {}
        self._started_at: dict[Hashable, float] = {}
        self._adds = ADDS.labels(name, name)
        self._retries = RETRIES.labels(name, name)
        self._wait = WAIT.labels(name, name)
        self._work = WORK.labels(name, name)
        # The priorities are controller-runtime's numbers for the same two lanes.
        DEPTH.labels(name, name, "0").set_function(lambda: len(urgent))
        DEPTH.labels(name, name, "-100").set_function(lambda: len(low))
        UNFINISHED.labels(name, name).set_function(lambda: sum(self._ages()))
        LONGEST.labels(name, name).set_function(lambda: max(self._ages(), default=0))

    def added(self, key: Hashable) -> None:
        if key not in self._added_at:
            self._added_at[key] = time.monotonic()
            self._adds.inc()

    def retried(self) -> None:
        self._retries.inc()

    def started(self, key: Hashable) -> None:
        self._started_at[key] = now = time.monotonic()
        self._wait.observe(now - self._added_at.pop(key))

    def finished(self, key: Hashable) -> None:
        self._work.observe(time.monotonic() - self._started_at.pop(key))

    def _ages(self) -> list[float]:
        now = time.monotonic()
        return [now - started for started in self._started_at.values()]
