"""The reconcile series: controller-runtime's under their usual names, and errors by reason."""

from typing import Literal, get_args

from prometheus_client import Counter, Gauge, Histogram

from rayop.metrics.tracing import exemplar

Result = Literal["success", "error", "requeue_after"]

_LABELS = ("controller",)
# controller-runtime's bounds, so that the two operators' histograms can be summed.
_BUCKETS = (
    *(0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9),
    *(1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60),
)

TOTAL = Counter("controller_runtime_reconcile_total", "Reconciles, by result.", (*_LABELS, "result"))
TIME = Histogram("controller_runtime_reconcile_time_seconds", "How long reconciles took.", _LABELS, buckets=_BUCKETS)
ERRORS = Counter("controller_runtime_reconcile_errors_total", "Reconciles that failed.", _LABELS)
PANICS = Counter("controller_runtime_reconcile_panics_total", "Reconciles that failed on a bug in rayop.", _LABELS)
TERMINAL = Counter(
    "controller_runtime_terminal_reconcile_errors_total", "Reconciles whose failure only a person can mend.", _LABELS
)
TIMEOUTS = Counter("controller_runtime_reconcile_timeouts_total", "Reconciles failed by an API timeout.", _LABELS)
ACTIVE = Gauge("controller_runtime_active_workers", "Workers that are reconciling.", _LABELS)
WORKERS = Gauge("controller_runtime_max_concurrent_reconciles", "Workers in all.", _LABELS)
ERRORS_BY_REASON = Counter("rayop_reconcile_errors_total", "Reconcile failures, by reason.", ("kind", "reason"))
PENDING_EXPECTATIONS = Gauge("rayop_pending_expectations", "Writes that the cache has yet to show.", ("kind",))


class ReconcileMetrics:
    """One controller's series. They are exported from zero, so that `rate` sees the first increment."""

    def __init__(self, kind: str, workers: int) -> None:
        controller = kind.lower()
        self.active = ACTIVE.labels(controller)
        self.terminal = TERMINAL.labels(controller)
        self.timeouts = TIMEOUTS.labels(controller)
        self._kind = kind
        self._results = {result: TOTAL.labels(controller, result) for result in get_args(Result)}
        self._time = TIME.labels(controller)
        self._errors = ERRORS.labels(controller)
        self._panics = PANICS.labels(controller)
        WORKERS.labels(controller).set(workers)

    def finished(self, result: Result, seconds: float) -> None:
        """Like the two below, it is called inside the reconcile's span, which becomes an error's exemplar."""
        self._results[result].inc(exemplar=exemplar() if result == "error" else None)
        self._time.observe(seconds)
        if result == "error":
            self._errors.inc(exemplar=exemplar())

    def failed(self, reason: str) -> None:
        ERRORS_BY_REASON.labels(self._kind, reason).inc(exemplar=exemplar())

    def panicked(self) -> None:
        self._panics.inc(exemplar=exemplar())
